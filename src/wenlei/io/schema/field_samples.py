"""A field's first cells, and the evidence that they and its name give about its role."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from wenlei.corpus import nested
from wenlei.corpus.choices import Candidate
from wenlei.corpus.column_names import TEXT_ROLES, Role, get_column_role, get_role_hint
from wenlei.corpus.fields import Field, extract_text
from wenlei.corpus.labels import NAME_KEYS, InvalidLabelError, LabelParser, Labels, detect_matrix_width
from wenlei.files.decoding import replace_invalid_bytes
from wenlei.io.schema.column_statistics import are_repetitive, compute_mean_word_count

MIN_PROSE_WORDS = 6  # Shorter values are names rather than titles.
_ANNOTATION_KEYS = {"annotations", "completions", "responses"}
_CHAT_ROLES: dict[str, Role] = {"user": "text", "assistant": "label", "system": "other"}
_TURN_KEYS = ("role", "content", "from", "value")
_MAX_KEYS = 60
_MAX_DEPTH = 5


class FieldSample:
    def __init__(self, field: Field, rows: Sequence[Sequence[Any]]) -> None:
        self.field, self.name, self.cells = field, field.name, field.extract_cells(rows)
        keys = field.flag_value.split(".")
        self.role: Role | None = get_column_role(self.name) or get_column_role(keys[-1])
        self.hint = None if get_column_role(self.name) else get_role_hint(field.flag_value)
        if self.hint == "other" and len(keys) > 1:  # Such as `predictions.label`.
            self.role = "other"
        elif keys[-1] == "responses" and len(keys) > 1:
            self.role = "label"
        self.is_nested, self.is_chat_turn = bool(field.path), False

    @cached_property
    def texts(self) -> list[str]:
        return [text for cell in self.cells if (text := (extract_text(cell) or "").strip())]

    @cached_property
    def label_lists(self) -> list[Labels]:
        """The labels of each cell, or [] if most cells fail to parse."""
        parse, label_lists, error_count = LabelParser(None), [], 0
        for cell in self.cells:
            try:
                label_lists.append(parse(cell))
            except InvalidLabelError:
                label_lists.append(())
                error_count += 1
        return label_lists if error_count <= len(label_lists) / 2 else []

    @cached_property
    def labels(self) -> list[str]:
        return [label for labels in self.label_lists for label in labels]

    @cached_property
    def records(self) -> list[dict[Any, Any]]:
        """The dicts in the cells, or [] unless they outnumber the scalars."""
        may_be_serialized = self.role not in TEXT_ROLES  # A text that is valid JSON stays a text.
        records, scalar_count = [], 0
        for cell in self.cells:
            if type(cell) is str and not (may_be_serialized and cell.startswith(("{", "[{"))):
                scalar_count += bool(cell)
                continue
            for item in nested.iter_leaves(nested.parse_serialized_cell(cell)):
                if isinstance(item, dict):
                    records.append(item)
                else:
                    scalar_count += 1
        return records if len(records) > scalar_count else []

    @cached_property
    def word_count(self) -> float:
        return 0 if self.records else compute_mean_word_count(self.texts)

    @property
    def is_prose(self) -> bool:
        return self.word_count >= MIN_PROSE_WORDS and not are_repetitive(self.texts)

    @cached_property
    def has_several_per_row(self) -> bool:
        has_lists = bool(self.label_lists) and all(len(labels) > 1 for labels in self.label_lists)
        return has_lists and not detect_matrix_width(self.cells)

    @property
    def is_option_list(self) -> bool:
        """Whether every row has the same several values, in any order."""
        return (
            self.has_several_per_row
            and len(self.cells) > 2
            and len(set(map(frozenset, self.label_lists))) == 1
        )

    @property
    def has_unknown_role(self) -> bool:
        return not self.role and self.hint != "other"

    @property
    def candidate(self) -> Candidate:
        example = next(iter(self.texts or self.labels), "")[:100]
        return Candidate(self.field.flag_value, replace_invalid_bytes(example))


def flatten_field(sample: FieldSample, rows: Sequence[Sequence[Any]]) -> Iterator[FieldSample]:
    """Yield the field, or its nested fields if it holds records other than labels."""
    field = sample.field
    if not sample.records or len(field.path) == _MAX_DEPTH or sample.role == "predicted":
        yield sample
    elif _has_label_records(sample):
        if sample.role != "other" and _ANNOTATION_KEYS.intersection(field.flag_value.split(".")):
            sample.role, sample.is_nested = "label", False  # An annotation tool's question.
        yield sample
    else:
        keys = dict.fromkeys(key for record in sample.records for key in nested.list_child_keys(record))
        speakers = dict.fromkeys(filter(None, map(nested.get_chat_role, sample.records)))
        if speakers:  # A chat's turns are keyed by speaker. Others, such as a tool's, are ignored.
            keys = speakers | dict.fromkeys(key for key in keys if key not in _TURN_KEYS)
        for key in list(keys)[: _MAX_KEYS >> len(field.path)]:
            child = FieldSample(field.get_child(key), rows)
            if key in speakers:
                child.role, child.is_chat_turn = _CHAT_ROLES[key], True
            elif sample.role in ("label", "topic", "other") and not child.role:
                child.role = sample.role
            yield from flatten_field(child, rows)


def _has_label_records(sample: FieldSample) -> bool:
    has_label_name = sample.role in ("label", "topic")
    count = sum(
        (nested.is_choice(record) and "from_name" not in record)
        or (nested.is_class_scores(record) and (has_label_name or len(record) > 1) and "id" not in record)
        or (has_label_name and any(isinstance(record.get(key), str) for key in NAME_KEYS))
        for record in sample.records
    )
    return count > 0.9 * len(sample.records)
