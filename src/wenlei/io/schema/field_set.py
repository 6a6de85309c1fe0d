"""Looking up a table's fields by name, number, role or synonym."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from wenlei.corpus.choices import OPTIONS, ChoiceNeeded, ChoiceOption
from wenlei.corpus.column_names import TEXT_ROLES, get_column_role, normalize_name
from wenlei.corpus.fields import Field
from wenlei.corpus.table import format_list
from wenlei.io.schema.field_samples import FieldSample, flatten_field
from wenlei.utils.i18n import _

_PAIR_SUFFIX = re.compile(r"[\s_-]?(?:\d|[一二])$|(?:[\s_-]|(?<=[^A-Z]))[AB]$|[\s_-][ab]$")


class FieldSet:
    """A table's fields. `free` holds those not yet claimed as text or labels."""

    def __init__(self, source: str, names: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
        self.source, self.rows = source, rows
        indices = {name: index for index, name in enumerate(names)}
        self.columns = [
            FieldSample(Field(name, index, status_column=indices.get(f"{name}.status")), rows)
            for index, name in enumerate(names)
        ]
        self.all = [sample for column in self.columns for sample in flatten_field(column, rows)]
        self.free = [sample for sample in self.all if sample.role not in ("predicted", "corrected")]

    def claim(self, *samples: FieldSample) -> None:
        fields = {sample.field for sample in samples}
        self.free = [sample for sample in self.free if sample.field not in fields]

    def make_choice_error(
        self, format_message: Callable[..., str], option: ChoiceOption, samples: Sequence[FieldSample] = ()
    ) -> ChoiceNeeded:
        """Offer `samples`, or all fields. `format_message` gets the keywords `source`, `columns`, `option`."""
        unique = {sample.field: sample for sample in samples or self.all}.values()
        name_counts = Counter(sample.name for sample in unique if sample.name)
        candidates = [
            replace(sample.candidate, name=str(sample.field.column + 1))
            if name_counts[sample.name] > 1
            else sample.candidate
            for sample in unique
        ]
        columns = format_list(map(str, candidates), 20)
        message = format_message(source=self.source, columns=columns, option=OPTIONS[option])
        return ChoiceNeeded(message, option, candidates)

    def find_field(self, name: str, option: ChoiceOption = "text_column") -> FieldSample | None:
        """Look up by exact name, normalised name, 1-based number or dotted path, in that order."""
        named = [sample for sample in (*self.columns, *self.all) if sample.name]
        for normalize in (str.strip, normalize_name):
            matches = [sample for sample in named if normalize(sample.name) == normalize(name)]
            if len(matches) > 1 and len({sample.field for sample in matches if sample.labels}) > 1:
                raise self.make_choice_error(
                    lambda **values: _(
                        "{source} has several columns called {name!r}: {columns}. Rename one, or give its number.",
                        name=name,
                        **values,
                    ),
                    option,
                    matches,
                )
            if matches:
                return (
                    max(matches, key=lambda sample: bool(sample.labels)) if len(matches) > 1 else matches[0]
                )
        if name.isdecimal():
            return self.columns[int(name) - 1] if 1 <= int(name) <= len(self.columns) else None
        parent_name, dot, key = name.rpartition(".")
        if dot and (parent := self.find_field(parent_name, option)):
            child = FieldSample(parent.field.get_child(key), self.rows)
            return child if any(cell not in (None, []) for cell in child.cells) else None
        return None

    def require_field(self, name: str, option: ChoiceOption) -> FieldSample:
        if sample := self.find_field(name, option):
            return sample
        raise self.make_choice_error(
            lambda **values: _(
                "{source} has no column {name!r}. {option} takes one of: {columns}.", name=name, **values
            ),
            option,
        )

    def require_unique_text(self, candidates: list[FieldSample]) -> list[FieldSample]:
        if len(candidates) > 1:
            raise self.make_choice_error(
                lambda **values: _(
                    "{source}: several columns could be the text: {columns}. Choose with {option}, "
                    "which can be repeated.",
                    **values,
                ),
                "text_column",
                candidates,
            )
        return candidates

    def _find_by_role(self, *roles: str) -> list[FieldSample]:
        """Return free text fields, preferring non-empty and then top-level ones."""
        matches = [
            sample for sample in self.free if sample.role in roles and (sample.texts or not sample.records)
        ]
        matches = [sample for sample in matches if sample.texts] or matches[:1]
        return [sample for sample in matches if not sample.is_nested] or matches

    def find_text_by_name(self) -> list[FieldSample]:
        """Return the title, if any, and the body or else the summary."""
        bodies = sorted(self._find_by_role("body", "text"), key=lambda sample: sample.role != "body")
        body = self.require_unique_text(bodies or self._find_by_role("summary"))
        if body:
            self.require_unique_text([*body, *(sample for sample in self.free if _are_pair(body[0], sample))])
        titles = [title for title in self._find_by_role("title") if not body or _are_siblings(title, body[0])]
        return self.require_unique_text(titles) + body

    def match_text_columns(self, names: Sequence[str]) -> list[FieldSample]:
        """Claim a model's text columns, each by name or by synonym."""
        text: list[FieldSample] = []
        for name in names:
            sample = self.find_field(name)
            matches = [sample] if sample else self._find_synonyms(name, len(names) == 1)
            if not matches:
                raise self.make_choice_error(
                    lambda name=name, **values: _(
                        "{source} has no column {name!r}, which the model was trained on. "
                        "Add it, or choose with {option} from: {columns}.",
                        name=name,
                        **values,
                    ),
                    "text_column",
                )
            text += matches
            self.claim(*matches)
        return text

    def _find_synonyms(self, name: str, is_only_column: bool) -> list[FieldSample]:
        key = name.rpartition(".")[2]
        if key != name and (sample := self.find_field(key)):
            return [sample]
        role = "text" if name.endswith(".user") else get_column_role(key)  # The user's turn in a chat.
        if role == "text" and is_only_column:  # A generic `text` also matches a title and a body.
            return self.find_text_by_name()
        roles: list[str] = [role] if role in TEXT_ROLES else []
        if role == "text":
            roles.append("body")
        elif role == "body" or is_only_column:
            roles.append("text")
        return self.require_unique_text(next(filter(None, map(self._find_by_role, roles)), []))


def _are_pair(first: FieldSample, second: FieldSample) -> bool:
    """Return whether `second` is another part of the text, as `text_b` is beside `text_a`."""
    stems = {normalize_name(_PAIR_SUFFIX.sub("", sample.name)) for sample in (first, second)}
    return first.name != second.name and len(stems) == 1 and second.word_count > 0


def _are_siblings(first: FieldSample, second: FieldSample) -> bool:
    parents = {field.path and (field.column, field.path[:-1]) for field in (first.field, second.field)}
    return len(parents) == 1
