"""Word vector containers."""

import bz2
import gzip
import lzma
import os
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wenlei.files.atomic import open_atomic
from wenlei.text.characters import build_character_pairs
from wenlei.text.documents import TextPreprocessor
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _

_COMPRESSORS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


class SharedVectors(NamedTuple):
    """Words in descending frequency. Several may map to one row of `table`."""

    words: list[str]
    rows: np.ndarray
    table: np.ndarray


@dataclass(repr=False)
class WordVectors:
    """Word vectors: `values[i]` is the float32 vector of `words[i]`."""

    words: list[str]
    values: np.ndarray
    warnings: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.words)

    def __repr__(self) -> str:
        return f"<{len(self):,} word vectors of {self.values.shape[1]} numbers>"

    def similar(self, word: str, count: int = 10) -> list[tuple[str, float]]:
        """Find the nearest words by cosine similarity.

        Args:
            word: The query word, which is normalised if it has no exact match.
            count: The maximum number of results.

        Returns:
            (word, similarity) pairs, most similar first.

        Raises:
            InputError: If `word` has no vector.
        """
        spellings = (word, *TextPreprocessor(build_character_pairs(), []).normalise_words([word]))
        row = next((self.words.index(spelling) for spelling in spellings if spelling in self.words), None)
        if row is None:
            raise InputError(
                _(
                    "{word!r} is not among the {count:,} words with a vector. Try a more frequent word.",
                    word=word,
                    count=len(self),
                )
            )
        norms = np.maximum(np.sqrt(np.einsum("ij,ij->i", self.values, self.values)), 1e-12)
        cosines = self.values @ self.values[row] / norms / norms[row]
        nearest = [other for other in np.argsort(-cosines, kind="stable")[: count + 1] if other != row]
        return [(self.words[other], float(cosines[other])) for other in nearest[:count]]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Save the vectors in word2vec format.

        Args:
            path: The output file. A `.bin` suffix selects binary; `.gz`, `.bz2` or `.xz` compresses it.

        Raises:
            InputError: If `path` cannot be written.
        """
        suffixes = ["", *Path(os.fspath(path).lower()).suffixes]
        binary, compress = ".bin" in suffixes, _COMPRESSORS.get(suffixes[-1])
        row_format = " ".join(["%.6g"] * self.values.shape[1])
        with open_atomic(path) as raw, compress(raw, "wb") if compress else nullcontext(raw) as file:
            file.write(b"%d %d\n" % self.values.shape)
            for word, vector in zip(self.words, self.values.astype("<f4"), strict=True):
                row = vector.tobytes() if binary else (row_format % tuple(vector.tolist())).encode()
                file.write(word.encode() + b" " + row + b"\n")
