"""`wenlei evaluate`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from wenlei.batch.output_checks import check_distinct_paths, check_replaceable
from wenlei.batch.review_tables import write_mistakes
from wenlei.cli.console import (
    capture_warnings,
    print_corpus_messages,
    print_json,
    print_note,
    print_result,
    warn,
)
from wenlei.cli.options import AsJson, DataFiles, ModelFile, Overwrite, Report, Threads
from wenlei.cli.read_flags import with_timed_data_flags
from wenlei.cli.threshold_flags import Threshold
from wenlei.corpus.options import Purpose, ReadOptions, TrainingSchema
from wenlei.io.reading import read_corpus
from wenlei.io.writers.tables import check_output
from wenlei.model.classifier import Classifier
from wenlei.model.scoring import evaluate_on_corpus
from wenlei.utils.i18n import _, plural


@with_timed_data_flags
def evaluate(
    model: ModelFile,
    data: DataFiles,
    read_options: ReadOptions,
    threshold: Threshold = None,
    as_json: AsJson = False,
    report: Report = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="MISTAKES", help=_("Write the mistakes, most confident first.")
        ),
    ] = None,
    overwrite: Overwrite = False,
    threads: Threads = None,
) -> None:
    """Score a model on labelled documents."""
    check_distinct_paths(report, output)
    if output:
        check_output(output, overwrite, [model, *data])
    if report:
        check_replaceable(report, "report", [model, *data])
    stored = Classifier.load(model, threads)
    classifier = stored.with_thresholds(threshold)
    read_options = replace(read_options, training_schema=TrainingSchema.from_model(classifier))
    with capture_warnings() as warnings:
        corpus = print_corpus_messages(read_corpus(data, read_options, purpose=Purpose.SCORE))
        predictions = classifier.predict(corpus.texts)
        result = evaluate_on_corpus(predictions, corpus)
        if labels := result.unknown_labels[:20]:
            warn(_("the model never saw these labels, which count as errors: {labels}", labels=labels))
        if result.abstentions and classifier.scale:
            warn(
                _(
                    "documents with no value, scored as the mean training label: {count:,}",
                    count=result.abstentions,
                )
            )
        elif result.abstentions:
            warn(
                plural(
                    "{count:,} document got no label, and counts as an error",
                    "{count:,} documents got no label, and count as errors",
                    result.abstentions,
                )
            )
    if output:
        count = write_mistakes(output, corpus, predictions, overwrite)
        print_note(
            plural(
                "Wrote {count:,} mistake to {path}.",
                "Wrote {count:,} mistakes to {path}.",
                count,
                path=output,
            )
        )
    if report:
        from wenlei.batch.evaluation_report import build_report_metadata, write_evaluation_report

        metadata = build_report_metadata(model, stored, data, warnings)
        write_evaluation_report(report, classifier, corpus, predictions, result, metadata)
    if as_json:
        print_json(result.to_dict())
    else:
        print_result(result.summary_message, *result.to_tables())
