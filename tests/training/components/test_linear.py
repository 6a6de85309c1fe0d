import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.svm import LinearSVC

from wenlei.config.settings import Settings
from wenlei.text.tfidf import WORD_ORDER
from wenlei.training.auto_config import DataProfile, resolve_config
from wenlei.training.components.linear import naive_bayes as bayes
from wenlei.training.components.linear import svm
from wenlei.training.components.linear.baselines import to_scipy_matrix
from wenlei.training.components.linear.tfidf import LinearProblem, fit_tfidf
from wenlei.training.dataset import Resources, build_dataset
from wenlei.training.label_schema import resolve_label_schema
from wenlei.utils.progress import Progress


@pytest.fixture
def tfidf_problem(demo_corpus):
    dataset = build_dataset(
        *resolve_label_schema(demo_corpus, None),
        Settings(),
        Resources(2, progress=Progress(False)),
        np.arange(500),
    )
    features = fit_tfidf(dataset, dataset.documents.rows, WORD_ORDER, 10**6, 1)
    examples = dataset.get_examples(dataset.documents.rows)
    return dataset, LinearProblem(
        examples, features, resolve_config(DataProfile.from_examples(examples, Resources(2)), Settings())
    )


def test_tfidf_matches_scikit_learn(tfidf_problem):
    dataset, problem = tfidf_problem
    reference = TfidfVectorizer(
        analyzer=lambda words: [word for word in words if word != " "], sublinear_tf=True
    )
    expected, actual = reference.fit_transform(dataset.documents.to_word_lists()), to_scipy_matrix(problem)
    np.testing.assert_allclose((actual @ actual.T).toarray(), (expected @ expected.T).toarray(), atol=1e-3)


def test_warm_started_svm_matches_linear_svc_on_hard_targets(tfidf_problem, monkeypatch):
    monkeypatch.setattr(svm, "TOLERANCE", 1e-4)
    dataset, problem = tfidf_problem
    solver = problem.create_solver()
    solver.solve(np.full(len(dataset.targets), 0.1), keep_state=True)
    weights, bias = solver.solve(np.ones(len(dataset.targets)))
    matrix = to_scipy_matrix(problem).toarray()
    reference = LinearSVC(intercept_scaling=float(svm.BIAS_TERM), tol=1e-6).fit(
        matrix, dataset.targets.argmax(1)
    )
    np.testing.assert_allclose(matrix @ weights + bias, reference.decision_function(matrix), atol=5e-3)


def test_svm_fits_soft_targets_across_class_blocks(tfidf_problem):
    dataset, problem = tfidf_problem
    targets = (
        np.random.default_rng(0).uniform(0.1, 0.9, (len(dataset.targets), svm.BLOCK + 3)).astype(np.float32)
    )
    weights, bias = svm.SvmSolver(problem.vectors, len(problem.features.keys), targets, 0, 2).solve(
        np.full(len(targets), 1000.0)
    )
    np.testing.assert_allclose(to_scipy_matrix(problem) @ weights + bias, 2 * targets - 1, atol=0.06)


def test_reweight_terms_matches_transform(tfidf_problem):
    dataset, problem = tfidf_problem
    problem.reweight_terms(np.random.default_rng(0).uniform(0.01, 9, len(problem.features.keys)))
    expected = problem.features.transform(dataset.documents)[0].values
    np.testing.assert_allclose(problem.vectors.values["value"], expected["value"], atol=1e-6)


def test_naive_bayes_matches_multinomial_nb_at_the_scale_of_the_svm(tfidf_problem):
    dataset, problem = tfidf_problem
    matrix, svm_weights = to_scipy_matrix(problem), problem.solve_svm().weights
    weights = bayes.fit_naive_bayes(problem.vectors, dataset.targets, svm_weights)
    deviations = [np.sqrt((matrix @ component).var(axis=1).mean()) for component in (weights, svm_weights)]
    assert deviations[0] == pytest.approx(deviations[1], rel=1e-3)

    class_totals = matrix.sum(axis=1) @ dataset.targets
    reference = MultinomialNB(alpha=bayes.SMOOTHING / len(weights))
    logs = reference.fit(
        matrix, dataset.corpus.labels, dataset.targets @ (1 / class_totals)
    ).feature_log_prob_
    assert np.corrcoef(weights.ravel(), (logs - logs.mean(axis=0)).T.ravel())[0, 1] > 0.99999
