"""Read options, from the user or from a model's training schema."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, Protocol, Self

from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _

_PREFIX = re.compile(r"[^\W_][\w-]{0,39}")


class Purpose(Enum):
    TRAIN = "train"  # Labels are required.
    SCORE = "score"  # Labels are required, and are matched to `ReadOptions.known_classes`.
    PREDICT = "predict"  # Labels are ignored, and every row is kept.
    INSPECT = "inspect"  # As TRAIN, but labels are optional.

    @property
    def needs_labels(self) -> bool:
        return self in (Purpose.TRAIN, Purpose.SCORE)

    @property
    def reads_llm_labels(self) -> bool:
        """Models are scored on people's labels only."""
        return self in (Purpose.TRAIN, Purpose.INSPECT)

    def with_optional_labels(self) -> "Purpose":
        return Purpose.INSPECT if self.needs_labels else self


class TrainedModel(Protocol):
    """The classifier attributes that describe its training data."""

    @property
    def known_labels(self) -> list[str]: ...
    @property
    def text_columns(self) -> tuple[str, ...]: ...
    @property
    def label_column(self) -> str | None: ...
    @property
    def label_separator(self) -> str | None: ...
    @property
    def time_column(self) -> str | None: ...
    @property
    def scale(self) -> object: ...


def coerce_names(value: Any) -> tuple[str, ...]:
    """Convert to a tuple of strings, treating a string as one name."""
    if not value:
        return ()
    return (str(value),) if isinstance(value, str | int) else tuple(map(str, value))


def _validate_prefix(prefix: Any) -> str | None:
    if prefix in (None, ""):
        return None
    if not isinstance(prefix, str) or not _PREFIX.fullmatch(prefix):
        raise InputError(
            _(
                "{option} must be a name of up to 40 letters, digits, _ and -, such as topic, not {value!r}.",
                option=Option("prefix"),
                value=prefix,
            )
        )
    return prefix.rstrip("_")


@dataclass(frozen=True)
class TrainingSchema:
    """The labels and columns of a model's training data. Explicit options override it."""

    labels: tuple[str, ...] = ()
    text_columns: tuple[str, ...] = ()
    label_column: str | None = None
    label_separator: str | None = None
    time_column: str | None = None
    ordinal: bool = False

    @classmethod
    def from_model(cls, model: TrainedModel) -> Self:
        return cls(
            tuple(model.known_labels),
            tuple(model.text_columns),
            model.label_column,
            model.label_separator,
            model.time_column,
            bool(model.scale),
        )


@dataclass(frozen=True)
class ReadOptions:
    """Unset options are inferred per file. A column is a name or a 1-based number."""

    encoding: str | None = None
    delimiter: str | None = None
    sheets: tuple[str, ...] = ()
    text_columns: tuple[str, ...] = ()
    label_column: str | Sequence[str] | None = None
    label_separator: str | None = None  # "" keeps labels that look joined unsplit.
    classes: tuple[str, ...] = ()
    per_class: int | None = None
    seed: int = 0
    training_schema: TrainingSchema | None = None
    prefix: str | None = None  # Selects one task's prediction and correction columns.
    time_column: str | None = None
    ordinal: bool = False  # The labels are numbers on a scale, so they need not repeat.

    def __post_init__(self) -> None:
        for field in ("sheets", "text_columns", "classes"):
            object.__setattr__(self, field, coerce_names(getattr(self, field)))
        object.__setattr__(self, "prefix", _validate_prefix(self.prefix))
        object.__setattr__(self, "time_column", str(self.time_column) if self.time_column else None)

    @property
    def label_columns(self) -> tuple[str, ...]:
        return coerce_names(self.label_column)

    @property
    def known_classes(self) -> tuple[str, ...]:
        return self.training_schema.labels if self.training_schema else ()

    @property
    def expects_numbers(self) -> bool:
        return self.ordinal or bool(self.training_schema and self.training_schema.ordinal)

    @property
    def effective_label_separator(self) -> str | None:
        if self.label_separator is None and self.training_schema:
            return self.training_schema.label_separator
        return self.label_separator

    def keeps_blank_lines(self, purpose: Purpose) -> bool:
        """Return whether a model's predictions must align with the input lines."""
        return purpose is Purpose.PREDICT and self.training_schema is not None


def split_names(names: str) -> list[str]:
    """Split `A,B,..` at ASCII or full-width commas."""
    return [name.strip() for name in names.replace("，", ",").split(",") if name.strip()]
