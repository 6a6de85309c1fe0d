"""Calibrators, which a stacker applies in order: first to the logits, then to the probabilities."""

from dataclasses import dataclass

import numpy as np

from wenlei.model.scorers.base import ScorerOutput
from wenlei.text.documents import Documents


@dataclass
class StackedLogits:
    """The ensemble's uncalibrated logits for some documents, and how they were reached."""

    first_stage: ScorerOutput
    logits: np.ndarray
    second_stage_evidence: np.ndarray  # 0 for a row that was not escalated
    escalated: np.ndarray  # the mask of the rows that the second stage scored
    neutral_logit: float  # the logit of a class about which nothing is known

    @property
    def evidence(self) -> np.ndarray:
        return self.first_stage.evidence + self.second_stage_evidence

    @property
    def has_evidence(self) -> np.ndarray:
        return self.evidence > 0


class Calibrator:
    def calibrate_logits(
        self, logits: np.ndarray, stacked: StackedLogits, documents: Documents
    ) -> np.ndarray:
        return logits

    def calibrate_probabilities(
        self, probabilities: np.ndarray, stacked: StackedLogits, documents: Documents
    ) -> None:
        """Change `probabilities` in place."""
