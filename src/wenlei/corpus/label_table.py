"""The label table (`--labels`): one validated row per class."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from wenlei.corpus.spellings import normalize_spelling, normalize_value
from wenlei.corpus.table import format_cell, quote_truncated
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _

COLUMNS = ("label", "id", "aliases", "parent", "keywords", "always", "description")
Records = list[tuple[int, dict[str, Any]]]  # (row number, cells by column)
_LIST_SEPARATOR = re.compile(r"[,，、|｜;；\n]")
# A comma stays in a number such as 1,000, but not in a list such as 2008,2009.
_PHRASE = re.compile(r"(?:(?<!\d)\d{1,3}(?:,\d{3})+(?!\d)|[^,，、|｜;；\n])+")


@dataclass(frozen=True)
class LabelTable:
    names: list[str]  # includes parents
    source: str
    ids: dict[str, str] = field(default_factory=dict)  # id -> class
    aliases: dict[str, str] = field(default_factory=dict)  # alias -> class
    parents: dict[str, str] = field(default_factory=dict)  # child -> parent
    keywords: dict[str, list[str]] = field(default_factory=dict)  # by class
    rules: dict[str, list[str]] = field(default_factory=dict)  # the `always` words, by class
    positions: dict[str, str] = field(default_factory=dict)  # row index -> class, if there are no ids
    unread_columns: list[str] = field(default_factory=list)
    descriptions: dict[str, str] = field(default_factory=dict)  # by class

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Estimators pickled by 0.1.0 hold tables without `descriptions`."""
        vars(self).update({"descriptions": {}} | state)

    @property
    def known_labels(self) -> tuple[str, ...]:
        return (*self.names, *self.aliases, *self.ids)


def build_label_table(records: Records, source: str) -> LabelTable:
    """Validate `records`, merging rows that name the same class."""
    table, registry = LabelTable([], source), _ClassRegistry()
    rows = []
    for number, row in records:
        if any(_split_cell(row.get(column)) for column in COLUMNS):
            location = _("Row {row} of {source}", row=number, source=source)
            rows.append((location, registry.add_class(row, location), row))
    table.names.extend(dict.fromkeys(name for _location, name, _row in rows))
    for location, name, row in rows:
        if identifier := _clean_cell(row.get("id")):
            table.ids[registry.add_alias(identifier, name, location)] = name
        for alias in _split_cell(row.get("aliases")):
            table.aliases[registry.add_alias(alias, name, location)] = name
        if description := _clean_cell(row.get("description")):
            table.descriptions[name] = f"{table.descriptions.get(name, '')} {description}".strip()
        for by_class, column in ((table.keywords, "keywords"), (table.rules, "always")):
            if words := _split_cell(row.get(column), _PHRASE.findall):
                by_class[name] = list(dict.fromkeys(by_class.get(name, []) + words))
    for location, name, row in rows:
        if parent := _clean_cell(row.get("parent")):
            add_parent(table.parents, name, registry.resolve_parent(parent, location), location)
    if not table.ids:
        table.positions.update({str(index): name for index, (_location, name, _row) in enumerate(rows)})
    unread = (key for _number, row in records for key in row if key not in COLUMNS and _clean_cell(row[key]))
    table.unread_columns.extend(filter(None, dict.fromkeys(map(str.strip, unread))))
    return table


def add_parent(parents: dict[str, str], child: str, parent: str, location: str) -> None:
    if parents.get(child, parent) != parent:
        raise InputError(
            _(
                "{location}: {child} has two parents, {first} and {second}. Keep one, or give each class its "
                "own name.",
                location=location,
                child=quote_truncated(child),
                first=quote_truncated(parents[child]),
                second=quote_truncated(parent),
            )
        )
    path = [child, parent]
    while path[-1] != child and path[-1] in parents:
        path.append(parents[path[-1]])
    if path[-1] == child:
        raise InputError(
            _(
                "{location}: the parents form a cycle, {cycle}. Remove one of them.",
                location=location,
                cycle=" → ".join(path),
            )
        )
    parents[child] = parent


class _ClassRegistry:
    """Maps each name, id and alias, in any spelling, to its class."""

    def __init__(self) -> None:
        self._classes: dict[str, str] = {}

    def add_class(self, row: Mapping[str, Any], location: str) -> str:
        name = _clean_cell(row.get("label"))
        if not name:
            raise InputError(_("{location} has no label (类别). Name its class.", location=location))
        if "\t" in name and len(row) == 1:
            raise InputError(
                _(
                    "{location} has several cells, so the table needs a header. Its columns are {columns}.",
                    location=location,
                    columns=list(COLUMNS),
                )
            )
        return self._classes.setdefault(normalize_spelling(name), name)

    def add_alias(self, alias: str, name: str, location: str) -> str:
        if (owner := self._classes.setdefault(normalize_spelling(alias), name)) != name:
            raise InputError(
                _(
                    "{location}: {label} stands for both {first} and {second}. An id or an alias belongs to one "
                    "class, and has no row of its own.",
                    location=location,
                    label=quote_truncated(alias),
                    first=quote_truncated(owner),
                    second=quote_truncated(name),
                )
            )
        return alias

    def resolve_parent(self, label: str, location: str) -> str:
        if name := self._classes.get(normalize_spelling(label)) or self._classes.get(normalize_value(label)):
            return name
        raise InputError(
            _(
                "{location}: the parent {parent} is not in the table. Give it a row, or correct its name.",
                location=location,
                parent=quote_truncated(label),
            )
        )


def _clean_cell(cell: Any) -> str:
    return format_cell(cell).replace("\u200b", "").strip()


def _split_cell(cell: Any, split: Callable[[str], list[str]] = _LIST_SEPARATOR.split) -> list[str]:
    items = cell if isinstance(cell, list | tuple | set) else split(format_cell(cell))
    return list(dict.fromkeys(filter(None, map(_clean_cell, items))))
