"""`wenlei predict`"""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer

from wenlei.batch.file_tasks import TaskOptions
from wenlei.batch.prediction import (
    BatchPredictor,
    PredictedBatch,
    format_write_summary,
    insert_blank_lines,
)
from wenlei.cli.console import GuardedOutput, print_note, warn
from wenlei.cli.inputs import read_input_batches
from wenlei.cli.llm_flags import LlmModel, LlmUrl, MaxDocuments
from wenlei.cli.options import AsJson, InputFile, ModelFile, Overwrite, Texts, Threads, TopK
from wenlei.cli.predict_ray import RayAddress, predict_on_ray
from wenlei.cli.read_flags import with_input_flags
from wenlei.cli.threshold_flags import MinProbability, Threshold
from wenlei.corpus.options import ReadOptions
from wenlei.corpus.table import format_single_line
from wenlei.files.decoding import decode_os_string
from wenlei.io.batches import Batch
from wenlei.io.writers.formats import PARQUET, OutputFormat
from wenlei.io.writers.tables import check_output, encode_json_lines, open_output_file
from wenlei.model.class_options import resolve_keep_classes
from wenlei.model.classifier import Classifier
from wenlei.model.drift import ReservoirSample
from wenlei.model.llm_fallback import LlmFallback
from wenlei.results.predictions import Predictions
from wenlei.results.reasons import translate_reason
from wenlei.results.value_range import resolve_value_range
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _
from wenlei.utils.progress import Progress
from wenlei.utils.terminal import sanitise_text

_STDIO = Path("-")
_MIN_DRIFT_ROWS = 500


@with_input_flags
def predict(
    model: ModelFile,
    read_options: ReadOptions,
    source: InputFile = None,
    text: Texts = None,
    top_k: TopK = None,
    min_confidence: Annotated[
        float, typer.Option(metavar="P", min=0.0, max=1.0, help=_("Give no label below this probability."))
    ] = 0.0,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B,..", help=_("Keep only the rows that are given one of these classes.")),
    ] = None,
    min_probability: MinProbability = None,
    threshold: Threshold = None,
    min_value: Annotated[
        float | None, typer.Option(metavar="X", help=_("Keep only the rows whose value is at least X."))
    ] = None,
    max_value: Annotated[
        float | None, typer.Option(metavar="X", help=_("Keep only the rows whose value is at most X."))
    ] = None,
    as_json: AsJson = False,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help=_(
                "Write the input, labelled, as csv, tsv or jsonl (each perhaps .gz or .zst), xlsx or parquet; "
                "or with -, to standard output in its own format."
            ),
        ),
    ] = None,
    overwrite: Overwrite = False,
    threads: Threads = None,
    ray: RayAddress = None,
    llm: LlmModel = None,
    llm_url: LlmUrl = None,
    max_documents: MaxDocuments = None,
) -> None:
    """Classify texts, lines or table rows, in input order."""
    file = None if output == _STDIO else output
    inputs = [model] if text else [model, source or _STDIO]
    if file and ray is None:
        check_output(file, overwrite, inputs)
    stored = Classifier.load(model, threads=threads)
    classifier = stored.with_thresholds(threshold)
    classes = resolve_keep_classes(
        map(decode_os_string, keep or ()), min_probability, stored.artifact.classes
    )
    value_range = resolve_value_range(classifier.scale, min_value, max_value)
    if min_confidence:
        stored.artifact.classes.require_labels("min_confidence")
    fallback = None
    if (llm, llm_url, max_documents) != (None, None, None):
        if ray is not None:
            raise InputError(_("--ray excludes --llm, whose cap applies to one process."))
        fallback = LlmFallback(
            classifier.artifact.classes, min_confidence, llm, llm_url, max_documents, Progress()
        )
    if ray is not None:
        if not source or not file or text or as_json:
            raise InputError(_("--ray needs an input directory and -o DIR, and excludes --text and --json."))
        predict_on_ray(
            classifier,
            source,
            file,
            ray,
            TaskOptions(read_options, top_k, min_confidence, classes, min_probability, value_range),
            overwrite,
        )
        return

    predictor = BatchPredictor(classifier, top_k, min_confidence, classes, min_probability)
    predictor.fallback, predictor.value_range = fallback, value_range
    sample = ReservoirSample()
    batches = _sample_batches(read_input_batches(classifier, source, text, read_options), sample)
    if file:
        with open_output_file(file, overwrite, inputs) as stream:
            predictor.write(batches, None if text else source or "-", stream, str(file))
    elif output:
        _reject_append_to_input(source)
        _stream_records(predictor, batches, as_json)
    else:
        _reject_append_to_input(source)
        for predicted in predictor.predict(insert_blank_lines(batches)):
            sys.stdout.write(
                encode_json_lines(predicted.to_dicts()).decode()
                if as_json
                else "".join(_format_lines(predicted))
            )
            sys.stdout.flush()
    if fallback:
        fallback.raise_if_failed()
        print_note(fallback.summary_message)
    if file or classes or value_range:
        kept_count = predictor.kept_count if classes or value_range else None
        print_note(
            format_write_summary(
                file or _("standard output"), predictor.document_count, predictor.abstention_count, kept_count
            )
        )
    for warning in predictor.warnings if predictor.document_count else [_("the input holds no documents")]:
        warn(warning)
    _report_drift(stored, sample)


