"""Fields: a table's columns, and the values nested in them, addressed by dotted paths."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from wenlei.corpus.nested import Votes, get_nested_value, is_unsubmitted, iter_leaves, parse_serialized_cell
from wenlei.corpus.table import format_cell


@dataclass(frozen=True)
class Field:
    name: str  # Empty if the table has no header.
    column: int
    path: tuple[str, ...] = ()
    status_column: int | None = None  # In Argilla's flat exports, it marks the submitted responses.

    @property
    def flag_value(self) -> str:
        return self.name or ".".join((str(self.column + 1), *self.path))

    def get_child(self, key: str) -> "Field":
        return Field(self.name and f"{self.name}.{key}", self.column, (*self.path, key))

    def extract_cells(self, rows: Sequence[Sequence[Any]]) -> list[Any]:
        column = self.column
        if self.path:
            return [get_nested_value(parse_serialized_cell(row[column]), self.path) for row in rows]
        if self.name.endswith(".responses"):
            return list(map(self._extract_votes, rows))
        return [row[column] for row in rows]

    def _extract_votes(self, row: Sequence[Any]) -> Any:
        votes, index = parse_serialized_cell(row[self.column]), self.status_column
        statuses = parse_serialized_cell(row[index]) if index is not None and index < len(row) else None
        if not isinstance(votes, list):
            return votes
        if not isinstance(statuses, list) or len(statuses) != len(votes):
            return Votes(votes)
        return Votes(vote for vote, status in zip(votes, statuses, strict=True) if not is_unsubmitted(status))


def extract_text(cell: Any) -> str | None:
    """Return the cell as text, or None for nested or binary data."""
    if isinstance(cell, list):  # Tokens or paragraphs.
        parts = list(iter_leaves(cell))
        return " ".join(parts) if all(isinstance(part, str) for part in parts) else None
    return None if isinstance(cell, dict | bytes) else format_cell(cell)
