"""The text preprocessor, and batches of preprocessed documents."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import TypeVar

import numpy as np

from wenlei.text.boilerplate import BoilerplateFinder, BoilerplateRule
from wenlei.text.markup import HTML_TAGS
from wenlei.text.normalisation import NormalisedTexts, Normaliser
from wenlei.text.pii_masking import PII_PATTERN, mask_pii
from wenlei.text.ragged import Ragged, to_code_points
from wenlei.text.segmentation import Segmenter
from wenlei.utils.arrays import compute_offsets, split_by_size, validate_array
from wenlei.utils.threads import thread_map

Result = TypeVar("Result")

# Characters per task: enough to amortise Python's overhead, few enough for the CPU cache.
CHUNK_CHARACTERS = 2**16


@dataclass
class TextPreprocessor:
    """A model's preprocessing configuration, stored in its file."""

    character_pairs: np.ndarray
    user_words: list[str]
    # Keep a user word whole even where jieba splits it, at a space or symbol.
    force_user_words: bool = True
    tags: list[str] = field(default_factory=HTML_TAGS.copy)
    decodes_entities: bool = True  # If not, a numeric HTML entity is white space, like a named one.
    pii_pattern: str = PII_PATTERN
    boilerplate: list[BoilerplateRule] = field(default_factory=list)

    def __post_init__(self) -> None:
        validate_array("character_pairs", self.character_pairs, np.uint32, None, 2)
        self._pii_regex = re.compile(self.pii_pattern)

    @cached_property
    def _normaliser(self) -> Normaliser:
        return Normaliser(self.character_pairs, self.tags, self.decodes_entities)

    @cached_property
    def boilerplate_finder(self) -> BoilerplateFinder:
        return BoilerplateFinder(self.boilerplate)

    @cached_property
    def segmenter(self) -> Segmenter:
        return Segmenter(list(filter(None, self.normalise_words(self.user_words))), self.force_user_words)

    def normalise(self, texts: list[str], track: bool = False) -> NormalisedTexts:
        return mask_pii(self._normaliser(texts, track), self._pii_regex)

    def normalise_unmasked(self, texts: list[str]) -> list[str]:
        """Normalise `texts` without masking PII."""
        return self._normaliser(texts, False).characters.to_strings()

    def strip_boilerplate(self, texts: NormalisedTexts) -> NormalisedTexts:
        """Remove boilerplate, overwriting the arrays of `texts`."""
        if not self.boilerplate:
            return texts
        return texts.remove_spans(self.boilerplate_finder.find_spans(texts.characters))

    def normalise_words(self, words: list[str]) -> list[str]:
        return self.normalise(words).characters.to_strings()

    def preprocess(self, texts: list[str]) -> "Documents":
        return Documents(self, self.strip_boilerplate(self.normalise(texts)).characters)

    def preprocess_parallel(self, texts: list[str], threads: int) -> "Documents":
        offsets = compute_offsets(map(len, texts))
        chunks = split_by_size(offsets, CHUNK_CHARACTERS)
        parts = thread_map(lambda chunk: self.preprocess(texts[chunk]).characters, chunks, threads)
        return Documents(self, Ragged.concatenate(parts, offsets[-1]))


@dataclass
class Documents:
    preprocessor: TextPreprocessor
    characters: Ragged
    _word_lengths: Ragged | None = None

    def __len__(self) -> int:
        return len(self.characters)

    @property
    def rows(self) -> np.ndarray:
        return np.arange(len(self))

    @property
    def word_lengths(self) -> Ragged:
        """Computed on first use. A document's word lengths sum to its length."""
        if self._word_lengths is None:
            self._word_lengths = self.preprocessor.segmenter.compute_word_lengths(self.characters)
        return self._word_lengths

    def segment(self, threads: int, advance: Callable[[int], None]) -> None:
        """Segment all documents in parallel and cache the result, so that subsets reuse it."""

        def iter_word_lengths() -> Iterator[Ragged]:
            for words in self.map_chunks(lambda chunk: chunk.word_lengths, self.rows, threads):
                advance(len(words))
                yield words

        self._word_lengths = Ragged.concatenate(iter_word_lengths(), len(self.characters.values))

    @property
    def is_segmented(self) -> bool:
        return self._word_lengths is not None

    def to_word_lists(self) -> list[list[str]]:
        lengths = self.word_lengths
        words = Ragged(self.characters.values, compute_offsets(lengths.values)).to_strings()
        return [words[start:end] for start, end in pairwise(lengths.offsets.tolist())]

    def take(self, rows: np.ndarray) -> "Documents":
        words = None if self._word_lengths is None else self._word_lengths.take(rows)
        return Documents(self.preprocessor, self.characters.take(rows), words)

    def iter_chunks(self, rows: np.ndarray) -> Iterator["Documents"]:
        return self.map_chunks(lambda chunk: chunk, rows, threads=1)

    def map_chunks(
        self, function: Callable[["Documents"], Result], rows: np.ndarray, threads: int
    ) -> Iterator[Result]:
        chunks = split_by_size(compute_offsets(self.characters.lengths[rows] + 1), CHUNK_CHARACTERS)
        return thread_map(lambda chunk: function(self.take(rows[chunk])), chunks, threads)


def build_word_documents(preprocessor: TextPreprocessor, words: list[str]) -> Documents:
    """Make a one-word document of each normalised word."""
    characters = to_code_points(words)
    characters = Ragged(
        characters.values.copy(), characters.offsets
    )  # a read-only array would recompile kernels
    return Documents(
        preprocessor, characters, Ragged(characters.lengths.astype(np.int32), np.arange(len(words) + 1))
    )
