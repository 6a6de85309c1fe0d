"""Streaming prediction: one result per input row, in order."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from wenlei.batch.previous_run import PreviousRun
from wenlei.corpus import column_names
from wenlei.corpus.labels import LEVEL_SEPARATOR
from wenlei.corpus.options import ReadOptions, TrainingSchema
from wenlei.io.batches import Batch
from wenlei.io.row_diagnostics import RowDiagnostics
from wenlei.io.streaming import BATCH_CHARACTERS, ROW_OVERHEAD_CHARACTERS, Source, stream_batches
from wenlei.io.writers.formats import OutputFormat
from wenlei.io.writers.labelled import LabelledBatch, write_labelled
from wenlei.io.writers.review import format_label_cell
from wenlei.io.writers.tables import take_values
from wenlei.results.filtering import select_kept_rows
from wenlei.results.hierarchy import strip_parent_prefixes
from wenlei.results.prediction_counts import PredictionCounts, count_predictions
from wenlei.results.predictions import Predictions
from wenlei.results.value_range import ValueRange
from wenlei.utils.i18n import _

if TYPE_CHECKING:  # The upload worker calls the server's model, and avoids this import.
    from wenlei.model.classifier import Classifier
    from wenlei.model.llm_fallback import LlmFallback

_MAX_BATCH_SCORES = 500_000
_DECIMALS = 4


def stream_model_input(model: "Classifier", source: Source, options: ReadOptions) -> Iterator[Batch]:
    # With thousands of classes, scores use more memory than texts.
    characters = min(BATCH_CHARACTERS, ROW_OVERHEAD_CHARACTERS * _MAX_BATCH_SCORES // len(model.labels))
    options = replace(options, training_schema=TrainingSchema.from_model(model))
    return stream_batches(source, options, batch_characters=characters)


def build_prediction_columns(
    predictions: Predictions, separator: str | None, suggestions: bool = False
) -> dict[str, list[Any]]:
    values = {column_names.PREDICTED_VALUE: predictions.list_values(_DECIMALS)} if predictions.scale else {}
    if predictions.is_continuous:
        return {**values, column_names.PREDICTED_REASON: predictions.reasons}
    columns: dict[str, list[Any]] = {
        **values,
        column_names.PREDICTED_LABEL: _format_label_cells(predictions.labels, separator),
        column_names.PREDICTED_CONFIDENCE: predictions.confidences.astype(float).round(_DECIMALS).tolist(),
        column_names.PREDICTED_REASON: predictions.reasons,
    }
    if predictions.hierarchy:
        cells = {
            name: LEVEL_SEPARATOR.join(strip_parent_prefixes(path))
            for name, path in predictions.hierarchy.paths.items()
        }
        paths = [
            [*map(cells.get, label)] if isinstance(label, list) else cells.get(label)
            for label in predictions.labels
        ]
        columns[column_names.PREDICTED_PATH] = _format_label_cells(paths, separator)
    if predictions.rules is not None:
        columns[column_names.PREDICTED_RULE] = _format_label_cells(predictions.rules.tolist(), separator)
    if predictions.llm_mask is not None:
        columns[column_names.PREDICTED_SOURCE] = predictions.sources
    if predictions.top_k:
        columns[column_names.PREDICTED_SCORES] = [line["scores"] for line in predictions.to_dicts()]
    if suggestions:
        columns[column_names.SUGGESTED_LABEL] = _format_label_cells(predictions.suggested_labels, separator)
    return columns


def get_label_lists(predictions: Predictions) -> list[Any]:
    return predictions.labels if predictions.multi_label else [[label] for label in predictions.labels]


def _format_label_cells(labels: list[Any], separator: str | None) -> list[Any]:
    return [format_label_cell(label, separator) if isinstance(label, list) else label for label in labels]


@dataclass(frozen=True)
class PredictedBatch:
    """A row's read error takes precedence as its abstention reason."""

    batch: Batch
    predictions: Predictions

    @property
    def reasons(self) -> list[str | None]:
        pairs = zip(self.batch.problems, self.predictions.reasons, strict=True)
        return [problem or reason for problem, reason in pairs]

    def to_dicts(self) -> list[dict[str, Any]]:
        lines = self.predictions.to_dicts()
        for line, problem in zip(lines, self.batch.problems, strict=True):
            if problem:
                line["reason"] = problem
        return lines

    def filter_rows(self, mask: np.ndarray) -> "PredictedBatch":
        rows = mask.nonzero()[0].tolist()
        return PredictedBatch(_take_rows(self.batch, rows), self.predictions.take(rows))


