"""Stratified group k-fold: a group of near-duplicates is never split."""

import numpy as np

from wenlei.utils.kernels import kernel


def assign_folds(targets: np.ndarray, groups: np.ndarray, fold_count: int, seed: int) -> np.ndarray:
    """Return each document's fold, or -1 (always train) if its class would lie in a single fold."""
    # A multi-label document is stratified by its rarest label.
    rarity = 1 / np.maximum(targets.sum(axis=0), 1)
    strata = (targets * rarity).argmax(axis=1)
    _, firsts, groups, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    # Within a class, large groups are assigned first.
    order = np.lexsort((np.random.default_rng(seed).random(len(sizes)), -sizes, strata[firsts]))
    counts = np.zeros((targets.shape[1] + 1, fold_count), np.int64)
    folds = _assign_groups(order, strata[firsts], sizes, counts)[groups]
    for column in np.flatnonzero(targets.any(axis=0)):
        members = np.flatnonzero(targets[:, column] >= min(0.5, targets[:, column].max()))
        if len(np.unique(folds[members])) == 1:
            folds[np.isin(groups, groups[members])] = -1
    return folds


@kernel
def _assign_groups(
    order: np.ndarray, strata: np.ndarray, sizes: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Give each group the fold with the lowest `counts[stratum]`, then the lowest total, `counts[-1]`."""
    folds = np.empty(len(order), np.int64)
    for group in order:
        stratum, best, min_load = strata[group], 0, 2**62
        for fold in range(counts.shape[1]):
            load = counts[stratum, fold] * 2**32 + counts[-1, fold]
            if load <= min_load:  # Ties go to the last fold, so that a huge group is not held out first.
                best, min_load = fold, load
        counts[stratum, best] += sizes[group]
        counts[-1, best] += sizes[group]
        folds[group] = best
    return folds
