"""Int8 weights with a float32 scale for each row."""

from dataclasses import dataclass

import numpy as np

from wenlei.utils.arrays import validate_array

BLOCK_ROWS = 4096  # bounds the temporary float array


@dataclass
class QuantisedMatrix:
    values: np.ndarray
    scales: np.ndarray

    @staticmethod
    def from_floats(weights: np.ndarray) -> "QuantisedMatrix":
        peaks = np.maximum(weights.max(axis=1), -weights.min(axis=1)) / np.float32(127)
        # Scales are rounded up to a three-bit mantissa, so that they compress.
        mantissa, exponent = np.frexp(np.maximum(peaks, np.float32(1e-20)))
        scales = np.ldexp(np.ceil(mantissa * 8) / 8, exponent).astype(np.float32)
        values = np.empty(weights.shape, np.int8)
        for start in range(0, len(weights), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            values[rows] = np.rint(weights[rows] / scales[rows, None])
        return QuantisedMatrix(values, scales)

    def dequantise(self) -> np.ndarray:
        return self.values * self.scales[:, None]

    def validate_shape(self, row_count: int | None, column_count: int | None = None) -> None:
        validate_array("values", self.values, np.int8, row_count, column_count)
        validate_array("scales", self.scales, np.float32, len(self.values))
