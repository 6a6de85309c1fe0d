import pickle

import numpy as np
import pandas
import pytest
from server.harness import FINANCE_TEXT, SPORT_TEXT
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MultiLabelBinarizer

from wenlei.sklearn import TextClassifier


@pytest.fixture(scope="module")
def data(demo_corpus):
    rows = [row for row, label in enumerate(demo_corpus.labels) if label in ("体育", "财经")][::2]
    return demo_corpus.take(rows).texts, demo_corpus.take(rows).labels


@pytest.mark.parametrize(
    ("sport", "finance"),
    [
        (10, 2),
        (True, False),
        (1.0, -1.0),
        ("体育|比赛", " 财经"),
        (np.uint8(7), np.uint8(0)),
        ("1.0", "1"),
        ("體育", "体育"),
    ],
)
def test_predict_preserves_label_values_and_dtype(data, sport, finance):
    y = np.array([sport if label == "体育" else finance for label in data[1]])
    fitted = TextClassifier("tfidf-svm").fit(data[0], y)
    predicted = fitted.predict([SPORT_TEXT, FINANCE_TEXT, ""])
    assert predicted.dtype == y.dtype and predicted[:2].tolist() == [sport, finance]
    assert (
        fitted.classes_[fitted.predict_proba([SPORT_TEXT, FINANCE_TEXT, ""]).argmax(axis=1)] == predicted
    ).all()


def test_estimator_supports_pipelines_cross_validation_and_pickling(data):
    table = pandas.DataFrame({"title": [None] * len(data[0]), "body": data[0]}, index=range(5, 105))
    estimator = TextClassifier("tfidf-svm", seed=3, settings={"min_count": 1})
    pipeline = clone(make_pipeline(FunctionTransformer(), estimator))
    assert cross_val_score(pipeline, table, pandas.Series(data[1]), cv=2, scoring="roc_auc").min() > 0.9
    copy = pickle.loads(pickle.dumps(pipeline.fit(table, data[1])))
    assert (copy.predict_proba(table) == pipeline.predict_proba(table)).all()
    assert (copy[-1].classifier_.settings.seed, copy[-1].classifier_.settings.min_count) == (3, 1)


def test_estimator_supports_parallel_grid_search(data):
    grid = {"settings": [{"max_ngrams": 1, "vocabulary_size": 1}, {}], "svm_c": np.array([2.0])}
    search = GridSearchCV(TextClassifier("tfidf-svm", threads=1), grid, cv=2, n_jobs=2, error_score="raise")
    assert search.fit(*data).best_params_["settings"] == {}
    assert search.predict([SPORT_TEXT]).tolist() == ["体育"]


def test_multi_label_targets_may_be_lists_or_a_matrix(data):
    texts = [*data[0], *map(str.__add__, data[0][:30], data[0][::-1])]
    lists = [[label] for label in data[1]] + [["体育", "财经"]] * 30
    by_lists = TextClassifier("ngrams").fit(texts, lists)
    assert by_lists.predict([FINANCE_TEXT, texts[-1]]) == [["财经"], ["体育", "财经"]]
    matrix = MultiLabelBinarizer(classes=["体育", "unused", "财经"]).fit_transform(lists)
    by_matrix = TextClassifier("ngrams").fit(texts, matrix)
    assert by_matrix.predict([FINANCE_TEXT, texts[-1]]).tolist() == [[0, 0, 1], [1, 0, 1]]
    assert by_matrix.predict([""]).sum() == 1
    assert by_matrix.score(texts, matrix) == by_lists.score(texts, lists) > 0.9


@pytest.mark.parametrize(
    ("texts", "y"),
    [
        (SPORT_TEXT, ["a", "b"]),
        ([SPORT_TEXT, FINANCE_TEXT], None),
        ([SPORT_TEXT, FINANCE_TEXT], ["a", None]),
        ([SPORT_TEXT, FINANCE_TEXT], [1, np.nan]),
        ([SPORT_TEXT, FINANCE_TEXT], [0.5, 1.7]),
        ([SPORT_TEXT, FINANCE_TEXT], ["a", "b", "a"]),
    ],
)
@pytest.mark.filterwarnings("ignore:invalid value")
def test_fit_rejects_invalid_data(texts, y):
    with pytest.raises(ValueError):
        TextClassifier().fit(texts, y)


def test_predict_requires_fit():
    with pytest.raises(NotFittedError):
        TextClassifier().predict([SPORT_TEXT])


def test_predict_requires_the_fitted_columns(data):
    table = pandas.DataFrame({"title": data[0], "body": data[0]})
    fitted = TextClassifier("tfidf-svm").fit(table, data[1])
    assert fitted.feature_names_in_.tolist() == ["title", "body"] and fitted.score(table, data[1]) > 0.9
    for other in (table[["body", "title"]], table[["title"]], table.assign(label=data[1])):
        with pytest.raises(ValueError, match="feature names"):
            fitted.predict(other)
    fitted.fit(*data)
    assert fitted.score(table[["body"]], data[1]) > 0.9
    with pytest.raises(ValueError, match="one column"):
        fitted.predict(table)
    with pytest.raises(ValueError, match="vectoriser"):
        fitted.fit(np.ones((len(table), 3)), data[1])


def test_pickle_preserves_threads(data):
    copy = pickle.loads(pickle.dumps(TextClassifier("tfidf-svm", threads=1).fit(*data)))
    assert copy.threads == copy.classifier_.threads == 1
