"""The classes in force. Labels store class ids, so they follow a class through renames and merges."""

import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import orjson

from wenlei.corpus.label_table import LabelTable, build_label_table
from wenlei.corpus.spellings import normalize_spelling
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _

ClassIds = tuple[int, ...]
WORD_LIST_FIELDS = ("keywords", "always", "aliases")
TEXT_FIELDS = (*WORD_LIST_FIELDS, "description")


@dataclass(frozen=True)
class ClassDefinition:
    """A row of the label table. `parent` is a name, and the word lists are unsplit, as they were typed."""

    id: int
    name: str
    parent: str = ""
    keywords: str = ""
    always: str = ""
    aliases: str = ""
    description: str = ""


@dataclass(frozen=True, eq=False)
class Taxonomy:
    classes: dict[int, ClassDefinition]
    multi_label: bool
    current_ids: dict[int, int]  # Maps every id in the log to the class that it stands for, unless removed.

    @cached_property
    def ids(self) -> dict[str, int]:
        return {definition.name: definition.id for definition in self.classes.values()}

    @cached_property
    def parents(self) -> set[int]:
        return {self.ids[definition.parent] for definition in self.classes.values() if definition.parent}

    @cached_property
    def table(self) -> LabelTable:
        return build_label_table(list(enumerate(self.to_rows(), 1)), _("the label table"))

    @cached_property
    def version(self) -> int:
        """A checksum, by which a request names the classes that its page showed. 0 for a new directory."""
        if not self.classes and not self.multi_label:
            return 0
        return zlib.crc32(orjson.dumps([list(self.classes.values()), self.multi_label]))

    @cached_property
    def _ids_by_spelling(self) -> dict[str, int]:
        return {normalize_spelling(name): class_id for name, class_id in self.ids.items()}

    def find_id(self, name: str) -> int | None:
        """Return the class whose current name is any spelling of `name`."""
        return self._ids_by_spelling.get(normalize_spelling(name))

    def resolve_ids(self, class_ids: Iterable[int]) -> ClassIds:
        """Return the classes in force that `class_ids` stand for."""
        return tuple(sorted(self.classes.keys() & map(self.current_ids.get, class_ids)))

    def get_names(self, class_ids: Iterable[int]) -> list[str]:
        return [self.classes[class_id].name for class_id in self.resolve_ids(class_ids)]

    def get_class(self, class_id: int) -> ClassDefinition:
        if class_id not in self.classes:
            raise InputError(_("That class no longer exists. Choose another."))
        return self.classes[class_id]

    def to_rows(self) -> list[dict[str, Any]]:
        """Return the classes in the form that `label_table` takes."""
        return [
            {"label": definition.name} | {key: getattr(definition, key) for key in ("parent", *TEXT_FIELDS)}
            for definition in self.classes.values()
        ]


def clean_name(name: str) -> str:
    """Remove the characters that the label table drops or rejects, or that a text box cannot hold."""
    return re.sub(r"[\t\r\n]+", " ", name.replace("\u200b", "")).strip()


def split_aliases(aliases: str) -> list[str]:
    """Split as the label table does. No alias can be "|", which is a separator."""
    return list(build_label_table([(1, {"label": "|", "aliases": aliases})], "").aliases) if aliases else []
