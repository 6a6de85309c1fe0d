"""Uploaded files, from their preview to their import."""

import hashlib
import re
import secrets
import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

from starlette.exceptions import HTTPException

from wenlei.files.atomic import open_atomic
from wenlei.files.decoding import replace_invalid_bytes
from wenlei.io.formats import strip_compression_suffix
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _
from wenlei.web.options import ServerOptions
from wenlei.web.upload_supervisor import run_upload_task
from wenlei.workbench.exchange.upload_tasks import FileTask, ImportSettings, ParsedFile, ParseTask
from wenlei.workbench.storage.database import FILES_DIRECTORY, SCRATCH_DIRECTORY
from wenlei.workbench.storage.imports import FileContent
from wenlei.workbench.storage.project import ImportResult, Project
from wenlei.workbench.storage.state import FileVersion

MAX_PENDING_UPLOADS = 8
MAX_NAME_BYTES = 200
EXPORT_SUFFIX = "-labelled"


@dataclass
class PendingUpload:
    name: str
    path: Path
    settings: ImportSettings
    parsed: ParsedFile | None = None
    error: InputError | None = None


class Importer:
    def __init__(self, project: Project, options: ServerOptions) -> None:
        self._project, self._options = project, options
        self._pending: dict[str, PendingUpload] = {}
        shutil.rmtree(project.directory / SCRATCH_DIRECTORY, ignore_errors=True)  # Left by a killed process.

    def receive(self, files: Sequence[tuple[str, BinaryIO]]) -> str:
        """Store one file, or a directory's files under their relative paths. Return the upload's ticket."""
        while len(self._pending) >= MAX_PENDING_UPLOADS:
            self.discard(next(iter(self._pending)))
        paths = [_split_path(name) for name, _file in files]
        is_archive = len(paths) > 1 or len(paths[0]) > 1
        has_root = all(len(parts) > 1 and parts[0] == paths[0][0] for parts in paths)
        name = paths[0][0] if has_root or not is_archive else f"{Path(paths[0][-1]).stem}+{len(paths) - 1}"
        settings = (
            ImportSettings(whole_files=True, is_archive=True) if is_archive else self._infer_settings(name)
        )
        ticket = secrets.token_hex(8)
        path = self._project.directory / SCRATCH_DIRECTORY / ticket
        self._pending[ticket] = PendingUpload(name, path, settings)
        try:
            path.parent.mkdir(exist_ok=True)
            if is_archive:
                with zipfile.ZipFile(path, "w") as archive:
                    for parts, (_name, file) in sorted(
                        zip(paths, files, strict=True), key=lambda pair: pair[0]
                    ):
                        archive.writestr(zipfile.ZipInfo("/".join(parts[has_root:])), file.read())
            else:
                with path.open("wb") as copy:
                    shutil.copyfileobj(files[0][1], copy)
        except OSError:
            self.discard(ticket)
            raise
        return ticket

    def restore(self, ticket: str) -> bool:
        """If the upload is an imported file whose stored copy is lost or damaged, store it, and discard it."""
        digest, files = (
            _compute_digest(self._get_pending(ticket).path),
            self._project.state.pool.files.values(),
        )
        versions = [version for file in files for version in file.versions if version.digest == digest]
        if not versions or is_intact(self._project, versions[0]):
            return False
        self._store(self._get_pending(ticket))
        self.discard(ticket)
        return True

    def parse(self, ticket: str, settings: ImportSettings | None = None) -> PendingUpload:
        """A file that cannot be read stays pending with its error, since other settings may read it."""
        upload, taxonomy = self._get_pending(ticket), self._project.state.taxonomy
        upload.settings = replace(settings or upload.settings, is_archive=upload.settings.is_archive)
        upload.parsed = upload.error = None
        try:
            parsed = _parse_file(
                self._project.directory,
                self._options,
                upload.path,
                upload.name,
                upload.settings,
                taxonomy.table.known_labels,
            )
            if not any(map(str.strip, parsed.content.texts)):
                raise InputError(_("No text was found in {name}.", name=upload.name))
            upload.parsed = parsed
        except InputError as error:
            upload.error = error
        return upload

    def accept(self, ticket: str) -> ImportResult:
        upload = self._get_pending(ticket)
        if not upload.parsed:
            raise upload.error or InputError(_("No text was found in {name}.", name=upload.name))
        path = self._project.get_stored_path(_compute_digest(upload.path))
        was_stored = path.exists()
        self._store(upload)
        try:
            result = self._project.add_file(
                upload.name, path.name, asdict(upload.settings), upload.parsed.content
            )
        except InputError:
            if not was_stored:  # No file list would show this copy, so it could never be deleted.
                path.unlink()
            raise
        self.discard(ticket)
        return result

    def discard(self, ticket: str) -> None:
        if upload := self._pending.pop(ticket, None):
            upload.path.unlink(missing_ok=True)

    def _store(self, upload: PendingUpload) -> None:
        path = self._project.get_stored_path(_compute_digest(upload.path))
        path.parent.mkdir(exist_ok=True)
        with upload.path.open("rb") as file, open_atomic(path) as copy:
            shutil.copyfileobj(file, copy)

    def _infer_settings(self, name: str) -> ImportSettings:
        """Read an export with the columns and sheets of the file that it was made from."""
        for file in reversed(self._project.state.pool.files.values()):
            if name.startswith(strip_compression_suffix(file.name).stem + EXPORT_SUFFIX):
                original = file.versions[0]
                return ImportSettings(
                    text_columns=tuple(original.columns["text"]),
                    label_columns=tuple(original.columns["label"] if original.columns["text"] else ()),
                    label_separator=original.settings["label_separator"],
                )
        return ImportSettings()

    def _get_pending(self, ticket: str) -> PendingUpload:
        if ticket not in self._pending:
            raise InputError(_("That file is no longer waiting. Drop it again."))
        return self._pending[ticket]


