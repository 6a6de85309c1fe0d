"""Open files for reading, with transparent decompression."""

import bz2
import gzip
import io
import lzma
import os
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any, BinaryIO

from wenlei.utils.errors import InputError, describe_library_error, describe_os_error
from wenlei.utils.i18n import _

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

HEAD_BYTES = 2**20
_SMALL_FILE_BYTES = 2**16
COMPRESSED_SUFFIXES = (".gz", ".xz", ".bz2", ".zst", ".zstd", ".zip")
# Names of directory and archive entries that are not data.
HIDDEN_NAME = re.compile(r"\.|~\$|__MACOSX$|Thumbs\.db$|desktop\.ini$", re.IGNORECASE)
DOCUMENTATION_NAME = re.compile(r"(readme|licen[cs]e|说明)(\.|$)", re.IGNORECASE)
ZIP_MAGIC = b"PK\x03\x04"
_DECOMPRESSORS: dict[bytes, Any] = {
    rb"\x1f\x8b\x08": gzip.open,
    rb"\xfd7zXZ\x00": lzma.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": zstd.open,
}
_COMPRESSED_MAGIC = re.compile(b"|".join([*_DECOMPRESSORS, ZIP_MAGIC]))
_READ_ERRORS = (OSError, EOFError, lzma.LZMAError, zlib.error, zstd.ZstdError, zipfile.BadZipFile)


class _CheckedReader(io.RawIOBase):
    """Converts read errors to InputError."""

    def __init__(self, file: Any, name: str, owned: Any) -> None:
        self.file, self.name, self.owned = file, name, owned

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return bool(self.file.seekable())

    def seek(self, offset: int, whence: int = 0) -> int:
        return int(self.file.seek(offset, whence))

    def readinto(self, buffer: Any) -> int:
        try:
            data = self.file.read(len(buffer))
        except _READ_ERRORS as error:
            raise InputError(
                _(
                    "{name} is damaged or cut short ({error}). Copy or download it again.",
                    name=self.name,
                    error=describe_library_error(error),
                )
            ) from error
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        if self.owned:
            self.owned.close()
        super().close()


def is_compressed(head: bytes) -> bool:
    return bool(_COMPRESSED_MAGIC.match(head))


def is_office_archive(archive: zipfile.ZipFile) -> bool:
    return any(
        name in ("[Content_Types].xml", "mimetype") or name.startswith("xl/") for name in archive.namelist()
    )


def open_decompressed(file: BinaryIO, name: str, *, close: bool = False) -> io.BufferedReader:
    """Wrap `file`, decompressing it or extracting a single-file zip. `peek` returns its first HEAD_BYTES."""
    stream = _open_buffered(file, name, file if close else None)
    for magic, decompress in _DECOMPRESSORS.items():
        if re.match(magic, stream.peek()):
            return _open_buffered(decompress(stream), name, stream)
    return _open_single_member(stream, name) if stream.peek().startswith(ZIP_MAGIC) else stream


def _open_buffered(file: Any, name: str, owned: Any) -> io.BufferedReader:
    return io.BufferedReader(_CheckedReader(file, name, owned), HEAD_BYTES)


def _open_single_member(stream: io.BufferedReader, name: str) -> io.BufferedReader:
    """Open the only data file in a zip. Return any other zip, such as a workbook, unextracted."""
    if not stream.seekable():  # A zip's index is at its end.
        copy = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the stream that is returned)
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        stream = _open_buffered(copy, name, copy)
    with suppress(zipfile.BadZipFile, ValueError, OSError, RuntimeError):  # Corrupt or encrypted.
        archive = zipfile.ZipFile(stream)
        members = [
            member for member in archive.infolist() if not member.is_dir() and _is_data_file(member.filename)
        ]
        if len(members) == 1 and not is_office_archive(archive):
            return _open_buffered(archive.open(members[0]), f"{name}/{members[0].filename}", stream)
    stream.seek(0)
    return stream


def _is_data_file(path: str) -> bool:
    parts = PurePosixPath(path).parts
    return bool(parts) and not any(map(HIDDEN_NAME.match, parts)) and not DOCUMENTATION_NAME.match(parts[-1])


def open_binary(path: str | os.PathLike[str]) -> io.BufferedReader:
    return open_decompressed(_open_file(path, 4 * _SMALL_FILE_BYTES), str(path), close=True)


def read_prefix(path: str | os.PathLike[str], size: int) -> bytes:
    """Read the first `size` decompressed bytes. Several times faster than `open_binary` on small files."""
    with _open_file(path, io.DEFAULT_BUFFER_SIZE) as file:
        data = file.read(_SMALL_FILE_BYTES)
        if len(data) < _SMALL_FILE_BYTES and not is_compressed(data):
            return data[:size]
    with open_binary(path) as stream:
        return stream.read(size)


def _open_file(path: str | os.PathLike[str], buffer_bytes: int) -> BinaryIO:
    try:
        return open(path, "rb", buffer_bytes)  # noqa: PTH123 (Path() is slower than open())
    except FileNotFoundError:
        raise InputError(_("{path} does not exist. Check the path.", path=path)) from None
    except OSError as error:
        raise InputError(
            _("Cannot read {path}: {cause}.", path=path, cause=describe_os_error(error))
        ) from error
