"""The product of sparse TF-IDF vectors and a dense matrix."""

import numpy as np

from wenlei.text.ragged import Ragged
from wenlei.utils.intrinsics import LANES, PREFETCH_DISTANCE, add_scaled, prefetch
from wenlei.utils.kernels import kernel

PARTIAL_SUM_TERMS = 256  # one long float32 sum would accumulate rounding error


def multiply(vectors: Ragged, weights: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Multiply TF-IDF `vectors` by `weights` of shape `[terms, classes]`, whose rows have `scales`."""
    logits = np.zeros((len(vectors), weights.shape[1]), np.float32)
    sums = np.zeros(weights.shape[1] + LANES, np.float32)  # the lanes past the last class are never read
    _multiply(vectors.values, vectors.offsets, weights.ravel(), scales, sums, logits)
    return logits


@kernel
def _multiply(
    entries: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    scales: np.ndarray,
    sums: np.ndarray,
    logits: np.ndarray,
) -> None:
    class_count = logits.shape[1]
    for document in range(len(logits)):
        for start in range(offsets[document], offsets[document + 1], PARTIAL_SUM_TERMS):
            for index in range(start, min(start + PARTIAL_SUM_TERMS, offsets[document + 1])):
                next_term = entries[np.uint64(min(index + PREFETCH_DISTANCE, len(entries) - 1))].term
                prefetch(weights, next_term * class_count)
                prefetch(scales, next_term)
                entry, column = entries[np.uint64(index)], 0
                value, row = entry.value * scales[np.uint64(entry.term)], entry.term * class_count
                while column < class_count and row + column + LANES <= len(weights):
                    add_scaled(sums, column, weights, row + column, value)
                    column += LANES
                while column < class_count:  # a vector load would run past the end of `weights`
                    sums[column] += np.float32(weights[row + column]) * value
                    column += 1
            for column in range(class_count):
                logits[document, column] += sums[column]
                sums[column] = 0
