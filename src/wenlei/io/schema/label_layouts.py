"""Combining several label columns: a 0/1 matrix, hierarchy levels, or one label per column."""

from collections.abc import Sequence
from itertools import combinations, pairwise
from typing import Any, Literal

from wenlei.corpus.choices import LABEL_COLUMN
from wenlei.corpus.fields import Field
from wenlei.corpus.labels import InvalidLabelError, LabelParser, Labels, classify_empty_row
from wenlei.corpus.nested import parse_boolean
from wenlei.corpus.table import format_cell, quote_truncated
from wenlei.io.schema.field_samples import FieldSample
from wenlei.utils.i18n import _

Layout = Literal["single", "matrix", "levels", "multi_label"]


def is_boolean_column(sample: FieldSample) -> bool:
    """Tolerate 2% invalid cells, which the parser later reports by row."""
    return sum(parse_boolean(cell) is None for cell in sample.cells) <= len(sample.cells) / 50


def infer_layout(columns: Sequence[FieldSample]) -> Layout | None:
    if len(columns) <= 1:
        return "single"
    if all(map(is_boolean_column, columns)):
        return "matrix"
    classes = [set(column.labels) for column in columns if column.labels]
    overlapping = {
        index
        for (left_index, left), (right_index, right) in combinations(enumerate(classes), 2)
        if len(left & right) >= min(len(left), len(right)) / 2
        for index in (left_index, right_index)
    }
    if len(overlapping) == len(classes) or len(classes) == 1:
        return "multi_label"
    for upper, lower in pairwise(columns):
        pairs = {pair for pair in zip(upper.label_lists, lower.label_lists, strict=False) if all(pair)}
        if not pairs or len(pairs) > len({child for _, child in pairs}):
            return None
    return "levels"


class MultiColumnParser:
    """Parses one row's label cells, and validates them against the layout."""

    def __init__(self, fields: Sequence[Field], layout: Layout, parsers: Sequence[LabelParser]) -> None:
        self._layout, self._parsers = layout, parsers
        self._names = [field.path[-1] if field.path else field.flag_value for field in fields]
        self._parents: dict[tuple[int, Labels], Labels] = {}

    @property
    def parents(self) -> dict[str, str]:
        """The parent of each class seen so far."""
        pairs = ((child, parent[0]) for (_, children), parent in self._parents.items() for child in children)
        return {child: parent for child, parent in pairs if child != parent}

    def __call__(self, cells: Sequence[Any]) -> Labels:
        if self._layout == "matrix":
            pairs = zip(self._names, cells, strict=True)
            return tuple(name for name, cell in pairs if _is_set(name, cell)) or classify_empty_row(cells)
        label_lists = [parse(cell) for parse, cell in zip(self._parsers, cells, strict=True)]
        if self._layout == "multi_label":
            return tuple(dict.fromkeys(label for labels in label_lists for label in labels))
        for level, (parent, child) in enumerate(pairwise(label_lists)):
            if parent and child and self._parents.setdefault((level, child), parent) != parent:
                raise InvalidLabelError(
                    _(
                        "The label columns are levels, but {child} lies under {parent} here and under {other} "
                        "above. Correct it, or name one column with {label_column}.",
                        child=quote_truncated(child[0]),
                        parent=quote_truncated(parent[0]),
                        other=quote_truncated(self._parents[level, child][0]),
                        label_column=LABEL_COLUMN,
                    )
                )
        return next(filter(None, reversed(label_lists)), ())


def _is_set(name: str, cell: Any) -> bool:
    value = parse_boolean(cell)
    if value is None:
        raise InvalidLabelError(
            _(
                "The column {name} holds 0 and 1, but {cell} here. Correct it.",
                name=quote_truncated(name),
                cell=quote_truncated(format_cell(cell)),
            )
        )
    return value
