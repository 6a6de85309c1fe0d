"""The vocabulary of the training rows, and its initial embedding table."""

import time
from dataclasses import replace

import numpy as np
from scipy.linalg import qr
from scipy.sparse import csr_array, vstack

from wenlei.config.settings import Settings
from wenlei.text.documents import Documents
from wenlei.text.tfidf import compute_idf
from wenlei.text.vocabulary import Vocabulary, collect_characters, find_most_common_words
from wenlei.training.cache import WordVectorKey
from wenlei.training.components.linear.word_vectors import create_no_coverage_error
from wenlei.training.dataset import NO_WORDS_MESSAGE, Dataset, Resources
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _
from wenlei.vectors.sources import load_vocabulary_vectors
from wenlei.vectors.word2vec import train_word2vec
from wenlei.vectors.word_vectors import WordVectors

RANDOM_SCALE = 0.05
SVD_SAMPLE_WORDS = 3_000_000  # a sample bounds the time on a large corpus
SVD_NORM = 2.0


def build_vocabulary(dataset: Dataset, rows: np.ndarray, settings: Settings) -> Vocabulary:
    stop_words = dataset.documents.preprocessor.normalise_words(list(settings.stop_words))
    words = find_most_common_words(
        dataset.documents, rows, stop_words, settings.vocabulary_size, settings.min_count
    )
    if not words:
        raise InputError(NO_WORDS_MESSAGE)
    characters = collect_characters(words) if settings.character_embeddings else ""
    return Vocabulary(words, characters, stop_words, settings.drop_unknown)


def build_initial_embeddings(
    dataset: Dataset, rows: np.ndarray, vocabulary: Vocabulary, settings: Settings, resources: Resources
) -> tuple[np.ndarray, np.ndarray]:
    """Return the table, and the indices of the rows that word vectors initialised."""
    vectors = _get_word_vectors(dataset, rows, vocabulary, settings, resources)
    rng = np.random.default_rng(settings.seed)
    table = rng.standard_normal((len(vocabulary), vectors.values.shape[1]), np.float32) * RANDOM_SCALE
    table[0] = 0
    if settings.start_vectors == "svd" and not resources.vectors:
        basis = _compute_svd_vectors(dataset, rows, vocabulary, settings)
        nonzero_rows = 1 + np.flatnonzero(basis[1:].any(axis=1))
        table[nonzero_rows, : basis.shape[1]] = basis[nonzero_rows]
        return table, nonzero_rows[nonzero_rows <= len(vocabulary.words)]
    row_by_word = {word: row for row, word in enumerate(vocabulary.words, 1)}
    table_rows = np.array([row_by_word.get(word, 0) for word in vectors.words], np.int64)
    known = table_rows > 0
    table[table_rows[known]] = vectors.values[known]
    return table, table_rows[known]


def _get_word_vectors(
    dataset: Dataset, rows: np.ndarray, vocabulary: Vocabulary, settings: Settings, resources: Resources
) -> WordVectors:
    source = resources.vectors or settings.start_vectors
    if source in ("random", "svd"):
        return WordVectors([], np.zeros((0, settings.embedding_size), np.float32))
    word2vec = (
        settings.embedding_size,
        settings.seed,
        settings.skip_gram,
        settings.word2vec_window,
        settings.word2vec_epochs,
    )
    key = WordVectorKey(source, rows.tobytes(), tuple(vocabulary.words), settings.stop_words, word2vec)
    if key not in dataset.cache.word_vectors:
        start_time = time.perf_counter()
        if resources.vectors:
            vectors = _load_word_vectors(dataset, vocabulary, resources)
        else:
            # The larger vocabulary keeps rare words as context. One worker makes the result repeatable.
            word2vec_settings = replace(settings, vocabulary_size=5 * settings.vocabulary_size)
            vectors = train_word2vec(
                dataset.documents.iter_chunks(rows), word2vec_settings, 1, 1, resources.progress
            )
        dataset.cache.word_vectors[key] = vectors
        dataset.cache.word_vector_seconds += time.perf_counter() - start_time
    return dataset.cache.word_vectors[key]


def _load_word_vectors(dataset: Dataset, vocabulary: Vocabulary, resources: Resources) -> WordVectors:
    assert resources.vectors
    vectors = load_vocabulary_vectors(
        resources.vectors, set(vocabulary.words), dataset.documents.preprocessor.normalise_words
    )
    if not vectors.words:
        raise create_no_coverage_error(resources)
    for warning in vectors.warnings:
        resources.progress.log(_("Warning: {message}", message=warning))
    share = len(vectors) / len(vocabulary.words)
    resources.progress.log(
        _(
            "Vectors cover {count:,} of {total:,} words ({share:.1%}).",
            count=len(vectors),
            total=len(vocabulary.words),
            share=share,
        )
    )
    return vectors


def _compute_svd_vectors(
    dataset: Dataset, rows: np.ndarray, vocabulary: Vocabulary, settings: Settings
) -> np.ndarray:
    """Return a vector for each word and character, from a truncated SVD of the TF-IDF matrix."""
    rng = np.random.default_rng(settings.seed)
    shuffled = rng.permutation(rows)
    word_counts = dataset.documents.word_lengths.lengths[shuffled]
    sample = shuffled[: np.searchsorted(word_counts.cumsum(), SVD_SAMPLE_WORDS) + 1]

    def count_tokens(chunk: Documents) -> csr_array:
        tokens = vocabulary.encode(chunk)[0]
        used = tokens.values > 0
        coordinates = np.repeat(tokens.row_indices, used.sum(axis=1)), tokens.values[used]
        return csr_array(
            (np.ones(len(coordinates[0]), np.float32), coordinates), (len(chunk), len(vocabulary))
        )

    matrix = vstack(list(dataset.documents.map_chunks(count_tokens, sample, dataset.threads)), "csr")
    idf = compute_idf(np.bincount(matrix.indices, minlength=len(vocabulary)), len(sample))
    matrix.data = ((1 + np.log(matrix.data)) * idf[matrix.indices]).astype(np.float32)
    matrix.data /= np.repeat(np.sqrt(matrix.power(2).sum(axis=1)), np.diff(matrix.indptr))
    # Power iteration finds the top singular subspace; any basis of it is sufficient.
    basis = rng.standard_normal((len(vocabulary), min(settings.embedding_size, *matrix.shape)), np.float32)
    for _round in range(2):
        basis = qr(matrix.T @ qr(matrix @ basis, mode="economic")[0], mode="economic")[0]
    return basis * (SVD_NORM / np.maximum(np.linalg.norm(basis, axis=1, keepdims=True), 1e-6))
