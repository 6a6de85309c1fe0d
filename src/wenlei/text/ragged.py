"""Ragged arrays, which avoid a Python object per character or word."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from wenlei.utils.arrays import compute_offsets
from wenlei.utils.kernels import kernel


@dataclass(frozen=True)
class Ragged:
    """Row `i` is `values[offsets[i]:offsets[i + 1]]`."""

    values: np.ndarray
    offsets: np.ndarray

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> np.ndarray:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def row_indices(self) -> np.ndarray:
        """The row of each value."""
        return np.repeat(np.arange(len(self)), self.lengths)

    def take(self, rows: np.ndarray) -> "Ragged":
        starts = self.offsets[rows]
        offsets = compute_offsets(self.offsets[rows + 1] - starts)
        return Ragged(self.values.take(_expand_ranges(starts, offsets), axis=0), offsets)

    def to_strings(self) -> list[str]:
        text = to_text(self.values)
        return [text[start:end] for start, end in pairwise(self.offsets.tolist())]

    def count_per_row(self, mask: np.ndarray) -> np.ndarray:
        """Count the true values of `mask` in each row."""
        totals = compute_offsets(mask)[self.offsets]
        return totals[1:] - totals[:-1]

    def select_values(self, positions: np.ndarray) -> "Ragged":
        """Keep every row, with only the values at the sorted `positions`."""
        return Ragged(self.values.take(positions, axis=0), positions.searchsorted(self.offsets))

    @staticmethod
    def concatenate(parts: Iterable["Ragged"], capacity: int) -> "Ragged":
        """Join one or more parts of at most `capacity` values in total. Unused capacity is never paged in."""
        values, lengths, size = None, [], 0
        for part in parts:
            if values is None:
                values = np.empty((capacity, *part.values.shape[1:]), part.values.dtype)
            values[size : size + len(part.values)] = part.values
            size += len(part.values)
            lengths.append(part.lengths)
        assert values is not None
        return Ragged(values[:size], compute_offsets(np.concatenate(lengths)))


def to_code_points(texts: Sequence[str]) -> Ragged:
    encoded = "".join(texts).encode("utf-32-le", "surrogatepass")
    return Ragged(np.frombuffer(encoded, np.uint32), compute_offsets(map(len, texts)))


def to_text(codes: np.ndarray) -> str:
    return str(codes.data, "utf-32-le")


@kernel
def _expand_ranges(starts: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    positions = np.empty(offsets[-1], np.int64)
    for row in range(len(starts)):
        for offset in range(offsets[row + 1] - offsets[row]):
            positions[offsets[row] + offset] = starts[row] + offset
    return positions
