"""`wenlei drift`"""

from pathlib import Path
from typing import Annotated

import typer

from wenlei.batch.output_checks import check_replaceable
from wenlei.cli.console import capture_warnings, print_json, print_result, warn
from wenlei.cli.inputs import read_input_batches
from wenlei.cli.options import AsJson, ModelFile, Report, Threads
from wenlei.cli.read_flags import with_timed_input_flags
from wenlei.corpus.options import ReadOptions
from wenlei.corpus.times import parse_times
from wenlei.io.row_diagnostics import RowDiagnostics
from wenlei.model.classifier import Classifier
from wenlei.model.drift import ReservoirSample, require_drift_reference
from wenlei.utils.i18n import _


@with_timed_input_flags
def drift(
    model: ModelFile,
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help=_("A file or directory, or - for standard input."))
    ],
    read_options: ReadOptions,
    as_json: AsJson = False,
    report: Report = None,
    threads: Threads = None,
) -> None:
    """Compare unlabelled data with a model's validation data. Exits with 1 if it has drifted."""
    if report:
        check_replaceable(report, "report", [model, data])
    classifier = Classifier.load(model, threads)
    require_drift_reference(classifier.artifact)
    sample, diagnostics = ReservoirSample(), RowDiagnostics()
    time_source = None
    with capture_warnings() as warnings:
        for batch in read_input_batches(classifier, data, None, read_options):
            diagnostics.add_errors(batch)
            sample.add(batch.texts, batch.time_cells)
            time_source = batch.origin.source if batch.origin.time_field else time_source
        messages = diagnostics.format_messages()
        if time_source is not None:  # Only the sample's times are parsed.
            times, time_warnings = parse_times(
                sample.times, lambda _index: time_source, is_required=bool(read_options.time_column)
            )
            sample.replace_times(times)
            messages += time_warnings
        for message in messages:
            warn(message)
    result = classifier.drift(sample)
    if report:
        from wenlei.batch.evaluation_report import build_report_metadata
        from wenlei.reporting.pages import render_drift_report, write_report

        metadata = build_report_metadata(model, classifier, [data], warnings)
        write_report(report, render_drift_report(metadata, result))
    if as_json:
        print_json(result.to_dict())
    else:
        print_result(result.summary_message, *result.to_tables())
    if result.drifted:
        raise typer.Exit(1)
