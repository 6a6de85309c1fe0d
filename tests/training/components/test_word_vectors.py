import os
import runpy
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from training.hub import serve_hub

import wenlei
from wenlei.files import hub
from wenlei.model.persistence.export import export_model
from wenlei.vectors.spacy_reader import _compute_murmur_hashes
from wenlei.vectors.word_vectors import WordVectors

ROOT = Path(__file__).parents[3]


@pytest.fixture(scope="module")
def vector_model(few, spacy_folder):
    return wenlei.train(few[0], vectors=spacy_folder, progress=False)


def test_murmur_hash_matches_spacy():
    """The expected value is from spaCy's documentation of its string store."""
    assert _compute_murmur_hashes(np.frombuffer(b"coffee", np.uint8), np.array([0, 6])).tolist() == [
        3197928453018144401
    ]


def test_vector_model_classifies_unseen_words(vector_model, few):
    assert (
        vector_model.evaluate(few[2]).accuracy
        > wenlei.train(few[0], progress=False).evaluate(few[2]).accuracy + 0.15
    )
    assert vector_model.predict(["麒麟", "貔貅"]).labels == ["体育", "财经"]
    assert list(vector_model.summary.scores) == ["n-grams", "vectors", "hybrid"]
    explanation = vector_model.explain("麒麟，麒麟")
    assert "麒麟" in explanation.keywords
    assert sum(word.contribution for word in explanation.words) + explanation.bias == pytest.approx(
        explanation.score, abs=1e-4
    )


def test_word2vec_file_matches_spacy_directory(vector_model, few, word_table, tmp_path):
    WordVectors(*word_table).save(tmp_path / "words.bin")
    from_file = wenlei.train(few[0], vectors=tmp_path / "words.bin", progress=False)
    np.testing.assert_allclose(
        from_file.predict_proba(few[2].texts), vector_model.predict_proba(few[2].texts), atol=0.01
    )
    small = wenlei.train(few[0], vectors=tmp_path / "words.bin", vector_words=300, progress=False)
    assert len(small.artifact.ensemble.components[1].scorer.features.keys) == 300


def test_vector_model_supports_export_and_pruning(vector_model, few, spacy_folder, tmp_path):
    export_model(vector_model.artifact, vector_model.id, tmp_path)
    exported = runpy.run_path(str(ROOT / "examples/predict_exported.py"))["ExportedModel"](tmp_path)
    texts = ["麒麟", "", *few[2].texts[::10]]
    np.testing.assert_allclose(
        list(map(exported.probabilities, texts)), vector_model.predict_proba(texts), atol=1e-5
    )
    limit = 0.7 * len(vector_model.to_bytes())
    assert (
        len(wenlei.train(few[0], vectors=spacy_folder, max_size=limit / 1e6, progress=False).to_bytes())
        <= limit
    )


def test_network_initialises_from_spacy_vectors(few, spacy_folder):
    network = wenlei.train(
        few[0], model="gru-mean", vectors=spacy_folder, epochs=1, refit=False, progress=False
    )
    assert (len(network.artifact.ensemble.components), network.settings.embedding_size) == (1, 8)


def test_train_needs_only_class_names_and_keywords(few, spacy_folder, tmp_path, run_cli):
    _, pool, test = few
    (tmp_path / "classes.csv").write_text("类别,关键词\n甲,体育、比赛\n健康,\n娱乐,\n科技,\n财经,\n", "gbk")
    (tmp_path / "pool.txt").write_text("\n".join(pool), "utf-8")
    flags = [
        "--labels",
        tmp_path / "classes.csv",
        "--unlabelled",
        tmp_path / "pool.txt",
        "-o",
        tmp_path / "m",
    ]
    assert "one of --teacher" in run_cli("train", *flags).stderr
    assert "has not been measured" in run_cli("train", *flags, "--vectors", spacy_folder).stdout
    labels = ["甲" if label == "体育" else label for label in test.labels]
    assert wenlei.load(tmp_path / "m").evaluate(test.texts, labels).accuracy > 0.9


def test_ridge_overrides_misleading_class_names(demo_corpus, few, spacy_folder):
    swapped = dict(zip(demo_corpus.classes, np.roll(demo_corpus.classes, 1).tolist(), strict=True))
    rows = [row for row in range(500) if demo_corpus.texts[row] not in few[2].texts][::3]
    model = wenlei.train(
        [demo_corpus.texts[row] for row in rows],
        [swapped[demo_corpus.labels[row]] for row in rows],
        vectors=spacy_folder,
        progress=False,
    )
    assert model.evaluate(few[2].texts, [swapped[label] for label in few[2].labels]).accuracy > 0.9


def test_train_rejects_invalid_spacy_directory(few, spacy_folder, tmp_path):
    with pytest.raises(wenlei.InputError, match="not a spaCy model"):
        wenlei.train(few[0], vectors=tmp_path)
    (tmp_path / "vocab").mkdir()
    for file in (spacy_folder / "vocab").iterdir():
        (tmp_path / "vocab" / file.name).write_bytes(file.read_bytes()[:500])
    with pytest.raises(wenlei.InputError, match="damaged"):
        wenlei.train(few[0], vectors=tmp_path, progress=False)


def train_through_hub(endpoint, name, tmp_path):
    script = "import sys; sys.modules['torch'] = None; from wenlei.cli.main import main; main()"
    environment = {
        key: value
        for key, value in os.environ.items()
        if not key.lower().endswith("proxy") and not key.startswith("HF_")
    }
    command = [
        sys.executable,
        "-c",
        script,
        "train",
        ROOT / "src/wenlei/demo/news.tsv",
        "--vectors",
        name,
        "-o",
        tmp_path / "m",
    ]
    environment |= {"HF_ENDPOINT": endpoint, "HF_HOME": str(tmp_path / "cache")}
    return subprocess.run(command, env=environment, capture_output=True, encoding="utf-8")


def test_hub_downloads_vectors_once(spacy_folder, tmp_path):
    with serve_hub("spacy/tiny", spacy_folder) as endpoint:
        assert "vectors" in train_through_hub(endpoint, "spacy/tiny", tmp_path).stdout
        assert "Check the spelling" in train_through_hub(endpoint, "spacy/tinny", tmp_path).stderr
    assert train_through_hub(endpoint, "spacy/tiny", tmp_path).returncode == 0


def test_hub_timeout_error_lists_alternatives(few, use_local_hub, monkeypatch):
    monkeypatch.setattr(hub, "TIMEOUT_SECONDS", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as silent_server:
        use_local_hub(silent_server.getsockname()[1])
        with pytest.raises(wenlei.InputError, match=r"HF_ENDPOINT.*directory"):
            wenlei.train(few[0], vectors="spacy/absent")


@pytest.mark.parametrize(
    "path", ["words.vec", "data/words.txt.gz", "词向量/模型", "../vectors", "a/b/c", "tests/absent"]
)
def test_is_repo_id_rejects_file_paths(path, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert not hub.is_repo_id(path)
