"""Annotation tools' row-level conventions: review status, and one row per annotator."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from wenlei.corpus.fields import Field
from wenlei.corpus.nested import Votes, parse_serialized_cell
from wenlei.corpus.table import Row, Table, format_cell
from wenlei.io.schema.column_selection import TableSchema
from wenlei.utils.i18n import _

_PRODIGY_ANSWERS = {"accept", "reject", "ignore"}
_ARGILLA_INCOMPLETE = ("pending", "discarded")
_LABEL_STUDIO_COLUMNS = {"id", "annotator", "annotation_id"}


def apply_export_conventions(table: Table, schema: TableSchema) -> None:
    """Rewrite `table.rows` so that each document has only its accepted labels."""
    if not table.header or len(schema.labels) != 1:
        return
    columns, [field] = {name: index for index, name in enumerate(table.header)}, schema.labels
    if (answer := columns.get("answer")) not in (None, field.column):
        values = {_get_text(cells, answer) for _number, cells, problem in table.peek_rows() if not problem}
        if values and values <= _PRODIGY_ANSWERS:
            table.notes.append(_("only labels whose answer is accept"))
            table.rows = _clear_labels(table.rows, field, lambda cells: _get_text(cells, answer) != "accept")
    # Without a status of its own, a pending record's response may be a draft.
    if "status" in columns and "responses" in field.name.split(".") and field.status_column is None:
        table.notes.append(_("no labels from pending records"))
        table.rows = _clear_labels(
            table.rows, field, lambda cells: _get_text(cells, columns["status"]) in _ARGILLA_INCOMPLETE
        )
    if columns.keys() >= _LABEL_STUDIO_COLUMNS and not field.path:
        key_columns = [columns["id"], *(text.column for text in schema.text)]
        table.rows = _merge_annotators(table.rows, key_columns, field.column)


def _get_text(cells: list[Any], column: Any) -> str:
    return format_cell(cells[column]) if column < len(cells) else ""


def _clear_labels(
    rows: Iterable[Row], field: Field, is_rejected: Callable[[list[Any]], bool]
) -> Iterator[Row]:
    for number, cells, problem in rows:
        if field.column < len(cells) and is_rejected(cells):
            cells = [*cells[: field.column], None, *cells[field.column + 1 :]]
        yield number, cells, problem


def _merge_annotators(rows: Iterable[Row], key_columns: list[int], label_column: int) -> Iterator[Row]:
    """Yield each task's first row, with the labels of all its rows as votes."""
    tasks: dict[Any, list[Row]] = {}
    for row in rows:
        number, cells, problem = row
        tasks.setdefault(
            number if problem else tuple(_get_text(cells, key) for key in key_columns), []
        ).append(row)
    for group in tasks.values():
        labelled = [row for row in group if label_column < len(row[1])]
        number, cells, problem = (labelled or group)[0]
        if len(labelled) > 1:
            cells[label_column] = Votes(parse_serialized_cell(row[1][label_column]) for row in labelled)
        yield number, cells, problem
