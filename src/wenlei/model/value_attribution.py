"""Attributing an ordinal model's value to words, by integrated gradients.

The logits are the bias plus the words' contributions. Along the straight path from the bias to the logits, the
mean gradient of the value converts each word's contributions to the scale's units, and preserves their sum.
"""

import numpy as np

from wenlei.model.classes import LabelSchema
from wenlei.results.explanations import Explanation, LabelScore
from wenlei.results.ordinal_explanations import VALUE_KEY, ValueExplanation

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(48)  # on [-1, 1]


def explain_value(explanation: Explanation, classes: LabelSchema) -> ValueExplanation:
    """`explanation` has a `LabelScore` for every class, in order, or none if there is no value."""
    text, prediction, scores = explanation.text, explanation.prediction, list(explanation.by_label.values())
    if classes.scale is None or prediction.value is None:
        return ValueExplanation(text, prediction, {})
    biases, logits = np.transpose([(item.bias, item.score) for item in scores])
    probabilities = classes.compute_probabilities(biases + (_NODES[:, None] + 1) / 2 * (logits - biases))
    values = classes.scale.compute_expectations(probabilities)
    gradient = _WEIGHTS / 2 @ (probabilities * (np.array(classes.scale.points) - values[:, None]))
    contributions = gradient @ np.array([item.contributions for item in scores])
    # Up to rounding, the remainder is the value of the bias logits alone.
    bias = prediction.value - float(contributions.sum())
    score = LabelScore(prediction.value, bias, scores[0].spans, scores[0].attention, contributions)
    return ValueExplanation(text, prediction, {VALUE_KEY: score})
