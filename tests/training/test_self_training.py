import random
import runpy
from pathlib import Path

import numpy as np
import pytest

import wenlei
from wenlei.model.persistence.export import export_model
from wenlei.training.semi_supervised import pseudo_labels
from wenlei.training.semi_supervised.class_shares import estimate_class_shares


def generate_texts(counts, seed):
    """Return texts and labels, with `counts[topic]` of each topic. A topic favours its own 150 characters."""
    rng, labels = np.random.default_rng(seed), np.repeat(np.arange(len(counts)), counts)
    shape = (len(labels), 20)
    topics = np.where(rng.random(shape) < 0.35, labels[:, None], rng.integers(8, size=shape))
    code_points = 0xAC00 + 150 * topics + rng.integers(150, size=shape)  # Hangul, which is not normalised
    return ["".join(map(chr, row)) for row in code_points], [f"topic{label}" for label in labels]


def compute_accuracy(model, texts, labels):
    return np.mean(np.array(model.predict(texts).labels) == np.array(labels))


@pytest.mark.parametrize("expected", [(0.25, 0.25, 0.25, 0.25), (0.73, 0.09, 0.09, 0.09)])
def test_class_shares_are_estimated_from_calibrated_probabilities(expected):
    rng, priors = np.random.default_rng(0), np.full(4, 0.25)
    odds = np.exp(1.5 * (1.5 * np.eye(4)[rng.choice(4, 3000, p=expected)] + rng.normal(size=(3000, 4))))
    probabilities = odds / odds.sum(axis=1, keepdims=True)
    assert estimate_class_shares(probabilities, priors, 200, priors) == pytest.approx(expected, abs=0.04)
    assert estimate_class_shares(probabilities, priors, 0, priors) == pytest.approx(priors)


def test_skewed_pool_does_not_lower_accuracy():
    labelled, pool = generate_texts([20] * 4, 0), generate_texts([1095, 135, 135, 135], 1)
    supervised, self_trained = (
        wenlei.train(labelled, unlabelled=texts, progress=False) for texts in (None, pool[0])
    )
    assert self_trained.summary.pseudo_label_outcome == "kept"
    for rows in (pool, generate_texts([200] * 4, 2)):
        assert compute_accuracy(self_trained, *rows) > compute_accuracy(supervised, *rows)


def test_unknown_topics_in_the_pool_get_low_confidence(capsys):
    labelled, pool = generate_texts([25] * 4, 0), generate_texts([250] * 6, 1)[0]
    supervised, self_trained = (wenlei.train(labelled, unlabelled=texts) for texts in (None, pool))
    assert "resemble none of the classes" in capsys.readouterr().err
    known, unknown = generate_texts([200] * 4, 2), generate_texts([0, 0, 0, 0, 200, 200], 3)[0]
    assert compute_accuracy(self_trained, *known) > compute_accuracy(supervised, *known)
    before, after = (
        (model.predict(unknown).confidences > 0.8).mean() for model in (supervised, self_trained)
    )
    assert after <= before


def test_confidence_on_the_pool_matches_its_accuracy(capsys):
    pool = generate_texts([300] * 4, 1)
    model = wenlei.train(generate_texts([25] * 4, 0), unlabelled=pool[0])
    assert "resemble none of the classes" not in capsys.readouterr().err
    assert model.summary.pseudo_label_outcome == "kept"
    assert model.predict(pool[0]).confidences.mean() == pytest.approx(
        compute_accuracy(model, *pool), abs=0.05
    )


def test_pool_without_a_repeated_term_is_usable():
    texts = [chr(0xAC00 + index) for index in range(14)]
    assert (
        wenlei.train(
            texts[:10], ["A", "B"] * 5, unlabelled=texts[10:], progress=False
        ).summary.unlabelled_count
        == 4
    )


