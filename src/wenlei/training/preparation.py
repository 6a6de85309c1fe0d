"""Validating the training inputs, and joining them into one dataset."""

import random
from dataclasses import dataclass, replace

import numpy as np

from wenlei.config.settings import Settings
from wenlei.corpus.corpus import Corpus
from wenlei.corpus.label_table import LabelTable
from wenlei.io.inputs import TrainingInputs
from wenlei.model.classes import LabelSchema
from wenlei.model.scoring import canonicalise_labels
from wenlei.training.checks import (
    check_pretrained_options,
    check_readable,
    check_scorable,
    check_trainable,
    find_readable,
)
from wenlei.training.dataset import Dataset, Resources, build_dataset
from wenlei.training.label_schema import check_rules, collect_keywords, resolve_label_schema
from wenlei.training.ordinal import check_numeric_classes, resolve_ordinal_schema
from wenlei.training.temporal_split import warn_if_not_later
from wenlei.utils.arrays import compute_offsets
from wenlei.utils.i18n import _
from wenlei.utils.limits import MAX_DOCUMENT_CHARACTERS

MAX_POOL_CHARACTERS = (
    3_000_000  # self-training samples a larger pool to bound its time; a teacher gets all of it
)


@dataclass(frozen=True)
class RowRoles:
    """Which rows of the dataset came from each input."""

    labelled: np.ndarray
    unlabelled: np.ndarray
    valid: np.ndarray | None = None
    test: np.ndarray | None = None
    splits_by_time: bool = False  # whether the latest labelled rows validate


def prepare_dataset(
    inputs: TrainingInputs, settings: Settings, resources: Resources
) -> tuple[Dataset, RowRoles]:
    table = inputs.label_table
    resolve_schema = resolve_ordinal_schema if settings.ordinal else resolve_label_schema
    corpus, classes = resolve_schema(inputs.corpus, table)
    if not settings.ordinal and not table:
        check_numeric_classes(classes, resources.progress)
    check_trainable(corpus, classes)
    valid, test = (
        held_out and canonicalise_labels(held_out, classes.names, classes.synonyms, classes.hierarchy)
        for held_out in (inputs.valid, inputs.test)
    )
    if table and table.unread_columns:
        resources.progress.log(
            _("These columns of the label table are not read: {columns}.", columns=table.unread_columns)
        )
    pool = _sample_pool(inputs.unlabelled_texts, bool(len(corpus)), settings, resources)
    check_pretrained_options(len(corpus), len(pool), settings, resources)
    check_scorable(_("validation"), valid, classes)
    check_scorable(_("test"), test, classes)

    combined, ranges = corpus, [np.arange(len(corpus))]
    for extra in (
        valid,
        test,
        Corpus.from_lists(pool),
        build_class_descriptions(corpus, classes, table, settings, resources),
    ):
        ranges.append(np.arange(len(combined), len(combined) + len(extra or ())))
        combined = combined.concatenate(extra) if extra else combined
    rows, valid_rows, test_rows, pool_rows, description_rows = ranges
    dataset = build_dataset(
        combined, classes, settings, resources, np.append(rows, pool_rows), description_rows
    )
    check_rules(dataset)
    check_readable(dataset, rows if len(rows) else pool_rows)
    if leaked_count := int(np.isin(dataset.groups[valid_rows], dataset.groups[rows]).sum()):
        resources.progress.log(
            _(
                "Warning: {shared:,} of the {total:,} validation documents, or near-copies of them, are also in "
                "the training data, which flatters the scores.",
                shared=leaked_count,
                total=len(valid_rows),
            )
        )
    if valid:
        warn_if_not_later(valid, corpus, resources.progress)
    # Keep only the first row of each group: a pseudo-labelled duplicate would leak into the validation scores.
    pool_rows = pool_rows[dataset.groups[pool_rows] == pool_rows]
    pool_rows = pool_rows[find_readable(dataset, pool_rows)]
    return dataset, RowRoles(
        rows, pool_rows, valid_rows if valid else None, test_rows if test else None, inputs.splits_by_time
    )


def build_class_descriptions(
    corpus: Corpus, classes: LabelSchema, table: LabelTable | None, settings: Settings, resources: Resources
) -> Corpus:
    """Return each class's name and keywords as documents of that class."""
    is_pretrained = resources.encoder or resources.teacher or (resources.vectors and settings.is_ensemble)
    labelled_classes, keywords = set(corpus.classes), collect_keywords(table or corpus.class_table, classes)
    pairs = [(name, name) for name in classes.names if is_pretrained or name not in labelled_classes]
    pairs += [(word, name) for name, words in keywords.items() for word in words]
    return replace(
        Corpus.from_lists(text for text, _name in pairs), label_lists=[(name,) for _text, name in pairs]
    )


def _sample_pool(texts: list[str], has_labels: bool, settings: Settings, resources: Resources) -> list[str]:
    texts = [text for text in texts if len(text) <= MAX_DOCUMENT_CHARACTERS]
    if resources.teacher:
        return texts
    if has_labels and not settings.self_training:
        return []
    if sum(map(len, texts)) > MAX_POOL_CHARACTERS:
        texts = random.Random(settings.seed).sample(texts, len(texts))
        return texts[: np.searchsorted(compute_offsets(map(len, texts)), MAX_POOL_CHARACTERS)]
    return texts
