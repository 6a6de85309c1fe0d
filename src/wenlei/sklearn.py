"""wenlei as scikit-learn estimators."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np

from wenlei import api
from wenlei.corpus.corpus import Corpus, coerce_texts
from wenlei.corpus.scale import Scale
from wenlei.model.scoring import evaluate_on_corpus
from wenlei.results.predictions import Predictions, Status
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _

with api.require_training_libraries():
    from scipy.sparse import issparse
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.metrics import accuracy_score
    from sklearn.preprocessing import MultiLabelBinarizer
    from sklearn.utils.multiclass import type_of_target
    from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data


class _TextEstimator(BaseEstimator):
    """The parameters and the input handling that the classifier and the regressor share."""

    # Estimators that earlier versions pickled lack these attributes.
    target_precision: Mapping[Any, float] | None = None
    target_recall: Mapping[Any, float] | None = None
    threshold: Mapping[Any, float] | None = None

    def __init__(
        self,
        model: str | None = None,
        *,
        preset: str | None = None,
        seed: int | None = None,
        epochs: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        layers: int | None = None,
        hidden_size: int | None = None,
        dropout: float | None = None,
        max_tokens: int | None = None,
        svm_c: float | None = None,
        stop_words: str | Sequence[str] | None = None,
        vectors: str | None = None,
        encoder: str | None = None,
        label_table: Any = None,
        target_precision: Mapping[Any, float] | None = None,
        target_recall: Mapping[Any, float] | None = None,
        threshold: Mapping[Any, float] | None = None,
        settings: Mapping[str, Any] | None = None,
        threads: int | None = None,
        device: str = "auto",
        progress: bool = False,
    ) -> None:
        self.model, self.preset, self.seed, self.settings = model, preset, seed, settings
        self.epochs, self.batch_size, self.learning_rate = epochs, batch_size, learning_rate
        self.layers, self.hidden_size, self.dropout = layers, hidden_size, dropout
        self.max_tokens, self.svm_c, self.stop_words = max_tokens, svm_c, stop_words
        self.vectors, self.encoder, self.label_table = vectors, encoder, label_table
        self.target_precision, self.target_recall, self.threshold = target_precision, target_recall, threshold
        self.threads, self.device, self.progress = threads, device, progress

    def _train_model(self, X: Any, corpus: Corpus, **overrides: Any) -> None:
        parameters = {name: value for name, value in self.get_params().items() if value is not None}
        parameters.pop("threshold", None)
        self.classifier_ = api.train(corpus, **{**parameters.pop("settings", {}), **parameters, **overrides})
        for attribute in ("n_features_in_", "feature_names_in_"):
            if hasattr(self, attribute):
                delattr(self, attribute)
        if _is_table(X):
            validate_data(self, X, skip_check_array=True)

    def _predict_texts(self, X: Any) -> Predictions:
        check_is_fitted(self)
        texts = _coerce_texts(X)
        if _is_table(X) and hasattr(self, "n_features_in_"):
            validate_data(self, X, reset=False, skip_check_array=True)
        elif _is_table(X) and X.shape[1] != 1:
            raise InputError(
                _(
                    "This was fitted on one column of texts, and X has {count:,}. Pass only that column.",
                    count=X.shape[1],
                )
            )
        return self.classifier_.predict(texts, threshold=self.threshold)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        return tags


class TextClassifier(ClassifierMixin, _TextEstimator):
    """A scikit-learn classifier of raw texts.

    `X` is a list, a column, or a table whose columns are joined. A table to predict on must have the columns of
    the fitted one, in the same order. For multi-label data, `y` is an indicator matrix or a list of lists, and
    `predict` returns the same form.

    Args:
        model: A model name from docs/settings.md. For this and every other parameter, None keeps the default.
        threshold: By class, the probability from which `predict` gives it. Changing it needs no refit.
        settings: Any setting that is not a parameter, by name. The other parameters are as for `wenlei.train`.

    Attributes:
        classifier_: The fitted `wenlei.Classifier`, which can be saved and can explain.
        classes_: The class labels. If `label_table` renames or adds classes, these are its names.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Train on the texts `X` and labels `y`. Raises InputError if either is invalid."""
        corpus = Corpus.from_lists(_coerce_texts(X))
        form, classes, columns_by_row = _read_targets(y)
        if len(columns_by_row) != len(corpus):
            raise InputError(
                _(
                    "There are {count:,} texts but {labels:,} labels. Give one for each.",
                    count=len(corpus),
                    labels=len(columns_by_row),
                )
            )
        if self.label_table is not None and form == "matrix":
            raise InputError(
                _("A label table needs labels by name or id. Give y as a list of lists, not a matrix.")
            )
        names = list(map(str, classes))
        # Labels are never stripped or split.
        corpus = replace(
            corpus,
            label_lists=[tuple(names[column] for column in columns) for columns in columns_by_row],
            multi_label=form != "one",
            label_separator="",
        )
        if (self.settings or {}).get("ordinal"):
            raise InputError(_("For labels on a scale, use TextRegressor."))
        self._train_model(X, corpus)
        if self.label_table is not None and set(names) != set(self.classifier_.labels):
            classes = np.array(self.classifier_.labels)
        self.classes_, self._form = classes, form
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return probabilities in the order of `classes_`. An unreadable text gets the class priors."""
        return self._reorder_columns(self._predict_texts(X).probabilities)

    def predict(self, X: Any) -> Any:
        """Return labels. An estimator cannot abstain, so an unreadable text gets the most probable class."""
        predictions = self._predict_texts(X)
        if self._form == "one":
            columns = {str(label): column for column, label in enumerate(self.classes_)}
            decided = np.array([columns[label] for label in predictions.classes])[predictions.selected]
            most_probable = self._reorder_columns(predictions.probabilities).argmax(axis=1)
            return self.classes_[np.where(predictions.labelled_mask, decided, most_probable)]
        selected = predictions.selected & predictions.labelled_mask[:, None]
        unreadable = np.flatnonzero(~predictions.labelled_mask & (predictions.statuses != Status.NO_LABEL))
        selected[unreadable, predictions.probabilities[unreadable].argmax(axis=1)] = True
        selected = self._reorder_columns(selected)
        return (
            selected.astype(int)
            if self._form == "matrix"
            else [self.classes_[row].tolist() for row in selected]
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy. A multi-label document counts only if all of its labels are correct."""
        if self.label_table is not None:  # `y` may hold ids and aliases
            corpus = Corpus.from_lists(_coerce_texts(X), y, "")
            return float(
                np.average(evaluate_on_corpus(self._predict_texts(X), corpus).correct, weights=sample_weight)
            )
        predicted = self.predict(X)
        if self._form == "lists":
            to_matrix = MultiLabelBinarizer().fit([*y, *predicted]).transform
            y, predicted = to_matrix(y), to_matrix(predicted)
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))

    def _reorder_columns(self, values: np.ndarray) -> np.ndarray:
        """Reorder from the model's labels to `classes_`, which may include a label that no document had."""
        columns = {str(label): column for column, label in enumerate(self.classes_)}
        ordered = np.zeros((len(values), len(columns)), values.dtype)
        ordered[:, [columns[label] for label in self.classifier_.labels]] = values
        return ordered

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class TextRegressor(RegressorMixin, _TextEstimator):
    """A scikit-learn regressor of raw texts, which trains with `ordinal=True`.

    `X` and the parameters are as for `TextClassifier`, and `y` has a number for each text. `score` is R².

    Attributes:
        classifier_: The fitted `wenlei.Classifier`, which can be saved and can explain.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Train on the texts `X` and numbers `y`. Raises InputError if either is invalid."""
        if y is None:
            raise InputError(_("Fitting needs y: a label for each text."))
        labels = column_or_1d(y, warn=True) if _is_table(y) and y.shape[1] == 1 else y
        self._train_model(X, Corpus.from_lists(_coerce_texts(X), labels, ""), ordinal=True)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the expected values. An unreadable text gets the mean of the fitted `y`."""
        predictions = self._predict_texts(X)
        return cast(Scale, predictions.scale).compute_expectations(predictions.probabilities)


def _coerce_texts(X: Any) -> list[str]:
    if issparse(X) or (isinstance(X, np.ndarray) and _is_table(X) and X.dtype.kind in "fiu"):
        raise InputError(_("TextClassifier takes the texts themselves. Leave out the vectoriser before it."))
    if _is_table(X):
        return ["\n".join(coerce_texts(row)) for row in np.asarray(X, object)]
    return coerce_texts(X)


def _is_table(X: Any) -> bool:
    return getattr(X, "ndim", 1) == 2


def _read_targets(y: Any) -> tuple[str, np.ndarray, list[Any]]:
    """Return the form of `y` ("one", "matrix" or "lists"), its classes, and each row's class indices."""
    if y is None or isinstance(y, str):
        raise InputError(_("Fitting needs y: a label for each text."))
    y = y.toarray() if issparse(y) else y
    is_nested = getattr(y, "ndim", 1) == 1 and all(
        isinstance(row, list | tuple | set | np.ndarray) for row in y
    )
    if is_nested and (len({*map(len, y)}) > 1 or type_of_target([*map(list, y)]) != "multilabel-indicator"):
        binarizer = MultiLabelBinarizer()
        matrix = binarizer.fit_transform(y)
        return "lists", binarizer.classes_, list(map(np.flatnonzero, matrix))
    y = np.array([*y]) if is_nested else y
    try:
        kind = type_of_target(y, "y")
    except TypeError:  # None cannot be sorted among strings.
        kind = _("missing or mixed")
    if isinstance(y, list | tuple) and len({isinstance(label, str) for label in y}) > 1:
        kind = _("missing or mixed")  # NumPy would turn the numbers into strings.
    if kind == "multilabel-indicator":
        return "matrix", np.arange(np.shape(y)[1]), list(map(np.flatnonzero, np.asarray(y) > 0))
    if kind not in ("binary", "multiclass"):
        raise InputError(
            _("y holds {kind} values. Give each text a class, all strings or all whole numbers.", kind=kind)
        )
    classes, columns = np.unique(column_or_1d(y, warn=True), return_inverse=True)
    return "one", classes, columns[:, None].tolist()
