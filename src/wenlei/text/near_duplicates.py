"""Near-duplicate detection with bottom-k MinHash sketches of character 3-grams.

Frequent hashes, such as a footer's, are excluded. Two texts are duplicates if they share most of both sketches:
a lower threshold would chain digests and their items into one group.
"""

import numpy as np

from wenlei.text.documents import Documents
from wenlei.utils.kernels import kernel, subroutine

SKETCH_SIZE = 48
FREQUENT_COUNT, FREQUENT_FRACTION = 12, 0.02  # a hash that exceeds both is excluded
SMALLER_OVERLAP, LARGER_OVERLAP, MIN_OVERLAP = 0.7, 0.6, 3
PROBES, NEIGHBOURS = 10, 3  # hashes probed per text, and candidates compared per hash

_PADDING = 2**31 - 1
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def find_duplicate_groups(documents: Documents, threads: int) -> np.ndarray:
    """Return, for each document, the first row of its group of exact or near duplicates."""
    parts = documents.map_chunks(_compute_sketches, documents.rows, threads)
    sketches, text_hashes = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    _, first_rows, inverse = np.unique(text_hashes, return_index=True, return_inverse=True)
    # Count exact duplicates once, or their hashes would be excluded as frequent.
    sketches = sketches[first_rows]
    entries = sketches.astype(np.int64) << 32 | np.arange(len(sketches))[:, None]
    index = np.sort(entries[sketches != _PADDING])
    max_count = max(FREQUENT_COUNT, int(FREQUENT_FRACTION * len(sketches)))
    max_hash, groups = sketches[:, -1].copy(), np.arange(len(sketches))
    sizes, probe_counts = np.zeros((2, len(sketches)), np.int64)
    probes = np.zeros((len(sketches), PROBES), np.int64)
    _merge_duplicates(sketches, index, max_count, max_hash, sizes, probes, probe_counts, groups)
    _, first_rows, inverse = np.unique(groups[inverse], return_index=True, return_inverse=True)
    return first_rows[inverse]


def _compute_sketches(documents: Documents) -> tuple[np.ndarray, np.ndarray]:
    """Return the sketches and a hash of each full text."""
    sketches = np.full((len(documents), SKETCH_SIZE), _PADDING, np.int32)
    text_hashes = np.zeros(len(documents), np.uint64)
    _fill_sketches(documents.characters.values, documents.characters.offsets, sketches, text_hashes)
    return sketches, text_hashes


@kernel
def _fill_sketches(
    codes: np.ndarray, offsets: np.ndarray, sketches: np.ndarray, text_hashes: np.ndarray
) -> None:
    for document in range(len(sketches)):
        sketch, window = sketches[document], np.uint64(0)
        for position in range(offsets[document], offsets[document + 1]):
            window = (window << np.uint64(21) | np.uint64(codes[position])) & np.uint64(2**63 - 1)
            mixed = window * _MULTIPLIER
            mixed = (mixed ^ mixed >> np.uint64(32)) * _MULTIPLIER
            text_hashes[document] = text_hashes[document] * np.uint64(31) + mixed
            value = np.int32(mixed >> np.uint64(33))
            if value >= sketch[-1] or position < offsets[document] + 2:
                continue
            rank = 0
            for slot in range(SKETCH_SIZE):
                rank += sketch[slot] < value
            if sketch[rank] != value:
                for slot in range(SKETCH_SIZE - 1, rank, -1):
                    sketch[slot] = sketch[slot - 1]
                sketch[rank] = value


@kernel
def _merge_duplicates(
    sketches: np.ndarray,
    index: np.ndarray,
    max_count: int,
    max_hash: np.ndarray,
    sizes: np.ndarray,
    probes: np.ndarray,
    probe_counts: np.ndarray,
    groups: np.ndarray,
) -> None:
    """`index` is every `hash << 32 | document`, sorted. Removes frequent hashes from `sketches`."""
    start = 0
    while start < len(index):
        end = start + 1
        while end < len(index) and index[end] >> 32 == index[start] >> 32:
            end += 1
        for entry in range(start, end if end - start <= max_count else start):
            document = index[entry] & 0xFFFFFFFF
            sketches[document, sizes[document]] = index[entry] >> 32
            sizes[document] += 1
            if entry > start and probe_counts[document] < PROBES:
                probes[document, probe_counts[document]] = entry
                probe_counts[document] += 1
        start = end

    for document in range(len(sketches)):
        for entry in probes[document, : probe_counts[document]]:
            for earlier in range(max(entry - NEIGHBOURS, 0), entry):
                other = index[earlier] & 0xFFFFFFFF
                if index[earlier] >> 32 == index[entry] >> 32 and _is_duplicate(
                    sketches[document, : sizes[document]],
                    sketches[other, : sizes[other]],
                    min(max_hash[document], max_hash[other]),
                ):
                    groups[_find_root(groups, document)] = _find_root(groups, other)
    for document in range(len(groups)):
        groups[document] = _find_root(groups, document)


@subroutine
def _is_duplicate(sketch: np.ndarray, other: np.ndarray, max_hash: int) -> bool:
    """Compare the sketches up to `max_hash`, below which both are complete."""
    size, other_size = 0, 0
    for value in sketch:
        size += value <= max_hash
    for value in other:
        other_size += value <= max_hash
    index, other_index, overlap = 0, 0, 0
    while index < size and other_index < other_size:
        value, other_value = sketch[index], other[other_index]
        overlap += value == other_value
        index, other_index = index + (value <= other_value), other_index + (other_value <= value)
    smaller, larger = min(size, other_size), max(size, other_size)
    return overlap >= max(SMALLER_OVERLAP * smaller, LARGER_OVERLAP * larger, MIN_OVERLAP)


@subroutine
def _find_root(groups: np.ndarray, member: int) -> int:
    while groups[member] != member:
        groups[member] = groups[groups[member]]
        member = groups[member]
    return member
