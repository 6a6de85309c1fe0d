"""Attention over sentences: linear logits for each sentence, pooled with bounded weights. It needs no segmenter.

    sums[s] = Σ term_weight[t] · weights[t]      over the n-gram occurrences t of sentence s
    norm[s] = sqrt(Σ term_weight[t]²)
    gain[s] = exp(tanh(sums[s, attention column] / norm[s]))
    logits  = Σ gain[s] · sums[s] / sqrt(Σ (gain[s] · norm[s])²)

A gain lies between 1/e and e, so no sentence, such as a byline, can dominate.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wenlei.model.scorers.base import Attribution, Scorer, ScorerExport, ScorerOutput, ScorerSize
from wenlei.model.scorers.linear import LinearScorer, sum_by_word
from wenlei.model.scorers.quantisation import QuantisedMatrix
from wenlei.text.documents import Documents
from wenlei.text.ragged import Ragged
from wenlei.text.sparse_product import multiply
from wenlei.text.terms import compute_ngram_keys, is_content
from wenlei.text.tfidf import ENTRY_DTYPE, Tfidf
from wenlei.utils.kernels import kernel

MAX_SENTENCE_UNITS = 48
_FULL_STOP, _EXCLAMATION, _QUESTION, _SEMICOLON = map(ord, "。!?;")  # after width folding


class Sentences(NamedTuple):
    entries: Ragged  # each sentence's occurrences of known terms, as ENTRY_DTYPE
    offsets: np.ndarray  # of each document's sentences
    keys: Ragged  # each document's n-gram keys
    terms: np.ndarray  # each key's term index, or -1
    unit_starts: np.ndarray


def split_sentences(features: Tfidf, documents: Documents) -> Sentences:
    """A sentence with no known term is omitted."""
    keys, starts = compute_ngram_keys(documents.characters, features.order)
    terms = features.table.lookup(keys.values)
    entries, entry_offsets = np.empty(len(terms) + 1, ENTRY_DTYPE), np.zeros(len(starts) + 1, np.int64)
    offsets, codes = np.zeros(len(documents) + 1, np.int64), documents.characters.values[starts]
    _split_sentences(
        codes,
        terms,
        keys.offsets // features.order,
        features.order,
        features.float_weights,
        entries,
        entry_offsets,
        offsets,
    )
    entry_offsets = entry_offsets[: offsets[-1] + 1]
    return Sentences(Ragged(entries[: entry_offsets[-1]], entry_offsets), offsets, keys, terms, starts)


@dataclass
class SentenceAttentionScorer(Scorer):
    features: Tfidf
    weights: QuantisedMatrix  # [terms, classes + 1]; the last column scores attention
    bias: np.ndarray
    is_explainable = True

    def __post_init__(self) -> None:
        self._linear = LinearScorer(self.features, self.weights, np.append(self.bias, 0))

    @property
    def has_attention(self) -> bool:
        return True

    def score(self, documents: Documents) -> ScorerOutput:
        return self._pool(split_sentences(self.features, documents))[0]

    def explain(self, documents: Documents, class_indices: np.ndarray) -> Attribution:
        sentences, words = split_sentences(self.features, documents), documents.word_lengths
        coefficients, entries = self._pool(sentences)[1], sentences.entries
        values = np.zeros(len(sentences.terms), np.float32)
        values[sentences.terms >= 0] = entries.values["value"] * coefficients[entries.row_indices]
        layout = sentences.keys.offsets, sentences.unit_starts, words.values
        contributions = sum_by_word(
            sentences.terms, values, *layout, self.weights.values, self.weights.scales, class_indices
        )
        # A word's attention is its share of the pooled vector's squared norm, which sums to 1.
        ones = np.ones(len(self.weights.scales), np.float32)
        attention = sum_by_word(
            sentences.terms,
            values**2,
            *layout,
            ones.astype(np.int8)[:, None],
            ones,
            np.zeros_like(class_indices),
        )
        return Attribution(contributions, attention)

    def export(self, name: str) -> ScorerExport:
        description, files = self._linear.export(name)
        return ScorerExport(description | {"kind": "sentences", "max_units": MAX_SENTENCE_UNITS}, files)

    def measure_size(self) -> ScorerSize:
        return self._linear.measure_size()

    def _pool(self, sentences: Sentences) -> tuple[ScorerOutput, np.ndarray]:
        """Return the output, and the coefficient of each sentence's sums in its document's logits."""
        sums, entries = (
            multiply(sentences.entries, self.weights.values, self.weights.scales),
            sentences.entries,
        )
        logits, coefficients = (
            np.zeros((len(sentences.keys), len(self.bias)), np.float32),
            np.empty(len(entries)),
        )
        norms = np.empty(len(logits), np.float32)
        _pool_sentences(entries.values, entries.offsets, sentences.offsets, sums, logits, coefficients, norms)
        has_content = (
            sentences.keys.count_per_row(is_content(sentences.keys.values) & (sentences.terms >= 0)) > 0
        )
        return ScorerOutput(logits, norms * has_content), coefficients


@kernel
def _split_sentences(
    codes: np.ndarray,
    terms: np.ndarray,
    unit_offsets: np.ndarray,
    order: int,
    term_weights: np.ndarray,
    entries: np.ndarray,
    entry_offsets: np.ndarray,
    offsets: np.ndarray,
) -> None:
    size = sentence_count = 0
    for document in range(len(unit_offsets) - 1):
        unit_count, stop = 0, unit_offsets[document + 1]
        for unit in range(unit_offsets[document], stop):
            for index in range(unit * order, (unit + 1) * order):
                term = terms[np.uint64(index)]
                entries[np.uint64(size)].term, entries[np.uint64(size)].value = (
                    term,
                    term_weights[np.uint64(max(term, 0))],
                )
                size += term >= 0
            unit_count, code = unit_count + 1, codes[np.uint64(unit)]
            is_delimiter = (
                (code == _FULL_STOP) | (code == _EXCLAMATION) | (code == _QUESTION) | (code == _SEMICOLON)
            )
            if is_delimiter or unit_count == MAX_SENTENCE_UNITS or unit + 1 == stop:
                unit_count = 0
                if size > entry_offsets[sentence_count]:
                    sentence_count += 1
                    entry_offsets[sentence_count] = size
        offsets[document + 1] = sentence_count


@kernel
def _pool_sentences(
    entries: np.ndarray,
    entry_offsets: np.ndarray,
    offsets: np.ndarray,
    sums: np.ndarray,
    logits: np.ndarray,
    coefficients: np.ndarray,
    norms: np.ndarray,
) -> None:
    for document in range(len(logits)):
        pooled_squares = document_squares = 1e-12
        for sentence in range(offsets[document], offsets[document + 1]):
            squares = 1e-12
            for index in range(entry_offsets[sentence], entry_offsets[sentence + 1]):
                squares += entries[index].value * entries[index].value
            coefficients[sentence] = np.exp(np.tanh(sums[sentence, -1] / np.sqrt(squares)))
            pooled_squares += coefficients[sentence] ** 2 * squares
            document_squares += squares
        for sentence in range(offsets[document], offsets[document + 1]):
            coefficients[sentence] /= np.sqrt(pooled_squares)
            for column in range(logits.shape[1]):
                logits[document, column] += coefficients[sentence] * sums[sentence, column]
        norms[document] = np.sqrt(document_squares)
