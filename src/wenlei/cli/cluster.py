"""`wenlei cluster`"""

from pathlib import Path
from typing import Annotated

import typer

from wenlei import api
from wenlei.batch.output_checks import check_distinct_paths, check_replaceable
from wenlei.cli.console import capture_warnings, print_corpus_messages, print_json, print_note, print_result
from wenlei.cli.llm_flags import LlmModel, LlmUrl
from wenlei.cli.options import AsJson, Overwrite, Report, Seed, Threads
from wenlei.cli.read_flags import with_input_flags
from wenlei.corpus.options import ReadOptions, TrainingSchema
from wenlei.io.inputs import load_texts
from wenlei.io.writers.tables import check_output, create_table
from wenlei.results.clusters import Clustering
from wenlei.utils.i18n import _


@with_input_flags
def cluster(
    data: Annotated[
        list[Path], typer.Argument(metavar="DATA...", help=_("Files or directories, labelled or not."))
    ],
    read_options: ReadOptions,
    clusters: Annotated[
        int | None, typer.Option(metavar="N", min=1, help=_("The number of clusters (default: automatic)."))
    ] = None,
    vectors: Annotated[
        str | None,
        typer.Option(
            metavar="SOURCE",
            help=_(
                "A word2vec file, or a spaCy model's directory or hub name, such as spacy/zh_core_web_md."
            ),
        ),
    ] = None,
    model: Annotated[
        Path | None,
        typer.Option(
            "--model", metavar="MODEL", help=_("Cluster only the texts that this model does not cover.")
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="TABLE", help=_("Write a label table, to edit and pass to --labels.")
        ),
    ] = None,
    overwrite: Overwrite = False,
    report: Report = None,
    as_json: AsJson = False,
    seed: Seed = None,
    threads: Threads = None,
    llm: LlmModel = None,
    llm_url: LlmUrl = None,
) -> None:
    """Propose classes for unlabelled texts."""
    check_distinct_paths(report, output)
    inputs = [*data, model] if model else data
    if output:
        check_output(output, overwrite, inputs)
    if report:
        check_replaceable(report, "report", inputs)
    classifier = api.load(model, threads) if model else None
    schema = TrainingSchema.from_model(classifier) if classifier else None
    with capture_warnings() as warnings:
        corpus = print_corpus_messages(load_texts(data, read_options, schema))
    result = api.cluster(
        corpus,
        clusters=clusters,
        vectors=vectors,
        model=classifier,
        seed=seed or 0,
        threads=threads,
        llm=llm,
        llm_url=llm_url,
    )
    if report:
        from wenlei.reporting.pages import ReportHeader, render_cluster_report, write_report

        header = ReportHeader(str(model or ""), list(map(str, data)), warnings)
        write_report(report, render_cluster_report(header, result, corpus))
    if output:
        _write_label_table(result, output, overwrite, inputs)
    if as_json:
        print_json(result.to_dict())
    else:
        print_result(result.summary_message, *([result.to_table()] if result.clusters else []))


def _write_label_table(result: Clustering, path: Path, overwrite: bool, inputs: list[Path]) -> None:
    records = result.to_label_table()
    # An empty table is written too, so that an earlier run's table is never mistaken for this one's.
    columns = list(records[0]) if records else ["label"]
    with create_table(path, overwrite, inputs) as writer:
        writer.write(columns, [list(record.values()) for record in records])
    if not records:
        return
    print_note(
        _(
            "Saved the label table to {path}. Rename its classes, give rows the same name to merge them, and "
            "delete the rows that you do not need.",
            path=path,
        )
    )
