"""What is new in a feed: words that a model has never seen, and lines that recur across texts."""

import math
import re
from collections import Counter
from itertools import compress

from wenlei.model.artifact import ModelArtifact
from wenlei.text.documents import Documents, build_word_documents

MAX_REPORTED_WORDS, MIN_DOCUMENT_COUNT = 20, 3
MAX_REPORTED_LINES, MIN_LINE_COUNT, MIN_LINE_SHARE = 20, 5, 0.02
SEED_LENGTH, MAX_LINE_LENGTH = 4, 500  # characters
MIN_EXTENSION_SHARE = 0.9  # of the texts that contain a seed, which must contain the extended line too

# Normalisation removes control characters, so no text contains these.
_START, _END, _MASK = "\x02", "\x03", "\x00"
_SENTENCE_ENDS = "。!?;"
_SENTENCE = re.compile(rf"(?<=[{_SENTENCE_ENDS}])[^{_SENTENCE_ENDS}]{{{SEED_LENGTH},}}[{_SENTENCE_ENDS}]")
_NUMBER = re.compile("[0-9]+")


def find_new_words(model: ModelArtifact, documents: Documents) -> dict[str, float]:
    """Return the most frequent unknown words, each with its share of `documents`."""
    counts = Counter(
        word
        for chunk in documents.iter_chunks(documents.rows)
        for words in chunk.to_word_lists()
        for word in dict.fromkeys(words)
    )
    words = [
        word
        for word, count in counts.most_common()
        if count >= MIN_DOCUMENT_COUNT and len(word) > 1 and word.isalpha()
    ]
    if not words:
        return {}
    is_unknown = model.ensemble.primary_scorer.find_unknown_words(
        build_word_documents(model.preprocessor, words)
    )
    return {
        word: counts[word] / len(documents) for word in list(compress(words, is_unknown))[:MAX_REPORTED_WORDS]
    }


def find_recurring_lines(model: ModelArtifact, raw_texts: list[str]) -> dict[str, float]:
    """Return the sentences, openings and endings that many distinct texts share, each with its share of them.

    Any number matches any other. Each frequent seed is extended as far as its texts agree, and then masked, so that a
    footer of several sentences is reported once.
    """
    normalised = model.preprocessor.normalise(raw_texts).characters.to_strings()
    originals = [f"{_START}{text}{_END}" for text in dict.fromkeys(normalised) if text]
    texts = [_NUMBER.sub("0", text) for text in originals]
    min_count = max(MIN_LINE_COUNT, math.ceil(MIN_LINE_SHARE * len(texts)))
    seed_counts = Counter(seed for text in texts for seed in _extract_seeds(text))
    shares: dict[str, float] = {}
    for seed, count in seed_counts.most_common():
        if count < min_count or len(shares) == MAX_REPORTED_LINES:
            break
        starts = {row: start for row, text in enumerate(texts) if (start := text.find(seed)) >= 0}
        if len(starts) < min_count:
            continue
        starts, length = _extend_seed(texts, starts, len(seed))
        row, start = next(iter(starts.items()))
        pattern = re.escape(texts[row][start : start + length]).replace("0", _NUMBER.pattern)
        line = re.findall(pattern, originals[row])[0].strip(_START + _END).lstrip(_SENTENCE_ENDS)
        if sum(map(str.isalpha, line)) < SEED_LENGTH:
            continue
        shares[line] = shares.get(line, 0) + len(starts) / len(texts)
        for row, start in starts.items():
            texts[row] = texts[row][:start] + _MASK * length + texts[row][start + length :]
    return dict(sorted(shares.items(), key=lambda item: -item[1]))


def _extract_seeds(text: str) -> list[str]:
    edges = text[: SEED_LENGTH + 1], text[-SEED_LENGTH - 1 :]
    return list(dict.fromkeys([*edges, *_SENTENCE.findall(text)]))


def _extend_seed(texts: list[str], starts: dict[int, int], length: int) -> tuple[dict[int, int], int]:
    """Extend a match of `length` characters both ways. `starts` maps a text's index to the match's offset."""
    min_count = MIN_EXTENSION_SHARE * len(starts)
    for is_leftward in (False, True):
        while length < MAX_LINE_LENGTH:
            offset = -1 if is_leftward else length
            neighbours = {
                row: texts[row][start + offset : start + offset + 1] for row, start in starts.items()
            }
            [(character, count)] = Counter(neighbours.values()).most_common(1)
            if character in ("", _MASK) or count < min_count:
                break
            starts = {
                row: start - is_leftward for row, start in starts.items() if neighbours[row] == character
            }
            length += 1
    return starts, length
