"""The interface that every fitted component offers to the ensemble."""

import io
import zlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from wenlei.text.documents import Documents


class ScorerOutput(NamedTuple):
    logits: np.ndarray  # [documents, heads × classes]; most scorers have one head
    evidence: np.ndarray  # [documents]: how much of each text the scorer knows; 0 if nothing

    def take(self, rows: np.ndarray | slice) -> "ScorerOutput":
        return ScorerOutput(self.logits[rows], self.evidence[rows])

    @staticmethod
    def concatenate(outputs: "list[ScorerOutput]") -> "ScorerOutput":
        return ScorerOutput(*map(np.concatenate, zip(*outputs, strict=True)))

    @staticmethod
    def join_heads(outputs: "Sequence[ScorerOutput]") -> "ScorerOutput":
        """Join the outputs for the same documents side by side, in float64, and sum their evidence."""
        logits = outputs[0].logits if len(outputs) == 1 else np.hstack([output.logits for output in outputs])
        return ScorerOutput(
            logits.astype(np.float64),
            sum((output.evidence for output in outputs[1:]), outputs[0].evidence.astype(np.float64)),
        )


class Attribution(NamedTuple):
    contributions: np.ndarray  # [words, explained classes]; a document's rows sum to its logits
    attention: np.ndarray | None = None  # the same shape


class ScorerExport(NamedTuple):
    description: dict[str, Any]  # the scorer's entry in model.json
    files: dict[str, Any]  # bytes, or a JSON value


class ScorerSize(NamedTuple):
    """The compressed bytes that pruning can save, by dropping terms or by dropping and narrowing embeddings."""

    term_count: int = 0
    term_bytes: int = 0
    word_count: int = 0
    character_count: int = 0
    embedding_bytes: int = 0
    vocabulary_bytes: int = 0


class Scorer(ABC):
    bias: np.ndarray
    is_explainable = False
    min_chunk_characters = 2**14  # a smaller chunk is not worth a thread

    @property
    def has_attention(self) -> bool:
        return False

    @abstractmethod
    def score(self, documents: Documents) -> ScorerOutput:
        """Return the logits, without `bias`, and the evidence for them."""

    def explain(self, documents: Documents, class_indices: np.ndarray) -> Attribution:
        """Split by word the logits of `class_indices`, which has a row for each document."""
        raise NotImplementedError

    def export(self, name: str) -> ScorerExport | None:
        """Return the files of the component called `name`, or None if it has no portable form."""
        return None

    def measure_size(self) -> ScorerSize:
        return ScorerSize()

    def compute_oov_rates(self, documents: Documents) -> np.ndarray:
        """Return each document's fraction of out-of-vocabulary terms, or 0 if the scorer does not track it."""
        return np.zeros(len(documents))

    def find_unknown_words(self, words: Documents) -> np.ndarray:
        """Return a mask of the one-word documents that training never saw."""
        return np.zeros(len(words), bool)


def multiply_heads(values: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """Multiply each head's columns of `values` by its `[classes, classes]` matrix."""
    return np.hstack(
        [head @ matrix for head, matrix in zip(np.hsplit(values, len(matrices)), matrices, strict=True)]
    )


def compute_compressed_size(*arrays: np.ndarray | bytes) -> int:
    return sum(
        len(zlib.compress(array if isinstance(array, bytes) else array.tobytes(), 3)) for array in arrays
    )


def serialize_arrays(**arrays: Any) -> bytes:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    return buffer.getvalue()
