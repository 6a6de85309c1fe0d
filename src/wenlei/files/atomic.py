"""Atomic file replacement."""

import errno
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from wenlei.utils.errors import InputError, describe_os_error
from wenlei.utils.i18n import _, join_sentences


def is_disk_full(error: BaseException | None) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def _make_write_error(path: str | os.PathLike[str], error: OSError) -> InputError:
    return InputError(
        _(
            "Cannot write {path}: {cause}. Close it if another program has it open, free disk space, or "
            "choose another path.",
            path=path,
            cause=describe_os_error(error),
        )
    )


def _make_temporary_path(target: Path) -> Path:
    # Truncated to fit file name limits. Keeps the suffix, so that a leftover result can be opened.
    return target.with_name(f"{target.stem[:40]}.{secrets.token_hex(4)}.tmp{target.suffix[:20]}")


def check_writable(path: str | os.PathLike[str]) -> None:
    target = Path(os.path.realpath(path))
    try:
        if not target.parent.is_dir():
            raise InputError(
                _(
                    "Cannot write {path}: the directory {parent} does not exist. Create it first.",
                    path=path,
                    parent=Path(path).parent,
                )
            )
        if target.exists():
            if not target.is_file():
                raise InputError(
                    _("Cannot write {path}: it is a directory or a device. Give a file name.", path=path)
                )
            target.open("r+b").close()  # Fails if the file is read-only or locked by Excel.
        probe = _make_temporary_path(target)
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError as error:
        raise _make_write_error(path, error) from error


@contextmanager
def open_atomic(path: str | os.PathLike[str], check: Callable[[], None] = lambda: None) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces `path` on success.

    `check` raises InputError to prevent the replacement. It runs on entry and before the rename.
    """
    check()
    check_writable(path)
    target = Path(os.path.realpath(path))  # Follow symbolic links, as open() does.
    temporary = _make_temporary_path(target)
    try:
        with temporary.open("xb") as file:
            with suppress(OSError):  # Preserve the permissions of an existing file.
                temporary.chmod(target.stat().st_mode & 0o777)
            yield file
            file.flush()
            os.fsync(file.fileno())
    except BaseException as error:
        temporary.unlink(missing_ok=True)
        # PyTorch wraps the OSError of a failed write.
        cause = error.__context__ if is_disk_full(error.__context__) else error
        if isinstance(cause, OSError) and not isinstance(cause, BrokenPipeError):
            raise _make_write_error(path, cause) from error
        raise
    try:
        check()
        temporary.replace(target)
    except (InputError, OSError) as error:
        if isinstance(error, InputError):
            reason = error.message
        else:
            reason = _("Cannot replace {path}: {cause}.", path=path, cause=describe_os_error(error))
        recovery = _("The complete result is kept as {temporary}.", temporary=temporary)
        raise InputError(join_sentences(reason, recovery)) from error
