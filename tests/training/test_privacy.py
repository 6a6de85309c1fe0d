import numpy as np
import pytest

import wenlei
from wenlei.text.terms import compute_ngram_keys

SECRET = "住户某甲某乙拖欠物业费家住示范区样板南里七栋"


def find_stored_bigrams(model, text):
    """Return a mask of the bigrams of `text` that `model` stores."""
    keys = compute_ngram_keys(model.artifact.preprocessor.preprocess([text]).characters, 2)[0].values[3::2]
    return np.isin(keys, model.artifact.ensemble.primary_scorer.features.keys)


@pytest.mark.parametrize("name", ["hybrid", "ngrams:ngram_order=3"])
def test_unique_sentence_cannot_be_reconstructed_from_bigrams(demo_corpus, name):
    texts, labels = [*demo_corpus.texts[:200], SECRET], [*demo_corpus.labels[:200], "财经"]
    stored_mask = find_stored_bigrams(wenlei.train(texts, labels, model=name, progress=False), SECRET)
    # Only dictionary words such as 物业费 remain, without the bigrams that would give their order.
    assert stored_mask.any()
    assert max(map(len, "".join("x" if is_stored else " " for is_stored in stored_mask).split())) <= 3
    assert find_stored_bigrams(
        wenlei.train([*texts, f"另{SECRET}"], [*labels, "财经"], model=name, progress=False), SECRET
    ).all()


def test_pii_masking_keeps_numeric_word_ids(demo_corpus):
    texts = [" ".join(str(ord(character) % 7919) for character in text) for text in demo_corpus.texts]
    assert wenlei.train(texts, demo_corpus.labels, progress=False).summary.scores["hybrid"]["accuracy"] > 0.85


def test_train_rejects_mostly_unreadable_texts(demo_corpus):
    texts = [text if row % 5 == 0 else f"138{row:08}" for row, text in enumerate(demo_corpus.texts)]
    with pytest.raises(wenlei.InputError, match=r"Most of the training texts hold no words.*13800000002"):
        wenlei.train(texts, demo_corpus.labels, progress=False)
