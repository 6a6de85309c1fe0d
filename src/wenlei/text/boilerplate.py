"""Matching the rules with which format 2 models remove source tags and footers from the edges of a text."""

from dataclasses import dataclass

import numpy as np

from wenlei.text.ragged import Ragged, to_code_points
from wenlei.utils.i18n import _
from wenlei.utils.kernels import kernel, subroutine

EDGE_LENGTH = 150  # characters searched at each end of a text

_COMMA, _STOP, _BANG, _QUESTION, _SEMICOLON = map(ord, ",。!?;")
_FILTER_SIZE = 2**16


@dataclass
class BoilerplateRule:
    """Phrases that mark boilerplate. A `0` in a phrase matches any digit."""

    phrases: list[str]
    head: int = EDGE_LENGTH  # a match must start within `head` characters of the text's start
    tail: int = EDGE_LENGTH  # or within `tail` characters of its end
    before: int = 0  # preceding characters of the clause to remove too
    after: int = 0  # following characters to remove too
    spared: int = 0  # matches within this many characters of the start are ignored

    def __post_init__(self) -> None:
        if min(map(len, self.phrases), default=2) < 2 or min(self.limits) < 0:
            raise ValueError(_("a boilerplate rule has a one-character phrase or a negative limit"))

    @property
    def limits(self) -> tuple[int, ...]:
        return self.head, self.tail, self.before, self.after, self.spared


class BoilerplateFinder:
    def __init__(self, rules: list[BoilerplateRule]) -> None:
        ordered = sorted(
            (_hash_pair(*map(ord, phrase[:2])), phrase, rule.limits)
            for rule in rules
            for phrase in rule.phrases
        )
        phrases = to_code_points([phrase for _slot, phrase, _limits in ordered])
        # The phrases whose first two characters hash to `slot` are `table[slot]:table[slot + 1]`.
        table = np.searchsorted([row[0] for row in ordered], np.arange(_FILTER_SIZE + 1)).astype(np.int32)
        limits = np.array([row[2] for row in ordered], np.int64).reshape(-1, 5)
        self._arrays = table, phrases.values, phrases.offsets, limits

    def find_spans(self, characters: Ragged) -> np.ndarray:
        """Return sorted `[start, end)` spans, each within one document."""
        spans = np.empty(
            (min(len(characters.values) // 2, len(characters.offsets) * EDGE_LENGTH) + 1, 2), np.int64
        )
        return spans[: _find_spans(characters.values, characters.offsets, *self._arrays, spans)]


@subroutine
def _fold_digit(code: int) -> int:
    return 48 if 48 <= code <= 57 else code


@subroutine
def _is_clause_end(code: int) -> bool:
    return (code == _COMMA) | (code == _STOP) | (code == _BANG) | (code == _QUESTION) | (code == _SEMICOLON)


@subroutine
def _hash_pair(code: int, following: int) -> int:
    return (code * 40503 + following) & (_FILTER_SIZE - 1)


@kernel
def _find_spans(
    codes: np.ndarray,
    offsets: np.ndarray,
    table: np.ndarray,
    phrases: np.ndarray,
    phrase_offsets: np.ndarray,
    limits: np.ndarray,
    spans: np.ndarray,
) -> int:
    count = 0
    for document in range(len(offsets) - 1):
        first, last, first_span = offsets[document], offsets[document + 1], count
        position = first
        while position < last - 1:
            slot = _hash_pair(
                _fold_digit(codes[np.uint64(position)]), _fold_digit(codes[np.uint64(position + 1)])
            )
            for phrase in range(table[slot], table[slot + 1]):
                size = phrase_offsets[phrase + 1] - phrase_offsets[phrase]
                head, tail, spared = limits[phrase, 0], limits[phrase, 1], limits[phrase, 4]
                matches = position + size <= last and position - first >= spared
                matches &= position - first < head or last - position <= tail
                for offset in range(size if matches else 0):
                    matches &= (
                        _fold_digit(codes[position + offset]) == phrases[phrase_offsets[phrase] + offset]
                    )
                if not matches:
                    continue
                before, after = limits[phrase, 2], limits[phrase, 3]
                start, end = position, min(position + size + after, last)
                while start > max(position - before, first) and not _is_clause_end(codes[start - 1]):
                    start -= 1
                while count > first_span and start <= spans[count - 1, 1]:
                    count -= 1
                    start, end = min(start, spans[count, 0]), max(end, spans[count, 1])
                spans[count, 0], spans[count, 1] = start, end
                count += 1
            position += 1
            if position - first == EDGE_LENGTH:
                position = max(position, last - EDGE_LENGTH)
    return count
