"""Short token windows, which the recurrent network processes as one batch."""

from dataclasses import dataclass

import numpy as np

from wenlei.text.ragged import Ragged
from wenlei.utils.arrays import compute_offsets, split_by_size
from wenlei.utils.kernels import kernel


@dataclass(frozen=True)
class Windows:
    starts: np.ndarray  # into the tokens of all documents
    lengths: np.ndarray
    document_indices: np.ndarray
    # For an inner window, its document's number of inner windows; else 0. An input of format 1 graphs.
    inner_counts: np.ndarray

    def gather_token_rows(self, tokens: Ragged) -> np.ndarray:
        """Return embedding rows of shape `[steps, windows, rows per token]`, padded with row 0."""
        return _gather_token_rows(tokens.values, self.starts, self.lengths)

    def split(self, size: int) -> list["Windows"]:
        cuts = [slice(first, first + size) for first in range(0, len(self.starts), size)]
        return [Windows(*(column[cut] for column in vars(self).values())) for cut in cuts]


def split_into_windows(starts: np.ndarray, lengths: np.ndarray, window: int) -> Windows:
    """Split each document into near-equal windows of at most `window` tokens; 0 disables splitting."""
    counts = count_windows(lengths, window)
    return _build_windows(starts, lengths, counts, *_index_windows(counts))


def sample_windows(
    starts: np.ndarray, lengths: np.ndarray, window: int, max_count: int, random: np.random.Generator
) -> Windows:
    """Draw a stratified sample of at most `max_count` windows per document."""
    counts = count_windows(lengths, window)
    sample_counts = np.minimum(counts, max_count)
    documents, indices = _index_windows(sample_counts)
    indices = ((indices + random.random(len(indices))) * (counts / sample_counts)[documents]).astype(np.int64)
    return _build_windows(starts, lengths, counts, documents, indices)


def batch_by_length(lengths: np.ndarray, window: int, tokens: int) -> list[np.ndarray]:
    """Batch documents of similar length, to minimise padding, with about `tokens` tokens per batch."""
    order = np.argsort(lengths, kind="stable")
    padded = 1 << np.frexp(lengths[order])[1].astype(np.int64)
    sizes = np.where(lengths[order] > window, lengths[order], padded) if window else padded
    return [order[group] for group in split_by_size(compute_offsets(sizes), tokens)]


def count_windows(lengths: np.ndarray, window: int) -> np.ndarray:
    return np.maximum(-(-lengths // window), 1) if window else np.ones_like(lengths)


def _index_windows(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    documents = np.repeat(np.arange(len(counts)), counts)
    return documents, np.arange(len(documents)) - compute_offsets(counts)[documents]


def _build_windows(
    starts: np.ndarray, lengths: np.ndarray, counts: np.ndarray, documents: np.ndarray, indices: np.ndarray
) -> Windows:
    """Build the windows at `indices` within `documents`, which have `counts` windows each."""
    length, count = lengths[documents], counts[documents]
    begin, end = indices * length // count, (indices + 1) * length // count
    inner_counts = np.where((indices > 0) & (indices < count - 1), count - 2, 0)
    return Windows(starts[documents] + begin, end - begin, documents, inner_counts)


@kernel
def _gather_token_rows(tokens: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    rows = np.zeros((max(lengths.max(), 1), len(starts), tokens.shape[1]), np.int32)
    for window in range(len(starts)):
        for step in range(lengths[window]):
            for column in range(tokens.shape[1]):
                rows[step, window, column] = tokens[starts[window] + step, column]
    return rows


@kernel
def embed(rows: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Sum each token's embedding rows."""
    steps, windows, columns = rows.shape
    vectors = np.zeros((steps, windows, table.shape[1]), np.float32)
    for step in range(steps):
        for window in range(windows):
            vector = vectors[step, window]
            for column in range(columns):
                if rows[step, window, column]:
                    source = table[rows[step, window, column]]
                    for index in range(len(vector)):
                        vector[index] += source[index]
    return vectors
