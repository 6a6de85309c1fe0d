"""Spectral clustering of the neighbour graph, refined by a classifier that is fitted to the clusters."""

from dataclasses import dataclass

import numpy as np

from wenlei.clustering.features import Features
from wenlei.clustering.graph import compute_modularity
from wenlei.clustering.kmeans import run_kmeans
from wenlei.clustering.linalg import SparseMatrix, compute_spectral_embedding, encode_one_hot, normalise_rows

CANDIDATE_COUNTS = (2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 18, 20, 24, 28, 32, 40)
MIN_MEAN_CLUSTER_SIZE = 5  # when the count is chosen automatically
MODULARITY_RESOLUTION = 1.5  # above 1, to favour more clusters: merging two is easier than splitting one
# An eigengap sets the count only if its clusters have this fraction of the best modularity, unlike one isolated group.
MIN_EIGENGAP, MIN_MODULARITY_RATIO = 0.1, 0.7
DIMENSIONS_PER_CLUSTER, RESTARTS = 0.9, 5
REFINEMENT_ROUNDS = 6
BAYES_SMOOTHING = 2.0  # the mass of the corpus-wide term distribution, in average clusters
COVARIANCE_SHRINKAGE, DISCRIMINANT_WEIGHT = 0.3, 0.25
VOTE_WEIGHT, VOTE_SMOOTHING = 1.5, 0.02


@dataclass(frozen=True)
class ClusterClassifier:
    """Naive Bayes on TF-IDF plus linear discriminant analysis on the dense features, with equal priors."""

    term_masses: np.ndarray  # [terms, clusters], smoothed
    dense_weights: np.ndarray
    dense_bias: np.ndarray
    shortness: float

    @classmethod
    def fit(cls, features: Features, assignments: np.ndarray, shortness: float) -> "ClusterClassifier":
        count = assignments.max() + 1
        targets = encode_one_hot(assignments, count)
        masses = features.tfidf.transposed @ targets
        masses += BAYES_SMOOTHING / count * masses.sum(axis=1, keepdims=True) + 1e-6
        dense = _select_dense_features(features, shortness)
        means = targets.T @ dense / targets.sum(axis=0)[:, None]
        residuals = dense - means[assignments]
        covariance = residuals.T @ residuals / len(dense)
        ridge = COVARIANCE_SHRINKAGE * np.trace(covariance) / max(len(covariance), 1) + 1e-6
        weights = np.linalg.solve(covariance + ridge * np.eye(len(covariance), dtype=np.float32), means.T)
        return cls(masses, weights, -0.5 * (means.T * weights).sum(axis=0), shortness)

    def compute_logits(self, features: Features) -> np.ndarray:
        discriminants = (
            _select_dense_features(features, self.shortness) @ self.dense_weights + self.dense_bias
        )
        log_likelihoods = features.tfidf @ np.log(self.term_masses / self.term_masses.sum(axis=0))
        return log_likelihoods + DISCRIMINANT_WEIGHT * discriminants

    def compute_leave_one_out_logits(self, features: Features, assignments: np.ndarray) -> np.ndarray:
        """Remove each training document's terms from its own cluster, or no document would ever move."""
        tfidf, logits = features.tfidf, self.compute_logits(features)
        rows = tfidf.rows.row_indices
        own_shares = tfidf.values / self.term_masses[tfidf.columns, assignments[rows]]
        corrections = np.bincount(rows, tfidf.values * np.log1p(-np.minimum(own_shares, 0.999)), len(tfidf))
        logits[np.arange(len(tfidf)), assignments] += corrections
        return logits


def partition_graph(graph: SparseMatrix, count: int | None, random: np.random.Generator) -> np.ndarray:
    """Assign the nodes to `count` clusters, or if it is None, to the number that the graph suggests.

    That is the number before a large eigengap, or else the one with the highest modularity.
    """
    max_count = count or max(min(len(graph) // MIN_MEAN_CLUSTER_SIZE, CANDIDATE_COUNTS[-1]), 2)
    if max_count == 1:
        return np.zeros(len(graph), np.int64)
    eigenvalues, embedding = compute_spectral_embedding(graph, max_count, random)

    def split(cluster_count: int, restarts: int) -> np.ndarray:
        points = normalise_rows(embedding[:, : _count_dimensions(cluster_count)])
        return run_kmeans(points, cluster_count, restarts, random)

    if count:
        return split(count, RESTARTS)
    partitions = {candidate: split(candidate, 1) for candidate in CANDIDATE_COUNTS if candidate <= max_count}
    gaps = -np.diff(eigenvalues)
    if gaps.max() >= MIN_EIGENGAP:
        assignments = split(int(gaps.argmax()) + 2, RESTARTS)
        best_modularity = max(compute_modularity(graph, partition) for partition in partitions.values())
        if compute_modularity(graph, assignments) >= MIN_MODULARITY_RATIO * best_modularity:
            return assignments
    count = max(partitions, key=lambda key: compute_modularity(graph, partitions[key], MODULARITY_RESOLUTION))
    return split(count, RESTARTS)


def refine_partition(
    features: Features, graph: SparseMatrix, assignments: np.ndarray, shortness: float
) -> np.ndarray:
    """Move each document to the cluster that the classifier and its neighbours prefer. No cluster becomes empty."""
    initial_sizes = np.bincount(assignments)
    for _round in range(REFINEMENT_ROUNDS):
        classifier = ClusterClassifier.fit(features, assignments, shortness)
        votes = (
            graph @ encode_one_hot(assignments, len(initial_sizes)) / np.maximum(graph.row_sums, 1)[:, None]
        )
        logits = classifier.compute_leave_one_out_logits(features, assignments)
        preferred = (logits + VOTE_WEIGHT * np.log(votes + VOTE_SMOOTHING)).argmax(axis=1)
        staying_counts = np.bincount(assignments[preferred == assignments], minlength=len(initial_sizes))
        is_collapsing = staying_counts < initial_sizes / 3
        assignments = np.where(is_collapsing[assignments], assignments, preferred)
    return assignments


def _count_dimensions(cluster_count: int) -> int:
    return min(round(DIMENSIONS_PER_CLUSTER * cluster_count), cluster_count - 1)


def _select_dense_features(features: Features, shortness: float) -> np.ndarray:
    """LSA is left out for short texts, where it is much less accurate than the terms themselves."""
    if shortness == 1:
        return features.word_vectors
    return np.hstack([features.word_vectors * shortness, features.lsa * (1 - shortness)])
