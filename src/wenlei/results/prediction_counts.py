"""Prediction counts by label and confidence bucket, for `/metrics`."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

PredictionCounts = Counter[tuple[str, str]]
_EDGES = (0.5, 0.7, 0.9, 0.99)
_BUCKETS = [f"{low}-{high}" for low, high in pairwise((0, *_EDGES, 1))]


def count_predictions(predictions: Iterable[tuple[str | list[str] | None, float]]) -> PredictionCounts:
    """Count (labels, confidence) pairs. Each label of a multi-label prediction counts once."""
    return Counter(
        (label, _BUCKETS[bisect_right(_EDGES, confidence)])
        for labels, confidence in predictions
        for label in ([labels] if isinstance(labels, str) else labels or ())
    )
