"""Each class's most indicative words, in which a user can spot label leakage such as a source tag."""

import numpy as np

from wenlei.config.loading import load_builtin_stop_words
from wenlei.model.ensemble import Ensemble
from wenlei.model.scorers.base import ScorerOutput
from wenlei.text.documents import build_word_documents
from wenlei.text.vocabulary import find_most_common_words
from wenlei.training.dataset import Dataset

SAMPLE_CHARACTERS, CANDIDATE_COUNT, WORDS_PER_CLASS = 1_000_000, 5_000, 10


def find_top_words(dataset: Dataset, rows: np.ndarray, ensemble: Ensemble) -> dict[str, list[str]]:
    """Score each frequent word as a document, and rank the words by their margin over the second class."""
    sample = rows[:: 1 + dataset.documents.characters.lengths[rows].sum() // SAMPLE_CHARACTERS]
    candidates = find_most_common_words(
        dataset.documents, sample, list(load_builtin_stop_words()), CANDIDATE_COUNT, 2
    )
    words = [word for word in candidates if word.isalnum() and not word.isdigit()]
    if not words:
        return {}
    documents = build_word_documents(dataset.documents.preprocessor, words)
    outputs = [component.scorer.score(documents) for component in ensemble.first_stage]
    heads = ScorerOutput.join_heads(outputs).logits.reshape(len(words), -1, len(dataset.classes))
    logits = np.einsum("h,whc->wc", ensemble.stacker.combination.weights[-1], heads)
    logits[outputs[0].evidence == 0] = 0
    # A rare word may have as large a margin, but it decides few documents.
    frequency_weights = np.log(2 * len(words) / np.arange(1, len(words) + 1))
    margins = (logits - np.sort(logits, axis=1)[:, -2:-1]) * frequency_weights[:, None]
    top_rows = np.argsort(-margins, axis=0, kind="stable")[:WORDS_PER_CLASS]
    return {
        label: [words[row] for row in top_rows[:, column] if margins[row, column] > 0]
        for column, label in enumerate(dataset.classes.names)
    }
