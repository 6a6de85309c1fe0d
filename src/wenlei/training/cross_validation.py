"""Cross-validation: splitting the labelled rows, and computing each component's out-of-fold logits."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wenlei.corpus.splits import assign_folds
from wenlei.model.scorers.base import ScorerOutput
from wenlei.results.operating_points import ThresholdTarget
from wenlei.results.training import ValidationKind, translate_component_name
from wenlei.text.documents import Documents
from wenlei.training.auto_config import ResolvedConfig
from wenlei.training.components.spec import ComponentSpec, FitContext, FitResult, LogitScorer
from wenlei.training.dataset import NO_ROWS, Dataset, Examples, Resources
from wenlei.training.temporal_split import TemporalSplit
from wenlei.training.validation_set import ValidationSet, build_validation_set
from wenlei.utils.i18n import _


class Split(NamedTuple):
    train: Examples
    validation_rows: np.ndarray


class ClassStatistics(NamedTuple):
    """Computed from the true labels only."""

    priors: np.ndarray
    at_least_one: bool  # whether every document has a label


@dataclass(frozen=True)
class TrainingSet:
    """The examples of the final fit, and the splits that validate it."""

    examples: Examples
    splits: list[Split]
    validation: ValidationKind
    class_statistics: ClassStatistics
    labelled_rows: np.ndarray
    validation_set: ValidationSet
    unknown_share: float = 0.0  # the fraction of the unlabelled texts that belong to no class
    validation_start: str | None = None  # the cutoff of a split by time
    threshold_targets: Sequence[ThresholdTarget] = ()

    @property
    def dataset(self) -> Dataset:
        return self.examples.dataset

    @property
    def pseudo_labelled_rows(self) -> np.ndarray:
        return np.setdiff1d(
            self.examples.rows, np.concatenate([self.labelled_rows, self.dataset.description_rows])
        )

    @cached_property
    def validation_rows(self) -> np.ndarray:
        return np.concatenate([NO_ROWS, *(split.validation_rows for split in self.splits)])

    @cached_property
    def validation_documents(self) -> Documents:
        return self.dataset.documents.take(self.validation_rows)

    @property
    def validation_targets(self) -> np.ndarray:
        return self.dataset.targets[self.validation_rows]


@dataclass
class OutOfFoldResult:
    """A component fitted on each split, and its logits, with bias, for the validation set."""

    component: ComponentSpec
    output: ScorerOutput
    fits: list[FitResult]


def make_folds(dataset: Dataset, rows: np.ndarray, fold_count: int, seed: int) -> list[Split]:
    """Return the non-empty folds; a very small corpus has fewer than `fold_count`."""
    folds = assign_folds(dataset.targets[rows], dataset.groups[rows], fold_count, seed)
    return [
        Split(dataset.get_examples(rows[folds != fold]), rows[folds == fold])
        for fold in np.unique(folds[folds >= 0])
    ]


def make_training_set(
    dataset: Dataset,
    rows: np.ndarray,
    valid_rows: np.ndarray | None,
    config: ResolvedConfig,
    temporal: TemporalSplit | None = None,
) -> TrainingSet:
    """Split the labelled `rows`, unless the user gave `valid_rows`, which are never fitted."""
    examples, settings = dataset.get_examples(rows), config.settings
    validation: ValidationKind = "given"
    if valid_rows is not None:
        splits = [Split(examples, valid_rows)]
    elif not len(rows):
        splits, validation = [], "no-labels"
    elif temporal:
        held_out = temporal.is_held_out
        splits = [Split(dataset.get_examples(rows[~held_out]), rows[held_out])] if held_out.any() else []
        validation = "latest" if splits else "too-few"
    else:
        splits = make_folds(dataset, rows, config.partition_count, settings.seed)[: config.validation_folds]
        is_mostly_duplicates = 2 * len(np.unique(dataset.groups[rows])) <= len(rows)
        validation = "held-out" if splits else "copies" if is_mostly_duplicates else "too-few"
    descriptions = dataset.get_examples(dataset.description_rows)
    splits = [split._replace(train=split.train.concatenate(descriptions)) for split in splits]
    labelled = (
        examples if len(rows) else dataset.get_examples(dataset.description_rows[: len(dataset.classes)])
    )
    at_least_one = bool(labelled.targets.any(axis=1).all())
    statistics = ClassStatistics(labelled.priors, at_least_one)
    validation_set = build_validation_set(
        dataset,
        [split.validation_rows for split in splits],
        bool(config.augmentation),
        config.profile.has_encoder,
        settings.seed,
    )
    return TrainingSet(
        examples.concatenate(descriptions),
        splits,
        validation,
        statistics,
        rows,
        validation_set,
        validation_start=temporal.start if temporal and splits else None,
    )


def fit_out_of_fold(
    component: ComponentSpec, training: TrainingSet, config: ResolvedConfig, resources: Resources
) -> OutOfFoldResult:
    fits, splits = [], training.splits
    for number, split in enumerate(splits, 1):
        name = translate_component_name(component.name)
        if len(splits) > 1:
            name = _("{part}-{number}-of-{folds}", part=name, number=number, folds=len(splits))
        fits.append(component.fit(FitContext(split.train, config, resources, name, split.validation_rows)))
    return score_out_of_fold(component, fits, training)


def score_out_of_fold(
    component: ComponentSpec, fits: list[FitResult], training: TrainingSet
) -> OutOfFoldResult:
    validation_set, dataset = training.validation_set, training.dataset
    outputs = [
        score_rows(
            fit.scorer,
            validation_set.documents,
            np.flatnonzero(validation_set.folds == fold),
            dataset.threads,
        )
        for fold, fit in enumerate(fits)
    ]
    empty = ScorerOutput(
        np.zeros((0, component.head_count * len(dataset.classes)), np.float32), np.zeros(0, np.float32)
    )
    return OutOfFoldResult(component, ScorerOutput.concatenate(outputs or [empty]), fits)


def score_rows(scorer: LogitScorer, documents: Documents, rows: np.ndarray, threads: int) -> ScorerOutput:
    """Return the output of `scorer`, with its bias, for `rows` of `documents`."""
    chunks = documents.map_chunks(scorer.score, rows, threads)
    return ScorerOutput.concatenate(
        [ScorerOutput(logits + scorer.bias, evidence) for logits, evidence in chunks]
    )
