"""Reading whole files into a corpus."""

from collections.abc import Collection, Container, Iterable
from dataclasses import replace
from typing import Any

from wenlei.corpus.choices import LABEL_COLUMN, TEXT_COLUMN
from wenlei.corpus.column_names import CORRECTED_LABEL, LLM_LABEL, PREDICTED_LABEL, add_prefix
from wenlei.corpus.corpus import Corpus
from wenlei.corpus.corrections import Correction
from wenlei.corpus.labels import DISPUTED, NONE_APPLIES, PATH_SEPARATOR, is_multi_label
from wenlei.corpus.options import Purpose, ReadOptions, TrainingSchema
from wenlei.corpus.spellings import normalize_value
from wenlei.corpus.subsets import filter_classes, sample_per_class
from wenlei.corpus.table import make_text_key, quote_truncated
from wenlei.corpus.times import parse_times
from wenlei.io.batches import Batch
from wenlei.io.label_resolution import TableSegment, resolve_labels
from wenlei.io.llm_labels import add_llm_labels, drop_outranked_rows
from wenlei.io.row_diagnostics import ErrorRateCheck, RowDiagnostics
from wenlei.io.schema.column_selection import make_predictions_only_error
from wenlei.io.schema.column_statistics import are_measurements
from wenlei.io.schema.label_records import add_class_ids
from wenlei.io.streaming import Source, coerce_sources, get_source_name, stream_batches
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _, join_messages, join_sentences
from wenlei.utils.limits import MAX_CLASSES

_MAX_SINGLE_DOCUMENT_CLASSES = 5


def read_corpus(
    paths: Source | Iterable[Source],
    options: ReadOptions = ReadOptions(),  # noqa: B008 (frozen)
    *,
    purpose: Purpose = Purpose.TRAIN,
    keep_all_rows: bool = False,
) -> Corpus:
    """Read files, directories or standard input ("-").

    Malformed and unlabelled rows are dropped and counted in `warnings`, unless `purpose` is PREDICT, the data
    has no labels, or `keep_all_rows` is set.
    """
    sources = coerce_sources(paths)
    builder = _CorpusBuilder(options, purpose)
    for batch in stream_batches(sources, options, purpose=purpose, for_corpus=purpose is not Purpose.PREDICT):
        builder.add_batch(batch)
    corpus, segments = builder.build_corpus(), builder.segments
    if purpose is Purpose.PREDICT:
        return corpus

    for segment in segments:
        add_llm_labels(corpus, segment, options)
    has_labels = any(corpus.label_lists) or any(segment.corrections for segment in segments)
    drops_rows = (purpose.needs_labels or has_labels) and not keep_all_rows
    exempt_rows: Container[int] = () if drops_rows else range(len(corpus))
    if drops_rows:
        builder.error_rate.check()
        corpus.warnings += builder.unlabelled.format_messages()
        if is_multi_label(corpus.label_lists):  # A document may then have no class.
            exempt_rows = {row for row, labels in enumerate(corpus.label_lists) if labels is NONE_APPLIES}
        else:
            corpus.warnings += builder.all_zero.format_messages()
    resolve_labels(corpus, segments, options, purpose)
    if corpus.ambiguities and purpose is Purpose.TRAIN:
        raise InputError(corpus.ambiguities[0])
    corpus.warnings += corpus.ambiguities
    corpus = _filter_rows(corpus, segments, options, exempt_rows)
    if drops_rows:
        _check_usable(corpus, join_messages(map(get_source_name, sources)), options)
    corpus.multi_label = is_multi_label(corpus.label_lists)
    return corpus


def read_like(paths: Source | Iterable[Source], reference: Corpus) -> Corpus:
    """Read held-out labelled data with the read options, label column and class spellings of `reference`."""
    schema = TrainingSchema(tuple(reference.classes), (), reference.label_column, reference.label_separator)
    options = replace(reference.read_options, per_class=None, training_schema=schema)
    if reference.time_column:  # Held-out data may lack it.
        schema = replace(schema, time_column=reference.time_column)
        options = replace(options, time_column=None, training_schema=schema)
    return read_corpus(paths, options, purpose=Purpose.SCORE)


