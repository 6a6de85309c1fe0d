"""One trained model, and its predictions for every document."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wenlei.model.classifier import Classifier
from wenlei.results.predictions import Predictions, Status
from wenlei.training.incremental import IncrementalFit
from wenlei.workbench.storage.state import CheckSample, RandomCheck, State
from wenlei.workbench.storage.taxonomy import ClassIds

MAX_BATCH_SCORES = 1_000_000
CANDIDATES_PER_CLASS = 20  # Kept from each batch.
_MIN_PROBABILITY = 1e-9


class Disagreement(NamedTuple):
    """An out-of-fold prediction that differs from the document's label."""

    classes: ClassIds
    error_score: float  # Higher if the label is more likely to be wrong.


@dataclass(frozen=True, eq=False)
class ModelSnapshot:
    """The lists and arrays are indexed by document id."""

    state: State  # What the model was trained on.
    model: Classifier
    suggestions: list[ClassIds | None]
    confidences: np.ndarray
    margins: np.ndarray  # Between the two best answers. Infinite if the model abstains.
    class_candidates: dict[int, list[int]]  # By class: waiting documents, most probable first.
    disagreements: dict[int, Disagreement]

    @classmethod
    def from_fit(cls, state: State, fit: IncrementalFit) -> "ModelSnapshot":
        model, pool = Classifier(fit.model, threads=1), state.pool
        suggestions: list[ClassIds | None] = [None] * len(pool.texts)
        confidences, margins = np.zeros(len(pool.texts)), np.full(len(pool.texts), np.inf)
        candidates, scores = [], []
        for ids in np.array_split(pool.ids, 1 + len(pool.ids) * len(model.labels) // MAX_BATCH_SCORES):
            predictions = model.predict([pool.texts[document] for document in ids.tolist()])
            for document, classes in zip(ids.tolist(), _get_class_ids(predictions, state), strict=True):
                suggestions[document] = classes
            probabilities, has_label = predictions.probabilities, predictions.labelled_mask
            confidences[ids] = predictions.confidences
            centred = probabilities - 0.5 if model.multi_label else probabilities
            margins[ids[has_label]] = fit.model.classes.compute_margins(centred[has_label])
            eligible = probabilities * (state.pending[ids] & has_label)[:, None]
            best_rows = np.argsort(-eligible, axis=0)[:CANDIDATES_PER_CLASS]
            candidates.append(ids[best_rows])
            scores.append(np.take_along_axis(eligible, best_rows, axis=0))
        ranked = np.take_along_axis(np.vstack(candidates), np.argsort(-np.vstack(scores), axis=0), axis=0)
        by_class = {
            state.taxonomy.ids[name]: ranked[:, index].tolist() for index, name in enumerate(model.labels)
        }
        return cls(
            state, model, suggestions, confidences, margins, by_class, _find_disagreements(state, model, fit)
        )

    @cached_property
    def margin_order(self) -> np.ndarray:
        return np.argsort(self.margins, kind="stable")

    def is_unseen(self, document: int) -> bool:
        """Whether the model has a prediction for `document` and was not trained on a label of it."""
        return self.state.has_document(document) and document not in self.state.answers

    def get_suggestion(self, document: int, current: State) -> ClassIds | None:
        """Return the prediction in the `current` classes. One that only repeats a learned label is withheld."""
        predicted = self.suggestions[document] if self.is_unseen(document) else None
        if predicted is None:
            return None
        classes = current.taxonomy.resolve_ids(predicted)
        is_valid = len(classes) == 1 or (current.taxonomy.multi_label and bool(classes) == bool(predicted))
        return classes if is_valid else None

    def create_check(self, document: int, current: State) -> RandomCheck | None:
        if not self.is_unseen(document):
            return None
        samples = {}
        for file in current.pool.files.values():
            waiting = file.documents[current.pending[file.documents]]
            if document in waiting and waiting.max() < len(self.confidences):
                rank = float((self.confidences[waiting] > self.confidences[document]).mean())
                samples[file.id] = CheckSample(len(current.get_population(file)), rank)
        return RandomCheck(self.suggestions[document] or (), len(self.state.answers), samples)


def _get_class_ids(predictions: Predictions, state: State) -> list[ClassIds | None]:
    """Return None where the model abstains. For a multi-label model, () is an answer."""
    if predictions.multi_label:
        label_lists = [tuple(names) for names in predictions.labels]
    else:
        label_lists = [(name,) if name else () for name in predictions.labels]
    ids = {names: tuple(sorted(state.taxonomy.ids[name] for name in names)) for names in set(label_lists)}
    is_answered = (predictions.labelled_mask | (predictions.statuses == Status.NO_LABEL)).tolist()
    return [ids[names] if flag else None for names, flag in zip(label_lists, is_answered, strict=True)]


def _find_disagreements(state: State, model: Classifier, fit: IncrementalFit) -> dict[int, Disagreement]:
    """Score each label that its out-of-fold prediction contradicts.

    That alone marks most hard documents. A wrong label is also one that the final model, which was trained on it,
    fits badly, so the score adds the two log-odds.
    """
    documents = state.pool.ids[fit.validation_rows].tolist()
    predicted = _get_class_ids(fit.validation_predictions, state)
    rows = [
        row for row, classes in enumerate(predicted) if classes not in (None, state.answers[documents[row]])
    ]
    if not rows:
        return {}
    class_ids = [state.taxonomy.ids[name] for name in model.labels]
    is_labelled = np.array([np.isin(class_ids, state.answers[documents[row]]) for row in rows])
    out_of_fold = fit.validation_predictions.probabilities[rows]
    in_sample = model.predict([state.pool.texts[documents[row]] for row in rows]).probabilities
    if model.multi_label:
        out_of_fold, in_sample = (
            np.where(is_labelled, values, 1 - values) for values in (out_of_fold, in_sample)
        )
        best_other = 1 - in_sample
    else:
        best_other = in_sample.max(axis=1, where=~is_labelled, initial=0, keepdims=True) * is_labelled
    odds = best_other / np.maximum(in_sample * out_of_fold * (len(class_ids) - 1), _MIN_PROBABILITY)
    scores = np.log(np.maximum(odds.max(axis=1), _MIN_PROBABILITY)).tolist()
    return {
        documents[row]: Disagreement(predicted[row] or (), score)
        for row, score in zip(rows, scores, strict=True)
    }
