"""The calibrators of models in formats 1 and 2. Training no longer fits them."""

from dataclasses import dataclass

import numpy as np

from wenlei.model.calibration import Calibrator, StackedLogits
from wenlei.text.documents import Documents
from wenlei.text.ragged import Ragged
from wenlei.text.terms import compute_word_keys
from wenlei.utils.arrays import validate_array

MIN_EVIDENCE_SCALE = 0.01  # above 0, so that the classes keep their order


@dataclass
class TemperatureScaling(Calibrator):
    temperatures: np.ndarray  # for first-stage rows, and for escalated rows

    def __post_init__(self) -> None:
        validate_array("temperatures", self.temperatures, np.floating, 2)

    def calibrate_logits(
        self, logits: np.ndarray, stacked: StackedLogits, documents: Documents
    ) -> np.ndarray:
        return logits * (1 / self.temperatures[stacked.escalated.astype(np.intp), None])


@dataclass
class EvidenceCurve:
    """A piecewise-linear function from evidence to a logit scale."""

    evidence: np.ndarray
    scales: np.ndarray

    def __post_init__(self) -> None:
        validate_array("evidence", self.evidence, np.floating, None)
        validate_array("scales", self.scales, np.floating, len(self.evidence))


@dataclass
class EvidenceScaling(Calibrator):
    """L2 normalisation gives short inputs logits as large as long ones, so logits are scaled by the evidence."""

    curves: list[EvidenceCurve]  # for first-stage rows and, with a cascade, for escalated rows

    def calibrate_logits(
        self, logits: np.ndarray, stacked: StackedLogits, documents: Documents
    ) -> np.ndarray:
        scales = np.interp(stacked.first_stage.evidence, self.curves[0].evidence, self.curves[0].scales)
        for curve in self.curves[1:]:
            scales = np.where(
                stacked.escalated,
                np.interp(stacked.second_stage_evidence, curve.evidence, curve.scales),
                scales,
            )
        scales = np.maximum(scales, MIN_EVIDENCE_SCALE)[:, None]
        return (
            logits * scales + stacked.neutral_logit * (1 - scales)
            if stacked.neutral_logit
            else logits * scales
        )


@dataclass
class PoolScaling(Calibrator):
    """Scales the logits of the texts that were pseudo-labelled, on which a model is overconfident."""

    keys: np.ndarray  # the sorted hashes of those texts
    scale: float

    def __post_init__(self) -> None:
        validate_array("keys", self.keys, np.int64, None)

    def calibrate_logits(
        self, logits: np.ndarray, stacked: StackedLogits, documents: Documents
    ) -> np.ndarray:
        keys = _hash_documents(documents)
        in_pool = self.keys.take(self.keys.searchsorted(keys), mode="clip") == keys
        return logits * np.where(in_pool, self.scale, 1.0)[:, None]


def _hash_documents(documents: Documents) -> np.ndarray:
    characters = documents.characters
    return compute_word_keys(
        characters, Ragged(characters.lengths.astype(np.int32), characters.offsets)
    ).values
