"""Multinomial naive Bayes over TF-IDF. It pools weak evidence, so it beats the SVM on short inputs."""

import numpy as np

from wenlei.text.ragged import Ragged
from wenlei.training.components.linear.sparse import compute_scores, sum_by_class

SMOOTHING = 0.03  # relative to the mean rate of a term
SAMPLE_SCORES = 50_000  # documents × classes: enough to compare two standard deviations


def fit_naive_bayes(vectors: Ragged, targets: np.ndarray, svm_weights: np.ndarray) -> np.ndarray:
    """Return weights whose scores have the same deviation as the SVM's. The stacker fits the bias."""
    sums = sum_by_class(vectors, len(svm_weights), targets)
    sums /= np.maximum(sums.sum(axis=0), 1e-9)
    sums += SMOOTHING / len(sums)
    log_rates = np.log(sums, out=sums)  # in place, because it is as large as `svm_weights`
    log_rates -= log_rates.mean(axis=1, keepdims=True)
    sample = vectors.take(np.arange(0, len(vectors), 1 + targets.size // SAMPLE_SCORES))
    svm_std, bayes_std = (
        np.sqrt(compute_scores(sample, matrix).var(axis=1).mean()) for matrix in (svm_weights, log_rates)
    )
    log_rates *= svm_std / max(bayes_std, 1e-3)
    return log_rates
