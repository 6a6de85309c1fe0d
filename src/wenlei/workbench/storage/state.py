"""An immutable snapshot of a directory, derived from its log. Reading it takes no lock."""

import sqlite3
from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, cached_property
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import orjson

from wenlei.workbench.storage.class_replay import ClassReplay
from wenlei.workbench.storage.database import parse_timestamp
from wenlei.workbench.storage.labels import NO_LABEL, SCREEN_SOURCES, Label, resolve_label
from wenlei.workbench.storage.taxonomy import ClassIds, Taxonomy


class CheckSample(NamedTuple):
    """Where a random check stood among the documents of one file when it was drawn."""

    population_size: int  # The file's documents that had no label from a file or a bulk action.
    rank: float  # The fraction of those with a higher confidence.


class RandomCheck(NamedTuple):
    """The model's prediction for a randomly drawn document, made before it was trained on its label."""

    predicted: ClassIds
    training_size: int
    samples: dict[int, CheckSample]  # By file id.


class FileVersion(NamedTuple):
    change: int
    imported_at: datetime
    name: str
    digest: str  # Its name under files/.
    settings: dict[str, Any]
    columns: dict[str, list[str]]  # The `text` and `label` columns that were read.
    row_count: int
    documents: np.ndarray
    label_count: int


@dataclass(frozen=True, eq=False)
class ImportedFile:
    """A file, followed by the corrected exports that updated it."""

    versions: list[FileVersion]

    @property
    def id(self) -> int:
        return self.versions[0].change

    @property
    def name(self) -> str:
        return self.versions[0].name

    @cached_property
    def documents(self) -> np.ndarray:
        return np.unique(np.concatenate([version.documents for version in self.versions]))

    @cached_property
    def export_version(self) -> FileVersion:
        """The newest version from which no document of the original was deleted."""
        original = self.versions[0].documents
        return next(version for version in self.versions[::-1] if np.isin(original, version.documents).all())


@dataclass(frozen=True, eq=False)
class DocumentPool:
    """A document's id is its index in `texts`, which also has those of the files that were taken out."""

    texts: list[str]
    files: dict[int, ImportedFile]
    removed_files: dict[int, ImportedFile]

    @cached_property
    def present(self) -> np.ndarray:
        mask = np.zeros(len(self.texts), bool)
        for file in self.files.values():
            mask[file.documents] = True
        return mask

    @cached_property
    def ids(self) -> np.ndarray:
        return np.flatnonzero(self.present)


@dataclass(frozen=True, eq=False)
class State:
    pool: DocumentPool
    class_replay: ClassReplay
    taxonomy: Taxonomy
    labels: dict[int, Label]
    checks: dict[int, RandomCheck]
    settings: dict[str, str]
    # Indexes of `labels`, which a keystroke updates incrementally.
    answers: dict[int, ClassIds]  # The labelled documents.
    pending: np.ndarray  # Neither labelled nor skipped.
    sampled: np.ndarray  # Not labelled by a file or a bulk action, so random checks can represent it.

    def get_label(self, document: int) -> Label:
        return self.labels.get(document, NO_LABEL)

    def has_document(self, document: int) -> bool:
        return 0 <= document < len(self.pool.texts) and bool(self.pool.present[document])

    @cached_property
    def answer_counts(self) -> Counter[ClassIds]:
        return Counter(self.answers.values())

    @cached_property
    def class_counts(self) -> Counter[int]:
        counts: Counter[int] = Counter()
        for classes, count in self.answer_counts.items():
            counts.update(dict.fromkeys(classes, count))
        return counts

    @cached_property
    def llm_documents(self) -> list[int]:
        """The documents whose label in force is an LLM's."""
        return sorted(document for document, label in self.labels.items() if label.source == "llm")

    @cached_property
    def audit_outcomes(self) -> list[bool]:
        """Whether the LLM was right, for each random check of its labels."""
        return [
            label.audited_classes == label.classes for label in self.labels.values() if label.audited_classes
        ]

    @property
    def multi_label_count(self) -> int:
        return sum(count for classes, count in self.answer_counts.items() if len(classes) > 1)

    def get_population(self, file: ImportedFile) -> np.ndarray:
        """Return the documents of `file` that a random check drawn now represents."""
        return file.documents[self.sampled[file.documents]]


def load_undone(database: sqlite3.Connection) -> set[int]:
    latest = database.execute(
        "SELECT target, kind, max(id) FROM changes WHERE target NOT NULL GROUP BY target"
    )
    return {target for target, kind, _id in latest if kind != "redo"}


