"""`wenlei compare`"""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from wenlei import api
from wenlei.batch.output_checks import check_distinct_paths, check_replaceable
from wenlei.cli.console import OutputClosed, print_json, print_note, print_result
from wenlei.cli.options import AsJson, Overwrite, Report, Seed, Valid, with_training_flags
from wenlei.cli.read_flags import with_data_flags
from wenlei.corpus.options import ReadOptions, split_names
from wenlei.io.writers.tables import check_output, create_table
from wenlei.results.comparison import Comparison, WorseModel
from wenlei.utils.i18n import _


@with_data_flags
@with_training_flags
def compare(
    reading: ReadOptions,
    training: dict[str, Any],
    data: Annotated[
        list[Path] | None,
        typer.Argument(metavar="DATA", help=_("Labelled files or folders. Saved models need none.")),
    ] = None,
    models: Annotated[
        str | None,
        typer.Option(
            metavar="A,B,..",
            help=_(
                "Model names, perhaps with settings (lstm-last:layers=2); saved models; "
                "or column:NAME, for predictions in the test data."
            ),
        ),
    ] = None,
    valid: Valid = None,
    test: Annotated[
        Path | None, typer.Option(metavar="DATA", help=_("Score on this, not on a held-out quarter."))
    ] = None,
    folds: Annotated[int | None, typer.Option(metavar="N", help=_("Cross-validate."))] = None,
    seeds: Annotated[int, typer.Option(metavar="N", help=_("Repeat with this many seeds."))] = 1,
    seed: Seed = None,
    fail_if_worse: Annotated[
        bool,
        typer.Option(
            "--fail-if-worse",
            help=_("Exit with 1 if the first model is worse beyond chance, overall or on any class."),
        ),
    ] = False,
    as_json: AsJson = False,
    report: Report = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="TABLE", help=_("Write the table, with each run's scores.")),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Score several models on the same documents, training those that are not saved."""
    sources = [path for path in (*(data or ()), valid, test) if path]
    inputs = [*sources, *map(Path, split_names(models or ""))]
    check_distinct_paths(report, output)
    if output:
        check_output(output, overwrite, inputs)
    if report:
        check_replaceable(report, "report", inputs)
    training |= {"folds": folds, "seeds": seeds} | ({} if seed is None else {"seed": seed})
    try:
        comparison = api.compare(
            data or None,
            models,
            valid=valid,
            test=test,
            fail_if_worse=fail_if_worse,
            reading=reading,
            **training,
        )
    except WorseModel as failure:
        comparison = failure.comparison
    with suppress(OutputClosed):  # A reader that leaves early must not turn a failed gate into a pass.
        _print_comparison(comparison, as_json)
    if output:
        records = comparison.records()
        with create_table(output, overwrite, inputs) as writer:
            writer.write(list(records[0]), [list(record.values()) for record in records])
    if report:
        from wenlei.reporting.pages import render_comparison_report, write_report

        write_report(report, render_comparison_report(comparison, [str(path) for path in sources]))
    if comparison.regression_check and comparison.regression_check.regressions:
        raise typer.Exit(1)


def _print_comparison(comparison: Comparison, as_json: bool) -> None:
    messages = comparison.regression_check.messages if comparison.regression_check else []
    if not as_json:
        print_result(comparison.to_table(), comparison.method, *messages)
        return
    for message in messages:
        print_note(message)
    print_json(comparison.to_dict())
