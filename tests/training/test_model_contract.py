"""The contract that every model satisfies."""

import pickle

import numpy as np
import pytest

import wenlei
from wenlei.config.settings import MODELS, VECTOR_BASELINES


@pytest.mark.parametrize("name", MODELS)
def test_model_trains_predicts_round_trips_and_explains(name, demo_corpus, tmp_path):
    training, test = (
        demo_corpus.take(row for row in range(500) if row % 4),
        demo_corpus.take(range(0, 500, 4)),
    )
    settings = {
        "epochs": 8,
        "batch_size": 16,
        "min_count": 1,
        "word2vec_epochs": 200,
        "skip_gram": True,
        "neighbours": 5,
    }
    model = wenlei.train(training, model=name, refit=False, progress=False, **settings)
    # Random accuracy is 0.2. Last-state pooling, and word vectors from 375 sentences, are less accurate.
    is_weak = name.endswith("last") or name in VECTOR_BASELINES
    assert model.evaluate(test).accuracy >= (0.5 if is_weak else 0.7)

    texts = ["国足", "", *demo_corpus.texts[1:8], "".join(demo_corpus.texts)]
    batched = model.predict_proba(texts)
    np.testing.assert_allclose(batched.sum(axis=1), 1)
    np.testing.assert_allclose(np.vstack([model.predict_proba([text]) for text in texts]), batched, atol=1e-5)

    model.save(tmp_path / "model.wenlei")
    for copy in (wenlei.load(tmp_path / "model.wenlei"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(copy.predict_proba(texts), batched, rtol=0, atol=1e-12)
        assert (copy.id, copy.settings, copy.summary) == (model.id, model.settings, model.summary)

    if name.endswith("last") or name in ("svm", "knn", "nb"):
        with pytest.raises(wenlei.InputError, match="cannot be split by word"):
            model.explain(texts[2])
    else:
        for explanation in model.explain([texts[2], texts[-1]]):
            total = sum(word.contribution for word in explanation.words) + explanation.bias
            assert total == pytest.approx(explanation.score, abs=1e-4)
            assert (explanation.words[0].attention is None) == (
                name.endswith("mean") or "tfidf" in name or name == "ngrams"
            )
