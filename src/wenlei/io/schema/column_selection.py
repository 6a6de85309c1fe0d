"""Selecting text and label columns: by option, by the training schema, by name, then by values."""

from dataclasses import dataclass
from typing import Any

from wenlei.corpus.choices import LABEL_COLUMN, TEXT_COLUMN, ChoiceNeeded
from wenlei.corpus.column_names import CORRECTED_LABEL, LLM_LABEL, PREDICTED_LABEL, add_prefix
from wenlei.corpus.fields import Field
from wenlei.corpus.options import Purpose, ReadOptions
from wenlei.corpus.output_columns import OutputColumns
from wenlei.corpus.spellings import normalize_value
from wenlei.corpus.table import Table, format_single_line, quote_truncated
from wenlei.files.decoding import replace_invalid_bytes
from wenlei.io.schema import column_inference as inference
from wenlei.io.schema.field_samples import FieldSample
from wenlei.io.schema.field_set import FieldSet
from wenlei.io.schema.label_checks import check_inferred_labels
from wenlei.io.schema.label_layouts import Layout, infer_layout, is_boolean_column
from wenlei.io.schema.time_selection import select_time_field
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _, join_sentences
from wenlei.utils.limits import MAX_COLUMNS

_MAX_RETRIES = 20


@dataclass(frozen=True)
class TableSchema:
    width: int
    text: tuple[Field, ...]
    labels: tuple[Field, ...] = ()
    layout: Layout = "single"
    outputs: OutputColumns = OutputColumns()
    time: Field | None = None


def select_columns(table: Table, options: ReadOptions, purpose: Purpose) -> TableSchema:
    rows = [cells for _, cells, problem in table.peek_rows() if not problem]
    if table.has_fixed_columns and table.header:
        return _select_fixed_columns(table, rows, options, purpose)
    if not rows and not table.header:
        return TableSchema(1, (Field("", 0),))
    for _attempt in range(_MAX_RETRIES):
        try:
            return _ColumnSelector(table, rows, options, purpose).select()
        except ChoiceNeeded:
            if not table.has_records or not (row := table.peek_wider_row()):
                raise
            rows.append(row)  # It may have the missing key.
    return _ColumnSelector(table, rows, options, purpose).select()


def _select_fixed_columns(
    table: Table, rows: list[list[Any]], options: ReadOptions, purpose: Purpose
) -> TableSchema:
    fields = {name: Field(name, index) for index, name in enumerate(table.header or ())}
    labels = (fields["label"],) if "label" in fields else ()
    missing = [name for name in options.text_columns if not labels and name not in ("text", "1")]
    if purpose is not Purpose.PREDICT:
        missing += [name for name in options.label_columns if not labels or name != "label"]
    missing += filter(None, [options.time_column])
    context = {"source": table.source, "form": table.format_name, "delimiter": Option("delimiter")}
    if rows and missing:
        raise InputError(
            _(
                "{source} has no column {name!r}, since it is read as {form}. Leave out that option, or name "
                "the columns' separator with {delimiter}.",
                name=missing[0],
                **context,
            )
        )
    if purpose.needs_labels and rows and not labels and not table.label:
        message = _(
            "{source} has no labels (read as {form}, starting {start}). Put a label and a tab before "
            "each text, or name the separator with {delimiter}.",
            start=quote_truncated(rows[0][0]),
            **context,
        )
        raise InputError(join_sentences(message, *(_("Note: {note}.", note=note) for note in table.notes)))
    return TableSchema(len(fields), (fields["text"],), labels)


def make_predictions_only_error(source: str, prefix: str | None, column: str = PREDICTED_LABEL) -> InputError:
    return InputError(
        _(
            "{source} holds only predictions, which are not used as labels by default. Type "
            "the right label into {corrected_label} on each row that you have checked, or pass "
            "{option} to accept them all.",
            source=source,
            corrected_label=add_prefix(CORRECTED_LABEL, prefix),
            option=Option("label_column", add_prefix(column, prefix)),
        )
    )


