"""A sparse matrix, and the two eigensolvers that clustering needs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wenlei.text.ragged import Ragged
from wenlei.text.sparse_product import multiply
from wenlei.text.tfidf import ENTRY_DTYPE
from wenlei.utils.arrays import compute_offsets

OVERSAMPLING = 10  # extra columns in a subspace iteration, which speed up its convergence
POWER_ITERATIONS = 3
CHEBYSHEV_DEGREE, CHEBYSHEV_ITERATIONS = 8, 5


@dataclass(frozen=True)
class SparseMatrix:
    """A matrix in compressed sparse row form. Repeated entries add up."""

    rows: Ragged  # of ENTRY_DTYPE
    column_count: int

    @classmethod
    def from_coordinates(
        cls, rows: np.ndarray, columns: np.ndarray, values: np.ndarray, shape: tuple[int, int]
    ) -> "SparseMatrix":
        order, entries = np.argsort(rows, kind="stable"), np.empty(len(rows), ENTRY_DTYPE)
        entries["term"], entries["value"] = columns[order], values[order]
        return cls(Ragged(entries, compute_offsets(np.bincount(rows, minlength=shape[0]))), shape[1])

    def __len__(self) -> int:
        return len(self.rows)

    def __matmul__(self, dense: np.ndarray) -> np.ndarray:
        return multiply(self.rows, np.ascontiguousarray(dense, np.float32), np.ones(len(dense), np.float32))

    def take_square(self, indices: np.ndarray) -> "SparseMatrix":
        """Return the rows and columns `indices` of a square matrix."""
        new_indices = np.full(len(self), -1)
        new_indices[indices] = np.arange(len(indices))
        rows = self.rows.take(indices)
        rows.values["term"] = new_indices[rows.values["term"]]
        return SparseMatrix(rows.select_values(np.flatnonzero(rows.values["term"] >= 0)), len(indices))

    @property
    def columns(self) -> np.ndarray:
        return self.rows.values["term"]

    @property
    def values(self) -> np.ndarray:
        return self.rows.values["value"]

    @cached_property
    def row_sums(self) -> np.ndarray:
        return np.bincount(self.rows.row_indices, self.values, len(self)).astype(np.float32)

    @cached_property
    def transposed(self) -> "SparseMatrix":
        shape = self.column_count, len(self)
        return SparseMatrix.from_coordinates(self.columns, self.rows.row_indices, self.values, shape)


def normalise_rows(matrix: np.ndarray) -> np.ndarray:
    return matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-9)


def encode_one_hot(indices: np.ndarray, count: int) -> np.ndarray:
    encoded = np.zeros((len(indices), count), np.float32)
    encoded[np.arange(len(indices)), indices] = 1
    return encoded


def compute_right_singular_vectors(
    matrix: SparseMatrix, count: int, random: np.random.Generator
) -> np.ndarray:
    """Return up to `count` leading right singular vectors as columns, by randomised subspace iteration."""
    basis = random.standard_normal((len(matrix), min(count + OVERSAMPLING, len(matrix))), np.float32)
    for _iteration in range(POWER_ITERATIONS):
        basis = _orthonormalise(matrix @ (matrix.transposed @ basis))
    return _orthonormalise(matrix.transposed @ basis)[:, :count]


def compute_spectral_embedding(
    graph: SparseMatrix, count: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return up to `count` leading eigenvalues and eigenvectors of the normalised adjacency, except the trivial one.

    The leading eigenvalues are close together, so plain subspace iteration would be slow. A Chebyshev polynomial
    damps the rest of the spectrum instead.
    """
    root_degrees = np.sqrt(np.maximum(graph.row_sums, 1e-6))[:, None]
    trivial = root_degrees / np.linalg.norm(root_degrees)

    def apply_adjacency(vectors: np.ndarray) -> np.ndarray:
        # Subtracting twice moves the trivial eigenvalue from 1 to -1.
        return graph @ (vectors / root_degrees) / root_degrees - 2 * trivial * (trivial.T @ vectors)

    basis = random.standard_normal((len(graph), min(count + OVERSAMPLING, len(graph))), np.float32)
    cutoff = 0.5  # eigenvalues from -1 to this are damped
    for _iteration in range(CHEBYSHEV_ITERATIONS):
        if basis.shape[1] < len(graph):
            centre, radius = (cutoff - 1) / 2, (cutoff + 1) / 2
            previous, basis = basis, (apply_adjacency(basis) - centre * basis) / radius
            for _degree in range(CHEBYSHEV_DEGREE - 1):
                previous, basis = basis, 2 * (apply_adjacency(basis) - centre * basis) / radius - previous
        basis = np.linalg.qr(basis)[0]
        eigenvalues, rotation = np.linalg.eigh(basis.T @ apply_adjacency(basis))
        basis, cutoff = basis @ rotation[:, ::-1], float(np.clip(eigenvalues[0], 0.2, 0.95))
    return eigenvalues[::-1][:count], basis[:, :count]


def _orthonormalise(vectors: np.ndarray) -> np.ndarray:
    """Return the left singular vectors of a tall matrix, largest first, without those of its null space."""
    variances, rotation = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))
    kept = np.flatnonzero(variances > variances[-1] * 1e-6)[::-1]
    return vectors @ (rotation[:, kept] / np.sqrt(variances[kept])).astype(np.float32)
