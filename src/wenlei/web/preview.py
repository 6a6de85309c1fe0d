"""A preview of an upload: its format, columns and first rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from wenlei.corpus.fields import Field, extract_text
from wenlei.corpus.table import format_cell, format_single_line
from wenlei.io.batches import Batch
from wenlei.utils.i18n import _

MAX_PREVIEW_ROWS = 5
MAX_PREVIEW_COLUMNS = 30
MAX_CELL_LENGTH = 24


class PreviewColumn(NamedTuple):
    heading: str
    value: str  # The `text_column` value that selects it.
    used: bool


@dataclass
class UploadPreview:
    notes: list[str] = field(default_factory=list)
    columns: list[PreviewColumn] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)

    def record_batches(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        origin = None
        for batch in batches:
            if batch.origin is not origin:
                origin = batch.origin
                self.notes.append(origin.note)
            if not self.rows:
                self._record_first_rows(batch)
            yield batch

    def _record_first_rows(self, batch: Batch) -> None:
        text_fields = batch.origin.text_fields
        names = batch.columns if text_fields[0].name else [""] * len(batch.columns)
        text_indices = {item.column for item in text_fields}
        other_fields = [Field(name, index) for index, name in enumerate(names) if index not in text_indices]
        # Text columns come first, so that they are visible on a narrow screen.
        fields = [*text_fields, *other_fields[:MAX_PREVIEW_COLUMNS]]
        self.columns = [
            PreviewColumn(
                format_single_line(item.name, MAX_CELL_LENGTH)
                or _("column {number}", number=item.flag_value),
                str(item.column + 1) if names.count(item.name) > 1 and not item.path else item.flag_value,
                item in text_fields,
            )
            for item in fields
        ]
        cells = zip(*(item.extract_cells(batch.cells[:MAX_PREVIEW_ROWS]) for item in fields), strict=True)
        self.rows = [
            [format_single_line(extract_text(cell) or format_cell(cell), MAX_CELL_LENGTH) for cell in row]
            for row in cells
        ]
        self.texts = batch.texts[:MAX_PREVIEW_ROWS]
