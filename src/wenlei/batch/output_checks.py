"""Checks that an output path is writable and overwrites no user data."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from wenlei.files.atomic import check_writable
from wenlei.files.compression import open_binary
from wenlei.io.directories import TABLE_SUFFIXES
from wenlei.io.writers.tables import is_same_or_ancestor
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _

_HTML_SUFFIXES = (".html", ".htm")
# kind: (file signature, suffix, display name)
_KINDS = {
    "model": (rb"(?s)PK.{28}manifest\.json", ".wenlei", _("a model")),
    "vector file": (rb"\d+ \d+\r?\n", ".vec", _("a vector file")),
}


def check_replaceable(path: Path, kind: str, inputs: Iterable[Path | None]) -> None:
    """Allow replacing only a file of the same `kind`, so that a typo like `-o news.tsv` loses no data."""
    if kind == "report" and path.suffix[1:].isalpha() and path.suffix.lower() not in _HTML_SUFFIXES:
        raise InputError(
            _("{option} writes HTML, so {path} must end in .html.", option=Option("report"), path=path)
        )
    check_writable(path)
    if not path.exists():
        return
    # A model may be saved inside its training directory.
    files = [source for source in inputs if source and (kind == "report" or not source.is_dir())]
    if any(is_same_or_ancestor(source, path) for source in files):
        raise InputError(
            _("{path} is an input, and inputs are never changed. Choose another name.", path=path)
        )
    if kind == "report":
        from wenlei.reporting.pages import check_report_replaceable

        check_report_replaceable(path)
        return
    signature, suffix, name = _KINDS[kind]
    if not path.stat().st_size or path.suffix.lower() == suffix:
        return
    with open_binary(path) as file:
        if path.suffix.lower() not in TABLE_SUFFIXES and re.match(signature, file.read(100)):
            return
    raise InputError(
        _(
            "{path} exists and is not {kind}, so it is not replaced. Choose another name.",
            path=path,
            kind=name,
        )
    )


def check_distinct_paths(report: Path | None, output: Path | None) -> None:
    if report and output and os.path.normcase(report.resolve()) == os.path.normcase(output.resolve()):
        raise InputError(
            _("{report} and -o both name {path}. Use two files.", report=Option("report"), path=report)
        )
