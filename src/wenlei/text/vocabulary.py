"""The embedding vocabulary of words and characters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wenlei.text.documents import Documents
from wenlei.text.key_table import KeyCounter, KeyTable
from wenlei.text.pii_masking import PII_PLACEHOLDER
from wenlei.text.ragged import Ragged, to_code_points, to_text
from wenlei.text.terms import compute_word_keys, is_content
from wenlei.utils.arrays import compute_offsets

FIRST_CJK_CODE_POINT = 0x3400


def hash_words(words: list[str]) -> np.ndarray:
    characters = to_code_points(words)
    lengths = Ragged(characters.lengths.astype(np.int32), characters.offsets)
    return compute_word_keys(characters, lengths).values


def compute_filtered_word_keys(documents: Documents, stop_words: KeyTable) -> Ragged:
    """Return word keys, with 0 for spaces and stop words."""
    keys = compute_word_keys(documents.characters, documents.word_lengths)
    keys.values[stop_words.lookup(keys.values) >= 0] = 0
    return keys


@dataclass
class Vocabulary:
    """Embedding row 0 is padding. The words follow, then the characters."""

    words: list[str]
    characters: str
    stop_words: list[str]
    drop_unknown: bool

    def __len__(self) -> int:
        return 1 + len(self.words) + len(self.characters)

    @cached_property
    def _word_table(self) -> KeyTable:
        return KeyTable(hash_words(self.words))

    @cached_property
    def _stop_table(self) -> KeyTable:
        return KeyTable(hash_words(self.stop_words))

    @cached_property
    def _character_rows(self) -> np.ndarray:
        codes = to_code_points([self.characters]).values
        rows = np.zeros(int(codes.max(initial=0)) + 2, np.int32)
        rows[codes] = np.arange(len(self) - len(codes), len(self))
        return rows

    def encode(self, documents: Documents, max_tokens: int = 0) -> tuple[Ragged, np.ndarray, np.ndarray]:
        """Return the tokens, their word indices, and each document's count of known content tokens.

        A token is the embedding rows of a word and of its first and last character.
        """
        keys = compute_filtered_word_keys(documents, self._stop_table)
        columns = [self._word_table.lookup(keys.values) + 1]
        known = columns[0] > 0
        kept = known.copy() if self.drop_unknown else keys.values != 0
        if max_tokens:
            kept_counts = compute_offsets(kept)
            kept &= kept_counts[:-1] - np.repeat(kept_counts[keys.offsets[:-1]], keys.lengths) < max_tokens
        if self.characters:
            ends = compute_offsets(documents.word_lengths.values)
            for position in (ends[:-1], ends[1:] - 1):
                codes = documents.characters.values[position]
                columns.append(self._character_rows.take(codes, mode="clip"))
                known |= (columns[-1] > 0) & (codes >= FIRST_CJK_CODE_POINT)  # a letter is uninformative
        words = np.flatnonzero(kept)
        tokens = Ragged(np.stack(columns, axis=1), keys.offsets).select_values(words)
        return tokens, words, keys.count_per_row(known & kept & is_content(keys.values))


def find_most_common_words(
    documents: Documents, rows: np.ndarray, stop_words: list[str], limit: int, min_count: int
) -> list[str]:
    """Rank the words of `rows` by document frequency."""
    stop_table = KeyTable(hash_words(stop_words))
    counter, spellings = KeyCounter(), {}
    for chunk in documents.iter_chunks(rows):
        keys = compute_filtered_word_keys(chunk, stop_table)
        new, ends = counter.add(keys), compute_offsets(chunk.word_lengths.values)
        text = to_text(chunk.characters.values)
        spans = zip(keys.values[new].tolist(), ends[new].tolist(), ends[new + 1].tolist(), strict=True)
        spellings.update({key: text[start:end] for key, start, end in spans})
    return [spellings[key] for key in counter.most_common(limit, min_count)[0].tolist()]


def collect_characters(words: list[str]) -> str:
    return "".join(sorted(set("".join(words)) - {chr(PII_PLACEHOLDER)}))
