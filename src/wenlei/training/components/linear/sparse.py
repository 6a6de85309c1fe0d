"""Sparse matrix products on TF-IDF vectors, without SciPy, whose import takes longer than a small fit."""

import numpy as np

from wenlei.text.ragged import Ragged
from wenlei.text.sparse_product import multiply
from wenlei.utils.kernels import kernel


def compute_scores(vectors: Ragged, weights: np.ndarray) -> np.ndarray:
    """`vectors @ weights`"""
    return multiply(vectors, weights, np.ones(len(weights), np.float32))


def sum_by_class(vectors: Ragged, term_count: int, targets: np.ndarray, presence: bool = False) -> np.ndarray:
    """`vectors.T @ targets`. With `presence`, every entry counts as 1."""
    sums = np.zeros((term_count, targets.shape[1]), np.float32)
    _accumulate_by_class(vectors.values, vectors.offsets, targets, presence, sums)
    return sums


@kernel
def _accumulate_by_class(
    entries: np.ndarray, offsets: np.ndarray, targets: np.ndarray, presence: bool, sums: np.ndarray
) -> None:
    for document in range(len(targets)):
        for column in range(targets.shape[1]):
            target = targets[document, column]
            for index in range(offsets[document], offsets[document + 1] if target > 0.01 else 0):
                sums[np.uint64(entries[index].term), column] += (
                    target if presence else target * entries[index].value
                )
