"""The nearest-neighbour graph of a set of documents."""

import math

import numpy as np

from wenlei.clustering.features import Features
from wenlei.clustering.linalg import SparseMatrix
from wenlei.utils.kernels import kernel
from wenlei.utils.threads import thread_map

MIN_NEIGHBOURS, MAX_NEIGHBOURS = 3, 15
BLOCK_ROWS = 256  # of the similarity matrix, per task
# What the dense cosines add to the TF-IDF cosine, in each of the two neighbour searches.
SHORT_LSA_WEIGHTS, LONG_LSA_WEIGHTS = np.array([0.0, 0.3]), np.array([0.3, 2.0])
WORD_VECTOR_WEIGHTS = np.array([0.5, 1.5])


def build_neighbour_graph(features: Features, shortness: float, threads: int) -> SparseMatrix:
    """Return the symmetric adjacency matrix of the edges that `find_neighbours` finds."""
    neighbours, size = find_neighbours(features, features, shortness, threads), len(features.tfidf)
    sources, targets = np.nonzero(neighbours >= 0)[0], neighbours[neighbours >= 0]
    return SparseMatrix.from_coordinates(
        np.append(sources, targets), np.append(targets, sources), np.ones(2 * len(sources)), (size, size)
    )


def find_neighbours(queries: Features, candidates: Features, shortness: float, threads: int) -> np.ndarray:
    """Return the results of two k-nearest-neighbour searches for each query, in one row that is padded with -1.

    One relies mostly on shared terms, which are precise, and the other on the dense features, which generalise.
    If `queries` is `candidates`, no document is its own neighbour.
    """
    tfidf, index = queries.tfidf.rows, candidates.tfidf.transposed.rows
    neighbour_count = min(max(math.isqrt(len(candidates.tfidf)) // 2, MIN_NEIGHBOURS), MAX_NEIGHBOURS)
    lsa_weights = shortness * SHORT_LSA_WEIGHTS + (1 - shortness) * LONG_LSA_WEIGHTS
    weights = np.stack([lsa_weights, shortness * WORD_VECTOR_WEIGHTS], axis=1).astype(np.float32)
    neighbours = np.full((len(tfidf), len(weights), neighbour_count), -1, np.int32)

    def search_block(start: int) -> None:
        block = slice(start, start + BLOCK_ROWS)
        lsa = queries.lsa[block] @ candidates.lsa.T
        vectors = queries.word_vectors[block] @ candidates.word_vectors.T
        sparse, scores = np.zeros_like(lsa), np.zeros(neighbours[block].shape, np.float32)
        _add_dot_products(tfidf.values, tfidf.offsets[start:], index.values, index.offsets, sparse)
        if queries is candidates:
            np.fill_diagonal(sparse[:, block], -np.inf)
        _select_nearest(sparse, lsa, vectors, weights, scores, neighbours[block])

    list(thread_map(search_block, range(0, len(tfidf), BLOCK_ROWS), threads))
    return neighbours.reshape(len(tfidf), len(weights) * neighbour_count)


def find_components(graph: SparseMatrix) -> np.ndarray:
    """Return the lowest node of each node's connected component."""
    components, sources = np.arange(len(graph)), graph.rows.row_indices
    while (components[sources] != components[graph.columns]).any():
        np.minimum.at(components, sources, components[graph.columns])
        components = components[components]
    return components


def compute_modularity(graph: SparseMatrix, assignments: np.ndarray, resolution: float = 1.0) -> float:
    """Return the fraction of edges inside clusters, minus `resolution` times its expectation in a random graph."""
    edge_count = max(len(graph.columns), 1)
    inside_count = (assignments[graph.rows.row_indices] == assignments[graph.columns]).sum()
    expected_share = ((np.bincount(assignments, graph.row_sums) / edge_count) ** 2).sum()
    return float(inside_count / edge_count - resolution * expected_share)


@kernel
def _add_dot_products(
    entries: np.ndarray,
    offsets: np.ndarray,
    postings: np.ndarray,
    term_offsets: np.ndarray,
    products: np.ndarray,
) -> None:
    """Multiply the first `len(products)` sparse rows by every document, through the inverted index `postings`."""
    for row in range(len(products)):
        sums = products[row]
        for entry in entries[offsets[row] : offsets[row + 1]]:
            for posting in postings[term_offsets[entry.term] : term_offsets[entry.term + 1]]:
                sums[np.uint64(posting.term)] += entry.value * posting.value


@kernel
def _select_nearest(
    sparse: np.ndarray,
    lsa: np.ndarray,
    vectors: np.ndarray,
    weights: np.ndarray,
    scores: np.ndarray,
    neighbours: np.ndarray,
) -> None:
    """Insertion-sort the documents with a positive similarity into `scores` and `neighbours`."""
    last = scores.shape[2] - 1
    for row in range(len(sparse)):
        for search in range(len(weights)):
            best_scores, best_columns = scores[row, search], neighbours[row, search]
            lsa_weight, vector_weight, floor = weights[search, 0], weights[search, 1], np.float32(0)
            for column in range(sparse.shape[1]):
                score = (
                    sparse[row, column] + lsa_weight * lsa[row, column] + vector_weight * vectors[row, column]
                )
                if score > floor:
                    rank = last
                    while rank and best_scores[rank - 1] < score:
                        best_scores[rank], best_columns[rank] = best_scores[rank - 1], best_columns[rank - 1]
                        rank -= 1
                    best_scores[rank], best_columns[rank] = score, column
                    floor = best_scores[last]
