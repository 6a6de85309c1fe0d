"""The HTML evaluation report, with explained misclassifications."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from wenlei.corpus.corpus import Corpus
from wenlei.model.classifier import Classifier
from wenlei.model.scoring import align_labels
from wenlei.reporting.pages import (
    Misclassification,
    ReportHeader,
    render_evaluation_report,
    render_ordinal_report,
    write_report,
)
from wenlei.results.confusions import group_confusions, interleave_confusions
from wenlei.results.evaluation import Evaluation
from wenlei.results.explanations import ExplainedDocument, Explanation
from wenlei.results.ordinal_evaluation import OrdinalEvaluation
from wenlei.results.predictions import Predictions

# The page cannot show more, so no more are explained.
MAX_MISTAKES, MAX_LARGEST_ERRORS = 3000, 50
MAX_CHARACTERS = 1_000_000


def build_report_metadata(
    path: Path, model: Classifier, data: Sequence[object], warnings: Sequence[str]
) -> ReportHeader:
    return ReportHeader(f"{path} · {model.settings.model} · {model.id[:8]}", list(map(str, data)), warnings)


def write_evaluation_report(
    path: Path,
    model: Classifier,
    corpus: Corpus,
    predictions: Predictions,
    result: Evaluation,
    header: ReportHeader,
) -> None:
    if isinstance(result, OrdinalEvaluation):
        write_report(path, _render_largest_errors(model, corpus, predictions, result, header))
        return
    truths = align_labels(corpus, predictions).label_lists
    groups = group_confusions(predictions, truths)
    selected, characters = [], 0
    for group, row in interleave_confusions(groups)[:MAX_MISTAKES]:
        selected.append((group, row))
        characters += len(corpus.texts[row])
        if characters > MAX_CHARACTERS:
            break
    rows = list(dict.fromkeys(row for _group, row in selected))
    texts = [corpus.texts[row] for row in rows]
    if model.explainable:
        explanations = model.explain_against(texts, [truths[row] for row in rows])
    else:
        explanations = [Explanation(corpus.texts[row], predictions[row], {}) for row in rows]
    explained = dict(zip(rows, explanations, strict=True))
    mistakes = [
        Misclassification(group, row, corpus.format_location(row), truths[row], explained[row], groups[group])
        for group, row in selected
    ]
    curves = {model.settings.model: model.summary.curve} if model.summary.curve else {}
    write_report(path, render_evaluation_report(header, result, curves, groups, mistakes))


def _render_largest_errors(
    model: Classifier,
    corpus: Corpus,
    predictions: Predictions,
    result: OrdinalEvaluation,
    header: ReportHeader,
) -> str:
    rows, documents = np.argsort(-np.abs(result.errors), kind="stable")[:MAX_LARGEST_ERRORS].tolist(), []
    for row in rows:
        text = corpus.texts[row]
        explanation = model.explain(text) if model.explainable else Explanation(text, predictions[row], {})
        documents.append(ExplainedDocument("", corpus.format_location(row), None, explanation))
    return render_ordinal_report(header, result, documents, result.true_values[rows].tolist())
