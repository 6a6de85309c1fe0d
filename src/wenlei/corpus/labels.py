"""Parsing label cells into tuples of labels."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from wenlei.corpus import nested
from wenlei.corpus.choices import LABEL_COLUMN
from wenlei.corpus.nested import Votes, parse_boolean, parse_serialized_cell
from wenlei.corpus.table import format_cell, format_list, quote_truncated
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _

FASTTEXT_PREFIX = "__label__"
LEVEL_SEPARATOR = "##"  # As in PaddleNLP: parent##child.
PATH_SEPARATOR = "\0\0"  # Ends each name of a taxonomy path, until all classes are known.
NAME_KEYS = ("label", "name")
_FORMULA_ESCAPE = re.compile(r"^'(?=[-=+@])")
# A failed formula leaves these in a CSV export, and an empty cell in a workbook.
_FORMULA_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"}
_UNBRACKETED_BITS = re.compile(r"[01]([ ,;|\t]+[01]){2,}")
_MAX_DEPTH = 12
Labels = tuple[str, ...]


class _EmptyLabels(tuple[str, ...]):
    """An empty sentinel, compared by identity."""


DISPUTED = _EmptyLabels()  # The annotators' votes are tied.
NONE_APPLIES = _EmptyLabels()  # Every class is marked 0.


class InvalidLabelError(InputError):
    """A cell does not hold labels."""

    def with_location(self, location: str) -> InputError:
        return InputError(_("{location}: {message}", location=location, message=self.message))


def is_multi_label(label_lists: Iterable[Labels]) -> bool:
    return any(len(labels) > 1 for labels in set(label_lists))


def _parse_matrix_row(cell: Any) -> list[bool | None] | None:
    """Return the cell's booleans, or None unless it is a list of them."""
    if isinstance(cell, str):
        cell = cell.strip()
        cell = re.findall("[01]", cell) if _UNBRACKETED_BITS.fullmatch(cell) else parse_serialized_cell(cell)
    row = list(map(parse_boolean, cell)) if type(cell) is list else []
    return row if row and None not in row else None


def detect_matrix_width(cells: Iterable[Any]) -> int | None:
    """Return the class count if the cells are rows of a 0/1 label matrix."""
    widths, mismatch_count = [], 0
    for cell in cells:
        if row := _parse_matrix_row(cell):
            widths.append(len(row))
        elif cell not in (None, "", [], "[]"):
            mismatch_count += 1
            if mismatch_count > 10 + len(widths):
                return None
    if len(widths) <= mismatch_count:
        return None
    width = Counter(widths).most_common(1)[0][0]
    # Beside [0] and [1], [0, 1] is a list of two class ids.
    return width if width > 2 or min(widths) == 2 else None


