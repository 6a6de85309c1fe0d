"""The directory's lock and its SQLite file. docs/workbench.md describes the format."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import orjson
from filelock import FileLock, Timeout

from wenlei.corpus.table import make_text_key
from wenlei.utils.errors import InputError, describe_os_error
from wenlei.utils.i18n import _

FORMAT_VERSION = 2
APPLICATION_ID = 0x574C5742  # "WLWB"
DATABASE_FILE_NAME, LOCK_FILE_NAME, MODEL_FILE_NAME = "workbench.sqlite", "workbench.lock", "model.wenlei"
FILES_DIRECTORY, SCRATCH_DIRECTORY = "files", "scratch"

_SCHEMA = f"""
CREATE TABLE changes (
    id INTEGER PRIMARY KEY, at TEXT NOT NULL, kind TEXT NOT NULL, subject TEXT NOT NULL,
    content TEXT, target INTEGER REFERENCES changes
);
CREATE INDEX changes_by_target ON changes (target) WHERE target NOT NULL;
CREATE TABLE documents (id INTEGER PRIMARY KEY, text TEXT NOT NULL, key BLOB UNIQUE);
CREATE TABLE files (
    change INTEGER PRIMARY KEY REFERENCES changes, original INTEGER NOT NULL REFERENCES changes,
    name TEXT NOT NULL, stored TEXT NOT NULL, settings TEXT NOT NULL, columns TEXT NOT NULL,
    rows INTEGER NOT NULL, documents TEXT NOT NULL
);
CREATE TABLE labels (
    document INTEGER NOT NULL REFERENCES documents, change INTEGER NOT NULL REFERENCES changes,
    source TEXT NOT NULL, classes TEXT, PRIMARY KEY (document, change)
) WITHOUT ROWID;
CREATE INDEX labels_of_change ON labels (change);
CREATE TABLE checks (
    document INTEGER PRIMARY KEY REFERENCES documents, change INTEGER NOT NULL REFERENCES changes,
    predicted TEXT NOT NULL, training_size INTEGER NOT NULL, samples TEXT NOT NULL
);
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION}
"""


class WriteError(InputError):
    """A transaction failed, and the directory is unchanged."""


@contextmanager
def open_database(directory: Path) -> Iterator[sqlite3.Connection]:
    """Lock `directory`, creating it if necessary, and verify its database without writing to it."""
    path = directory / DATABASE_FILE_NAME
    with ExitStack() as stack:
        try:
            _check_directory(directory)
            directory.mkdir(0o700, parents=True, exist_ok=True)
            stack.enter_context(FileLock(directory / LOCK_FILE_NAME, timeout=0, thread_local=False))
            if not path.exists():
                _create_database(path)
            database = stack.enter_context(closing(_connect(path)))
            with report_damage(directory):
                _verify_database(database, directory)
                _configure(database)
        except Timeout:
            raise InputError(
                _(
                    "Another workbench has {directory} open. Use that one, or stop it first.",
                    directory=directory,
                )
            ) from None
        except (OSError, sqlite3.OperationalError) as error:
            cause = describe_os_error(error) if isinstance(error, OSError) else str(error)
            raise InputError(
                _("Cannot open {directory}: {cause}.", directory=directory, cause=cause)
            ) from None
        with suppress(OSError):  # Some file systems have no permissions.
            directory.chmod(0o700)  # The user may have created or copied it with wider permissions.
        yield database


@contextmanager
def report_damage(directory: Path) -> Iterator[None]:
    """Translate the errors that reading a corrupt database raises."""
    try:
        yield
    except InputError:
        raise
    except (sqlite3.DatabaseError, ValueError, LookupError, TypeError) as error:
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR")):
            raise
        raise _create_damage_error(directory) from None


@contextmanager
def run_transaction(database: sqlite3.Connection) -> Iterator[None]:
    """Commit durably on exit, or roll back on any exception."""
    try:
        with database:
            database.execute("BEGIN IMMEDIATE")
            yield
    except sqlite3.OperationalError as error:
        raise WriteError(
            _("This was not saved ({cause}). Make room on the disk, and try again.", cause=str(error))
        ) from None
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorname", "") not in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
            raise
        raise WriteError(
            _("This was not saved: the database is damaged. Restore it from a backup.")
        ) from None


def create_tables(database: sqlite3.Connection) -> None:
    for statement in _SCHEMA.split(";"):  # `executescript` would commit the caller's transaction.
        database.execute(statement)


def insert_change(
    database: sqlite3.Connection, kind: str, subject: str = "", content: Any = None, target: int | None = None
) -> int:
    row = (datetime.now(UTC).isoformat(timespec="seconds"), kind, subject, dump_json(content), target)
    return database.execute("INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid or 0


def parse_timestamp(timestamp: str) -> datetime:
    """Convert a stored UTC time to local time."""
    return datetime.fromisoformat(timestamp).astimezone()


def get_format_version(database: sqlite3.Connection) -> int:
    return database.execute("PRAGMA user_version").fetchone()[0]


def dump_json(value: Any) -> str | None:
    """Serialize a column's value. None becomes NULL."""
    return None if value is None else orjson.dumps(value, option=orjson.OPT_NON_STR_KEYS).decode()


