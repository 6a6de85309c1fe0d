"""`wenlei predict --ray`"""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import typer

from wenlei.batch.file_tasks import TaskOptions, plan_tasks
from wenlei.batch.prediction import format_write_summary
from wenlei.cli.console import print_note, warn
from wenlei.cli.parser import Command
from wenlei.io.readers.listing import list_files
from wenlei.model.classifier import Classifier
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _, join_sentences
from wenlei.utils.progress import Progress

RayAddress = Annotated[
    str | None,
    typer.Option(
        "--ray",
        metavar="[ADDRESS]",
        help=_(
            "Classify a directory into -o DIR, one Ray task per file, locally or on the cluster at ADDRESS."
        ),
    ),
]


class OptionalRayAddressCommand(Command):
    """Rewrites a bare --ray as --ray=local, since Typer has no flags with optional values."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        pairs = pairwise([*args, "-"])
        args = ["--ray=local" if arg == "--ray" and after.startswith("-") else arg for arg, after in pairs]
        return super().parse_args(ctx, args)


def predict_on_ray(
    model: Classifier, input_dir: Path, output_dir: Path, address: str, options: TaskOptions, overwrite: bool
) -> None:
    from wenlei.batch.ray_runner import connect_ray, run_tasks

    tasks = plan_tasks(input_dir, output_dir, options, overwrite)
    for note in list_files(input_dir).remarks:
        print_note(note)
    documents = abstentions = kept = skipped = failed = 0
    with (
        connect_ray(address, model.threads),
        Progress().track_stage(_("Labelling"), len(tasks), _("files")) as advance,
    ):
        for result in run_tasks(model, tasks, output_dir):
            advance(1)
            documents += result.document_count
            abstentions += result.abstention_count
            kept += result.kept_count
            skipped, failed = skipped + result.skipped, failed + bool(result.error)
            for message in [result.error] if result.error else result.warnings:
                path = result.source.relative_to(input_dir.resolve())
                warn(_("{path}: {message}", path=path, message=message))
    summary = format_write_summary(
        output_dir, documents, abstentions, kept if options.keep or options.value_range else None
    )
    counts = {"labelled": len(tasks) - skipped - failed, "skipped": skipped}
    print_note(
        join_sentences(
            summary, _("Files labelled: {labelled:,}; unchanged, so skipped: {skipped:,}.", **counts)
        )
    )
    if failed:
        raise InputError(
            _(
                "{failed:,} of {count:,} files were not labelled. Fix them and run this again: the others "
                "will be skipped.",
                failed=failed,
                count=len(tasks),
            )
        )
