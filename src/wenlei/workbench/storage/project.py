"""Every change to a directory. Each is one transaction, and `state` shows it only after the commit."""

import sqlite3
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import orjson

from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _
from wenlei.utils.limits import MAX_CLASSES
from wenlei.workbench.storage import history, imports
from wenlei.workbench.storage.class_edits import ClassEdit
from wenlei.workbench.storage.database import (
    FILES_DIRECTORY,
    FORMAT_VERSION,
    MODEL_FILE_NAME,
    dump_json,
    get_format_version,
    insert_change,
    open_database,
    report_damage,
    run_transaction,
)
from wenlei.workbench.storage.labels import MANUAL_SOURCES, Label, Source
from wenlei.workbench.storage.migration import FileParser, migrate_format_1
from wenlei.workbench.storage.state import RandomCheck, State, load_state, load_undone, update_state
from wenlei.workbench.storage.taxonomy import ClassIds

BulkAction = Literal["label", "add", "clear"]


class ConflictError(InputError):
    """What a request changes has been changed since its page showed it."""


class ImportResult(NamedTuple):
    change: int
    documents: int  # That were not in the pool.
    labels: int  # Of this file, that agree with the label in force.
    outranked: int  # Rows whose text has another label in force.
    corrections: int
    updated: str | None  # The name of the file that this one updates.


class BulkResult(NamedTuple):
    change: int | None
    saved: int
    protected: list[int]  # Documents whose manual labels differ, and were left unchanged.


class UndoResult(NamedTuple):
    document: int | None  # If the change labelled one document.
    retained_classes: list[str]  # That the change added, and that stay because something else uses them.


@contextmanager
def open_project(directory: Path, parse_file: FileParser = lambda *_arguments: None) -> Iterator["Project"]:
    """Open or create `directory`. A format 1 directory is migrated, for which `parse_file` reads its files."""
    with open_database(directory) as database:
        with report_damage(directory):
            if get_format_version(database) < FORMAT_VERSION:
                migrate_format_1(database, parse_file)
            project = Project(directory.resolve(), database)
        yield project


