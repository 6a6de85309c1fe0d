"""The one path from component logits to probabilities, which prediction and validation both take.

A component has one or more heads, each with a logit for every class. The first stage scores every document:
`z = Σ weight·head + bias`. With a cascade, a document whose margin is below the threshold is escalated, and its
logits are combined again with the second stage's heads.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

import numpy as np

from wenlei.model.calibration import Calibrator, StackedLogits
from wenlei.model.classes import LabelSchema
from wenlei.model.decision_rules import DecisionRule
from wenlei.model.ood import OodThreshold
from wenlei.model.scorers.base import ScorerOutput
from wenlei.text.documents import Documents
from wenlei.utils.arrays import validate_array
from wenlei.utils.i18n import _
from wenlei.utils.kernels import kernel

CalibratorType = TypeVar("CalibratorType", bound=Calibrator)
SecondStage = Callable[[np.ndarray], ScorerOutput]  # scores the rows with these indices

ALWAYS_ESCALATE = 1e30  # exceeds every margin, so all rows use the second stage


@dataclass
class Combination:
    """Weights and biases that are piecewise-linear in a document's evidence, and constant outside the knots.

    L2 normalisation gives short inputs logits as large as long ones, and the best head depends on the length.
    """

    knots: np.ndarray
    weights: np.ndarray  # [knots, heads]
    biases: np.ndarray  # [knots, classes]

    def __post_init__(self) -> None:
        validate_array("knots", self.knots, np.float64, None)
        validate_array("weights", self.weights, np.float64, len(self.knots), None)
        validate_array("biases", self.biases, np.float64, len(self.knots), None)
        if not len(self.knots) or not (np.diff(self.knots) > 0).all():
            raise ValueError(_("the stacker's knots must increase"))

    def apply(self, output: ScorerOutput) -> np.ndarray:
        validate_array(
            "logits",
            output.logits,
            np.floating,
            len(output.evidence),
            self.weights.shape[1] * self.biases.shape[1],
        )
        combined = np.empty((len(output.logits), self.biases.shape[1]))
        _combine(output.logits, output.evidence, self.knots, self.weights, self.biases, combined)
        return combined

    def interpolate(self, evidence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the weights and the biases at each value of `evidence`."""
        basis = compute_basis(evidence, self.knots)
        return basis @ self.weights, basis @ self.biases


@dataclass
class Cascade:
    combination: Combination  # of the heads of both stages, by their summed evidence
    threshold: float
    escalates_unknown_text: bool = False  # an encoder can read a text in which the first stage knows no term


@dataclass
class Stacker:
    classes: LabelSchema
    combination: Combination  # of the first stage's heads
    decision_rule: DecisionRule
    cascade: Cascade | None = None
    calibrators: list[Calibrator] = field(default_factory=list)

    def __post_init__(self) -> None:
        rule = self.decision_rule
        for name, array in {"priors": rule.priors, "thresholds": rule.thresholds}.items():
            if array is not None:
                validate_array(name, array, np.floating, len(self.classes))
        for name, threshold in dict.items(rule.class_thresholds):
            if name not in self.classes.names or not 0 <= threshold <= 1:
                raise ValueError(
                    _("{key} has the unknown value {value!r}", key="class_thresholds", value=name)
                )
        for combination in self.combinations:
            validate_array("biases", combination.biases, np.floating, None, len(self.classes))

    @property
    def combinations(self) -> list[Combination]:
        return [self.combination, self.cascade.combination] if self.cascade else [self.combination]

    @cached_property
    def neutral_logit(self) -> float:
        if not self.classes.multi_label:
            return 0.0
        rate = float(np.clip(self.decision_rule.priors.mean(), 1e-6, 1 - 1e-6))
        return math.log(rate / (1 - rate))

    def get_calibrator(self, calibrator_type: type[CalibratorType]) -> CalibratorType | None:
        return next((item for item in self.calibrators if isinstance(item, calibrator_type)), None)

    def stack(
        self, first_stage: Sequence[ScorerOutput], second_stage: SecondStage | None = None
    ) -> StackedLogits:
        """Combine the components' logits. Without `second_stage`, no row is escalated."""
        heads = ScorerOutput.join_heads(first_stage)
        first = ScorerOutput(self.combination.apply(heads), heads.evidence)
        stacked = StackedLogits(
            first,
            first.logits,
            np.zeros(len(heads.evidence)),
            np.zeros(len(heads.evidence), bool),
            self.neutral_logit,
        )
        if (cascade := self.cascade) and second_stage:
            is_close = self.classes.compute_margins(first.logits) < cascade.threshold
            stacked.escalated = np.where(first.evidence > 0, is_close, cascade.escalates_unknown_text)
            if len(rows := np.flatnonzero(stacked.escalated)):
                second, stacked.logits = second_stage(rows), first.logits.copy()
                stacked.logits[rows] = cascade.combination.apply(
                    ScorerOutput.join_heads([heads.take(rows), second])
                )
                stacked.second_stage_evidence[rows] = second.evidence
        return stacked

    def compute_probabilities(self, stacked: StackedLogits, documents: Documents) -> np.ndarray:
        logits = stacked.logits
        for calibrator in self.calibrators:
            logits = calibrator.calibrate_logits(logits, stacked, documents)
        probabilities = self.classes.compute_probabilities(logits)
        for calibrator in self.calibrators:
            calibrator.calibrate_probabilities(probabilities, stacked, documents)
        return probabilities

    def compute_ood_ratios(self, stacked: StackedLogits, documents: Documents) -> np.ndarray:
        """Return each document's OOD score over its threshold, or 1 if the model has no OOD detection."""
        threshold = self.get_calibrator(OodThreshold)
        return threshold.compute_score_ratios(stacked, documents) if threshold else np.ones(len(documents))


def compute_basis(evidence: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Return the `[documents, knots]` coefficients of linear interpolation."""
    return np.stack([np.interp(evidence, knots, unit) for unit in np.eye(len(knots))], axis=1)


@kernel
def _combine(
    logits: np.ndarray,
    evidence: np.ndarray,
    knots: np.ndarray,
    weights: np.ndarray,
    biases: np.ndarray,
    combined: np.ndarray,
) -> None:
    class_count = biases.shape[1]
    for row in range(len(logits)):
        high = 0
        while high < len(knots) - 1 and knots[high] < evidence[row]:
            high += 1
        low = max(high - 1, 0)
        position = min((evidence[row] - knots[low]) / (knots[high] - knots[low]), 1.0) if high else 0.0
        for column in range(class_count):
            combined[row, column] = biases[low, column] + position * (
                biases[high, column] - biases[low, column]
            )
        for head in range(weights.shape[1]):
            weight = weights[low, head] + position * (weights[high, head] - weights[low, head])
            for column in range(class_count):
                combined[row, column] += weight * logits[row, head * class_count + column]
