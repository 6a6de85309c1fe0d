"""Infer the delimiter and width of delimited text. Text without a delimiter is one document per line."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, takewhile

from wenlei.corpus.column_names import TEXT_ROLES, get_column_role
from wenlei.corpus.options import Purpose, ReadOptions
from wenlei.corpus.row_errors import TOO_MANY_CELLS
from wenlei.corpus.table import SAMPLE_CHARACTERS, SAMPLE_ROWS, Row, Table, insert_blank_rows, quote_truncated
from wenlei.io.readers.delimited import RowSplitter
from wenlei.io.schema.column_inference import count_known_labels
from wenlei.io.schema.column_statistics import (
    are_codes,
    are_labels_or_codes,
    are_repetitive,
    get_column_values,
)
from wenlei.io.schema.header_detection import describe_skipped_rows, find_header, find_named_header
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _

_DELIMITERS = ("_!_", "\t", ",", ";", "|")
_UNAMBIGUOUS_DELIMITERS = ("_!_", "\t")
_TABLE_SUFFIXES = {".csv": ",", ".tsv": "\t"}
_DELIMITER_CANDIDATE = re.compile(r"\[\w+\]|<\w+>|[-!#$%&*+/:=@\\^_|~]+|[ ，；：｜\u3000\x01\x1f]")
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*')


@dataclass
class _Layout:
    delimiter: str
    rows: list[list[str]]  # Sampled rows, excluding the header.
    width: int
    header: list[str] | None = None
    skipped_rows: int = 0  # Header and title rows.


def read_delimited(
    table: Table, lines: Iterator[str], suffix: str, options: ReadOptions, purpose: Purpose
) -> None:
    head, size = [], 0
    for line in lines:
        head.append(line)
        size += len(line)
        if len(head) > SAMPLE_ROWS + 20 or (size > SAMPLE_CHARACTERS and len(head) > 3):
            break
        # A header cannot be detected from one line.
        if table.is_caught_up and table.is_caught_up(len(head)) and not _may_be_header(head):
            break
    delimiter, first_number = options.delimiter, 1
    if head and (hint := _EXCEL_HINT.fullmatch(head[0])):
        delimiter, first_number, head = delimiter or hint[1], 2, head[1:]
    predicting = options.keeps_blank_lines(purpose)
    has_column_options = options.text_columns or options.label_columns or options.time_column
    if delimiter:
        layout = _infer_layout(head, delimiter, options)
        if layout is None and any(map(str.strip, head)):
            raise InputError(
                _(
                    "{source}: few of its first lines hold the delimiter {delimiter!r}. Check {option}.",
                    source=table.source,
                    delimiter=delimiter,
                    option=Option("delimiter"),
                )
            )
    else:
        layout = (
            _select_prediction_layout(head, table, options) if predicting and not has_column_options else None
        )
        if layout is None and (has_column_options or not predicting or suffix in _TABLE_SUFFIXES):
            layout = _select_layout(head, _TABLE_SUFFIXES.get(suffix), options, purpose)

    lines = chain(head, lines)
    if layout is None:
        read_lines(table, lines, predicting, first_number)
        table.notes += _suggest_delimiter(head)
        return
    table.format_name = {",": "CSV", "\t": "TSV"}.get(
        layout.delimiter, _("text delimited by {delimiter!r}", delimiter=layout.delimiter)
    )
    table.header, table.delimiter = layout.header, layout.delimiter
    table.notes += describe_skipped_rows(layout.header, layout.skipped_rows)
    rows = iter(RowSplitter(lines, layout.delimiter, first_number))
    last_skipped = max(
        (number for number, _, _ in islice(rows, layout.skipped_rows)), default=first_number - 1
    )
    table.rows = _fit_rows_to_width(rows, layout)
    if predicting and layout.width == 1:
        table.rows = insert_blank_rows(table.rows, last_skipped + 1, cells_span_lines=True)


def read_lines(table: Table, lines: Iterable[str], keep_blank: bool, first_number: int = 1) -> None:
    """Populate `table` with one document per line. `keep_blank` keeps predictions aligned with the input."""
    table.format_name, table.has_fixed_columns, table.header = _("one document a line"), True, ["text"]
    table.rows = (
        (number, [line.rstrip("\r\n")], None)
        for number, line in enumerate(lines, first_number)
        if keep_blank or line.strip()
    )


def _may_be_header(head: list[str]) -> bool:
    return len(head) == 1 and any(
        get_column_role(name) in TEXT_ROLES for name in re.split('[\t,;|"]', head[0])
    )


def _infer_layout(head: list[str], delimiter: str, options: ReadOptions) -> _Layout | None:
    rows = [cells for _, cells, _ in RowSplitter(head, delimiter)]
    header, skipped = find_header(rows, options)
    rows = rows[skipped:]
    if header:
        return _Layout(delimiter, rows, len(header), header, skipped)
    split_rows = [row for row in rows if len(row) > 1]
    if len(split_rows) < len(rows) / 2 or not split_rows:
        return None
    width = Counter(map(len, split_rows)).most_common(1)[0][0]
    if (
        sum(len(row) < width for row in split_rows) > 0.02 * len(split_rows)
        or delimiter not in _UNAMBIGUOUS_DELIMITERS
    ):
        # Texts may contain the delimiter, so count only the label and id columns around them.
        min_width = min(map(len, split_rows))
        before = _count_leading_fields(split_rows, range(min_width - 1))
        after = _count_leading_fields(split_rows, range(-1, before - min_width, -1))
        if before + after and sum(len(row) != width for row in split_rows) > 0.1 * len(split_rows):
            width = before + 1 + after
    return _Layout(delimiter, split_rows, width, None, skipped)


def _count_leading_fields(rows: list[list[str]], indices: Iterable[int], allow_empty: bool = False) -> int:
    columns = (get_column_values(rows, index) for index in indices)
    return len(
        list(takewhile(lambda cells: (allow_empty and not cells) or are_labels_or_codes(cells), columns))
    )


def _list_layouts(
    head: list[str], options: ReadOptions, suffix_delimiter: str | None = None
) -> list[_Layout]:
    text = "".join(head)
    inferred = (_infer_layout(head, delimiter, options) for delimiter in _DELIMITERS if delimiter in text)
    layouts = [layout for layout in inferred if layout and layout.width > 1]
    named = [layout for layout in layouts if layout.header and any(map(get_column_role, layout.header))]
    single = _infer_layout(head, suffix_delimiter or ",", options) if not named else None
    if (
        single
        and single.width == 1
        and not any(layout.header and layout.skipped_rows == 1 for layout in layouts)
    ):
        return [single]
    return (
        sorted(named, key=lambda layout: -sum(map(bool, map(get_column_role, layout.header or []))))
        or layouts
    )


def _select_layout(
    head: list[str], suffix_delimiter: str | None, options: ReadOptions, purpose: Purpose
) -> _Layout | None:
    def is_table(layout: _Layout) -> bool:
        if layout.header or layout.delimiter in _UNAMBIGUOUS_DELIMITERS:
            return True
        if len(layout.rows) < 0.8 * len(list(RowSplitter(head, layout.delimiter))):
            return False
        edge_columns = (get_column_values(layout.rows, 0), get_column_values(layout.rows, -1))
        is_regular = all(len(row) == layout.width for row in layout.rows)
        if purpose is not Purpose.PREDICT or options.text_columns:
            return (is_regular and (purpose.needs_labels or layout.delimiter == suffix_delimiter)) or any(
                map(are_labels_or_codes, edge_columns)
            )
        # A few sentences can have equal comma counts and short first phrases by chance.
        return (is_regular and layout.delimiter == suffix_delimiter and len(layout.rows) > 5) or any(
            are_repetitive(values) or are_codes(values) for values in edge_columns
        )

    layout = next(filter(is_table, _list_layouts(head, options, suffix_delimiter)), None)
    if layout is None and suffix_delimiter and any(line.startswith('"') for line in head):
        return _Layout(suffix_delimiter, [], 1)  # One column, with quoted cells.
    return layout


def _select_prediction_layout(head: list[str], table: Table, options: ReadOptions) -> _Layout | None:
    """Return a layout only if a known header or the model's labels show that `head` is a table."""
    for layout in _list_layouts(head, options):
        if layout.width == 1 < layout.skipped_rows:  # The lines above may be documents.
            continue
        if layout.header and layout.rows and find_named_header([layout.header, *layout.rows], options) == 0:
            is_regular = sum(len(row) >= layout.width for row in layout.rows) > len(layout.rows) / 2
            names = [name for name in layout.header if get_column_role(name)]
            # 时间,就是金钱 is a sentence, although it starts with a known column name.
            is_ambiguous = (
                len(names) == 1 and get_column_role(names[0]) not in TEXT_ROLES and not names[0].isascii()
            )
            if is_regular and (layout.delimiter == "\t" or not is_ambiguous):
                return layout
        for index in (*range(layout.width - 1), -1) if layout.width > 1 else ():
            values = get_column_values(layout.rows, index)
            label_count = count_known_labels(values, table, options)
            if (
                label_count >= 0.7 * sum(1 for _ in RowSplitter(head, layout.delimiter)) - bool(layout.header)
                and label_count
            ):
                return layout
    return None


