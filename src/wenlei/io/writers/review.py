"""Review tables: input columns, prediction columns and a correction column."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Self

from wenlei.corpus.column_names import (
    ANSWER,
    ANSWERED_BY,
    CORRECTED_LABEL,
    LLM_LABEL,
    LLM_REASON,
    PREDICTED_CONFIDENCE,
    PREDICTED_LABEL,
    PREDICTED_PATH,
    PREDICTED_REASON,
    PREDICTED_RULE,
    PREDICTED_SCORES,
    PREDICTED_SOURCE,
    SUGGESTED_LABEL,
    add_prefix,
)
from wenlei.io.readers.nulls import get_null_columns
from wenlei.io.writers.tables import ABSENT, TableWriter
from wenlei.utils.i18n import _

_OPTIONAL_COLUMNS = (PREDICTED_PATH, PREDICTED_RULE, PREDICTED_SCORES, PREDICTED_SOURCE, SUGGESTED_LABEL)
_PREDICTION_COLUMNS = (PREDICTED_LABEL, PREDICTED_CONFIDENCE, PREDICTED_REASON, *_OPTIONAL_COLUMNS)


@dataclass(frozen=True)
class ReviewColumns:
    """Separates the columns that wenlei wrote for one task from user columns with the same names."""

    existing: dict[str, int]  # Prediction and correction columns of a previous run, by unprefixed name.
    renamed: dict[int, str]  # User columns that collide with a prediction column.

    @classmethod
    def from_columns(
        cls, columns: Sequence[str], prediction_names: Collection[str], prefix: str | None = None
    ) -> Self:
        indices = {name.strip(): index for index, name in enumerate(columns)}
        candidates = {
            name: index
            for name in (CORRECTED_LABEL, *_PREDICTION_COLUMNS)
            if (index := indices.get(add_prefix(name, prefix))) is not None
        }
        existing = {CORRECTED_LABEL: candidates[CORRECTED_LABEL]} if CORRECTED_LABEL in candidates else {}
        # Other tools also write `predicted_label`, but without these columns.
        is_review = existing or candidates.keys() >= {PREDICTED_CONFIDENCE, PREDICTED_REASON}
        if LLM_LABEL in prediction_names:  # `annotate` replaces its own columns, and keeps a model's.
            columns_by_name = {
                name: indices.get(add_prefix(name, prefix)) for name in (LLM_LABEL, LLM_REASON)
            }
            if existing or None not in columns_by_name.values():
                existing |= {name: index for name, index in columns_by_name.items() if index is not None}
        elif is_review and PREDICTED_LABEL in candidates:
            existing |= {
                name: index
                for name, index in candidates.items()
                if index >= candidates[PREDICTED_LABEL] or name not in _OPTIONAL_COLUMNS
            }
        answers = {name: indices.get(add_prefix(name, prefix), -1) for name in (ANSWER, ANSWERED_BY)}
        if is_review and ANSWERED_BY in prediction_names and -1 not in answers.values():
            existing |= answers
        output_indices = {add_prefix(name, prefix): existing.get(name) for name in prediction_names}
        renamed: dict[int, str] = {}
        for index, column in enumerate(columns):
            if (name := column.strip()) in output_indices and index != output_indices[name]:
                while name in indices or name in renamed.values():
                    name = f"input_{name}"
                renamed[index] = name
        return cls(existing, renamed)

    def format_warnings(self, columns: Sequence[str]) -> list[str]:
        return [
            _("Renamed input column {old} to {new}, to avoid a name clash.", old=columns[index], new=name)
            for index, name in self.renamed.items()
        ]


def write_for_review(
    writer: TableWriter,
    columns: Sequence[str],
    rows: Sequence[Sequence[Any]],
    predictions: dict[str, list[Any]],
    has_records: bool = False,
    prefix: str | None = None,
) -> None:
    """Append `predictions` to `rows`, replacing previous predictions and keeping corrections."""
    review = ReviewColumns.from_columns(columns, predictions, prefix)
    kept = {
        index: [row[index] for row in rows]
        for index in range(len(columns))
        if index not in review.existing.values()
    }
    if has_records and writer.is_json_lines:  # Each record keeps only its original keys.
        null_columns = list(map(get_null_columns, rows))
        for index, cells in kept.items():
            pairs = zip(cells, null_columns, strict=True)
            kept[index] = [ABSENT if cell is None and index not in nulls else cell for cell, nulls in pairs]
    added = dict(predictions)
    if CORRECTED_LABEL in review.existing:
        added[CORRECTED_LABEL] = [row[review.existing[CORRECTED_LABEL]] for row in rows]
    elif not writer.output_format.piped:
        added[CORRECTED_LABEL] = [""] * len(rows)
    names = [review.renamed.get(index, columns[index]) for index in kept]
    names += [add_prefix(name, prefix) for name in added]
    writer.write(names, zip(*kept.values(), *added.values(), strict=True))


def format_label_cell(labels: Sequence[str], separator: str | None) -> str | list[str] | None:
    if len(labels) > 1:
        return separator.join(labels) if separator else list(labels)
    return labels[0] if labels else None
