"""Detection of new topics: regions of the neighbour graph in which a model covers few documents.

Any feed has documents that a model is unsure about, but they are scattered among documents that it knows. Those of a
new topic are each other's neighbours, so their novelty scores survive diffusion over the graph.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wenlei.clustering.graph import find_components, find_neighbours
from wenlei.clustering.linalg import SparseMatrix, compute_spectral_embedding
from wenlei.clustering.partition import partition_graph
from wenlei.clustering.sample import Sample
from wenlei.clustering.summaries import UNASSIGNED, Membership

# The thresholds below were calibrated for samples of up to this size.
MAX_SAMPLE_DOCUMENTS = 2_000
MAX_TEXT_CHARACTERS = 500
# Of low confidence, a low OOD score, the OOV rate and recurring unknown terms. The sum has a variance of about 1.
SIGNAL_WEIGHTS = np.array([0.3, 0.3, 0.35, 0.55])
MAX_SIGNAL = 3  # standard deviations
DIFFUSION_STEPS, DIFFUSION_RATE = 5, 0.9
LEVELS = (0.22, 0.27, 0.35, 0.45, 0.65, 0.9, 1.3)  # of the diffused score, at which groups are searched for
MIN_INSIDE_EDGE_SHARE = 0.2  # of each member's edges
MIN_CORE_SHARE = 0.6  # of a group, which must remain at the next level
MIN_GROUP_SIZE, MIN_MEAN_SCORE, MIN_MEMBER_SCORE = 12, 1.45, 0.6
MIN_OUTLIER_SHARE = 0.28  # against 5-8% in the validation data
MIN_TERM_DOCUMENTS, MIN_UNKNOWN_TERM_RATIO = 3, 20
MIN_SPLIT_EIGENVALUE, MIN_MEAN_TOPIC_SIZE, MAX_TOPICS = 0.9, 30, 20  # for splitting one group


class Coverage(NamedTuple):
    """How well a model covers each document. Scores are in standard deviations from the validation mean."""

    uncertainties: np.ndarray
    oov_scores: np.ndarray
    ood_scores: np.ndarray  # on any scale; higher is further from every class
    outliers: (
        np.ndarray
    )  # [documents, 2]: beyond the validation thresholds for confidence and for the OOV rate


class ModelProbe(NamedTuple):
    """What detection needs from a model."""

    measure_coverage: Callable[[np.ndarray], Coverage]  # takes rows of the pool
    find_unknown_terms: Callable[[np.ndarray], np.ndarray] | None  # takes n-gram keys; None without n-grams
    training_document_count: int


@dataclass(frozen=True)
class NewTopicDetector:
    sample: Sample
    model: ModelProbe

    def assign_topics(
        self, count: int | None, random: np.random.Generator, advance: Callable[[int], None]
    ) -> Membership:
        """Assign the documents of significant groups to at most `count` topics, or to an automatic number."""
        sample, membership = self.sample, Membership.create_empty(self.sample.pool)
        groups = self._find_groups() if len(sample) >= MIN_GROUP_SIZE else []
        if not groups:
            return membership
        topics = np.full(len(sample), UNASSIGNED)
        for group in [np.concatenate(groups)] if count else groups:
            graph = sample.graph.take_square(group)
            topic_count = min(count, len(group)) if count else _count_topics(graph, random)
            topics[group] = topics.max() + 1 + partition_graph(graph, topic_count, random)
        membership.assignments[sample.rows] = topics
        membership.typicalities[sample.rows] = self._compute_edge_shares(topics != UNASSIGNED)
        for rows, features in sample.iter_other_features(advance):
            neighbours = find_neighbours(
                features, sample.features, sample.extractor.shortness, sample.pool.threads
            )
            votes = np.where(neighbours >= 0, topics[neighbours], UNASSIGNED)
            near = np.flatnonzero((votes != UNASSIGNED).mean(axis=1) >= MIN_INSIDE_EDGE_SHARE)
            if len(near):
                signals = self._stack_signals(
                    self.model.measure_coverage(rows[near]), features.take(near).tfidf
                )
                for index in near[self._compute_scores(signals) > MIN_MEMBER_SCORE]:
                    membership.assignments[rows[index]] = np.bincount(votes[index] + 1)[1:].argmax()
        return membership

    def _find_groups(self) -> list[np.ndarray]:
        """Return the significant groups, each at the lowest level at which it is stable.

        At too low a level, a group percolates into the unrelated uncertain documents around it. Most of it is then
        missing at the next level.
        """
        diffused = self._scores
        for _step in range(DIFFUSION_STEPS):
            diffused = (
                DIFFUSION_RATE * self._compute_edge_shares(diffused) + (1 - DIFFUSION_RATE) * self._scores
            )
        levels = [
            list(filter(self._is_significant, self._iter_regions(diffused > level))) for level in LEVELS
        ]
        groups, is_taken = [], np.zeros(len(self.sample), bool)
        for regions, next_regions in zip(levels, [*levels[1:], []], strict=True):
            for region in regions:
                core_size = sum(int(np.isin(core, region).sum()) for core in next_regions)
                if not is_taken[region].any() and not 0 < core_size < MIN_CORE_SHARE * len(region):
                    is_taken[region] = True
                    groups.append(region[self._scores[region] > MIN_MEMBER_SCORE])
        return groups

    def _iter_regions(self, selected: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the connected components of the `selected` documents, without those that are loosely attached."""
        while (is_loose := selected & (self._compute_edge_shares(selected) < MIN_INSIDE_EDGE_SHARE)).any():
            selected = selected & ~is_loose
        rows = np.flatnonzero(selected)
        components = find_components(self.sample.graph.take_square(rows))
        for component in np.flatnonzero(np.bincount(components) >= MIN_GROUP_SIZE):
            yield rows[components == component]

    def _is_significant(self, group: np.ndarray) -> bool:
        return bool(
            self._scores[group].mean() >= MIN_MEAN_SCORE
            and self._coverage.outliers[group].mean(axis=0).max() >= MIN_OUTLIER_SHARE
            and (self.model.find_unknown_terms is None or self._has_new_vocabulary(group))
        )

    def _has_new_vocabulary(self, group: np.ndarray) -> bool:
        """Distinguish a new topic from a difficult one, whose recurring terms training would have seen.

        If the sample and the training data have one distribution, all m documents that contain a term fall in the
        sample with probability `sample_share ** m`.
        """
        frequencies, tfidf = self._term_frequencies, self.sample.features.take(group).tfidf
        inside = np.bincount(tfidf.columns, minlength=len(frequencies))
        is_specific = (inside >= MIN_TERM_DOCUMENTS) & (2 * inside >= frequencies)
        sample_share = len(self.sample) / (len(self.sample) + self.model.training_document_count)
        expected_count = (sample_share ** frequencies[is_specific]).sum()
        return bool(self._is_unknown_term[is_specific].sum() > MIN_UNKNOWN_TERM_RATIO * expected_count)

    def _compute_edge_shares(self, values: np.ndarray) -> np.ndarray:
        """Return the mean of `values` over each document's edges."""
        graph = self.sample.graph
        return (graph @ values[:, None])[:, 0] / np.maximum(graph.row_sums, 1)

    def _stack_signals(self, coverage: Coverage, tfidf: SparseMatrix) -> np.ndarray:
        recurrences = (self._is_unknown_term * (self._term_frequencies - 1))[tfidf.columns]
        recurrence_sums = np.bincount(tfidf.rows.row_indices, recurrences, len(tfidf))
        columns = coverage.uncertainties, coverage.ood_scores, coverage.oov_scores, np.log1p(recurrence_sums)
        return np.stack(columns, axis=1)

    def _compute_scores(self, signals: np.ndarray) -> np.ndarray:
        """The OOD score and the recurrences have no validation statistics, so they are standardised on the sample."""
        is_raw = np.array([False, True, False, True])
        standardised = (signals - self._signals.mean(axis=0)) / (self._signals.std(axis=0) + 1e-9)
        return np.clip(np.where(is_raw, standardised, signals), -MAX_SIGNAL, MAX_SIGNAL) @ SIGNAL_WEIGHTS

    @cached_property
    def _coverage(self) -> Coverage:
        return self.model.measure_coverage(self.sample.rows)

    @cached_property
    def _signals(self) -> np.ndarray:
        return self._stack_signals(self._coverage, self.sample.features.tfidf)

    @cached_property
    def _scores(self) -> np.ndarray:
        return self._compute_scores(self._signals)

    @cached_property
    def _term_frequencies(self) -> np.ndarray:
        tfidf = self.sample.features.tfidf
        return np.bincount(tfidf.columns, minlength=tfidf.column_count)

    @cached_property
    def _is_unknown_term(self) -> np.ndarray:
        keys, find_unknown_terms = self.sample.extractor.tfidf.keys, self.model.find_unknown_terms
        return find_unknown_terms(keys) if find_unknown_terms else np.zeros(len(keys), bool)


def _count_topics(graph: SparseMatrix, random: np.random.Generator) -> int:
    """Each eigenvalue near 1 indicates one more part that is only weakly connected to the others."""
    max_splits = min(len(graph) // MIN_MEAN_TOPIC_SIZE, MAX_TOPICS) - 1
    if max_splits < 1:
        return 1
    return 1 + int((compute_spectral_embedding(graph, max_splits, random)[0] > MIN_SPLIT_EIGENVALUE).sum())
