"""Predicting on a table that already has predictions and corrections."""

from collections.abc import Collection, Iterable
from typing import Any

from wenlei.corpus.class_lists import matches_known_classes
from wenlei.corpus.column_names import (
    CORRECTED_LABEL,
    LLM_LABEL,
    PREDICTED_LABEL,
    SUGGESTED_LABEL,
    add_prefix,
)
from wenlei.corpus.corrections import Correction, get_confirmed_labels, is_confirmation
from wenlei.corpus.labels import InvalidLabelError, LabelParser, Labels
from wenlei.corpus.output_columns import OutputColumns
from wenlei.corpus.scale import parse_number
from wenlei.corpus.spellings import normalize_spelling
from wenlei.corpus.table import format_list
from wenlei.io.batches import Batch
from wenlei.io.writers.review import ReviewColumns, format_label_cell
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _


class PreviousRun:
    """Preserves the meaning of a table's corrections while its predictions are replaced."""

    def __init__(self, known_labels: Collection[str], separator: str | None) -> None:
        self._known = set(map(normalize_spelling, known_labels))
        self._known_labels, self._separator = known_labels, separator
        self._parse = LabelParser(separator)
        self._previous_classes: set[str] = set()

    def check_same_task(self, batch: Batch, is_continuous: bool = False) -> None:
        """Raise InputError if the columns to be replaced hold other classes than the model's."""
        for name in (PREDICTED_LABEL, SUGGESTED_LABEL, LLM_LABEL):
            self._previous_classes.update(*self._read_column(batch, name))
        classes = self._previous_classes
        if not classes:  # Reviewers delete columns. One unknown correction may be a new class.
            values = set().union(*self._read_column(batch, CORRECTED_LABEL))
            classes = {value for value in values if not is_confirmation(value)}
            if len(classes) < 2 or not self._known.isdisjoint(map(normalize_spelling, classes)):
                return
        if is_continuous and None not in map(parse_number, classes):
            return
        if not matches_known_classes(classes, self._known_labels):
            raise InputError(
                _(
                    "{source} holds the answers of another task ({classes}), which this model would replace. "
                    "Give this task its own columns with {option} and a new name, such as {example}.",
                    source=batch.origin.source,
                    classes=format_list(sorted(classes)),
                    option=Option("prefix"),
                    example=Option("prefix", "task2"),
                )
            )

    def resolve_confirmations(self, batch: Batch, new_labels: Iterable[Iterable[str]]) -> dict[int, Any]:
        """Replace each confirmation in `batch.cells` with its class. Return the new cells by row number."""
        corrections = self._read_column(batch, CORRECTED_LABEL)
        if not any(corrections):
            return {}
        outputs = OutputColumns.from_header(batch.columns, batch.origin.prefix)
        confirmed_name = LLM_LABEL if outputs.confirmable == outputs.llm else PREDICTED_LABEL
        predictions = self._read_column(batch, confirmed_name) or [()] * len(batch)
        classes = self._known | set(map(normalize_spelling, self._previous_classes))
        new_classes = set().union(*new_labels)
        name, column = add_prefix(CORRECTED_LABEL, batch.origin.prefix), _find_column(batch, CORRECTED_LABEL)
        updated = {}
        for index, values in enumerate(corrections):
            if not any(map(is_confirmation, values)):
                continue
            correction = Correction(batch.format_location(index), values, predictions[index], name)
            labels: list[str] = []
            for value in values:
                if is_confirmation(value) and normalize_spelling(value) not in classes:
                    labels += get_confirmed_labels(value, correction)
                else:
                    labels.append(value)
            # Where no row predicts a class such as 是, its name alone would be read as a confirmation.
            labels = [
                f"new:{label}" if is_confirmation(label) and label not in new_classes else label
                for label in dict.fromkeys(labels)
            ]
            if tuple(labels) != values and column is not None:
                cell = format_label_cell(labels, self._separator)
                updated[batch.row_numbers[index]] = batch.cells[index][column] = cell
        return updated

    def _read_column(self, batch: Batch, name: str) -> list[Labels]:
        if (column := _find_column(batch, name)) is None:
            return []
        label_lists = []
        for index, (row, problem) in enumerate(zip(batch.cells, batch.problems, strict=True)):
            try:
                # A malformed row's cells may be in the wrong columns.
                label_lists.append(() if problem and name != CORRECTED_LABEL else self._parse(row[column]))
            except InvalidLabelError as error:
                raise error.with_location(batch.format_location(index)) from None
        return label_lists


def _find_column(batch: Batch, name: str) -> int | None:
    return ReviewColumns.from_columns(batch.columns, [name], batch.origin.prefix).existing.get(name)
