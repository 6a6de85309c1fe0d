"""Select a workbook's data sheets, and detect their headers."""

from itertools import islice
from typing import BinaryIO

from wenlei.corpus.choices import SHEET, Candidate, ChoiceNeeded
from wenlei.corpus.column_names import normalize_name
from wenlei.corpus.options import Purpose, ReadOptions
from wenlei.corpus.output_columns import OutputColumns
from wenlei.corpus.table import Table, format_cell, insert_blank_rows
from wenlei.io.readers.workbook import read_sheets
from wenlei.io.schema.header_detection import describe_skipped_rows, find_header, find_named_header
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _

_MAX_NOTES_ROWS = 10
_MAX_HEADER_ROWS = 20


def read_workbook(stream: BinaryIO, source: str, options: ReadOptions, purpose: Purpose) -> list[Table]:
    names, selected, tables, size_errors = read_sheets(stream, source, options.sheets)
    samples = {
        name: [list(map(format_cell, row[1])) for row in table.peek_rows()] for name, table in tables.items()
    }
    if not selected and purpose is not Purpose.PREDICT:
        selected = _find_review_sheets(samples)
    for name in selected or size_errors:
        if name in size_errors:
            raise InputError(size_errors[name])
    selected = selected or _select_data_sheet(samples, source, options)
    ignored = [name for name in names if name not in selected and samples.get(name, True)]
    for name in dict.fromkeys(selected):
        table = tables[name]
        if ignored and not options.sheets:
            table.notes.append(_("left out the notes or hidden sheets {names}", names=ignored))
        if len(selected) > 1:
            table.source = f"{source} [{name}]"
        _detect_header(table, samples[name], options, purpose)
    selected_tables = [tables[name] for name in dict.fromkeys(selected)]
    _distribute_text_columns(selected_tables, options.text_columns)
    return selected_tables


def _distribute_text_columns(tables: list[Table], names: tuple[str, ...]) -> None:
    """Apply each of `names` only to the sheets that have it, so that sheets may have different columns."""
    headers = [set(map(normalize_name, table.header or ())) for table in tables]
    for table, header in zip(tables, headers, strict=True):
        other_columns = set().union(*headers) - header
        table.absent_columns = tuple(name for name in names if normalize_name(name) in other_columns)


def _detect_header(table: Table, sample: list[list[str]], options: ReadOptions, purpose: Purpose) -> None:
    table.header, skipped = find_header(sample, options)
    skipped_numbers = [row[0] for row in islice(table.rows, skipped)]
    if table.header:
        # A vertically merged name appears in each header row.
        table.header_rows = tuple(
            number
            for number, row in zip(skipped_numbers, sample, strict=False)
            if any(cell and cell == name for cell, name in zip(row, table.header, strict=True))
        )
    table.notes += describe_skipped_rows(table.header, skipped)
    used_columns = {index for row in sample[max(skipped - 1, 0) :] for index, cell in enumerate(row) if cell}
    if len(used_columns) == 1 and options.keeps_blank_lines(purpose):
        table.rows = insert_blank_rows(table.rows, max(skipped_numbers, default=0) + 1)


def _find_review_sheets(samples: dict[str, list[list[str]]]) -> list[str]:
    return [
        name
        for name, rows in samples.items()
        if any(OutputColumns.from_header(row).is_review_table for row in rows[:_MAX_HEADER_ROWS])
    ]


def _select_data_sheet(samples: dict[str, list[list[str]]], source: str, options: ReadOptions) -> list[str]:
    """Select the only data sheet. Short headerless sheets count as notes if another has a table."""
    non_empty = [name for name, rows in samples.items() if rows]
    tables = [
        name
        for name in non_empty
        if len(rows := samples[name]) > _MAX_NOTES_ROWS
        or (len(rows) > 1 and find_named_header(rows, options) is not None)
        or sum(sum(map(bool, row)) > 1 for row in rows) > _MAX_NOTES_ROWS / 2
    ]
    if len(candidates := tables or non_empty) > 1:
        raise ChoiceNeeded(
            _(
                "{source} has data on several sheets: {candidates}. Choose with {sheet}, which can be repeated.",
                source=source,
                candidates=list(candidates),
                sheet=SHEET,
            ),
            "sheet",
            map(Candidate, candidates),
        )
    return candidates or list(samples)[:1]
