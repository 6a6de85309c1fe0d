"""What an LLM is asked to decide: the classes, their descriptions, and the kind of answer."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from wenlei.corpus.label_table import LabelTable
from wenlei.corpus.labels import Labels
from wenlei.corpus.scale import parse_number
from wenlei.corpus.table import format_list
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _


@dataclass(frozen=True)
class LabellingTask:
    names: Sequence[str]  # The classes that an answer may name.
    multi_label: bool = False
    ordinal: bool = False
    descriptions: Mapping[str, str] = field(default_factory=dict)  # By class, parents included.
    keywords: Mapping[str, list[str]] = field(default_factory=dict)
    aliases: Mapping[str, str] = field(default_factory=dict)  # alias -> class
    parents: Mapping[str, str] = field(default_factory=dict)  # child -> parent
    examples: Sequence[tuple[str, Labels]] = ()

    @classmethod
    def from_label_table(
        cls, table: LabelTable, multi_label: bool, ordinal: bool = False, used_parents: Collection[str] = ()
    ) -> Self:
        """A parent can be an answer only if it is in `used_parents`."""
        groups = set(table.parents.values()).difference(used_parents)
        names = [name for name in table.names if name not in groups]
        keywords = {name: table.rules.get(name, []) + table.keywords.get(name, []) for name in table.names}
        if ordinal:
            names = _sort_levels(names, multi_label, table.source)
        return cls(names, multi_label, ordinal, table.descriptions, keywords, table.aliases, table.parents)


def _sort_levels(names: list[str], multi_label: bool, source: str) -> list[str]:
    if multi_label:
        raise InputError(
            _(
                "{ordinal} gives each document one score, so it excludes {separator}.",
                ordinal=Option("ordinal"),
                separator=Option("label_separator"),
            )
        )
    if invalid := [name for name in names if parse_number(name) is None]:
        raise InputError(
            _(
                "With {ordinal}, each class in {source} must be a number, not {names}. Put the words in the "
                "description column.",
                ordinal=Option("ordinal"),
                source=source,
                names=format_list(invalid),
            )
        )
    return sorted(names, key=float)
