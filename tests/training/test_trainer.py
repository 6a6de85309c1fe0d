import errno
import os
import random
import zipfile

import numpy as np
import pytest
import torch

import wenlei

FAST_SETTINGS = {"epochs": 2, "refit": False, "progress": False}


def test_train_is_deterministic_for_any_thread_count(demo_corpus):
    texts = [text * 6 for text in demo_corpus.texts]  # long enough for several shards
    settings = FAST_SETTINGS | {"start_vectors": "word2vec", "word2vec_epochs": 1}
    first, second, other = (
        wenlei.train(texts, demo_corpus.labels, seed=seed, threads=threads, **settings)
        for seed, threads in ((1, 1), (1, 2), (2, 2))
    )
    assert first.to_bytes() == second.to_bytes()
    assert not np.allclose(first.predict_proba(texts[:5]), other.predict_proba(texts[:5]))


def test_train_preserves_global_torch_state(demo_corpus):
    before = torch.get_rng_state(), torch.get_num_threads()
    wenlei.train(demo_corpus, **FAST_SETTINGS)
    assert torch.equal(torch.get_rng_state(), before[0])
    assert torch.get_num_threads() == before[1]


def test_train_is_insensitive_to_row_order(demo_corpus):
    rows = sorted((row for row in range(500) if row % 4), key=demo_corpus.labels.__getitem__)
    test = demo_corpus.take(range(0, 500, 4))
    scores = [
        wenlei.train(demo_corpus.take(order), model="bilstm-attention", refit=False, progress=False)
        .evaluate(test)
        .accuracy
        for order in (rows, random.Random(0).sample(rows, len(rows)))
    ]
    assert min(scores) > 0.75
    assert scores[0] == pytest.approx(scores[1], abs=0.08)


def test_summary_scores_each_component_and_the_ensemble(model):
    assert list(model.summary.scores) == ["n-grams", "network", "hybrid"]
    assert model.summary.validation_documents == 500
    assert model.summary.scores["hybrid"]["accuracy"] > 0.9
    assert "演员" in model.summary.strongest_words["娱乐"]


def test_top_words_expose_a_source_tag(demo_corpus):
    texts = [
        text + "，快讯" * (label == "科技")
        for text, label in zip(demo_corpus.texts, demo_corpus.labels, strict=True)
    ]
    assert (
        wenlei.train(texts, demo_corpus.labels, **FAST_SETTINGS).summary.strongest_words["科技"][0] == "快讯"
    )


def test_model_file_omits_pii_and_validation_words(demo_corpus, tmp_path):
    secrets = ["13800138000", "11010519491231002X", "HANMEIMEI", "麒麟"]
    texts = [f"{text}电话{secrets[0]}，证件{secrets[1]}，hanmeimei@example.cn" for text in demo_corpus.texts]
    valid = [f"麒麟，{text}" for text in demo_corpus.texts[::10]], demo_corpus.labels[::10]
    wenlei.train(texts, demo_corpus.labels, valid=valid, epochs=1, progress=False).save(tmp_path / "m")
    manifest = zipfile.ZipFile(tmp_path / "m").read("manifest.json").decode()
    assert "证件" in manifest
    assert [secret for secret in secrets if secret in manifest] == []


def test_rare_class_is_still_predicted(demo_corpus):
    by_class = {
        label: [
            text
            for text, text_label in zip(demo_corpus.texts, demo_corpus.labels, strict=True)
            if text_label == label
        ]
        for label in ("体育", "健康")
    }
    rng = random.Random(0)
    common = [rng.choice(by_class["体育"])[:20] + rng.choice(by_class["体育"])[20:] for _ in range(1500)]
    model = wenlei.train(
        common + by_class["健康"][:15], ["体育"] * 1500 + ["健康"] * 15, epochs=2, progress=False
    )
    assert model.evaluate(by_class["健康"][15:], ["健康"] * 85).accuracy > 0.5


@pytest.mark.parametrize("name", ["hybrid", "gru-last", "knn", "svm", "nb", "tfidf-nb"])
def test_train_accepts_one_document_per_class(name):
    model = wenlei.train(["国足客场取胜", "央行下调利率"], ["体育", "财经"], model=name, progress=False)
    assert model.predict(["国足客场取胜", "央行下调利率"]).labels == ["体育", "财经"]


