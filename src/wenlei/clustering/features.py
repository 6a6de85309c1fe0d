"""The three representations that texts are compared by: TF-IDF, its LSA projection, and mean word vectors."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wenlei.clustering.linalg import SparseMatrix, compute_right_singular_vectors, normalise_rows
from wenlei.text.documents import Documents
from wenlei.text.key_table import KeyCounter
from wenlei.text.ragged import Ragged
from wenlei.text.terms import is_content
from wenlei.text.tfidf import Tfidf, compute_idf, compute_term_keys
from wenlei.vectors.dictionary import VectorDictionary

NGRAM_ORDER, MAX_TERMS, MIN_TERM_DOCUMENTS = 2, 200_000, 2
LSA_DIMENSIONS = 100
# Word vectors help short texts and harm long ones, so their weight falls from 1 to 0 between these median lengths.
SHORT_LENGTH, LONG_LENGTH = 50, 300
WHITENING_POWER = 0.25  # of the variances: halfway between raw and whitened vectors


class Features(NamedTuple):
    """One row per document. Each row has unit length, or is zero."""

    tfidf: SparseMatrix
    lsa: np.ndarray
    word_vectors: np.ndarray  # no columns if there are no vectors

    @property
    def is_known(self) -> np.ndarray:
        """A mask of the documents that have any feature."""
        return (self.tfidf.rows.lengths > 0) | self.word_vectors.any(axis=1)

    def take(self, rows: np.ndarray) -> "Features":
        tfidf = SparseMatrix(self.tfidf.rows.take(rows), self.tfidf.column_count)
        return Features(tfidf, self.lsa[rows], self.word_vectors[rows])


@dataclass(frozen=True)
class FeatureExtractor:
    tfidf: Tfidf
    lsa_projection: np.ndarray
    dictionary: VectorDictionary | None
    vector_centre: np.ndarray
    vector_projection: np.ndarray
    shortness: float
    threads: int

    @classmethod
    def fit(
        cls,
        documents: Documents,
        dictionary: VectorDictionary | None,
        random: np.random.Generator,
        threads: int,
    ) -> "FeatureExtractor":
        tfidf = _fit_tfidf(documents, threads)
        matrix = _compute_tfidf_matrix(tfidf, documents, threads)
        # The first singular vector is the average document, which says nothing about the topic.
        lsa_projection = np.ascontiguousarray(
            compute_right_singular_vectors(matrix, min(LSA_DIMENSIONS, len(documents) // 4 + 2), random)[
                :, 1:
            ]
            if len(tfidf.keys)
            else np.zeros((0, 0), np.float32)
        )
        centre, projection = np.zeros(0, np.float32), np.zeros((0, 0), np.float32)
        if dictionary:
            means = dictionary.compute_means(documents, threads)
            centre = means.mean(axis=0)
            variances, directions = np.linalg.eigh((means - centre).T @ (means - centre))
            projection = directions / np.maximum(variances, variances.mean() / 10 + 1e-9) ** WHITENING_POWER
        return cls(
            tfidf, lsa_projection, dictionary, centre, projection, compute_shortness(documents), threads
        )

    def transform(self, documents: Documents) -> Features:
        matrix = _compute_tfidf_matrix(self.tfidf, documents, self.threads)
        vectors = np.zeros((len(documents), 0), np.float32)
        if self.dictionary:
            means = self.dictionary.compute_means(documents, self.threads)
            vectors = normalise_rows((means - self.vector_centre) @ self.vector_projection)
            vectors[~means.any(axis=1)] = 0
        return Features(matrix, normalise_rows(matrix @ self.lsa_projection), vectors)


def compute_shortness(documents: Documents) -> float:
    """Return 1 if the median length is at most `SHORT_LENGTH`, falling to 0 at `LONG_LENGTH`."""
    length = max(float(np.median(documents.characters.lengths)), 1)
    return float(np.interp(np.log(length), np.log([SHORT_LENGTH, LONG_LENGTH]), [1, 0]))


def _fit_tfidf(documents: Documents, threads: int) -> Tfidf:
    counter = KeyCounter()
    for chunk_keys in documents.map_chunks(
        lambda chunk: compute_term_keys(chunk, NGRAM_ORDER), documents.rows, threads
    ):
        counter.add(chunk_keys)
    keys, counts = counter.most_common(MAX_TERMS, MIN_TERM_DOCUMENTS)
    kept = is_content(keys) & (counts >= MIN_TERM_DOCUMENTS)
    return Tfidf(NGRAM_ORDER, keys[kept], compute_idf(counts[kept], len(documents)))


def _compute_tfidf_matrix(tfidf: Tfidf, documents: Documents, threads: int) -> SparseMatrix:
    chunks = documents.map_chunks(lambda chunk: tfidf.transform(chunk)[0], documents.rows, threads)
    capacity = len(documents.characters.values) * NGRAM_ORDER
    return SparseMatrix(Ragged.concatenate(chunks, capacity), len(tfidf.keys))
