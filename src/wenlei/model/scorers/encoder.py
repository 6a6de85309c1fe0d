"""A pretrained encoder with a linear head, run by ONNX Runtime."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from wenlei.model.scorers.base import Attribution, Scorer, ScorerExport, ScorerOutput, serialize_arrays
from wenlei.model.scorers.onnx_runtime import check_self_contained, open_session
from wenlei.text.documents import Documents
from wenlei.text.subwords import SubwordTokenizer
from wenlei.utils.arrays import compute_offsets, validate_array


@dataclass
class EncoderScorer(Scorer):
    """The graph outputs the token states, and the features: the pooled state, then the states of any prompt masks."""

    subwords: SubwordTokenizer
    graph: bytes
    feature_mean: np.ndarray  # [features]
    weights: np.ndarray  # [features, classes]
    bias: np.ndarray
    is_explainable = True
    min_chunk_characters = 2**8

    def __post_init__(self) -> None:
        check_self_contained(self.graph)
        validate_array("feature_mean", self.feature_mean, np.floating, None)
        validate_array("weights", self.weights, np.floating, len(self.feature_mean), len(self.bias))

    @cached_property
    def _session(self) -> Any:
        return open_session(self.graph)

    def score(self, documents: Documents) -> ScorerOutput:
        encodings = list(map(self.subwords.encode, self.subwords.prepare_texts(documents)))
        logits = np.zeros((len(encodings), len(self.bias)))
        # One text per run: dynamic quantisation would make a text's scores depend on its batch.
        for row, encoding in enumerate(encodings):
            if encoding.known_count:
                logits[row] = self._run(encoding.ids)[0]
        return ScorerOutput(logits, np.array([encoding.known_count for encoding in encodings], np.float32))

    def explain(self, documents: Documents, class_indices: np.ndarray) -> Attribution:
        single_documents = map(documents.take, documents.rows[:, None])
        return Attribution(np.concatenate(list(map(self._explain_document, single_documents, class_indices))))

    def export(self, name: str) -> ScorerExport:
        subwords = self.subwords
        description = {"kind": "encoder", "prefix": subwords.prefix, "suffix": subwords.suffix}
        head = serialize_arrays(centre=self.feature_mean, weights=self.weights)
        return ScorerExport(
            description | {"unknown": subwords.unknown, "max_tokens": subwords.max_tokens},
            {"encoder.onnx": self.graph, "tokenizer.json": subwords.tokenizer, "head.npz": head},
        )

    def _explain_document(self, document: Documents, class_indices: np.ndarray) -> np.ndarray:
        encoding = self.subwords.encode(self.subwords.prepare_texts(document)[0])
        contributions = np.zeros((len(document.word_lengths.values), len(class_indices)))
        if encoding.known_count:
            logits, states = self._run(encoding.ids)
            width, start = states.shape[1], len(self.subwords.prefix)
            text_states = states[start : start + len(encoding.offsets)] - self.feature_mean[:width]
            by_token = text_states.astype(np.float64) @ self.weights[:width, class_indices] / len(states)
            # The special tokens and the prompt belong to no word, so their part is shared evenly.
            by_token += (logits[class_indices] - by_token.sum(axis=0)) / len(by_token)
            last_characters = [max(end - 1, 0) for _, end in encoding.offsets]
            words = (
                np.searchsorted(compute_offsets(document.word_lengths.values), last_characters, "right") - 1
            )
            np.add.at(contributions, words, by_token)
        return contributions

    def _run(self, ids: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """Return the logits and the token states."""
        features, states = self._session.run(["features", "states"], {"ids": np.array([ids], np.int64)})
        return (features[0].astype(np.float64) - self.feature_mean) @ self.weights, states[0]
