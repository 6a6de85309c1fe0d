"""Array validation, and offsets of concatenated sequences."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from wenlei.utils.i18n import _


def validate_array(name: str, array: np.ndarray, dtype: type, *shape: int | None) -> None:
    """Check a model's array, since kernels do not check bounds. `None` in `shape` matches any size."""
    sizes_match = all(size in (None, actual) for size, actual in zip(shape, array.shape, strict=False))
    if array.ndim != len(shape) or not sizes_match or not np.issubdtype(array.dtype, dtype):
        expected, actual = f"{dtype.__name__} {shape}", f"{array.dtype} {array.shape}"
        raise ValueError(
            _("{name}: expected {expected}, got {actual}", name=name, expected=expected, actual=actual)
        )


def compute_offsets(lengths: Iterable[int] | np.ndarray) -> np.ndarray:
    """Return `[0, *cumsum(lengths)]`."""
    sizes = lengths if isinstance(lengths, np.ndarray) else np.fromiter(lengths, np.int64)
    offsets = np.zeros(len(sizes) + 1, np.int64)
    sizes.cumsum(out=offsets[1:])
    return offsets


def split_by_size(offsets: np.ndarray, max_size: int) -> list[slice]:
    """Group consecutive sequences, up to `max_size` elements per group. A longer one is its own group."""
    cuts = [0]
    while cuts[-1] < len(offsets) - 1:
        stop = int(offsets.searchsorted(offsets[cuts[-1]] + max_size, side="right")) - 1
        cuts.append(max(stop, cuts[-1] + 1))
    return [slice(start, stop) for start, stop in pairwise(cuts)]


def split_evenly(offsets: np.ndarray, count: int) -> list[slice]:
    """Group consecutive non-empty sequences into at most `count` groups of similar size."""
    cuts = offsets.searchsorted(np.arange(1, count) * offsets[-1] // count).tolist() if count > 1 else []
    return [slice(start, stop) for start, stop in pairwise([0, *cuts, len(offsets) - 1]) if start < stop]
