"""The `wenlei` command."""

import gc
import io
import os
import signal
import sys
import threading
from contextlib import redirect_stdout, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

from wenlei.cli import vectors
from wenlei.cli.annotate import annotate
from wenlei.cli.cluster import cluster
from wenlei.cli.compare import compare
from wenlei.cli.console import GuardedOutput, OutputClosed, print_note
from wenlei.cli.demo import demo
from wenlei.cli.drift import drift
from wenlei.cli.evaluate import evaluate
from wenlei.cli.explain import explain
from wenlei.cli.export import export
from wenlei.cli.info import info
from wenlei.cli.inspect import inspect
from wenlei.cli.parser import Command, Group
from wenlei.cli.predict import predict
from wenlei.cli.predict_ray import OptionalRayAddressCommand
from wenlei.cli.serve import serve
from wenlei.cli.train import train
from wenlei.cli.workbench import workbench
from wenlei.files.atomic import is_disk_full
from wenlei.utils.errors import InputError, describe_os_error
from wenlei.utils.i18n import _, format_as_flag, use_locale

app = typer.Typer(cls=Group, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
_COMMANDS = (
    train,
    evaluate,
    predict,
    explain,
    drift,
    compare,
    cluster,
    annotate,
    inspect,
    info,
    export,
    serve,
    workbench,
    demo,
)
for command in _COMMANDS:
    app.command(cls=OptionalRayAddressCommand if command is predict else Command)(command)
app.add_typer(vectors.app, name="vectors")


def _print_version(requested: bool) -> None:
    if requested:
        print(f"wenlei {version('wenlei')}")
        raise typer.Exit


@app.callback()
def _handle_global_options(
    requested: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help=_("Print the version."))
    ] = False,
) -> None:
    """Train, explain and serve Chinese text classifiers."""


def run(arguments: list[str] | None = None) -> int:
    """Run a command line and return its exit status."""
    status = 0
    with use_locale(option_formatter=format_as_flag):
        try:
            with redirect_stdout(GuardedOutput(sys.stdout)):
                status = _invoke(arguments)
                sys.stdout.flush()
        except OutputClosed:
            pass
        except InputError as error:
            return _report_error(str(error))
        except OSError as error:
            if not is_disk_full(error):
                raise
            cause = describe_os_error(error)
            return _report_error(
                _("A file cannot be written: {cause}. Free disk space, and retry.", cause=cause)
            )
    return status


def _invoke(arguments: list[str] | None) -> int:
    try:
        # On Windows, Typer would expand * and %NAME% in a text or separator.
        app(arguments, prog_name="wenlei", windows_expand_args=False)
    except SystemExit as error:
        # Typer exits with 1 on a broken pipe.
        return 0 if isinstance(error.__context__, BrokenPipeError) else int(error.code or 0)
    return 0


def _report_error(message: str) -> int:
    with suppress(OSError):  # Standard error may be on the full disk too.
        print_note(_("Error: {message}", message=message))
    return 2


def _report_thread_failure(failure: threading.ExceptHookArgs) -> None:
    """Skip the traceback for a full disk: TensorBoard's thread re-raises it in the caller."""
    if not is_disk_full(failure.exc_value):
        threading.__excepthook__(failure)


def main() -> None:
    threading.excepthook = _report_thread_failure
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # As under pythonw.exe.
            setattr(sys, name, Path(os.devnull).open("w"))  # noqa: SIM115 (open until the end)
    if isinstance(raw := getattr(sys.stdout, "buffer", None), io.FileIO):
        # With PYTHONUNBUFFERED, a partial write to a full disk would go unreported.
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(raw), line_buffering=True)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    # Raise SystemExit, so that temporary files are removed.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    # Importing Numba and PyTorch creates many long-lived objects. Avoid scanning them, now and at exit.
    gc.set_threshold(100_000)
    status = run()
    gc.freeze()
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # Python would retry at exit, and print an error.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(status)
