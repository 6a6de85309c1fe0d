"""Clustering the texts that a classifier does not cover."""

from pathlib import Path

import numpy as np

from wenlei.clustering.new_topics import Coverage
from wenlei.clustering.pipeline import cluster_new_topics
from wenlei.model.classifier import Classifier
from wenlei.model.coverage import build_coverage, build_model_probe, compute_document_metrics
from wenlei.model.drift import MIN_PASS_SAMPLE_SIZE, require_drift_reference
from wenlei.results.clusters import Clustering
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _
from wenlei.utils.progress import Progress


def find_new_topics(
    classifier: Classifier,
    texts: list[str],
    count: int | None,
    vectors: Path | None,
    seed: int,
    threads: int,
    progress: Progress,
) -> Clustering:
    model, reference = classifier.artifact, require_drift_reference(classifier.artifact)
    if (distinct_count := len(set(map(str.strip, texts)) - {""})) < MIN_PASS_SAMPLE_SIZE:
        raise InputError(
            _(
                "Finding new topics needs at least {minimum} distinct texts, and the data has {count}.",
                minimum=MIN_PASS_SAMPLE_SIZE,
                count=distinct_count,
            )
        )

    def measure_coverage(rows: np.ndarray) -> Coverage:
        subset = [texts[row] for row in rows]
        documents = model.preprocessor.preprocess_parallel(subset, threads)
        predictions = classifier.predict(subset)
        return build_coverage(
            compute_document_metrics(model, documents, predictions, documents.characters.lengths), reference
        )

    probe = build_model_probe(model, measure_coverage)
    return cluster_new_topics(texts, probe, model.preprocessor, count, vectors, seed, threads, progress)
