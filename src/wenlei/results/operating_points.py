"""A requested precision or recall for a class, and what validation measured at the threshold chosen for it."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from wenlei.utils.i18n import Option, _, join_sentences

Metric = Literal["precision", "recall"]
# "overlap": the threshold is stored, but another class's threshold takes some of its documents.
Outcome = Literal["reached", "overlap", "unreachable", "too-few"]

MIN_POSITIVES = 20


class ThresholdTarget(NamedTuple):
    label: str
    metric: Metric
    value: float


@dataclass
class OperatingPoint:
    """The result of one `target_precision` or `target_recall`, on out-of-fold predictions.

    Attributes:
        label: The class.
        metric: "precision" or "recall".
        target: The requested value of `metric`.
        outcome: "reached"; "overlap" if another class's threshold keeps it from the target; "unreachable";
            or "too-few".
        positives: The number of validation documents of the class.
        threshold: The stored threshold, or None if `outcome` is "unreachable" or "too-few".
        precision: The validation precision. For an unreachable target, at the threshold that comes closest.
        recall: The validation recall, likewise.
        precision_range: The 95% prediction interval of the precision on new data, as [low, high].
        recall_range: That of the recall.
    """

    label: str
    metric: Metric
    target: float
    outcome: Outcome
    positives: int
    threshold: float | None = None
    precision: float | None = None
    recall: float | None = None
    precision_range: list[float] | None = None
    recall_range: list[float] | None = None

    @property
    def _option(self) -> Option:
        return Option(f"target_{self.metric}")

    @property
    def summary_message(self) -> str:
        """The scores at the stored threshold, or "" if there is none."""
        if self.threshold is None or not self.precision_range or not self.recall_range:
            return ""
        return join_sentences(
            _(
                "Threshold for {label}: {threshold}, chosen for {option} {target:g} on {count:,} validation "
                "documents of the class.",
                label=self.label,
                threshold=format_threshold(self.threshold),
                option=self._option,
                target=self.target,
                count=self.positives,
            ),
            _(
                "Precision {precision:.1%} (expected range {precision_range}), recall {recall:.1%} "
                "(expected range {recall_range}).",
                precision=self.precision,
                recall=self.recall,
                precision_range="{:.1%}-{:.1%}".format(*self.precision_range),
                recall_range="{:.1%}-{:.1%}".format(*self.recall_range),
            ),
        )

    @property
    def warning_message(self) -> str:
        """Why the target was not reached, or "" if it was."""
        values = {"label": self.label, "option": self._option, "target": self.target}
        if self.outcome == "too-few":
            return _(
                "Validation has too few documents of {label} to choose a threshold for {option} {target:g}: "
                "{count:,}, and at least {minimum} are needed. No threshold is stored. Label more of that class.",
                count=self.positives,
                minimum=MIN_POSITIVES,
                **values,
            )
        if self.outcome == "unreachable":
            return _(
                "{option} {target:g} cannot be reached for {label}. The closest threshold has a precision of "
                "{precision:.1%} and a recall of {recall:.1%} in validation. No threshold is stored. Lower the "
                "target, or add labelled documents.",
                precision=self.precision,
                recall=self.recall,
                **values,
            )
        if self.outcome == "overlap":
            return _(
                "{option} {target:g} cannot be reached for {label} together with the other targets, since some "
                "documents reach the thresholds of several classes. Lower one of the targets.",
                **values,
            )
        return ""


def format_threshold(threshold: float) -> str:
    """Format `threshold` with all its digits, so that passing it to `--threshold` changes nothing."""
    return np.format_float_positional(threshold, trim="-")
