"""Add prediction columns to each labelled sheet."""

import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from typing import IO, Any
from xml.parsers.expat import ExpatError

from wenlei.corpus.column_names import CORRECTED_LABEL, add_prefix
from wenlei.io.writers.review import ReviewColumns
from wenlei.io.writers.workbook import layout, markup
from wenlei.io.writers.workbook.markup import CellRange, NotEditableError, find_child, parse_ref
from wenlei.io.writers.workbook.package import Package
from wenlei.io.writers.workbook.rows import SheetRow, SheetStream
from wenlei.io.writers.xlsx import (
    EXCEL_COLUMNS,
    build_drop_down_formula,
    format_excel_text,
    get_class_sheet_name,
)
from wenlei.utils.i18n import _

_ROWS_PLACEHOLDER = "\0"  # Invalid in XML, so it is unique.
_ROWS_PER_CHUNK = 500


@dataclass
class LabelledSheet:
    name: str
    header_row: int
    last_row: int
    columns: Sequence[str]  # Starting at column A.
    prediction_names: Sequence[str]
    prefix: str | None
    # Yields (row number, predictions, new correction or None).
    iter_predictions: Callable[[], Iterable[tuple[int, Sequence[Any], Any]]]


def write_edited_workbook(
    original: IO[bytes], sheets: Sequence[LabelledSheet], classes: Sequence[str], file: IO[bytes], name: str
) -> list[str]:
    """`file` is left empty if NotEditableError is raised."""
    warnings: list[str] = []
    try:
        package = Package(original)
        package.set_content_type(package.workbook_part, "sheet.main")
        if package.remove_parts("vbaProject"):
            warnings.append(_("Macros were not kept, because {name} cannot contain them.", name=name))
        class_sheet = get_class_sheet_name(add_prefix(CORRECTED_LABEL, sheets[0].prefix))
        formula = build_drop_down_formula(classes, class_sheet)
        if formula.startswith(class_sheet):
            package.write_class_sheet(class_sheet, classes)
        for sheet in sheets:
            warnings += _SheetEditor(package, sheet, name).edit(formula)
    except (LookupError, ValueError, StopIteration, ExpatError, zipfile.BadZipFile, zlib.error) as error:
        raise NotEditableError(_("To preserve them, save the input as a standard xlsx workbook.")) from error
    try:
        package.save(file)
    except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:  # RuntimeError: a part over 2 GB.
        file.seek(0)
        file.truncate()
        raise NotEditableError(_("A part of the workbook is corrupt or too large.")) from error
    return warnings


