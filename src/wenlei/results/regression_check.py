"""The result of `compare --fail-if-worse`."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from wenlei.utils.i18n import _, join_sentences, plural


def format_p_value(p_value: float) -> str:
    return "p<0.001" if p_value < 0.001 else f"p={p_value:.3f}"


class Regression(NamedTuple):
    """A significant drop against the model `against`: in F1 on `label`, or in accuracy if that is None.

    `untested_predictions` counts the predictions of `label`, if both `against` and the test data lack that class.
    For an ordinal model, `metric` is "mae", "rmse" or "rank_correlation".
    """

    against: str
    label: str | None
    score: float
    other_score: float
    p_value: float
    missing_class: bool = False
    untested_predictions: int = 0
    metric: str | None = None

    @property
    def message(self) -> str:
        values: dict[str, Any] = self._asdict() | {"p_value": format_p_value(self.p_value)}
        if self.metric:
            values["metric"] = (
                _("rank correlation") if self.metric == "rank_correlation" else self.metric.upper()
            )
            return _(
                "The {metric} is {score:.3f}, against {other_score:.3f} for {against} ({p_value}).", **values
            )
        if self.label is None:
            return _(
                "Accuracy is {score:.2%}, against {other_score:.2%} for {against} ({p_value}).", **values
            )
        if self.untested_predictions:
            return plural(
                "It predicts {label} for {count:,} document, but neither {against} nor the test data has that "
                "class. If the class is intended, add test documents for it.",
                "It predicts {label} for {count:,} documents, but neither {against} nor the test data has that "
                "class. If the class is intended, add test documents for it.",
                self.untested_predictions,
                label=self.label,
                against=self.against,
            )
        if self.missing_class:
            return _("It has no class {label}, on which {against} has an F1 of {other_score:.2%}.", **values)
        return _(
            "F1 on {label} is {score:.2%}, against {other_score:.2%} for {against} ({p_value}).", **values
        )


@dataclass(frozen=True)
class RegressionCheckResult:
    model: str
    regressions: list[Regression]

    @property
    def messages(self) -> list[str]:
        if not self.regressions:
            return [
                _("Passed: {model} is not worse beyond chance, overall or on any class.", model=self.model)
            ]
        headline = _("Failed: {model} is worse beyond chance.", model=self.model)
        return [headline, *(regression.message for regression in self.regressions)]

    def __str__(self) -> str:
        return str(join_sentences(*self.messages))
