"""Streaming table writers for CSV, TSV, JSON Lines, xlsx and Parquet."""

import codecs
import csv
import os
import re
import sys
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path, PurePath
from types import SimpleNamespace
from typing import Any, BinaryIO

import orjson

from wenlei.corpus.output_columns import OutputColumns
from wenlei.corpus.table import FORMULA_PREFIXES, LiteralFloat, format_cell, is_escaped_formula
from wenlei.files.atomic import check_writable, open_atomic
from wenlei.files.decoding import replace_invalid_bytes
from wenlei.io.writers.formats import PARQUET, OutputFormat
from wenlei.io.writers.parquet import ParquetSpool, require_pyarrow
from wenlei.io.writers.xlsx import Rows, open_sheet_writer
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _

_FORMULA_PREFIXES = frozenset(FORMULA_PREFIXES)
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?([eE][-+]?\d+)?")
_C1_CONTROL = re.compile(rb"\xc2[\x80-\x9f]")
_JSON_OPTIONS = orjson.OPT_PASSTHROUGH_DATETIME
ABSENT = object()  # Marks a key that a JSON Lines record does not have.


def check_output(path: str | Path, overwrite: bool, inputs: Iterable[str | Path] = ()) -> None:
    if OutputFormat.from_name(path).suffix == PARQUET:
        require_pyarrow()
    check_writable(path)
    target = Path(path)
    if any(is_same_or_ancestor(source, target) for source in inputs):
        raise InputError(
            _("{path} is the input, or inside it, and inputs are never changed. Write elsewhere.", path=path)
        )
    if not overwrite and target.exists() and target.stat().st_size:
        raise InputError(
            _(
                "{path} already exists, and may hold someone's corrections. Choose another name, or pass {option}.",
                path=path,
                option=Option("overwrite", True),
            )
        )


def is_same_or_ancestor(source: str | Path, target: Path) -> bool:
    with suppress(OSError, ValueError):  # Either may not exist.
        if str(source) == "-":
            return os.path.samestat(target.stat(), os.fstat(sys.stdin.fileno()))
        return target.resolve().is_relative_to(Path(source).resolve()) or target.samefile(source)
    return False


class TableWriter:
    """The first `write` fixes the columns, except in JSON Lines and Parquet."""

    def __init__(
        self,
        file: BinaryIO,
        output_format: OutputFormat,
        write_sheet: Callable[[Rows], None] | None = None,
        write_parquet: Callable[[list[str], Rows], None] | None = None,
    ) -> None:
        self._file, self.output_format = file, output_format
        self._write_rows = write_sheet or self._write_delimited
        self.is_json_lines = output_format.suffix == ".jsonl"
        self._write_named = self._write_records if self.is_json_lines else write_parquet
        self._header: list[str] | None = None
        self._escaped_prefixes = _FORMULA_PREFIXES
        self.omitted_columns: dict[str, None] = {}  # Those first seen after the header was written.

    def write(self, columns: Sequence[str], rows: Rows) -> None:
        names = _make_unique_names(columns)
        if self._write_named:
            self._write_named(names, rows)
            return
        if self._header is None:
            self._header = names
            # Reading a review table removes one apostrophe, so a cell's own apostrophe is escaped too.
            if self.output_format.has_header and OutputColumns.from_header(names).is_review_table:
                self._escaped_prefixes |= {"'"}
            if self.output_format.byte_order_mark:
                self._write_bytes(codecs.BOM_UTF8)
            if self.output_format.has_header:
                self._write_rows([columns])
        if names != self._header:
            self.omitted_columns.update(dict.fromkeys(name for name in names if name not in self._header))
            indices = [names.index(name) if name in names else None for name in self._header]
            rows = [take_values(list(row), indices) for row in rows]
        self._write_rows(rows)

    def _write_records(self, names: list[str], rows: Rows) -> None:
        records = (
            {key: cell for key, cell in zip(names, row, strict=True) if cell is not ABSENT} for row in rows
        )
        self._write_bytes(encode_json_lines(records))

    def _write_delimited(self, rows: Rows) -> None:
        lines: list[str] = []
        prefixes = self._escaped_prefixes
        # csv quotes CR only if it is in the line terminator, so piped output is converted to LF later.
        csv.writer(SimpleNamespace(write=lines.append), delimiter=self.output_format.delimiter).writerows(
            [
                cell if type(cell) is str and cell[:1] not in prefixes else _escape_formula(cell)
                for cell in row
            ]
            for row in rows
        )
        if self.output_format.piped:
            lines = [line.removesuffix("\r\n") + "\n" for line in lines]
        self._write_bytes(replace_invalid_bytes("".join(lines)).encode())

    def _write_bytes(self, data: bytes) -> None:
        self._file.write(data)
        if self.output_format.piped:
            self._file.flush()


