"""Split lines into cells, with or without CSV quoting.

The `csv` module supports only one-character delimiters, and merges the rows after an unmatched quote.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator

from wenlei.corpus.row_errors import TOO_LONG
from wenlei.corpus.table import Row
from wenlei.utils.limits import MAX_ROW_CHARACTERS

_INSIDE_QUOTES = re.compile(r'[^"]*+(?:""[^"]*+)*+')


class RowSplitter:
    """Yields the non-blank rows. A quote that does not properly close a cell is literal text."""

    def __init__(self, lines: Iterable[str], delimiter: str, first_number: int = 1) -> None:
        self._lines = iter(lines)
        self._lookahead: deque[str] = deque()
        self._delimiter = delimiter
        self._line_number = first_number - 1
        self._previous_cells: list[str] = []
        padding = "" if delimiter == " " else " *"
        self._opening = re.compile(f'{padding}"')
        self._closing = re.compile(rf'"{padding}(?:({re.escape(delimiter)})|[\r\n]*\Z)')

    def __iter__(self) -> Iterator[Row]:
        delimiter, lookahead, lines = self._delimiter, self._lookahead, self._lines
        while line := (lookahead.popleft() if lookahead else next(lines, None)):
            self._line_number = number = self._line_number + 1
            cells = self._split_quoted(line) if '"' in line else line.rstrip("\r\n").split(delimiter)
            # CSV writers emit "" for an empty text, to distinguish it from a blank line.
            if cells[0].strip() or "".join(cells).strip() or line.strip() == '""':
                self._previous_cells = cells
                yield number, cells, TOO_LONG if len(line) >= MAX_ROW_CHARACTERS else None

    def _split_quoted(self, line: str) -> list[str]:
        cells, offset = [], 0
        while True:
            opening = self._opening.match(line, offset)
            if opening and (quoted := self._read_quoted_cell(line, opening.end())):
                cell, line, closing = quoted
                cells.append(cell.replace('""', '"'))
                if not closing[1]:
                    return cells
                offset = closing.end()
            elif (end := line.find(self._delimiter, offset)) >= 0:
                cells.append(line[offset:end])
                offset = end + len(self._delimiter)
            else:
                return [*cells, line[offset:].rstrip("\r\n")]

    def _read_quoted_cell(self, line: str, start: int) -> tuple[str, str, re.Match[str]] | None:
        """Return the cell, its last line and the closing match, or None if the cell is not quoted."""
        spanned, size = [line], 0
        end = _find_quoted_end(line, start)
        while end == len(spanned[-1]) and size < MAX_ROW_CHARACTERS:
            next_line = self._lookahead.popleft() if self._lookahead else next(self._lines, None)
            if next_line is None:
                break
            spanned.append(next_line)
            size += len(next_line) + 50  # Approximate memory overhead per line.
            end = _find_quoted_end(next_line, 0)
        closing = self._closing.match(spanned[-1], end)
        if closing and len(spanned) == 1:
            return line[start:end], line, closing
        if closing and not self._are_rows(spanned):
            self._line_number += len(spanned) - 1
            return "".join([line[start:], *spanned[1:-1], spanned[-1][:end]]), spanned[-1], closing
        self._lookahead.extendleft(reversed(spanned[1:]))
        return None

    def _are_rows(self, lines: list[str]) -> bool:
        """Return whether `lines`, between two stray quotes, are separate rows rather than one cell."""
        rows = [line.rstrip("\r\n").split(self._delimiter) for line in lines if line.strip()]
        width = len(self._previous_cells) or len(rows[0])
        if width < 2 or any(len(row) < width for row in rows):
            return False
        # A line that starts or ends with the delimiter is an indented paragraph.
        if self._delimiter not in ",; " and all(len(row) == width and row[0] and row[-1] for row in rows):
            return True
        # Prose contains commas too, so require a recurring label or an id in the first or last column.
        for end in (0, -1):
            values = [row[end].strip() for row in rows]
            seen = [*values, *self._previous_cells[:1], *self._previous_cells[-1:]]
            if all(0 < len(value) < 20 for value in values) and (
                len(set(values)) <= len(values) / 2
                or all(value.isdecimal() or seen.count(value) > 1 for value in values)
            ):
                return True
        return False


def _find_quoted_end(line: str, start: int) -> int:
    match = _INSIDE_QUOTES.match(line, start)
    return match.end() if match else start
