"""Converting table rows to batches of texts and labels, column by column."""

from dataclasses import dataclass, field
from typing import Any

from wenlei.corpus.class_lists import are_numeric_ids, matches_known_classes
from wenlei.corpus.column_names import CORRECTED_LABEL, add_prefix, is_id_column
from wenlei.corpus.fields import Field, extract_text
from wenlei.corpus.labels import InvalidLabelError, LabelParser, Labels, detect_matrix_width
from wenlei.corpus.options import Purpose, ReadOptions
from wenlei.corpus.origin import Origin
from wenlei.corpus.row_errors import BINARY, NESTED, TOO_FEW_CELLS, TOO_LONG, UNDECODABLE
from wenlei.corpus.table import (
    Row,
    Table,
    format_cell,
    format_list,
    format_location,
    format_single_line,
    is_escaped_formula,
    quote_truncated,
)
from wenlei.files.decoding import ENCODING_ADVICE, has_invalid_bytes, is_undecodable, replace_invalid_bytes
from wenlei.io.schema.column_selection import TableSchema
from wenlei.io.schema.label_layouts import MultiColumnParser
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _, join_messages, join_sentences, render_in_english
from wenlei.utils.limits import MAX_DOCUMENT_CHARACTERS


@dataclass
class Batch:
    """Consecutive rows of one table, as parallel lists. Rows read for prediction have no labels."""

    origin: Origin
    columns: tuple[str, ...]  # Generated if the file has no header.
    row_numbers: list[int]
    cells: list[list[Any]]
    texts: list[str]  # Empty for malformed rows.
    label_lists: list[Labels]
    problems: list[str | None]
    repaired_indices: list[int] = field(default_factory=list)  # Rows whose invalid bytes were replaced.
    corrections: dict[int, Labels] = field(default_factory=dict)  # Raw `corrected_label` values, by index.
    predictions: list[Labels] = field(default_factory=list)  # From `predicted_label`, if present.
    parents: dict[str, str] = field(default_factory=dict)
    llm_labels: dict[int, Labels] = field(default_factory=dict)  # From `llm_label`, by index.

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def sources(self) -> list[str]:
        if self.origin.row_unit == "file":
            return [row[0] for row in self.cells]
        return [self.origin.source] * len(self)

    @property
    def ids(self) -> list[str]:
        """The values of the first id column, or empty strings."""
        index = next((index for index, name in enumerate(self.columns) if is_id_column(name)), None)
        return [
            "" if index is None else format_single_line(format_cell(row[index]), 80) for row in self.cells
        ]

    @property
    def time_cells(self) -> list[Any]:
        """The unparsed values of the time column, or None for each row. A malformed row has none."""
        if self.origin.time_field is None:
            return [None] * len(self)
        pairs = zip(self.origin.time_field.extract_cells(self.cells), self.problems, strict=True)
        return [None if problem else cell for cell, problem in pairs]

    def format_location(self, index: int) -> str:
        if self.origin.row_unit == "file":
            return str(self.cells[index][0])
        return format_location(self.origin.source, self.origin.row_unit, self.row_numbers[index])


