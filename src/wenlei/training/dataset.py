"""A corpus preprocessed once for all the models and folds that train on it."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from wenlei.config.settings import Settings
from wenlei.corpus.choices import TEXT_COLUMN
from wenlei.corpus.corpus import Corpus
from wenlei.model.classes import LabelSchema
from wenlei.text.characters import build_character_pairs
from wenlei.text.documents import Documents, TextPreprocessor
from wenlei.text.near_duplicates import find_duplicate_groups
from wenlei.training.cache import FeatureCache
from wenlei.training.run_directory import RunDirectory
from wenlei.utils.i18n import _
from wenlei.utils.progress import Progress

NO_ROWS = np.zeros(0, np.int64)
NO_WORDS_MESSAGE = _(
    "The training texts hold no words. Check the text column ({option}) and the stop words.",
    option=TEXT_COLUMN,
)


@dataclass(frozen=True)
class Resources:
    """What training uses but, unlike settings, does not store in the model."""

    threads: int
    device: str = "auto"
    progress: Progress = field(default_factory=Progress)
    vectors: Path | None = None
    encoder: str | None = None
    teacher: str | None = None
    run_directory: RunDirectory | None = None

    def with_subdirectory(self, name: str) -> "Resources":
        return replace(self, run_directory=self.run_directory and self.run_directory.get_subdirectory(name))

    def without_progress(self) -> "Resources":
        return replace(self, progress=Progress(False))


@dataclass
class Dataset:
    corpus: Corpus
    documents: Documents
    classes: LabelSchema
    targets: np.ndarray  # [documents, classes]: the true labels, never pseudo-labels
    groups: np.ndarray  # for each document, the first row that is a near-duplicate of it
    threads: int
    visible_rows: np.ndarray  # the rows that training may read, labelled or not
    description_rows: np.ndarray  # the rows that hold a class's name or keyword, as an example of that class
    cache: FeatureCache = field(default_factory=FeatureCache)

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr(self.classes.names).encode())
        for array in (self.documents.characters.values, self.documents.characters.offsets, self.targets):
            digest.update(array.data)
        return digest.hexdigest()

    def segment(self, progress: Progress) -> None:
        """Segment all documents into words, which the n-gram component never needs."""
        if not self.documents.is_segmented:
            with progress.track_stage(_("Segmenting"), len(self.documents)) as advance:
                self.documents.segment(self.threads, advance)

    def get_examples(self, rows: np.ndarray) -> "Examples":
        return Examples(self, rows, self.targets[rows], np.ones(len(rows)))


@dataclass(frozen=True)
class Examples:
    """Rows of a dataset to fit, with their sample weights and their targets, which may be soft."""

    dataset: Dataset
    rows: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def priors(self) -> np.ndarray:
        return self.targets.sum(axis=0, dtype=np.float64) / len(self)

    def take(self, indices: np.ndarray) -> "Examples":
        return Examples(self.dataset, self.rows[indices], self.targets[indices], self.weights[indices])

    def concatenate(self, other: "Examples") -> "Examples":
        pairs = (self.rows, other.rows), (self.targets, other.targets), (self.weights, other.weights)
        return Examples(self.dataset, *map(np.concatenate, pairs))


def build_dataset(
    corpus: Corpus,
    classes: LabelSchema,
    settings: Settings,
    resources: Resources,
    visible_rows: np.ndarray,
    description_rows: np.ndarray = NO_ROWS,
) -> Dataset:
    """Normalise the texts and group near-duplicates. A label outside `classes` leaves its targets empty."""
    preprocessor, threads = (
        TextPreprocessor(build_character_pairs(), list(settings.user_words)),
        resources.threads,
    )
    with resources.progress.track_stage(_("Preparing"), len(corpus)) as advance:
        documents = preprocessor.preprocess_parallel(corpus.texts, threads)
        groups = find_duplicate_groups(documents, threads)
        advance(len(corpus))
    targets = classes.encode_targets(corpus.label_lists)
    return Dataset(corpus, documents, classes, targets, groups, threads, visible_rows, description_rows)
