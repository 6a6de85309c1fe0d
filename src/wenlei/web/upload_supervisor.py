"""Supervision of the upload worker: its model calls and resource limits."""

import logging
import pickle
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import IO, Any

import psutil
from starlette.exceptions import HTTPException

from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _, join_sentences
from wenlei.web import upload_worker
from wenlei.web.options import MAX_UPLOAD_DISK_MB, MAX_UPLOAD_SECONDS, MEGABYTE
from wenlei.web.upload_worker import SPLIT_FILE_HINT, ModelCall, UploadTask, UploadTooLargeError, send_message

POLL_SECONDS = 0.01
# -P keeps the working directory off sys.path.
_COMMAND = [sys.executable, "-P", "-c", f"from {upload_worker.__name__} import main; main()"]

log = logging.getLogger("wenlei")


def run_upload_task(model: object, task: UploadTask, memory_mb: int) -> Any:
    """Return the result of `task.run`, executed in a worker process."""
    # stderr is discarded, since a parser's error might quote a document.
    process = subprocess.Popen(
        _COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    assert process.stdin and process.stdout
    watchdog = _Watchdog(task, memory_mb)
    try:
        watchdog.start(pickle.load(process.stdout))
        result = _serve_model_calls(model, task, process.stdin, process.stdout)
    finally:
        watchdog.stop()
        with suppress(OSError), process:  # Closing the pipe to a dead process can fail.
            process.kill()
    if isinstance(result, upload_worker.WorkerFailure):
        log.error("%s", result.traceback)
        raise HTTPException(500, _("wenlei failed on this file. Its log says where."))
    if isinstance(result, Exception):
        raise result
    if result is not None:
        return result
    if watchdog.violation:
        raise UploadTooLargeError(join_sentences(watchdog.violation, SPLIT_FILE_HINT))
    log.warning("%s", _("An upload's process ended with status {status}.", status=process.returncode))
    raise InputError(_("{name} could not be read. Save it again, as CSV if you can.", name=task.name))


def _serve_model_calls(model: object, task: UploadTask, to_worker: IO[bytes], from_worker: IO[bytes]) -> Any:
    """Send `task` and serve its model calls. Return the result, or None if the worker died."""
    reply: object = task
    while True:
        try:
            send_message(to_worker, reply)
            message = pickle.load(from_worker)
        except (EOFError, OSError, pickle.UnpicklingError):
            return None
        if not isinstance(message, ModelCall):
            return message
        attribute = getattr(model, message.attribute)
        reply = attribute if message.arguments is None else attribute(**message.arguments)


class _Watchdog:
    """Polls resource usage, since Windows and macOS do not enforce rlimits as Linux does."""

    def __init__(self, task: UploadTask, memory_mb: int) -> None:
        self._task, self._memory_mb = task, memory_mb
        self._deadline = time.monotonic() + MAX_UPLOAD_SECONDS
        self._stopped = threading.Event()
        self._thread: threading.Thread | None = None
        self.violation: str | None = None

    def start(self, pid: int) -> None:
        self._thread = threading.Thread(target=self._monitor, args=[psutil.Process(pid)], daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        if self._thread:
            self._thread.join()

    def _monitor(self, worker: psutil.Process) -> None:
        with suppress(psutil.Error):  # The worker has already exited.
            while not self.violation and not self._stopped.is_set():
                self.violation = self._find_violation(worker)
                if not self.violation:
                    self._stopped.wait(POLL_SECONDS)
            worker.kill()

    def _find_violation(self, worker: psutil.Process) -> str | None:
        name = self._task.name
        if worker.memory_info().rss > self._memory_mb * MEGABYTE:
            return _("{name} needs over {memory_mb:,} MB of memory.", name=name, memory_mb=self._memory_mb)
        if time.monotonic() > self._deadline:
            return _("{name} takes over {limit:,} seconds.", name=name, limit=MAX_UPLOAD_SECONDS)
        with suppress(OSError):  # A temporary file can be deleted during the scan.
            disk_bytes = sum(path.stat().st_size for path in self._task.temp_directory.rglob("*"))
            if disk_bytes > MAX_UPLOAD_DISK_MB * MEGABYTE:
                return _("{name} needs over {limit:,} MB of disk.", name=name, limit=MAX_UPLOAD_DISK_MB)
        return None
