"""Low-latency reading from pipes and terminals."""

import io
import os
import queue
import stat
import threading
import time
from typing import Any, BinaryIO

from wenlei.files.compression import is_compressed

_IDLE_TIMEOUT_SECONDS = 0.1
_MAX_LATENCY_SECONDS = 0.5
_CHUNK_BYTES = 2**16


def is_pipe_or_terminal(file: BinaryIO) -> bool:
    try:
        return hasattr(file, "raw") and not stat.S_ISREG(os.fstat(file.fileno()).st_mode)
    except OSError:
        return False


class PipeReader(io.RawIOBase):
    """Returns the complete lines received so far, without waiting for the buffer to fill.

    A background thread does the blocking reads, since Windows cannot poll a pipe.
    """

    def __init__(self, file: Any) -> None:
        self.is_terminal: bool = file.isatty()
        self._chunks: queue.Queue[bytes | OSError] = queue.Queue(32)
        self._buffer = bytearray()
        self._at_eof = False
        self._is_compressed: bool | None = None
        self._line_count = self._last_nonblank_line = 0
        # A thread blocked on the buffered file would hold its lock at interpreter exit.
        threading.Thread(target=self._read_chunks, args=(file.raw,), daemon=True).start()

    def _read_chunks(self, raw: io.RawIOBase) -> None:
        try:
            while chunk := raw.read(_CHUNK_BYTES):
                self._chunks.put(chunk)
            self._chunks.put(b"")
        except OSError as error:
            self._chunks.put(error)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._fill_buffer(len(buffer))
        size = min(len(self._buffer), len(buffer))
        if not self._at_eof and size < len(buffer):
            size = self._buffer.rfind(b"\n") + 1
        buffer[:size] = data = bytes(self._buffer[:size])
        del self._buffer[:size]
        if self._is_compressed is None:
            self._is_compressed = is_compressed(data)
        if stripped := data.rstrip():
            self._last_nonblank_line = self._line_count + stripped.count(b"\n") + 1
        self._line_count += data.count(b"\n")
        return size

    def _fill_buffer(self, size: int) -> None:
        has_line = b"\n" in self._buffer
        deadline = time.monotonic() + _MAX_LATENCY_SECONDS
        while (
            not self._at_eof and len(self._buffer) < size and not (has_line and time.monotonic() > deadline)
        ):
            try:
                chunk = self._chunks.get(timeout=_IDLE_TIMEOUT_SECONDS)  # Keeps Ctrl+C working.
            except queue.Empty:
                if has_line:
                    return
                continue
            if isinstance(chunk, OSError):
                raise chunk
            self._at_eof = not chunk
            self._buffer += chunk
            if not has_line and b"\n" in chunk:
                has_line, deadline = True, time.monotonic() + _MAX_LATENCY_SECONDS

    def is_caught_up(self, line_number: int) -> bool:
        """Return whether `line_number` is the last non-blank line returned so far, and the input is open."""
        is_streaming = not (self._at_eof or self._is_compressed)
        return is_streaming and self._last_nonblank_line <= line_number <= self._line_count
