"""Pseudo-labelling: the components label an unlabelled pool, and are refitted on those labels.

Each split is pseudo-labelled from its own training rows, so no validation label leaks into its scores.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wenlei.model.scorers.base import ScorerOutput
from wenlei.training.auto_config import ResolvedConfig
from wenlei.training.calibration.stacking import StackerFit, fit_first_stage
from wenlei.training.components.registry import NGRAMS
from wenlei.training.components.spec import ComponentSpec, FitContext
from wenlei.training.cross_validation import OutOfFoldResult, TrainingSet, score_rows
from wenlei.training.dataset import Examples, Resources
from wenlei.training.semi_supervised.bayes_em import PSEUDO_LABEL_WEIGHT, BayesEm, PoolPrediction
from wenlei.training.semi_supervised.class_shares import (
    align_probabilities,
    estimate_class_shares,
    sharpen_and_align,
)
from wenlei.utils.i18n import _

ROUNDS, ZERO_SHOT_ROUNDS = 3, 8
NAME_LOGIT_WEIGHT = 0.3  # of the logits from the class names alone, which keep zero-shot EM from drifting
TARGET_CONFIDENCE, CROSS_FIT_CONFIDENCE = 0.8, 0.95  # the mean top probability of the targets
# A model is overconfident on a text that it was fitted on, most of all on an uncertain one. Those are not fitted.
UNCERTAIN_FRACTION = 0.3
MULTI_LABEL_SHARPNESS = 2.0
MIN_RELATIVE_WEIGHT = 0.05


@dataclass
class PseudoLabeller:
    """Fits to true labels use `config`. Those that also have the pool use `pool_config`."""

    training: TrainingSet
    pool: np.ndarray
    components: Sequence[ComponentSpec]
    config: ResolvedConfig
    pool_config: ResolvedConfig
    resources: Resources

    @cached_property
    def bayes_em(self) -> BayesEm | None:
        """None for multi-label data, and beside an encoder, which is a better labeller than naive Bayes."""
        if self.training.dataset.classes.multi_label or any(
            each.is_pretrained_encoder for each in self.components
        ):
            return None
        return BayesEm(self.training, self.pool, self.config.settings.seed)

    @cached_property
    def priors(self) -> np.ndarray:
        priors, added_count = self.training.class_statistics.priors, self.config.settings.prior_documents
        if self.training.dataset.classes.multi_label or not added_count:
            return priors
        counts = priors * self.config.profile.labelled_count + added_count
        return counts / counts.sum()

    def predict_pool(self, labelled: Examples, fit: StackerFit) -> PoolPrediction:
        """With an empty pool, predict the `labelled` rows themselves."""
        rows, classes = self.pool if len(self.pool) else labelled.rows, labelled.dataset.classes
        outputs = [
            self._fit_and_score(component, labelled, rows, self.config) for component in self.components
        ]
        logits, shares = fit.stack(outputs).logits, self.priors
        if len(self.pool) and not classes.multi_label:
            shares = estimate_class_shares(
                classes.compute_probabilities(logits),
                self.training.class_statistics.priors,
                len(self.training.validation_rows),
                self.priors,
            )
        return PoolPrediction(labelled, outputs, logits, shares)

    def add_pool(self, prediction: PoolPrediction, fit: StackerFit, unknown_share: float = 0.0) -> Examples:
        """Return the labelled examples and the pseudo-labelled pool."""
        labelled, classes = prediction.labelled, self.training.dataset.classes
        if not len(self.pool):
            targets = self._compute_sharp_targets(prediction.logits, prediction.shares).astype(np.float32)
            return replace(labelled, targets=(labelled.targets + targets) / 2)
        prediction = self._cross_fit(prediction, fit)
        if not self.bayes_em:
            targets = self._compute_sharp_targets(prediction.logits, prediction.shares)
            return labelled.concatenate(self._build_examples(targets, prediction.shares))
        logits, background = self.bayes_em.refine_logits(prediction, unknown_share)
        targets = sharpen_and_align(logits, classes, prediction.shares, TARGET_CONFIDENCE)
        is_kept = _select_confident_rows(targets) | (background > 0.5)
        # Flat targets teach the model that an unknown topic's terms indicate no class.
        targets = targets + background[:, None] * (self.priors - targets)
        return labelled.concatenate(self._build_examples(targets, prediction.shares).take(is_kept))

    def _cross_fit(self, prediction: PoolPrediction, fit: StackerFit) -> PoolPrediction:
        """Score each half by a fit to the other, since a model would only repeat the labels that it was fitted on."""
        labelled, outputs, logits, shares = prediction
        has_labels, random = (
            bool(self.config.profile.labelled_count),
            np.random.default_rng(self.config.settings.seed),
        )
        refitted = [
            (component, output)
            for component, output in zip(self.components, outputs, strict=True)
            # `bayes_em` replaces the n-grams' rounds. Beside it, word vectors gain only if there are no labels.
            if component.uses_pseudo_labels and not (self.bayes_em and (has_labels or component is NGRAMS))
        ]
        round_count = ROUNDS if has_labels or self.bayes_em else ZERO_SHOT_ROUNDS
        for _round in range(round_count - 1 if refitted and len(self.pool) > 1 else 0):
            if self.bayes_em:
                logits = self.bayes_em.refine_logits(prediction._replace(logits=logits), 0)[0]
            pseudo_labelled = self._build_examples(self._compute_sharp_targets(logits, shares), shares)
            halves = random.permutation(len(self.pool)) % 2
            for half in (halves == 0, halves == 1):
                examples = labelled.concatenate(pseudo_labelled.take(~half))
                for component, output in refitted:
                    output.logits[half] = self._fit_and_score(
                        component, examples, self.pool[half], self.pool_config
                    ).logits
            logits = fit.stack(outputs).logits
            if self.bayes_em:
                logits += NAME_LOGIT_WEIGHT * (prediction.logits - logits)
        return prediction._replace(logits=logits)

    def _compute_sharp_targets(self, logits: np.ndarray, shares: np.ndarray) -> np.ndarray:
        classes = self.training.dataset.classes
        if classes.multi_label:
            return align_probabilities(logits * MULTI_LABEL_SHARPNESS, classes, shares)
        return sharpen_and_align(logits, classes, shares, CROSS_FIT_CONFIDENCE)

    def _build_examples(self, targets: np.ndarray, shares: np.ndarray) -> Examples:
        dataset, weights = self.training.dataset, np.full(len(self.pool), PSEUDO_LABEL_WEIGHT)
        if not dataset.classes.multi_label:  # a class that dominates the pool must not dominate the fit
            weights *= np.clip(targets @ (self.priors / np.maximum(shares, 1e-9)), MIN_RELATIVE_WEIGHT, 1)
        return Examples(dataset, self.pool, targets.astype(np.float32), weights)

    def _fit_and_score(
        self, component: ComponentSpec, examples: Examples, rows: np.ndarray, config: ResolvedConfig
    ) -> ScorerOutput:
        scorer = component.fit(
            FitContext(examples, config, self.resources.without_progress(), component.name)
        ).scorer
        return score_rows(scorer, examples.dataset.documents, rows, examples.dataset.threads)


def add_pseudo_labels(labeller: PseudoLabeller, results: Sequence[OutOfFoldResult]) -> TrainingSet:
    """`results` are the labeller's components, cross-validated on the true labels alone.

    With an empty pool, the true labels are averaged with the teacher's, as in distillation.
    """
    training, validation_set = labeller.training, labeller.training.validation_set
    split_count, labelled_sets = len(training.splits), [split.train for split in training.splits]
    if training.validation != "given":
        labelled_sets.append(training.examples)
    fits, predictions, extended_sets, unknown_share = [], [], [], 0.0
    with labeller.resources.progress.track_stage(
        _("Pseudo-labelling"), 2 * len(labelled_sets), _("passes")
    ) as advance:
        for fold, labelled in enumerate(labelled_sets):
            row_weights = validation_set.weights * (validation_set.folds != fold)
            fits.append(fit_first_stage(training, results, row_weights, use_matrices=False))
            predictions.append(labeller.predict_pool(labelled, fits[-1]))
            advance(1)
        if split_count and labeller.bayes_em:
            unknown_share = labeller.bayes_em.estimate_unknown_share(predictions[:split_count])
        for prediction, fit in zip(predictions, fits, strict=True):
            extended_sets.append(labeller.add_pool(prediction, fit, unknown_share))
            advance(1)
    splits = [
        split._replace(train=train) for split, train in zip(training.splits, extended_sets, strict=False)
    ]
    return replace(training, examples=extended_sets[-1], splits=splits, unknown_share=unknown_share)


def _select_confident_rows(targets: np.ndarray) -> np.ndarray:
    """Return a mask without each class's least confident texts, so that a hard class keeps its share."""
    labels, confidences = targets.argmax(axis=1), targets.max(axis=1)
    thresholds = np.zeros(targets.shape[1])
    for label in np.unique(labels):
        thresholds[label] = np.quantile(confidences[labels == label], UNCERTAIN_FRACTION)
    return confidences >= thresholds[labels]
