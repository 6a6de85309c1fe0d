"""Measure sheets before parsing, because the parser allocates every cell up to the last one used."""

import posixpath
import re
import struct
import zipfile
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import PurePosixPath
from xml.etree import ElementTree

from wenlei.utils.i18n import _
from wenlei.utils.limits import MAX_SHEET_CELLS, MAX_SPARSE_SHEET_CELLS, MAX_UNPACKED_BYTES

# The first and last cell, as zero-based (row, column).
MergedRange = tuple[tuple[int, int], tuple[int, int]]

_MIN_FILLED_FRACTION = 0.05
# Excludes format-only cells (<c .../>), which are not allocated.
_XLSX_CELL = re.compile(rb"""\br=["']([A-Z]{1,3})(\d{1,9})["'][^>]*(?<!/)>""")
_XLSB_DIMENSION = re.compile(rb"\x94\x01\x10(.{16})", re.DOTALL)
_XLS_DIMENSION = re.compile(rb"\0\x02\x0e\0..\0\0(..[\0\x01]\0).\0(.[\0\x01])\0\0", re.DOTALL)
_MIN_CELL_BYTES = 6
_SHARED_STRING_START = re.compile(rb"<(?:\w+:)?si[\s>/]")
_SHARED_STRING_CELL = re.compile(
    rb"""t\s*=\s*["']s["'][^<]{0,200}<(?:\w+:)?v\b[^<>]{0,50}>\s{0,20}(\d{1,10})"""
)
_ODS_TAG = re.compile(rb"<table:table(-row)?(?=[\s>/])([^>]*)>")
_ODS_CELL = re.compile(rb"<table:(?:covered-)?table-cell([^>]*)>")
_ODS_VALUE = re.compile(rb"office:(?:[a-z]+-)?value")
_ODS_COUNT = re.compile(rb"""number-(rows-repeated|columns-repeated|rows-spanned)=["'](\d{1,18})""")


@dataclass
class Extent:
    row_count: int = 0
    column_count: int = 0
    filled_count: int = 0  # An upper bound.
    merged_ranges: list[MergedRange] = field(default_factory=list)  # Only for ods: the parser omits them.
    sheet: str | None = None  # Only for xlsx, whose other sheets can be read without this one.
    text_bytes: int = 0  # With a shared or repeated string counted once per cell.
    totals_rows: set[int] = field(default_factory=set)  # Of Excel tables, from 1.

    def get_size_error(self, source: str) -> str | None:
        if self.text_bytes > MAX_UNPACKED_BYTES:
            return format_unpacked_size_error(source)
        cells = self.row_count * self.column_count
        is_sparse = self.filled_count < _MIN_FILLED_FRACTION * cells
        if cells <= (limit := MAX_SPARSE_SHEET_CELLS if is_sparse else MAX_SHEET_CELLS):
            return None
        corner = f"{_format_column_letters(self.column_count)}{self.row_count}"
        return _(
            "{source} has a sheet that reaches to {corner}, over {limit:,} cells. Delete any stray "
            "cells far from the table (Ctrl+End goes to the last), or save it as CSV.",
            source=source,
            corner=corner,
            limit=limit,
        )


def format_unpacked_size_error(source: str) -> str:
    return _(
        "{source} unpacks to over {limit:,} MB. Save it as CSV, which may be of any size.",
        source=source,
        limit=MAX_UNPACKED_BYTES // 2**20,
    )


