"""The result of comparing models on the same documents."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from html import escape
from typing import Any

from wenlei.results.evaluation import Evaluation
from wenlei.results.regression_check import RegressionCheckResult, format_p_value
from wenlei.results.table import Table
from wenlei.results.training import CurvePoint
from wenlei.utils.i18n import _

SIGNIFICANCE_LEVEL = 0.05


@dataclass(frozen=True, repr=False)
class Comparison(Mapping[str, dict[str, Any]]):
    """A mapping of model name to metrics, as `compare --json` prints it.

    Attributes:
        metrics: The underlying dict.
        method: A description of the test data and the runs.
        evaluations: The `Evaluation` of each model's first run.
        curves: The loss curve of each network's first run.
        warnings: Warnings from reading the data and training.
        regression_check: The result of `fail_if_worse`, or None if it was not set.
    """

    metrics: dict[str, dict[str, Any]]
    method: str
    evaluations: dict[str, Evaluation]
    curves: dict[str, list[CurvePoint]]
    warnings: list[str]
    regression_check: RegressionCheckResult | None

    def __getitem__(self, name: str) -> dict[str, Any]:
        return self.metrics[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.metrics)

    def __len__(self) -> int:
        return len(self.metrics)

    def to_dict(self) -> dict[str, dict[str, Any]]:
        """Return the object that `compare --json` prints."""
        return self.metrics

    @property
    def is_ordinal(self) -> bool:
        """Whether the models were compared by their values."""
        return any("rmse" in metrics for metrics in self.values())

    @property
    def ranking(self) -> list[str]:
        """The model names, by descending accuracy or ascending RMSE."""
        return sorted(
            self, key=lambda name: self[name]["rmse"] if self.is_ordinal else -self[name]["accuracy"]
        )

    def records(self) -> list[dict[str, Any]]:
        """Return the rows of `compare -o`: for each model, a row with `run="mean"`, then one per run."""
        records = []
        for name in self.ranking:
            metrics, runs = self[name], self[name]["runs"]
            means = {key: metrics.get(key) for key in runs[0]}
            statistics = {"spread": metrics.get("spread"), "p_value": metrics["p_value"]}
            records.append({"model": name, "run": "mean", **means, **statistics})
            records += [
                {"model": name, "run": str(number), **run, "spread": None, "p_value": None}
                for number, run in enumerate(runs, 1)
            ]
        return records

    def to_table(self) -> Table:
        rows = []
        for rank, name in enumerate(self.ranking):
            row = self[name]
            rows.append([
                name if rank else _("★ {model} (best)", model=name),
                *_format_scores(row),
                "-" if row["saved"] else f"{row['train_seconds']:.1f}",
                "-" if row["docs_per_second"] is None else f"{row['docs_per_second']:,.0f}",
                _format_significance(row["p_value"]) if rank else "",
            ])  # fmt: skip
        score_names = [_("accuracy"), _("precision"), _("recall"), "F1"]
        score_names = ["RMSE", "MAE", _("rank correlation")] if self.is_ordinal else score_names
        return Table(
            [_("model"), *score_names, _("training, s"), _("documents/s"), _("against the best")], rows
        )

    def __repr__(self) -> str:
        return f"Comparison({json.dumps(self.metrics, ensure_ascii=False)})"

    def _repr_html_(self) -> str:
        lines = [
            self.method,
            *self.warnings,
            *(self.regression_check.messages if self.regression_check else ()),
        ]
        return "".join(f"<p>{escape(str(line))}</p>" for line in lines) + self.to_table()._repr_html_()


def _format_scores(row: dict[str, Any]) -> list[str]:
    if "rmse" in row:
        spread = f" ±{row['spread']:.3f}" if "spread" in row else ""
        return [f"{row['rmse']:.3f}{spread}", f"{row['mae']:.3f}", f"{row['rank_correlation']:.3f}"]
    spread = f" ±{100 * row['spread']:.2f}" if "spread" in row else ""
    return [
        f"{row['accuracy']:.2%}{spread}",
        *(f"{row[key]:.2%}" for key in ("precision", "recall", "macro_f1")),
    ]


def _format_significance(p_value: float) -> str:
    if p_value < SIGNIFICANCE_LEVEL:
        return _("worse ({p_value})", p_value=format_p_value(p_value))
    return _("no clear gap ({p_value})", p_value=format_p_value(p_value))


class WorseModel(Exception):
    """Raised by `compare(fail_if_worse=True)` when the first model is significantly worse than another.

    Attributes:
        comparison: The full result. Its `regression_check.regressions` lists the failures.
    """

    def __init__(self, comparison: Comparison) -> None:
        super().__init__(comparison)
        self.comparison = comparison

    def __str__(self) -> str:
        return str(self.comparison.regression_check)