class BatchBuilder:
    def __init__(
        self, table: Table, schema: TableSchema, options: ReadOptions, purpose: Purpose, keeps_paths: bool
    ) -> None:
        self.table, self.schema, self.keeps_paths = table, schema, keeps_paths
        self.with_labels = purpose is not Purpose.PREDICT
        self.llm_column = schema.outputs.llm if purpose.reads_llm_labels else None
        self.origin = _build_origin(table, schema, self.with_labels, options.prefix)
        self.has_formula_escapes = bool(table.delimiter) and schema.outputs.is_review_table
        labels = schema.labels if self.with_labels else ()
        self.min_width = 0 if table.has_records else max(field.column for field in schema.text + labels) + 1
        self.parse_output = LabelParser(options.effective_label_separator)
        self.parsers = [self._build_parser(field, options) for field in labels]
        self.parse_columns = MultiColumnParser(schema.labels, schema.layout, self.parsers)

    def _build_parser(self, field: Field, options: ReadOptions) -> LabelParser:
        table, known = self.table, options.known_classes
        rows = [cells for _, cells, problem in table.peek_rows() if not problem and len(cells) > field.column]
        width = None if table.has_fixed_columns else detect_matrix_width(field.extract_cells(rows))
        names = table.class_names.get(field.name, [])
        if are_numeric_ids(known) and not matches_known_classes(names, known):
            names = []
        return LabelParser(options.effective_label_separator, names, width, self.keeps_paths)

    def _get_column_names(self) -> tuple[str, ...]:
        if self.table.header:
            return tuple(map(replace_invalid_bytes, self.table.header))
        text, labels = self.schema.text, self.schema.labels
        indices = [field.column for field in text[::-1]] if len(text) < 3 else []
        names = dict(zip(indices, ("text", "title"), strict=False))
        if len(labels) == 1:
            names[labels[0].column] = "label"
        return tuple(names.get(index, f"column_{index + 1}") for index in range(self.schema.width))

    def build_batch(self, rows: list[Row]) -> Batch:
        numbers, cells, problems = (
            [row[0] for row in rows],
            [row[1] for row in rows],
            [row[2] for row in rows],
        )
        names = self._get_column_names()
        self._pad_rows(cells, problems, len(names))
        if self.has_formula_escapes:
            names, cells = (
                tuple(map(_unescape_formula, names)),
                [[*map(_unescape_formula, row)] for row in cells],
            )
        parts = [_convert_texts(field.extract_cells(cells), problems) for field in self.schema.text]
        texts = parts[0] if len(parts) == 1 else list(map("\n".join, zip(*parts, strict=True)))
        batch = Batch(self.origin, names, numbers, cells, texts, [()] * len(rows), problems)
        _check_texts(batch)
        if self.table.encoding and not self.with_labels:
            _check_other_cells(batch, {field.column for field in self.schema.text})
        if self.with_labels:
            self._add_labels(batch)
        return batch

    def _pad_rows(self, cells: list[Any], problems: list[Any], width: int) -> None:
        if set(map(len, cells)) == {width}:
            return
        for index, row in enumerate(cells):
            if len(row) < self.min_width and not problems[index]:
                problems[index] = TOO_FEW_CELLS
            row[width:] = [None] * (width - len(row))

    def _add_labels(self, batch: Batch) -> None:
        columns = [field.extract_cells(batch.cells) for field in self.schema.labels]
        if len(columns) == 1:
            batch.label_lists = _parse_labels(batch, self.parsers[0], columns[0])
        elif columns:
            batch.label_lists = _parse_labels(batch, self.parse_columns, list(zip(*columns, strict=True)))
            batch.parents = self.parse_columns.parents
        elif self.table.label:
            batch.label_lists = [() if problem else (self.table.label,) for problem in batch.problems]
        if self.llm_column is not None:
            values = _parse_labels(batch, self.parse_output, [row[self.llm_column] for row in batch.cells])
            batch.llm_labels = {index: labels for index, labels in enumerate(values) if labels}
        corrected, predicted = self.schema.outputs.corrected, self.schema.outputs.confirmable
        if corrected is not None:
            values = _parse_labels(batch, self.parse_output, [row[corrected] for row in batch.cells])
            batch.corrections = {index: labels for index, labels in enumerate(values) if labels}
            if predicted is not None:
                cells = [row[predicted] for row in batch.cells]
                batch.predictions = _parse_labels(batch, self.parse_output, cells)


def _unescape_formula(cell: Any) -> Any:
    return cell[1:] if cell and cell[0] == "'" and is_escaped_formula(cell) else cell


