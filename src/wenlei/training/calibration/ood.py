"""Fitting the OOD threshold to validation documents and crops of them."""

import numpy as np

from wenlei.model.ood import OodThreshold

# The fractions that fall below the threshold. Evidence scaling already lowers the confidence on crops.
DOCUMENT_QUANTILE, CROP_QUANTILE = 0.05, 0.01
SHORTEST_BAND_FACTOR = 0.85  # an excerpt scores lower than a whole document of the same length
MAX_FRACTION_OF_MEDIAN = (
    0.4  # if all validation texts score alike, a slightly lower score is still in distribution
)
CONFIDENCE_FACTOR = 0.85  # at 1, in-distribution texts near the threshold are underconfident
MAX_LENGTH_BANDS, MIN_BAND_SIZE = 4, 100
MIN_DOCUMENTS = 200
MIN_CLASSES = 3  # with two classes, the score is just the margin


def fit_ood_threshold(scores: np.ndarray, lengths: np.ndarray, is_crop: np.ndarray) -> OodThreshold | None:
    """Fit a threshold for each length band, since part of an article scores lower than the whole."""

    def fit_bands(mask: np.ndarray, quantile: float) -> dict[float, float]:
        rows = np.flatnonzero(mask & (scores > 0))
        count = min(len(rows) // MIN_BAND_SIZE, MAX_LENGTH_BANDS)
        bands = np.array_split(rows[np.argsort(lengths[rows], kind="stable")], count) if count else []
        return {
            float(np.median(lengths[band])): float(
                min(np.quantile(scores[band], quantile), MAX_FRACTION_OF_MEDIAN * np.median(scores[band]))
            )
            for band in bands
        }

    thresholds = fit_bands(~is_crop, DOCUMENT_QUANTILE)
    if np.count_nonzero(~is_crop) < MIN_DOCUMENTS or not thresholds:
        return None
    thresholds[min(thresholds)] *= SHORTEST_BAND_FACTOR
    thresholds = fit_bands(is_crop & (lengths < min(thresholds)), CROP_QUANTILE) | thresholds
    return OodThreshold(np.array([*thresholds]), np.array([*thresholds.values()]), CONFIDENCE_FACTOR)
