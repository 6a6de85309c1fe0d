"""The baselines: `svm`, `knn` and `nb` on mean word vectors, and `tfidf-svm` and `tfidf-nb`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.svm import LinearSVC

from wenlei.config.settings import VECTOR_BASELINES, Settings
from wenlei.model.scorers.linear import LinearScorer
from wenlei.model.scorers.mean_vectors import MeanVectors, NeighbourScorer, QuadraticScorer
from wenlei.model.scorers.quantisation import QuantisedMatrix
from wenlei.text.tfidf import WORD_ORDER
from wenlei.training.auto_config import ResolvedConfig
from wenlei.training.components.initial_embeddings import build_initial_embeddings, build_vocabulary
from wenlei.training.components.linear.tfidf import LinearProblem, fit_tfidf
from wenlei.training.components.spec import FitContext, FitResult
from wenlei.training.dataset import Examples, Resources

NB_SMOOTHING = 0.03  # TF-IDF values are far below the count of 1 that Laplace smoothing assumes

WeightsAndBias = tuple[np.ndarray, np.ndarray]  # [features, classes] and [classes]


def fit_baseline(context: FitContext) -> FitResult:
    settings = replace(
        context.config.settings, min_count=context.config.min_count, svm_c=context.config.svm_c
    )
    context.examples.dataset.segment(context.resources.progress)
    if settings.model in VECTOR_BASELINES:
        return FitResult(_fit_on_mean_vectors(context.examples, settings, context.resources))
    return FitResult(_fit_on_tfidf(context.examples, settings, context.config))


def to_scipy_matrix(problem: LinearProblem) -> csr_array:
    vectors = problem.vectors
    arrays = (np.ascontiguousarray(vectors.values[name]) for name in ("value", "term"))
    return csr_array((*arrays, vectors.offsets), (len(vectors), len(problem.features.keys)))


def _fit_on_tfidf(examples: Examples, settings: Settings, config: ResolvedConfig) -> LinearScorer:
    dataset, rows = examples.dataset, examples.rows
    stop_words = dataset.documents.preprocessor.normalise_words(list(settings.stop_words))
    # Naive Bayes keeps the most frequent `kept_terms`; the SVM selects terms by weight.
    limit = (
        settings.kept_terms if settings.kept_terms and settings.model == "tfidf-nb" else settings.max_ngrams
    )
    features = fit_tfidf(dataset, rows, WORD_ORDER, limit, settings.min_count, stop_words)
    problem = LinearProblem(examples, features, config)
    if settings.model == "tfidf-svm":
        problem.prune_terms()
        svm = problem.solve_svm()
        return LinearScorer(problem.features, QuantisedMatrix.from_floats(svm.weights), svm.bias)
    matrix = to_scipy_matrix(problem)

    def fit(classes: np.ndarray, sample_weights: np.ndarray) -> WeightsAndBias:
        bayes = MultinomialNB(alpha=NB_SMOOTHING).fit(matrix, classes, sample_weights)
        # Only differences between classes matter, and centring preserves them under quantisation.
        return (bayes.feature_log_prob_ - bayes.feature_log_prob_.mean(axis=0)).T, bayes.class_log_prior_

    weights, bias = _fit_hard_targets(fit, examples)
    return LinearScorer(features, QuantisedMatrix.from_floats(weights), bias)


def _fit_on_mean_vectors(
    examples: Examples, settings: Settings, resources: Resources
) -> QuadraticScorer | NeighbourScorer:
    dataset, rows = examples.dataset, examples.rows
    settings = replace(settings, character_embeddings=False, drop_unknown=True, start_vectors="word2vec")
    vocabulary = build_vocabulary(dataset, rows, settings)
    table, initialised_rows = build_initial_embeddings(dataset, rows, vocabulary, settings, resources)
    initialised_rows = np.sort(initialised_rows)
    vocabulary = replace(vocabulary, words=[vocabulary.words[row - 1] for row in initialised_rows])
    features = MeanVectors(vocabulary, QuantisedMatrix.from_floats(table[np.append(0, initialised_rows)]))
    vectors = np.concatenate(
        list(dataset.documents.map_chunks(lambda chunk: features.transform(chunk)[0], rows, dataset.threads))
    )
    if settings.model == "knn":
        unit_vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        neighbours = min(settings.neighbours, max(len(rows) // len(dataset.classes), 1))
        bias = np.zeros(len(dataset.classes))
        targets = QuantisedMatrix.from_floats(examples.targets)
        return NeighbourScorer(
            features, unit_vectors.astype(np.float32), targets, neighbours, dataset.classes.multi_label, bias
        )
    fit: Callable[..., WeightsAndBias] = _fit_linear_svc if settings.model == "svm" else _fit_gaussian_nb
    return QuadraticScorer(features, *_fit_hard_targets(partial(fit, vectors, settings), examples))


def _fit_linear_svc(
    vectors: np.ndarray, settings: Settings, classes: np.ndarray, sample_weights: np.ndarray
) -> WeightsAndBias:
    mean, std = vectors.mean(axis=0), vectors.std(axis=0) + 1e-9
    svm: Any = LinearSVC(C=settings.svm_c, dual=False).fit((vectors - mean) / std, classes, sample_weights)
    weights = (svm.coef_ / std).T
    bias = svm.intercept_ - mean @ weights
    if len(bias) == 1:
        weights, bias = weights * [-0.5, 0.5], bias * [-0.5, 0.5]
    return np.vstack([weights, np.zeros_like(weights)]), bias


def _fit_gaussian_nb(
    vectors: np.ndarray, _: Settings, classes: np.ndarray, sample_weights: np.ndarray
) -> WeightsAndBias:
    bayes = GaussianNB(var_smoothing=1e-3).fit(vectors, classes, sample_weights)
    means, variances = bayes.theta_, bayes.var_ + 1e-12
    bias = np.log(bayes.class_prior_) - 0.5 * (np.log(variances) + means**2 / variances).sum(axis=1)
    return np.hstack([means / variances, -0.5 / variances]).T, bias


def _fit_hard_targets(
    fit: Callable[[np.ndarray, np.ndarray], WeightsAndBias], examples: Examples
) -> WeightsAndBias:
    """Call `fit` on class indices, which scikit-learn requires: once, or once per label if multi-label."""
    if not examples.dataset.classes.multi_label:
        classes = examples.targets.argmax(axis=1)
        return fit(classes, examples.weights)
    present = examples.targets > 0.5
    has_both_values: np.ndarray = np.ptp(present.view(np.uint8), axis=0) > 0
    binary_fits = [fit(column, examples.weights) for column in present.T[has_both_values]]
    weights, bias = (
        np.zeros((len(binary_fits[0][0]), len(has_both_values))),
        np.where(present[0], 10.0, -10.0),
    )
    weights[:, has_both_values] = np.stack([result[0] @ [-1, 1] for result in binary_fits], axis=1)
    bias[has_both_values] = [result[1] @ [-1, 1] for result in binary_fits]
    return weights, bias
