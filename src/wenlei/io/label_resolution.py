"""Resolving the labels of several tables to one set of classes."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path

from wenlei.corpus import class_lists
from wenlei.corpus.choices import LABEL_COLUMN, Candidate, ChoiceNeeded
from wenlei.corpus.class_lists import are_numeric_ids, matches_known_classes
from wenlei.corpus.column_names import get_column_role, normalize_name
from wenlei.corpus.corpus import Corpus
from wenlei.corpus.corrections import Correction, CorrectionResolver
from wenlei.corpus.label_table import build_label_table
from wenlei.corpus.labels import Labels
from wenlei.corpus.options import Purpose, ReadOptions
from wenlei.corpus.origin import Origin
from wenlei.corpus.spellings import (
    count_labels,
    describe_merges,
    merge_spellings,
    normalize_value,
    rename_labels,
)
from wenlei.corpus.table import format_list, quote_truncated
from wenlei.corpus.taxonomy import resolve_paths
from wenlei.io.schema.label_records import read_class_names, read_label_records
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _


@dataclass(eq=False)
class TableSegment:
    """One table's rows in a corpus."""

    origin: Origin
    start: int
    stop: int
    counts: Counter[str] = field(default_factory=Counter)
    predicted: set[str] = field(default_factory=set)
    corrections: dict[int, Correction] = field(default_factory=dict)  # By corpus index.
    llm_labels: dict[int, Labels] = field(default_factory=dict)

    @property
    def rows(self) -> range:
        return range(self.start, self.stop)


def resolve_labels(
    corpus: Corpus, segments: list[TableSegment], options: ReadOptions, purpose: Purpose
) -> None:
    """Map ids to names, merge spellings, check that the tables agree and apply corrections, in place."""
    for segment in segments:
        segment.counts = count_labels(corpus.label_lists[segment.start : segment.stop])
    path_names, parents = resolve_paths(_collect_classes(segments), options.known_classes)
    corpus.parents |= parents
    for segment in segments:
        _rename_segment(corpus, segment, path_names)
    id_names: dict[str, str] = {}
    for path in filter(None, dict.fromkeys(segment.origin.class_file for segment in segments)):
        id_names |= _apply_class_file(corpus, segments, path, options.known_classes, purpose)
        classes = _collect_classes(segments)
        needs_table = purpose is not Purpose.SCORE and not corpus.class_table and not are_numeric_ids(classes)
        if needs_table and matches_known_classes(read_class_names(path, classes).values(), classes):
            corpus.class_table = build_label_table(read_label_records(path, classes), str(path))
    merges = merge_spellings([segment.counts for segment in segments], options.known_classes)
    for segment in segments:
        _rename_segment(corpus, segment, merges)
    corpus.parents = {
        merges.get(child, child): merges.get(parent, parent) for child, parent in corpus.parents.items()
    }
    corpus.notes += describe_merges(merges)
    if not options.label_columns:
        _check_columns_agree(segments)
        _check_path_labels(segments)
    if corrections := dict(item for segment in segments for item in segment.corrections.items()):
        known = _collect_classes(segments) | {*options.known_classes, *id_names.values()}
        for segment in segments:
            _check_same_task(segment, known, id_names)
        predicted = {id_names.get(label, label) for segment in segments for label in segment.predicted}
        known |= predicted - merge_spellings([Counter(predicted)], known).keys()
        resolver = CorrectionResolver(known, id_names, corrections.values())
        for row, correction in corrections.items():
            corpus.label_lists[row] = resolver.resolve(correction)
        corpus.notes += resolver.notes


def _check_same_task(segment: TableSegment, classes: set[str], id_names: dict[str, str]) -> None:
    """Reject a review table whose predictions and corrections both have other classes than `classes`."""
    predicted = {id_names.get(label, label) for label in segment.predicted}
    typed = {value for correction in segment.corrections.values() for value in correction.values}
    if min(len(classes), len(predicted)) < 2 or not typed:
        return
    if not matches_known_classes(predicted, classes) and not matches_known_classes(typed, classes):
        raise InputError(
            _(
                "{source} was reviewed for another task: its predictions are {predicted}, but the classes "
                "here are {classes}. Select this task's columns with {option}, or leave the file out.",
                source=segment.origin.source,
                predicted=format_list(sorted(predicted)),
                classes=format_list(sorted(classes)),
                option=Option("prefix"),
            )
        )


def _collect_classes(segments: Iterable[TableSegment]) -> set[str]:
    return set().union(*(segment.counts for segment in segments))


