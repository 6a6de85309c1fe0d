"""Read a spaCy model's word vectors without importing spaCy."""

from pathlib import Path

import msgpack
import numpy as np
import orjson

from wenlei.utils.arrays import compute_offsets
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _
from wenlei.utils.kernels import kernel
from wenlei.vectors.word_vectors import SharedVectors

FILES = ("vocab/vectors", "vocab/key2row", "vocab/strings.json")

_MULTIPLIER, _SHIFT = np.uint64(0xC6A4A7935BD1E995), np.uint64(47)


def find_model_directory(directory: Path) -> Path:
    """Also search subdirectories, where an installed package keeps its model."""
    for path in (directory, *sorted(directory.iterdir())):
        if all((path / file).is_file() for file in FILES):
            return path
    raise InputError(
        _(
            "{path} is not a spaCy model with word vectors, which needs {files}. Pass one, or a word2vec file.",
            path=directory,
            files=list(FILES),
        )
    )


def read_spacy_vectors(directory: Path) -> SharedVectors:
    table_file, rows_file, strings_file = (find_model_directory(directory) / file for file in FILES)
    try:
        table = np.load(table_file, allow_pickle=False).astype(np.float32, copy=False)
        key_rows = msgpack.unpackb(rows_file.read_bytes(), strict_map_key=False)
        keys = np.fromiter(key_rows, np.uint64, len(key_rows))
        rows = np.fromiter(key_rows.values(), np.int64, len(key_rows))
        strings = orjson.loads(strings_file.read_bytes())
        encoded = list(map(str.encode, strings))
        if table.ndim != 2 or not 0 <= rows.min() <= rows.max() < len(table) or not np.isfinite(table).all():
            raise ValueError
    except (ValueError, TypeError, AttributeError, OverflowError, EOFError, OSError):
        raise InputError(
            _(
                "The word vectors in {path} are missing, damaged or truncated. Download them again, or choose "
                "a model that has some, such as spacy/zh_core_web_md.",
                path=directory,
            )
        ) from None
    # spaCy keys words by hash, in descending frequency.
    data = np.frombuffer(b"".join(encoded), np.uint8)
    hashes = _compute_murmur_hashes(data, compute_offsets(map(len, encoded)))
    by_hash, by_key = hashes.argsort(), keys.argsort()
    indices = np.empty(len(keys), np.int64)
    indices[by_key] = by_hash[np.searchsorted(hashes[by_hash], keys[by_key]) % len(hashes)]
    matched = hashes[indices] == keys
    return SharedVectors(np.array(strings, object)[indices[matched]].tolist(), rows[matched], table)


@kernel
def _compute_murmur_hashes(data: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """MurmurHash64A with seed 1."""
    hashes = np.empty(len(offsets) - 1, np.uint64)
    for word in range(len(hashes)):
        state = np.uint64(1) ^ np.uint64(offsets[word + 1] - offsets[word]) * _MULTIPLIER
        for start in range(offsets[word], offsets[word + 1], 8):
            size, block = min(offsets[word + 1] - start, 8), np.uint64(0)
            for offset in range(size):
                block |= np.uint64(data[start + offset]) << np.uint64(8 * offset)
            if size == 8:
                block *= _MULTIPLIER
                block = (block ^ block >> _SHIFT) * _MULTIPLIER
            state = (state ^ block) * _MULTIPLIER
        state = (state ^ state >> _SHIFT) * _MULTIPLIER
        hashes[word] = state ^ state >> _SHIFT
    return hashes
