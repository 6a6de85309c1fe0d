"""Scoring a model's predictions against a corpus's labels."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from wenlei.corpus.corpus import Corpus
from wenlei.corpus.periods import group_by_period
from wenlei.corpus.scale import require_values
from wenlei.corpus.spellings import rename_labels
from wenlei.results.evaluation import Evaluation, evaluate_predictions
from wenlei.results.hierarchy import LabelHierarchy
from wenlei.results.ordinal_evaluation import PeriodErrors, evaluate_values
from wenlei.results.periods import PeriodScores
from wenlei.results.predictions import Predictions
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _


def canonicalise_labels(
    corpus: Corpus, classes: Collection[str], synonyms: Mapping[str, str], hierarchy: LabelHierarchy | None
) -> Corpus:
    """Replace ids, aliases and paths with class names, and drop a label whose descendant is also given."""
    if hierarchy is None and not synonyms:
        return corpus.align_labels(classes) if classes else corpus
    corpus = corpus.align_labels([*(hierarchy.nodes if hierarchy else classes), *synonyms])
    label_lists = rename_labels(corpus.label_lists, synonyms)
    if hierarchy:
        names = {label: hierarchy.resolve_label(label) for label in set().union(*set(label_lists))}
        label_lists = rename_labels(label_lists, names)
        deepest = {labels: hierarchy.drop_ancestors(labels) for labels in set(label_lists)}
        label_lists = list(map(deepest.__getitem__, label_lists))
    became_single_label = set(map(len, label_lists)) == {1} != set(map(len, corpus.label_lists))
    return replace(
        corpus, label_lists=label_lists, multi_label=corpus.multi_label and not became_single_label
    )


def align_labels(corpus: Corpus, predictions: Predictions) -> Corpus:
    """Rename the labels of `corpus` to the class names in `predictions`."""
    return canonicalise_labels(corpus, predictions.classes, predictions.synonyms, predictions.hierarchy)


def evaluate_on_corpus(predictions: Predictions, corpus: Corpus) -> Evaluation:
    if not len(corpus) or not (any if predictions.multi_label else all)(corpus.label_lists):
        raise InputError(_("Scoring needs documents with labels. Pass the labels too, or a labelled corpus."))
    corpus = align_labels(corpus, predictions)
    if predictions.scale:
        return _evaluate_values_by_period(predictions, corpus)
    if corpus.multi_label and not predictions.multi_label and max(map(len, corpus.label_lists)) > 1:
        raise InputError(
            _("These documents have several labels each, but the model gives one. Train on such data.")
        )
    evaluation = evaluate_predictions(predictions, corpus.label_lists)
    return replace(evaluation, periods=_score_periods(predictions, corpus))


def _evaluate_values_by_period(predictions: Predictions, corpus: Corpus) -> Evaluation:
    values = require_values(corpus)
    periods = [
        PeriodErrors(
            period, len(rows), **evaluate_values(predictions.take(rows), values[rows]).get_main_metrics()
        )
        for period, rows in group_by_period(corpus.times).items()
    ]
    return replace(evaluate_values(predictions, values), period_errors=periods)


def _score_periods(predictions: Predictions, corpus: Corpus) -> list[PeriodScores]:
    periods = []
    for period, rows in group_by_period(corpus.times).items():
        scores = evaluate_predictions(predictions.take(rows), [corpus.label_lists[row] for row in rows])
        periods.append(
            PeriodScores(period, len(rows), scores.accuracy, scores.macro_f1, scores.micro_f1, scores.ece)
        )
    return periods
