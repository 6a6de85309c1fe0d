"""Metrics of an ordinal model. A document without a value is scored with the mean of the training labels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np

from wenlei.corpus.scale import Scale, parse_values
from wenlei.results.evaluation import Evaluation, evaluate_predictions
from wenlei.results.periods import format_period
from wenlei.results.predictions import Predictions
from wenlei.results.table import Table
from wenlei.utils.i18n import Option, _

VALUE_METRICS = ("mae", "rmse", "rank_correlation")


class FilterScores(NamedTuple):
    """How well `min_value` finds the documents whose true value is at least `true_minimum`."""

    true_minimum: float
    min_value: float
    precision: float
    recall: float
    f1: float


class PeriodErrors(NamedTuple):
    period: str | None  # None for the documents with no time.
    documents: int
    mae: float
    rmse: float
    rank_correlation: float


@dataclass(frozen=True, repr=False, kw_only=True)
class OrdinalEvaluation(Evaluation):
    """An `Evaluation` of values. Its class metrics treat each true value as the nearest point of `scale`.

    Attributes:
        mae: The mean absolute error.
        rmse: The root mean squared error.
        rank_correlation: Spearman's correlation, or 0 if either side is constant.
        filters: For each point of the scale but the lowest, the `min_value` with the best F1 on these documents.
        period_errors: The three metrics by period. Empty if the documents have no times.
        scale: The model's scale.
        true_values: Each document's label, as a number.
        predicted_values: Each document's expected value.
    """

    mae: float
    rmse: float
    rank_correlation: float
    filters: list[FilterScores]
    period_errors: Sequence[PeriodErrors] = ()
    scale: Scale
    true_values: np.ndarray
    predicted_values: np.ndarray

    @property
    def errors(self) -> np.ndarray:
        return self.predicted_values - self.true_values

    def get_main_metrics(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in VALUE_METRICS}

    def to_dict(self) -> dict[str, Any]:
        """Return the metrics as JSON-compatible values. A continuous scale has no class metrics."""
        fields = {"documents": self.documents, "abstentions": self.abstentions, **self.get_main_metrics()}
        if not self.scale.is_continuous:
            fields |= super().to_dict()
            for name in ("period_errors", "scale", "true_values", "predicted_values"):
                del fields[name]
        return fields | {
            "filters": [row._asdict() for row in self.filters],
            "periods": [row._asdict() for row in self.period_errors],
        }

    @property
    def summary_message(self) -> str:
        return _(
            "{documents:,} documents: MAE {mae:.3f}, RMSE {rmse:.3f}, rank correlation {rank_correlation:.3f}",
            documents=self.documents,
            **self.get_main_metrics(),
        )

    def build_value_table(self) -> Table:
        groups = self.scale.encode_values(self.true_values).argmax(axis=1)
        rows = []
        for mask in (groups == group for group in np.unique(groups)):
            low, high = self.true_values[mask].min(), self.true_values[mask].max()
            means = self.predicted_values[mask].mean(), np.abs(self.errors[mask]).mean()
            name = f"{low:g}" if low == high else f"{low:g} ~ {high:g}"
            rows.append([name, *(f"{mean:.3f}" for mean in means), f"{mask.sum():,}"])
        return Table([_("true value"), _("mean predicted value"), "MAE", _("documents")], rows)

    def build_period_table(self) -> Table:
        rows = [
            [format_period(row.period), f"{row.documents:,}", *(f"{score:.3f}" for score in row[2:])]
            for row in self.period_errors
        ]
        return Table([_("period"), _("documents"), "MAE", "RMSE", _("rank correlation")], rows)

    def build_filter_table(self) -> Table:
        rows = [
            [f"≥ {row.true_minimum:g}", f"{row.min_value:g}", *(f"{score:.2%}" for score in row[2:])]
            for row in self.filters
        ]
        option = _("{option}", option=Option("min_value"))
        return Table([_("true value"), option, _("precision"), _("recall"), "F1"], rows)

    def to_tables(self) -> list[Table]:
        tables = [self.build_period_table(), self.build_value_table(), self.build_filter_table()]
        tables += [] if self.scale.is_continuous else [self.build_confusion_table()]
        return [table for table in tables if table.rows]


def score_predictions(predictions: Predictions, true_labels: Sequence[Sequence[str]]) -> Evaluation:
    """Score values if `predictions` has a scale, and otherwise classes."""
    if predictions.scale is None:
        return evaluate_predictions(predictions, true_labels)
    return evaluate_values(predictions, parse_values(true_labels))


def evaluate_values(predictions: Predictions, true_values: np.ndarray) -> OrdinalEvaluation:
    scale = cast(Scale, predictions.scale)
    values = scale.compute_expectations(predictions.probabilities)
    nearest = [(predictions.classes[column],) for column in scale.encode_values(true_values).argmax(axis=1)]
    thresholds = [point for point in scale.points if true_values.min() < point <= true_values.max()]
    return OrdinalEvaluation(
        **vars(evaluate_predictions(replace(predictions, scale=None), nearest)),
        mae=float(np.abs(values - true_values).mean()),
        rmse=float(np.sqrt(((values - true_values) ** 2).mean())),
        rank_correlation=float((standardise_ranks(values) * standardise_ranks(true_values)).mean()),
        filters=[
            _choose_filter(predictions.values, true_values, threshold, scale)
            # Only an outlier reaches the highest anchor.
            for threshold in thresholds
            if not (scale.is_continuous and threshold == scale.points[-1])
        ],
        scale=scale,
        true_values=true_values,
        predicted_values=values,
    )


def standardise_ranks(values: np.ndarray) -> np.ndarray:
    """Return ranks with mean 0 and variance 1, or zeros for a constant. Ties share their mean rank."""
    _distinct, indices, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = (counts.cumsum() - counts / 2)[indices]
    return (ranks - ranks.mean()) / (ranks.std() or 1)


def _choose_filter(values: np.ndarray, true_values: np.ndarray, minimum: float, scale: Scale) -> FilterScores:
    """Search round numbers, about a hundredth of the scale apart. NaN in `values` is never kept."""
    is_positive, has_value = true_values >= minimum, ~np.isnan(values)
    factor = 10.0 ** (2 - math.floor(math.log10(scale.points[-1] - scale.points[0])))
    steps, indices = np.unique(np.floor(values[has_value] * factor), return_inverse=True)
    if not len(steps):
        return FilterScores(minimum, minimum, 0.0, 0.0, 0.0)
    kept, hits = (np.bincount(indices, weights)[::-1].cumsum() for weights in (None, is_positive[has_value]))
    f1 = 2 * hits / (kept + is_positive.sum())
    best = f1.argmax()
    scores = steps[::-1][best] / factor, hits[best] / kept[best], hits[best] / is_positive.sum(), f1[best]
    return FilterScores(minimum, *map(float, scores))
