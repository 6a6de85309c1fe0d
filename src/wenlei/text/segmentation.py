"""Word segmentation with rjieba and a user dictionary."""

import re
import threading
from typing import Any

import numpy as np

from wenlei.text.ragged import Ragged

_import_lock = threading.Lock()


class Segmenter:
    def __init__(self, user_words: list[str], force: bool) -> None:
        with _import_lock:
            import rjieba  # slow: loads a dictionary that only word-based models need

        self._jieba: Any = rjieba.Jieba() if user_words else rjieba
        for word in user_words:
            # Exceeds every dictionary frequency, so the user word wins in any context.
            self._jieba.add_word(word, 1_000_000, None)
        # jieba splits at spaces and most symbols before it consults its dictionary.
        self.forced_words = [word for word in user_words if force and len(self._jieba.cut(word)) > 1]
        self.forced_words.sort(key=len, reverse=True)
        pattern = "|".join(map(build_word_pattern, self.forced_words))
        self._forced_regex = re.compile(f"({pattern})") if pattern else None

    def cut(self, characters: Ragged, use_hmm: bool = True) -> list[str]:
        """Return all documents' words, with a newline after each document, from one rjieba call."""
        text = "\n".join([*characters.to_strings(), ""])
        if self._forced_regex is None:
            return self._jieba.cut(text, use_hmm)
        words: list[str] = []
        for index, piece in enumerate(self._forced_regex.split(text)):
            words += [piece] if index % 2 else self._jieba.cut(piece, use_hmm)
        return words

    def compute_word_lengths(self, characters: Ragged, use_hmm: bool = True) -> Ragged:
        words = self.cut(characters, use_hmm)
        lengths = np.fromiter(map(len, words), np.int32, len(words))
        newlines = np.arange(len(characters.offsets))  # before each document
        offsets = lengths.cumsum().searchsorted(characters.offsets + newlines, "right")
        lengths[offsets[1:] - 1] = 0
        return Ragged(lengths[lengths > 0], offsets - newlines)


def build_word_pattern(word: str) -> str:
    """Match `word` only at letter and digit boundaries: `IPHONE 15` does not match in `IPHONE 150`."""
    opening, closing = (
        "[0-9]" if end.isdigit() else "[A-Z]" if "A" <= end <= "Z" else "" for end in (word[0], word[-1])
    )
    return (opening and f"(?<!{opening})") + re.escape(word) + (closing and f"(?!{closing})")
