"""Migrates a format 1 database, which stored each change's results, to the log of format 2."""

import sqlite3
from collections.abc import Callable
from itertools import count
from typing import Any

import orjson

from wenlei.corpus.spellings import normalize_spelling
from wenlei.workbench.storage.database import (
    compute_document_key,
    create_tables,
    dump_json,
    insert_change,
    run_transaction,
)
from wenlei.workbench.storage.imports import FileContent, load_document_ids, write_labels
from wenlei.workbench.storage.labels import Label
from wenlei.workbench.storage.state import load_state
from wenlei.workbench.storage.taxonomy import WORD_LIST_FIELDS, clean_name

# Takes a file's name, digest and settings, and returns None if the file cannot be read.
FileParser = Callable[[str, str, dict[str, Any]], FileContent | None]
_Scheme = dict[str, Any]  # Format 1's snapshot of all the classes.
_TABLES = ("labels", "checks", "files", "schemes", "settings", "documents", "changes")
_MIN_RANKED_FRACTION = 0.9


def migrate_format_1(database: sqlite3.Connection, parse_file: FileParser) -> None:
    """Convert every change, keeping its id and time, in one transaction."""
    database.execute("PRAGMA foreign_keys = OFF")
    with run_transaction(database):
        for table in _TABLES:
            database.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
        create_tables(database)
        for table in ("documents", "settings"):
            database.execute(f"INSERT INTO {table} SELECT * FROM old_{table}")
        _Migration(database, parse_file).run()
        for table in _TABLES:
            database.execute(f"DROP TABLE old_{table}")
    database.execute("PRAGMA foreign_keys = ON")