def _fit_rows_to_width(rows: Iterator[Row], layout: _Layout) -> Iterator[Row]:
    """Merge surplus cells into the only text column, or else flag the row as TOO_MANY_CELLS."""
    width, delimiter, header = layout.width, layout.delimiter, layout.header
    text_index = _find_text_column(layout)
    full_rows = [row for row in layout.rows if len(row) == width]
    fields = (get_column_values(full_rows, index) for index in range(width) if index != text_index)
    labels = {value for values in fields if are_repetitive(values) and delimiter != " " for value in values}
    for row in rows:
        number, cells, problem = row
        if len(cells) <= width:
            if cells != header:  # Concatenated files repeat the header.
                yield row
        elif width > 1 and not "".join(cells[width:]).strip():
            yield number, cells[:width], problem
        elif text_index is None or _has_extra_cell(cells, text_index, width, labels):
            yield number, _merge_cells(cells, width - 1, width, delimiter), TOO_MANY_CELLS
        else:
            yield number, _merge_cells(cells, text_index, width, delimiter), problem


def _has_extra_cell(cells: list[str], text_index: int, width: int, labels: set[str]) -> bool:
    """Return whether a label is at either end of the text. Numeric labels are weaker evidence."""
    first, expected_last, last = (cells[index].strip() for index in (text_index, width - 1, -1))
    if text_index > 0 and first in labels and not first.isdecimal():
        return True
    return (
        text_index < width - 1
        and expected_last in labels
        and not (expected_last.isdecimal() and last.isdecimal())
    )


