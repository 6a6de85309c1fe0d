"""Write rows with their predictions, into the original workbook or a plain table."""

import os
import pickle
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from itertools import chain
from pathlib import Path
from typing import IO, Any, BinaryIO, NamedTuple

from wenlei.corpus.table import MAX_BLANK_ROWS
from wenlei.files.compression import open_decompressed
from wenlei.io.batches import Batch
from wenlei.io.streaming import Source, Upload
from wenlei.io.writers.formats import OutputFormat
from wenlei.io.writers.review import ReviewColumns, write_for_review
from wenlei.io.writers.tables import open_table_writer, take_values
from wenlei.io.writers.workbook.editor import LabelledSheet, write_edited_workbook
from wenlei.io.writers.workbook.markup import NotEditableError
from wenlei.utils.i18n import _, join_sentences

_MAX_LISTED_COLUMNS = 10


class LabelledBatch(NamedTuple):
    batch: Batch
    prediction_columns: dict[str, list[Any]]  # By unprefixed name.
    updated_corrections: Mapping[int, Any] = {}  # By row number. They are in `batch.cells` too.


def write_labelled(
    file: BinaryIO,
    name: str,
    source: Source | None,
    parts: Iterable[LabelledBatch],
    classes: Sequence[str],
    output_format: OutputFormat | None = None,
    filtered: bool = False,
) -> list[str]:
    """Write `parts` and return warnings. If rows were `filtered`, a workbook is written as a plain table."""
    rename_warnings: dict[str, None] = {}

    def record_renames(part: LabelledBatch) -> LabelledBatch:
        review = ReviewColumns.from_columns(
            part.batch.columns, part.prediction_columns, part.batch.origin.prefix
        )
        rename_warnings.update(dict.fromkeys(review.format_warnings(part.batch.columns)))
        return part

    output_format = output_format or OutputFormat.from_name(name)
    is_xlsx = output_format.suffix == ".xlsx"
    with ExitStack() as stack:
        # Open before reading, so that a version saved meanwhile does not get the old rows' predictions.
        original = _open_seekable(source, stack) if is_xlsx else None
        parts = map(record_renames, parts)
        first = next(parts, None)
        parts = chain([first] if first else [], parts)
        origin = first.batch.origin if first else None
        if not is_xlsx or not origin or origin.sheet is None:
            warnings = _write_plain(file, name, parts, classes, output_format, origin and origin.arrow_schema)
        elif filtered:
            warnings = [_format_values_only_warning(name), *_write_plain(file, name, parts, classes)]
        else:
            warnings = _write_workbook(file, name, original, parts, classes)
    return [*warnings, *rename_warnings]


def _open_seekable(source: Source | None, stack: ExitStack) -> BinaryIO | None:
    if isinstance(source, Upload):
        return source.file if source.file.seekable() else None
    if str(source) == "-":
        return sys.stdin.buffer if sys.stdin.seekable() else None
    if isinstance(source, str | os.PathLike) and Path(source).is_file():
        with suppress(OSError):  # The reader reports the error.
            return stack.enter_context(Path(source).open("rb"))
    return None


def _write_plain(
    file: BinaryIO,
    name: str,
    parts: Iterable[LabelledBatch],
    classes: Sequence[str],
    output_format: OutputFormat | None = None,
    schema: Any = None,
) -> list[str]:
    with open_table_writer(file, name, classes, output_format, schema) as writer:
        for batch, predictions, _corrections in parts:
            origin = batch.origin
            write_for_review(
                writer, batch.columns, batch.cells, predictions, origin.has_records, origin.prefix
            )
    keys = list(writer.omitted_columns)[:_MAX_LISTED_COLUMNS]
    warning = _(
        "Columns missing from the first rows were omitted: {keys}. Write .jsonl to keep them.", keys=keys
    )
    return [warning] if keys else []


def _format_values_only_warning(name: str) -> str:
    return _(
        "{name} has only the table's values and the predictions. The workbook's other sheets, title rows, "
        "formats, links, formulas and error cells were not kept.",
        name=name,
    )


def _write_workbook(
    file: BinaryIO,
    name: str,
    original: BinaryIO | None,
    parts: Iterable[LabelledBatch],
    classes: Sequence[str],
) -> list[str]:
    """Spool `parts` to disk first, since the new columns' position depends on the table's extent."""
    with tempfile.NamedTemporaryFile() as spool, tempfile.NamedTemporaryFile() as decompressed:
        offsets: dict[str, list[int]] = {}
        for part in parts:
            origin = part.batch.origin
            offsets.setdefault(f"{origin.source} {origin.sheet}", []).append(spool.tell())
            pickle.dump(part, spool)
        try:
            if original is None:
                raise NotEditableError(_("To preserve them, pass the workbook's path as the input."))
            sheets = [_build_labelled_sheet(spool, offsets[key]) for key in offsets]
            original.seek(0)
            shutil.copyfileobj(open_decompressed(original, name), decompressed)
            return write_edited_workbook(decompressed, sheets, classes, file, name)
        except NotEditableError as error:
            parts = chain.from_iterable(
                _insert_blank_rows(_read_spool(spool, offsets[key])) for key in offsets
            )
            warning = join_sentences(_format_values_only_warning(name), *error.args)
            return [warning, *_write_plain(file, name, parts, classes)]


def _read_spool(spool: IO[bytes], offsets: list[int]) -> Iterator[LabelledBatch]:
    for offset in offsets:
        spool.seek(offset)
        yield pickle.load(spool)


def _build_labelled_sheet(spool: IO[bytes], offsets: list[int]) -> LabelledSheet:
    def iter_predictions() -> Iterator[tuple[int, Sequence[Any], Any]]:
        for batch, columns, corrections in _read_spool(spool, offsets):
            rows, numbers = zip(*columns.values(), strict=True), batch.row_numbers
            yield from zip(numbers, rows, map(corrections.get, numbers), strict=True)

    first, predictions, _corrections = next(_read_spool(spool, offsets))
    if not first.origin.header_rows:
        raise NotEditableError(_("To preserve them, add a header row to the table."))
    name, header_row = str(first.origin.sheet), max(first.origin.header_rows)
    last_row = max([header_row, *next(_read_spool(spool, offsets[-1:])).batch.row_numbers])
    return LabelledSheet(
        name, header_row, last_row, first.columns, [*predictions], first.origin.prefix, iter_predictions
    )


def _insert_blank_rows(parts: Iterable[LabelledBatch]) -> Iterator[LabelledBatch]:
    """Restore a sheet's blank rows, so that output rows align with input rows."""
    next_number = None
    for batch, predictions, _corrections in parts:
        indices: list[int | None] = []
        for index, number in enumerate(batch.row_numbers):
            next_number = next_number or max(batch.origin.header_rows, default=number - 1) + 1
            gap = number - next_number if batch.origin.sheet is not None else 0
            indices += [*[None] * (gap if gap <= MAX_BLANK_ROWS else 0), index]
            next_number = number + 1
        batch.cells = take_values(batch.cells, indices, [None] * len(batch.columns))
        yield LabelledBatch(batch, {name: take_values(cells, indices) for name, cells in predictions.items()})
