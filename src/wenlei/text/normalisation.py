"""Text normalisation: character mapping, then removal of markup and white space.

One space is kept between two Latin letters or digits, so pre-segmented and raw text normalise identically.
"""

from typing import NamedTuple

import numpy as np

from wenlei.text.characters import DELETED, SPACE, TABLE_SIZE
from wenlei.text.markup import CONTINUATION, is_alphanumeric, may_open_markup, replace_markup
from wenlei.text.ragged import Ragged, to_code_points
from wenlei.utils.kernels import kernel


class NormalisedTexts(NamedTuple):
    """Normalised texts and, if tracked, each character's `[start, end)` in its source text."""

    characters: Ragged
    source_spans: np.ndarray

    def remove_spans(self, spans: np.ndarray) -> "NormalisedTexts":
        """Remove sorted, disjoint `[start, end)` spans, overwriting this object's arrays."""
        if not len(spans):
            return self
        codes = self.characters.values
        offsets = _remove_spans(codes, self.characters.offsets, self.source_spans, spans)
        return NormalisedTexts(Ragged(codes[: offsets[-1]], offsets), self.source_spans[: offsets[-1]])


class Normaliser:
    def __init__(self, pairs: np.ndarray, tags: list[str], decodes_entities: bool) -> None:
        """If `tags` is empty, every name counts as an HTML tag."""
        self._table = np.arange(TABLE_SIZE, dtype=np.uint32)
        self._table[pairs[:, 0]] = pairs[:, 1]
        self._decodes_entities = decodes_entities
        names = to_code_points(tags)
        self._tags = names.values.copy(), names.offsets

    def __call__(self, texts: list[str], track: bool) -> NormalisedTexts:
        raw = to_code_points(texts)
        codes, offsets = np.empty(len(raw.values), np.uint32), raw.offsets
        sources = np.empty((len(codes) if track else 0, 2), np.int32)
        if _translate(raw.values, self._table, codes):
            replace_markup(codes, offsets, *self._tags, self._table, self._decodes_entities)
        _drop_spaces(codes, offsets, sources)
        return NormalisedTexts(Ragged(codes[: offsets[-1]], offsets), sources[: offsets[-1]])


@kernel
def _remove_spans(
    codes: np.ndarray, offsets: np.ndarray, sources: np.ndarray, spans: np.ndarray
) -> np.ndarray:
    size = spans[0, 0]
    for span in range(len(spans)):
        start, stop = spans[span, 1], spans[span + 1, 0] if span + 1 < len(spans) else len(codes)
        for offset in range(stop - start):
            codes[np.uint64(size + offset)] = codes[np.uint64(start + offset)]
        for offset in range(stop - start if len(sources) else 0):
            sources[size + offset, 0] = sources[start + offset, 0]
            sources[size + offset, 1] = sources[start + offset, 1]
        size += stop - start
    new_offsets, span, removed = np.empty_like(offsets), 0, 0
    for document in range(len(offsets)):
        while span < len(spans) and spans[span, 1] <= offsets[document]:
            removed, span = removed + spans[span, 1] - spans[span, 0], span + 1
        new_offsets[document] = offsets[document] - removed
    return new_offsets


@kernel
def _translate(raw: np.ndarray, table: np.ndarray, codes: np.ndarray) -> bool:
    """Map `raw` into `codes`, and return whether it may contain markup."""
    has_markup = False
    for position in range(len(raw)):
        code = table[raw[position]] if raw[position] < TABLE_SIZE else raw[position]
        codes[position] = code
        has_markup |= may_open_markup(code)
    return has_markup


@kernel
def _drop_spaces(codes: np.ndarray, offsets: np.ndarray, sources: np.ndarray) -> None:
    """Update `codes` and `offsets` in place. The write position never passes the read position."""
    track, size, start = len(sources) > 0, 0, 0
    for document in range(len(offsets) - 1):
        text, first, after_space = codes[start : offsets[document + 1]], size, False
        for position in range(len(text)):
            code = text[position]
            if (code == SPACE) | (code == DELETED) | (code == CONTINUATION):
                after_space |= code == SPACE
                if track and code == CONTINUATION:
                    sources[size - 1, 1] = position + 1
                continue
            if after_space and size > first and is_alphanumeric(code) and is_alphanumeric(codes[size - 1]):
                codes[size] = SPACE
                if track:
                    sources[size, 0], sources[size, 1] = position - 1, position
                size += 1
            codes[np.uint64(size)] = code
            if track:
                sources[size, 0], sources[size, 1] = position, position + 1
            size, after_space = size + 1, False
        start, offsets[document + 1] = offsets[document + 1], size
