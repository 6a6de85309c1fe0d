"""Writes an imported file's rows to the database, and deletes them permanently."""

import sqlite3
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import orjson

from wenlei.workbench.storage.database import compute_document_key, dump_json, insert_change
from wenlei.workbench.storage.labels import Label
from wenlei.workbench.storage.state import ImportedFile, State
from wenlei.workbench.storage.taxonomy import clean_name


@dataclass(frozen=True)
class FileContent:
    """A parsed file. `texts` and `labels` have an item for each row."""

    texts: list[str]
    labels: list[tuple[str, ...]]
    corrected_rows: Set[int] = frozenset()  # Their labels were typed under `corrected_label`.
    parents: Mapping[str, str] = field(default_factory=dict)  # By child, where the label columns are levels.
    columns: Mapping[str, list[str]] = field(default_factory=lambda: {"text": [], "label": []})
    is_export: bool = False  # wenlei wrote it.
    llm_rows: Set[int] = frozenset()  # Their labels are from `llm_label`.


class WrittenFile(NamedTuple):
    change: int
    labels: dict[int, Label]
    conflicting_row_count: int  # Rows whose label differs from that of an earlier row with the same text.
    updated_file: ImportedFile | None


def load_document_ids(database: sqlite3.Connection) -> dict[bytes, int]:
    return dict(database.execute("SELECT key, id FROM documents WHERE key NOT NULL"))


def find_updated_file(
    state: State, document_ids: dict[bytes, int], content: FileContent
) -> ImportedFile | None:
    """Return the file that `content` is an export of: the most similar one that has most of its texts."""
    if not content.is_export:
        return None
    keys = set(filter(None, map(compute_document_key, content.texts)))
    documents = {document_ids[key] for key in keys & document_ids.keys()}
    shared = {
        file: len(documents.intersection(file.documents.tolist())) for file in state.pool.files.values()
    }
    return max(
        (file for file, count in shared.items() if count > len(keys) / 2),
        key=lambda file: shared[file] / (len(file.documents) + len(keys) - shared[file]),
        default=None,
    )


def write_file(
    database: sqlite3.Connection,
    state: State,
    name: str,
    digest: str,
    settings: dict[str, Any],
    content: FileContent,
) -> WrittenFile:
    """Record every label of the file, whether or not it will be in force. Blank texts are left out."""
    document_ids, next_document = load_document_ids(database), len(state.pool.texts)
    updated_file = find_updated_file(state, document_ids, content)
    declarations: dict[str, dict[str, Any]] = {}

    def declare_class(label_name: str) -> int:
        if label_name not in declarations:
            # Any other name gets an id of its own, so that undoing a merge or an alias separates its rows.
            class_id = state.taxonomy.find_id(clean_name(label_name))
            declarations[label_name] = {
                "id": state.class_replay.next_id + len(declarations) if class_id is None else class_id,
                "name": clean_name(label_name),
                "match": not settings.get("ignore_former_names"),
            }
        return declarations[label_name]["id"]

    documents: dict[int, None] = {}
    labels: dict[int, Label] = {}
    conflicting_row_count = 0
    for row, (text, names) in enumerate(zip(content.texts, content.labels, strict=True)):
        if not (key := compute_document_key(text)):
            continue
        if key not in document_ids:
            database.execute("INSERT INTO documents VALUES (?, ?, ?)", (next_document, text, key))
            document_ids[key], next_document = next_document, next_document + 1
        document = document_ids[key]
        documents[document] = None
        if not (classes := tuple(sorted(set(map(declare_class, filter(clean_name, names)))))):
            continue
        if row in content.corrected_rows:
            labels[document] = Label("correction", classes)
        else:
            label = Label("llm" if row in content.llm_rows else "file", classes)
            conflicting_row_count += labels.setdefault(document, label).classes != classes
    for child, parent in content.parents.items():
        declare_class(child)
        declarations[child]["parent"] = declare_class(parent)

    change_content: dict[str, Any] = {"classes": list(declarations.values())}
    if any(len(label.classes or ()) > 1 for label in labels.values()):
        change_content["multi_label"] = True
    change = insert_change(database, "update" if updated_file else "file", name, change_content)
    layout = dump_json(settings), dump_json(content.columns)
    file_id = updated_file.id if updated_file else change
    database.execute(
        "INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (change, file_id, name, digest, *layout, len(content.texts), dump_json(list(documents))),
    )
    write_labels(database, change, labels)
    return WrittenFile(change, labels, conflicting_row_count, updated_file)


def write_labels(database: sqlite3.Connection, change: int, labels: Mapping[int, Label]) -> None:
    rows = ((document, change, label.source, dump_json(label.classes)) for document, label in labels.items())
    database.executemany("INSERT INTO labels VALUES (?, ?, ?, ?)", rows)


def erase_file(database: sqlite3.Connection, file_id: int) -> set[str]:
    """Erase what only this file and its updates hold. Return the digests that no other file has."""
    files = database.execute(
        "SELECT change, original = ?, stored, documents FROM files", [file_id]
    ).fetchall()
    changes = [change for change, is_erased, _digest, _ids in files if is_erased]
    digests: dict[bool, set[str]] = {False: set(), True: set()}
    documents: dict[bool, set[int]] = {False: set(), True: set()}
    for _change, is_erased, digest, ids in files:
        digests[is_erased].add(digest)
        documents[is_erased].update(orjson.loads(ids))
    orphans = [[document] for document in documents[True] - documents[False]]
    database.executemany("DELETE FROM labels WHERE document = ?", orphans)
    database.executemany("DELETE FROM checks WHERE document = ?", orphans)
    database.executemany("UPDATE documents SET text = '', key = NULL WHERE id = ?", orphans)
    database.executemany(
        "DELETE FROM labels WHERE change = ? AND source = 'file'", [[key] for key in changes]
    )
    database.execute("DELETE FROM files WHERE original = ?", [file_id])
    _erase_class_names(database, changes)
    insert_change(database, "delete", target=file_id)
    return digests[True] - digests[False]


def _erase_class_names(database: sqlite3.Connection, changes: list[int]) -> None:
    """Erase the declarations that nothing else refers to: a wrong label column may have held private text."""
    contents = {
        change: orjson.loads(content)
        for change, content in database.execute("SELECT id, content FROM changes WHERE content NOT NULL")
    }
    rows = database.execute(
        "SELECT classes FROM labels WHERE classes NOT NULL UNION SELECT predicted FROM checks"
    )
    used_ids = {class_id for [classes] in rows for class_id in orjson.loads(classes)}
    for change in contents.keys() - changes:
        content = contents[change]
        used_ids |= {content.get("id"), content.get("into"), content.get("fields", {}).get("parent")}
        used_ids.update(declaration["id"] for declaration in content.get("classes", ()))
    for change in changes:
        retained = [
            declaration for declaration in contents[change]["classes"] if declaration["id"] in used_ids
        ]
        # `fields` marks declarations that do not keep their classes in use.
        content = {"classes": [declaration | {"parent": None} for declaration in retained], "fields": {}}
        database.execute("UPDATE changes SET content = ? WHERE id = ?", (dump_json(content), change))