class _ColumnSelector:
    def __init__(self, table: Table, rows: list[list[Any]], options: ReadOptions, purpose: Purpose) -> None:
        self.table, self.options, self.purpose = table, options, purpose
        width = len(table.header) if table.header else max(map(len, rows))
        if width > MAX_COLUMNS:
            raise InputError(
                _(
                    "{source} has {width:,} columns, and the limit is {limit:,}.",
                    source=table.source,
                    width=width,
                    limit=MAX_COLUMNS,
                )
            )
        names = [replace_invalid_bytes(name).strip() for name in table.header or [""] * width]
        padded = [row if len(row) >= width else [*row, *[None] * (width - len(row))] for row in rows]
        self.fields = FieldSet(table.source, names, padded)
        self.outputs = OutputColumns.from_header(names, options.prefix)
        self.fields.claim(*(self.fields.columns[index] for index in self.outputs.reserved))
        self._llm_column = self.outputs.llm if purpose.reads_llm_labels else None

    @property
    def _training_label_column(self) -> str | None:
        return self.options.training_schema.label_column if self.options.training_schema else None

    def select(self) -> TableSchema:
        table, fields, options = self.table, self.fields, self.options
        labels = self._get_explicit_labels()
        text = [
            self._get_explicit_text(name) for name in options.text_columns if name not in table.absent_columns
        ]
        if {sample.field for sample in labels} & {sample.field for sample in text}:
            raise InputError(
                _(
                    "{source}: {label_column} and {text_column} name the same column.",
                    source=table.source,
                    label_column=LABEL_COLUMN,
                    text_column=TEXT_COLUMN,
                )
            )
        fields.claim(*labels)
        time = select_time_field(fields, options, text + labels, self.outputs.corrected is not None)
        if not text and options.training_schema and table.header:
            text = fields.match_text_columns(options.training_schema.text_columns)
        text = text or inference.infer_text_fields(fields, bool(table.header))
        fields.claim(*text)
        if not options.label_columns and not table.requires_label_option:
            labels = self._match_training_labels()
        if self.outputs.other_prefixes and self.purpose is not Purpose.PREDICT:
            self._report_other_tasks(has_labels=bool(labels))
        if not options.label_columns and not table.requires_label_option:
            labels = labels or self._infer_labels()
            if (
                len(labels) == 1
                and self.purpose is not Purpose.PREDICT
                and labels[0].name != self._training_label_column
            ):
                check_inferred_labels(fields, labels[0])
        if self.outputs.kind and self.purpose is not Purpose.PREDICT:
            table.label = None  # The name of a review table is not a class.
            if self.outputs.kind == "mistakes" and self.purpose is not Purpose.SCORE:
                labels = []  # These are test documents.
        if self.purpose.needs_labels and fields.rows and not (labels or table.label):
            self._require_corrections()
        return TableSchema(
            len(fields.columns),
            tuple(sample.field for sample in text),
            tuple(sample.field for sample in labels),
            self._select_layout(labels),
            self.outputs,
            time.field if time else None,
        )

    def _report_other_tasks(self, has_labels: bool) -> None:
        """Stop if the table has output columns only for other tasks, unless its label column is known."""
        tasks = [
            Option("prefix", prefix) if prefix else _("no {option}", option=Option("prefix"))
            for prefix in self.outputs.other_prefixes
        ]
        remark = _("It has columns for other tasks, which are read with: {tasks}.", tasks=tasks)
        if self.purpose.needs_labels and not has_labels and self.outputs.corrected is None:
            message = _(
                "{source} has no column {name}.",
                source=self.table.source,
                name=add_prefix(CORRECTED_LABEL, self.options.prefix),
            )
            advice = _("To read a column of its own labels, pass {option}.", option=LABEL_COLUMN)
            raise InputError(join_sentences(message, remark, advice))
        if remark not in self.table.remarks:
            self.table.remarks.append(remark)

    def _require_corrections(self) -> None:
        if self.outputs.corrected is not None or self._llm_column is not None:
            return
        if self.outputs.llm is not None:
            raise make_predictions_only_error(self.table.source, self.options.prefix, LLM_LABEL)
        if self.outputs.predicted is not None:
            raise make_predictions_only_error(self.table.source, self.options.prefix)
        score_hint = _(
            "If the decimals are scores, pass {ordinal}. If they are class codes, also list them in {labels}.",
            ordinal=Option("ordinal"),
            labels=Option("label_table", flag="--labels"),
        )
        has_scores = self.purpose is Purpose.TRAIN and inference.find_score_fields(self.fields)
        raise self.fields.make_choice_error(
            lambda **values: join_sentences(
                _(
                    "{source} has no labels (read as {form}). Name their column with {option}: it has {columns}.",
                    form=self.table.format_name,
                    **values,
                ),
                score_hint if has_scores else None,
            ),
            "label_column",
        )

    def _get_explicit_text(self, name: str) -> FieldSample:
        sample = self.fields.require_field(name, "text_column")
        if sample.records and not sample.texts:
            raise self.fields.make_choice_error(
                lambda **values: _(
                    "{source}: the column {name!r} holds records, and not texts. {option} takes one "
                    "of: {columns}.",
                    name=name,
                    **values,
                ),
                "text_column",
                [child for child in self.fields.all if child.field.column == sample.field.column],
            )
        return sample

    def _get_explicit_labels(self) -> list[FieldSample]:
        names, corrected = dict.fromkeys(self.options.label_columns), self.outputs.corrected
        # A review table may have labels only in `corrected_label`.
        if corrected is not None and not all(self.fields.find_field(name, "label_column") for name in names):
            return []
        samples = [self.fields.require_field(name, "label_column") for name in names]
        return [sample for sample in samples if sample.field.column not in (corrected, self._llm_column)]

    def _select_layout(self, labels: list[FieldSample]) -> Layout:
        layout = "single" if self.purpose is Purpose.PREDICT else infer_layout(labels)
        if layout is None:
            raise self.fields.make_choice_error(
                lambda **values: _(
                    "{source}: the label columns {columns} are not all 0 and 1, nor levels with the widest "
                    "first, nor several labels from one set. Choose one with {option}.",
                    **values,
                ),
                "label_column",
                labels,
            )
        if layout == "levels":
            self.table.remarks.append(
                _("The label columns are levels, so each row's deepest one is its label.")
            )
        return layout

    def _match_training_labels(self) -> list[FieldSample]:
        """Return the model's label column, or a 0/1 column per class."""
        name = self._training_label_column
        match = self.fields.find_field(name, "label_column") if name else None
        if match and match.role not in ("predicted", "corrected"):
            return [self._prefer_known_classes(match)]
        known = set(map(normalize_value, self.options.known_classes))
        named = [sample for sample in self.fields.free if known and normalize_value(sample.name) in known]
        matrix = list(filter(is_boolean_column, named))
        return matrix if len(matrix) > max(1, len(known) / 2) else []

    def _prefer_known_classes(self, match: FieldSample) -> FieldSample:
        """The model's label column may hold codes here, with the class names in another column."""
        if self.purpose is Purpose.PREDICT or match.name in self.table.class_names or not match.labels:
            return match
        if inference.count_known_labels(match.labels, self.table, self.options):
            return match
        others = [
            sample
            for sample in self.fields.free
            if "other" not in (sample.role, sample.hint) and self._has_known_classes(sample)
        ]
        if len(others) == 1 and others[0].role == "label":
            return others[0]
        if others:
            raise self.fields.make_choice_error(
                lambda **values: _(
                    "{source}: {name} has none of the model's classes, but another column does: {columns}. "
                    "Choose with {option}.",
                    name=match.name,
                    **values,
                ),
                "label_column",
                [match, *others],
            )
        return match

    def _infer_labels(self) -> list[FieldSample]:
        fields, outputs = self.fields, self.outputs
        # Beside prediction columns, repeated values alone are not evidence of labels.
        use_values = outputs.confirmable is None and outputs.corrected is None and not outputs.other_prefixes
        if outputs.kind == "annotations" and self.purpose is not Purpose.PREDICT:
            return self._infer_labels_beside_llm()
        candidates = inference.find_label_candidates(
            fields, self.table, use_values, self.options.expects_numbers
        )
        if outputs.kind and self.purpose is not Purpose.SCORE:
            self._report_unused_labels(candidates)
            return []
        if matches := list(filter(self._has_known_classes, candidates)):
            candidates = matches
        elif outputs.kind or self.options.keeps_blank_lines(self.purpose):
            return []
        if (
            use_values
            and not self.table.label
            and (matrix := inference.find_one_hot_columns(fields, candidates))
        ):
            return matrix
        if len(candidates) <= 1:
            return candidates
        if self.purpose is Purpose.PREDICT:
            return []
        may_be_matrix = sum(map(is_boolean_column, candidates)) > 1
        raise fields.make_choice_error(
            lambda **values: join_sentences(
                _(
                    "{source}: several columns could be the labels: {columns}. Choose with {option}.",
                    **values,
                ),
                _("Repeat it for each column of 0 and 1 that is a class.") if may_be_matrix else None,
            ),
            "label_column",
            candidates,
        )

    def _infer_labels_beside_llm(self) -> list[FieldSample]:
        """Prefer a column with the LLM's classes. `add_llm_labels` checks the choice against the whole table."""
        llm_values = {
            value
            for sample in self.fields.all
            if sample.field.column == self.outputs.llm
            for value in sample.labels
        }
        matches = [
            sample
            for sample in inference.find_label_candidates(self.fields, self.table, True)
            if self._has_known_classes(sample)
            or 2 * sum(map(llm_values.__contains__, sample.labels)) > len(sample.labels)
        ]
        named = [
            sample for sample in self.fields.free if sample.role == "label" and self._llm_column is not None
        ]
        candidates = matches or named
        return candidates if len(candidates) == 1 else []

    def _report_unused_labels(self, candidates: list[FieldSample]) -> None:
        names = [sample.name for sample in candidates if sample.role == "label" and sample.labels]
        if names and self.outputs.kind == "predictions" and self.purpose is not Purpose.PREDICT:
            self.table.remarks.append(
                _(
                    "Only its corrections are read. To learn the other rows with labels of their own, pass "
                    "{option}.",
                    option=Option("label_column", format_single_line(names[0], 80)),
                )
            )

    def _has_known_classes(self, sample: FieldSample) -> bool:
        return bool(self.options.known_classes) and (
            inference.count_known_labels(sample.labels, self.table, self.options) > len(sample.labels) / 2
        )
