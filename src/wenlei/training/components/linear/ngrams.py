"""The n-gram component: an SVM head and a naive Bayes head, on n-grams with supervised term weights."""

import numpy as np

from wenlei.config.settings import AUTO
from wenlei.model.scorers.linear import LinearScorer
from wenlei.model.scorers.quantisation import QuantisedMatrix
from wenlei.text.augmentation import augment_edges
from wenlei.text.tfidf import Tfidf
from wenlei.training.auto_config import ResolvedConfig
from wenlei.training.components.linear.naive_bayes import fit_naive_bayes
from wenlei.training.components.linear.sparse import sum_by_class
from wenlei.training.components.linear.svm import SvmWeights
from wenlei.training.components.linear.tfidf import (
    LinearProblem,
    compute_squared_norms,
    fit_tfidf,
    transform_rows,
)
from wenlei.training.components.spec import FitContext, FitResult
from wenlei.training.dataset import Examples
from wenlei.utils.kernels import kernel

SMOOTHING, UNEVENNESS_FLOOR = 0.5, 0.02
FOCUS_FLOOR, FOCUS_PASSES = 0.5, 1


def fit_ngrams(context: FitContext) -> FitResult:
    problem = NgramProblem(context.examples, context.config)
    return problem.build_result(problem.solve_svm())


def get_ngram_features(context: FitContext) -> Tfidf:
    """Return the features of the n-gram component that was last fitted to the same examples, or fit them."""
    examples = context.examples
    return (
        examples.dataset.cache.ngram_features.get(examples.rows.tobytes())
        or NgramProblem(examples, context.config).features
    )


class NgramProblem(LinearProblem):
    def __init__(self, examples: Examples, config: ResolvedConfig, vocabulary: Tfidf | None = None) -> None:
        """`vocabulary` is that of an earlier problem on the same examples."""
        dataset, documents, rows = examples.dataset, examples.dataset.documents, examples.rows
        # The vocabulary comes from the original texts, so no n-gram across a splice is stored.
        self.vocabulary = vocabulary or fit_tfidf(
            dataset, rows, config.ngram_order, config.settings.max_ngrams, config.min_count
        )
        if config.augmentation:
            documents = augment_edges(
                documents, rows, config.augmentation, np.random.default_rng(config.settings.seed)
            )
            rows = documents.rows
        super().__init__(
            examples,
            self.vocabulary,
            config,
            transform_rows(self.vocabulary, documents, rows, dataset.threads),
        )
        if config.unevenness:
            _reweight_by_unevenness(self, config.unevenness)
        if config.focus:
            _reweight_by_svm_weights(self, config.focus)
        self.prune_terms()

    def build_result(self, svm: SvmWeights) -> FitResult:
        if self.config.sentence_attention:
            self.examples.dataset.cache.ngram_features[self.examples.rows.tobytes()] = self.features
        settings, (weights, bias) = self.config.settings, svm
        if settings.intercept != AUTO:
            bias = bias - (1 - settings.intercept) * (bias - bias.mean())
        bayes_weights = fit_naive_bayes(self.vectors, self.examples.targets, weights)
        if settings.bayes != AUTO:  # a fixed mixture leaves the stacker nothing to weigh
            weights, bayes_weights = weights + settings.bayes * bayes_weights, np.zeros_like(weights)
        weights, bias = np.hstack([weights, bayes_weights]), np.append(bias, np.zeros_like(bias))
        return FitResult(LinearScorer(self.features, QuantisedMatrix.from_floats(weights), bias))


def _reweight_by_unevenness(problem: LinearProblem, power: float) -> None:
    idf = problem.features.term_weights
    counts = sum_by_class(problem.vectors, len(idf), problem.examples.targets, presence=True)
    totals = counts.sum(axis=0)
    # Additive smoothing, so that a term with a count of 2 does not get the maximum weight.
    prior_rate = SMOOTHING * min(1, 10 / len(totals)) / max(float(totals.mean()), 1)
    # The power of `idf` is negative because unevenness partly replaces IDF.
    factors = np.sqrt(_compute_unevenness(counts, totals, prior_rate) + UNEVENNESS_FLOOR) * idf**-0.25
    problem.reweight_terms(factors**power)


def _reweight_by_svm_weights(problem: LinearProblem, power: float) -> None:
    """Scale up the terms with large weights in a short preliminary fit, which regularises them less."""
    norms = np.sqrt(compute_squared_norms(problem.solve_svm(FOCUS_PASSES)[0]))
    problem.reweight_terms((norms / max(norms.mean(), 1e-12) + FOCUS_FLOOR) ** power)


@kernel
def _compute_unevenness(counts: np.ndarray, totals: np.ndarray, prior_rate: float) -> np.ndarray:
    """Return 1 - normalised class entropy: 0 for a uniformly distributed term, 1 for a single-class one."""
    class_count = counts.shape[1]
    result = np.empty(len(counts), np.float32)
    for term in range(len(counts)):
        total, rate_log_sum = class_count * prior_rate, class_count * prior_rate * np.log(prior_rate)
        for column in range(class_count):
            if counts[term, column]:
                rate = counts[term, column] / totals[column]
                total += rate
                rate_log_sum += (rate + prior_rate) * np.log(rate + prior_rate) - prior_rate * np.log(
                    prior_rate
                )
        result[term] = max(1 - (np.log(total) - rate_log_sum / total) / np.log(class_count), 0)
    return result