def test_self_training_improves_accuracy(few):
    labelled, pool, test = few
    supervised, self_trained = (
        wenlei.train(labelled, unlabelled=texts, progress=False) for texts in (None, pool)
    )
    assert self_trained.evaluate(test).accuracy > supervised.evaluate(test).accuracy + 0.05
    assert (self_trained.summary.documents, self_trained.summary.validation_documents) == (15, 15)
    assert "335 unlabelled texts was kept" in self_trained.summary.summary_message
    assert (
        wenlei.train(labelled, unlabelled=pool, self_training=False, progress=False).summary.scores
        == supervised.summary.scores
    )


def test_self_training_uses_unlabelled_rows_of_the_data_file(few, tmp_path, run_cli):
    labelled, pool, _ = few
    rows = [*zip(labelled.labels, labelled.texts, strict=True), *(("", text) for text in pool)]
    (tmp_path / "news.tsv").write_text(
        "label\ttext\n" + "".join(f"{label}\t{text}\n" for label, text in rows), "utf-8"
    )
    result = run_cli("train", tmp_path / "news.tsv", "-o", tmp_path / "m")
    assert "335 unlabelled texts" in result.stdout
    assert result.stderr.endswith("--vectors spacy/zh_core_web_md\n")


def test_harmful_pseudo_labels_are_discarded(demo_corpus, monkeypatch):
    original = pseudo_labels.sharpen_and_align
    monkeypatch.setattr(
        pseudo_labels, "sharpen_and_align", lambda *arguments: np.roll(original(*arguments), 1, axis=1)
    )
    labelled = demo_corpus.take(range(0, 500, 5))
    model = wenlei.train(labelled, unlabelled=demo_corpus.texts, progress=False)
    assert "was not kept" in model.summary.summary_message
    assert model.summary.scores["self-trained"]["accuracy"] < model.summary.scores["hybrid"]["accuracy"]
    assert model.evaluate(demo_corpus).accuracy > 0.8


def test_pseudo_labels_do_not_leak_validation_labels(demo_corpus):
    """The labels are random, and the pool has a third of each labelled text, which could leak its label."""
    rng, texts = random.Random(0), demo_corpus.texts[:300]
    pool = [text[:8] + other[:30] for text, other in zip(texts, demo_corpus.texts[200:], strict=True)] + [
        f"转载：{text}" for text in texts
    ]
    model = wenlei.train(texts, [rng.choice("AB") for _ in texts], unlabelled=pool, progress=False)
    assert model.summary.unlabelled_count <= 300
    assert max(scores["accuracy"] for scores in model.summary.scores.values()) < 0.58


def test_self_training_is_skipped_without_validation(few):
    model = wenlei.train(
        ["国足客场取胜", "央行下调利率"], ["体育", "财经"], unlabelled=few[1], progress=False
    )
    assert "were not used" in model.summary.summary_message


@pytest.mark.parametrize("name", ["tfidf-nb", "gru-attention:epochs=1:refit=false"])
def test_other_models_use_pseudo_labels(few, name):
    model = wenlei.train(few[0], valid=few[2], unlabelled=few[1], model=name, progress=False)
    assert model.summary.pseudo_label_outcome == "kept"
    assert model.predict(few[1]).labelled_mask.all()


def test_multi_label_pool_of_one_text_is_usable(few):
    texts, labels = few[0].texts, [[label, "新闻"] for label in few[0].labels]
    model = wenlei.train(texts, labels, unlabelled=few[1][:1], progress=False)
    assert model.summary.unlabelled_count == 1


def test_confidence_on_the_pool_matches_confidence_on_new_texts(few, tmp_path):
    labelled, pool, test = few
    model = wenlei.train(labelled, unlabelled=pool, progress=False)
    assert model.summary.pseudo_label_outcome == "kept"
    test_confidence = model.predict(test).confidences.mean()
    assert model.predict(pool).confidences.mean() == pytest.approx(test_confidence, abs=0.05)

    export_model(model.artifact, model.id, tmp_path)
    exported = runpy.run_path(str(Path(__file__).parents[2] / "examples/predict_exported.py"))[
        "ExportedModel"
    ](tmp_path)
    for text in (pool[0], test.texts[0]):
        np.testing.assert_allclose(exported.probabilities(text), model.predict_proba(text)[0], atol=1e-5)
