"""Matching numeric labels to the names in a class.txt beside the data."""

from collections.abc import Collection
from pathlib import Path

from wenlei.corpus.spellings import normalize_spelling, normalize_value
from wenlei.corpus.table import format_list
from wenlei.utils.i18n import _

CLASS_FILE_NAME = "class.txt"


def find_class_file(data_path: Path) -> Path | None:
    path = data_path.with_name(CLASS_FILE_NAME)
    return path if path != data_path and path.is_file() else None


def are_numeric_ids(labels: Collection[str]) -> bool:
    return sum(normalize_value(label).isdecimal() for label in labels) > len(labels) / 2


def map_ids_to_names(labels: Collection[str], names: dict[str, str]) -> dict[str, str]:
    return {label: names[key] for label in labels if (key := normalize_value(label)) in names}


def matches_known_classes(names: Collection[str], known: Collection[str]) -> bool:
    """Return whether most names are `known`. If not, a model trained on ids is scored against the ids."""
    shared = set(map(normalize_spelling, names)) & set(map(normalize_spelling, known))
    return len(shared) > min(len(names), len(known)) / 2


def describe_class_file_mismatch(
    path: Path | str, names: dict[str, str], labels: Collection[str]
) -> str | None:
    """Return an error message, unless `labels` span `names` from its first id to its last."""
    used = {*labels, *map_ids_to_names(labels, names).values()}
    ordered = [names[number] for number in sorted(names, key=int)]
    ids = sorted(filter(str.isdecimal, set(map(normalize_value, labels))), key=int)
    if ordered and used >= {ordered[0], ordered[-1]} and names.keys() >= set(ids):
        return None
    return _(
        "{path} does not fit the labels beside it, which are {ids}. It lists {pairs}. If it names these labels, "
        "keep one line for each, with the number, a space and the name. If not, move or rename it.",
        path=path,
        ids=format_list(ids),
        pairs=format_list(f"{number} {name}" for number, name in names.items()),
    )
