"""Workbook XML helpers that preserve prefixes and namespace declarations."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from html import escape
from typing import Any, Self
from xml.etree.ElementTree import Element, TreeBuilder, tostring
from xml.parsers import expat

from wenlei.io.writers.xlsx import EXCEL_COLUMNS, EXCEL_ROWS

MAX_MARKUP_BYTES = 64 * 2**20  # Limit on XML kept in memory: everything except cell data.
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


class NotEditableError(Exception):
    """The workbook cannot be edited."""


def parse_xml(data: bytes) -> Element:
    """Parse without renaming prefixes as ElementTree does: Excel rejects a dangling `mc:Ignorable`."""
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    parser.Parse(data, True)
    return builder.close()


def serialise_xml(root: Element) -> bytes:
    return b'<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n' + tostring(root, "utf-8")


def get_local_name(qualified: str) -> str:
    return qualified.rpartition(":")[2]


def get_prefix(element: Element) -> str:
    return element.tag.removesuffix(get_local_name(element.tag))


def find_children(parent: Element | None, name: str) -> list[Element]:
    return [] if parent is None else [element for element in parent if get_local_name(element.tag) == name]


def find_child(parent: Element | None, name: str) -> Element | None:
    return next(iter(find_children(parent, name)), None)


def append_child(parent: Element, tag: str, /, **attributes: Any) -> Element:
    element = Element(get_prefix(parent) + tag, {key: str(value) for key, value in attributes.items()})
    parent.append(element)
    if "count" in parent.attrib:
        parent.set("count", str(len(parent)))
    return element


def ensure_child(parent: Element, name: str, order: Sequence[str]) -> Element:
    """Return child `name`, inserting it if missing in the schema `order` that Excel requires."""
    element = find_child(parent, name)
    if element is None:
        preceding = order[: order.index(name)]
        indices = [index for index, child in enumerate(parent, 1) if get_local_name(child.tag) in preceding]
        element = Element(get_prefix(parent) + name)
        parent.insert(max(indices, default=0), element)
    return element


def build_cell_xml(reference: str, value: float | str | None, style: str | None, prefix: str) -> bytes:
    """Strings are written inline, so they are never evaluated as formulas."""
    start = f'<{prefix}c r="{reference}"' + (f' s="{style}"' if style else "")
    if value is None or value == "":
        return f"{start}/>".encode()
    if not isinstance(value, str):
        return f"{start}><{prefix}v>{value!r}</{prefix}v></{prefix}c>".encode()
    text = escape(_NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", value), quote=False)
    string = f'<{prefix}is><{prefix}t xml:space="preserve">{text}</{prefix}t></{prefix}is>'
    return f'{start} t="inlineStr">{string}</{prefix}c>'.encode()


@lru_cache(1024)
def parse_column(letters: str) -> int:
    index = 0
    for letter in letters.upper():
        index = index * 26 + ord(letter) - ord("A") + 1
    return index - 1


def format_column(index: int) -> str:
    higher, last = divmod(index, 26)
    return (format_column(higher - 1) if higher else "") + chr(ord("A") + last)


@dataclass(frozen=True)
class CellRange:
    """An inclusive cell range. Rows are 1-based, and columns 0-based."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def parse(cls, reference: str) -> Self:
        corners = [corner.replace("$", "") for corner in reference.split(":")]
        first, last = (corner.rstrip("0123456789") for corner in (corners[0], corners[-1]))
        return cls(
            int(corners[0].removeprefix(first) or 1),
            parse_column(first or "A"),
            int(corners[-1].removeprefix(last) or EXCEL_ROWS),
            parse_column(last) if last else EXCEL_COLUMNS - 1,
        )

    def shares_rows(self, other: "CellRange") -> bool:
        return self.top <= other.bottom and other.top <= self.bottom

    def overlaps(self, other: "CellRange") -> bool:
        return self.shares_rows(other) and self.left <= other.right and other.left <= self.right

    def __str__(self) -> str:
        return self.absolute.replace("$", "")

    @property
    def absolute(self) -> str:
        return f"${format_column(self.left)}${self.top}:${format_column(self.right)}${self.bottom}"


def parse_ref(element: Element) -> CellRange:
    return CellRange.parse(element.attrib["ref"])