class _CorpusBuilder:
    """Concatenates batches, leaving their labels unresolved."""

    def __init__(self, options: ReadOptions, purpose: Purpose) -> None:
        separator = options.effective_label_separator
        self.corpus = Corpus([], [], [], [], [], label_separator=separator, read_options=options)
        self.segments: list[TableSegment] = []
        self.malformed, self.unlabelled, self.all_zero = RowDiagnostics(), RowDiagnostics(), RowDiagnostics()
        self.error_rate = ErrorRateCheck()
        self._labels: set[str] = set()
        self._time_cells: list[Any] = []
        self._selected = set() if purpose is Purpose.PREDICT else set(map(normalize_value, options.classes))

    def add_batch(self, batch: Batch) -> None:
        corpus, start = self.corpus, len(self.corpus)
        if not self.segments or self.segments[-1].origin is not batch.origin:
            self.segments.append(TableSegment(batch.origin, start, start))
            add_class_ids(self._selected, batch.origin.class_file)
        segment = self.segments[-1]
        segment.stop += len(batch)
        segment.predicted.update(*set(batch.predictions))
        segment.llm_labels |= {start + index: labels for index, labels in batch.llm_labels.items()}
        column = add_prefix(CORRECTED_LABEL, batch.origin.prefix)
        for index, values in batch.corrections.items():
            predicted = batch.predictions[index] if batch.predictions else ()
            segment.corrections[start + index] = Correction(
                batch.format_location(index), values, predicted, column
            )
        self.malformed.add_errors(batch)
        self.error_rate.add(batch)
        self._labels.update(*set(batch.label_lists))
        if len(self._labels) > MAX_CLASSES and not self._selected and _has_scores(self._labels, self.corpus):
            self._labels.clear()  # Scores are not classes, so they have no limit.
        if len(self._labels) > MAX_CLASSES and not self._selected:
            count = _("over {count:,}", count=MAX_CLASSES)
            raise _make_class_count_error(batch.origin.source, count, self._labels)
        if not all(batch.label_lists):
            self._count_unlabelled(batch)
        if self._selected and not batch.origin.has_corrections:
            self._clear_unselected_texts(batch)
        corpus.texts += batch.texts
        corpus.label_lists += batch.label_lists
        corpus.sources += batch.sources
        corpus.row_numbers += batch.row_numbers
        corpus.problems += batch.problems
        corpus.parents |= batch.parents
        self._time_cells += batch.time_cells

    def _count_unlabelled(self, batch: Batch) -> None:
        rows = [
            row
            for row, labels in enumerate(batch.label_lists)
            if not labels
            and not batch.problems[row]
            and row not in batch.corrections
            and row not in batch.llm_labels
        ]
        disputed = [row for row in rows if batch.label_lists[row] is DISPUTED]
        all_zero = [row for row in rows if batch.label_lists[row] is NONE_APPLIES]
        blank = sorted({*rows} - {*disputed, *all_zero})
        reason = _("no label")
        if batch.origin.has_corrections and batch.origin.output_kind != "annotations":
            column = add_prefix(CORRECTED_LABEL, batch.origin.prefix)
            reason = _("not reviewed ({corrected_label} is empty)", corrected_label=column)
        self.unlabelled.add(_("skipped as labelled data, {reason}", reason=reason), batch, blank)
        self.unlabelled.add(_("skipped, its annotators disagree"), batch, disputed)
        self.all_zero.add(_("skipped, every class is marked 0"), batch, all_zero)

    def _clear_unselected_texts(self, batch: Batch) -> None:
        """Free texts early, so that --classes works on a corpus larger than memory."""
        excluded = {
            labels
            for labels in set(batch.label_lists)
            if labels
            and self._selected.isdisjoint(map(normalize_value, labels))
            and PATH_SEPARATOR not in "".join(labels)  # Its class is not named yet.
        }
        pairs = zip(batch.texts, batch.label_lists, strict=True)
        batch.texts = ["" if labels in excluded else text for text, labels in pairs]

    def build_corpus(self) -> Corpus:
        corpus = self.corpus
        corpus.origins = origins = [segment.origin for segment in self.segments]
        corpus.text_columns = next((origin.text_columns for origin in origins if origin.text_columns), ())
        corpus.label_column = next((origin.label_column for origin in origins if origin.label_column), None)
        corpus.notes = [origin.note for origin in origins]
        corpus.warnings = self.malformed.format_messages()
        if time_field := next((origin.time_field for origin in origins if origin.time_field), None):
            is_required = bool(corpus.read_options.time_column)
            corpus.times, warnings = parse_times(self._time_cells, corpus.format_location, is_required)
            corpus.time_column = time_field.name or None
            corpus.warnings += warnings
        return corpus