def _build_origin(table: Table, schema: TableSchema, with_labels: bool, prefix: str | None) -> Origin:
    def format_field(field: Field) -> str:
        return field.name or _("column {number}", number=field.flag_value)

    text, labels = ((), ()) if table.has_fixed_columns else (schema.text, schema.labels)
    path_label = None if schema.labels else table.label
    has_corrections = schema.outputs.corrected is not None
    parts = [join_messages(filter(None, (table.format_name, table.encoding)), ", ", "，")]
    if text:
        parts.append(_("text from {text}", text=join_messages(map(format_field, text), " + ", " + ")))
    if with_labels and labels:
        parts.append(_("labels from {labels}", labels=format_list(map(format_field, labels))))
    if schema.time:
        parts.append(_("times from {column}", column=format_field(schema.time)))
    if with_labels and path_label:
        parts.append(_("all labelled {label}", label=path_label))
    if with_labels and has_corrections:
        parts.append(
            _("corrections from {corrected_label}", corrected_label=add_prefix(CORRECTED_LABEL, prefix))
        )
    summary = join_messages([*parts, *table.notes], "; ", "；")
    note = _("{location}: {message}", location=table.source, message=summary)
    text_names = tuple(field.name for field in text)
    return Origin(
        table.source,
        render_in_english(table.format_name),
        table.encoding,
        table.unit,
        text_names if all(text_names) else (),
        (labels[-1].name or None) if labels and schema.layout in ("single", "levels") else None,
        has_corrections,
        join_sentences(_("{note}.", note=note), *table.remarks) if table.remarks else note,
        table.sheet,
        table.header_rows,
        schema.outputs.kind,
        None if any(field.name in table.class_names for field in schema.labels) else table.class_file,
        path_label,
        table.has_records,
        bool(table.header) and not table.has_fixed_columns,
        table.delimiter,
        table.arrow_schema,
        schema.text,
        prefix,
        tuple(
            name
            for index, name in enumerate(table.header or ())
            if name
            and index not in schema.outputs.reserved
            and name not in {field.name for field in (*schema.text, *labels, schema.time) if field}
        ),
        time_field=schema.time,
    )


def _convert_texts(cells: list[Any], problems: list[str | None]) -> list[str]:
    for index, cell in enumerate(cells):
        if type(cell) is not str:
            text = extract_text(cell)
            cells[index] = text or ""
            if text is None:
                problems[index] = problems[index] or (BINARY if isinstance(cell, bytes) else NESTED)
    return cells


def _check_texts(batch: Batch) -> None:
    texts, problems = batch.texts, batch.problems
    too_long = max(map(len, texts), default=0) > MAX_DOCUMENT_CHARACTERS
    # Chunks avoid both a call per text and an allocation the size of the batch.
    chunks = ("".join(texts[start : start + 32]) for start in range(0, len(texts), 32))
    if not (too_long or any(problems) or any(map(has_invalid_bytes, chunks))):
        return
    for index, text in enumerate(texts):
        if len(text) > MAX_DOCUMENT_CHARACTERS:
            problems[index] = TOO_LONG
        elif is_undecodable(text):
            problems[index] = UNDECODABLE
        if problems[index]:
            texts[index] = ""
        elif has_invalid_bytes(text):
            texts[index] = replace_invalid_bytes(text)
            batch.repaired_indices.append(index)


def _check_other_cells(batch: Batch, text_columns: set[int]) -> None:
    """Report invalid bytes outside the text, since the output has every column."""
    columns = [index for index in range(len(batch.columns)) if index not in text_columns]

    def has_invalid_cell(rows: list[list[Any]]) -> bool:
        return has_invalid_bytes(
            "".join([row[index] for row in rows for index in columns if type(row[index]) is str])
        )

    if has_invalid_cell(batch.cells):
        rows = (
            index
            for index, row in enumerate(batch.cells)
            if not batch.problems[index] and has_invalid_cell([row])
        )
        batch.repaired_indices = sorted({*batch.repaired_indices, *rows})


def _parse_labels(batch: Batch, parse: LabelParser | MultiColumnParser, cells: list[Any]) -> list[Labels]:
    label_lists: list[Labels] = []  # On error, its length is the failing index.
    try:
        if any(batch.problems):
            pairs = zip(cells, batch.problems, strict=True)
            label_lists.extend(() if problem else parse(cell) for cell, problem in pairs)
        else:
            label_lists.extend(map(parse, cells))
    except InvalidLabelError as error:
        raise error.with_location(batch.format_location(len(label_lists))) from None
    for labels in dict.fromkeys(label_lists):
        for label in filter(has_invalid_bytes, labels):
            raise InputError(
                _(
                    "{location}: the label {label} has undecodable bytes. {advice}",
                    location=batch.format_location(label_lists.index(labels)),
                    label=quote_truncated(replace_invalid_bytes(label)),
                    advice=ENCODING_ADVICE,
                )
            )
    return label_lists
