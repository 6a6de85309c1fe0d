import json

import msgpack
import numpy as np
import pytest

from wenlei.utils.arrays import compute_offsets
from wenlei.vectors.spacy_reader import _compute_murmur_hashes

UNSEEN_WORDS = {"体育": "麒麟", "财经": "貔貅"}


@pytest.fixture(scope="session")
def few(demo_corpus):
    """Three labelled texts per class, an unlabelled pool, and a test set."""
    by_class = [
        [row for row in range(500) if demo_corpus.labels[row] == name] for name in demo_corpus.classes
    ]
    labelled, pool, test = (
        demo_corpus.take(row for rows in by_class for row in rows[subset])
        for subset in (slice(3), slice(3, 70), slice(70, None))
    )
    return labelled, pool.texts, test


@pytest.fixture(scope="session")
def word_table(demo_corpus):
    """Synthetic vectors: each character bigram has its count in each class, plus noise."""
    sums = {}
    for text, label in zip(demo_corpus.texts, demo_corpus.labels, strict=True):
        for word in {text[index : index + 2] for index in range(len(text) - 1)} | {
            label,
            UNSEEN_WORDS.get(label, label),
        }:
            sums.setdefault(word, np.zeros(8))[demo_corpus.classes.index(label)] += 1
    words = sorted((word for word in sums if word.isalpha()), key=lambda word: (-sums[word].sum(), word))
    return words, (
        np.array([sums[word] for word in words]) + np.random.default_rng(0).normal(0, 0.3, (len(words), 8))
    ).astype(np.float32)


@pytest.fixture(scope="session")
def spacy_folder(word_table, tmp_path_factory):
    words, table = word_table
    directory = tmp_path_factory.mktemp("spacy")
    (directory / "vocab").mkdir()
    encoded = [word.encode() for word in words]
    keys = _compute_murmur_hashes(
        np.frombuffer(b"".join(encoded), np.uint8), compute_offsets(map(len, encoded))
    )
    with (directory / "vocab/vectors").open("wb") as file:
        np.save(file, table[::-1])
    (directory / "vocab/key2row").write_bytes(
        msgpack.packb(dict(zip(keys.tolist(), range(len(words))[::-1], strict=True)))
    )
    (directory / "vocab/strings.json").write_text(json.dumps(["NOUN", *sorted(words)]))
    return directory
