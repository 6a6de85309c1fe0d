"""Choosing the texts that an LLM labels: first a cover of the pool, and then where a quick model is uncertain."""

from collections.abc import Container
from pathlib import Path

import numpy as np

from wenlei.clustering.kmeans import run_kmeans
from wenlei.clustering.linalg import encode_one_hot, normalise_rows
from wenlei.clustering.pipeline import MIN_DOCUMENTS, load_dictionary
from wenlei.clustering.sample import DocumentPool, Sample
from wenlei.llm.masking import MAX_TEXT_CHARACTERS
from wenlei.model.classifier import Classifier
from wenlei.text.characters import build_character_pairs
from wenlei.text.documents import TextPreprocessor
from wenlei.utils.progress import Progress

SHORTLIST_FACTOR = 4  # A round takes one text from each group of about this many uncertain ones.
MAX_CANDIDATES, MAX_COVER_CANDIDATES = 20_000, 5_000


class CandidatePool:
    """A bounded sample of the distinct texts, with dense features that measure their similarity."""

    def __init__(self, texts: list[str], vectors: Path | None, seed: int, threads: int) -> None:
        self._random = np.random.default_rng(seed)
        pool = DocumentPool.from_texts(
            texts, MAX_TEXT_CHARACTERS, TextPreprocessor(build_character_pairs(), []), threads
        )
        self.texts: list[str] = []
        if len(pool.distinct_rows) < MIN_DOCUMENTS:
            return
        dictionary = load_dictionary(vectors, pool, Progress(False))
        sample = Sample.draw(pool, MAX_CANDIDATES, dictionary, self._random)
        self.texts = [texts[row] for row in sample.rows.tolist()]
        features = sample.features
        self._points = normalise_rows(features.word_vectors if dictionary else features.lsa)

    def select_cover(self, count: int, excluded: Container[str]) -> list[str]:
        """Return the most central text of each of `count` clusters."""
        rows = self._find_available_rows(excluded)[: max(MAX_COVER_CANDIDATES, 10 * count)]
        if len(rows) <= count:
            return [self.texts[row] for row in rows]
        points = self._points[rows]
        assignments = run_kmeans(points, count, 1, self._random)
        centres = normalise_rows(encode_one_hot(assignments, count).T @ points)
        order = np.argsort(-(points * centres[assignments]).sum(axis=1), kind="stable")
        return self._select_first_of_each(rows[order], assignments[order])

    def select_uncertain(self, count: int, excluded: Container[str], model: Classifier) -> list[str]:
        """Return `count` texts with small margins, each from a different cluster of such texts."""
        rows = self._find_available_rows(excluded)
        if len(rows) <= count:
            return [self.texts[row] for row in rows]
        probabilities = model.predict_proba([self.texts[row] for row in rows])
        margins = model.artifact.classes.compute_margins(probabilities - 0.5)
        rows = rows[np.argsort(margins, kind="stable")[: SHORTLIST_FACTOR * count]]
        return self._select_first_of_each(rows, run_kmeans(self._points[rows], count, 1, self._random))

    def _find_available_rows(self, excluded: Container[str]) -> np.ndarray:
        return np.flatnonzero([text not in excluded for text in self.texts])

    def _select_first_of_each(self, rows: np.ndarray, assignments: np.ndarray) -> list[str]:
        return [self.texts[row] for row in rows[np.unique(assignments, return_index=True)[1]]]
