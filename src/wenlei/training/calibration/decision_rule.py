"""Choosing the decision rule on out-of-fold probabilities. The rule changes labels, never probabilities."""

from dataclasses import replace

import numpy as np

from wenlei.model.decision_rules import DecisionRule

THRESHOLDS = np.arange(0.2, 0.71, 0.05)
MIN_THRESHOLD_POSITIVES = 100  # a label with fewer validation positives uses the shared threshold
# The top label is forced unless it is below both, since later data may be harder than the validation data.
FORCED_LABEL_QUANTILE, ALWAYS_FORCED_PROBABILITY = 0.01, 0.15

MIN_IMBALANCE = 10  # the largest class over the median class
PRIOR_EXPONENTS = (0.75, 0.5, 0.25)
MIN_GAIN_FRACTION = 0.5  # of the best exponent's gain in macro-F1
MAX_ACCURACY_COST = 0.25  # per unit of gain in macro-F1


def fit_label_thresholds(rule: DecisionRule, probabilities: np.ndarray, truth: np.ndarray) -> DecisionRule:
    """Choose a shared threshold for micro-F1, then move each frequent label's halfway to its own optimum."""
    forced = (probabilities == probabilities.max(axis=1, keepdims=True)) & rule.at_least_one
    selections = [(probabilities >= threshold) | forced for threshold in THRESHOLDS]
    hits = np.array([(selected & truth).sum(axis=0) for selected in selections])
    totals = np.array([selected.sum(axis=0) for selected in selections]) + truth.sum(axis=0)
    tie_breaker = 1e-6 * np.abs(THRESHOLDS - 0.5)
    shared = THRESHOLDS[np.argmax(hits.sum(axis=1) / np.maximum(totals.sum(axis=1), 1) - tie_breaker)]
    by_label = THRESHOLDS[np.argmax(hits / np.maximum(totals, 1) - tie_breaker[:, None], axis=0)]
    thresholds = np.where(truth.sum(axis=0) >= MIN_THRESHOLD_POSITIVES, (by_label + shared) / 2, shared)
    quantile = (
        float(np.quantile(probabilities.max(axis=1), FORCED_LABEL_QUANTILE)) if len(probabilities) else 0.0
    )
    return replace(
        rule, thresholds=thresholds, min_forced_probability=min(quantile, ALWAYS_FORCED_PROBABILITY)
    )


def fit_prior_exponent(rule: DecisionRule, probabilities: np.ndarray, truth: np.ndarray) -> DecisionRule:
    """Favour small classes as much as validation allows, if the classes are very unequal and macro-F1 gains."""
    sizes, class_count = np.sort(rule.priors), len(rule.priors)
    if not len(truth) or sizes[-1] < MIN_IMBALANCE * sizes[(class_count - 1) // 2]:
        return rule
    labels, supports = truth.argmax(axis=1), truth.sum(axis=0)

    def compute_metrics(exponent: float) -> np.ndarray:
        predicted = replace(rule, prior_exponent=exponent).select_class(probabilities)
        hits = np.bincount(labels[predicted == labels], minlength=class_count)
        f1 = 2 * hits / np.maximum(supports + np.bincount(predicted, minlength=class_count), 1)
        return np.array([f1[supports > 0].mean(), hits.sum() / len(labels)])

    gains = np.array([compute_metrics(exponent) for exponent in PRIOR_EXPONENTS]) - compute_metrics(0)
    for exponent, (f1_gain, accuracy_gain) in zip(PRIOR_EXPONENTS, gains, strict=True):
        if f1_gain > max(MIN_GAIN_FRACTION * gains[:, 0].max(), -accuracy_gain / MAX_ACCURACY_COST, 0):
            return replace(rule, prior_exponent=exponent)
    return rule
