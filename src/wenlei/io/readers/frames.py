"""In-memory tables: pandas and Polars frames, Arrow tables and Hugging Face datasets. None of these is required."""

import json
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Protocol

from wenlei.corpus.corpus import to_builtin
from wenlei.corpus.table import Row, Table
from wenlei.io.readers.arrow import parse_class_names
from wenlei.utils.errors import InputError, describe_library_error
from wenlei.utils.i18n import _, with_english_text

if TYPE_CHECKING:
    from typing_extensions import TypeIs

FRAME_NAME = with_english_text(_("data frame"))
_BATCH_ROWS = 8192


class Frame(Protocol):
    @property
    def shape(self) -> tuple[int, int]: ...


def is_frame(data: Any) -> "TypeIs[Frame]":
    # A Polars LazyFrame warns when `columns` is read, so the type is inspected.
    return hasattr(type(data), "columns") or _is_dataset(data)


def _is_dataset(data: Any) -> bool:
    return isinstance(data, getattr(sys.modules.get("datasets"), "Dataset", ()))


def read_frame(data: Any) -> Table:
    """Rows are numbered from 1, by position. A pandas index is not read."""
    import narwhals.stable.v2 as narwhals

    format_name = type(data).__name__
    if _is_dataset(data):
        metadata, data = (
            json.dumps({"features": data.features.to_dict()}).encode(),
            data.with_format("arrow")[:],
        )
    else:
        schema = data.schema if narwhals.dependencies.is_pyarrow_table(data) else None
        metadata = ((schema and schema.metadata) or {}).get(b"huggingface", b"")
    try:
        frame = narwhals.from_native(data)
        frame = frame.collect() if isinstance(frame, narwhals.LazyFrame) else frame
    except (TypeError, narwhals.exceptions.NarwhalsError) as error:
        raise InputError(
            _(
                "Cannot read this {name}: {error}",
                name=format_name,
                error=describe_library_error(error),
            )
        ) from error

    def iter_rows() -> Iterator[Row]:
        for start in range(0, len(frame), _BATCH_ROWS):
            columns = (column.to_list() for column in frame[start : start + _BATCH_ROWS].iter_columns())
            for number, cells in enumerate(zip(*columns, strict=True), start + 1):
                yield (
                    number,
                    [cell if type(cell) in (str, bool) else to_builtin(cell) for cell in cells],
                    None,
                )

    # pandas numbers the columns of a table that has no header.
    has_header = list(frame.columns) != list(range(len(frame.columns)))
    header = list(map(str, frame.columns)) if has_header else None
    return Table(
        FRAME_NAME,
        format_name,
        iter_rows(),
        header,
        unit="row",
        class_names=parse_class_names(metadata),
    )
