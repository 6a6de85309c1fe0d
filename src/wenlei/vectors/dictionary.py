"""Document vectors from pretrained word vectors.

Every dictionary word that occurs in a text counts, so no segmentation is needed.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wenlei.text.documents import Documents, TextPreprocessor
from wenlei.text.ragged import Ragged
from wenlei.text.sparse_product import multiply
from wenlei.text.terms import compute_ngram_keys, is_content
from wenlei.text.tfidf import Tfidf
from wenlei.vectors.sources import load_frequent_vectors

MAX_WORD_UNITS = 4
SMOOTHING = 3e-4  # smooth inverse frequency: a word of this frequency has weight 0.5
SINGLE_CHARACTER_WEIGHT = 0.3  # low, because it is mostly matched inside a longer word


class VectorDictionary(NamedTuple):
    features: Tfidf  # one term for each word
    rows: np.ndarray  # each term's row of `table`
    table: np.ndarray  # unit vectors, centred

    def compute_means(self, documents: Documents, threads: int) -> np.ndarray:
        """Return each document's weighted mean vector, which is zero if it contains no dictionary word."""
        scales = np.ones(len(self.table), np.float32)

        def compute_chunk_means(chunk: Documents) -> np.ndarray:
            vectors = self.features.transform(chunk)[0]
            vectors.values["term"] = self.rows[vectors.values["term"]]
            return multiply(vectors, self.table, scales)

        return np.concatenate(list(documents.map_chunks(compute_chunk_means, documents.rows, threads)))


def load_vector_dictionary(
    path: Path, limit: int, preprocessor: TextPreprocessor, warn: Callable[[str], None]
) -> VectorDictionary | None:
    """Load the `limit` most frequent words. Return None if none of them is usable."""
    words, rows, table = load_frequent_vectors(path, limit, warn)
    spellings = preprocessor.normalise(words).characters
    keys = _compute_word_keys(spellings)
    ranks = np.sort(np.unique(keys, return_index=True)[1])
    ranks = ranks[is_content(keys[ranks])]
    if not len(ranks):
        return None
    # Vector files are sorted by descending frequency, so Zipf's law estimates a frequency from a rank.
    frequencies = 1 / ((ranks + 2.7) * np.log(max(len(words), 100_000)))
    term_weights = (
        SMOOTHING
        / (SMOOTHING + frequencies)
        * np.where(spellings.lengths[ranks] == 1, SINGLE_CHARACTER_WEIGHT, 1)
    )
    features, rows = Tfidf(MAX_WORD_UNITS, keys[ranks], term_weights.astype(np.float16)), rows[ranks]
    table = table / np.maximum(np.sqrt(np.einsum("ij,ij->i", table, table)), 1e-9)[:, None]
    table -= table.mean(axis=0)
    return VectorDictionary(features, rows, table)


def _compute_word_keys(words: Ragged) -> np.ndarray:
    """Return each word's n-gram key, or 0 if it is empty or too long."""
    keys = compute_ngram_keys(words, MAX_WORD_UNITS)[0]
    unit_counts = keys.lengths // MAX_WORD_UNITS
    usable = (unit_counts > 0) & (unit_counts <= MAX_WORD_UNITS)
    word_keys = np.zeros(len(words), np.int64)
    word_keys[usable] = keys.values[(keys.offsets[1:] - MAX_WORD_UNITS + unit_counts - 1)[usable]]
    return word_keys