def is_intact(project: Project, version: FileVersion) -> bool:
    path = project.get_stored_path(version.digest)
    return path.is_file() and _compute_digest(path) == version.digest


def parse_stored_file(
    directory: Path, options: ServerOptions, name: str, digest: str, settings: dict[str, Any]
) -> FileContent | None:
    """Read an imported file again, for a migration. Return None if that fails."""
    with suppress(InputError, OSError, HTTPException):
        path = directory / FILES_DIRECTORY / digest
        if _compute_digest(path) == digest:
            return _parse_file(directory, options, path, name, ImportSettings(**settings)).content
    return None


@contextmanager
def create_scratch_directory(directory: Path) -> Iterator[Path]:
    """Texts are never written outside the workbench's private `directory`."""
    (directory / SCRATCH_DIRECTORY).mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=directory / SCRATCH_DIRECTORY, ignore_cleanup_errors=True) as path:
        yield Path(path).resolve()


def run_file_task(task: FileTask, path: Path, options: ServerOptions, model: object = None) -> Any:
    task.upload_path.touch()
    shutil.copyfile(path, task.input_path)
    return run_upload_task(model, task, options.max_upload_memory_mb)


def _parse_file(
    directory: Path,
    options: ServerOptions,
    path: Path,
    name: str,
    settings: ImportSettings,
    known_labels: tuple[str, ...] = (),
) -> ParsedFile:
    with create_scratch_directory(directory) as scratch:
        return run_file_task(
            ParseTask(scratch, name, options.max_upload_mb, settings, known_labels), path, options
        )


def _split_path(name: str) -> list[str]:
    """Split a client's path into components that are valid file names and cannot leave a directory."""
    parts = re.split(r"[/\\]", re.sub(r"[\0-\x1f]", "", replace_invalid_bytes(name)))
    shortened = (part.encode()[-MAX_NAME_BYTES:].decode(errors="ignore") for part in parts)
    return [part for part in shortened if part.strip(". ")] or ["upload"]


def _compute_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
