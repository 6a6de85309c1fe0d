"""Stream a sheet's XML by row, in constant memory."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from wenlei.io.writers.workbook.markup import MAX_MARKUP_BYTES, NotEditableError, format_column, parse_column
from wenlei.utils.i18n import _

_CHUNK_BYTES = 2**20
_ATTRIBUTES = rb"""((?:[^>/"']++|"[^"]*+"|'[^']*+')*+)"""


def _build_element_pattern(name: bytes) -> bytes:
    """Groups: the element's attributes and its content."""
    tag = rb"(?:\w+:)?" + name
    content = rb"((?:[^<]++|<!\[CDATA\[.*?\]\]>|<!--.*?-->|<(?!!|/%b\s*>))*+)" % tag
    return rb"<%b(?=[\s/>])%b(?:/>|>%b</%b\s*>)" % (tag, _ATTRIBUTES, content, tag)


_START = re.compile(rb".*?<(\w+:|)sheetData\s*>", re.DOTALL)
_ROW = _build_element_pattern(b"row")
_ROW_OR_END = re.compile(rb"(?:\s|<!--.*?-->)*+(?:%b|(?=</(?:\w+:)?sheetData))" % _ROW, re.DOTALL)
_CELL = re.compile(_build_element_pattern(b"c"), re.DOTALL)
_ROW_NUMBER = re.compile(rb"""\sr\s*=\s*["'](\d+)""")
_COLUMN = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]+)""")
_STYLE = re.compile(rb"""\ss\s*=\s*["'](\d+)""")
_SPANS = re.compile(rb"""\sspans\s*=\s*["'][^"']*["']""")


@dataclass(slots=True)
class SheetRow:
    number: int
    attributes: bytes = b""
    content: bytes = b""

    def iter_cells(self) -> Iterator[tuple[int, re.Match[bytes]]]:
        """Yield (column, match). A cell with no reference follows the previous cell."""
        column = -1
        for cell in _CELL.finditer(self.content):
            letters = _COLUMN.search(cell[1])
            column = parse_column(letters[1].decode()) if letters else column + 1
            yield column, cell

    def get_styles(self) -> dict[int, str]:
        styles = ((column, _STYLE.search(cell[1])) for column, cell in self.iter_cells())
        return {column: style[1].decode() for column, style in styles if style}

    def update_cells(self, new: dict[int, bytes]) -> None:
        cells, end = {}, 0
        for column, cell in self.iter_cells():
            cells[column], end = cell[0], cell.end()
            if not _COLUMN.search(cell[1]):  # Make the position explicit, since the previous cell may change.
                offset = cell.start(1) - cell.start()
                reference = f' r="{format_column(column)}{self.number}"'.encode()
                cells[column] = cell[0][:offset] + reference + cell[0][offset:]
        cells |= new
        self.content = b"".join([cells[column] for column in sorted(cells)]) + self.content[end:]
        self.attributes = _SPANS.sub(b"", self.attributes)  # An optional hint, now stale.

    def to_xml(self, prefix: bytes) -> bytes:
        number = b"" if _ROW_NUMBER.search(self.attributes) else b' r="%d"' % self.number
        return b"<%brow%b%b>%b</%brow>" % (prefix, number, self.attributes, self.content, prefix)


class SheetStream:
    """`head` is the XML before the rows. Call `read_tail` after `iter_rows` for the remainder."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._buffer, self._offset = file, b"", 0
        start = self._match_next(_START)
        self.head, self.prefix = start[0], start[1]

    def iter_rows(self) -> Iterator[SheetRow]:
        number = 0
        while (row := self._match_next(_ROW_OR_END))[1] is not None:
            match = _ROW_NUMBER.search(row[1])
            next_number = int(match[1]) if match else number + 1
            if next_number <= number:
                raise NotEditableError(_("A sheet's rows are stored out of order."))
            number = next_number
            yield SheetRow(number, row[1], row[2] or b"")

    def read_tail(self) -> bytes:
        while self._read_chunk():
            pass
        return self._buffer

    def _match_next(self, pattern: re.Pattern[bytes]) -> re.Match[bytes]:
        while not (match := pattern.match(self._buffer, self._offset)):
            if not self._read_chunk():
                raise NotEditableError(_("A sheet's XML has an unsupported structure."))
        self._offset = match.end()
        return match

    def _read_chunk(self) -> bool:
        unread = self._buffer[self._offset :]
        if len(unread) > MAX_MARKUP_BYTES:
            raise NotEditableError(_("The workbook has too many links or formats to edit."))
        chunk = self._file.read(max(_CHUNK_BYTES, len(unread)))
        self._buffer, self._offset = unread + chunk, 0
        return bool(chunk)
