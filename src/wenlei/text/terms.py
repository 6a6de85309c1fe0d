"""Hashing of words and character n-grams to 40-bit keys.

Key 0 means no term. The lowest bit marks content: a term that is not only punctuation.
"""

import numpy as np

from wenlei.text.ragged import Ragged
from wenlei.utils.kernels import kernel, subroutine

KEY_BITS = 40
START_OF_TEXT = 2  # precedes each text in n-grams, since a headline's first word is informative

_SEED = np.uint64(0xCBF29CE484222325)
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_SHIFT = np.uint64(64 - KEY_BITS)
_FOLD = np.uint64(32)

_PUNCTUATION = np.zeros(0x10000, bool)
_PUNCTUATION[np.r_[:48, 58:65, 91:0xC0, 0x2000:0x2070, 0x3000:0x3020, 0xFE10:0xFE70, 0xFFFC]] = True


def compute_word_keys(characters: Ragged, lengths: Ragged) -> Ragged:
    return Ragged(_hash_words(characters.values, lengths.values), lengths.offsets)


def compute_ngram_keys(characters: Ragged, order: int) -> tuple[Ragged, np.ndarray]:
    """Return the keys of the 1- to `order`-grams that end at each unit, and each unit's start.

    A unit is one character, or a run of Latin letters or of digits.
    """
    keys = np.empty(len(characters.values) * order, np.int64)
    starts = np.empty(len(characters.values), np.int64)
    offsets = np.zeros(len(characters.offsets), np.int64)
    scratch = np.empty((3, len(characters.values) + 1), np.uint64)
    _hash_ngrams(characters.values, characters.offsets, order, scratch, keys, starts, offsets)
    return Ragged(keys[: offsets[-1] * order], offsets * order), starts[: offsets[-1]]


def is_content(keys: np.ndarray) -> np.ndarray:
    return (keys & 1).astype(bool)


@subroutine
def _is_punctuation(code: int) -> bool:
    return _PUNCTUATION[code] if code < len(_PUNCTUATION) else False


@subroutine
def _update_hash(state: np.uint64, value: np.uint64) -> np.uint64:
    mixed = (state ^ value) * _MULTIPLIER
    return mixed ^ (mixed >> _FOLD)


@subroutine
def _to_key(state: np.uint64, content: bool) -> np.int64:
    return (np.int64((state * _MULTIPLIER) >> _SHIFT) & ~1 | 2) + content


@kernel
def _hash_words(codes: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    keys = np.empty(len(lengths), np.int64)
    position = 0
    for word in range(len(lengths)):
        state, content = _SEED, False
        for code in codes[position : position + lengths[word]]:
            state = _update_hash(state, np.uint64(code))
            content |= not _is_punctuation(code)
        is_space = lengths[word] == 1 and codes[position] == 32
        keys[word] = 0 if is_space else _to_key(state, content)
        position += lengths[word]
    return keys


@kernel
def _hash_ngrams(
    codes: np.ndarray,
    offsets: np.ndarray,
    order: int,
    scratch: np.ndarray,
    keys: np.ndarray,
    starts: np.ndarray,
    unit_offsets: np.ndarray,
) -> None:
    # `units` holds one document's unit hashes; `hashes[i]` is the longest n-gram so far that ends at unit i.
    units, content, hashes = scratch[0], scratch[1], scratch[2]
    units[0], content[0] = _update_hash(_SEED, np.uint64(START_OF_TEXT)), 0
    for document in range(len(offsets) - 1):
        first, count, position, stop = unit_offsets[document], 0, offsets[document], offsets[document + 1]
        while position < stop:
            code = codes[np.uint64(position)]
            starts[np.uint64(first + count)] = position
            position += 1
            state = _update_hash(_SEED, np.uint64(code))
            if code <= 90:
                if code == 32:
                    continue
                low, high = (48, 57) if code <= 57 else (65, 90)
                while low <= code <= high and position < stop and low <= codes[position] <= high:
                    state = _update_hash(state, np.uint64(codes[position]))
                    position += 1
            has_content = not _is_punctuation(code)
            keys[np.uint64((first + count) * order)] = _to_key(state, has_content)
            hashes[np.uint64(count)] = state
            count += 1
            units[np.uint64(count)], content[np.uint64(count)] = state, has_content
        for lag in range(1, order):
            for unit in range(count):
                index = np.uint64((first + unit) * order + lag)
                if unit + 1 < lag:
                    keys[index] = 0
                    continue
                earlier = np.uint64(unit + 1 - lag)
                hashes[unit] = _update_hash(hashes[unit] * _MULTIPLIER, units[earlier])
                keys[index] = _to_key(hashes[unit], (keys[index - np.uint64(1)] & 1 | content[earlier]) != 0)
        unit_offsets[document + 1] = first + count
