"""Ridge regression on dense features, combined with class-name scores and tuned by leave-one-out error."""

from typing import NamedTuple

import numpy as np

from wenlei.training.dataset import Examples

PENALTIES = (0.25, 1, 4, 16, 64)  # for features of about unit length
NAMES_ONLY_PENALTY, NAMES_ONLY_WEIGHTS = 1, np.array([1.0, 0.3])
# A prior on the weights of the regression score and of the class-name score (standard deviation 1).
PRIOR_WEIGHTS, PRIOR_DOCUMENTS = np.array([1.0, 0.03]), 5
RIDGE_SCALE = 10.0  # converts regression scores to approximate log-odds


class Ridge(NamedTuple):
    weights: np.ndarray  # [features, classes]
    bias: np.ndarray
    name_weight: float  # the multiplier of `name_scores`


def fit_ridge(features: np.ndarray, name_scores: np.ndarray, examples: Examples) -> Ridge:
    """`features` and `name_scores` must be centred, with one row per example."""
    sample_weights = examples.weights
    root_weights, mean = (
        np.sqrt(sample_weights)[:, None].astype(np.float32),
        sample_weights @ examples.targets / sample_weights.sum(),
    )
    inputs, names = features * root_weights, name_scores * root_weights
    targets = (examples.targets - mean).astype(np.float32) * root_weights
    # `projected` holds the examples in the basis of the principal directions.
    if len(inputs) < inputs.shape[1]:
        variances, eigenvectors = np.linalg.eigh((inputs @ inputs.T).astype(np.float64))
        directions = inputs.T @ (eigenvectors / np.sqrt(np.maximum(variances, 1e-6))).astype(np.float32)
    else:
        variances, directions = np.linalg.eigh(inputs.T @ inputs)
    projected = inputs @ directions
    correlations, squares = projected.T @ targets, projected**2

    def evaluate_leave_one_out(penalty: float) -> tuple[float, np.ndarray]:
        """Return the squared error, and the best weights of the regression and class-name scores."""
        shrinkage = (1 / (variances + penalty)).astype(np.float32)
        leverages = (squares @ shrinkage)[:, None]
        scores = (projected @ (correlations * shrinkage[:, None]) - leverages * targets) / np.maximum(
            1 - leverages, 1e-3
        )
        stacked = np.stack([scores.ravel(), names.ravel()]).astype(np.float64)
        gram = stacked @ stacked.T
        prior = np.diag(gram.diagonal() * PRIOR_DOCUMENTS / len(inputs) + 1e-9)
        weights = np.linalg.solve(gram + prior, stacked @ targets.ravel() + prior @ PRIOR_WEIGHTS)
        weights = np.maximum(weights, [0.1, 0])
        return float(((weights @ stacked - targets.ravel()) ** 2).sum()), weights

    trials = {penalty: evaluate_leave_one_out(penalty) for penalty in PENALTIES}
    penalty = min(trials, key=lambda penalty: trials[penalty][0])
    scale, name_weight = trials[penalty][1]
    # With only class names as examples, leaving one out removes its class.
    if np.isin(examples.rows, examples.dataset.description_rows).all():
        penalty, (scale, name_weight) = NAMES_ONLY_PENALTY, NAMES_ONLY_WEIGHTS
    weights = directions @ (correlations * (scale / (variances + penalty))[:, None])
    return Ridge(weights.astype(np.float32), mean.astype(np.float32), float(name_weight))


def standardise_name_directions(features: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Centre and scale `directions` `[features, classes]`, so that a frequent class name has no advantage.

    The zero direction of an unknown name stays zero.
    """
    known = directions.any(axis=0)
    if known.sum() > 1:
        directions = (directions - directions[:, known].mean(axis=1, keepdims=True)) * known
    return (directions / np.maximum((features @ directions).std(axis=0), 1e-6)).astype(np.float32)
