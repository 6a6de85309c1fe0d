"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, BinaryIO, NamedTuple

from wenlei.corpus.choices import SHEET, Candidate, ChoiceNeeded
from wenlei.corpus.column_names import normalize_name
from wenlei.corpus.table import Row, Table, format_list
from wenlei.files.compression import ZIP_MAGIC, is_office_archive
from wenlei.io.readers.sheet_extents import (
    Extent,
    format_unpacked_size_error,
    read_archive_extents,
    read_xls_extents,
)
from wenlei.utils.errors import InputError, describe_library_error
from wenlei.utils.i18n import _
from wenlei.utils.limits import MAX_UNPACKED_BYTES

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_WORKBOOK_MEMBER = re.compile(
    rb"\[Content_Types]|_rels/|docProps/|xl/|mimetype|META-INF/|(content|meta|styles).xml"
)
_ZIP_NAME_OFFSET = 30
_TOTALS_NAME = re.compile(r"\s*([合总總共]\s*[计計]|汇\s*总|匯總|(grand )?total)\s*[:：]?\s*", re.IGNORECASE)
_OLE_MAGIC = b"\xd0\xcf\x11\xe0"


class Sheets(NamedTuple):
    names: list[str]
    requested: list[str]
    # These two cover the requested sheets or, if there are none, the visible ones.
    tables: dict[str, Table]
    size_errors: dict[str, str]


def is_workbook(head: bytes) -> bool:
    return head.startswith((ZIP_MAGIC, _OLE_MAGIC))


@contextmanager
def _convert_parser_errors(source: str) -> Iterator[None]:
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in the Rust parser is not an Exception.
        raise InputError(
            _(
                "{source} cannot be read as a workbook ({error}). If it has a password or is damaged, save "
                "a plain copy from Excel.",
                source=source,
                error=describe_library_error(error),
            )
        ) from error


def read_sheets(stream: BinaryIO, source: str, sheet_names: Sequence[str]) -> Sheets:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with _convert_parser_errors(source):
        data = b"".join(islice(iter(lambda: stream.read(2**20), b""), MAX_UNPACKED_BYTES // 2**20 + 1))
        extents = _read_extents(data, source)
        errors = {extent.sheet: error for extent in extents if (error := extent.get_size_error(source))}
        if None in errors:
            raise InputError(errors[None])
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        metadata = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        names = [sheet.name for sheet in metadata]
        visible = [sheet.name for sheet in metadata if sheet.visible == SheetVisibleEnum.Visible]
        sheets = Sheets(names, [_resolve_sheet_name(name, names, source) for name in sheet_names], {}, {})
        for name in sheets.requested or visible:
            if name in errors:
                sheets.size_errors[name] = errors[name]
                continue
            grid = _read_grid(workbook, name, extents)
            totals_rows = next((extent.totals_rows for extent in extents if extent.sheet == name), set())
            notes = _remove_totals_row(grid, totals_rows)
            sheets.tables[name] = Table(
                source,
                _("Excel sheet {name}", name=name),
                _iter_rows(grid),
                unit="row",
                notes=notes,
                sheet=name,
            )
    return sheets


def _read_grid(workbook: Any, name: str, extents: list[Extent]) -> list[list[Any]]:
    """Read a sheet's cells, copying each vertically merged value into every row of its range."""
    from python_calamine import MergedCellsNotSupported

    try:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        merged = extents[workbook.sheet_names.index(name)].merged_ranges
    grid: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _right) in merged:
        for row in grid[top + 1 : bottom + 1]:
            row[left : left + 1] = grid[top][left : left + 1]
    return grid


def _remove_totals_row(grid: list[list[Any]], totals_rows: set[int]) -> list[str]:
    """Remove a last row that is an Excel table's totals row, or has only 合计 and numbers. Return a note."""
    number = next(
        (index + 1 for index in reversed(range(len(grid))) if any(cell != "" for cell in grid[index])), 0
    )
    if number < 3:
        return []
    cells = [cell for cell in grid[number - 1] if cell != ""]
    names = [cell for cell in cells if isinstance(cell, str)]
    if number in totals_rows or (len(names) == 1 < len(cells) and _TOTALS_NAME.fullmatch(names[0])):
        del grid[number - 1 :]
        return [_("left out the totals in row {number}", number=number)]
    return []


def _iter_rows(grid: list[list[Any]]) -> Iterator[Row]:
    for number, cells in enumerate(grid, 1):
        if any(not isinstance(cell, str) or cell.strip() for cell in cells):
            # Excel stores every number as a float.
            values = [
                int(cell) if type(cell) is float and cell.is_integer() and abs(cell) < 1e15 else cell
                for cell in cells
            ]
            yield number, values, None


def _resolve_sheet_name(name: str, names: list[str], source: str) -> str:
    if name in names:
        return name
    for other in names:
        if normalize_name(other) == normalize_name(name):
            return other
    if name.isdecimal() and 1 <= int(name) <= len(names):
        return names[int(name) - 1]
    raise ChoiceNeeded(
        _(
            "{source} has no sheet {name!r}. {sheet} takes one of: {names}.",
            source=source,
            name=name,
            sheet=SHEET,
            names=list(names),
        ),
        "sheet",
        map(Candidate, names),
    )


def _read_extents(data: bytes, source: str) -> list[Extent]:
    """Return the sheet extents. Raise InputError if `data` is too large, or is a plain zip."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(data)) if data.startswith(ZIP_MAGIC) else None
    except zipfile.BadZipFile as error:
        if _WORKBOOK_MEMBER.match(data, _ZIP_NAME_OFFSET):
            raise
        raise InputError(
            _(
                "{source} is a zip archive that is damaged or cut short. Copy or download it again.",
                source=source,
            )
        ) from error
    members = archive.infolist() if archive else []
    if max(len(data), sum(member.file_size for member in members)) > MAX_UNPACKED_BYTES:
        raise InputError(format_unpacked_size_error(source))
    if archive and not is_office_archive(archive):
        names = format_list(member.filename for member in members if not member.is_dir())
        raise InputError(
            _(
                "{source} is an archive that holds {names}. Unpack it, and pass the file or directory to read.",
                source=source,
                names=names,
            )
        )
    return read_archive_extents(archive) if archive else read_xls_extents(data)