class _SheetEditor:
    def __init__(self, package: Package, sheet: LabelledSheet, output_name: str) -> None:
        self.package, self.sheet, self.output_name = package, sheet, output_name
        self.part = package.get_sheet_part(sheet.name)
        self.review = ReviewColumns.from_columns(sheet.columns, sheet.prediction_names, sheet.prefix)
        self.body = CellRange(sheet.header_row, 0, sheet.last_row, EXCEL_COLUMNS - 1)
        self.header_styles: dict[int, str] = {}
        self.filled: dict[int, int] = {}  # The last row with a value, by column.
        self._scan_sheet()
        self.tables = []
        if find_child(self.root, "tableParts") is not None:
            definitions = map(package.get_tree, package.find_related(self.part, "table").values())
            self.tables = [table for table in definitions if parse_ref(table).shares_rows(self.body)]
        self.indices = dict(self.review.existing)
        missing = [name for name in (*sheet.prediction_names, CORRECTED_LABEL) if name not in self.indices]
        self.added = dict(enumerate(missing, self._find_free_columns(len(missing))))
        self.indices |= {name: index for index, name in self.added.items()}
        self.names = self.review.renamed | {
            index: add_prefix(name, sheet.prefix) for index, name in self.added.items()
        }
        self.text_style = package.add_text_style() if CORRECTED_LABEL in missing else None

    def _scan_sheet(self) -> None:
        with self.package.open(self.part) as file:
            stream = SheetStream(file)
            for row in stream.iter_rows():
                if self.body.top <= row.number <= self.body.bottom:
                    self.filled.update({column: row.number for column, cell in row.iter_cells() if cell[2]})
                if row.number == self.body.top:
                    self.header_styles = row.get_styles()
            self.root = markup.parse_xml(stream.head + stream.read_tail())
            self.prefix = stream.prefix.decode()

    def _find_free_columns(self, count: int) -> int:
        areas = [*layout.get_merged_ranges(self.root), *map(parse_ref, self.tables)]
        occupied = set(self.filled)
        for left, right in {(area.left, area.right) for area in areas if area.shares_rows(self.body)}:
            occupied.update(range(left, min(right + 1, EXCEL_COLUMNS)))
        start = max((column + 1 for column in occupied if column < len(self.sheet.columns)), default=0)
        for first in range(start, EXCEL_COLUMNS - count + 1):
            if occupied.isdisjoint(range(first, first + count)):
                return first
        raise NotEditableError(_("A sheet has no room for more columns."))

    def edit(self, formula: str) -> list[str]:
        top, bottom, corrections = self.body.top, self.body.bottom, self.indices[CORRECTED_LABEL]
        table = CellRange(top, min(self.filled), bottom, max(self.indices.values()))
        warnings: list[str] = []
        layout.extend_dimension(self.root, table)
        layout.freeze_header(self.root, top)
        if self.added:
            layout.show_columns(self.root, min(self.added), max(self.added))
        if bottom > top:
            layout.add_drop_down(self.root, CellRange(top + 1, corrections, bottom, corrections), formula)
        if self.tables:  # Each has its own filter, and Excel rejects an overlapping one.
            aligned = [definition for definition in self.tables if parse_ref(definition).top == top]
            if not any(
                layout.extend_excel_table(definition, self.names, self.added) for definition in aligned
            ):
                warnings.append(
                    _(
                        "The predictions are outside the Excel table on sheet {sheet}. Resize it before sorting.",
                        sheet=self.sheet.name,
                    )
                )
        elif self._has_separate_block():
            warnings.append(
                _(
                    "Sheet {sheet} has a separate block beside the table, so no filter covers the predictions. "
                    "Move the block before sorting.",
                    sheet=self.sheet.name,
                )
            )
        else:
            self.package.define_filter_name(self.sheet.name, layout.add_filter(self.root, table))
        if self.review.existing:  # calcChain may refer to an overwritten formula. Excel rebuilds it.
            self.package.remove_parts("calcChain")
        self.package.replace(self.part, self._iter_xml)
        return warnings

    def _has_separate_block(self) -> bool:
        """Return whether blank columns divide the cells, and one side lacks a header or ends early."""
        columns = sorted(column for column in self.filled if column < min(self.indices.values()))
        blocks = [
            [column for _index, column in group]
            for _offset, group in groupby(enumerate(columns), lambda pair: pair[1] - pair[0])
        ]
        names = dict(enumerate(self.sheet.columns))
        return len(blocks) > 1 and any(
            not any(names.get(column) for column in block)
            or max(self.filled[column] for column in block) < self.body.bottom
            for block in blocks
        )

    def _iter_xml(self) -> Iterator[bytes]:
        cells = find_child(self.root, "sheetData")
        assert cells is not None
        cells.text = _ROWS_PLACEHOLDER
        head, tail = markup.serialise_xml(self.root).split(_ROWS_PLACEHOLDER.encode())
        yield head
        with self.package.open(self.part) as file:
            stream = SheetStream(file)
            rows = self._merge_rows(stream.iter_rows())
            while chunk := [row.to_xml(stream.prefix) for row in islice(rows, _ROWS_PER_CHUNK)]:
                yield b"".join(chunk)
        yield tail

    def _merge_rows(self, rows: Iterator[SheetRow]) -> Iterator[SheetRow]:
        """Yield `rows` with predictions, creating blank rows that the XML omits."""
        row = next(rows, None)
        for number, values in self._iter_values():
            while row and row.number < number:
                yield row
                row = next(rows, None)
            if not row or row.number > number:
                yield self._fill_row(SheetRow(number), values)
            else:
                self._fill_row(row, values)
        if row:
            yield row
        yield from rows

    def _iter_values(self) -> Iterator[tuple[int, dict[int, Any]]]:
        yield self.body.top, self.names
        # Clear previous prediction columns that this run lacks. Keep corrections.
        blank = dict.fromkeys(index for name, index in self.indices.items() if name != CORRECTED_LABEL)
        blank |= dict.fromkeys(self.added)
        indices = [self.indices[name] for name in self.sheet.prediction_names]
        for number, values, correction in self.sheet.iter_predictions():
            cells = blank | dict(zip(indices, values, strict=True))
            if correction is not None:
                cells[self.indices[CORRECTED_LABEL]] = correction
            yield number, cells

    def _fill_row(self, row: SheetRow, values: dict[int, Any]) -> SheetRow:
        styles: dict[int, str | None] = {**row.get_styles()} if self.review.existing else {}
        if row.number == self.body.top:
            last_input = max(column for column in self.filled if column < len(self.sheet.columns))
            styles = self.header_styles | dict.fromkeys(self.added, self.header_styles.get(last_input))
        elif self.text_style:
            styles[self.indices[CORRECTED_LABEL]] = self.text_style
        cells = {}
        for column, value in values.items():
            if value is not None and type(value) is not float:
                value = format_excel_text(value, row.number, self.output_name)
            reference = f"{markup.format_column(column)}{row.number}"
            cells[column] = markup.build_cell_xml(reference, value, styles.get(column), self.prefix)
        row.update_cells(cells)
        return row
