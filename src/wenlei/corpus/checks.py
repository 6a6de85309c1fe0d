"""Corpus statistics and data-quality checks."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from wenlei.corpus.corpus import Corpus
from wenlei.corpus.labels import LEVEL_SEPARATOR
from wenlei.corpus.spellings import count_labels
from wenlei.corpus.table import format_list, make_text_key
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _, join_messages, with_english_text

MIN_CLASS_SIZE = 5
_MAX_EXAMPLES = 3
_SEPARATORS = "|\n\t｜,，;；、/／+＋&＆# \u3000"
_NEVER_IN_NAMES = ("|", "\n", "\t")
_RARE_IN_NAMES = (",", ";", "#")
_MAX_OUTLIER_ROWS = 5


def check_labels(corpus: Corpus, atomic_labels: Collection[str] = ()) -> None:
    """Raise InputError if the labels may have been misparsed. `atomic_labels` never count as joined."""
    if corpus.ambiguities:
        raise InputError(corpus.ambiguities[0])
    if corpus.label_separator is None:
        _reject_joined_labels(corpus, {*atomic_labels, *corpus.parents})
        _reject_multi_label_outliers(corpus)


def _reject_joined_labels(corpus: Corpus, atomic_labels: set[str]) -> None:
    """Reject labels such as `体育|财经`, which would make each combination a class."""
    classes = count_labels(corpus.label_lists)
    for separator in _SEPARATORS:
        parts_by_label = {
            label: [part.strip() for part in label.split(separator)]
            for label in classes
            if label not in atomic_labels
        }
        part_counts = Counter(part for parts in parts_by_label.values() for part in set(parts))
        for label, parts in parts_by_label.items():
            if len(parts) == 1 or not all(parts):
                continue
            recurs = LEVEL_SEPARATOR in label or any(part_counts[part] > 1 for part in parts)
            # Most separators also occur inside names (文化、艺术), so their parts must be classes too.
            if (
                separator in _NEVER_IN_NAMES
                or (recurs and separator in _RARE_IN_NAMES)
                or classes.keys() >= set(parts)
            ):
                index = next(index for index, labels in enumerate(corpus.label_lists) if label in labels)
                raise InputError(
                    _(
                        "{location}: the label {label!r} looks like several. Pass {splitting} to "
                        "give a document several labels, or {keeping} to keep it whole.",
                        location=corpus.format_location(index),
                        label=label,
                        splitting=Option("label_separator", separator),
                        keeping=Option("label_separator", ""),
                    )
                )


def _reject_multi_label_outliers(corpus: Corpus) -> None:
    """Prevent a few rows from making the model multi-label."""
    indices = [index for index, labels in enumerate(corpus.label_lists) if len(labels) > 1]
    if 0 < len(indices) <= min(_MAX_OUTLIER_ROWS, len(corpus) / 100):
        raise InputError(
            _(
                "Only {count} of {total:,} documents have several labels: {several}. Give each one label, "
                "or pass {option} to train a model that gives several.",
                count=len(indices),
                total=len(corpus),
                several=format_list(map(corpus.format_location, indices)),
                option=Option("label_separator", "|"),
            )
        )


@dataclass(frozen=True)
class DataIssues:
    """Document indices by kind of issue."""

    empty: list[int]
    duplicates: list[int]  # Every copy but the first.
    conflicts: list[list[int]]  # Groups of copies whose labels differ.


def find_data_issues(corpus: Corpus) -> DataIssues:
    empty: list[int] = []
    first_indices: dict[str, int] = {}
    copies: dict[int, list[int]] = {}
    for index, text in enumerate(corpus.texts):
        key = make_text_key(text)
        if not key:
            empty += [] if corpus.problems[index] else [index]
        elif (original := first_indices.setdefault(key, index)) != index:
            copies.setdefault(original, [original]).append(index)
    conflicts = [
        group
        for group in copies.values()
        if len({frozenset(corpus.label_lists[index]) for index in group} - {frozenset()}) > 1
    ]
    return DataIssues(empty, sorted(index for group in copies.values() for index in group[1:]), conflicts)


def _format_warnings(corpus: Corpus, issues: DataIssues) -> list[str]:
    def describe_conflict(group: list[int]) -> str:
        first_indices = {corpus.label_lists[index]: index for index in reversed(group)}
        first, second = sorted(index for labels, index in first_indices.items() if labels)[:2]
        return _(
            "{location} is {labels} but {other_location} is {other_labels}",
            location=corpus.format_location(first),
            labels="|".join(corpus.label_lists[first]),
            other_location=corpus.format_location(second),
            other_labels="|".join(corpus.label_lists[second]),
        )

    warnings: list[str] = []

    def add_warning(
        kind: str, items: list[Any], describe: Callable[[Any], str] | None = None, limit: int = _MAX_EXAMPLES
    ) -> None:
        if items:
            examples = [describe(item) if describe else item for item in items[:limit]]
            examples += ["…"] * (len(items) > limit)
            warnings.append(
                _("{what}: {count:,} ({examples})", what=kind, count=len(items), examples=examples)
            )

    spellings: dict[str, list[str]] = {}
    for label in corpus.classes:
        spellings.setdefault("".join(label.casefold().split()), []).append(label)
    similar = [join_messages(group, " and ", " 和 ") for group in spellings.values() if len(group) > 1]
    small = sorted(label for label, size in count_labels(corpus.label_lists).items() if size < MIN_CLASS_SIZE)
    small = [] if corpus.read_options.expects_numbers else small
    add_warning(
        _("classes too small to learn well, under {size} documents", size=MIN_CLASS_SIZE), small, limit=20
    )
    add_warning(_("empty texts"), issues.empty, corpus.format_location)
    add_warning(_("duplicate texts"), issues.duplicates, corpus.format_location)
    add_warning(_("duplicate texts with conflicting labels"), issues.conflicts, describe_conflict)
    add_warning(_("classes that differ only in case or spacing"), similar)
    return warnings


def collect_data_warnings(corpus: Corpus) -> list[str]:
    """Return one warning per kind of data issue. Read errors are in `corpus.warnings`."""
    return _format_warnings(corpus, find_data_issues(corpus))


def inspect_corpus(corpus: Corpus, against: Corpus | None = None) -> dict[str, Any]:
    """Build the report that `wenlei inspect --json` prints."""
    issues = find_data_issues(corpus)
    lengths = sorted(len(text) for text in corpus.texts if text.strip()) or [0]
    malformed_count = sum(map(bool, corpus.problems))
    warnings = corpus.warnings + _format_warnings(corpus, issues)
    try:
        check_labels(corpus)
    except InputError as error:
        warnings += [] if error.message in warnings else [error.message]
    report = {
        "documents": len(corpus),
        "labels": dict(
            sorted(count_labels(corpus.label_lists).items(), key=lambda item: (-item[1], item[0]))
        ),
        "multi_label": corpus.multi_label,
        "unlabelled": corpus.label_lists.count(()) - malformed_count,
        "damaged": malformed_count,
        "empty": len(issues.empty),
        "duplicates": len(issues.duplicates),
        "conflicts": len(issues.conflicts),
        "lengths": {
            name: lengths[round(quantile * (len(lengths) - 1))]
            for name, quantile in (("min", 0), ("median", 0.5), ("p95", 0.95), ("max", 1))
        },
        "files": [
            {
                "source": origin.source,
                "format": origin.format_name,
                "encoding": origin.encoding,
                "text_columns": list(origin.text_columns),
                "label_column": origin.label_column,
            }
            for origin in corpus.origins
        ],
        "first_rows": [
            {"row": number, "labels": list(corpus.label_lists[index]), "text": corpus.texts[index][:200]}
            for index, number in enumerate(corpus.row_numbers[:5])
        ],
        "notes": corpus.notes,
        "warnings": warnings,
    }
    return report if against is None else report | {"overlap": compute_overlap(corpus, against)}


def compute_overlap(corpus: Corpus, other: Corpus) -> dict[str, Any]:
    """Count the documents that are also in `other`, which would inflate a test score."""
    indices = {make_text_key(text): index for index, text in enumerate(other.texts) if text.strip()}
    keys = map(make_text_key, corpus.texts)
    pairs = [(index, indices[key]) for index, key in enumerate(keys) if key in indices]
    label_pairs = [(set(corpus.label_lists[left]), set(other.label_lists[right])) for left, right in pairs]
    locations = [
        (corpus.format_location(left), other.format_location(right)) for left, right in pairs[:_MAX_EXAMPLES]
    ]
    return {
        "documents": len(pairs),
        "conflicts": sum(bool(left and right and left != right) for left, right in label_pairs),
        "examples": [with_english_text(join_messages(pair, " = ", " = ")) for pair in locations],
    }
