"""`wenlei explain`"""

import sys
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from wenlei.batch.output_checks import check_replaceable
from wenlei.cli.console import GuardedOutput, print_note, print_result, warn
from wenlei.cli.inputs import read_input_batches
from wenlei.cli.options import AsJson, InputFile, ModelFile, Report, Texts, Threads, TopK
from wenlei.cli.read_flags import with_input_flags
from wenlei.corpus.options import ReadOptions
from wenlei.io.batches import Batch
from wenlei.io.row_diagnostics import RowDiagnostics
from wenlei.io.writers.tables import encode_json_lines
from wenlei.model.attribution import NO_ATTENTION, require_explainable
from wenlei.model.classifier import Classifier
from wenlei.results.explanations import ExplainedDocument, Explanation, Highlight
from wenlei.results.reasons import translate_reason
from wenlei.utils.arrays import compute_offsets, split_by_size
from wenlei.utils.i18n import _
from wenlei.utils.terminal import sanitise_text

MAX_REPORTED_DOCUMENTS = 200
CHUNK_CHARACTERS = 2**18


@with_input_flags
def explain(
    model: ModelFile,
    read_options: ReadOptions,
    source: InputFile = None,
    text: Texts = None,
    top_k: TopK = None,
    highlight: Annotated[
        Highlight, typer.Option(help=_("What shades the text: each word's contribution, or its attention."))
    ] = "contribution",
    as_json: AsJson = False,
    report: Report = None,
    threads: Threads = None,
) -> None:
    """Show each word's contribution to a prediction."""
    if report:
        check_replaceable(report, "report", [model, source])
    classifier = Classifier.load(model, threads)
    require_explainable(classifier.artifact, highlight)
    if not as_json and not classifier.artifact.ensemble.has_attention:
        print_note(NO_ATTENTION)
    reported: list[ExplainedDocument] = []
    count, diagnostics = 0, RowDiagnostics()
    for batch in read_input_batches(classifier, source, text, read_options):
        diagnostics.add_errors(batch)
        for document in _explain_batch(classifier, batch, top_k, highlight):
            _print_explanation(document, as_json)
            count += 1
            if report and len(reported) < MAX_REPORTED_DOCUMENTS:
                reported.append(document)
        sys.stdout.flush()
    warnings = diagnostics.format_messages()
    for message in warnings:
        warn(message)
    if report:
        from wenlei.batch.evaluation_report import build_report_metadata
        from wenlei.reporting.pages import render_explanations_report, write_report

        metadata = build_report_metadata(model, classifier, [source] if source else [], warnings)
        page, shown_count = render_explanations_report(metadata, reported, count)
        write_report(report, page)
        print_note(_("Wrote {path}.", path=report))
        if count > shown_count:
            warn(
                _(
                    "{path} shows the first {shown} of {count:,} documents",
                    path=report,
                    shown=shown_count,
                    count=count,
                )
            )


def _explain_batch(
    model: Classifier, batch: Batch, top_k: int | None, highlight: Highlight
) -> Iterator[ExplainedDocument]:
    ids = batch.ids
    for rows in split_by_size(compute_offsets(len(text) + 1 for text in batch.texts), CHUNK_CHARACTERS):
        for row, explanation in enumerate(
            model.explain(batch.texts[rows], top_k, highlight=highlight), rows.start
        ):
            yield ExplainedDocument(ids[row], batch.format_location(row), batch.problems[row], explanation)


def _print_explanation(document: ExplainedDocument, as_json: bool) -> None:
    explanation, problem = document.explanation, document.problem
    if as_json:
        line = encode_json_lines([explanation.to_dict() | ({"reason": problem} if problem else {})])
        GuardedOutput(sys.stdout.buffer).write(line)
    elif problem:
        print_result(_("no label: {reason}", reason=translate_reason(problem)))
    else:
        for part in explanation.split_by_label():
            print_result(*_render_explanation(part))


def _render_explanation(explanation: Explanation) -> list[Any]:
    from rich.text import Text

    if explanation.label is None:
        return [explanation.summary_message]
    highlighted, positive_colour = (
        Text(),
        "medium_orchid" if explanation.highlight == "attention" else "dark_orange",
    )
    for segment, strength in explanation.iter_segments():
        colour = positive_colour if strength > 0 else "deep_sky_blue1"
        background = "black on " if abs(strength) > 0.5 else ""
        style = f"bold {background}{colour}" if abs(strength) > 0.15 else ""
        highlighted.append(sanitise_text(segment), style)
    return [
        Text(sanitise_text(str(explanation.summary_message)), "bold"),
        highlighted,
        explanation.to_table(),
    ]
