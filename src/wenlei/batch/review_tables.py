"""Review tables of misclassifications and suspected label errors."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from wenlei.batch.prediction import build_prediction_columns, get_label_lists
from wenlei.corpus.column_names import SUGGESTED_LABEL
from wenlei.corpus.corpus import Corpus
from wenlei.corpus.scale import require_values
from wenlei.io.writers.review import format_label_cell, write_for_review
from wenlei.io.writers.tables import create_table
from wenlei.model.scoring import align_labels
from wenlei.results.ordinal_evaluation import evaluate_values
from wenlei.results.predictions import Predictions
from wenlei.results.suspects import Suspect


def write_mistakes(
    path: str | Path, corpus: Corpus, predictions: Predictions, overwrite: bool = False
) -> int:
    """Write misclassifications and abstentions, and return their count."""
    corpus = align_labels(corpus, predictions)
    predicted = get_label_lists(predictions)
    mistakes = [row for row, labels in enumerate(corpus.label_lists) if set(labels) != set(predicted[row])]
    severities = predictions.confidences
    if predictions.scale:
        result = evaluate_values(predictions, require_values(corpus))
        severities = np.abs(result.errors)
        # Every continuous value is inexact, so only an error above the RMSE is a mistake.
        mistakes = np.flatnonzero(
            severities > result.rmse if predictions.is_continuous else ~result.correct
        ).tolist()
    mistakes.sort(key=lambda row: -severities[row])  # Likely label errors come first.
    columns = build_prediction_columns(predictions, corpus.label_separator)
    columns = {name: [cells[row] for row in mistakes] for name, cells in columns.items()}
    _write_review_table(
        path, corpus, mistakes, columns, overwrite, None if predictions.is_continuous else predictions.classes
    )
    return len(mistakes)


def write_suspects(
    path: str | Path, corpus: Corpus, suspects: list[Suspect], overwrite: bool = False
) -> None:
    separator = corpus.label_separator
    columns: dict[str, list[Any]] = {
        SUGGESTED_LABEL: [format_label_cell(suspect.suggested, separator) for suspect in suspects],
        "label_support": [round(suspect.label_support, 5) for suspect in suspects],
        "deciding_words": [" ".join(suspect.words) for suspect in suspects],
    }
    _write_review_table(path, corpus, [suspect.position for suspect in suspects], columns, overwrite)


def _write_review_table(
    path: str | Path,
    corpus: Corpus,
    indices: list[int],
    columns: dict[str, list[Any]],
    overwrite: bool,
    classes: Sequence[str] | None = (),
) -> None:
    """`classes` extends the corpus's in a workbook's dropdown list. None omits the list."""
    rows = []
    for index in indices:
        label = format_label_cell(corpus.label_lists[index], corpus.label_separator)
        rows.append((corpus.sources[index], corpus.row_numbers[index], corpus.texts[index], label))
    classes = [] if classes is None else sorted(set(classes).union(*corpus.label_lists))
    with create_table(path, overwrite, {origin.source for origin in corpus.origins}, classes) as writer:
        write_for_review(
            writer, ["file", "row", "text", "label"], rows, columns, prefix=corpus.read_options.prefix
        )