@contextmanager
def open_table_writer(
    file: BinaryIO,
    name: str | PurePath,
    classes: Sequence[str] = (),
    output_format: OutputFormat | None = None,
    schema: Any = None,
) -> Iterator[TableWriter]:
    """`classes` fills an xlsx drop-down. `schema` is the input's Arrow schema, for Parquet."""
    output_format = output_format or OutputFormat.from_name(name)
    if output_format.suffix == ".xlsx":
        with open_sheet_writer(file, str(name), classes) as write_sheet:
            yield TableWriter(file, output_format, write_sheet)
    elif output_format.suffix == PARQUET:
        with tempfile.TemporaryFile() as spool_file:
            spool = ParquetSpool(spool_file, schema)
            yield TableWriter(file, output_format, write_parquet=spool.append)
            spool.write(file)
    else:
        with output_format.open_compressed(file) as stream:
            yield TableWriter(stream, output_format)


def open_output_file(
    path: str | Path, overwrite: bool = False, inputs: Collection[str | Path] = ()
) -> AbstractContextManager[BinaryIO]:
    return open_atomic(path, partial(check_output, path, overwrite, inputs))


@contextmanager
def create_table(
    path: str | Path,
    overwrite: bool = False,
    inputs: Collection[str | Path] = (),
    classes: Sequence[str] = (),
) -> Iterator[TableWriter]:
    with open_output_file(path, overwrite, inputs) as file, open_table_writer(file, path, classes) as writer:
        yield writer


def take_values(values: list[Any], indices: Iterable[int | None], default: Any = None) -> list[Any]:
    return [default if index is None else values[index] for index in indices]


def escape_json_controls(text: str) -> str:
    return _escape_controls(replace_invalid_bytes(text).encode()).decode()


def _escape_controls(data: bytes) -> bytes:
    """Escape DEL and C1 controls, which JSON allows but terminals interpret."""
    # Two passes: a fixed first byte is many times faster than an alternation.
    return _C1_CONTROL.sub(lambda match: b"\\u%04x" % match[0][1], data).replace(b"\x7f", b"\\u007f")


def encode_json_lines(records: Iterable[dict[str, Any]]) -> bytes:
    return _escape_controls(b"\n".join([*map(_encode_json, records), b""]))


def _encode_json(record: dict[str, Any]) -> bytes:
    try:
        return orjson.dumps(record, _encode_other, _JSON_OPTIONS)
    except orjson.JSONEncodeError:
        return orjson.dumps(_make_encodable(record), _encode_other, _JSON_OPTIONS)


def _encode_other(value: Any) -> Any:
    if isinstance(value, LiteralFloat):
        return orjson.Fragment(value.literal)
    return float(value) if isinstance(value, float) else str(value)


def _make_encodable(value: Any) -> Any:
    """Replace what orjson rejects: lone surrogates, big integers and keys that are not strings."""
    if isinstance(value, dict):
        return {replace_invalid_bytes(str(key)): _make_encodable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_make_encodable, value))
    if type(value) is int:
        return orjson.Fragment(str(value))
    return replace_invalid_bytes(value) if isinstance(value, str) else value


def _escape_formula(cell: Any) -> str:
    """Prefix an apostrophe, so that spreadsheets do not evaluate the cell."""
    text = format_cell(cell)
    is_formula = text[:1] in _FORMULA_PREFIXES and not _NUMBER.fullmatch(text)
    return f"'{text}" if is_formula or is_escaped_formula(text) else text


def _make_unique_names(columns: Sequence[str]) -> list[str]:
    names: dict[str, None] = {}
    for position, column in enumerate(columns, 1):
        name = column or f"column_{position}"
        while name in names:
            name += f"_{position}"
        names[name] = None
    return list(names)
