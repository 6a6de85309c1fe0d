"""Constant-memory xlsx writer that preserves cell types."""

import datetime
import re
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

from wenlei.corpus.column_names import CORRECTED_LABEL, TEXT_ROLES, get_column_role
from wenlei.corpus.table import LiteralFloat, format_cell
from wenlei.files.decoding import replace_invalid_bytes
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _

Rows = Iterable[Sequence[Any]]
EXCEL_ROWS = 1_048_576
EXCEL_COLUMNS = 16_384
EXCEL_CELL_CHARACTERS = 32_767
COLUMN_WIDTH = 20
CLASS_SHEET = "wenlei_classes"
DROP_DOWN_MARKER = "wenlei"  # A never-shown error title, by which a later run finds the rule.
_MAX_INLINE_LIST_LENGTH = 255
# Excel splits an inline list at commas, and parses the items as typed input.
_UNSAFE_IN_INLINE_LIST = re.compile(r'[,"\x00-\x1f]|^[=+@\s]|^-(?!\d+$)|^0\d')
_MAX_EXACT_NUMBER = 1e15  # Excel keeps 15 digits, so a longer id is written as text.
_TIME_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


def get_class_sheet_name(correction_column: str) -> str:
    """Each task has its own class list. A sheet name has at most 31 characters, so a prefix is hashed."""
    if correction_column == CORRECTED_LABEL:
        return CLASS_SHEET
    return f"{CLASS_SHEET}_{zlib.crc32(correction_column.encode()):08x}"


def build_drop_down_formula(classes: Sequence[str], class_sheet: str) -> str:
    items, unsafe = ",".join(classes), any(map(_UNSAFE_IN_INLINE_LIST.search, classes))
    if unsafe or _count_utf16_units(items) > _MAX_INLINE_LIST_LENGTH:
        return f"{class_sheet}!$A$1:$A${len(classes)}"
    return f'"{items}"'


def format_excel_text(cell: Any, row: int, name: str) -> str:
    text = replace_invalid_bytes(format_cell(cell))
    if _count_utf16_units(text) > EXCEL_CELL_CHARACTERS:
        raise InputError(
            _(
                "Cannot write {name}: row {row:,} has a cell of {length:,} characters, "
                "and Excel holds {most:,}. Write .csv or .jsonl instead.",
                name=name,
                row=row,
                length=len(text),
                most=EXCEL_CELL_CHARACTERS,
            )
        )
    return text


def _count_utf16_units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


@contextmanager
def open_sheet_writer(file: BinaryIO, name: str, classes: Sequence[str]) -> Iterator[Callable[[Rows], None]]:
    """Yield a function that appends rows. The first row is the header."""
    import xlsxwriter

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        workbook = xlsxwriter.Workbook(
            file, {"constant_memory": True, "tmpdir": directory, "use_zip64": True}
        )
        sheet = _SheetWriter(workbook, name)
        try:
            yield sheet.append
            sheet.finish(classes)
            workbook.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None  # The OSError, such as a full disk.
        finally:
            for worksheet in workbook.worksheets():  # XlsxWriter leaks these files after an error.
                with suppress(OSError):  # The flush fails again on a full disk.
                    worksheet.row_data_fh.close()


class _SheetWriter:
    def __init__(self, workbook: Any, name: str) -> None:
        self.workbook, self.name, self.row = workbook, name, 0
        self.worksheet = workbook.add_worksheet()
        self.header: Sequence[str] = ()
        self.formats = {
            kind: workbook.add_format({"num_format": code}) for kind, code in _TIME_FORMATS.items()
        }

    def append(self, rows: Rows) -> None:
        for cells in rows:
            if self.row == 0:
                self._format_columns(cells)
            if self.row >= EXCEL_ROWS or len(cells) > EXCEL_COLUMNS:
                raise InputError(
                    _(
                        "Cannot write {name}: Excel holds {rows:,} rows of {columns:,} columns. "
                        "Write .csv or .jsonl instead.",
                        name=self.name,
                        rows=EXCEL_ROWS,
                        columns=EXCEL_COLUMNS,
                    )
                )
            for column, cell in enumerate(cells):
                self._write_cell(column, cell)
            self.row += 1

    def finish(self, classes: Sequence[str]) -> None:
        if self.row < 2:
            return
        self.worksheet.autofilter(0, 0, self.row - 1, len(self.header) - 1)
        columns = [index for index, name in enumerate(self.header) if name.endswith(CORRECTED_LABEL)]
        if not classes or not columns:
            return
        column = columns[-1]  # The columns of other tasks come first.
        sheet_name = get_class_sheet_name(self.header[column])
        source = build_drop_down_formula(classes, sheet_name)
        if source.startswith(sheet_name):
            class_sheet = self.workbook.add_worksheet(sheet_name)
            class_sheet.hide()
            for row, name in enumerate(classes):
                _write_text(class_sheet, row, 0, name)
        # No error alert, so a check mark or a new class can be typed.
        rule = {"validate": "list", "source": source, "show_error": False, "error_title": DROP_DOWN_MARKER}
        self.worksheet.data_validation(1, column, self.row - 1, column, rule)

    def _format_columns(self, header: Sequence[str]) -> None:
        self.header = header
        self.worksheet.freeze_panes(1, 0)
        # Text format keeps corrections such as 01 or 1-2 as typed.
        text_format = self.workbook.add_format({"num_format": "@"})
        for column, name in enumerate(header):
            width = 60 if get_column_role(name) in TEXT_ROLES else COLUMN_WIDTH
            self.worksheet.set_column(
                column, column, width, text_format if name.endswith(CORRECTED_LABEL) else None
            )

    def _write_cell(self, column: int, cell: Any) -> None:
        kind = float if isinstance(cell, LiteralFloat) and cell.is_exact else type(cell)
        if kind is bool:
            self.worksheet.write_boolean(self.row, column, cell)
        elif kind in (int, float) and abs(cell) < _MAX_EXACT_NUMBER:
            self.worksheet.write_number(self.row, column, cell)
        elif (
            kind in self.formats and not getattr(cell, "tzinfo", None) and getattr(cell, "year", 1901) > 1900
        ):
            self.worksheet.write_datetime(self.row, column, cell, self.formats[kind])
        elif text := format_excel_text(cell, self.row + 1, self.name):
            _write_text(self.worksheet, self.row, column, text)


def _write_text(worksheet: Any, row: int, column: int, text: str) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would emit it as raw XML.
        worksheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        worksheet.write_string(row, column, text)
