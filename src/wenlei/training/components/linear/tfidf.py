"""Linear models over TF-IDF, shared by the n-gram component and the TF-IDF baselines."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from wenlei.text.documents import Documents
from wenlei.text.key_table import KeyCounter, KeyTable
from wenlei.text.ragged import Ragged
from wenlei.text.terms import compute_ngram_keys
from wenlei.text.tfidf import ENTRY_DTYPE, Tfidf, compute_idf, compute_term_keys
from wenlei.text.vocabulary import FIRST_CJK_CODE_POINT, hash_words
from wenlei.training.auto_config import ResolvedConfig
from wenlei.training.components.linear.svm import MAX_PASSES, SvmSolver, SvmWeights
from wenlei.training.dataset import NO_WORDS_MESSAGE, Dataset, Examples
from wenlei.utils.arrays import compute_offsets
from wenlei.utils.errors import InputError
from wenlei.utils.kernels import kernel

MAX_WEIGHTS = 2**27  # terms × classes: about 2 GB while fitting


def fit_tfidf(
    dataset: Dataset, rows: np.ndarray, order: int, limit: int, min_count: int, stop_words: Sequence[str] = ()
) -> Tfidf:
    counter = KeyCounter()
    for chunk_keys in dataset.documents.map_chunks(
        lambda chunk: compute_term_keys(chunk, order), rows, dataset.threads
    ):
        counter.add(chunk_keys)
    keys, counts = counter.most_common(min(limit, MAX_WEIGHTS // len(dataset.classes)), min_count)
    kept = KeyTable(hash_words(list(stop_words))).lookup(keys) < 0
    if order > 1 and (counts == 1).any():
        # The n-grams of a sentence that occurs once could reconstruct it, unlike those inside a word.
        word_keys = np.concatenate(
            list(dataset.documents.map_chunks(partial(_find_keys_inside_words, order), rows, dataset.threads))
        )
        indices = KeyTable(keys).lookup(word_keys)
        kept &= (counts > 1) | (np.bincount(indices[indices >= 0], minlength=len(keys)) > 0)
    keys, counts = keys[kept], counts[kept]
    if not len(keys):
        raise InputError(NO_WORDS_MESSAGE)
    return Tfidf(order, keys, compute_idf(counts, len(rows)).astype(np.float16))


def _find_keys_inside_words(order: int, documents: Documents) -> np.ndarray:
    """Return the keys of unigrams, and of n-grams within one Chinese word of jieba's dictionary."""
    characters = documents.characters
    keys, starts = compute_ngram_keys(characters, order)
    word_starts = compute_offsets(
        documents.preprocessor.segmenter.compute_word_lengths(characters, use_hmm=False).values
    )
    depths = starts - word_starts[np.searchsorted(word_starts, starts, side="right") - 1]
    depths[characters.values[starts] < FIRST_CJK_CODE_POINT] = 0
    return keys.values[(np.arange(order) <= depths[:, None]).ravel()]


def transform_rows(features: Tfidf, documents: Documents, rows: np.ndarray, threads: int) -> Ragged:
    chunks = documents.map_chunks(lambda chunk: features.transform(chunk)[0], rows, threads)
    return Ragged.concatenate(
        chain([Ragged(np.zeros(0, ENTRY_DTYPE), np.zeros(1, np.int64))], chunks),
        documents.characters.lengths[rows].sum() * max(features.order, 1),
    )


class LinearProblem:
    """The TF-IDF vectors and targets that a linear model is fitted to."""

    def __init__(
        self, examples: Examples, features: Tfidf, config: ResolvedConfig, vectors: Ragged | None = None
    ) -> None:
        self.examples, self.features, self.config, dataset = examples, features, config, examples.dataset
        self.vectors = vectors or transform_rows(features, dataset.documents, examples.rows, dataset.threads)

    def reweight_terms(self, factors: np.ndarray) -> None:
        """Multiply the term weights by `factors`, and update `vectors` to match."""
        old_weights = self.features.term_weights
        self.features = replace(self.features, term_weights=(old_weights * factors).astype(np.float16))
        _rescale(
            self.vectors.values,
            self.vectors.offsets,
            self.features.term_weights / old_weights.astype(np.float32),
        )

    def create_solver(self) -> SvmSolver:
        examples = self.examples
        return SvmSolver(
            self.vectors,
            len(self.features.keys),
            examples.targets,
            self.config.settings.seed,
            examples.dataset.threads,
        )

    def solve_svm(self, passes: int = MAX_PASSES) -> SvmWeights:
        return self.create_solver().solve(self.config.svm_c * self.examples.weights, passes)

    def prune_terms(self) -> None:
        """Keep the `kept_terms` terms that matter most to a preliminary fit."""
        entries, term_count, limit = (
            self.vectors.values,
            len(self.features.keys),
            self.config.settings.kept_terms,
        )
        if not 0 < limit < term_count:
            return
        importance = compute_squared_norms(self.solve_svm().weights) * np.bincount(
            entries["term"], entries["value"] ** 2, term_count
        )
        is_kept = np.zeros(term_count, bool)
        is_kept[np.argsort(-importance, kind="stable")[:limit]] = True
        self.reweight_terms(is_kept)
        self.vectors = self.vectors.select_values(np.flatnonzero(is_kept[entries["term"]]))
        self.vectors.values["term"] = (is_kept.cumsum() - 1)[self.vectors.values["term"]]
        self.features = replace(
            self.features, keys=self.features.keys[is_kept], term_weights=self.features.term_weights[is_kept]
        )


def compute_squared_norms(matrix: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", matrix, matrix)


@kernel
def _rescale(entries: np.ndarray, offsets: np.ndarray, factors: np.ndarray) -> None:
    for document in range(len(offsets) - 1):
        squares = 0.0
        for index in range(offsets[document], offsets[document + 1]):
            entries[index].value *= factors[np.uint64(entries[index].term)]
            squares += entries[index].value ** 2
        scale = np.float32(1 / np.sqrt(max(squares, 1e-12)))
        for index in range(offsets[document], offsets[document + 1]):
            entries[index].value *= scale
