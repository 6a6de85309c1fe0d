"""Fitting a combination of heads to out-of-fold logits, by penalised log loss.

    z = Σ_knots basis(evidence) · (Σ_heads weight · (Z + Z @ D) + shift · log_prior + bias)

`Z` is a head's standardised logits. The matrix `D` lets a class that lies between two others win, which
one-versus-rest scores cannot. Its penalty shrinks it to zero where rows are few.
"""

from typing import NamedTuple

import numpy as np

from wenlei.model.scorers.base import ScorerOutput
from wenlei.model.stacker import Combination, compute_basis
from wenlei.training.calibration.lbfgs import minimise_loss
from wenlei.utils.kernels import kernel

KNOTS = np.array([0, 1 / 6, 1 / 2, 1])  # as fractions of the median evidence; the first gives the priors
LOG_WEIGHT_PENALTY, SHIFT_PENALTY, BIAS_PENALTY = 1.0, 1.0, 3.0
MATRIX_PENALTY, MATRIX_PENALTY_ROWS = 10.0, 1_000  # the penalty is 10 · classes · (1 + 1000 / rows)
MAX_MATRIX_CLASSES = 100
MAX_LOGITS = 1_000_000  # rows × classes; a larger problem is sampled


class StackingProblem(NamedTuple):
    heads: ScorerOutput
    targets: np.ndarray
    row_weights: np.ndarray  # 1 for a validation document, and less for a perturbed copy
    priors: np.ndarray
    multi_label: bool


def compute_prior_logits(priors: np.ndarray, multi_label: bool) -> np.ndarray:
    priors = np.clip(priors, 1e-6, 1 - 1e-6)
    return np.log(priors / (1 - priors)) if multi_label else np.log(priors) - np.log(priors).mean()


def fit_combination(
    problem: StackingProblem,
    matrix_heads: int = 0,
    knots: np.ndarray = KNOTS,
    bias_penalty: float = BIAS_PENALTY,
) -> tuple[Combination, np.ndarray]:
    """Also return a `[classes, classes]` matrix for each of the first `matrix_heads` heads."""
    class_count, prior_logits = len(problem.priors), compute_prior_logits(problem.priors, problem.multi_label)
    sample = slice(None, None, 1 + problem.targets.size // MAX_LOGITS)
    (logits, evidence), targets, row_weights = (
        problem.heads.take(sample),
        problem.targets[sample],
        problem.row_weights[sample],
    )
    is_clean, total_weight = row_weights == row_weights.max(), float(row_weights.sum())
    knots = knots * max(float(np.median(evidence[is_clean])), 1e-3)
    basis = compute_basis(evidence, knots).astype(np.float32)
    offset, basis = basis[:, :1] * prior_logits.astype(np.float32), np.ascontiguousarray(basis[:, 1:])
    heads = np.ascontiguousarray(logits.reshape(len(logits), -1, class_count).transpose(1, 0, 2), np.float32)
    centring = np.eye(class_count if matrix_heads else 1) - (0 if problem.multi_label else 1 / class_count)
    heads = heads if problem.multi_label else heads - heads.mean(axis=2, keepdims=True)
    deviations = heads[:, is_clean].std(axis=(1, 2)) + 1e-6
    heads /= deviations[:, None, None]

    knot_count = basis.shape[1]
    sizes = [knot_count * len(heads), knot_count, knot_count * class_count, matrix_heads * class_count**2]
    matrix_penalty = MATRIX_PENALTY * class_count * (1 + MATRIX_PENALTY_ROWS / is_clean.sum())
    penalties = np.repeat([LOG_WEIGHT_PENALTY, SHIFT_PENALTY, bias_penalty, matrix_penalty], sizes)
    preconditioner, residuals = (
        1 / np.sqrt(penalties / total_weight + 0.05),
        np.empty(targets.shape, np.float32),
    )

    def unpack(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        log_weights, shifts, biases, matrices = np.split(parameters.astype(np.float32), np.cumsum(sizes[:3]))
        biases = biases.reshape(knot_count, -1) + shifts[:, None] * prior_logits.astype(np.float32)
        return (
            np.exp(np.minimum(log_weights, 10)).reshape(knot_count, -1),
            biases,
            matrices.reshape(-1, class_count, class_count),
        )

    def evaluate(point: np.ndarray) -> tuple[float, np.ndarray]:
        parameters = point * preconditioner
        weights, biases, matrices = unpack(parameters)
        head_weights, scaled = (basis @ weights).T, heads.copy() if matrix_heads else heads
        scaled[:matrix_heads] += heads[:matrix_heads] @ matrices
        combined = np.einsum("hn,hnc->nc", head_weights, scaled) + basis @ biases + offset
        loss = compute_log_loss(combined, targets, row_weights, problem.multi_label, residuals)
        by_weights, by_biases = basis.T @ np.einsum("nc,hnc->nh", residuals, scaled), basis.T @ residuals
        by_matrices = (heads[:matrix_heads] * head_weights[:matrix_heads, :, None]).transpose(
            0, 2, 1
        ) @ residuals
        gradient = np.concatenate(
            [by_weights * weights, by_biases @ prior_logits, by_biases, by_matrices], axis=None
        )
        return (loss + penalties @ parameters**2 / 2) / total_weight, (
            gradient + penalties * parameters
        ) * preconditioner / total_weight

    weights, biases, matrices = unpack(minimise_loss(evaluate, np.zeros(len(penalties))) * preconditioner)
    weights, biases = (
        np.vstack([np.zeros(len(heads)), weights / deviations]),
        np.vstack([prior_logits, biases]),
    )
    matrices = np.eye(class_count) + centring @ matrices if matrix_heads else matrices
    return Combination(knots, weights, biases), matrices.astype(np.float32)


@kernel
def compute_log_loss(
    logits: np.ndarray, targets: np.ndarray, row_weights: np.ndarray, multi_label: bool, residuals: np.ndarray
) -> float:
    """Return the weighted sum of cross-entropies, and write its gradient by `logits` to `residuals`."""
    loss, class_count = 0.0, logits.shape[1]
    for row in range(len(logits)):
        maximum, total = logits[row, 0], np.float32(0)
        for column in range(class_count):
            maximum = max(maximum, logits[row, column])
        for column in range(class_count):
            logit = logits[row, column]
            if multi_label:
                odds = np.exp(-abs(logit))
                loss += row_weights[row] * (max(logit, 0) + np.log1p(odds) - targets[row, column] * logit)
                residuals[row, column] = (1 if logit > 0 else odds) / (1 + odds)
            else:
                residuals[row, column] = np.exp(logit - maximum)
                total += residuals[row, column]
                loss -= row_weights[row] * targets[row, column] * (logit - maximum)
        total = np.float32(1) if multi_label else total
        loss += row_weights[row] * np.log(total)
        for column in range(class_count):
            residuals[row, column] = row_weights[row] * (
                residuals[row, column] / total - targets[row, column]
            )
    return loss