def _filter_rows(
    corpus: Corpus, segments: list[TableSegment], options: ReadOptions, exempt_rows: Container[int]
) -> Corpus:
    """Drop superseded rows, rows outside the requested subset, and unlabelled rows not in `exempt_rows`."""
    rows = [row for row, labels in enumerate(corpus.label_lists) if labels or row in exempt_rows]
    corrected = {row for segment in segments for row in segment.corrections}
    if len(rows) < len(corpus):
        corpus.unlabelled_texts = [
            corpus.texts[row]
            for segment in segments
            # A mistakes table holds test documents, and a suspects table holds copies.
            if segment.origin.output_kind in (None, "predictions", "annotations")
            for row in segment.rows
            if not corpus.label_lists[row] and row not in exempt_rows and corpus.texts[row].strip()
        ]
    if corpus.llm_rows:
        rows = drop_outranked_rows(corpus, rows)
    if review_tables := [segment.rows for segment in segments if segment.origin.has_corrections]:
        rows = _drop_superseded(corpus, rows, set().union(*review_tables), corrected)
    if options.classes:
        rows = filter_classes(corpus, rows, options.classes)
    if options.per_class is not None:
        rows = sample_per_class(corpus, rows, corrected, options.per_class, options.seed)
    return corpus if len(rows) == len(corpus) else corpus.take(rows)


def _drop_superseded(corpus: Corpus, rows: list[int], reviewed: set[int], corrected: set[int]) -> list[int]:
    """Let the last correction of a text replace every other row with that text."""
    keys = list(map(make_text_key, corpus.texts))
    # Rows exported for review would otherwise be trained on twice.
    originals = {keys[row] for row in rows if row not in reviewed}
    copies = {row for row in rows if row in reviewed and keys[row] in originals} - corrected
    if copies:
        corpus.warnings.append(
            _("{count:,} rows skipped, not reviewed and already in another file", count=len(copies))
        )
    latest = {keys[row]: row for row in sorted(corrected) if keys[row]}
    kept = [row for row in rows if row not in copies and latest.get(keys[row], row) == row]
    if corrected:
        corpus.notes.append(
            _(
                "corrected rows: {count:,}; older rows that they replace: {replaced:,}",
                count=len(corrected),
                replaced=len(rows) - len(copies) - len(kept),
            )
        )
    return kept


def _check_usable(corpus: Corpus, names: str, options: ReadOptions) -> None:
    if not corpus.texts:
        if corpus.warnings and any(origin.has_corrections for origin in corpus.origins):
            is_llm = any(origin.output_kind == "annotations" for origin in corpus.origins)
            raise make_predictions_only_error(names, options.prefix, LLM_LABEL if is_llm else PREDICTED_LABEL)
        if any(origin.format_name == "one document a file" for origin in corpus.origins):
            raise InputError(
                _(
                    "{names} has no labels: its files were read as one document each. Put each class's files "
                    "into a sub-folder with the name of the class.",
                    names=names,
                )
            )
        raise InputError(
            join_sentences(_("{names} holds no labelled documents.", names=names), *corpus.warnings)
        )
    if not any(map(str.strip, corpus.texts)):
        raise InputError(
            _(
                "Every text is empty in {note}. Name the right column with {text_column}.",
                note=corpus.notes[0],
                text_column=TEXT_COLUMN,
            )
        )
    classes = corpus.classes
    path_labels = {origin.path_label for origin in corpus.origins}
    if (
        len(classes) == len(corpus) > _MAX_SINGLE_DOCUMENT_CLASSES
        and path_labels.issuperset(classes)
        and not (options.training_schema or options.per_class)
    ):
        raise InputError(
            _(
                "{names} has no labels: each file has one document, so the file names are not classes. "
                "Add a label column, or put each class's files into a subdirectory.",
                names=names,
            )
        )
    are_mostly_unique = len(classes) > max(50, 0.9 * sum(map(len, corpus.label_lists)))
    if are_mostly_unique and not (
        options.training_schema or options.per_class or _has_scores(classes, corpus)
    ):
        raise _make_class_count_error(names, f"{len(classes):,}", classes)


def _has_scores(labels: Collection[str], corpus: Corpus) -> bool:
    """Training checks decimals itself, with a message about `ordinal`."""
    return corpus.read_options.expects_numbers or are_measurements(list(labels))


def _make_class_count_error(source: str, count: str, classes: Collection[str]) -> InputError:
    return InputError(
        _(
            "{source} has {count} different labels ({examples}, …), so they may be ids or texts. Name "
            "the right column with {label_column}, split joined labels with {label_separator}, or "
            "choose some with {classes}.",
            source=source,
            count=count,
            examples=[quote_truncated(label, 15) for label in sorted(classes)[:3]],
            label_column=LABEL_COLUMN,
            label_separator=Option("label_separator"),
            classes=Option("classes"),
        )
    )