def _format_column_letters(column: int) -> str:
    return _format_column_letters((column - 1) // 26) + chr(65 + (column - 1) % 26) if column else ""


def read_archive_extents(archive: zipfile.ZipFile) -> list[Extent]:
    if "content.xml" in archive.namelist():
        return _read_ods_extents(archive.read("content.xml"))
    extents, names = [], _read_xlsx_sheet_names(archive)
    string_sizes, text_bytes = _read_shared_string_sizes(archive), 0
    for member in archive.namelist():
        if re.search(r"worksheets/[^/]+\.xml$", member):
            extent = _read_xlsx_extent(archive, member, string_sizes)
            text_bytes += extent.text_bytes  # Sheets are loaded together.
            sheet_name, totals_rows = (
                names.get(PurePosixPath(member).name),
                _read_totals_rows(archive, member),
            )
            extents.append(replace(extent, sheet=sheet_name, text_bytes=text_bytes, totals_rows=totals_rows))
        elif re.search(r"worksheets/[^/]+\.bin$", member):
            with archive.open(member) as sheet:
                if match := _XLSB_DIMENSION.search(sheet.read(4096)):
                    size = archive.getinfo(member).file_size
                    _, last_row, _, last_column = struct.unpack("<4I", match[1])
                    extents.append(Extent(last_row + 1, last_column + 1, size // _MIN_CELL_BYTES))
    return extents


def read_xls_extents(data: bytes) -> list[Extent]:
    return [
        Extent(
            int.from_bytes(rows, "little"), int.from_bytes(columns, "little"), len(data) // _MIN_CELL_BYTES
        )
        for rows, columns in _XLS_DIMENSION.findall(data)
    ]


def _read_xlsx_sheet_names(archive: zipfile.ZipFile) -> dict[str, str]:
    with suppress(KeyError, ElementTree.ParseError):
        relations = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        files = {relation.get("Id"): PurePosixPath(relation.get("Target", "")).name for relation in relations}
        return {
            files[value]: sheet.attrib["name"]
            for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(
                "{*}sheets/{*}sheet"
            )
            for key, value in sheet.attrib.items()
            if key.endswith("}id")
        }
    return {}


def _read_shared_string_sizes(archive: zipfile.ZipFile) -> list[int]:
    for member in archive.namelist():
        if member.lower().endswith("sharedstrings.xml"):
            xml = archive.read(member)
            starts = [match.start() for match in _SHARED_STRING_START.finditer(xml)]
            return [end - start for start, end in pairwise([*starts, len(xml)])]
    return []


def _read_totals_rows(archive: zipfile.ZipFile, member: str) -> set[int]:
    path, rows = PurePosixPath(member), set()
    with suppress(KeyError, ValueError, ElementTree.ParseError):
        for relation in ElementTree.fromstring(archive.read(f"{path.parent}/_rels/{path.name}.rels")):
            if relation.get("Type", "").endswith("/table"):
                target = posixpath.normpath(posixpath.join("/", path.parent, relation.attrib["Target"]))
                table = ElementTree.fromstring(archive.read(target.lstrip("/")))
                if int(table.get("totalsRowCount", 0)):
                    rows.add(int(re.sub(r".*\D", "", table.attrib["ref"])))
    return rows


def _read_xlsx_extent(archive: zipfile.ZipFile, name: str, string_sizes: list[int]) -> Extent:
    columns, rows, filled_count, text_bytes = {b"A"}, 1, 0, 0
    with archive.open(name) as sheet:
        while xml := sheet.read(2**22):
            xml += sheet.peek(200)[:200]  # type: ignore[attr-defined]
            cells = _XLSX_CELL.findall(xml)
            references = Counter(map(int, _SHARED_STRING_CELL.findall(xml)))
            text_bytes += sum(
                string_sizes[index] * count
                for index, count in references.items()
                if index < len(string_sizes)
            )
            columns.update(letters for letters, _ in cells)
            rows = max([rows, *(int(row) for _, row in cells)])
            filled_count += len(cells)
    last = max(columns, key=lambda letters: (len(letters), letters))
    return Extent(
        rows,
        sum((letter - 64) * 26**power for power, letter in enumerate(last[::-1])),
        filled_count,
        text_bytes=text_bytes,
    )


def _read_ods_extents(xml: bytes) -> list[Extent]:
    extents: list[Extent] = []
    row = 0
    tags = list(_ODS_TAG.finditer(xml))
    for tag, end in zip(tags, [*(tag.start() for tag in tags[1:]), len(xml)], strict=False):
        if not tag[1] or not extents:
            extents.append(Extent())
            row = 0
        if tag[1]:
            repeat_count = int(dict(_ODS_COUNT.findall(tag[2])).get(b"rows-repeated", 1))
            _add_ods_row(extents[-1], _ODS_CELL.split(xml[tag.end() : end]), row, repeat_count)
            row += repeat_count
    return extents


def _add_ods_row(extent: Extent, parts: list[bytes], row: int, repeat_count: int) -> None:
    """After its first item, `parts` alternates each cell's attributes and content."""
    column = 0
    for attributes, content in zip(parts[1::2], parts[2::2], strict=True):
        counts = dict(_ODS_COUNT.findall(attributes)) if b"number-" in attributes else {}
        if (spanned := int(counts.get(b"rows-spanned", 1))) > 1:
            extent.merged_ranges.append(((row, column), (row + spanned - 1, column)))
        column += (width := int(counts.get(b"columns-repeated", 1)))
        if _ODS_VALUE.search(attributes):
            extent.row_count, extent.column_count = row + repeat_count, max(extent.column_count, column)
            extent.filled_count += 1
            extent.text_bytes += len(content) * width * repeat_count
