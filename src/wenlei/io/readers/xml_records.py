"""XML, including RSS and Atom: one row per repeated element, streamed through Expat.

The content is wrapped in a root element, since some exports have none. No DTD is parsed, so no entity is expanded.
"""

import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from html.entities import html5
from itertools import chain
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from wenlei.corpus.table import Table
from wenlei.files.decoding import ENCODING_ADVICE, has_invalid_bytes
from wenlei.io.readers.json_records import iter_record_rows
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _
from wenlei.utils.limits import MAX_NESTING_DEPTH, MAX_ROW_CHARACTERS

_ElementPath = tuple[str, ...]
_SUFFIXES = (".xml", ".rss", ".atom")
_START = re.compile(r"\s*<(\?xml\s|(rss|feed|doc)[\s>]|\w+>\s*<doc[\s>])", re.IGNORECASE)
_PROLOG = re.compile(r"(?:\s+|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>\[]*>)*+", re.DOTALL)
_FORMATTING_TAGS = {
    "p",
    "div",
    "span",
    "br",
    "li",
    "ul",
    "ol",
    "a",
    "b",
    "i",
    "em",
    "strong",
    "img",
    "h1",
    "h2",
}
_RECORD_TAGS = ("item", "entry", "doc", "row", "record")
_FIELD_TAGS = ("field", "column")  # MySQL and Solr name these by attribute.
_CHUNK_CHARACTERS = 2**16


def is_xml(head: str, suffix: str) -> bool:
    return bool(_START.match(head)) or (suffix in _SUFFIXES and head.lstrip().startswith("<"))


def read_xml(table: Table, text: io.TextIOWrapper, head: str) -> None:
    head = head.lstrip("\ufeff")
    prolog = match[0] if (match := _PROLOG.match(head)) else ""
    if head.startswith("<!DOCTYPE", len(prolog)):
        raise InputError(
            _(
                "{source} has a DOCTYPE with its own declarations, which are not read. Remove it, or export "
                "the documents as CSV.",
                source=table.source,
            )
        )
    padding = "\n" * prolog.count("\n")  # Keeps the line numbers in errors.
    sample = _Parser(table.source, None)
    sample.feed(padding + head[len(prolog) : -1])  # The last character may be truncated.
    path = _find_record_path(sample.root, table.source)

    if text.read(len(prolog) + 1).startswith("\ufeff"):
        chunks: Iterable[str] = [padding]
    else:
        chunks = [padding + head[len(prolog) : len(prolog) + 1]]
    chunks = chain(chunks, iter(partial(text.read, _CHUNK_CHARACTERS), ""))
    records = enumerate(_iter_records(_Parser(table.source, path), chunks), 1)
    table.format_name, table.unit, table.has_records, table.is_caught_up = "XML", "record", True, None
    table.notes.append(_("one row per <{tag}>", tag=path[-1]))
    table.header = []
    table.rows = iter_record_rows(((number, record, None) for number, record in records), table.header)


class _Parser:
    """Collects the elements at `record_path` in `records` or, if it is None, the whole tree in `root`."""

    def __init__(self, source: str, record_path: _ElementPath | None) -> None:
        self.records: list[Element] = []
        self._source, self._record_path = source, record_path
        self._path: list[str] = []
        self._builder = TreeBuilder()
        self.root = self._builder.start("", {})
        self._is_building, self._record_size = record_path is None, 0
        self._parser = parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.UseForeignDTD(True)  # An undeclared entity, such as &nbsp;, is then skipped and not an error.
        parser.Parse("<_>", False)
        parser.StartElementHandler, parser.EndElementHandler = self._start_element, self._end_element
        parser.CharacterDataHandler = self._add_text
        parser.SkippedEntityHandler = lambda name, _kind: self._add_text(html5.get(f"{name};", f"&{name};"))

    def feed(self, chunk: str, is_final: bool = False) -> None:
        try:
            self._parser.Parse(chunk + "</_>" * is_final, is_final)
        except (expat.ExpatError, UnicodeEncodeError) as error:
            if has_invalid_bytes(chunk):
                message = _(
                    "{source} has undecodable bytes. {advice}", source=self._source, advice=ENCODING_ADVICE
                )
                raise InputError(message) from None
            raise InputError(
                _(
                    "{source} is not well-formed XML ({error}). Fix it there, or export it again.",
                    source=self._source,
                    error=str(error),
                )
            ) from None

    def _start_element(self, name: str, attributes: dict[str, str]) -> None:
        self._path.append(tag := "content" if name == "content:encoded" else name.rpartition(":")[2])
        if tuple(self._path) == self._record_path:
            self._builder, self._is_building, self._record_size = TreeBuilder(), True, 0
        if self._is_building:
            self._builder.start(tag, attributes)
        self._count_characters(len(tag) + sum(map(len, attributes.values())))

    def _end_element(self, _name: str) -> None:
        if self._is_building and self._path:
            element = self._builder.end(self._path[-1])
            if tuple(self._path) == self._record_path:
                self.records.append(element)
                self._is_building = False
        del self._path[-1:]

    def _add_text(self, text: str) -> None:
        if self._is_building:
            self._builder.data(text)
        self._count_characters(len(text))

    def _count_characters(self, count: int) -> None:
        self._record_size += count * self._is_building
        if self._record_size > MAX_ROW_CHARACTERS or len(self._path) > MAX_NESTING_DEPTH:
            raise InputError(
                _(
                    "{source} line {line}: an XML record is limited to {size:,} characters and {depth} levels.",
                    source=self._source,
                    line=self._parser.CurrentLineNumber,
                    size=MAX_ROW_CHARACTERS,
                    depth=MAX_NESTING_DEPTH,
                )
            )


