"""The validation statistics that drift detection compares new data with. They hold no text."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wenlei.results.drift import DriftStatistics
from wenlei.results.predictions import Predictions, Status

LOW_CONFIDENCE_QUANTILE, HIGH_OOV_QUANTILE = 0.08, 0.95  # of the validation documents
MAX_LOW_CONFIDENCE = 0.95  # on very easy data the quantile is near 1, where a difference is harmless


class DocumentMetrics(NamedTuple):
    predictions: Predictions
    lengths: np.ndarray
    oov_rates: np.ndarray
    ood_ratios: np.ndarray
    at_least_one: bool  # whether every training document had a label

    @property
    def confidences(self) -> np.ndarray:
        """Selecting no label counts as a confident answer only if some training documents had none."""
        predictions = self.predictions
        has_no_label = (predictions.statuses == Status.NO_LABEL) & (not self.at_least_one)
        return np.where(has_no_label, 1 - predictions.probabilities.max(axis=1), predictions.confidences)


@dataclass
class DriftReference:
    accuracy: float
    low_confidence_threshold: float
    high_oov_threshold: float
    statistics: DriftStatistics


def build_drift_reference(metrics: DocumentMetrics, accuracy: float) -> DriftReference:
    low_confidence = min(float(np.quantile(metrics.confidences, LOW_CONFIDENCE_QUANTILE)), MAX_LOW_CONFIDENCE)
    high_oov = float(np.quantile(metrics.oov_rates, HIGH_OOV_QUANTILE))
    return DriftReference(
        accuracy, low_confidence, high_oov, compute_statistics(metrics, low_confidence, high_oov)
    )


def compute_statistics(
    metrics: DocumentMetrics, low_confidence_threshold: float, high_oov_threshold: float
) -> DriftStatistics:
    predictions, confidences = metrics.predictions, metrics.confidences
    selected = predictions.selected[predictions.labelled_mask]
    counts = (
        selected.sum(axis=0)
        if predictions.multi_label
        else np.bincount(selected, minlength=len(predictions.classes))
    )
    return DriftStatistics(
        documents=len(predictions),
        class_shares=(counts / len(predictions)).tolist(),
        confidence=float(confidences.mean()),
        median_length=float(np.median(metrics.lengths)),
        mean_oov_rate=float(metrics.oov_rates.mean()),
        low_confidence_share=float((confidences < low_confidence_threshold).mean()),
        high_oov_share=float((metrics.oov_rates > high_oov_threshold).mean()),
        ood_share=float((metrics.ood_ratios < 1).mean()),
    )