def compute_document_key(text: str) -> bytes:
    """Hash `text` without its white space. A blank text has the key `b""`."""
    key = make_text_key(text).encode()
    return key and hashlib.sha256(key).digest()[:16]


def _connect(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(path, isolation_level=None, check_same_thread=False)


def _configure(database: sqlite3.Connection) -> None:
    # A rollback journal, unlike a write-ahead log, leaves one file, which opens even on a full disk.
    # On macOS, only `fullfsync` flushes the drive's cache.
    for pragma in ("synchronous = EXTRA", "fullfsync = ON", "foreign_keys = ON", "secure_delete = ON"):
        database.execute(f"PRAGMA {pragma}")


def _create_database(path: Path) -> None:
    """Create the tables under a temporary name, so that an empty file at `path` always means damage."""
    temporary_path = path.with_name(f".{path.name}")
    temporary_path.unlink(missing_ok=True)
    with closing(_connect(temporary_path)) as database:
        _configure(database)
        with run_transaction(database):
            create_tables(database)
    temporary_path.replace(path)


def _check_directory(directory: Path) -> None:
    names = {path.name for path in directory.iterdir()} if directory.exists() else set()
    if DATABASE_FILE_NAME in names:
        # SQLite would initialize a file of 0 or 1 bytes as a new database.
        if (directory / DATABASE_FILE_NAME).stat().st_size < 2:
            raise _create_damage_error(directory)
    elif {LOCK_FILE_NAME, FILES_DIRECTORY} <= names:
        raise _create_damage_error(directory)
    elif any(name != LOCK_FILE_NAME and not name.startswith(".") for name in names):
        raise _create_foreign_directory_error(directory)


def _verify_database(database: sqlite3.Connection, directory: Path) -> None:
    if database.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise _create_foreign_directory_error(directory)
    if (version := get_format_version(database)) > FORMAT_VERSION:
        raise InputError(
            _(
                "{directory} has format {version}, and this wenlei reads up to {newest}. Upgrade wenlei.",
                directory=directory,
                version=version,
                newest=FORMAT_VERSION,
            )
        )
    # SQLite checks only its own structures, so a zeroed page inside a long text needs the text's hash.
    if database.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)] or any(
        compute_document_key(text) != key
        for text, key in database.execute("SELECT text, key FROM documents WHERE key NOT NULL")
    ):
        raise _create_damage_error(directory)


def _create_foreign_directory_error(directory: Path) -> InputError:
    return InputError(
        _("{directory} holds other files. Give a new directory, or a workbench's own.", directory=directory)
    )


def _create_damage_error(directory: Path) -> InputError:
    return InputError(
        _(
            "{path} is damaged, empty or missing, and nothing was changed. Restore the directory from a backup.",
            path=directory / DATABASE_FILE_NAME,
        )
    )
