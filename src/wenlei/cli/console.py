"""Results go to standard output; notes and warnings to standard error."""

import errno
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from wenlei.corpus.corpus import Corpus
from wenlei.io.writers.tables import escape_json_controls
from wenlei.utils.errors import InputError, describe_os_error
from wenlei.utils.i18n import _
from wenlei.utils.terminal import sanitise_lines


class OutputClosed(Exception):
    """The reader of standard output, such as `head`, closed the pipe."""


class GuardedOutput:
    """Wraps standard output, to distinguish its write errors from those of other files."""

    def __init__(self, stream: IO[Any]) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str | bytes) -> int:
        return int(self._call_guarded(self._stream.write, text))

    def flush(self) -> None:
        self._call_guarded(self._stream.flush)

    @staticmethod
    def _call_guarded(action: Callable[..., Any], *arguments: str | bytes) -> Any:
        try:
            return action(*arguments)
        except OSError as error:
            # Windows reports a closed pipe as an invalid argument.
            if isinstance(error, BrokenPipeError) or error.errno == errno.EINVAL:
                raise OutputClosed from error
            cause = describe_os_error(error)
            raise InputError(
                _("Cannot write to standard output: {cause}. Free disk space, or redirect it.", cause=cause)
            ) from error


def print_result(*renderables: Any, prefix: str = "") -> None:
    """Print strings and Rich renderables. Strings are never parsed as markup."""
    from rich.console import Console

    # Do not wrap lines in a pipe or file.
    console = Console(
        markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 10_000
    )
    for renderable in renderables:
        with console.capture() as captured:
            if isinstance(renderable, str):
                console.print(sanitise_lines(str(renderable)), soft_wrap=True)
            else:
                console.print(renderable)
        print("\n".join((prefix + line).rstrip(" ") for line in captured.get().splitlines()))


def print_json(value: Any) -> None:
    print(escape_json_controls(json.dumps(value, ensure_ascii=False)))


def print_note(message: str) -> None:
    print(sanitise_lines(str(message)), file=sys.stderr)


_warning_lists: list[list[str]] = []


@contextmanager
def capture_warnings() -> Iterator[list[str]]:
    """Collect the messages passed to `warn`, for a report."""
    _warning_lists.append([])
    try:
        yield _warning_lists[-1]
    finally:
        _warning_lists.pop()


def warn(message: str) -> None:
    for warnings in _warning_lists:
        warnings.append(message)
    print_note(_("Warning: {message}", message=message))


def print_corpus_messages(corpus: Corpus) -> Corpus:
    for message in corpus.notes:
        print_note(message)
    for message in corpus.warnings:
        warn(message)
    return corpus