@pytest.mark.parametrize("name", ["hybrid", "bilstm-attention", "tfidf-svm", "nb"])
def test_train_rejects_texts_without_words(name):
    with pytest.raises(wenlei.InputError, match="no words"):
        wenlei.train(["", " ", "<br>", ""], ["a", "b", "a", "b"], model=name, progress=False)


def test_train_preserves_label_strings(demo_corpus):
    names = dict(zip(sorted(set(demo_corpus.labels)), ["10", "2", "NA", "null", "007"], strict=True))
    model = wenlei.train(demo_corpus.texts, [names[label] for label in demo_corpus.labels], **FAST_SETTINGS)
    assert sorted(model.labels) == sorted(names.values())
    top_columns = model.predict_proba(demo_corpus.texts).argmax(axis=1)
    assert model.predict(demo_corpus.texts).labels == [model.labels[column] for column in top_columns]


def test_train_stops_on_nan_loss(demo_corpus):
    with pytest.raises(wenlei.InputError, match="NaN"):
        wenlei.train(demo_corpus, learning_rate=2e9, **FAST_SETTINGS)


def test_early_stopping_keeps_the_best_epoch(demo_corpus):
    training, valid = demo_corpus.take(range(0, 500, 2)), demo_corpus.take(range(1, 500, 2))
    settings = {
        "model": "lstm-attention",
        "calibrate": False,
        "balance_classes": False,
        "learning_rate_decay": False,
    }
    model = wenlei.train(
        training, valid=valid, epochs=50, patience=2, learning_rate=0.03, progress=False, **settings
    )
    losses = [point.validation_loss for point in model.summary.curve]
    assert len(losses) == model.summary.epochs + 2 < 50
    assert np.argmin(losses) == model.summary.epochs - 1
    assert model.evaluate(valid).log_loss == pytest.approx(min(losses), abs=0.02)


@pytest.mark.parametrize(
    ("failure", "expected"),
    [
        (KeyboardInterrupt(), KeyboardInterrupt),
        (OSError(errno.ENOSPC, "No space left on device"), wenlei.InputError),
    ],
)
def test_save_failure_preserves_the_previous_file(model, tmp_path, monkeypatch, failure, expected):
    def fail(_):
        raise failure

    (tmp_path / "news.wenlei").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(expected):
        model.save(tmp_path / "news.wenlei")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("news.wenlei", b"old")]


def test_max_size_prunes_and_reports_unpruned_scores(demo_corpus):
    pruned = wenlei.train(demo_corpus, max_size=0.2, **FAST_SETTINGS)
    assert len(pruned.to_bytes()) <= 200_000
    assert next(iter(pruned.summary.scores)).startswith("unpruned")
    assert pruned.evaluate(demo_corpus).accuracy > 0.95
    with pytest.raises(wenlei.InputError, match="cannot be pruned"):
        wenlei.train(demo_corpus, max_size=0.001, **FAST_SETTINGS)


def test_known_letters_do_not_make_an_unknown_word_known(demo_corpus):
    texts = [f"{text} ABC" for text in demo_corpus.texts]
    model = wenlei.train(texts, demo_corpus.labels, model="gru-attention", **FAST_SETTINGS)
    assert "A" in model.artifact.ensemble.primary_scorer.vocabulary.characters
    assert [prediction.label is None for prediction in model.predict(["cba", "abc"])] == [True, False]


def test_max_size_prunes_naive_bayes(demo_corpus):
    unpruned_size = len(wenlei.train(demo_corpus, model="tfidf-nb", progress=False).to_bytes())
    pruned = wenlei.train(demo_corpus, model="tfidf-nb", max_size=0.8 * unpruned_size / 1e6, progress=False)
    assert len(pruned.to_bytes()) <= 0.8 * unpruned_size


def test_train_rejects_label_separator_for_a_corpus(demo_corpus):
    with pytest.raises(wenlei.InputError, match=r"Pass label_separator to wenlei\.read"):
        wenlei.train(demo_corpus, label_separator="|")