def _merge_cells(cells: list[str], index: int, width: int, delimiter: str) -> list[str]:
    end = index + 1 + len(cells) - width
    return [*cells[:index], delimiter.join(cells[index:end]), *cells[end:]]


def _find_text_column(layout: _Layout) -> int | None:
    rows = [row for row in layout.rows if len(row) >= layout.width]

    before = _count_leading_fields(rows, range(layout.width), allow_empty=True)
    after = _count_leading_fields(rows, range(-1, -layout.width - 1, -1), allow_empty=True)
    if before + after == layout.width - 1:
        return before
    if layout.width <= 2:  # Too few rows to detect repetition, so take the longer column.
        return max(range(layout.width), key=lambda index: sum(map(len, get_column_values(rows, -index))))
    return None


def _suggest_delimiter(head: list[str]) -> list[str]:
    lines = [line.strip() for line in head[:200] if line.strip()]
    counts = Counter(
        candidate for line in lines for candidate in set(_DELIMITER_CANDIDATE.findall(line[:40] + line[-40:]))
    )
    for candidate in sorted(counts, key=lambda candidate: (-len(candidate), candidate)):
        if counts[candidate] > max(2, 0.9 * len(lines)):
            parts = [line.split(candidate) for line in lines]
            edge_columns = (get_column_values(parts, 0), get_column_values(parts, -1))
            if any(len(values) > 2 and are_repetitive(values) for values in edge_columns):
                return [
                    _(
                        "if {candidate} is the delimiter, pass {option}",
                        candidate=quote_truncated(candidate),
                        option=Option("delimiter", candidate),
                    )
                ]
    return []
