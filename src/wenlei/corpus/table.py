"""The readers' output: numbered rows of cells, before columns are assigned roles."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation
from itertools import chain
from pathlib import Path
from typing import Any

from wenlei.utils.i18n import Message, _, join_messages

# (row number, cells, row error)
Row = tuple[int, list[Any], str | None]

SAMPLE_ROWS = 1_000
SAMPLE_CHARACTERS = 2_000_000
MAX_BLANK_ROWS = 1_000  # A longer gap indicates a stray cell.
_LOOKAHEAD_CHARACTERS = 50_000_000
_FORMULA_ESCAPE = re.compile("^'+|'(?=[-=+@])")
FORMULA_PREFIXES = "=+-@\t\r"
_ESCAPED_FORMULA = re.compile(f"'+[{re.escape(FORMULA_PREFIXES)}]")
_CONTROL = re.compile("[\\x00-\\x1f\\x7f-\\x9f\\u2028\\u2029]")


class LiteralFloat(float):
    """A JSON number that Python would write differently, such as 1.10 or 12345678901234567.89."""

    literal: str

    @property
    def is_exact(self) -> bool:
        with suppress(InvalidOperation):
            return Decimal(self.literal) == Decimal(repr(self))
        return False


@dataclass
class Table:
    source: str
    format_name: str
    rows: Iterator[Row]
    header: list[str] | None = None
    encoding: str | None = None
    unit: str = "line"  # What the row numbers count.
    notes: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # Full sentences, printed after the notes.
    has_fixed_columns: bool = False  # The format defines the `label` and `text` columns.
    requires_label_option: bool = False
    label: str | None = None  # The class derived from the file or directory name.
    class_file: Path | None = None  # A class.txt in the same directory.
    class_names: dict[str, list[str]] = field(default_factory=dict)  # From the file's metadata, by column.
    has_records: bool = False  # Rows are records, in which any key may be missing.
    # For pipes: whether a row number is the last one received so far.
    is_caught_up: Callable[[int], bool] | None = None
    is_fully_sampled: bool = False
    sheet: str | None = None
    header_rows: tuple[int, ...] = ()
    delimiter: str | None = None
    arrow_schema: Any = None
    absent_columns: tuple[str, ...] = ()  # Requested text columns that belong to the other selected sheets.

    def peek_rows(self) -> list[Row]:
        rows, size = [], 0
        for row in self.rows:
            rows.append(row)
            size += sum(len(cell) for cell in row[1] if isinstance(cell, str))
            if len(rows) == SAMPLE_ROWS or (size > SAMPLE_CHARACTERS and len(rows) > 2):
                break
            if self.is_caught_up and self.is_caught_up(row[0]):
                break
        else:
            self.is_fully_sampled = True
        self.rows = chain(rows, self.rows)
        return rows

    def peek_wider_row(self) -> list[Any] | None:
        """Return the next record with a new key within _LOOKAHEAD_CHARACTERS, without consuming rows."""
        width, rows, size = len(self.header or ()), [], 0
        for row in self.rows:
            rows.append(row)
            size += 500 + len(str(row[1]))
            if len(row[1]) > width or size > _LOOKAHEAD_CHARACTERS:
                break
        self.rows = chain(rows, self.rows)
        return rows[-1][1] if rows and len(rows[-1][1]) > width else None


def insert_blank_rows(
    rows: Iterable[Row], first_number: int, cells_span_lines: bool = False
) -> Iterator[Row]:
    """Fill gaps in the row numbers with blank rows, which are empty texts in a one-column table."""
    expected = first_number
    for row in rows:
        number, cells, _ = row
        if number - expected <= MAX_BLANK_ROWS:
            yield from ((blank, [""] * len(cells), None) for blank in range(expected, number))
        yield row
        expected = number + 1 + (cells[0].count("\n") if cells_span_lines else 0)


def format_cell(cell: Any) -> str:
    """Format `cell` as it was entered: `123` rather than `123.0`, and "" for a missing value."""
    if isinstance(cell, str):
        return cell
    if cell is None or (isinstance(cell, float) and cell != cell):
        return ""
    if isinstance(cell, LiteralFloat) and not cell.is_exact:
        return cell.literal
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16:
        return str(int(cell))
    if isinstance(cell, bool | list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return str(cell)


def is_escaped_formula(text: str) -> bool:
    """Return whether `text` starts with the apostrophe that stops a spreadsheet from evaluating it."""
    return bool(_ESCAPED_FORMULA.match(text))


def make_text_key(text: str) -> str:
    """Return a deduplication key that ignores whitespace and spreadsheet formula escapes."""
    key = "".join(text.split())
    return _FORMULA_ESCAPE.sub("", key) if "'" in key else key


def format_single_line(text: str, length: int) -> str:
    return _CONTROL.sub(" ", text[:length]) + "…" * (len(text) > length)


def quote_truncated(text: str, length: int = 30) -> str:
    return repr(text[:length] + "…" * (len(text) > length))


def format_list(values: Iterable[str], limit: int = 10) -> str:
    names = list(values)
    items = [name if isinstance(name, Message) else format_single_line(name, 200) for name in names[:limit]]
    return join_messages(items + (["…"] if len(names) > limit else []))


def format_location(source: str, unit: str, number: int) -> str:
    if unit == "line":
        return _("{source} line {number}", source=source, number=number)
    if unit == "row":
        return _("{source} row {number}", source=source, number=number)
    if unit == "record":
        return _("{source} record {number}", source=source, number=number)
    return _("{source} number {number}", source=source, number=number)
