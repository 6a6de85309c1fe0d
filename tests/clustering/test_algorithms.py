"""The numerical parts of clustering, against dense reference computations."""

import numpy as np
import pytest

from wenlei.clustering.features import FeatureExtractor
from wenlei.clustering.graph import SHORT_LSA_WEIGHTS, build_neighbour_graph
from wenlei.clustering.kmeans import run_kmeans
from wenlei.clustering.linalg import SparseMatrix, compute_right_singular_vectors, compute_spectral_embedding
from wenlei.text.characters import build_character_pairs
from wenlei.text.documents import TextPreprocessor


def to_sparse(dense):
    rows, columns = np.nonzero(dense)
    return SparseMatrix.from_coordinates(rows, columns, dense[rows, columns], dense.shape)


def to_dense(matrix):
    return matrix @ np.eye(matrix.column_count)


def compute_subspace_cosine(first, second):
    return np.linalg.svd(first.T @ second, compute_uv=False).min()


def test_singular_vectors_match_dense_svd():
    random = np.random.default_rng(0)
    dense = random.normal(size=(80, 4)) @ random.normal(size=(4, 50)) + 0.1 * random.normal(size=(80, 50))
    actual = compute_right_singular_vectors(to_sparse(dense), 4, random)
    assert compute_subspace_cosine(actual, np.linalg.svd(dense)[2][:4].T) > 0.999


@pytest.mark.parametrize("size", [9, 300])
def test_spectral_embedding_matches_dense_eigenvectors(size):
    random, blocks = np.random.default_rng(0), np.arange(size) % 3
    edges = random.random((size, size)) < np.where(blocks[:, None] == blocks, 0.7, 0.05)
    adjacency = edges.astype(float) + edges.T
    degrees = adjacency.sum(axis=1)
    expected = np.linalg.eigh(adjacency / np.sqrt(np.outer(degrees, degrees)))[1][:, -3:-1]
    assert (
        compute_subspace_cosine(compute_spectral_embedding(to_sparse(adjacency), 2, random)[1], expected)
        > 0.999
    )


def test_neighbour_graph_links_the_most_similar_documents(demo_corpus):
    documents = TextPreprocessor(build_character_pairs(), []).preprocess(demo_corpus.texts)
    features = FeatureExtractor.fit(documents, None, np.random.default_rng(0), 1).transform(documents)
    tfidf, adjacency = to_dense(features.tfidf), to_dense(build_neighbour_graph(features, 1.0, 2))
    assert (adjacency == adjacency.T).all() and not adjacency.diagonal().any()
    for weight in SHORT_LSA_WEIGHTS:
        similarities = tfidf @ tfidf.T + weight * features.lsa @ features.lsa.T
        np.fill_diagonal(similarities, 0)
        assert adjacency[documents.rows, similarities.argmax(axis=1)].all()


def test_kmeans_fills_every_cluster_when_points_coincide():
    points = np.repeat(np.eye(2, dtype=np.float32), 5, axis=0)
    assert set(run_kmeans(points, 4, 1, np.random.default_rng(0))) == {0, 1, 2, 3}
