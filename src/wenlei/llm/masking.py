"""Preparing a text to leave the machine: private numbers are masked, and the rest keeps its spelling."""

import re
from collections.abc import Sequence
from functools import cache

import numpy as np

from wenlei.text.characters import build_character_pairs
from wenlei.text.documents import TextPreprocessor
from wenlei.text.normalisation import NormalisedTexts
from wenlei.text.pii_masking import PII_PATTERN, PII_PLACEHOLDER, mask_pii
from wenlei.text.ragged import Ragged, to_code_points

MASK = "[已隐去]"
MAX_TEXT_CHARACTERS = 2_000  # With the prompt, this fits Ollama's default context of 4,096 tokens.
_ELLIPSIS = "\n……\n"
_PII_REGEX = re.compile(PII_PATTERN)


def prepare_texts(texts: Sequence[str], max_characters: int = MAX_TEXT_CHARACTERS) -> list[str]:
    """Mask `texts`, and then remove the middle of those over `max_characters`."""
    masked = _replace_placeholders(texts, _build_preprocessor().normalise(list(texts), track=True))
    # Normalisation drops markup, but the sent text keeps it, as in <a href="tel:...">.
    masked = _replace_placeholders(masked, mask_pii(_fold_characters(masked), _PII_REGEX))
    tail = max_characters // 4
    head = max_characters - tail - len(_ELLIPSIS)
    return [
        text if len(text) <= max_characters else text[:head] + _ELLIPSIS + text[-tail:] for text in masked
    ]


@cache
def _build_preprocessor() -> TextPreprocessor:
    return TextPreprocessor(build_character_pairs(), [])


def _fold_characters(texts: list[str]) -> NormalisedTexts:
    """Map width and case one character at a time, removing nothing."""
    source, pairs = to_code_points(texts), build_character_pairs()
    indices = np.minimum(pairs[:, 0].searchsorted(source.values), len(pairs) - 1)
    codes = np.where(pairs[indices, 0] == source.values, pairs[indices, 1], source.values)
    starts = (np.arange(len(codes)) - source.offsets[source.row_indices]).astype(np.int32)
    return NormalisedTexts(Ragged(codes, source.offsets), np.stack([starts, starts + 1], axis=1))


def _replace_placeholders(texts: Sequence[str], normalised: NormalisedTexts) -> list[str]:
    result = list(texts)
    positions = np.flatnonzero(normalised.characters.values == PII_PLACEHOLDER)
    rows = normalised.characters.offsets.searchsorted(positions, "right") - 1
    spans = normalised.source_spans[positions]
    for row, (start, end) in zip(rows[::-1].tolist(), spans[::-1].tolist(), strict=True):
        result[row] = result[row][:start] + MASK + result[row][end:]
    return result