def _rename_segment(corpus: Corpus, segment: TableSegment, names: dict[str, str]) -> None:
    if names.keys() & segment.counts.keys():
        rows = slice(segment.start, segment.stop)
        corpus.label_lists[rows] = rename_labels(corpus.label_lists[rows], names)
        segment.counts = count_labels(corpus.label_lists[rows])


def _apply_class_file(
    corpus: Corpus, segments: list[TableSegment], path: Path, known: tuple[str, ...], purpose: Purpose
) -> dict[str, str]:
    """Apply a class.txt to the tables beside it. Return its names by id, or {} if it does not match."""
    numeric = [
        segment
        for segment in segments
        if segment.origin.class_file == path and are_numeric_ids(segment.counts)
    ]
    ids = _collect_classes(numeric)
    if not numeric and not any(segment.corrections for segment in segments):
        return {}
    if numeric and ids <= set(known):  # A label table's ids take precedence.
        return {}
    named = _collect_classes(segment for segment in segments if segment not in numeric)
    named.update(*(segment.predicted for segment in segments))
    names = read_class_names(path, {*known, *named, *ids})
    if (known or not numeric) and not matches_known_classes(names.values(), known or named):
        return {}
    if not numeric:
        return names
    ambiguity = _describe_unlisted_id(corpus, numeric, names)
    if ambiguity and purpose is Purpose.SCORE:
        raise InputError(ambiguity)
    if not ambiguity and not known:
        ambiguity = class_lists.describe_class_file_mismatch(path, names, ids | (named & set(names.values())))
    if ambiguity:
        corpus.ambiguities.append(ambiguity)
        corpus.unused_id_names |= names
        return {}
    for segment in numeric:
        _rename_segment(corpus, segment, class_lists.map_ids_to_names(segment.counts, names))
    corpus.notes.append(_("The numbers of the classes are named by {path}.", path=path))
    return names


def _describe_unlisted_id(corpus: Corpus, segments: list[TableSegment], names: dict[str, str]) -> str | None:
    for segment in segments:
        for label in segment.counts:
            if (
                (key := normalize_value(label)).isdecimal()
                and key not in names
                and label not in names.values()
            ):
                row = next(row for row in segment.rows if label in corpus.label_lists[row])
                return _(
                    "{location}: the label {label} is not in the {name} beside it, which counts from 0. "
                    "Correct or move that file.",
                    location=corpus.format_location(row),
                    label=quote_truncated(label),
                    name=class_lists.CLASS_FILE_NAME,
                )
    return None


def _check_columns_agree(segments: list[TableSegment]) -> None:
    """Require label columns with different names to hold the same classes."""
    groups: dict[str, list[TableSegment]] = {}
    for segment in segments:
        if segment.origin.label_column and segment.counts:
            groups.setdefault(normalize_name(segment.origin.label_column), []).append(segment)
    for names in combinations(groups, 2):
        left, right = (_collect_classes(groups[name]) for name in names)
        shared = left & right
        if any(get_column_role(name) != "label" for name in names):  # Unrelated columns may share 0 and 1.
            shared = {label for label in shared if not label.isdecimal()}
        if left == right or len(shared) >= min(len(left), len(right)) / 2:
            continue
        pair = [groups[name][0] for name in names]
        candidates = [Candidate(str(item.origin.label_column), next(iter(item.counts))) for item in pair]
        message = _(
            "The files disagree on their labels: {source} has them in {first}, and {other} in "
            "{second}, with other classes. Name the column with {label_column}. If both are right, "
            "give them one name.",
            source=pair[0].origin.source,
            first=candidates[0],
            other=pair[1].origin.source,
            second=candidates[1],
            label_column=LABEL_COLUMN,
        )
        raise ChoiceNeeded(message, "label_column", candidates)


def _check_path_labels(segments: list[TableSegment]) -> None:
    """Reject a file name as a class if most tables have a label column that lacks it."""
    by_column = [segment for segment in segments if segment.origin.label_column and len(segment.counts) > 1]
    by_path = [segment for segment in segments if segment.origin.path_label and segment.counts]
    classes = _collect_classes(by_column)
    unmatched = [segment.origin.source for segment in by_path if classes.isdisjoint(segment.counts)]
    if unmatched and len(by_path) <= len(by_column):
        raise InputError(
            _(
                "{source} has a column of labels, but these files have none: {strays}. Add the column, or "
                "move them out of the folder.",
                source=by_column[0].origin.source,
                strays=format_list(unmatched),
            )
        )
