"""The input and output of `annotate`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO, Self

from wenlei.annotation.documents import annotate_corpus, collect_human_labels, create_annotator
from wenlei.batch.previous_run import PreviousRun
from wenlei.corpus.column_names import LLM_LABEL, LLM_REASON
from wenlei.corpus.corpus import Corpus
from wenlei.corpus.label_table import LabelTable
from wenlei.corpus.labels import is_multi_label
from wenlei.corpus.options import Purpose, ReadOptions, TrainingSchema
from wenlei.io.batches import Batch
from wenlei.io.inputs import needs_reader
from wenlei.io.readers.frames import is_frame
from wenlei.io.reading import read_corpus
from wenlei.io.row_diagnostics import RowDiagnostics
from wenlei.io.streaming import Source, coerce_sources, stream_batches, stream_texts
from wenlei.io.writers.labelled import LabelledBatch, write_labelled
from wenlei.io.writers.review import format_label_cell
from wenlei.io.writers.tables import check_output, open_output_file
from wenlei.llm.cache import ResponseCache
from wenlei.llm.endpoint import Endpoint
from wenlei.llm.task import LabellingTask
from wenlei.results.annotations import Annotation, Annotations
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _, render_in_english
from wenlei.utils.progress import Progress


@dataclass(frozen=True)
class AnnotationInput:
    """Every input row with its cells, and a corpus of those that people have labelled."""

    sources: list[Source]
    batches: list[Batch]
    labelled: Corpus

    @classmethod
    def load(cls, data: Any, table: LabelTable, options: ReadOptions, progress: Progress) -> Self:
        data = list(data) if hasattr(data, "__next__") else data
        if not needs_reader(data):
            corpus = data if isinstance(data, Corpus) else Corpus.from_lists(data)
            texts = corpus.texts + corpus.unlabelled_texts
            return cls([], list(stream_texts(texts, "texts", options.prefix)), corpus)
        sources = coerce_sources(data)
        options = replace(options, training_schema=TrainingSchema(table.known_labels))
        batches, diagnostics = list(stream_batches(sources, options)), RowDiagnostics()
        for note in dict.fromkeys(batch.origin.note for batch in batches):
            progress.log(note)
        for batch in batches:
            diagnostics.add_errors(batch)
        warnings, labelled = diagnostics.format_messages(), Corpus.from_lists([])
        try:
            if all(
                is_frame(source) or Path(str(source)).is_file() or Path(str(source)).is_dir()
                for source in sources
            ):
                labelled = read_corpus(sources, options, purpose=Purpose.INSPECT, keep_all_rows=True)
        except InputError as error:
            if options.label_columns:
                raise
            if any(len(batch.columns) > 1 for batch in batches):
                warnings.append(_("no labels were read as examples. {cause}", cause=error.message))
        for warning in warnings:
            progress.log(_("Warning: {message}", message=warning))
        return cls(sources, batches, labelled)

    def build_corpus(self, table: LabelTable, separator: str | None) -> Corpus:
        human_labels = collect_human_labels(self.labelled, table)
        texts = [text for batch in self.batches for text in batch.texts]
        return replace(
            Corpus.from_lists(texts, None, separator),
            label_lists=[human_labels.get(text, ()) for text in texts],
            problems=[problem for batch in self.batches for problem in batch.problems],
            multi_label=bool(separator) or is_multi_label(human_labels.values()),
            text_columns=next(
                (batch.origin.text_columns for batch in self.batches), self.labelled.text_columns
            ),
        )


def annotate_data(
    data: Any,
    table: LabelTable,
    options: ReadOptions,
    endpoint: Endpoint,
    *,
    max_documents: int | None,
    ordinal: bool,
    output: Path | None,
    overwrite: bool,
    progress: Progress,
) -> Annotations:
    """Label `data`, and write it to `output`. If the endpoint fails, the labels so far are written first."""
    rows = AnnotationInput.load(data, table, options, progress)
    corpus = rows.build_corpus(table, options.label_separator or rows.labelled.label_separator)
    if not any(map(str.strip, corpus.texts)):
        raise InputError(_("The data holds no text to label. Check its text column."))
    task = LabellingTask.from_label_table(table, corpus.multi_label, ordinal)
    inputs, previous = (
        [*map(str, rows.sources), table.source],
        PreviousRun(table.known_labels, corpus.label_separator),
    )
    corrections = []
    if output:  # These checks precede the first request.
        check_output(output, overwrite or ResponseCache().is_unmodified_output(output), inputs)
        for batch in rows.batches:
            previous.check_same_task(batch)
            corrections.append(previous.resolve_confirmations(batch, ()))
    human_labels = {
        text: labels for text, labels in zip(corpus.texts, corpus.label_lists, strict=True) if labels
    }
    annotator = create_annotator(endpoint, task, human_labels, max_documents, progress)
    annotations, client = annotate_corpus(annotator, corpus), annotator.client
    if not any(item.labels for item in annotations):
        client.raise_if_failed()
    progress.log(annotations.summary_message)
    if output:
        with open_output_file(output, overwrite or client.cache.is_unmodified_output(output), inputs) as file:
            warnings = _write_annotations(file, str(output), rows, annotations, corrections, task.names)
        client.cache.record_output(output)
        for warning in warnings:
            progress.log(_("Warning: {message}", message=warning))
        progress.log(_("Wrote {count:,} rows to {path}.", count=len(annotations), path=output))
    client.raise_if_failed()
    return annotations


def _write_annotations(
    file: BinaryIO,
    name: str,
    rows: AnnotationInput,
    annotations: Annotations,
    corrections: list[dict[int, Any]],
    classes: Sequence[str],
) -> list[str]:
    parts, start, separator = [], 0, annotations.corpus.label_separator
    for batch, updated in zip(rows.batches, corrections, strict=True):
        items, start = annotations[start : start + len(batch)], start + len(batch)
        columns: dict[str, list[Any]] = {
            LLM_LABEL: [format_label_cell(item.labels, separator) for item in items],
            LLM_REASON: list(map(_format_reason, items)),
        }
        parts.append(LabelledBatch(batch, columns, updated))
    return write_labelled(file, name, rows.sources[0] if len(rows.sources) == 1 else None, parts, classes)


def _format_reason(annotation: Annotation) -> str | None:
    reason = annotation.reason and render_in_english(annotation.reason)
    return f"{reason}: {annotation.detail}" if annotation.detail else reason
