"""How well a model covers documents, for drift detection and for finding new topics."""

from collections.abc import Callable

import numpy as np

from wenlei.clustering.features import NGRAM_ORDER
from wenlei.clustering.new_topics import Coverage, ModelProbe
from wenlei.model.artifact import ModelArtifact
from wenlei.model.drift_reference import DocumentMetrics, DriftReference
from wenlei.model.scorers.linear import LinearScorer
from wenlei.results.predictions import Predictions
from wenlei.text.documents import Documents

THRESHOLD_DEVIATIONS = 1.7  # approximately, from a validation mean to its threshold in the drift reference
MIN_DEVIATION = 0.01
OOD_RATIO_OFFSET = 0.3  # bounds the logarithm for a ratio of 0


def compute_document_metrics(
    model: ModelArtifact, documents: Documents, predictions: Predictions, lengths: np.ndarray
) -> DocumentMetrics:
    ensemble, stacker = model.ensemble, model.ensemble.stacker
    oov_rates, ood_ratios = [], []
    for chunk in documents.iter_chunks(documents.rows):
        first_stage = stacker.stack([component.scorer.score(chunk) for component in ensemble.first_stage])
        oov_rates.append(ensemble.primary_scorer.compute_oov_rates(chunk))
        ood_ratios.append(stacker.compute_ood_ratios(first_stage, chunk))
    return DocumentMetrics(
        predictions,
        lengths,
        np.concatenate(oov_rates),
        np.concatenate(ood_ratios),
        stacker.decision_rule.at_least_one,
    )


def build_coverage(metrics: DocumentMetrics, reference: DriftReference) -> Coverage:
    def standardise(values: np.ndarray, mean: float, threshold: float) -> np.ndarray:
        return (values - mean) / max((threshold - mean) / THRESHOLD_DEVIATIONS, MIN_DEVIATION)

    statistics, confidences = reference.statistics, metrics.confidences
    low_confidence, high_oov = reference.low_confidence_threshold, reference.high_oov_threshold
    return Coverage(
        standardise(-confidences, -statistics.confidence, -low_confidence),
        standardise(metrics.oov_rates, statistics.mean_oov_rate, high_oov),
        -np.log(metrics.ood_ratios + OOD_RATIO_OFFSET),
        np.stack([confidences < low_confidence, metrics.oov_rates > high_oov], axis=1),
    )


def build_model_probe(model: ModelArtifact, measure_coverage: Callable[[np.ndarray], Coverage]) -> ModelProbe:
    scorer, document_count = model.ensemble.primary_scorer, model.summary.documents
    if isinstance(scorer, LinearScorer) and scorer.features.order >= NGRAM_ORDER:
        return ModelProbe(
            measure_coverage, lambda keys: scorer.features.table.lookup(keys) < 0, document_count
        )
    return ModelProbe(measure_coverage, None, document_count)