def load_pool(database: sqlite3.Connection) -> DocumentPool:
    undone = load_undone(database)
    texts = [text for [text] in database.execute("SELECT text FROM documents ORDER BY id")]
    rows = database.execute(
        """SELECT original, change, at, name, stored, settings, columns, rows, documents,
            (SELECT count(*) FROM labels WHERE labels.change = files.change)
        FROM files JOIN changes ON id = change ORDER BY change"""
    )
    versions: dict[int, list[FileVersion]] = {}
    for file_id, change, imported_at, name, digest, settings, columns, row_count, ids, label_count in rows:
        if change == file_id or change not in undone:
            layout = orjson.loads(settings), orjson.loads(columns)
            documents = np.array(orjson.loads(ids), np.int64)
            version = FileVersion(
                change, parse_timestamp(imported_at), name, digest, *layout, row_count, documents, label_count
            )
            versions.setdefault(file_id, []).append(version)
    files = {file_id: ImportedFile(file_versions) for file_id, file_versions in versions.items()}
    removed_files = {file_id: files.pop(file_id) for file_id in sorted(undone & files.keys())}
    return DocumentPool(texts, files, removed_files)


def load_state(database: sqlite3.Connection, pool: DocumentPool | None = None) -> State:
    """Replay the whole log. Pass `pool` if the files have not changed."""
    pool, undone = pool or load_pool(database), load_undone(database)
    changes = database.execute(
        """SELECT id, kind, content, coalesce(original, id) FROM changes LEFT JOIN files ON change = id
        WHERE content NOT NULL ORDER BY id"""
    )
    replay = ClassReplay(
        (kind, orjson.loads(content), undone.isdisjoint((change, file_id)))
        for change, kind, content, file_id in changes
    )
    checks = {
        document: RandomCheck(
            tuple(orjson.loads(predicted)),
            training_size,
            {int(file_id): CheckSample(*sample) for file_id, sample in orjson.loads(samples).items()},
        )
        for document, _change, predicted, training_size, samples in database.execute(
            "SELECT * FROM checks ORDER BY change"
        )
    }
    settings = dict(database.execute("SELECT name, value FROM settings"))
    for multi_label in (replay.multi_label, True):
        taxonomy = replay.build_taxonomy((), multi_label)
        empty = State(pool, replay, taxonomy, {}, checks, settings, {}, pool.present, pool.present)
        state = _apply_labels(empty, _load_labels(database, empty))
        if multi_label or not state.multi_label_count:  # A document with several labels implies that mode.
            break
    return replace(state, taxonomy=replay.build_taxonomy(state.class_counts, multi_label))


def update_state(database: sqlite3.Connection, state: State, change: int) -> State:
    """Derive again only the documents that the label `change` names, unless that affects the classes."""
    updated, replay = _apply_labels(state, _load_labels(database, state, change)), state.class_replay
    keeps_mode = replay.multi_label or bool(updated.multi_label_count) == state.taxonomy.multi_label
    if keeps_mode and (updated.class_counts.keys() ^ state.class_counts.keys()) <= replay.ids_in_force:
        return updated
    return load_state(database, state.pool)


def _load_labels(database: sqlite3.Connection, state: State, change: int | None = None) -> dict[int, Label]:
    condition = (
        "" if change is None else "WHERE document IN (SELECT document FROM labels WHERE change = :change)"
    )
    rows = database.execute(
        f"SELECT document, source, classes, change FROM labels {condition} ORDER BY document, change",
        {"change": change},
    )
    undone, file_ids = load_undone(database), dict(database.execute("SELECT change, original FROM files"))

    @cache  # The documents of a large file share a few distinct histories.
    def resolve_history(history: tuple[tuple[Any, ...], ...]) -> Label:
        records = (
            Label(source, classes and tuple(orjson.loads(classes)), change, file_ids.get(change))
            for source, classes, change in history
            # A correction is a person's decision, so it outlasts the file that it updated.
            if change not in undone and (source not in ("file", "llm") or file_ids.get(change) not in undone)
        )
        return resolve_label(records, state.class_replay.resolve_ids, state.taxonomy.multi_label)

    return {
        document: resolve_history(tuple(row[1:] for row in history))
        for document, history in groupby(rows, itemgetter(0))
        if state.has_document(document)
    }


def _apply_labels(state: State, labels: dict[int, Label]) -> State:
    answers, pending, sampled = dict(state.answers), state.pending.copy(), state.sampled.copy()
    for document, label in labels.items():
        if label.classes is None:
            answers.pop(document, None)
        else:
            answers[document] = label.classes
        pending[document] = label.classes is None and label.source != "skip"
        sampled[document] = label.classes is None or label.source in (*SCREEN_SOURCES, "llm")
    return replace(state, labels=state.labels | labels, answers=answers, pending=pending, sampled=sampled)
