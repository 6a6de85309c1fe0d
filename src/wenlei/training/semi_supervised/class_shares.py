"""Estimating an unlabelled pool's class shares, and aligning its pseudo-labels with them."""

import numpy as np

from wenlei.model.classes import LabelSchema

EM_STEPS, ALIGNMENT_STEPS = 30, 5
SAMPLE_DOCUMENTS = 500  # enough to measure a mean confidence


def estimate_class_shares(
    probabilities: np.ndarray, priors: np.ndarray, labelled_count: int, default_shares: np.ndarray
) -> np.ndarray:
    """Run EM on `probabilities`, which are calibrated for `priors`, and shrink the result to `default_shares`.

    Calibration on `labelled_count` rows is noisy. That alone lets other shares gain a log-likelihood of about
    (classes - 1) / (2 · labelled_count) per text, so only the gain beyond twice that moves the estimate.
    """
    likelihoods, shares = probabilities / np.maximum(priors, 1e-9) * (priors > 0) + 1e-9, priors
    for _step in range(EM_STEPS):
        shares = shares * (likelihoods.T @ (1 / (likelihoods @ shares))) / len(likelihoods)
    gain = labelled_count * np.log((likelihoods @ shares) / (likelihoods @ priors)).mean()
    shrinkage = (len(priors) - 1) / max(gain, len(priors) - 1, 1e-9)
    return shrinkage * default_shares + (1 - shrinkage) * shares


def find_logit_scale(logits: np.ndarray, confidence: float) -> float:
    """Return the factor of `logits` at which the mean top probability is `confidence`."""
    sample = logits[:: 1 + len(logits) // SAMPLE_DOCUMENTS]
    scales = 1.5 ** np.arange(-3, 17) / max(sample.std(axis=1).mean(), 1e-9)
    gaps = np.ascontiguousarray((sample - sample.max(axis=1, keepdims=True)).T, np.float32)
    confidences = [(1 / np.exp(scale * gaps).sum(axis=0)).mean() for scale in scales.tolist()]
    return float(np.interp(confidence, confidences, scales))


def align_probabilities(logits: np.ndarray, classes: LabelSchema, shares: np.ndarray) -> np.ndarray:
    """Return probabilities whose means are near `shares`. Otherwise large classes absorb the rest."""
    shift = np.zeros(len(shares), logits.dtype)
    for _step in range(ALIGNMENT_STEPS):
        means = classes.compute_probabilities(logits + shift).mean(axis=0)
        shift += np.log(np.maximum(shares, 1e-4) / np.maximum(means, 1e-6))
    return classes.compute_probabilities(logits + shift)


def sharpen_and_align(
    logits: np.ndarray, classes: LabelSchema, shares: np.ndarray, confidence: float
) -> np.ndarray:
    return align_probabilities(logits * find_logit_scale(logits, confidence), classes, shares)
