"""The character mapping that folds width, case, accents, traditional Chinese and white space."""

import unicodedata
from functools import cache

import numpy as np

from wenlei.text.ragged import to_code_points, to_text

SPACE = ord(" ")
DELETED = 1  # characters mapped to this are removed
# Exceeds every mapped or Chinese code point.
TABLE_SIZE = 0x32400

_IDEOGRAPHS = ((0x3400, 0xA000), (0x20000, 0x2F800), (0x30000, TABLE_SIZE))  # mapped only by OpenCC
_INVISIBLE_CATEGORIES = {"Cc", "Cf", "Cs", "Zl", "Zp", "Zs"}
_INVISIBLE = "\ufffd\ufe0e\ufe0f"  # the replacement character and emoji variation selectors


@cache
def build_character_pairs() -> np.ndarray:
    """Return `[from, to]` code points. Models store them, to be independent of OpenCC and Unicode versions."""
    from opencc import OpenCC

    table = np.arange(TABLE_SIZE, dtype=np.uint32)
    is_ideograph = np.zeros(TABLE_SIZE, bool)
    for first, end in _IDEOGRAPHS:
        is_ideograph[first:end] = True
    table[~is_ideograph] = [ord(_fold(chr(code))) for code in np.flatnonzero(~is_ideograph).tolist()]
    ideographs, simplified = table[is_ideograph], np.arange(TABLE_SIZE, dtype=np.uint32)
    # One character per line disables OpenCC's phrase conversion.
    lines = to_text(np.stack([ideographs, np.full_like(ideographs, ord("\n"))], axis=1).ravel())
    simplified[ideographs] = to_code_points([OpenCC("t2s").convert(lines)]).values[::2]
    table = simplified[table]
    table = np.where(table == DELETED, table, table[table])  # some characters simplify twice
    changed = np.flatnonzero(table != np.arange(TABLE_SIZE))
    return np.stack([changed, table[changed]], axis=1).astype(np.uint32)


def _fold(character: str) -> str:
    category = unicodedata.category(character)
    if category in ("Lo", "Cn") and not unicodedata.decomposition(character):
        return character
    if category in _INVISIBLE_CATEGORIES or character in _INVISIBLE:
        return " "
    if "\u0300" <= character <= "\u036f":
        return chr(DELETED)

    narrow = unicodedata.normalize("NFKC", character)
    narrow = narrow if len(narrow) == 1 else character
    # Remove precomposed accents. Combining ones are deleted above.
    decomposed = unicodedata.normalize("NFD", narrow)
    narrow = decomposed[0] if all("\u0300" <= mark <= "\u036f" for mark in decomposed[1:]) else narrow
    # Upper case, because jieba's dictionary has T恤, A股 and 卡拉OK only so.
    return narrow.upper() if len(narrow.upper()) == 1 else narrow
