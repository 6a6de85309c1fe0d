"""Attributing a prediction's logits to the words of the original text."""

from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple, get_args

import numpy as np

from wenlei.model.artifact import ModelArtifact
from wenlei.model.ensemble import Ensemble
from wenlei.model.scorers.base import Attribution
from wenlei.model.stacker import Stacker
from wenlei.model.value_attribution import explain_value
from wenlei.results.explanations import Explanation, Highlight, LabelScore, WordSpans
from wenlei.results.predictions import REASONS, Prediction, Status
from wenlei.text.documents import Documents
from wenlei.text.terms import compute_word_keys
from wenlei.utils.arrays import compute_offsets
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _
from wenlei.utils.validation import validate_choice

NO_ATTENTION = _(
    "This model has no attention to show. One trained with --set network=true or --model bigru-attention has."
)


class ExplanationRequest(NamedTuple):
    text: str
    prediction: Prediction
    logits: np.ndarray
    escalated: bool
    evidence: float
    extra_labels: Collection[str]


def require_explainable(model: ModelArtifact, highlight: Highlight = "contribution") -> None:
    validate_choice("highlight", highlight, get_args(Highlight))
    if not model.ensemble.is_explainable:
        raise InputError(
            _(
                "The score of a {model} model cannot be split by word, so it has no explanations. "
                "Train hybrid, ngrams, a TF-IDF model, or a network that pools by attention, query or mean.",
                model=model.settings["model"],
            )
        )
    if highlight == "attention" and not model.ensemble.has_attention:
        raise InputError(str(NO_ATTENTION))


def explain_predictions(model: ModelArtifact, requests: list[ExplanationRequest]) -> list[Explanation]:
    label_columns = [_select_columns(model, request) for request in requests]
    class_indices = np.zeros((len(requests), max(map(len, label_columns))), np.int64)
    for row, columns in zip(class_indices, label_columns, strict=True):
        row[: len(columns)] = list(columns.values())
    texts = [
        request.text if columns else "" for request, columns in zip(requests, label_columns, strict=True)
    ]
    preprocessor = model.preprocessor
    characters, source_spans = preprocessor.strip_boilerplate(preprocessor.normalise(texts, track=True))
    documents = Documents(preprocessor, characters)
    weights, biases = _interpolate_combinations(model.ensemble.stacker, requests)
    explained = np.array(list(map(bool, label_columns)))
    contributions, attention = _attribute(model.ensemble, documents, class_indices, weights, explained)

    words = documents.word_lengths
    word_offsets, keys = compute_offsets(words.values), compute_word_keys(characters, words).values
    # A space has no key and is not displayed, but an encoder may tokenise it.
    spaces, visible = np.flatnonzero(keys == 0), np.flatnonzero(keys)
    contributions[spaces - 1] += contributions[spaces]
    starts = source_spans[:, 0].take(word_offsets.take(visible))
    stops = source_spans[:, 1].take(word_offsets.take(visible + 1) - 1)
    keys, contributions = keys.take(visible), contributions.take(visible, axis=0)
    attention = None if attention is None else attention.take(visible, axis=0)

    explanations, word_ranges = [], pairwise(visible.searchsorted(words.offsets).tolist())
    for request, bias, columns, word_range in zip(requests, biases, label_columns, word_ranges, strict=True):
        rows = slice(*word_range)
        spans = WordSpans(request.text, starts[rows], stops[rows], keys[rows])
        by_label = {
            label: LabelScore(
                float(request.logits[column]),
                float(bias[column]),
                spans,
                None if attention is None else attention[rows, index],
                contributions[rows, index],
            )
            for index, (label, column) in enumerate(columns.items())
        }
        explanations.append(Explanation(request.text, request.prediction, by_label))
    return (
        [explain_value(item, model.classes) for item in explanations] if model.classes.scale else explanations
    )


def _select_columns(model: ModelArtifact, request: ExplanationRequest) -> dict[str, int]:
    """Return the logit column of each label to explain: the predicted ones, the runner-up and the extra ones."""
    prediction = request.prediction
    if prediction.value is not None:  # a value depends on every logit
        return {label: column for column, label in enumerate(model.labels)}
    if prediction.label is None and not (
        request.extra_labels and prediction.reason == REASONS[Status.NO_LABEL]
    ):
        return {}
    hierarchy, probabilities = model.classes.hierarchy, prediction.batch.probabilities[prediction.row]

    def find_column(label: str) -> int:
        if label in model.labels or not hierarchy:
            return model.labels.index(label)
        # A parent has no logit, so its most probable descendant represents it.
        return max(hierarchy.get_subtree_columns(label), key=probabilities.__getitem__)

    predicted = {find_column(label): label for label in prediction.labels}
    top_columns = (-request.logits).argsort(kind="stable")[: len(predicted) + 1].tolist()
    runner_up = [column for column in top_columns if column not in predicted][:1]
    extra = [model.labels.index(label) for label in request.extra_labels if label in model.labels]
    return {
        predicted.get(column, model.labels[column]): column for column in [*predicted, *runner_up, *extra]
    }


def _interpolate_combinations(
    stacker: Stacker, requests: list[ExplanationRequest]
) -> tuple[np.ndarray, np.ndarray]:
    """Return each request's weight for every head, 0 for a stage that it skipped, and its bias for every class."""
    stages, evidence = np.array([(request.escalated, request.evidence) for request in requests]).T
    weights = np.zeros((len(requests), stacker.combinations[-1].weights.shape[1]))
    biases = np.empty((len(requests), len(stacker.classes)))
    for stage, combination in enumerate(stacker.combinations):
        rows = stages == stage
        weights[rows, : combination.weights.shape[1]], biases[rows] = combination.interpolate(evidence[rows])
    return weights, biases


def _attribute(
    ensemble: Ensemble,
    documents: Documents,
    class_indices: np.ndarray,
    weights: np.ndarray,
    explained: np.ndarray,
) -> Attribution:
    word_rows, class_count, label_count = (
        documents.word_lengths.row_indices,
        len(ensemble.stacker.classes),
        class_indices.shape[1],
    )
    contributions, attention = np.zeros((len(word_rows), label_count)), None
    for scorer in (component.scorer for component in ensemble.components):
        head_weights, weights = np.hsplit(weights, [len(scorer.bias) // class_count])
        # Attention is displayed even for a row that was not escalated.
        rows = explained & (head_weights.any(axis=1) | scorer.has_attention)
        if rows.any():
            subset, words = (
                (documents, slice(None))
                if rows.all()
                else (documents.take(np.flatnonzero(rows)), rows[word_rows])
            )
            columns = np.hstack(
                [class_indices[rows] + head * class_count for head in range(head_weights.shape[1])]
            )
            attribution = scorer.explain(subset, columns)
            by_head = attribution.contributions.reshape(-1, head_weights.shape[1], label_count)
            contributions[words] += np.einsum("wh,whl->wl", head_weights[word_rows[words]], by_head)
            if attribution.attention is not None:
                attention = np.zeros(contributions.shape)
                attention[words] = attribution.attention
    return Attribution(contributions, attention)
