"""Open-addressing hash tables over term keys."""

import numpy as np

from wenlei.text.ragged import Ragged
from wenlei.text.terms import KEY_BITS
from wenlei.utils.intrinsics import PREFETCH_DISTANCE, prefetch
from wenlei.utils.kernels import kernel

# A slot packs a key and its row into 64 bits, so a lookup costs one cache miss.
_ROW_BITS = 63 - KEY_BITS
MAX_KEYS = _ROW_MASK = 2**_ROW_BITS - 1


class KeyTable:
    def __init__(self, keys: np.ndarray) -> None:
        self._slots = np.zeros(_compute_table_size(2 * len(keys)), np.int64)
        _insert(self._slots, keys)

    def lookup(self, keys: np.ndarray) -> np.ndarray:
        """Return each key's row, or -1 if it is absent."""
        rows = np.empty(len(keys), np.int32)
        _lookup(self._slots, keys, rows)
        return rows


class KeyCounter:
    """Counts the document frequency of each key."""

    def __init__(self) -> None:
        self._slots = np.zeros((0, 2), np.int64)  # [key, count << 32 | last document counted]
        self._key_count = self._document_count = 0

    def add(self, keys: Ragged) -> np.ndarray:
        """Count the documents in `keys`, and return the indices of first occurrences of new keys."""
        needed = (self._key_count + len(keys.values)) * 3 // 2
        if needed >= len(self._slots):
            old_slots, self._slots = self._slots, np.zeros((_compute_table_size(needed), 2), np.int64)
            _rehash(old_slots, self._slots)
        new = _count(self._slots, keys.values, keys.offsets, self._document_count)
        self._key_count += len(new)
        self._document_count += len(keys)
        return new

    def most_common(self, limit: int, min_count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return keys and counts, by descending count. `min_count` is lowered if no key reaches it."""
        counts = self._slots[:, 1] >> 32
        kept = np.flatnonzero(counts >= np.clip(counts.max(), 1, min_count))
        kept = kept[np.lexsort((self._slots[kept, 0], -counts[kept]))[:limit]]
        return self._slots[kept, 0], counts[kept]


def _compute_table_size(min_size: int) -> int:
    return 1 << max(min_size, 8).bit_length()


@kernel
def _insert(slots: np.ndarray, keys: np.ndarray) -> None:
    mask = len(slots) - 1
    for row, key in enumerate(keys):
        slot = (key >> 2) & mask
        while slots[slot]:
            slot = (slot + 1) & mask
        slots[slot] = key << _ROW_BITS | row


@kernel
def _lookup(slots: np.ndarray, keys: np.ndarray, rows: np.ndarray) -> None:
    mask = len(slots) - 1
    for index in range(len(keys)):
        if index + 2 * PREFETCH_DISTANCE < len(keys):
            prefetch(slots, (keys[index + 2 * PREFETCH_DISTANCE] >> 2) & mask)
        key = keys[index]
        slot = key >> 2
        entry = slots[np.uint64(slot & mask)]
        while (entry >> _ROW_BITS != key) & (entry != 0):
            slot += 1
            entry = slots[np.uint64(slot & mask)]
        rows[index] = entry & _ROW_MASK if entry else -1


@kernel
def _count(slots: np.ndarray, keys: np.ndarray, offsets: np.ndarray, previous_count: int) -> np.ndarray:
    mask = len(slots) - 1
    new, new_count = np.empty(len(keys), np.int64), 0
    for document in range(len(offsets) - 1):
        number = previous_count + document + 1
        for index in range(offsets[document], offsets[document + 1]):
            prefetch(
                slots, 2 * ((keys[np.uint64(min(index + PREFETCH_DISTANCE, len(keys) - 1))] >> 2) & mask)
            )
            key = keys[index]
            if key == 0:
                continue
            slot = np.uint64((key >> 2) & mask)
            while slots[slot, 0] != key and slots[slot, 0] != 0:
                slot = np.uint64((np.int64(slot) + 1) & mask)
            if slots[slot, 0] == 0:
                slots[slot, 0], new[new_count] = key, index
                new_count += 1
            entry = slots[slot, 1]
            slots[slot, 1] = ((entry >> 32) + (entry & 0xFFFFFFFF != number)) << 32 | number
    return new[:new_count]


@kernel
def _rehash(slots: np.ndarray, new_slots: np.ndarray) -> None:
    size = len(new_slots)
    for old in range(len(slots)):
        if slots[old, 0]:
            slot = (slots[old, 0] >> 2) & (size - 1)
            while new_slots[slot, 0]:
                slot = (slot + 1) & (size - 1)
            new_slots[slot, 0], new_slots[slot, 1] = slots[old, 0], slots[old, 1]
