"""Sources for `--vectors`: a word2vec file, or a spaCy model on disk or on the Hugging Face hub."""

import os
from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np

from wenlei.files import hub
from wenlei.vectors.spacy_reader import FILES, find_model_directory, read_spacy_vectors
from wenlei.vectors.word2vec_reader import check_vectors, read_vectors
from wenlei.vectors.word_vectors import SharedVectors, WordVectors

RECOMMENDED_VECTORS = "spacy/zh_core_web_md"


def locate_vectors(source: str | os.PathLike[str]) -> Path:
    """Download `source` if necessary, and validate it."""
    name = Path(source).as_posix()
    path = hub.download_files(name, FILES) if "/" in name and hub.is_repo_id(name) else Path(source)
    if path.is_dir():
        return find_model_directory(path)
    check_vectors(path)
    return path


def load_frequent_vectors(path: Path, limit: int, warn: Callable[[str], None]) -> SharedVectors:
    if path.is_dir():
        words, rows, table = read_spacy_vectors(path)
        return SharedVectors(words[:limit], rows[:limit], table)
    vectors = read_vectors(path, limit=limit)
    for warning in vectors.warnings:
        warn(warning)
    return SharedVectors(vectors.words, np.arange(len(vectors)), vectors.values)


def load_vocabulary_vectors(
    path: Path, vocabulary: Collection[str], normalise: Callable[[list[str]], list[str]]
) -> WordVectors:
    if not path.is_dir():
        return read_vectors(path, vocabulary, normalise)
    words, rows, table = read_spacy_vectors(path)
    # Reversed, so that the most frequent word wins when normalised words collide.
    pairs = zip(normalise(words)[::-1], rows[::-1].tolist(), strict=True)
    word_rows = {word: row for word, row in pairs if word in vocabulary}
    return WordVectors(list(word_rows), table[list(word_rows.values())])