class Project:
    def __init__(self, directory: Path, database: sqlite3.Connection) -> None:
        self.directory, self._database, self._lock = directory, database, threading.RLock()
        self.state = load_state(database)
        self.on_change: Callable[[], None] = lambda: None

    def save_label(
        self,
        document: int,
        version: int,
        classes: ClassIds | None,
        check: RandomCheck | None = None,
        is_audit: bool = False,
    ) -> int:
        """Record a person's decision, or with `classes=None` a skip. `version` is the label's that was shown."""
        with self._lock:
            self._check_versions({document: version})
            self._check_classes(classes)
            source: Source = "audit" if is_audit else "review" if document in self.state.answers else "person"
            with run_transaction(self._database):
                change = insert_change(self._database, "label")
                label = Label("skip" if classes is None else source, classes)
                imports.write_labels(self._database, change, {document: label})
                state = update_state(self._database, self.state, change)
                if check and document not in state.checks:  # Only the first prediction was made blind.
                    samples = {file_id: list(sample) for file_id, sample in check.samples.items()}
                    row = (
                        document,
                        change,
                        dump_json(check.predicted),
                        check.training_size,
                        dump_json(samples),
                    )
                    self._database.execute("INSERT INTO checks VALUES (?, ?, ?, ?, ?)", row)
                    state = replace(state, checks=state.checks | {document: check})
            self._publish(state)
            return change

    def save_bulk(
        self,
        versions: Mapping[int, int],
        action: BulkAction,
        classes: Mapping[int, ClassIds],
        overwrite: bool = False,
    ) -> BulkResult:
        """Label, extend or clear the documents of `versions`. Manual labels are replaced only with `overwrite`."""
        with self._lock:
            self._check_versions(versions)
            if action == "add" and not self.state.taxonomy.multi_label:
                raise InputError(_("Each document takes one label here. Choose one class."))
            for distinct_classes in set(classes.values()):
                self._check_classes(distinct_classes)
            labels, protected = {}, []
            for document in versions:
                current, new_classes = self.state.get_label(document), classes.get(document)
                is_manual = current.classes is not None and current.source in MANUAL_SOURCES
                if action == "add":
                    labels[document] = Label("addition", new_classes)
                elif not is_manual:
                    outranks = current.source == "override" and current.classes is not None
                    labels[document] = Label("override" if outranks else "bulk", new_classes)
                elif current.classes != new_classes and overwrite:
                    labels[document] = Label("override", new_classes)
                elif current.classes != new_classes:
                    protected.append(document)
            if not labels:
                return BulkResult(None, 0, protected)
            with run_transaction(self._database):
                change = insert_change(self._database, "bulk")
                imports.write_labels(self._database, change, labels)
                state = update_state(self._database, self.state, change)
            self._publish(state)
            return BulkResult(change, len(labels), protected)

    def save_llm_labels(self, model_name: str, classes: Mapping[int, ClassIds]) -> None:
        """Record an LLM's labels as one change, for the documents that are still waiting."""
        with self._lock:
            labels = {
                document: Label("llm", ids)
                for document, ids in classes.items()
                if self.state.pending[document]
            }
            if not labels:
                return
            with run_transaction(self._database):
                change = insert_change(self._database, "llm", model_name)
                imports.write_labels(self._database, change, labels)
                state = update_state(self._database, self.state, change)
            self._publish(state)

    def edit_classes(self, version: int, build_edit: Callable[[State], ClassEdit]) -> int:
        """Apply a function of `class_edits`. `version` is the taxonomy's that was shown."""
        with self._lock:
            if version != self.state.taxonomy.version:
                raise _create_stale_error()
            with run_transaction(self._database):
                change = insert_change(self._database, *build_edit(self.state))
                state = _check_class_count(load_state(self._database, self.state.pool))
            self._publish(state)
            return change

    def add_file(
        self, name: str, digest: str, settings: dict[str, Any], content: imports.FileContent
    ) -> ImportResult:
        """Import `content`. The caller has stored the file under `digest`."""
        with self._lock:
            previous = self.state
            with run_transaction(self._database):
                written = imports.write_file(self._database, previous, name, digest, settings, content)
                state = _check_class_count(load_state(self._database))
            self._publish(state)
        label_count = sum(
            state.answers.get(document) == state.class_replay.resolve_ids(label.classes or ())
            for document, label in written.labels.items()
        )
        return ImportResult(
            written.change,
            len(state.pool.ids) - len(previous.pool.ids),
            label_count,
            len(written.labels) - label_count + written.conflicting_row_count,
            sum(
                label.change == written.change and label.source == "correction"
                for label in state.labels.values()
            ),
            written.updated_file.name if written.updated_file else None,
        )

    def undo(self, change: int, redo: bool = False) -> UndoResult:
        """Take any change out of force, or with `redo` put it back. Later changes stay in force."""
        with self._lock:
            database, previous = self._database, self.state
            query = "SELECT kind, content FROM changes WHERE id = ? AND target IS NULL"
            row = database.execute(query, [change]).fetchone()
            if not row or (change in load_undone(database)) != redo:
                raise ConflictError(
                    _("That change is in force already.")
                    if redo
                    else _("That change has been undone already.")
                )
            if history.is_deleted(database, change):
                raise ConflictError(_("That file was deleted permanently."))
            kind, content = row
            with run_transaction(database):
                insert_change(database, "redo" if redo else "undo", target=change)
                if kind in history.LABEL_KINDS:
                    state = update_state(database, previous, change)
                else:
                    state = load_state(database, None if kind in history.FILE_KINDS else previous.pool)
                    _check_classes_stay_distinct(previous, _check_class_count(state))
            self._publish(state)
            [document] = database.execute(
                "SELECT min(document) FROM labels WHERE change = ?", [change]
            ).fetchone()
        declarations = orjson.loads(content).get("classes", ()) if content and not redo else ()
        retained_ids = set(state.taxonomy.resolve_ids(declaration["id"] for declaration in declarations))
        if kind != "add":  # It is no surprise that a file's class stays if it was also added in another way.
            retained_ids -= state.class_replay.ids_in_force
        return UndoResult(document if kind == "label" else None, state.taxonomy.get_names(retained_ids))

    def delete_file(self, file_id: int) -> None:
        """Permanently delete a file that was taken out, its texts and labels, and the full model."""
        with self._lock:
            if file_id not in self.state.pool.removed_files:
                raise ConflictError(_("Only a file that has been taken out can be deleted."))
            with run_transaction(self._database):
                digests = imports.erase_file(self._database, file_id)
                state = load_state(self._database)
                # Before the commit, so that a crash cannot leave a copy that the page no longer lists.
                for path in (*map(self.get_stored_path, digests), self.directory / MODEL_FILE_NAME):
                    path.unlink(missing_ok=True)
            self._publish(state)
            with suppress(sqlite3.OperationalError):  # It needs free disk space; the rows are zeroed already.
                self._database.execute("VACUUM")

    def save_setting(self, name: str, value: str) -> None:
        with self._lock:
            with run_transaction(self._database):
                self._database.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", (name, value))
            self._publish(replace(self.state, settings=self.state.settings | {name: value}))

    def get_stored_path(self, digest: str) -> Path:
        return self.directory / FILES_DIRECTORY / digest

    def get_document_ids(self) -> dict[bytes, int]:
        with self._lock:
            return imports.load_document_ids(self._database)

    def get_history(
        self, category: history.Category, limit: int, offset: int = 0
    ) -> list[history.HistoryEntry]:
        with self._lock:
            return history.load_history(self._database, category, limit, offset)

    def count_history(self, category: history.Category) -> int:
        with self._lock:
            return history.count_history(self._database, category)

    def _check_versions(self, versions: Mapping[int, int]) -> None:
        state = self.state
        for document, version in versions.items():
            if not state.has_document(document) or state.get_label(document).change != version:
                raise _create_stale_error()

    def _check_classes(self, classes: ClassIds | None) -> None:
        for class_id in classes or ():
            self.state.taxonomy.get_class(class_id)
        if classes is not None and len(classes) != 1 and not self.state.taxonomy.multi_label:
            raise InputError(_("Each document takes one label here. Choose one class."))

    def _publish(self, state: State) -> None:
        self.state = state
        self.on_change()


def _create_stale_error() -> ConflictError:
    return ConflictError(_("This was not saved, since another tab has changed it. Look again, and decide."))


def _check_class_count(state: State) -> State:
    if len(state.taxonomy.classes) > MAX_CLASSES:
        raise InputError(_("There can be {limit:,} classes at most.", limit=MAX_CLASSES))
    return state


def _check_classes_stay_distinct(previous: State, state: State) -> None:
    """Reject an undo that would give two classes one name, and so merge them unasked."""
    names: dict[int, str] = {}
    for class_id, definition in previous.taxonomy.classes.items():
        first_name = names.setdefault(state.class_replay.get_canonical_id(class_id), definition.name)
        if first_name != definition.name:
            raise ConflictError(
                _(
                    "That would give “{first}” and “{second}” the same name. First undo the later change to one of "
                    "them, or merge them.",
                    first=first_name,
                    second=definition.name,
                )
            )
