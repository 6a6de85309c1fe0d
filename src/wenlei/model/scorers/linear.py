"""A linear model over TF-IDF: the n-gram and word vector components, and the TF-IDF baselines."""

from dataclasses import dataclass

import numpy as np

from wenlei.model.scorers.base import (
    Attribution,
    Scorer,
    ScorerExport,
    ScorerOutput,
    ScorerSize,
    compute_compressed_size,
    multiply_heads,
    serialize_arrays,
)
from wenlei.model.scorers.quantisation import QuantisedMatrix
from wenlei.text.documents import Documents
from wenlei.text.sparse_product import multiply
from wenlei.text.terms import compute_ngram_keys, compute_word_keys, is_content
from wenlei.text.tfidf import WORD_ORDER, Tfidf, compute_term_keys
from wenlei.utils.arrays import compute_offsets
from wenlei.utils.kernels import kernel


@dataclass
class LinearScorer(Scorer):
    features: Tfidf
    weights: QuantisedMatrix
    bias: np.ndarray
    is_explainable = True

    def __post_init__(self) -> None:
        self.weights.validate_shape(len(self.features.keys), len(self.bias))

    def score(self, documents: Documents) -> ScorerOutput:
        vectors, evidence = self.features.transform(documents)
        return ScorerOutput(multiply(vectors, self.weights.values, self.weights.scales), evidence)

    def explain(self, documents: Documents, class_indices: np.ndarray) -> Attribution:
        words = documents.word_lengths
        # A unit is a whole word if the terms are words. Otherwise it belongs to the word in which it starts.
        if self.features.order == WORD_ORDER:
            keys, starts = compute_word_keys(documents.characters, words), compute_offsets(words.values)[:-1]
        else:
            keys, starts = compute_ngram_keys(documents.characters, self.features.order)
        terms, values = self.features.compute_occurrence_values(keys)
        weights = self.weights.values, self.weights.scales
        return Attribution(
            sum_by_word(terms, values, keys.offsets, starts, words.values, *weights, class_indices)
        )

    def scale_logits(self, matrices: np.ndarray) -> "LinearScorer":
        """Return a scorer whose heads are multiplied by `matrices`."""
        weights = QuantisedMatrix.from_floats(multiply_heads(self.weights.dequantise(), matrices))
        return LinearScorer(self.features, weights, multiply_heads(self.bias[None], matrices)[0])

    def export(self, name: str) -> ScorerExport:
        features, file_name = (
            self.features,
            f"{name}.npz" if name in ("vectors", "sentences") else "ngrams.npz",
        )
        order = np.argsort(features.keys)  # for a binary search
        arrays = serialize_arrays(
            keys=features.keys[order],
            importance=features.term_weights[order].astype(np.float32),
            weights=self.weights.values[order],
            scales=self.weights.scales[order],
        )
        shape = {"order": features.order, "end_units": features.end_units, "end_count": features.end_count}
        return ScorerExport({"kind": "ngrams", "file": file_name, **shape}, {file_name: arrays})

    def measure_size(self) -> ScorerSize:
        arrays = self.features.keys, self.features.term_weights, self.weights.values, self.weights.scales
        return ScorerSize(term_count=len(self.features.keys), term_bytes=compute_compressed_size(*arrays))

    def compute_oov_rates(self, documents: Documents) -> np.ndarray:
        keys = compute_term_keys(documents, self.features.order)
        content = is_content(keys.values)
        unknown = content & (self.features.table.lookup(keys.values) < 0)
        return keys.count_per_row(unknown) / np.maximum(keys.count_per_row(content), 1)

    def find_unknown_words(self, words: Documents) -> np.ndarray:
        keys = compute_term_keys(words, self.features.order)
        positions = np.arange(len(keys.values)) - keys.offsets[keys.row_indices]
        unit, extra_units = np.divmod(positions, max(self.features.order, 1))
        # A word is known by its 1-grams and 2-grams. The first 2-gram includes the start-of-text mark.
        inside_word = extra_units <= np.minimum(unit, 1)
        return keys.count_per_row(inside_word & (self.features.table.lookup(keys.values) < 0)) > 0


@kernel
def sum_by_word(
    terms: np.ndarray,
    values: np.ndarray,
    offsets: np.ndarray,
    unit_starts: np.ndarray,
    word_lengths: np.ndarray,
    weights: np.ndarray,
    scales: np.ndarray,
    class_indices: np.ndarray,
) -> np.ndarray:
    """Spread each n-gram's contribution evenly over its units, and sum the units of each word."""
    contributions = np.zeros((len(word_lengths), class_indices.shape[1]))
    unit_words = np.empty(len(unit_starts), np.int64)
    order, word, word_end = max(len(terms) // max(len(unit_starts), 1), 1), -1, 0
    for document in range(len(class_indices)):
        first_unit = offsets[document] // order
        for unit in range(first_unit, offsets[document + 1] // order):
            while unit_starts[unit] >= word_end:
                word, word_end = word + 1, word_end + word_lengths[word + 1]
            unit_words[unit] = word
            for extra_units in range(order):
                term = terms[unit * order + extra_units]
                if term < 0:
                    continue
                unit_count = min(extra_units, unit - first_unit) + 1  # without the start-of-text mark
                share = np.float64(values[unit * order + extra_units]) * scales[term] / unit_count
                for column in range(class_indices.shape[1]):
                    contribution = share * weights[term, class_indices[document, column]]
                    for distance in range(unit_count):
                        contributions[unit_words[unit - distance], column] += contribution
    return contributions
