"""Refining single-label pseudo-labels by EM with naive Bayes, and finding the pool's unknown topics.

Naive Bayes averages out wrong pseudo-labels, which an SVM fits. Each text is scored without its own counts, since a
model would only repeat the label that it was fitted on. Background classes, which no labelled text has, can compete
for the texts. They hold unknown topics as far as they attract more of the pool than of the validation texts.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wenlei.model.scorers.base import ScorerOutput
from wenlei.training.components.linear.sparse import compute_scores, sum_by_class
from wenlei.training.components.linear.tfidf import fit_tfidf, transform_rows
from wenlei.training.cross_validation import TrainingSet
from wenlei.training.dataset import Examples
from wenlei.training.semi_supervised.class_shares import find_logit_scale, sharpen_and_align
from wenlei.utils.errors import InputError
from wenlei.utils.kernels import kernel

PSEUDO_LABEL_WEIGHT = 0.3  # relative to a true label
EM_STEPS, SEARCH_STEPS = 6, 4
STEP_CONFIDENCE = 0.8  # the mean top probability in a step
SMOOTHING = 0.2  # relative to the mean rate of a term
SUPERVISED_WEIGHT = 0.5  # of the logits from the true labels alone, which keep EM from drifting
BACKGROUND_CLASSES, SEARCH_BACKGROUND_SHARE, MAX_BACKGROUND_SHARE = 4, 0.3, 0.5
MIN_UNKNOWN_SHARE, MIN_STANDARD_ERRORS = 0.1, 2
MAX_TERMS = 500_000
MIN_TARGET = 0.01  # `sum_by_class` skips a target up to this


class PoolPrediction(NamedTuple):
    """The components' predictions for the pool, from the true labels in `labelled`."""

    labelled: Examples
    outputs: list[ScorerOutput]
    logits: np.ndarray  # stacked and calibrated
    shares: np.ndarray  # the pool's estimated class shares


