"""Recognising a table that wenlei wrote, by the columns that it added. Each task has its own prefix."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

from wenlei.corpus.column_names import (
    CORRECTED_LABEL,
    LLM_LABEL,
    LLM_REASON,
    PREDICTED_CONFIDENCE,
    PREDICTED_LABEL,
    PREDICTED_REASON,
    PREDICTED_VALUE,
    SUGGESTED_LABEL,
    add_prefix,
    normalize_name,
)

OutputKind = Literal["predictions", "mistakes", "suspects", "annotations"]
_SUSPECT_COLUMNS = (SUGGESTED_LABEL, "label_support")
_DOCUMENT_COLUMNS = ("file", "row", "text", "label")  # Written by `evaluate -o`, without a prefix.
# Any one set suffices, since reviewers delete columns.
_SIGNATURES = (
    (CORRECTED_LABEL, PREDICTED_LABEL),
    (CORRECTED_LABEL, PREDICTED_CONFIDENCE),
    (CORRECTED_LABEL, PREDICTED_VALUE),
    (PREDICTED_VALUE, PREDICTED_REASON),
    (CORRECTED_LABEL, *_DOCUMENT_COLUMNS),
    (PREDICTED_LABEL, PREDICTED_CONFIDENCE, PREDICTED_REASON),
)
_OUTPUT_NAME = re.compile(
    r"(?:(.+)_)?(?:predicted_[a-z]+|(?:corrected|suggested|llm)_label|llm_reason|label_support|deciding_words)"
)


@dataclass(frozen=True)
class OutputColumns:
    """Indices of the columns that wenlei added for one task."""

    kind: OutputKind | None = None
    predicted: int | None = None
    corrected: int | None = None
    reserved: tuple[int, ...] = ()  # The output columns of every task, which are never inferred as data.
    other_prefixes: tuple[str, ...] = ()  # The table's other tasks. "" is the task without a prefix.
    llm: int | None = None

    @property
    def is_review_table(self) -> bool:
        return bool(self.kind or self.other_prefixes)

    @property
    def confirmable(self) -> int | None:
        """The column that a confirmation in `corrected_label` refers to: the later of `predicted` and `llm`."""
        return max((index for index in (self.predicted, self.llm) if index is not None), default=None)

    @classmethod
    def from_header(cls, header: Sequence[str], prefix: str | None = None) -> Self:
        # A user's column may have a similar name, so prefer the last one in snake case.
        indices = {normalize_name(name): index for index, name in enumerate(header)}
        indices |= {
            normalize_name(name): index for index, name in enumerate(header) if name.islower() and "_" in name
        }
        prefix = prefix or ""
        prefixes = {
            index: match[1] or ""
            for index, name in enumerate(header)
            if (match := _OUTPUT_NAME.fullmatch(name.strip()[:200]))
        }
        kinds = {task: _detect_kind(indices, task) for task in dict.fromkeys([prefix, *prefixes.values()])}
        corrected = indices.get(normalize_name(add_prefix(CORRECTED_LABEL, prefix)))
        return cls(
            kinds[prefix],
            indices.get(normalize_name(add_prefix(PREDICTED_LABEL, prefix))),
            corrected,
            tuple(index for index, task in prefixes.items() if kinds[task] or index == corrected),
            tuple(
                task
                for task, kind in kinds.items()
                if kind and normalize_name(task) != normalize_name(prefix)
            ),
            indices.get(normalize_name(add_prefix(LLM_LABEL, prefix))),
        )


def _detect_kind(indices: dict[str, int], prefix: str) -> OutputKind | None:
    def has_columns(*names: str) -> bool:
        return all(
            normalize_name(name if name in _DOCUMENT_COLUMNS else add_prefix(name, prefix)) in indices
            for name in names
        )

    if has_columns(*_SUSPECT_COLUMNS):
        return "suspects"
    if has_columns(LLM_LABEL, LLM_REASON) or has_columns(LLM_LABEL, CORRECTED_LABEL):
        return "annotations"
    if any(has_columns(*names) for names in _SIGNATURES):
        return "mistakes" if has_columns(*_DOCUMENT_COLUMNS) else "predictions"
    return None
