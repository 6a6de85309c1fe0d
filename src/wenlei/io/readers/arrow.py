"""Parquet and Arrow, including Hugging Face class names. Requires pyarrow."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from wenlei.corpus.table import Row, Table
from wenlei.utils.errors import InputError, describe_library_error
from wenlei.utils.i18n import _

ARROW_SUFFIXES = (".parquet", ".arrow", ".feather")
_PARQUET, _ARROW_FILE, _ARROW_STREAM = b"PAR1\x15", b"ARROW1\0\0", b"\xff\xff\xff\xff"
_BATCH_ROWS = 1024


def is_arrow(head: bytes) -> bool:
    return head.startswith((_PARQUET, _ARROW_FILE, _ARROW_STREAM))


def read_arrow(stream: io.BufferedReader, source: str) -> Table:
    head = stream.peek()
    format_name = "Parquet" if head.startswith(_PARQUET) else "Arrow"
    try:
        import pyarrow.ipc
        import pyarrow.parquet
    except ImportError:
        raise InputError(
            _(
                '{source} is {format_name}, which needs: pip install ".[parquet]"',
                source=source,
                format_name=format_name,
            )
        ) from None

    @contextmanager
    def convert_errors() -> Iterator[None]:
        try:
            yield
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
            raise InputError(
                _(
                    "{source} is a damaged {format_name} file ({error}). Export it again.",
                    source=source,
                    format_name=format_name,
                    error=describe_library_error(error),
                )
            ) from error

    with convert_errors():
        file = stream if stream.seekable() else io.BytesIO(stream.read())
        if format_name == "Parquet":
            reader = pyarrow.parquet.ParquetFile(file)
            schema, batches = reader.schema_arrow, reader.iter_batches(_BATCH_ROWS, use_threads=False)
        elif head.startswith(_ARROW_FILE):
            reader = pyarrow.ipc.open_file(file)
            schema, batches = reader.schema, map(reader.get_batch, range(reader.num_record_batches))
        else:
            batches = pyarrow.ipc.open_stream(file)
            schema = batches.schema

    def iter_cells() -> Iterator[tuple[Any, ...]]:
        with convert_errors():
            for batch in batches:
                for start in range(0, len(batch), _BATCH_ROWS):
                    columns = batch.slice(start, _BATCH_ROWS).columns
                    yield from zip(*(column.to_pylist() for column in columns), strict=True)

    rows: Iterator[Row] = ((number, list(row), None) for number, row in enumerate(iter_cells(), 1))
    names = parse_class_names((schema.metadata or {}).get(b"huggingface", b""))
    return Table(
        source, format_name, rows, list(schema.names), unit="row", class_names=names, arrow_schema=schema
    )


def parse_class_names(serialized: bytes) -> dict[str, list[str]]:
    """Parse Hugging Face feature metadata into class names by column."""
    with suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
        metadata = json.loads(serialized)
        return dict(_iter_class_labels(metadata.get("info", metadata)["features"], ()))
    return {}


def _iter_class_labels(feature: Any, path: tuple[str, ...]) -> Iterator[tuple[str, list[str]]]:
    if isinstance(feature, list):
        for item in feature:
            yield from _iter_class_labels(item, path)
    elif isinstance(feature, dict) and "_type" not in feature:
        for key, child in feature.items():
            yield from _iter_class_labels(child, (*path, key))
    elif isinstance(feature, dict) and feature["_type"] == "ClassLabel" and feature.get("names"):
        yield ".".join(path), list(map(str, feature["names"]))
    elif isinstance(feature, dict):  # A list of classes.
        yield from _iter_class_labels(feature.get("feature"), path)
