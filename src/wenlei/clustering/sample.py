"""The documents to cluster, and the bounded sample of them that the clusters are fitted on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wenlei.clustering.features import FeatureExtractor, Features
from wenlei.clustering.graph import build_neighbour_graph
from wenlei.clustering.linalg import SparseMatrix
from wenlei.text.documents import Documents, TextPreprocessor
from wenlei.text.near_duplicates import find_duplicate_groups
from wenlei.utils.arrays import compute_offsets, split_by_size
from wenlei.vectors.dictionary import VectorDictionary

MAX_SAMPLE_CHARACTERS = 5_000_000
BATCH_CHARACTERS = 500_000  # of the documents outside the sample, whose features are not kept


@dataclass(frozen=True)
class DocumentPool:
    """Preprocessed texts. Each group of near-duplicates counts once, or it would become a cluster of its own."""

    texts: list[str]
    documents: Documents
    representatives: np.ndarray  # the first row of each document's group
    threads: int

    @classmethod
    def from_texts(
        cls, texts: list[str], max_length: int, preprocessor: TextPreprocessor, threads: int
    ) -> "DocumentPool":
        documents = preprocessor.preprocess_parallel([text[:max_length] for text in texts], threads)
        return cls(texts, documents, find_duplicate_groups(documents, threads), threads)

    @cached_property
    def distinct_rows(self) -> np.ndarray:
        """The non-empty representatives."""
        documents = self.documents
        return np.flatnonzero((self.representatives == documents.rows) & (documents.characters.lengths > 0))


@dataclass(frozen=True)
class Sample:
    pool: DocumentPool
    rows: np.ndarray  # of `pool`; they index `features` and `graph`
    other_rows: np.ndarray  # the rows that did not fit
    extractor: FeatureExtractor
    features: Features

    @classmethod
    def draw(
        cls,
        pool: DocumentPool,
        max_size: int,
        dictionary: VectorDictionary | None,
        random: np.random.Generator,
    ) -> "Sample":
        """Sample at most `max_size` distinct documents, leaving out any document that has no feature."""
        shuffled = random.permutation(pool.distinct_rows)
        total_lengths = pool.documents.characters.lengths[shuffled].cumsum()
        size = min(int(total_lengths.searchsorted(MAX_SAMPLE_CHARACTERS)), max_size)
        rows, documents = shuffled[:size], pool.documents.take(shuffled[:size])
        extractor = FeatureExtractor.fit(documents, dictionary, random, pool.threads)
        features = extractor.transform(documents)
        known = np.flatnonzero(features.is_known)
        return cls(pool, rows[known], shuffled[size:], extractor, features.take(known))

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def graph(self) -> SparseMatrix:
        return build_neighbour_graph(self.features, self.extractor.shortness, self.pool.threads)

    def iter_other_features(self, advance: Callable[[int], None]) -> Iterator[tuple[np.ndarray, Features]]:
        """Yield batches of `other_rows` with their features, leaving out any document that has none."""
        documents = self.pool.documents
        offsets = compute_offsets(documents.characters.lengths[self.other_rows] + 50)
        for batch in split_by_size(offsets, BATCH_CHARACTERS):
            rows = self.other_rows[batch]
            features = self.extractor.transform(documents.take(rows))
            known = np.flatnonzero(features.is_known)
            yield rows[known], features.take(known)
            advance(len(rows))