class BayesEm:
    """Holds the term vectors of the labelled rows and the pool, which all splits share."""

    def __init__(self, training: TrainingSet, pool: np.ndarray, seed: int) -> None:
        self.training, self.seed, dataset = training, seed, training.dataset
        visible_rows = np.append(training.examples.rows, pool)
        try:  # a term that occurs once has no counts but its own text's
            features = fit_tfidf(dataset, visible_rows, 2, MAX_TERMS, min_count=2)
        except InputError:
            features = fit_tfidf(dataset, visible_rows, 1, MAX_TERMS, min_count=1)
        self.rows = np.union1d(visible_rows, training.validation_rows)
        self.pool_indices, self.term_count = self.rows.searchsorted(pool), len(features.keys)
        self.vectors = transform_rows(features, dataset.documents, self.rows, dataset.threads)

    def refine_logits(
        self, prediction: PoolPrediction, unknown_share: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the pool's logits, and each text's probability of being in the background."""
        # Some known texts fall in the background too, so it needs more than the unknown share.
        targets, _all_logits, logits = self._run_em(
            prediction, min(2 * unknown_share, MAX_BACKGROUND_SHARE), EM_STEPS
        )
        class_count = len(prediction.shares)
        return logits[:, :class_count], targets[:, class_count:].sum(axis=1)

    def estimate_unknown_share(self, predictions: Sequence[PoolPrediction]) -> float:
        """Return the fraction of the pool that has no class, or 0 if it is small or within sampling error.

        `predictions` has one item for each split.
        """
        training, pool_rates, flags = self.training, [], []
        targets = training.validation_targets
        # Weight the validation rows to the pool's class shares.
        weights = targets @ (predictions[0].shares / np.maximum(targets.sum(axis=0), 1))
        if not weights.any():
            return 0.0
        for split, prediction in zip(training.splits, predictions, strict=True):
            all_logits = self._run_em(prediction, SEARCH_BACKGROUND_SHARE, SEARCH_STEPS)[1]
            is_background = all_logits.argmax(axis=1) >= len(prediction.shares)
            pool_rates.append(is_background[self.pool_indices].mean())
            flags.append(is_background[self.rows.searchsorted(split.validation_rows)])
        weights, pool_rate = weights / weights.sum(), float(np.mean(pool_rates))
        known_rate = float(weights @ np.concatenate(flags))
        variance = pool_rate * (1 - pool_rate) * (weights @ weights + 1 / len(self.pool_indices))
        share = (pool_rate - known_rate) / max(1 - known_rate, 1e-9)
        is_significant = pool_rate - known_rate > MIN_STANDARD_ERRORS * np.sqrt(variance)
        return share if is_significant and share >= MIN_UNKNOWN_SHARE else 0.0

    def _run_em(
        self, prediction: PoolPrediction, background_share: float, step_count: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the pool's targets, all rows' naive Bayes logits, and the pool's combined logits."""
        labelled, classes = prediction.labelled, self.training.dataset.classes
        shares, supervised_logits = prediction.shares, prediction.logits.astype(np.float32)
        supervised_logits -= supervised_logits.mean(axis=1, keepdims=True)
        targets = sharpen_and_align(supervised_logits, classes, shares, STEP_CONFIDENCE)
        if background_share:
            targets = self._seed_background(targets, background_share)
            shares = np.append(
                shares * (1 - background_share), [background_share / BACKGROUND_CLASSES] * BACKGROUND_CLASSES
            )
            supervised_logits = np.pad(supervised_logits, ((0, 0), (0, BACKGROUND_CLASSES)))
        all_targets = np.zeros((len(self.rows), len(shares)), np.float32)  # zero for validation rows
        all_targets[self.rows.searchsorted(labelled.rows), : len(classes)] = labelled.targets
        for _step in range(step_count):
            all_targets[self.pool_indices] = PSEUDO_LABEL_WEIGHT * targets
            all_logits = self._score_leave_one_out(all_targets)
            logits = all_logits[self.pool_indices]
            logits *= find_logit_scale(logits, STEP_CONFIDENCE)
            logits += SUPERVISED_WEIGHT * supervised_logits
            targets = sharpen_and_align(logits, classes, shares, STEP_CONFIDENCE)
        return targets, all_logits, logits

    def _seed_background(self, targets: np.ndarray, background_share: float) -> np.ndarray:
        """Give each text a random background class, with more weight the less confident its target is."""
        ranks = (-targets.max(axis=1)).argsort().argsort()
        weights = 2 * background_share * ranks[:, None] / len(ranks)
        indices = np.random.default_rng(self.seed).integers(BACKGROUND_CLASSES, size=len(ranks))
        return np.hstack([(1 - weights) * targets, weights * np.eye(BACKGROUND_CLASSES)[indices]])

    def _score_leave_one_out(self, targets: np.ndarray) -> np.ndarray:
        vectors = self.vectors
        sums = sum_by_class(vectors, self.term_count, targets)
        totals = np.maximum(sums.sum(axis=0), 1e-6)
        sums += SMOOTHING * totals / self.term_count
        logits = compute_scores(vectors, np.log(sums / totals))
        _remove_own_counts(vectors.values, vectors.offsets, targets, sums, logits)
        return logits - logits.mean(axis=1, keepdims=True)


@kernel
def _remove_own_counts(
    entries: np.ndarray, offsets: np.ndarray, targets: np.ndarray, sums: np.ndarray, logits: np.ndarray
) -> None:
    for document in range(len(targets)):
        for column in range(targets.shape[1]):
            target = targets[document, column]
            for index in range(offsets[document], offsets[document + 1] if target > MIN_TARGET else 0):
                value, total = entries[index].value, sums[np.uint64(entries[index].term), column]
                logits[document, column] += value * np.log(max(1 - target * value / total, 1e-6))
