"""Features that depend on the documents alone, shared by all folds and models of a run."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from wenlei.text.documents import Documents
from wenlei.text.subwords import SubwordTokenizer
from wenlei.text.tfidf import Tfidf
from wenlei.vectors.word_vectors import WordVectors


class WordVectorKey(NamedTuple):
    source: Path | str
    rows: bytes
    words: tuple[str, ...]
    stop_words: tuple[str, ...]
    word2vec_settings: tuple[int, ...]


class EncoderKey(NamedTuple):
    name: str
    layer_count: int
    max_tokens: int
    fine_tuning_rows: bytes = b""
    seed: int = 0


class FeatureEncoder(Protocol):
    @property
    def subwords(self) -> SubwordTokenizer: ...
    @property
    def graph(self) -> bytes: ...
    @property
    def head(self) -> tuple[np.ndarray, np.ndarray]: ...
    def encode(self, documents: Documents) -> tuple[np.ndarray, np.ndarray]: ...


class MeanVectorFeatures(NamedTuple):
    tfidf: Tfidf
    table_rows: np.ndarray  # [terms]
    table: np.ndarray
    features: np.ndarray  # [documents, size], centred
    centre: np.ndarray
    name_directions: np.ndarray  # [size, classes]


class FrozenEncoderFeatures(NamedTuple):
    encoder: FeatureEncoder
    features: np.ndarray  # [documents, size], centred; zero for the rows that training may not read
    centre: np.ndarray
    scales: np.ndarray  # standardise the pooled state, which is the first `len(scales)` features
    name_directions: np.ndarray  # [size, classes]


@dataclass
class FeatureCache:
    mean_vectors: dict[tuple[Path, int], MeanVectorFeatures] = field(default_factory=dict)  # by word limit
    frozen_encoders: dict[EncoderKey, FrozenEncoderFeatures] = field(default_factory=dict)
    fine_tuned_encoders: dict[EncoderKey, FeatureEncoder] = field(default_factory=dict)
    word_vectors: dict[WordVectorKey, WordVectors] = field(default_factory=dict)
    ngram_features: dict[bytes, Tfidf] = field(default_factory=dict)  # by the rows that were fitted
    word_vector_seconds: float = 0.0

    def clear_word_vectors(self) -> None:
        self.word_vectors.clear()
        self.ngram_features.clear()
