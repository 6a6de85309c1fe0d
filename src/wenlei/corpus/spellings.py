"""Merging equivalent spellings of a label."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any

from wenlei.corpus.labels import Labels
from wenlei.corpus.table import format_list
from wenlei.utils.i18n import _

_HALF_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | dict.fromkeys(
    (0x3000, 0xA0), ord(" ")
)
_INTEGER_FLOAT = re.compile(r"([-+]?[0-9]+)\.0*")
_EXPONENT = re.compile(r"-?[0-9](\.[0-9]+)?[eE][-+]0[0-9]")  # NumPy's default format.
_NUMBER = re.compile(r"(?:\+|(-))?0*([0-9]+)(?:(\.[0-9]*[1-9])0*)?")


@cache
def _load_simplifier() -> Any:
    from opencc import OpenCC

    return OpenCC("t2s")


@lru_cache(maxsize=2**14)
def normalize_spelling(label: str) -> str:
    """Map 1.0 and 1, ＩＴ and IT, 體育 and 体育, or TRUE and true to one key."""
    key = unicodedata.normalize("NFC", label).translate(_HALF_WIDTH)
    if not key.isascii() and key.isprintable():
        key = _load_simplifier().convert(key)
    if key.lower() in ("true", "false"):
        return key.lower()
    if _EXPONENT.fullmatch(key):
        key = str(float(key))
    return match[1] if (match := _INTEGER_FLOAT.fullmatch(key)) else key


def normalize_value(label: str) -> str:
    """Also map 01 and 1, or 1.10 and 1.1, to one key, as spreadsheets do. Codes may differ this way."""
    key = normalize_spelling(label)
    return "".join(filter(None, number.groups())) if (number := _NUMBER.fullmatch(key)) else key


def count_labels(label_lists: Iterable[Labels]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for labels, count in Counter(label_lists).items():
        for label in labels:
            counts[label] += count
    return counts


def merge_spellings(columns: Sequence[Counter[str]], known: Collection[str] = ()) -> dict[str, str]:
    """Map each variant to its canonical spelling: the `known` one, or else the most frequent."""
    fixed, totals = set(known), Counter[str]()
    for column in columns:
        totals.update(column)
    # Numbers that one column spells in two ways are codes, and are never merged.
    codes: set[str] = set()
    for labels in (*columns, fixed):
        values = {normalize_spelling(label): normalize_value(label) for label in labels}.values()
        codes.update(value for value, count in Counter(values).items() if count > 1)
    groups: dict[tuple[str, str], list[str]] = {}
    for label in totals.keys() | fixed:
        value = normalize_value(label)
        groups.setdefault((value, normalize_spelling(label) if value in codes else ""), []).append(label)

    def rank(label: str) -> tuple[bool, int, bool, str]:
        return label not in fixed, -totals[label], label != normalize_spelling(label), label

    return {
        label: best
        for group in groups.values()
        for best in [min(group, key=rank)]
        for label in sorted(group)
        if label != best and label not in fixed
    }


def rename_labels(label_lists: list[Labels], names: Mapping[str, str]) -> list[Labels]:
    if not names:
        return label_lists
    new = {old: tuple(dict.fromkeys(names.get(label, label) for label in old)) for old in set(label_lists)}
    return list(map(new.__getitem__, label_lists))


def describe_merges(names: Mapping[str, str]) -> list[str]:
    pairs = format_list(f"{old} → {new}" for old, new in sorted(names.items()))
    return [_("Spellings of the same label were merged: {pairs}.", pairs=pairs)] if names else []