class LabelParser:
    """`names` names the class ids 0, 1, ... If `width` is set, cells are rows of a label matrix.

    A taxonomy path gives its last name or, with `keeps_paths`, all its names, each followed by PATH_SEPARATOR.
    """

    def __init__(
        self,
        separator: str | None,
        names: Sequence[str] = (),
        width: int | None = None,
        keeps_paths: bool = False,
    ) -> None:
        self._separator, self._width, self._keeps_paths = separator, width, keeps_paths
        self._names = {str(index): name for index, name in enumerate(names)}
        self._cache: dict[str, Labels] = {}

    def __call__(self, cell: Any) -> Labels:
        if not isinstance(cell, str):
            return self._parse_cell(cell)
        labels = self._cache.get(cell)
        if labels is None:
            if len(self._cache) > 10_000:  # Bounds memory if the column holds ids.
                self._cache.clear()
            labels = self._cache[cell] = self._parse_cell(cell)
        return labels

    def _parse_cell(self, cell: Any) -> Labels:
        labels = self._parse_positions(cell) if self._width else self._parse_value(cell, 0)
        if not labels and isinstance(cell, dict):
            return classify_empty_row(cell.values())
        if not self._names or not labels:
            return labels
        # Where ids have names, a negative id marks an unlabelled document.
        return tuple(self._names.get(label, label) for label in labels if not re.fullmatch(r"-\d+", label))

    def _parse_positions(self, cell: Any) -> Labels:
        row = _parse_matrix_row(cell)
        if row and len(row) == self._width:
            return tuple(str(index) for index, is_set in enumerate(row) if is_set) or NONE_APPLIES
        if self._parse_value(cell, 0):
            raise InvalidLabelError(
                _(
                    "The labels are lists of {width} zeros and ones, but this one is {cell}. Correct it.",
                    width=self._width,
                    cell=quote_truncated(format_cell(cell)),
                )
            )
        return ()

    def _parse_value(self, value: Any, depth: int) -> Labels:
        if depth > _MAX_DEPTH or isinstance(value, bytes):
            raise InvalidLabelError(
                _(
                    "This label is binary or deeply nested data. Check {label_column}.",
                    label_column=LABEL_COLUMN,
                )
            )
        if isinstance(value, dict):
            return self._parse_record(value, depth + 1)
        if isinstance(value, list):
            return self._parse_list(value, depth + 1)
        text = _FORMULA_ESCAPE.sub("", format_cell(value).strip().strip("\0"))
        if text in _FORMULA_ERRORS:
            return ()
        may_be_serialized = not depth and (self._separator != "" or re.search("['\"]", text))
        if may_be_serialized and not isinstance(parsed := parse_serialized_cell(text), str):
            return self._parse_value(parsed, depth + 1)
        separator = FASTTEXT_PREFIX if text.startswith(FASTTEXT_PREFIX) else self._separator
        parts = text.split(separator) if separator else [text]
        return tuple(dict.fromkeys(filter(None, (part.strip().strip("\ufeff\u200b") for part in parts))))

    def _parse_list(self, items: list[Any], depth: int) -> Labels:
        if len(items) == 1 and type(items[0]) is str:
            return self._parse_value(items[0], depth)
        if not isinstance(items, Votes) and depth < 3:
            items = nested.collect_annotations(items, lambda item: item)
        if isinstance(items, Votes):
            return _select_majority([self._parse_value(vote, depth + 2) for vote in items])
        if _are_scores_or_span(items):
            raise InvalidLabelError(
                _(
                    "{items} holds scores or a span of text, and not a document's labels. Name the column of "
                    "labels with {label_column}.",
                    items=quote_truncated(format_cell(items)),
                    label_column=LABEL_COLUMN,
                )
            )
        label_lists = [self._parse_value(item, depth) for item in items]
        if label_lists and all(labels is DISPUTED for labels in label_lists):
            return DISPUTED
        return tuple(dict.fromkeys(label for labels in label_lists for label in labels))

    def _format_path(self, path: list[Any]) -> str:
        names = [name for item in path if (name := format_cell(item).strip())]
        return "".join([name + PATH_SEPARATOR for name in names] if self._keeps_paths else names[-1:])

    def _parse_record(self, record: dict[Any, Any], depth: int) -> Labels:
        if "from_name" in record and "value" in record:
            return self._parse_value(record["value"], depth)
        if nested.is_choice(record):
            if "label" in record:
                return self._parse_value(record["label"], depth) if _is_positive(record["value"]) else ()
            key = next(key for key in ("value", *nested.CHOICE_KEYS) if key in record)
            value = record[key]
            if key == "taxonomy" and isinstance(value, list):  # Paths from the root to a class.
                paths = (path if isinstance(path, list) else [path] for path in value)
                return tuple(dict.fromkeys(filter(None, map(self._format_path, paths))))
            return self._parse_value(value, depth)
        for key in NAME_KEYS:
            if isinstance(record.get(key), str) and not record.keys() & {"start", "start_offset"}:
                return self._parse_value(record[key], depth) if _is_positive(record.get("score", 1)) else ()
        if nested.is_class_scores(record):
            labels = tuple(str(name).strip() for name, score in record.items() if _is_positive(score))
            return labels or classify_empty_row(record.values())
        raise InvalidLabelError(
            _(
                "This label is a record with the keys {record}. Name the one that holds the class with "
                '{label_column} and a dot, as in "meta.topic".',
                record=format_list(map(str, record)),
                label_column=LABEL_COLUMN,
            )
        )


def classify_empty_row(cells: Collection[Any]) -> Labels:
    """Return NONE_APPLIES if every matrix cell is 0, else (): a blank cell means unlabelled."""
    is_all_zero = cells and all(format_cell(cell).strip() and parse_boolean(cell) is False for cell in cells)
    return NONE_APPLIES if is_all_zero else ()


def _is_positive(score: Any) -> bool:
    return score >= 0.5 if isinstance(score, int | float) else bool(parse_boolean(score))


def _are_scores_or_span(items: list[Any]) -> bool:
    return [type(item) for item in items] == [int, int, str] or (
        len(items) > 1
        and all(re.fullmatch(r"0\.?\d*|1\.?0*", str(item)) for item in items)
        and any(re.match(r"0\.0*[1-9]", str(item)) for item in items)
    )


def _select_majority(votes: list[Labels]) -> Labels:
    ranked = Counter(frozenset(labels) for labels in votes if labels).most_common(2)
    if not ranked:
        return ()
    if len(ranked) == 2 and ranked[0][1] == ranked[1][1]:
        return DISPUTED
    return next(labels for labels in votes if frozenset(labels) == ranked[0][0])