def _report_drift(classifier: Classifier, sample: ReservoirSample) -> None:
    is_due = sample.row_count >= _MIN_DRIFT_ROWS or sample.has_many_blank_rows
    if not is_due or not classifier.artifact.drift_reference:
        return
    try:
        drift = classifier.drift(sample, listing=False)
    except InputError as error:  # Too few distinct texts. The predictions are still valid.
        print_note(error.message)
    else:
        (warn if drift.drifted else print_note)(drift.summary_message)


def _sample_batches(batches: Iterator[Batch], sample: ReservoirSample) -> Iterator[Batch]:
    for batch in batches:
        sample.add(batch.texts)
        yield batch


def _reject_append_to_input(source: Path | None) -> None:
    """With `>> INPUT`, the command would read its own output until the disk is full."""
    with suppress(OSError):
        if source and source.is_file() and os.path.samestat(source.stat(), os.fstat(sys.stdout.fileno())):
            raise InputError(
                _(
                    "{path} is the input, or inside it, and inputs are never changed. Write elsewhere.",
                    path=source,
                )
            )


def _stream_records(predictor: BatchPredictor, batches: Iterator[Batch], as_json: bool) -> None:
    if (first := next(batches, None)) is None:
        return
    output_format = (
        OutputFormat(".jsonl", piped=True) if as_json else OutputFormat.from_piped_input(first.origin)
    )
    if output_format.suffix == PARQUET and sys.stdout.isatty():
        raise InputError(_("A terminal cannot show Parquet. Give -o a file, or add --json."))
    output: Any = GuardedOutput(sys.stdout.buffer)
    predictor.write(chain([first], batches), None, output, "-", output_format)


def _format_lines(predicted: PredictedBatch) -> Iterator[str]:
    """Yield the answer and the truncated text, then any reason, top K, suggestion and rule, tab-separated."""
    predictions = predicted.predictions
    suffixes = [f"\t({translate_reason(reason)})" if reason else "" for reason in predicted.reasons]
    if predictions.top_k and not predictions.is_continuous:
        for index, line in enumerate(predictions.to_dicts()):
            scores = ", ".join(f"{name} {score:.3f}" for name, score in line["scores"].items())
            suffixes[index] += f"\t{sanitise_text(scores)}"
    for index, suggestion in enumerate(predictions.suggested_labels):
        if suggestion:
            suffixes[index] += "\t" + _("suggested: {label}", label=_format_labels(suggestion))
    for index, rule in enumerate(() if predictions.rules is None else predictions.rules):
        if rule:
            suffixes[index] += "\t" + _("rule: {rule}", rule=_format_labels(rule))
    for index, source in enumerate(predictions.sources):
        if source:
            suffixes[index] += "\t" + _("source: {source}", source=source)
    for answer, text, suffix in zip(
        _format_answers(predictions), predicted.batch.texts, suffixes, strict=True
    ):
        yield f"{answer}\t{format_single_line(text, 30)}{suffix}\n"


def _format_answers(predictions: Predictions) -> Iterable[str]:
    """Format each row's value if it is on a scale, then its label and confidence if it has labels."""
    pairs = zip(predictions.labels, predictions.confidences.tolist(), strict=True)
    labels = (f"{_format_labels(label or '-')}\t{confidence:.3f}" for label, confidence in pairs)
    if not predictions.scale:
        return labels
    values = ("-" if value is None else f"{value:.3f}" for value in predictions.list_values())
    return values if predictions.is_continuous else map("{}\t{}".format, values, labels)


def _format_labels(labels: str | list[str]) -> str:
    return sanitise_text(labels if isinstance(labels, str) else "|".join(labels))
