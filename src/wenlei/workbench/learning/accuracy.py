"""Accuracy estimates from the random checks alone, since the other labelled documents were chosen for being hard."""

import math
from collections import Counter
from typing import Any, Literal, NamedTuple

import numpy as np

from wenlei.workbench.storage.state import ImportedFile, State

MIN_CHECKS = 5
# A check is recent if its model had this fraction of the current labels. Older ones understate the accuracy.
MIN_LABEL_FRACTION = 0.5
CURVE_POINTS = 24
_Z_TWO_SIDED_95, _Z_ONE_SIDED_90 = 1.959964, 1.281552
ACCURACY_TOLERANCE = 0.03  # A promised accuracy is at most this far above the checks' lower confidence bound.
# A check represents a file until bulk actions or other files' labels change its population by this fraction.
POPULATION_TOLERANCE = 0.03
MIN_CLASS_LABELS, GOOD_RECALL = 10, 0.8


class AccuracyEstimate(NamedTuple):
    right: int
    checks: int
    accuracy: float
    low: float
    high: float

    @classmethod
    def from_outcomes(cls, outcomes: np.ndarray) -> "AccuracyEstimate":
        correct, count = int(outcomes.sum()), len(outcomes)
        low, high = compute_wilson_interval(correct, count, _Z_TWO_SIDED_95)
        return cls(correct, count, correct / count, max(float(low), 0.0), min(float(high), 1.0))


class Automation(NamedTuple):
    coverage: float  # The fraction of a file's unlabelled documents, most confident first.
    evidence: AccuracyEstimate

    def compute_min_confidence(self, confidences: np.ndarray) -> float:
        """Return the threshold that covers this fraction of `confidences`, rounded up for a command line."""
        return min(math.ceil(float(np.quantile(confidences, 1 - self.coverage)) * 1e4) / 1e4, 1.0)


class ClassStatistics(NamedTuple):
    id: int
    label_count: int
    recall: AccuracyEstimate | None  # On the recent checks that are labelled with this class.

    @property
    def verdict(self) -> Literal["missing", "confused", "few", "unknown", "good"]:
        if not self.label_count:
            return "missing"
        if self.label_count < MIN_CLASS_LABELS:
            return "few"
        if not self.recall or self.recall.checks < MIN_CHECKS:
            return "unknown"
        if self.recall.accuracy >= GOOD_RECALL:
            return "good"
        return "confused" if self.recall.high < GOOD_RECALL else "unknown"


def compute_wilson_interval(correct: Any, count: Any, z: float) -> tuple[Any, Any]:
    centre = (correct + z**2 / 2) / (count + z**2)
    radius = z * np.sqrt(correct * (count - correct) / count + z**2 / 4) / (count + z**2)
    return centre - radius, centre + radius


class CheckStatistics:
    def __init__(self, state: State) -> None:
        documents = [document for document in state.checks if document in state.answers]
        self._state, self._checks = state, [state.checks[document] for document in documents]
        self._labels = [state.answers[document] for document in documents]
        self._predictions = [state.taxonomy.resolve_ids(check.predicted) for check in self._checks]
        self._correct = np.array(list(map(tuple.__eq__, self._labels, self._predictions)), bool)
        self._training_sizes = np.array([check.training_size for check in self._checks])
        self._is_recent = self._training_sizes >= MIN_LABEL_FRACTION * len(state.answers)

    def estimate_accuracy(self) -> AccuracyEstimate | None:
        return self._estimate_subset(self._is_recent)

    def estimate_llm_accuracy(self) -> AccuracyEstimate | None:
        outcomes = np.array(self._state.audit_outcomes)
        return AccuracyEstimate.from_outcomes(outcomes) if len(outcomes) >= MIN_CHECKS else None

    def compute_learning_curve(self) -> list[tuple[int, AccuracyEstimate]]:
        """Return the estimate as it was at evenly spaced label counts."""
        label_count, sizes = len(self._state.answers), self._training_sizes
        counts = np.unique(np.linspace(0, label_count, CURVE_POINTS).round().astype(int)).tolist()
        points = [
            (count, self._estimate_subset((sizes >= MIN_LABEL_FRACTION * count) & (sizes < count)))
            for count in counts[:-1]
        ]
        points.append((label_count, self.estimate_accuracy()))
        return [(count, estimate) for count, estimate in points if estimate]

    def find_automation(self, file: ImportedFile, accuracy: float) -> Automation | None:
        """Return the largest part of `file` on which the checks that represent it support `accuracy`."""
        ranks, correct = self._get_representative_checks(file)
        counts, correct_counts = np.arange(1, len(correct) + 1), correct.cumsum()
        lower_bounds = compute_wilson_interval(correct_counts, counts, _Z_ONE_SIDED_90)[0]
        # The smoothing offsets the bias of taking the best of many prefixes.
        is_supported = ((correct_counts + 1) / (counts + 3) >= accuracy) & (
            lower_bounds >= accuracy - ACCURACY_TOLERANCE
        )
        count = int(counts[is_supported].max(initial=0))
        if count < MIN_CHECKS:
            return None
        return Automation(float(ranks[count - 1]), AccuracyEstimate.from_outcomes(correct[:count]))

    def find_unrepresented_files(self) -> list[ImportedFile]:
        """Return the files whose waiting documents the estimate says nothing about."""
        return [
            file
            for file in self._state.pool.files.values()
            if self._state.pending[file.documents].any()
            and len(self._get_representative_checks(file)[0]) < MIN_CHECKS
        ]

    def compute_class_statistics(self) -> list[ClassStatistics]:
        state, outcomes = self._state, dict[int, list[bool]]()
        for index in np.flatnonzero(self._is_recent).tolist():
            for class_id in self._labels[index]:
                outcomes.setdefault(class_id, []).append(class_id in self._predictions[index])
        recalls = {key: AccuracyEstimate.from_outcomes(np.array(values)) for key, values in outcomes.items()}
        return [
            ClassStatistics(class_id, state.class_counts[class_id], recalls.get(class_id))
            for class_id in state.taxonomy.classes
            if state.class_counts[class_id] or class_id not in state.taxonomy.parents
        ]

    def count_confusions(self) -> Counter[tuple[int, int]]:
        """Count the recent checks by (labelled class, predicted class), where those differ."""
        return Counter(
            (labelled_id, predicted_id)
            for index in np.flatnonzero(self._is_recent).tolist()
            for labelled_id in set(self._labels[index]) - set(self._predictions[index])
            for predicted_id in set(self._predictions[index]) - set(self._labels[index])
        )

    def _get_representative_checks(self, file: ImportedFile) -> tuple[np.ndarray, np.ndarray]:
        """Return the ranks and outcomes of the checks drawn from `file`'s current population, in rank order."""
        size = len(self._state.get_population(file))
        ranks = {
            index: sample.rank
            for index, check in enumerate(self._checks)
            if (sample := check.samples.get(file.id))
            and abs(sample.population_size - size) <= POPULATION_TOLERANCE * size
        }
        indices = sorted(ranks, key=ranks.__getitem__)
        return np.array([ranks[index] for index in indices]), self._correct[indices]

    def _estimate_subset(self, mask: np.ndarray) -> AccuracyEstimate | None:
        return AccuracyEstimate.from_outcomes(self._correct[mask]) if mask.sum() >= MIN_CHECKS else None
