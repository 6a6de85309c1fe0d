"""The release gate: whether a model is significantly worse than its baselines, overall or on any class."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np
from scipy.special import bdtr, bdtrc

from wenlei.corpus.table import format_list, quote_truncated
from wenlei.results.evaluation import ClassRows, Evaluation
from wenlei.results.regression_check import Regression, RegressionCheckResult
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _, join_sentences

FALSE_POSITIVE_RATE = 0.01  # of the overall test, and separately of the per-class tests together
MIN_TEST_DOCUMENTS = 30  # with fewer, a drop of 20 points in accuracy is not significant
MAX_UNKNOWN_SHARE = 0.5  # of the test documents, whose labels no model has
_MIN_PROBABILITY = 1e-15


def check_regressions(
    evaluations: Mapping[str, Evaluation], classes: Mapping[str, Collection[str]]
) -> RegressionCheckResult:
    """Test the first model against the others. `classes` has each model's class names.

    Raises:
        InputError: No regression was found, but the test data could not have shown one.
    """
    (name, new), *baselines = evaluations.items()
    regressions = find_regressions(new, dict(baselines))
    if not regressions and (cause := _describe_unusable_test_data(list(evaluations.values()))):
        raise InputError(join_sentences(_("The test data cannot tell the models apart."), cause))
    for baseline, _evaluation in baselines:
        regressions += _find_untested_classes(new, baseline, classes[baseline])
    return RegressionCheckResult(name, regressions)


def _describe_unusable_test_data(evaluations: list[Evaluation]) -> str | None:
    first = evaluations[0]
    unknown = sorted(set.intersection(*(set(evaluation.unknown_labels) for evaluation in evaluations)))
    unknown_count = len({row for label in unknown for row in first.class_rows[label].true.tolist()})
    if unknown_count > MAX_UNKNOWN_SHARE * first.documents:
        return _(
            "{count:,} of its {total:,} documents have a label that no model has: {labels}. "
            "Use the models' class names, or name the right column with {option}.",
            count=unknown_count,
            total=first.documents,
            labels=format_list([*map(quote_truncated, unknown)]),
            option=Option("label_column"),
        )
    if first.documents < MIN_TEST_DOCUMENTS:
        return _(
            "The gate needs at least {minimum} test documents, and there are {count}.",
            minimum=MIN_TEST_DOCUMENTS,
            count=first.documents,
        )
    if all(len(rows.true) in (0, first.documents) for rows in first.class_rows.values()):
        return _("All of its documents have the same label. Add documents of the other classes.")
    if not any(map(_is_better_than_chance, evaluations)):
        return _(
            "No model does better than chance on it. Check its labels, and the columns that {text_column} and "
            "{label_column} select.",
            text_column=Option("text_column"),
            label_column=Option("label_column"),
        )
    return None


def _is_better_than_chance(evaluation: Evaluation) -> bool:
    """Whether the predictions match the labels significantly more often than random predictions would."""
    total = evaluation.documents
    true, predicted, matched = np.transpose([
        (len(rows.true), len(rows.predicted), len(np.intersect1d(*rows)))
        for rows in evaluation.class_rows.values()
    ])  # fmt: skip
    # The pooled test has power with many small classes, and the per-class tests with one dominant class.
    chance = true @ predicted / total / max(predicted.sum(), 1)
    pooled_p_value = bdtrc(matched.sum() - 1, predicted.sum(), chance)
    class_p_value = bdtrc(matched - 1, predicted, true / total).min() * len(true)
    return bool(min(pooled_p_value, class_p_value) < FALSE_POSITIVE_RATE)


def _find_untested_classes(new: Evaluation, name: str, old_classes: Collection[str]) -> list[Regression]:
    """Every prediction of a class that the test data lacks is wrong, so this needs no significance test."""
    return [
        Regression(name, label, 0.0, 0.0, 0.0, untested_predictions=len(rows.predicted))
        for label, rows in new.class_rows.items()
        if label not in old_classes and not len(rows.true)
    ]


def find_regressions(new: Evaluation, baselines: Mapping[str, Evaluation]) -> list[Regression]:
    """All evaluations must be of the same documents."""
    level = FALSE_POSITIVE_RATE / len(baselines)
    return [
        regression for name, old in baselines.items() for regression in _compare_pair(new, name, old, level)
    ]


def _compare_pair(new: Evaluation, name: str, old: Evaluation, level: float) -> Iterator[Regression]:
    gained, lost = int((new.correct & ~old.correct).sum()), int((old.correct & ~new.correct).sum())
    p_value = float(bdtr(gained, gained + lost, 0.5))  # McNemar's exact test
    if p_value < level:
        yield Regression(name, None, new.accuracy, old.accuracy, p_value)
    labels = [label for label, rows in old.class_rows.items() if len(rows.true) and label in new.class_rows]
    for label in labels:
        f1, old_f1, p_value = run_f1_permutation_test(new.class_rows[label], old.class_rows[label])
        is_missing = label in new.unknown_labels and old_f1 > 0  # needs no significance test
        if is_missing or p_value < level / len(labels):
            yield Regression(name, label, f1, old_f1, 0.0 if is_missing else p_value, is_missing)


def run_f1_permutation_test(new: ClassRows, old: ClassRows) -> tuple[float, float, float]:
    """Return both F1 scores, and the p-value of the drop if each document's two predictions were exchangeable.

    Only the documents for which one model alone predicts the class matter, so the test is summed exactly.
    """
    positives = np.intersect1d(new.true, old.true)
    disputed = np.setxor1d(new.true, old.true)  # the models may merge classes differently
    new_rows, old_rows = (np.setdiff1d(rows.predicted, disputed) for rows in (new, old))

    def count_outcomes(rows: np.ndarray) -> tuple[int, int]:
        true_positives = int(np.isin(rows, positives).sum())
        return true_positives, len(rows) - true_positives

    shared_tp, shared_fp = count_outcomes(np.intersect1d(new_rows, old_rows))
    exclusive_tp, exclusive_fp = count_outcomes(np.setxor1d(new_rows, old_rows))
    new_tp, new_fp = count_outcomes(np.setdiff1d(new_rows, old_rows))

    def compute_f1(tp: np.ndarray | int, fp: np.ndarray | int) -> np.ndarray:
        return 2 * (shared_tp + tp) / np.maximum(len(positives) + shared_tp + tp + shared_fp + fp, 1)

    new_f1, old_f1 = compute_f1(new_tp, new_fp), compute_f1(exclusive_tp - new_tp, exclusive_fp - new_fp)
    (tps, tp_probabilities), (fps, fp_probabilities) = map(
        _compute_binomial_pmf, (exclusive_tp, exclusive_fp)
    )
    differences = compute_f1(tps[:, None], fps) - compute_f1(exclusive_tp - tps[:, None], exclusive_fp - fps)
    p_value = tp_probabilities @ (differences <= new_f1 - old_f1 + 1e-12) @ fp_probabilities
    return float(new_f1), float(old_f1), float(p_value)


def _compute_binomial_pmf(trial_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the non-negligible outcomes of Binomial(`trial_count`, 0.5), and their probabilities."""
    probabilities = np.diff(bdtr(np.arange(trial_count + 1), trial_count, 0.5), prepend=0)
    outcomes = np.flatnonzero(probabilities > _MIN_PROBABILITY)
    return outcomes, probabilities[outcomes]