class _Migration:
    def __init__(self, database: sqlite3.Connection, parse_file: FileParser) -> None:
        self._database, self._parse_file = database, parse_file
        self._schemes = {
            change: orjson.loads(text) for change, text in self._query("SELECT * FROM old_schemes")
        }
        self._new_ids = count(max((len(scheme["classes"]) for scheme in self._schemes.values()), default=0))
        # These three are as format 1 had them after the change that is being converted.
        self._scheme: _Scheme = {"classes": [], "several": False}
        self._labels: dict[int, Label] = {}
        self._file_documents: dict[int, list[int]] = {}

    def run(self) -> None:
        for change, timestamp, kind, subject, target in self._query("SELECT * FROM old_changes ORDER BY id"):
            previous, self._scheme = self._scheme, self._schemes.get(change, self._scheme)
            rows = self._query("SELECT document, source, classes FROM old_labels WHERE change = ?", change)
            kind = "bulk" if kind == "label" and len(rows) > 1 else kind
            labels = {document: _convert_label(kind, source, classes) for document, source, classes in rows}
            self._convert_checks(change)
            self._labels |= labels
            content = (
                None if kind in ("label", "bulk", "undo") else _diff_schemes(kind, previous, self._scheme)
            )
            if kind == "undo":  # Its rows only restored what the undone change had replaced.
                self._file_documents.pop(target, None)
                labels = {}
            elif content and kind == "file":
                labels = self._convert_file(change, content, labels)
            row = (change, timestamp, kind, subject, dump_json(content), target)
            self._query("INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?)", *row)
            write_labels(self._database, change, labels)
        self._preserve_final_state()

    def _query(self, sql: str, *parameters: Any) -> list[Any]:
        return self._database.execute(sql, parameters).fetchall()

    def _convert_file(
        self, change: int, content: dict[str, Any], labels: dict[int, Label]
    ) -> dict[int, Label]:
        """Format 1 stored only the labels that it accepted, so the others are read from the file again."""
        [(name, digest, settings, row_count, documents)] = self._query(
            "SELECT name, stored, reading, rows, documents FROM old_files WHERE change = ?", change
        )
        self._file_documents[change] = orjson.loads(documents)
        parsed = self._parse_file(name, digest, orjson.loads(settings)) or FileContent([], [])
        row = (change, change, name, digest, settings, dump_json(parsed.columns), row_count, documents)
        self._query("INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *row)

        declarations = {declaration["id"]: declaration for declaration in content["classes"]}
        names = _get_live_names(self._scheme)
        ids = {normalize_spelling(class_name): class_id for class_id, class_name in names.items()}
        document_ids, members = load_document_ids(self._database), set(self._file_documents[change])
        parsed_labels: dict[int, Label] = {}
        for text, label_names in zip(parsed.texts, parsed.labels, strict=True):
            document, classes = document_ids.get(compute_document_key(text), -1), set()
            for label_name in filter(None, map(clean_name, label_names if document in members else ())):
                if (key := normalize_spelling(label_name)) not in ids:  # An alias or a former name.
                    ids[key] = next(self._new_ids)
                    declarations[ids[key]] = {"id": ids[key], "name": label_name, "match": True}
                classes.add(ids[key])
            if classes and (len(classes) == 1 or self._scheme["several"]):
                parsed_labels.setdefault(document, Label("file", tuple(sorted(classes))))
        labels = labels | parsed_labels
        for class_id in {
            class_id for label in labels.values() for class_id in label.classes or ()
        } & names.keys():
            declarations.setdefault(class_id, {"id": class_id, "name": names[class_id]})
        content["classes"] = list(declarations.values())
        return labels

    def _convert_checks(self, change: int) -> None:
        """Format 1 ranked a check among all documents. That describes a file only if it was nearly all of them."""
        query = "SELECT document, predicted, rank, learned FROM old_checks WHERE change = ?"
        for document, predicted, rank, training_size in self._query(query, change):
            samples = {}
            if len(self._file_documents) == 1:
                [(file_id, documents)] = self._file_documents.items()
                labels = filter(None, map(self._labels.get, documents))
                size = len(documents) - sum(
                    label.classes is not None and label.source != "person" for label in labels
                )
                if size >= _MIN_RANKED_FRACTION * len(documents):
                    samples[file_id] = [size, rank]
            row = (document, change, predicted, training_size, dump_json(samples))
            self._query("INSERT INTO checks VALUES (?, ?, ?, ?, ?)", *row)

    def _preserve_final_state(self) -> None:
        """Record, as one more change, every class and label of format 1 that the replay does not give."""
        state, names, scheme = load_state(self._database), _get_live_names(self._scheme), self._scheme
        declarations: list[dict[str, Any]] = [
            {"id": next(self._new_ids), "name": name}
            for name in names.values()
            if name not in state.taxonomy.ids
        ]
        new_ids = state.taxonomy.ids | {
            declaration["name"]: declaration["id"] for declaration in declarations
        }
        targets = [
            row["id"] if row["merged_into"] is None else row["merged_into"] for row in scheme["classes"]
        ]
        labels = {}
        for document, label in self._labels.items():
            old_ids = names.keys() & (targets[class_id] for class_id in label.classes or ())
            classes = tuple(sorted(new_ids[names[class_id]] for class_id in old_ids))
            if classes and state.has_document(document) and state.answers.get(document) != classes:
                labels[document] = Label("person", classes)
        if declarations or labels or scheme["several"] != state.taxonomy.multi_label:
            content = {"classes": declarations, "multi_label": scheme["several"]}
            write_labels(self._database, insert_change(self._database, "migration", content=content), labels)


def _convert_label(kind: str, source: str, classes: str) -> Label:
    if source == "skipped":
        return Label("skip")
    class_ids = None if source == "none" else tuple(orjson.loads(classes))
    # A bulk action of format 1 replaced every label.
    return Label("file" if source == "file" else "override" if kind == "bulk" else "person", class_ids)


def _get_live_names(scheme: _Scheme) -> dict[int, str]:
    return {
        row["id"]: row["name"]
        for row in scheme["classes"]
        if row["merged_into"] is None and not row["removed"]
    }


def _diff_schemes(kind: str, before: _Scheme, after: _Scheme) -> dict[str, Any]:
    """Return the `content` of the change that turned `before` into `after`."""
    new_rows = after["classes"][len(before["classes"]) :]
    content: dict[str, Any] = {"classes": [{"id": row["id"], "name": row["name"]} for row in new_rows]}
    if before["several"] != after["several"]:
        content["multi_label"] = after["several"]
    old_names, new_names = _get_live_names(before), _get_live_names(after)
    if kind in ("merge", "remove"):
        [class_id] = old_names.keys() - new_names.keys()
        return {"id": class_id} | (
            {"into": after["classes"][class_id]["merged_into"]} if kind == "merge" else {}
        )
    if kind not in ("edit", "rename"):
        return content
    old_ids, new_ids = ({name: key for key, name in names.items()} for names in (old_names, new_names))
    for class_id in old_names:
        old, new = before["classes"][class_id], after["classes"][class_id]
        fields = {key: new[key] for key in ("name", *WORD_LIST_FIELDS) if old[key] != new[key]}
        if old_ids.get(old["parent"]) != new_ids.get(new["parent"]):
            fields["parent"] = new_ids.get(new["parent"])
        if fields:
            return content | {"id": class_id, "fields": fields}
    return content
