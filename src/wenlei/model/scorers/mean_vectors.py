"""The baselines that represent a document as the mean of its word vectors: `svm`, `nb` and `knn`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wenlei.model.scorers.base import Scorer, ScorerOutput, ScorerSize
from wenlei.model.scorers.network import measure_embedding_size
from wenlei.model.scorers.quantisation import QuantisedMatrix
from wenlei.text.documents import Documents
from wenlei.text.vocabulary import Vocabulary
from wenlei.utils.arrays import split_by_size, validate_array
from wenlei.utils.kernels import kernel

MAX_BATCH_SIMILARITIES = 2**22


@dataclass
class MeanVectors:
    vocabulary: Vocabulary
    embeddings: QuantisedMatrix

    def __post_init__(self) -> None:
        self.embeddings.validate_shape(len(self.vocabulary))

    @property
    def dimension(self) -> int:
        return self.embeddings.values.shape[1]

    @cached_property
    def _embedding_table(self) -> np.ndarray:
        return self.embeddings.dequantise()

    def transform(self, documents: Documents) -> tuple[np.ndarray, np.ndarray]:
        tokens, _, evidence = self.vocabulary.encode(documents)
        return _compute_means(tokens.values[:, 0], tokens.offsets, self._embedding_table), evidence


@dataclass
class MeanVectorScorer(Scorer):
    features: MeanVectors

    def measure_size(self) -> ScorerSize:
        return measure_embedding_size(self.features.vocabulary, self.features.embeddings)


@dataclass
class QuadraticScorer(MeanVectorScorer):
    """Linear in the vector and its squares: Gaussian naive Bayes, or an SVM with zero weights on the squares."""

    weights: np.ndarray  # [2 × dimension, classes]
    bias: np.ndarray

    def __post_init__(self) -> None:
        validate_array("weights", self.weights, np.floating, 2 * self.features.dimension, len(self.bias))

    def score(self, documents: Documents) -> ScorerOutput:
        vectors, evidence = self.features.transform(documents)
        return ScorerOutput(np.hstack([vectors, vectors**2]) @ self.weights, evidence)


@dataclass
class NeighbourScorer(MeanVectorScorer):
    """The log of the votes of the training documents that are nearest by cosine similarity."""

    examples: np.ndarray  # unit vectors
    targets: QuantisedMatrix
    neighbours: int
    multi_label: bool
    bias: np.ndarray

    def __post_init__(self) -> None:
        validate_array("examples", self.examples, np.floating, None, self.features.dimension)
        self.targets.validate_shape(len(self.examples), len(self.bias))

    @cached_property
    def _transposed_examples(self) -> np.ndarray:
        # Float64, so that rounding that depends on the batch cannot reorder the neighbours.
        return self.examples.astype(np.float64).T

    def score(self, documents: Documents) -> ScorerOutput:
        vectors, evidence = self.features.transform(documents)
        votes = np.empty((len(vectors), len(self.bias)))
        for rows in split_by_size(np.arange(len(vectors) + 1) * len(self.examples), MAX_BATCH_SIMILARITIES):
            distances = -(vectors[rows] @ self._transposed_examples).round(9)
            nearest = np.argpartition(distances, self.neighbours - 1, axis=1)[:, : self.neighbours]
            votes[rows] = (self.targets.values[nearest] * self.targets.scales[nearest, None]).mean(axis=1)
        smoothing = 0.1 / self.neighbours
        logits = np.log(votes + smoothing)
        if self.multi_label:
            logits -= np.log(np.maximum(1 - votes, 0) + smoothing)
        return ScorerOutput(logits, evidence)


@kernel
def _compute_means(rows: np.ndarray, offsets: np.ndarray, table: np.ndarray) -> np.ndarray:
    means = np.zeros((len(offsets) - 1, table.shape[1]))
    for document in range(len(means)):
        for row in rows[offsets[document] : offsets[document + 1]]:
            for index in range(table.shape[1]):
                means[document, index] += table[row, index]
        means[document] /= max(offsets[document + 1] - offsets[document], 1)
    return means
