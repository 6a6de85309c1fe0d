"""`--target-precision` and `--target-recall`: choosing class thresholds on out-of-fold predictions."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wenlei.model.class_options import ClassValues, resolve_class_values
from wenlei.model.classes import LabelSchema
from wenlei.results.operating_points import MIN_POSITIVES, Metric, OperatingPoint, ThresholdTarget
from wenlei.results.precision_recall import ClassRanking
from wenlei.training.auto_config import SMALL_DATA_FOLDS, ResolvedConfig
from wenlei.training.dataset import Examples
from wenlei.training.validation import CrossValidation
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _

MIN_SELECTED_DOCUMENTS = 10  # on fewer, a high precision is often chance
SUFFICIENT_POSITIVES = 200  # folds are added until validation has this many
MIN_DECIMALS, MAX_DECIMALS = 3, 15
Z_95 = 1.96
# A prediction interval adds the variance of the new sample to that of the estimate. A new sample of half the
# size has twice the variance.
VARIANCE_FACTOR = 3


def resolve_targets(
    precision: ClassValues | None, recall: ClassValues | None, classes: LabelSchema
) -> list[ThresholdTarget]:
    requests: dict[Metric, ClassValues | None] = {"precision": precision, "recall": recall}
    targets = [
        ThresholdTarget(label, metric, value)
        for metric, values in requests.items()
        for label, value in resolve_class_values(f"target_{metric}", values, classes).items()
    ]
    labels = [target.label for target in targets]
    if repeated := [label for label in labels if labels.count(label) > 1]:
        raise InputError(
            _(
                "{label} has one threshold, so give it {precision} or {recall}, not both.",
                label=repeated[0],
                precision=Option("target_precision"),
                recall=Option("target_recall"),
            )
        )
    return targets


def count_required_folds(
    targets: Sequence[ThresholdTarget], examples: Examples, config: ResolvedConfig
) -> int:
    """Return the number of folds that holds out enough documents of the rarest targeted class."""
    settings, names = config.settings, examples.dataset.classes.names
    if not targets or settings.validation_folds or not settings.refit or config.fine_tune:
        return config.validation_folds
    positive_count = min(examples.targets[:, names.index(target.label)].sum() for target in targets)
    if positive_count * config.validation_folds / config.partition_count >= SUFFICIENT_POSITIVES:
        return config.validation_folds
    if positive_count < MIN_POSITIVES and len(targets) == 1:  # more folds cannot help
        return config.validation_folds
    required = math.ceil(SUFFICIENT_POSITIVES * SMALL_DATA_FOLDS / max(positive_count, 1))
    return max(min(max(required, 2), SMALL_DATA_FOLDS), config.validation_folds)


def fit_class_thresholds(validation: CrossValidation) -> list[OperatingPoint]:
    """Add a threshold for each reachable target to the decision rule of `validation`."""
    training, names = validation.training, validation.stacker.classes.names
    targets = training.threshold_targets
    if not targets or not training.splits:
        return [OperatingPoint(*target, "too-few", 0) for target in targets]
    predictions, truth = validation.predict(), training.validation_targets > 0.5
    points = [
        choose_threshold(ClassRanking(predictions, column, truth[:, column]), target)
        for target in targets
        for column in [names.index(target.label)]
    ]
    thresholds = {point.label: point.threshold for point in points if point.threshold is not None}
    validation.replace_stacker(
        decision_rule=replace(validation.stacker.decision_rule, class_thresholds=thresholds)
    )
    # The complete rule is measured, since thresholds of different classes interact.
    class_rows = validation.evaluate().class_rows
    return [
        _measure_point(point, *class_rows[point.label]) if point.label in thresholds else point
        for point in points
    ]


def choose_threshold(ranking: ClassRanking, target: ThresholdTarget) -> OperatingPoint:
    """Among the thresholds that reach `target`, choose the one that maximises the other metric."""
    point = OperatingPoint(*target, "too-few", ranking.positive_count)
    if ranking.positive_count < MIN_POSITIVES:
        return point
    precision, recall, selected_counts = ranking.compute_scores(ranking.thresholds)
    is_precision = target.metric == "precision"
    values, other_values = (precision, recall) if is_precision else (recall, precision)
    # By descending recall, which breaks ties.
    candidates = np.flatnonzero(selected_counts >= (MIN_SELECTED_DOCUMENTS if is_precision else 1))[::-1]
    if not len(candidates):
        return replace(point, outcome="unreachable", precision=0.0, recall=0.0)
    reaching = candidates[values[candidates] >= target.value]
    if len(reaching):
        index = reaching[other_values[reaching].argmax()]
        threshold = _round_threshold(ranking.probabilities, float(ranking.thresholds[index]))
        point = replace(point, outcome="reached", threshold=threshold)
    else:
        index = candidates[values[candidates].argmax()]
        point = replace(point, outcome="unreachable")
    return replace(point, precision=float(precision[index]), recall=float(recall[index]))


def compute_prediction_interval(successes: int, trials: int) -> list[float]:
    """Return the Wilson interval of a proportion, with its variance multiplied by `VARIANCE_FACTOR`."""
    if not trials:
        return [0.0, 1.0]
    rate, spread = successes / trials, VARIANCE_FACTOR * Z_95**2 / trials
    centre = (rate + spread / 2) / (1 + spread)
    radius = math.sqrt(spread * rate * (1 - rate) + spread**2 / 4) / (1 + spread)
    return [0.0 if successes == 0 else centre - radius, 1.0 if successes == trials else centre + radius]


def _round_threshold(sorted_probabilities: np.ndarray, lowest_selected: float) -> float:
    """Return a short decimal between `lowest_selected` and the next lower probability, near their midpoint."""
    index = np.searchsorted(sorted_probabilities, lowest_selected)
    highest_rejected = float(sorted_probabilities[index - 1]) if index else 0.0
    for decimals in range(MIN_DECIMALS, MAX_DECIMALS + 1):
        threshold = round((highest_rejected + lowest_selected) / 2, decimals)
        if highest_rejected < threshold <= lowest_selected:
            return threshold
    return lowest_selected


def _measure_point(
    point: OperatingPoint, true_rows: np.ndarray, predicted_rows: np.ndarray
) -> OperatingPoint:
    true_positives = len(np.intersect1d(true_rows, predicted_rows))
    precision, recall = true_positives / max(len(predicted_rows), 1), true_positives / len(true_rows)
    is_reached = (precision if point.metric == "precision" else recall) >= point.target
    return replace(
        point,
        outcome="reached" if is_reached else "overlap",
        precision=precision,
        recall=recall,
        precision_range=compute_prediction_interval(true_positives, len(predicted_rows)),
        recall_range=compute_prediction_interval(true_positives, len(true_rows)),
    )
