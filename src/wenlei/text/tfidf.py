"""Sublinear TF-IDF over words or character n-grams."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wenlei.text.documents import Documents
from wenlei.text.key_table import MAX_KEYS, KeyTable
from wenlei.text.ragged import Ragged
from wenlei.text.terms import compute_ngram_keys, compute_word_keys
from wenlei.utils.arrays import validate_array
from wenlei.utils.i18n import _
from wenlei.utils.intrinsics import prefetch
from wenlei.utils.kernels import kernel

WORD_ORDER = 0  # the `order` that means whole words
MAX_ORDER = 5
MAX_COUNT = 255

ENTRY_DTYPE = np.dtype([("term", np.int32), ("value", np.float32)])
_SUBLINEAR = (1 + np.log(np.maximum(np.arange(MAX_COUNT + 1), 1))).astype(np.float32)


def compute_term_keys(documents: Documents, order: int) -> Ragged:
    if order == WORD_ORDER:
        return compute_word_keys(documents.characters, documents.word_lengths)
    return compute_ngram_keys(documents.characters, order)[0]


def compute_idf(counts: np.ndarray, document_count: int) -> np.ndarray:
    return np.log((1 + document_count) / (1 + counts)) + 1


@dataclass
class Tfidf:
    order: int
    keys: np.ndarray
    term_weights: np.ndarray  # IDF times any supervised term weight
    # Format 1 models only: a term within `end_units` of either end of a text counts `end_count` times.
    end_units: int = 0
    end_count: int = 1

    def __post_init__(self) -> None:
        validate_array("keys", self.keys, np.int64, None)
        validate_array("term_weights", self.term_weights, np.floating, len(self.keys))
        limits = {
            "order": range(MAX_ORDER + 1),
            "end_units": range(MAX_KEYS),
            "end_count": range(1, MAX_COUNT + 1),
        }
        for name, allowed in limits.items():
            if (value := getattr(self, name)) not in allowed:
                raise ValueError(_("{name}={value} is out of range", name=name, value=value))
        if len(self.keys) > MAX_KEYS:
            raise ValueError(_("{name}={value} is out of range", name="len(keys)", value=len(self.keys)))

    @cached_property
    def table(self) -> KeyTable:
        return KeyTable(self.keys)

    @cached_property
    def float_weights(self) -> np.ndarray:
        return self.term_weights.astype(np.float32)

    @property
    def _end_key_count(self) -> int:
        return self.end_units * max(self.order, 1)

    def transform(self, documents: Documents) -> tuple[Ragged, np.ndarray]:
        """Return each document's L2-normalised vector, of `ENTRY_DTYPE`, and its norm before scaling.

        The norm is reported as 0 if the document has no known content term.
        """
        keys = compute_term_keys(documents, self.order)
        return self._compute_vectors(keys, self.table.lookup(keys.values))

    def _compute_vectors(self, keys: Ragged, terms: np.ndarray) -> tuple[Ragged, np.ndarray]:
        entries = np.empty(len(terms) + 1, ENTRY_DTYPE)
        offsets, norms = np.zeros(len(keys.offsets), np.int64), np.empty(len(keys), np.float32)
        # Indexed by term + 1, so that unknown terms (-1) use slot 0. Only used slots are touched.
        counts = np.zeros(len(self.keys) + 1, np.uint8)
        weighting = self.float_weights, self._end_key_count, self.end_count
        _fill_vectors(keys.values, terms, keys.offsets, *weighting, counts, entries, offsets, norms)
        return Ragged(entries[: offsets[-1]], offsets), norms

    def compute_occurrence_values(self, keys: Ragged) -> tuple[np.ndarray, np.ndarray]:
        """Return each occurrence's term index (or -1) and its part of that term's TF-IDF value."""
        terms = self.table.lookup(keys.values)
        vectors, totals = self._compute_vectors(keys, terms)[0], np.zeros(len(self.keys), np.float32)
        return terms, _split_values(
            terms, keys.offsets, vectors.values, vectors.offsets, self._end_key_count, self.end_count, totals
        )


@kernel
def _fill_vectors(
    keys: np.ndarray,
    terms: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    end_key_count: int,
    end_count: int,
    counts: np.ndarray,
    entries: np.ndarray,
    entry_offsets: np.ndarray,
    norms: np.ndarray,
) -> None:
    size = 0
    for document in range(len(norms)):
        first, start, stop = size, offsets[document], offsets[document + 1]
        counts[0] = 1
        for index in range(start, stop):
            term = terms[np.uint64(index)]
            prefetch(weights, term)
            count = counts[np.uint64(term + 1)]
            added = (
                end_count
                if end_key_count and not start + end_key_count <= index < stop - end_key_count
                else 1
            )
            counts[np.uint64(term + 1)] = min(count + added, MAX_COUNT)
            entries[np.uint64(size)].term = term
            size += count == 0
        vector, squares = entries[first:size], 0.0
        for index in range(len(vector)):
            slot = np.uint64(vector[index].term)
            value = _SUBLINEAR[counts[slot + np.uint64(1)]] * weights[slot]
            counts[slot + np.uint64(1)] = 0
            vector[index].value = value
            squares += value * value
        norm = math.sqrt(squares)
        scale = np.float32(1 / norm if norm > 1e-6 else 1e6)
        for index in range(len(vector)):
            vector[index].value *= scale
        while start < stop and not keys[start] & (terms[start] >= 0):  # find a known content term
            start += 1
        entry_offsets[document + 1], norms[document] = size, norm if start < stop else 0


@kernel
def _split_values(
    terms: np.ndarray,
    offsets: np.ndarray,
    entries: np.ndarray,
    entry_offsets: np.ndarray,
    end_key_count: int,
    end_count: int,
    totals: np.ndarray,
) -> np.ndarray:
    """`totals` is zeroed scratch space: first each term's count, then its value per occurrence."""
    values = np.zeros(len(terms), np.float32)
    for document in range(len(offsets) - 1):
        first, last = offsets[document], offsets[document + 1]
        for index in range(first, last):
            if terms[index] >= 0:
                values[index] = 1 if first + end_key_count <= index < last - end_key_count else end_count
                totals[terms[index]] += values[index]
        for entry in range(entry_offsets[document], entry_offsets[document + 1]):
            totals[entries[entry].term] = entries[entry].value / totals[entries[entry].term]
        for index in range(first, last):
            if terms[index] >= 0:
                values[index] *= totals[terms[index]]
        for entry in range(entry_offsets[document], entry_offsets[document + 1]):
            totals[entries[entry].term] = 0
    return values
