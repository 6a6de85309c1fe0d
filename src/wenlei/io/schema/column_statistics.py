"""Heuristics over a sample of a column's values."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from statistics import fmean

_CHINESE = re.compile("[\u3400-\u9fff]")
_WORD = re.compile(r"[^\W\d_a-zA-Z]|[a-zA-Z]+")
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")
_DATE_OR_LINK = re.compile(
    r"\d{2,4}[-/.年]\d\d?[-/.月]\d|\d\d?月\d\d?日|\d\d?/\d\d?/\d\d|\d\d?:\d\d|https?://|www\."
)
_FRACTION = re.compile(r"\.\d*[1-9]")
_CODE = re.compile(r"[!-~]*\d[!-~]*")
SMALL_SAMPLE_ROWS = 30  # In fewer rows, labels need not repeat.


def get_column_values(rows: Sequence[Sequence[str]], index: int) -> list[str]:
    """Return the non-empty values. A negative `index` counts from each row's end."""
    return [value for row in rows if index < len(row) and (value := row[index].strip())]


def _match_most(match: Callable[[str], object], values: list[str]) -> bool:
    return sum(bool(match(value)) for value in values) > 0.9 * len(values)


def are_numbers(values: list[str]) -> bool:
    return _match_most(_NUMBER.fullmatch, values)


def are_measurements(values: list[str]) -> bool:
    """Distinguish continuous values, such as prices, from class ids."""
    return are_numbers(values) and len(set(filter(_FRACTION.search, values))) > 10


def are_dates_or_links(values: list[str]) -> bool:
    return _match_most(_DATE_OR_LINK.match, values)


def are_codes(values: list[str]) -> bool:
    """Return whether the values are numbers, ids, dates or links."""
    return _match_most(lambda value: _CODE.fullmatch(value[:200]), values) or are_dates_or_links(values)


def are_chinese(values: list[str]) -> bool:
    return _match_most(_CHINESE.search, values)


def compute_mean_word_count(values: list[str]) -> float:
    """Count each Chinese character as a word, and codes as none."""
    if not values or are_codes(values):
        return 0
    return fmean(len(_WORD.findall(value[:300])) for value in values[:100])


def are_short(values: list[str], max_mean_length: int) -> bool:
    return bool(values) and fmean(map(len, values)) <= max_mean_length


def are_repetitive(values: list[str]) -> bool:
    return are_short(values, 60) and len(set(values)) <= 0.8 * len(values)


def are_varied(values: list[str]) -> bool:
    """Return whether at least two values differ from the mode."""
    return len(values) - max(Counter(values).values(), default=0) > 1


def are_labels_or_codes(values: list[str]) -> bool:
    return (
        are_repetitive(values)
        or are_codes(values)
        or (len(values) < SMALL_SAMPLE_ROWS and are_short(values, 4))
    )