def _iter_records(parser: _Parser, chunks: Iterable[str]) -> Iterator[dict[str, Any]]:
    for chunk in chain(chunks, [None]):
        parser.feed(chunk or "", is_final=chunk is None)
        yield from map(_convert_record, parser.records)
        parser.records.clear()


def _find_record_path(root: Element, source: str) -> _ElementPath:
    """Return the path of the repeated element that holds the most text."""
    sizes: Counter[_ElementPath] = Counter()
    repeated: set[_ElementPath] = set()
    structured: set[_ElementPath] = set()

    def measure_children(parent: Element, parent_path: _ElementPath) -> None:
        counts = Counter(child.tag for child in parent)
        for child in parent:
            if not parent_path or (child.tag not in _FORMATTING_TAGS and child.tag not in _FIELD_TAGS):
                path = (*parent_path, child.tag)
                sizes[path] += sum(map(len, child.itertext()))
                sizes[path] += sum(len(value) for node in child.iter() for value in node.attrib.values())
                if counts[child.tag] > 1 or child.tag in _RECORD_TAGS:
                    repeated.add(path)
                if len({node.tag for node in child} - _FORMATTING_TAGS) > 1 or child.tag in _RECORD_TAGS:
                    structured.add(path)
                measure_children(child, path)

    measure_children(root, ())
    # Short repeated values, such as one article's tags, are not records.
    candidates = [path for path in repeated if path in structured or sizes[path] > sizes[path[:1]] / 2]
    if not sizes:
        raise InputError(_("{source} has no XML records. Export its documents as CSV.", source=source))
    best = max(candidates or sizes, key=lambda path: (sizes[path], -len(path), path))
    for path in sorted(repeated & structured):
        if path != best and path[: len(best)] == best and sizes[path] > 0.8 * sizes[best]:
            raise InputError(
                _(
                    "{source} has <{inner}> records inside <{outer}> records, and either could be a document. "
                    "Export the documents as CSV or JSON Lines.",
                    source=source,
                    inner=path[-1],
                    outer=best[-1],
                )
            )
    return best


def _has_fields(element: Element) -> bool:
    has_own_text = (element.text or "").strip() or any((child.tail or "").strip() for child in element)
    return not has_own_text and any(child.tag not in _FORMATTING_TAGS for child in element)


def _convert_record(element: Element) -> dict[str, Any]:
    record: dict[str, Any] = {
        name: value for name, value in element.attrib.items() if not name.startswith("xmlns")
    }
    if not _has_fields(element):
        text = "".join(element.itertext()).strip()
        return record | {"text": text} if text else record
    values: dict[str, list[Any]] = {}
    for child in element:
        name = child.attrib.pop("name", child.tag) if child.tag in _FIELD_TAGS else child.tag
        if _has_fields(child):
            value: Any = _convert_record(child)
        else:  # Atom has values in attributes.
            value = "".join(child.itertext()).strip() or child.get("term") or child.get("href") or ""
        values.setdefault(name, []).append(value)
    return record | {name: items[0] if len(items) == 1 else items for name, items in values.items()}
