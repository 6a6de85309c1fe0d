"""`wenlei train`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from wenlei import api
from wenlei.batch.output_checks import check_replaceable
from wenlei.cli.console import print_note, print_result
from wenlei.cli.llm_flags import LlmModel, LlmUrl, MaxDocuments
from wenlei.cli.options import Seed, Valid, with_training_flags
from wenlei.cli.read_flags import with_timed_data_flags
from wenlei.cli.threshold_flags import TargetPrecision, TargetRecall
from wenlei.corpus.options import ReadOptions
from wenlei.utils.i18n import _

FEW_LABELS_PER_CLASS = 200


@with_timed_data_flags
@with_training_flags
def train(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help=_("The model file to write."))
    ],
    reading: ReadOptions,
    training: dict[str, Any],
    data: Annotated[
        list[Path] | None, typer.Argument(metavar="[DATA]...", help=_("Labelled files or folders."))
    ] = None,
    labels: Annotated[
        Path | None,
        typer.Option(
            metavar="TABLE",
            help=_("The classes, a row each, with any ids, aliases, parents, keywords and rules."),
        ),
    ] = None,
    valid: Valid = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help=_("hybrid (the default), ngrams, a network such as bilstm-attention, or a baseline."),
        ),
    ] = None,
    seed: Seed = None,
    teacher: Annotated[
        str | None,
        typer.Option(metavar="NAME_OR_DIR", help=_("Learn from this Hugging Face encoder's soft labels.")),
    ] = None,
    unlabelled: Annotated[
        Path | None, typer.Option(metavar="DATA", help=_("Texts without labels, to learn from too."))
    ] = None,
    tune: Annotated[
        float | None, typer.Option(metavar="SECONDS", help=_("Search settings, and finish within this time."))
    ] = None,
    max_size: Annotated[
        float | None, typer.Option(metavar="MB", help=_("Prune the model until its file fits."))
    ] = None,
    target_precision: TargetPrecision = None,
    target_recall: TargetRecall = None,
    llm: LlmModel = None,
    llm_url: LlmUrl = None,
    max_documents: MaxDocuments = None,
) -> None:
    """Train a classifier on labelled documents, and print its validation scores."""
    check_replaceable(output, "model", [*(data or []), valid, unlabelled, labels])
    training |= {name: value for name, value in (("model", model), ("seed", seed)) if value is not None}
    if teacher or "encoder" in training:  # encoder features take minutes or hours, so they are always cached
        training.setdefault("run_dir", output.with_name(f"{output.name}.run"))
    classifier = api.train(
        data or None,
        reading=reading,
        valid=valid,
        label_table=labels,
        unlabelled=unlabelled,
        teacher=teacher,
        tune=tune,
        max_size=max_size,
        target_precision=target_precision,
        target_recall=target_recall,
        llm=llm,
        llm_url=llm_url,
        max_documents=max_documents,
        **training,
    )
    classifier.save(output)
    summary = classifier.summary
    print_result(summary.summary_message, *summary.build_details())
    print_note(_("Saved {path} ({size:.2f} MB).", path=output, size=output.stat().st_size / 1e6))
    is_pretrained = teacher or {"vectors", "encoder"} & training.keys()
    has_few_labels = summary.documents < FEW_LABELS_PER_CLASS * len(classifier.labels)
    if classifier.settings.is_ensemble and has_few_labels and not is_pretrained:
        print_note(
            _(
                "With so few labels, word vectors help most (a download of 41 MB). Add: {option}",
                option="--vectors spacy/zh_core_web_md",
            )
        )
