"""Comparing models by their values, and the release gate for ordinal models."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from scipy.special import stdtr

from wenlei.corpus.scale import Scale, format_number, parse_values
from wenlei.corpus.table import format_list
from wenlei.evaluation.regression_check import FALSE_POSITIVE_RATE, MIN_TEST_DOCUMENTS
from wenlei.results.ordinal_evaluation import OrdinalEvaluation, standardise_ranks
from wenlei.results.predictions import Predictions, Status
from wenlei.results.regression_check import Regression, RegressionCheckResult
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _, join_sentences


def convert_to_ordinal(predictions: Predictions) -> Predictions:
    """Give a classifier of numeric classes the expectation of their numbers as its value."""
    if predictions.scale:
        return predictions
    points = parse_values([(name,) for name in predictions.classes])
    if predictions.multi_label or np.isnan(points).any():
        raise InputError(
            _(
                "To be compared by value, a model needs one number as each label. This one has: {labels}.",
                labels=format_list(predictions.classes),
            )
        )
    converted = build_value_predictions((predictions.probabilities * points).sum(axis=1))
    return replace(converted, statuses=predictions.statuses)


def build_value_predictions(values: np.ndarray) -> Predictions:
    """Wrap another system's `values`. A NaN is an abstention, and is scored as the mean of the others."""
    is_missing = np.isnan(values)
    values = np.where(is_missing, np.nanmean(values), values)
    scale = Scale((float(np.floor(values.min())), float(np.floor(values.max())) + 1), is_continuous=True)
    probabilities, statuses = scale.encode_values(values), np.where(is_missing, Status.UNKNOWN, Status.OK)
    classes = list(map(format_number, scale.points))
    return Predictions(classes, probabilities, statuses, probabilities.argmax(axis=1), scale=scale)


def check_value_regressions(evaluations: Mapping[str, OrdinalEvaluation]) -> RegressionCheckResult:
    """Test the first model against the others on each metric, with paired t-tests.

    Raises:
        InputError: No regression was found, but the test data could not have shown one.
    """
    (name, new), *baselines = evaluations.items()
    level = FALSE_POSITIVE_RATE / len(baselines) / len(new.get_main_metrics())
    regressions = [
        regression
        for baseline, old in baselines
        for regression in _compare_pair(new, baseline, old)
        if regression.p_value < level
    ]
    if not regressions and (cause := _describe_unusable_test_data(list(evaluations.values()))):
        raise InputError(join_sentences(_("The test data cannot tell the models apart."), cause))
    return RegressionCheckResult(name, regressions)


def _compare_pair(new: OrdinalEvaluation, name: str, old: OrdinalEvaluation) -> Iterator[Regression]:
    old_losses = _compute_losses(old)
    for metric, losses in _compute_losses(new).items():
        p_value = _test_positive_mean(losses - old_losses[metric])
        yield Regression(name, None, getattr(new, metric), getattr(old, metric), p_value, metric=metric)


def _compute_losses(result: OrdinalEvaluation) -> dict[str, np.ndarray]:
    """Return each document's term in each metric. Lower is better."""
    rank_products = standardise_ranks(result.predicted_values) * standardise_ranks(result.true_values)
    return {"mae": np.abs(result.errors), "rmse": result.errors**2, "rank_correlation": -rank_products}


def _test_positive_mean(samples: np.ndarray) -> float:
    """Return the p-value of a one-sided t-test."""
    if len(samples) < 2 or samples.mean() <= 1e-12:
        return 1.0
    standard_error = max(samples.std(ddof=1) / np.sqrt(len(samples)), 1e-300)
    return float(stdtr(len(samples) - 1, -samples.mean() / standard_error))


def _describe_unusable_test_data(evaluations: list[OrdinalEvaluation]) -> str | None:
    if evaluations[0].documents < MIN_TEST_DOCUMENTS:
        return _(
            "The gate needs at least {minimum} test documents, and there are {count}.",
            minimum=MIN_TEST_DOCUMENTS,
            count=evaluations[0].documents,
        )
    p_values = [_test_positive_mean(-_compute_losses(result)["rank_correlation"]) for result in evaluations]
    if min(p_values) >= FALSE_POSITIVE_RATE:
        return _("No model's values correlate with its labels. Check the text column and the label column.")
    return None
