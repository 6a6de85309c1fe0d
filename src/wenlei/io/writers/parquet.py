"""Constant-memory Parquet writer. A record can add a key or change a type, so rows are spooled first."""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any, BinaryIO

from wenlei.corpus.column_names import PREDICTED_CONFIDENCE, PREDICTED_REASON, PREDICTED_SCORES
from wenlei.corpus.table import LiteralFloat, format_cell
from wenlei.files.decoding import replace_invalid_bytes
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _

_ROW_GROUP_BYTES = 2**24


def require_pyarrow() -> Any:
    try:
        import pyarrow.parquet
    except ImportError:
        message = _('To write Parquet, run this in wenlei\'s directory: pip install ".[parquet]"')
        raise InputError(message) from None
    return pyarrow


class ParquetSpool:
    """Spools rows until all column types are known. Columns in the input's `schema` keep their types."""

    def __init__(self, spool: IO[bytes], schema: Any) -> None:
        self._spool, self._batch_count = spool, 0
        self._arrow = arrow = require_pyarrow()
        self._cast_errors = (arrow.ArrowException, ValueError, TypeError, OverflowError)
        self._metadata = None if schema is None else schema.metadata
        self._declared = {field.name: field.type for field in schema or ()}
        # Fixed types, so that an output with no rows has the same schema as the others.
        self._output_types = {
            PREDICTED_CONFIDENCE: arrow.float64(),
            PREDICTED_SCORES: arrow.map_(arrow.string(), arrow.float64()),
        }
        self._types: dict[str, Any] = {}

    def append(self, names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        table = list(rows)
        columns = {name: [row[index] for row in table] for index, name in enumerate(names)}
        for name, cells in columns.items():
            declared = self._get_output_type(name, names) or self._declared.get(name)
            self._types[name] = declared or self._promote_type(self._types.get(name), cells)
        pickle.dump(columns, self._spool)
        self._batch_count += 1

    def _get_output_type(self, name: str, names: Sequence[str]) -> Any:
        """A renamed input column, such as `input_predicted_scores`, has no `predicted_reason` beside it."""
        for suffix, dtype in self._output_types.items():
            if name.endswith(suffix) and name.removesuffix(suffix) + PREDICTED_REASON in names:
                return dtype
        return None

    def _promote_type(self, previous: Any, cells: list[Any]) -> Any:
        """Return a type for both `previous` and `cells`. The fallback is string, with JSON for objects."""
        arrow, types = self._arrow, set(map(type, cells)) - {type(None)}
        if str in types or (bool in types and len(types) > 1):  # Arrow would cast a boolean to a number.
            return arrow.string()
        if LiteralFloat in types and any(type(cell) is LiteralFloat and not cell.is_exact for cell in cells):
            return arrow.string()
        try:
            dtypes = [arrow.array(cells).type, previous or arrow.null()]
            schemas = [arrow.schema([("column", dtype)]) for dtype in dtypes]
            return arrow.unify_schemas(schemas, promote_options="permissive").types[0]
        except self._cast_errors:
            return arrow.string()

    def _read_spool(self) -> Iterator[dict[str, list[Any]]]:
        self._spool.seek(0)
        return (pickle.load(self._spool) for _batch in range(self._batch_count))

    def _build_array(self, cells: list[Any], dtype: Any) -> Any:
        if dtype == self._arrow.string():
            cells = [None if cell is None else replace_invalid_bytes(format_cell(cell)) for cell in cells]
        return self._arrow.array(cells, dtype)

    def _infer_schema(self) -> Any:
        text = self._arrow.string()
        # Parquet has no empty struct.
        types = {
            name: text if dtype == self._arrow.null() or "struct<>" in str(dtype) else dtype
            for name, dtype in self._types.items()
        }
        for columns in self._read_spool():
            for name in (name for name in columns if types[name] != text):
                try:
                    self._build_array(columns[name], types[name])
                except self._cast_errors:  # Such as a large integer in a column promoted to float.
                    types[name] = text
        return self._arrow.schema(types.items(), self._metadata)

    def write(self, file: BinaryIO) -> None:
        arrow, schema = self._arrow, self._infer_schema()
        with arrow.parquet.ParquetWriter(file, schema, compression="zstd") as writer:
            group = []
            for number, columns in enumerate(self._read_spool(), 1):
                nulls = [None] * len(next(iter(columns.values()), []))
                arrays = [self._build_array(columns.get(field.name, nulls), field.type) for field in schema]
                group.append(arrow.table(arrays, schema=schema))
                if number == self._batch_count or sum(table.nbytes for table in group) > _ROW_GROUP_BYTES:
                    writer.write_table(arrow.concat_tables(group))
                    group = []