def _take_rows(batch: Batch, rows: Sequence[int | None]) -> Batch:
    repaired = set(batch.repaired_indices)
    return replace(
        batch,
        row_numbers=take_values(batch.row_numbers, rows, 0),
        cells=take_values(batch.cells, rows, [None] * len(batch.columns)),
        texts=take_values(batch.texts, rows, ""),
        label_lists=take_values(batch.label_lists, rows, ()),
        problems=take_values(batch.problems, rows),
        repaired_indices=[index for index, row in enumerate(rows) if row in repaired],
    )


def insert_blank_lines(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Restore blank lines in headerless input, so that output line N matches input line N."""
    origin, next_number = None, 1
    for batch in batches:
        if batch.origin is not origin:
            origin, next_number = batch.origin, 1
        if origin.row_unit != "line" or (origin.has_header and not origin.has_records):
            yield batch
            continue
        rows: list[int | None] = []
        for row, number in enumerate(batch.row_numbers):
            rows += [*[None] * (number - next_number), row]
            next_number = number + 1
            if origin.delimiter:  # A quoted cell may span lines.
                next_number += sum(cell.count("\n") for cell in batch.cells[row] if cell)
        yield batch if len(rows) == len(batch) else _take_rows(batch, rows)


class BatchPredictor:
    def __init__(
        self,
        model: "Classifier",
        top_k: int | None = None,
        min_confidence: float = 0.0,
        keep: Collection[str] = (),
        min_probability: float | None = None,
    ) -> None:
        self.model, self.top_k, self.min_confidence, self.keep = model, top_k, min_confidence, keep
        self.min_probability = min_probability
        self.document_count = self.abstention_count = self.kept_count = 0
        self.counts: PredictionCounts | None = None  # Set this to count predictions by class.
        self.fallback: LlmFallback | None = None  # Set this to ask an LLM about uncertain rows.
        self.value_range: ValueRange | None = None  # Set this to keep only the rows whose value is in it.
        self._diagnostics = RowDiagnostics()
        self._writer_warnings: list[str] = []

    def predict(self, batches: Iterable[Batch]) -> Iterator[PredictedBatch]:
        for batch in batches:
            predictions = self.model.predict(
                batch.texts, top_k=self.top_k, min_confidence=self.min_confidence
            )
            if self.fallback:
                predictions = self.fallback.relabel_uncertain_rows(batch.texts, predictions)
            self.document_count += len(batch)
            self.abstention_count += len(batch) - int(predictions.labelled_mask.sum())
            if self.counts is not None:
                self.counts.update(
                    count_predictions(zip(predictions.labels, predictions.confidences.tolist(), strict=True))
                )
            self._diagnostics.add_errors(batch)
            predicted = PredictedBatch(batch, predictions)
            if self.keep:
                predicted = predicted.filter_rows(
                    select_kept_rows(predictions, self.keep, self.min_probability)
                )
            if self.value_range:
                predicted = predicted.filter_rows(self.value_range.select_rows(predicted.predictions))
            if self.keep or self.value_range:
                # With a filter, only the dropped rows' abstentions are reported.
                self.abstention_count -= int((~predicted.predictions.labelled_mask).sum())
            self.kept_count += len(predicted.batch)
            yield predicted

    def write(
        self,
        batches: Iterable[Batch],
        source: Source | None,
        file: BinaryIO,
        name: str,
        output_format: OutputFormat | None = None,
    ) -> None:
        previous = PreviousRun(self.model.known_labels, self.model.label_separator)
        is_continuous = (scale := self.model.scale) is not None and scale.is_continuous

        def check_batch(batch: Batch) -> Batch:
            previous.check_same_task(batch, is_continuous)
            return batch

        predicted = self.predict(map(check_batch, batches))
        parts = (self._to_labelled_batch(part, previous) for part in predicted)
        classes, filtered = [] if is_continuous else self.model.labels, bool(self.keep or self.value_range)
        self._writer_warnings = write_labelled(file, name, source, parts, classes, output_format, filtered)

    def _to_labelled_batch(self, predicted: PredictedBatch, previous: PreviousRun) -> LabelledBatch:
        suggestions = bool(self.min_confidence) and not self.keep
        columns = build_prediction_columns(predicted.predictions, self.model.label_separator, suggestions)
        columns[column_names.PREDICTED_REASON] = predicted.reasons
        corrections = previous.resolve_confirmations(predicted.batch, get_label_lists(predicted.predictions))
        return LabelledBatch(predicted.batch, columns, corrections)

    @property
    def warnings(self) -> list[str]:
        return self._writer_warnings + self._diagnostics.format_messages()


def format_write_summary(output: object, documents: int, abstentions: int, kept: int | None) -> str:
    counts = {"output": output, "documents": documents, "abstentions": abstentions, "kept": kept}
    if kept is None:  # No filter.
        return _("Wrote {documents:,} rows to {output}, {abstentions:,} of them with no label.", **counts)
    return _(
        "Wrote {kept:,} of {documents:,} rows to {output}. {abstentions:,} of the rest got no label.",
        **counts,
    )
