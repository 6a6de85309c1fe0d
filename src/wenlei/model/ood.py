"""Out-of-distribution (OOD) detection: lower confidence for a text that matches no class well.

A softmax depends only on the differences between logits, so it is confident on OOD text too. The OOD score is
(max logit - mean logit) * sqrt(evidence) in the first stage. A low score indicates OOD text.
"""

from dataclasses import dataclass

import numpy as np

from wenlei.model.calibration import Calibrator, StackedLogits
from wenlei.text.documents import Documents
from wenlei.utils.arrays import validate_array
from wenlei.utils.i18n import _
from wenlei.utils.kernels import kernel

# At these ratios of score to threshold, these fractions of the probability are kept. The rest becomes uniform.
SCORE_RATIOS, KEPT_FRACTIONS = (0.7, 1.0, 1.15), (0.25, 0.6, 1.0)


@dataclass
class OodThreshold(Calibrator):
    """The score that nearly all in-distribution texts reach, as a piecewise-linear function of their length."""

    lengths: np.ndarray
    thresholds: np.ndarray
    confidence_factor: float  # scales the thresholds for lowering confidence, but not for drift detection

    def __post_init__(self) -> None:
        validate_array("lengths", self.lengths, np.float64, None)
        validate_array("thresholds", self.thresholds, np.float64, len(self.lengths))
        if (
            not len(self.lengths)
            or not (self.thresholds * self.confidence_factor > 0).all()
            or not (np.diff(self.lengths) > 0).all()
        ):
            raise ValueError(_("OOD thresholds must be positive, and their lengths must increase"))

    def compute_score_ratios(self, stacked: StackedLogits, documents: Documents) -> np.ndarray:
        thresholds = np.interp(documents.characters.lengths, self.lengths, self.thresholds)
        return compute_ood_scores(*stacked.first_stage) / thresholds

    def calibrate_probabilities(
        self, probabilities: np.ndarray, stacked: StackedLogits, documents: Documents
    ) -> None:
        _mix_with_uniform(
            probabilities, self.compute_score_ratios(stacked, documents) / self.confidence_factor
        )


@kernel
def compute_ood_scores(logits: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    scores = np.empty(len(logits))
    for row in range(len(logits)):
        maximum, total = logits[row, 0], 0.0
        for column in range(logits.shape[1]):
            maximum, total = max(maximum, logits[row, column]), total + logits[row, column]
        scores[row] = (maximum - total / logits.shape[1]) * np.sqrt(evidence[row])
    return scores


@kernel
def _mix_with_uniform(probabilities: np.ndarray, ratios: np.ndarray) -> None:
    class_count = probabilities.shape[1]
    for row in range(len(ratios)):
        if ratios[row] < SCORE_RATIOS[2]:
            knot = int(ratios[row] > SCORE_RATIOS[1])
            position = max(ratios[row] - SCORE_RATIOS[knot], 0) / (
                SCORE_RATIOS[knot + 1] - SCORE_RATIOS[knot]
            )
            kept = KEPT_FRACTIONS[knot] + position * (KEPT_FRACTIONS[knot + 1] - KEPT_FRACTIONS[knot])
            for column in range(class_count):
                probabilities[row, column] = kept * probabilities[row, column] + (1 - kept) / class_count
