"""Tagged formats: fastText's `__label__` lines and Sogou's `<doc>` markup."""

import re
from collections.abc import Iterable, Iterator

from wenlei.corpus.labels import FASTTEXT_PREFIX
from wenlei.corpus.row_errors import TOO_LONG, UNCLOSED
from wenlei.corpus.table import Row, Table
from wenlei.utils.i18n import Option, _
from wenlei.utils.limits import MAX_ROW_CHARACTERS

_FASTTEXT_LABEL = re.compile(rf"{FASTTEXT_PREFIX}([^\s,]+)")
_SOGOU_START = re.compile(r"\s*(<\?xml[^>]*>\s*)?(<\w+>\s*)?<doc>", re.IGNORECASE)
_SOGOU_FIELDS = [
    re.compile(f"<{tag}>(.*?)</{tag}>", re.DOTALL | re.IGNORECASE)
    for tag in ("url", "docno", "contenttitle", "content")
]
# sports.sohu.com/... and www.xinhuanet.com/sports/... are both in the channel `sports`.
_CHANNEL = re.compile(r"(?:\w+://)?(?:www\.[^/]*/)?([^./]*)")


def is_fasttext(head: str) -> bool:
    tagged = [FASTTEXT_PREFIX in line for line in head.split("\n", 100)[:100] if line.strip()]
    return bool(tagged) and tagged[0] and sum(tagged) >= len(tagged) / 2


def read_fasttext(table: Table, lines: Iterable[str]) -> None:
    def iter_rows() -> Iterator[Row]:
        for number, line in enumerate(lines, 1):
            if line.strip():
                parts = _FASTTEXT_LABEL.split(line)
                labels = parts[1] if len(parts) == 3 else parts[1::2]
                yield number, [labels, "".join(parts[::2]).strip(" ,\t\r\n")], None

    table.format_name, table.header = _("fastText lines"), ["label", "text"]
    table.has_fixed_columns, table.rows = True, iter_rows()


def is_sogou(head: str) -> bool:
    """Other `<doc>` markup, with other fields, is XML."""
    if not _SOGOU_START.match(head):
        return False
    first_record = head.lower().partition("<doc>")[2].partition("</doc>")[0]
    tags = set(re.findall(r"<(\w+)>", re.sub(r"(?s)<content>.*", "", first_record)))
    tags |= set(re.findall(r"<(\w+)>", first_record.partition("</content>")[2]))
    return "contenttitle" in tags or (
        tags <= {"url", "docno"} and (bool(tags) or "<content>" in first_record)
    )


def read_sogou(table: Table, lines: Iterable[str]) -> None:
    table.format_name, table.header = _("Sogou markup"), ["url", "docno", "title", "content", "channel"]
    table.requires_label_option = True
    table.notes.append(
        _("{option} labels each document by its URL", option=Option("label_column", "channel"))
    )
    table.rows = _iter_sogou_rows(lines)


def _iter_sogou_rows(lines: Iterable[str]) -> Iterator[Row]:
    # These files are not valid XML: they have no root element and leave & unescaped.
    start, size = 0, 0
    parts: list[str] = []
    for number, line in enumerate(lines, 1):
        for token in re.split(r"(</?(?:doc|DOC)>)", line):
            if token in ("<doc>", "<DOC>"):
                if start:
                    yield _parse_sogou_row(start, parts, UNCLOSED)
                start, size, parts = number, 0, []
            elif token in ("</doc>", "</DOC>"):
                yield _parse_sogou_row(
                    start or number, parts, TOO_LONG if size >= MAX_ROW_CHARACTERS else None
                )
                start, size, parts = 0, 0, []
            elif size < MAX_ROW_CHARACTERS:
                parts.append(token)
                size += len(token)
    if start:
        yield _parse_sogou_row(start, parts, UNCLOSED)


def _parse_sogou_row(number: int, parts: list[str], error: str | None) -> Row:
    markup = "".join(parts)
    cells = [match[1] if (match := field.search(markup)) else "" for field in _SOGOU_FIELDS]
    channel = _CHANNEL.match(cells[0].strip())
    return number, [*cells, channel[1] if channel else ""], error
