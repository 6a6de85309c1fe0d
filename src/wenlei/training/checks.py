"""Validation of the training inputs, before any expensive work."""

import numpy as np

from wenlei.config.settings import Settings
from wenlei.corpus.corpus import Corpus
from wenlei.corpus.scale import require_values
from wenlei.corpus.table import quote_truncated
from wenlei.model.classes import LabelSchema
from wenlei.text.terms import compute_ngram_keys, is_content
from wenlei.training.dataset import Dataset, Resources
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _
from wenlei.utils.limits import MAX_CLASSES, MAX_DOCUMENT_CHARACTERS

READABILITY_SAMPLE_SIZE = 500


def check_trainable(corpus: Corpus, classes: LabelSchema) -> None:
    source = corpus.sources[0] if corpus.origins and len(corpus) else _("The data")
    if not classes.names or not (corpus.multi_label or all(corpus.label_lists)):
        raise InputError(
            _(
                "{source} has documents without labels, or none at all. Training needs a label for each.",
                source=source,
            )
        )
    if len(classes) == 1:
        raise InputError(
            _(
                "{source} has only one class, {label!r}. Add documents of another class, or name the right "
                "column with {option}.",
                source=source,
                label=classes.names[0],
                option=Option("label_column"),
            )
        )
    if len(classes) > MAX_CLASSES:
        raise InputError(
            _(
                "{source} has {count:,} classes; the limit is {limit:,}. Are they ids?",
                source=source,
                count=len(classes),
                limit=MAX_CLASSES,
            )
        )
    if (max_length := max(map(len, corpus.texts), default=0)) > MAX_DOCUMENT_CHARACTERS:
        raise InputError(
            _(
                "A text has {count:,} characters; the limit is {limit:,}. Split it.",
                count=max_length,
                limit=MAX_DOCUMENT_CHARACTERS,
            )
        )


def check_pretrained_options(
    labelled_count: int, unlabelled_count: int, settings: Settings, resources: Resources
) -> None:
    encoder, teacher = Option("encoder"), Option("teacher")
    if resources.encoder and resources.teacher:
        raise InputError(
            _(
                "Give {encoder} or {teacher}, not both. The first keeps the encoder in the model.",
                encoder=encoder,
                teacher=teacher,
            )
        )
    if resources.encoder and (not settings.has_cascade or settings.requires_network):
        raise InputError(
            _(
                "{encoder} takes the place of the default model's network, so it goes with no other {model}, "
                "and with no setting of a network.",
                encoder=encoder,
                model=Option("model"),
            )
        )
    has_vectors = resources.vectors and settings.is_ensemble
    if not labelled_count and not (
        unlabelled_count and (has_vectors or resources.encoder or resources.teacher)
    ):
        raise InputError(
            _(
                "With no labelled data, give {labels}, {unlabelled}, and one of {teacher}, {encoder} and {vectors}.",
                labels=Option("label_table", flag="--labels"),
                unlabelled=Option("unlabelled"),
                teacher=teacher,
                encoder=encoder,
                vectors=Option("vectors"),
            )
        )


def check_scorable(kind: str, corpus: Corpus | None, classes: LabelSchema) -> None:
    if corpus is None:
        return
    if classes.scale:
        require_values(corpus)
    elif set(classes.names).isdisjoint(corpus.classes):
        raise InputError(
            _("The {kind} data has none of the training labels. Check its label column.", kind=kind)
        )
    if not classes.multi_label and set(map(len, corpus.label_lists)) != {1}:
        raise InputError(
            _("Each training document has one label, so each {kind} document needs one too.", kind=kind)
        )


def find_readable(dataset: Dataset, rows: np.ndarray) -> np.ndarray:
    keys = compute_ngram_keys(dataset.documents.characters.take(rows), 1)[0]
    return keys.count_per_row(is_content(keys.values)) > 0


def check_readable(dataset: Dataset, rows: np.ndarray) -> None:
    sample = rows[:: 1 + len(rows) // READABILITY_SAMPLE_SIZE]
    unreadable = sample[~find_readable(dataset, sample)]
    if 2 * len(unreadable) > len(sample):
        raise InputError(
            _(
                "Most of the training texts hold no words once markup, boilerplate and private numbers are taken "
                "out, such as {text}. Check the text column ({option}).",
                text=quote_truncated(dataset.corpus.texts[unreadable[0]]),
                option=Option("text_column"),
            )
        )
