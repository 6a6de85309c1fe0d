"""How one table was read."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wenlei.corpus.fields import Field
from wenlei.corpus.output_columns import OutputKind


@dataclass(frozen=True)
class Origin:
    source: str
    format_name: str
    encoding: str | None
    row_unit: str
    text_columns: tuple[str, ...]  # Empty unless a header names them.
    label_column: str | None  # The deepest level of a hierarchy; None for a matrix.
    has_corrections: bool  # It has a `corrected_label` column.
    note: str
    # In a workbook, `Batch.row_numbers` are 1-based sheet rows, and `Batch.cells` start in column A.
    sheet: str | None = None
    header_rows: tuple[int, ...] = ()  # Sheet rows; several if the header is merged.
    output_kind: OutputKind | None = None  # Set if wenlei wrote the table.
    class_file: Path | None = None
    path_label: str | None = None  # The label of every row, from the file or directory name.
    has_records: bool = False  # Rows are records, in which any key may be absent.
    has_header: bool = False
    delimiter: str | None = None
    arrow_schema: Any = None
    text_fields: tuple[Field, ...] = ()
    prefix: str | None = None  # Of the prediction and correction columns to read or write.
    unread_columns: tuple[str, ...] = ()  # The header's columns that are neither text nor labels.
    time_field: Field | None = None
