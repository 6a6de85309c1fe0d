"""Streaming any supported format as batches of rows, in bounded memory."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

from wenlei.corpus.options import Purpose, ReadOptions
from wenlei.corpus.table import Row, Table
from wenlei.files.compression import open_decompressed
from wenlei.files.pipe_reader import PipeReader, is_pipe_or_terminal
from wenlei.io.batches import Batch, BatchBuilder
from wenlei.io.directories import read_directory_tables
from wenlei.io.formats import read_file_tables, read_stream_tables
from wenlei.io.readers.frames import FRAME_NAME, Frame, is_frame, read_frame
from wenlei.io.schema.annotation_exports import apply_export_conventions
from wenlei.io.schema.column_selection import select_columns
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _, with_english_text

BATCH_CHARACTERS = 2_000_000
ROW_OVERHEAD_CHARACTERS = 200  # Added per row, to bound batches of short texts too.
_STANDARD_INPUT = with_english_text(_("standard input"))


@dataclass(frozen=True)
class Upload:
    """An open binary file. `name` supplies the extension, and appears in messages."""

    name: str
    file: BinaryIO


Source = str | os.PathLike[str] | Upload | Frame  # The path "-" is standard input.


def coerce_sources(sources: Source | Iterable[Source]) -> list[Source]:
    if isinstance(sources, str | os.PathLike | Upload) or is_frame(sources):
        return [sources]
    if isinstance(sources, Mapping) and any(map(is_frame, sources.values())):
        raise InputError(
            _("This dataset has the splits {names}. Pass one of them.", names=list(map(str, sources)))
        )
    return list(sources)


def get_source_name(source: Source) -> str:
    return source.name if isinstance(source, Upload) else FRAME_NAME if is_frame(source) else str(source)


def stream_batches(
    sources: Source | Iterable[Source],
    options: ReadOptions = ReadOptions(),  # noqa: B008 (frozen)
    *,
    purpose: Purpose = Purpose.PREDICT,
    batch_characters: int = BATCH_CHARACTERS,
    for_corpus: bool = False,
) -> Iterator[Batch]:
    """Yield all non-blank rows, and at least one batch, possibly empty, per table.

    If `options.keeps_blank_lines(purpose)`, standard input and text files are read as one document per line
    unless they are detected as tables. A pause in standard input then ends a batch.

    With `for_corpus`, an annotation export's rows are merged and filtered, and its taxonomy paths stay whole.
    """
    for source in coerce_sources(sources):
        for table in _read_tables(source, options, purpose):
            yield from _iter_batches(table, options, purpose, batch_characters, for_corpus)


def stream_texts(texts: Iterable[str], source: str, prefix: str | None = None) -> Iterator[Batch]:
    """Batch in-memory texts as a one-column table."""
    rows = ((number, [text], None) for number, text in enumerate(texts, 1))
    table = Table(source, "texts", rows, ["text"], unit="number", has_fixed_columns=True)
    return _iter_batches(table, ReadOptions(prefix=prefix), Purpose.PREDICT, BATCH_CHARACTERS)


def _iter_batches(
    table: Table, options: ReadOptions, purpose: Purpose, max_size: int, for_corpus: bool = False
) -> Iterator[Batch]:
    schema = select_columns(table, options, purpose)
    if for_corpus:
        apply_export_conventions(table, schema)
    builder = BatchBuilder(table, schema, options, purpose, keeps_paths=for_corpus)
    rows: list[Row] = []
    size, is_first, is_caught_up = 0, True, table.is_caught_up
    for row in table.rows:
        rows.append(row)
        size += ROW_OVERHEAD_CHARACTERS
        for cell in row[1]:
            size += len(cell) if type(cell) is str else len(str(cell))
        if size >= max_size or (is_caught_up and is_caught_up(row[0])):
            yield builder.build_batch(rows)
            rows, size, is_first = [], 0, False
    if rows or is_first:
        yield builder.build_batch(rows)


def _read_tables(source: Source, options: ReadOptions, purpose: Purpose) -> Iterator[Table]:
    if is_frame(source):
        return iter([read_frame(source)])
    pipe_reader = None
    if source == "-" or source == Path("-"):
        if options.keeps_blank_lines(purpose) and is_pipe_or_terminal(sys.stdin.buffer):
            pipe_reader = PipeReader(sys.stdin.buffer)
        source = Upload(_STANDARD_INPUT, cast(BinaryIO, pipe_reader or sys.stdin.buffer))
    if isinstance(source, Upload):
        stream = open_decompressed(source.file, source.name)
        return read_stream_tables(stream, source.name, options, purpose, None, pipe_reader)
    read = read_directory_tables if os.path.isdir(source) else read_file_tables  # noqa: PTH112 (never raises)
    return read(Path(source), options, purpose)
