"""Each class's precision and recall as a function of a threshold on its probability."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from wenlei.results.predictions import Predictions, Status
from wenlei.results.table import Table
from wenlei.utils.i18n import Option, _

TABLE_THRESHOLDS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99)
OVERVIEW_THRESHOLDS = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9)  # fit an 80-column terminal
MAX_CURVE_POINTS = 100


class ThresholdScores(NamedTuple):
    threshold: float
    precision: float | None  # None if no document reaches the threshold
    recall: float
    documents: int  # the number that reach the threshold


class ClassRanking:
    """The documents ranked by one class's probability. An unreadable document reaches no threshold."""

    def __init__(self, predictions: Predictions, column: int, is_positive: np.ndarray) -> None:
        is_scored = np.isin(predictions.statuses, (Status.OK, Status.LOW_CONFIDENCE, Status.NO_LABEL))
        probabilities = predictions.probabilities[:, column]
        self.positive_count = int(is_positive.sum())
        self.probabilities = np.sort(probabilities[is_scored])
        self._positive_probabilities = np.sort(probabilities[is_scored & is_positive])
        # Descending. Recall changes only at the probability of a positive.
        self.thresholds = np.unique(self._positive_probabilities)[::-1]

    def compute_scores(self, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the precision, the recall and the number of selected documents at each of `thresholds`."""
        selected_counts, true_positives = (
            len(values) - np.searchsorted(values, thresholds)
            for values in (self.probabilities, self._positive_probabilities)
        )
        return (
            true_positives / np.maximum(selected_counts, 1),
            true_positives / max(self.positive_count, 1),
            selected_counts,
        )

    def list_scores(self, thresholds: np.ndarray) -> list[ThresholdScores]:
        columns = (values.tolist() for values in (thresholds, *self.compute_scores(thresholds)))
        return [
            ThresholdScores(threshold, precision if count else None, recall, count)
            for threshold, precision, recall, count in zip(*columns, strict=True)
        ]


class PrecisionRecall(NamedTuple):
    """One class against the rest.

    Attributes:
        average_precision: The mean, over the positives, of the precision at each one's probability.
        curve: At most 100 points of the precision-recall curve, by increasing recall.
        thresholds: The scores at each of `TABLE_THRESHOLDS`.
    """

    average_precision: float
    curve: list[ThresholdScores]
    thresholds: list[ThresholdScores]

    def to_dict(self) -> dict[str, Any]:
        return {
            "average_precision": self.average_precision,
            "curve": [point._asdict() for point in self.curve],
            "thresholds": [point._asdict() for point in self.thresholds],
        }

    def build_table(self) -> Table:
        rows = [
            [
                f"{threshold:g}",
                "-" if precision is None else f"{precision:.1%}",
                f"{recall:.1%}",
                f"{count:,}",
            ]
            for threshold, precision, recall, count in self.thresholds
        ]
        return Table([_("threshold"), _("precision"), _("recall"), _("documents")], rows)


def compute_precision_recall(predictions: Predictions, column: int, rows: np.ndarray) -> PrecisionRecall:
    """Score the class in `column`, whose positives are at the indices `rows`."""
    is_positive = np.zeros(len(predictions), bool)
    is_positive[rows] = True
    ranking = ClassRanking(predictions, column, is_positive)
    precision, recall, _counts = ranking.compute_scores(ranking.thresholds)
    indices = np.linspace(0, len(recall) - 1, min(len(recall), MAX_CURVE_POINTS)).round().astype(int)
    return PrecisionRecall(
        float(precision @ np.diff(recall, prepend=0)),
        ranking.list_scores(ranking.thresholds[indices]),
        ranking.list_scores(np.array(TABLE_THRESHOLDS)),
    )


def build_threshold_overview(by_class: Mapping[str, PrecisionRecall]) -> Table:
    """Return a row for each class, with its average precision and its scores at `OVERVIEW_THRESHOLDS`."""

    def format_cell(point: ThresholdScores) -> str:
        return "-" if point.precision is None else f"{100 * point.precision:.0f}/{100 * point.recall:.0f}"

    rows = [
        [
            label,
            f"{scores.average_precision:.2%}",
            *(format_cell(point) for point in scores.thresholds if point.threshold in OVERVIEW_THRESHOLDS),
        ]
        for label, scores in by_class.items()
    ]
    return Table(
        [_("class"), _("average precision"), *(f"{threshold:g}" for threshold in OVERVIEW_THRESHOLDS)],
        rows,
        _("Precision/recall in per cent, by {option}", option=Option("threshold")),
    )
