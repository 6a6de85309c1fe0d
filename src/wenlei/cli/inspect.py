"""`wenlei inspect`"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from wenlei import api
from wenlei.batch.review_tables import write_suspects
from wenlei.cli.console import print_json, print_note, print_result, warn
from wenlei.cli.options import AsJson, Overwrite
from wenlei.cli.read_flags import with_data_flags
from wenlei.corpus import checks
from wenlei.corpus.options import Purpose, ReadOptions
from wenlei.corpus.table import format_single_line
from wenlei.io.reading import read_corpus
from wenlei.io.writers.tables import check_output
from wenlei.results.table import Table
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _
from wenlei.utils.terminal import sanitise_text

_MAX_CLASSES = 100


@with_data_flags
def inspect(
    data: Annotated[
        list[Path],
        typer.Argument(metavar="DATA...", help=_("Files or directories, or - for standard input.")),
    ],
    read_options: ReadOptions,
    against: Annotated[
        Path | None, typer.Option(metavar="DATA", help=_("Count the documents that are also in this file."))
    ] = None,
    suspects: Annotated[
        int | None, typer.Option(metavar="N", min=1, help=_("Find the N likeliest wrong labels. Needs -o."))
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help=_("The output file for --suspects."))
    ] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Show how data is read, its classes, and what is wrong with it."""
    if bool(suspects) != bool(output):
        raise InputError(_("--suspects N and -o FILE must be used together."))
    if output:
        check_output(output, overwrite, [*data, against] if against else data)
    read = partial(read_corpus, purpose=Purpose.INSPECT, keep_all_rows=True)
    corpus = read(data, read_options)
    other = read(against, replace(read_options, classes=(), per_class=None)) if against else None
    report = checks.inspect_corpus(corpus, other)
    if as_json:
        print_json(report)
    else:
        _print_report(report, against)
    for warning in report["warnings"]:
        warn(warning)
    if suspects and output:
        print_note(_("Checking each label against models that did not see it."))
        labelled = corpus.take(row for row, labels in enumerate(corpus.label_lists) if labels)
        suspect_rows = api.find_suspects(labelled, suspects, seed=read_options.seed)
        write_suspects(output, labelled, suspect_rows, overwrite)
        print_note(_("Wrote {count:,} suspects to {output}.", count=len(suspect_rows), output=output))


def _print_report(report: dict[str, Any], against: Path | None) -> None:
    total, classes = report["documents"], list(report["labels"].items())
    first_rows = [
        [str(row["row"]), "|".join(row["labels"]), format_single_line(row["text"], 28)]
        for row in report["first_rows"]
    ]
    class_rows = [[label, f"{count:,}", f"{count / total:.1%}"] for label, count in classes[:_MAX_CLASSES]]
    title = _("The {count} largest classes", count=_MAX_CLASSES) if len(classes) > _MAX_CLASSES else ""
    tables = [
        Table([_("row"), _("label"), _("text")], first_rows, text_column_count=3),
        Table([_("class"), _("documents"), _("share")], class_rows, title),
    ]
    totals: list[str] = [
        _("{documents:,} documents in {count:,} classes", documents=total, count=len(classes)),
        _(
            "length in characters: min {min:,}, median {median:,}, p95 {p95:,}, max {max:,}",
            **report["lengths"],
        ),
        _(
            "empty {empty:,}, damaged {damaged:,}, unlabelled {unlabelled:,}, duplicates {duplicates:,}, "
            "conflicts {conflicts:,}",
            **report,
        ),
    ]
    if overlap := report.get("overlap"):
        totals.append(
            _(
                "also in {against}: {documents:,}, with another label: {conflicts:,}",
                against=against,
                **overlap,
            )
        )
        totals += [f"  {example}" for example in overlap["examples"]]
    print_result(
        *map(sanitise_text, report["notes"]),
        *(table for table in tables if table.rows),
        *map(sanitise_text, totals),
    )
