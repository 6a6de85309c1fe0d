"""Fitting the stacker to out-of-fold logits: each stage's combination, and the cascade's threshold."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wenlei.model.calibration import StackedLogits
from wenlei.model.decision_rules import DecisionRule
from wenlei.model.scorers.base import ScorerOutput, multiply_heads
from wenlei.model.stacker import ALWAYS_ESCALATE, Cascade, Combination, Stacker
from wenlei.training.calibration.matrix_scaling import MAX_MATRIX_CLASSES, StackingProblem, fit_combination
from wenlei.training.cross_validation import OutOfFoldResult, TrainingSet

ESCALATION_RATES = (0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.125, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.7)
MAX_CASCADE_DISAGREEMENT = 0.001  # the fraction of predictions that skipping the second stage may change
# After self-training, fewer validation rows weigh n-grams against word vectors worse than the defaults do.
MIN_SELF_TRAINING_STACKING_ROWS, SELF_TRAINING_BIAS_PENALTY = 300, 100.0


class StackerFit(NamedTuple):
    stacker: Stacker
    # For each first-stage component, the `[heads, classes, classes]` matrices that its logits are multiplied by.
    matrices: list[np.ndarray | None]

    def stack(self, outputs: Sequence[ScorerOutput]) -> StackedLogits:
        """Stack outputs that every component, including any second stage, has computed for every row."""
        first_stage = [
            _scale_heads(output, matrices) for output, matrices in zip(outputs, self.matrices, strict=False)
        ]
        second_stage = outputs[len(first_stage) :]
        return self.stacker.stack(
            first_stage, ScorerOutput.join_heads(second_stage).take if second_stage else None
        )


def fit_first_stage(
    training: TrainingSet,
    results: Sequence[OutOfFoldResult],
    row_weights: np.ndarray,
    use_matrices: bool = True,
) -> StackerFit:
    """`row_weights` has a value for each row of the validation set; rows with 0 are ignored."""
    classes, statistics = training.dataset.classes, training.class_statistics
    head_counts = [result.component.head_count for result in results]
    matrices: list[np.ndarray | None] = [None] * len(results)
    has_default_ratios = (
        len(training.validation_rows) < MIN_SELF_TRAINING_STACKING_ROWS
        and len(training.pseudo_labelled_rows)
        and not classes.multi_label
        and len(results) > 1
        and all(result.component.is_linear for result in results)
    )
    if not row_weights.any():
        combination = _build_default_combination(results, len(classes))
    elif has_default_ratios:
        problem = _build_problem(training, [result.output for result in results], row_weights)
        combination = _fit_common_scale(problem, _build_default_combination(results, len(classes)))
    else:
        # Linear components come first. A matrix is folded into their weights, so it costs nothing to predict with.
        linear_count = (
            sum(result.component.is_linear for result in results)
            if use_matrices and len(classes) <= MAX_MATRIX_CLASSES
            else 0
        )
        problem = _build_problem(training, [result.output for result in results], row_weights)
        combination, head_matrices = fit_combination(problem, sum(head_counts[:linear_count]))
        matrices[:linear_count] = np.split(head_matrices, np.cumsum(head_counts[:linear_count]))[
            :linear_count
        ]
    return StackerFit(
        Stacker(classes, combination, DecisionRule(statistics.priors, at_least_one=statistics.at_least_one)),
        matrices,
    )


def add_cascade(
    fit: StackerFit, training: TrainingSet, results: Sequence[OutOfFoldResult], row_weights: np.ndarray
) -> StackerFit:
    """`results` has the first stage of `fit`, and then the second stage."""
    outputs = [result.output for result in results]
    scaled = [*map(_scale_heads, outputs, fit.matrices), *outputs[len(fit.matrices) :]]
    if row_weights.any():
        combination = fit_combination(_build_problem(training, scaled, row_weights))[0]
    else:
        combination = _build_default_combination(results, len(fit.stacker.classes))
    cascade = Cascade(
        combination, ALWAYS_ESCALATE, any(result.component.is_pretrained_encoder for result in results)
    )
    fit = fit._replace(stacker=replace(fit.stacker, cascade=cascade))
    rows = np.flatnonzero((row_weights > 0) & ~training.validation_set.is_crop)
    if len(rows) >= 1 / MAX_CASCADE_DISAGREEMENT:
        cascade.threshold = _choose_cascade_threshold(
            fit.stacker, fit.stack([output.take(rows) for output in outputs])
        )
    return fit


def _build_problem(
    training: TrainingSet, outputs: Sequence[ScorerOutput], row_weights: np.ndarray
) -> StackingProblem:
    rows, dataset = np.flatnonzero(row_weights), training.dataset
    heads, targets = (
        ScorerOutput.join_heads(outputs).take(rows),
        dataset.targets[training.validation_set.rows[rows]],
    )
    if training.unknown_share:  # label smoothing: the validation rows lack the pool's unknown topics
        targets = (targets + training.unknown_share * (training.class_statistics.priors - targets)).astype(
            np.float32
        )
    return StackingProblem(
        heads,
        targets,
        row_weights[rows].astype(np.float32),
        training.class_statistics.priors,
        dataset.classes.multi_label,
    )


def _build_default_combination(results: Sequence[OutOfFoldResult], class_count: int) -> Combination:
    weights = [
        result.component.default_scale / (head + 1)
        for result in results
        for head in range(result.component.head_count)
    ]
    return Combination(np.zeros(1), np.array([weights]), np.zeros((1, class_count)))


def _fit_common_scale(problem: StackingProblem, default: Combination) -> Combination:
    """Keep the ratios between the heads' weights in `default`."""
    heads = problem.heads._replace(logits=default.apply(problem.heads))
    fitted = fit_combination(problem._replace(heads=heads), bias_penalty=SELF_TRAINING_BIAS_PENALTY)[0]
    return replace(fitted, weights=fitted.weights @ default.weights)


def _scale_heads(output: ScorerOutput, matrices: np.ndarray | None) -> ScorerOutput:
    return output if matrices is None else output._replace(logits=multiply_heads(output.logits, matrices))


def _choose_cascade_threshold(stacker: Stacker, stacked: StackedLogits) -> float:
    """Return the lowest threshold that almost reproduces always escalating. It uses no labels, so it is stable."""
    margins = stacker.classes.compute_margins(stacked.first_stage.logits)
    disagrees = stacker.classes.find_disagreements(stacked.first_stage.logits, stacked.logits)
    for threshold in np.quantile(margins, ESCALATION_RATES).tolist():
        if (disagrees & (margins >= threshold)).mean() <= MAX_CASCADE_DISAGREEMENT:
            return threshold
    return ALWAYS_ESCALATE
