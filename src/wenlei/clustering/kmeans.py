"""Spherical k-means."""

import numpy as np

from wenlei.clustering.linalg import encode_one_hot, normalise_rows

MAX_ITERATIONS = 30
SEED_CANDIDATES = 8


def run_kmeans(points: np.ndarray, count: int, restarts: int, random: np.random.Generator) -> np.ndarray:
    """Assign the unit vectors `points` to `count` non-empty clusters. Keep the best of `restarts` runs."""
    results = [_iterate(points, _choose_centres(points, count, random)) for _restart in range(restarts)]
    return max(results, key=lambda result: result[0])[1]


def _choose_centres(points: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Greedy k-means++."""
    rows, distances = [], np.full(len(points), 2.0)
    for _centre in range(count):
        candidates = random.choice(len(points), SEED_CANDIDATES, p=distances / distances.sum())
        trials = np.clip(1 - points[candidates] @ points.T, 1e-9, distances)
        best = trials.sum(axis=1).argmin()
        rows.append(candidates[best])
        distances = trials[best]
    return points[rows]


def _iterate(points: np.ndarray, centres: np.ndarray) -> tuple[float, np.ndarray]:
    """Run Lloyd's algorithm, and return the sum of the cosines to the centres, and the assignments."""
    assignments = np.full(len(points), -1)
    for _iteration in range(MAX_ITERATIONS):
        cosines = points @ centres.T
        previous, assignments = assignments, cosines.argmax(axis=1)
        fits = cosines[np.arange(len(points)), assignments]
        for empty in np.flatnonzero(np.bincount(assignments, minlength=len(centres)) == 0):
            is_movable = np.bincount(assignments)[assignments] > 1
            assignments[np.where(is_movable, fits, np.inf).argmin()] = empty
        if (assignments == previous).all():
            break
        centres = normalise_rows(encode_one_hot(assignments, len(centres)).T @ points)
    return float(fits.sum()), assignments
