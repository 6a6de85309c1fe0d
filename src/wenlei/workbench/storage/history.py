"""Reads the log for display."""

import sqlite3
from datetime import datetime
from typing import Literal, NamedTuple

import orjson

from wenlei.workbench.storage.database import parse_timestamp
from wenlei.workbench.storage.labels import Label
from wenlei.workbench.storage.state import load_undone

Category = Literal["all", "labels", "classes", "files"]
LABEL_KINDS, FILE_KINDS = ("label", "bulk", "llm"), ("file", "update")
_CONDITIONS = {
    "all": "1",
    "labels": f"original.kind IN {LABEL_KINDS}",
    "files": f"original.kind IN {FILE_KINDS}",
    "classes": f"original.kind NOT IN {LABEL_KINDS + FILE_KINDS}",
}
_TABLES = "changes AS entry JOIN changes AS original ON original.id = coalesce(entry.target, entry.id)"


class HistoryEntry(NamedTuple):
    """A change. For an undo, a redo or a deletion, the fields after `operation` describe its target."""

    id: int
    timestamp: datetime
    operation: Literal["undo", "redo", "delete"] | None
    change: int
    kind: str
    subject: str
    label_count: int
    is_undone: bool
    is_reversible: bool
    first_label: tuple[int, Label] | None  # With its document.
    has_uniform_labels: bool


def count_history(database: sqlite3.Connection, category: Category) -> int:
    return database.execute(f"SELECT count(*) FROM {_TABLES} WHERE {_CONDITIONS[category]}").fetchone()[0]


def load_history(
    database: sqlite3.Connection, category: Category, limit: int, offset: int
) -> list[HistoryEntry]:
    """Return entries, newest first."""
    rows = database.execute(
        f"""SELECT entry.id, entry.at, entry.kind, original.id, original.kind, original.subject
        FROM {_TABLES} WHERE {_CONDITIONS[category]} ORDER BY entry.id DESC LIMIT ? OFFSET ?""",
        (limit, offset),
    )
    undone, entries = load_undone(database), []
    for entry_id, timestamp, entry_kind, change, kind, subject in rows.fetchall():
        # With min(), SQLite takes the bare columns from the row that has the minimum.
        document, source, classes, label_count, variant_count = database.execute(
            "SELECT min(document), source, classes, count(*), count(DISTINCT classes) FROM labels WHERE change = ?",
            [change],
        ).fetchone()
        [latest_id] = database.execute("SELECT max(id) FROM changes WHERE target = ?", [change]).fetchone()
        entries.append(
            HistoryEntry(
                entry_id,
                parse_timestamp(timestamp),
                None if entry_id == change else entry_kind,
                change,
                kind,
                subject,
                label_count,
                change in undone,
                entry_id in (change, latest_id) and not is_deleted(database, change),
                (document, Label(source, classes and tuple(orjson.loads(classes)))) if label_count else None,
                variant_count <= 1,
            )
        )
    return entries


def is_deleted(database: sqlite3.Connection, change: int) -> bool:
    query = "SELECT 1 FROM changes WHERE target = ? AND kind = 'delete'"
    return bool(database.execute(query, [change]).fetchone())
