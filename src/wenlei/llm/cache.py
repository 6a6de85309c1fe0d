"""The on-disk cache of answers and refusals. It stores hashes of prompts and texts, and never the API key."""

import hashlib
import json
import os
import sqlite3
import threading
import weakref
from pathlib import Path
from typing import Any

from wenlei.llm.responses import Outcome, Response
from wenlei.utils.errors import InputError, describe_os_error
from wenlei.utils.i18n import _

DIRECTORY_VARIABLE = "WENLEI_CACHE_DIR"
_LOCK_TIMEOUT_SECONDS = 30
_SCHEMA = (
    "PRAGMA journal_mode = WAL",
    "PRAGMA synchronous = NORMAL",
    "CREATE TABLE IF NOT EXISTS responses (prompt_hash TEXT NOT NULL, text_hash TEXT NOT NULL, "
    "is_refused INTEGER NOT NULL, content TEXT NOT NULL, PRIMARY KEY (prompt_hash, text_hash))",
    "CREATE TABLE IF NOT EXISTS outputs (file_hash TEXT PRIMARY KEY)",
)


def compute_hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def get_cache_path() -> Path:
    if directory := os.environ.get(DIRECTORY_VARIABLE):
        return Path(directory, "llm.sqlite")
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "wenlei", "llm.sqlite").expanduser()


class ResponseCache:
    """Thread-safe, and shared between processes. Each write is committed before it returns."""

    def __init__(self) -> None:
        self.path, self._lock = get_cache_path(), threading.Lock()
        try:
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            os.close(os.open(self.path, os.O_CREAT | os.O_RDWR, 0o600))  # An answer may quote its text.
            self._connection = sqlite3.connect(
                self.path, _LOCK_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False
            )
        except (OSError, sqlite3.Error) as error:
            raise self._make_error(error) from None
        weakref.finalize(self, self._connection.close)
        for statement in _SCHEMA:
            self._execute(statement)

    def get_response(self, prompt_hash: str, text_hash: str) -> Response | None:
        query = "SELECT is_refused, content FROM responses WHERE prompt_hash = ? AND text_hash = ?"
        for is_refused, content in self._execute(query, prompt_hash, text_hash):
            return Response(Outcome.REFUSED if is_refused else Outcome.ANSWERED, content)
        return None

    def store_response(self, prompt_hash: str, text_hash: str, response: Response) -> None:
        values = prompt_hash, text_hash, response.outcome is Outcome.REFUSED, response.text
        self._execute("INSERT OR IGNORE INTO responses VALUES (?, ?, ?, ?)", *values)

    def list_text_hashes(self, prompt_hash: str) -> list[str]:
        """Return the hashes of the texts that are cached for a prompt, oldest first."""
        query = "SELECT text_hash FROM responses WHERE prompt_hash = ? ORDER BY rowid"
        return [text_hash for (text_hash,) in self._execute(query, prompt_hash)]

    def record_output(self, path: Path) -> None:
        self._execute("INSERT OR IGNORE INTO outputs VALUES (?)", _hash_file(path))

    def is_unmodified_output(self, path: Path) -> bool:
        """Return whether `path` has the bytes of a recorded output, and so holds nobody's corrections."""
        query = "SELECT 1 FROM outputs WHERE file_hash = ?"
        return path.is_file() and bool(self._execute(query, _hash_file(path)))

    def _execute(self, statement: str, *values: Any) -> list[Any]:
        try:
            with self._lock:
                return self._connection.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise self._make_error(error) from None

    def _make_error(self, error: Exception) -> InputError:
        return InputError(
            _(
                "Cannot use the cache of LLM answers, {path}: {cause}. Free disk space, move the file away if it "
                "is damaged, or set {variable} to another directory.",
                path=self.path,
                cause=describe_os_error(error) if isinstance(error, OSError) else str(error),
                variable=DIRECTORY_VARIABLE,
            )
        )


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
