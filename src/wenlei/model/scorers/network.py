"""The recurrent network, run by ONNX Runtime."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from wenlei.model.scorers.base import (
    Attribution,
    Scorer,
    ScorerExport,
    ScorerOutput,
    ScorerSize,
    compute_compressed_size,
)
from wenlei.model.scorers.onnx_runtime import check_self_contained, open_session
from wenlei.model.scorers.quantisation import QuantisedMatrix
from wenlei.text.documents import Documents
from wenlei.text.ragged import Ragged
from wenlei.text.vocabulary import Vocabulary
from wenlei.text.windows import Windows, batch_by_length, embed, split_into_windows

BATCH_TOKENS = 2**12
NO_CLASSES = np.zeros(0, np.int64)

_GRAPH_INPUTS = {
    "embeddings": "float32 [steps, windows, size]: each token's rows of embeddings.npy, summed; then zeros",
    "lengths": "int64 [windows]: the tokens in each window",
    "owners": "int64 [windows]: the document that each window belongs to, counted from 0",
    "counts": "int64 [documents]: the windows in each document",
    # Only format 1 graphs have this input.
    "inner": "int64 [windows]: for a window between its document's first and last, how many lie there; else 0",
    "explained": "int64 [any]: the classes to give token_scores for; may be empty",
}
_GRAPH_OUTPUTS = {
    "logits": "float32 [documents, classes], without the blend's bias",
    "log_mass": "float32 [documents, heads]: the log of the attention softmax's denominator",
    "attention": "float32 [steps, windows, heads]",
    "token_scores": "float32 [steps, windows, explained]: times attention, a token's share of a logit",
}


@dataclass
class NetworkScorer(Scorer):
    vocabulary: Vocabulary
    embeddings: QuantisedMatrix
    graph: bytes
    bias: np.ndarray
    pooling: str
    window: int
    max_tokens: int

    def __post_init__(self) -> None:
        self.embeddings.validate_shape(len(self.vocabulary))
        check_self_contained(self.graph)
        self.is_explainable = self.pooling != "last"

    @property
    def has_attention(self) -> bool:
        return self.pooling in ("attention", "query")

    @cached_property
    def _embedding_table(self) -> np.ndarray:
        return self.embeddings.dequantise()

    @cached_property
    def _session(self) -> Any:
        return open_session(self.graph)

    def score(self, documents: Documents) -> ScorerOutput:
        tokens, _, evidence = self.vocabulary.encode(documents, self.max_tokens)
        logits = np.empty((len(documents), len(self.bias)), np.float32)
        for rows in batch_by_length(tokens.lengths, self.window, BATCH_TOKENS):
            logits[rows] = sum(
                share * outputs[0] for _, share, outputs in self._run_batch(tokens, rows, NO_CLASSES)
            )
        return ScorerOutput(logits, evidence)

    def explain(self, documents: Documents, class_indices: np.ndarray) -> Attribution:
        tokens, token_words, _ = self.vocabulary.encode(documents, self.max_tokens)
        contributions, attention = np.zeros((2, len(documents.word_lengths.values), class_indices.shape[1]))
        for rows in batch_by_length(tokens.lengths, self.window, BATCH_TOKENS):
            batch_classes = np.unique(class_indices[rows])
            for windows, share, (_, _, weights, scores) in self._run_batch(tokens, rows, batch_classes):
                steps, indices = np.nonzero(np.arange(len(weights))[:, None] < windows.lengths)
                words = token_words[windows.starts[indices] + steps]
                classes = class_indices[rows[windows.document_indices[indices]]]
                weights = weights[steps, indices] * share
                attention[words] = (
                    weights if weights.shape[1] == 1 else np.take_along_axis(weights, classes, 1)
                )
                scores = scores[steps[:, None], indices[:, None], batch_classes.searchsorted(classes)]
                contributions[words] = attention[words] * scores
        return Attribution(contributions, attention if self.has_attention else None)

    def export(self, name: str) -> ScorerExport:
        vocabulary, embeddings = self.vocabulary, io.BytesIO()
        np.save(embeddings, self._embedding_table)
        first_character_row = 1 + len(vocabulary.words)
        rows = {
            "words": {word: row for row, word in enumerate(vocabulary.words, 1)},
            "characters": {
                character: row for row, character in enumerate(vocabulary.characters, first_character_row)
            },
            "stop_words": vocabulary.stop_words,
            "drop_unknown": vocabulary.drop_unknown,
        }
        shape = {"pooling": self.pooling, "window": self.window, "max_tokens": self.max_tokens}
        inputs = {declared.name: _GRAPH_INPUTS[declared.name] for declared in self._session.get_inputs()}
        return ScorerExport(
            {"kind": "network", **shape, "inputs": inputs, "outputs": _GRAPH_OUTPUTS},
            {"network.onnx": self.graph, "embeddings.npy": embeddings.getvalue(), "vocabulary.json": rows},
        )

    def measure_size(self) -> ScorerSize:
        return measure_embedding_size(self.vocabulary, self.embeddings)

    def find_unknown_words(self, words: Documents) -> np.ndarray:
        known = set(self.vocabulary.words)
        return np.array([word not in known for word in words.characters.to_strings()], bool)

    def _run_batch(
        self, tokens: Ragged, rows: np.ndarray, explained_classes: np.ndarray
    ) -> Iterator[tuple[Windows, np.ndarray | float, list[np.ndarray]]]:
        """Return each piece of the batch, its share of the attention mass, and the graph's outputs for it.

        Only a document longer than BATCH_TOKENS has several pieces. `query` pooling needs the whole text at once.
        """
        windows = split_into_windows(tokens.offsets[rows], tokens.lengths[rows], self.window)
        is_single_piece = len(rows) > 1 or self.pooling == "query" or not self.window
        pieces = [windows] if is_single_piece else windows.split(max(BATCH_TOKENS // self.window, 1))
        outputs = [self._run_graph(tokens, piece, explained_classes) for piece in pieces]
        if len(outputs) == 1:
            return zip(pieces, [1.0], outputs, strict=True)
        log_masses = np.array([output[1] for output in outputs], np.float64)
        return zip(pieces, np.exp(log_masses - np.logaddexp.reduce(log_masses)), outputs, strict=True)

    def _run_graph(self, tokens: Ragged, windows: Windows, explained_classes: np.ndarray) -> list[np.ndarray]:
        inputs = {
            "embeddings": embed(windows.gather_token_rows(tokens), self._embedding_table),
            "lengths": windows.lengths,
            "owners": windows.document_indices,
            "counts": np.bincount(windows.document_indices),
            "inner": windows.inner_counts,
            "explained": explained_classes,
        }
        # A graph declares only the inputs that it uses.
        return self._session.run(
            None, {declared.name: inputs[declared.name] for declared in self._session.get_inputs()}
        )


def measure_embedding_size(vocabulary: Vocabulary, embeddings: QuantisedMatrix) -> ScorerSize:
    return ScorerSize(
        word_count=len(vocabulary.words),
        character_count=len(vocabulary.characters),
        embedding_bytes=compute_compressed_size(embeddings.values, embeddings.scales),
        vocabulary_bytes=compute_compressed_size(
            '", "'.join([*vocabulary.words, vocabulary.characters]).encode()
        ),
    )
