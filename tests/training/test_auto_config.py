import random
import subprocess
import sys

import numpy as np
import pytest

import wenlei
from wenlei.config.loading import load_settings
from wenlei.config.settings import Settings
from wenlei.training.auto_config import DataProfile, resolve_config
from wenlei.training.components.linear.ngrams import NgramProblem


def resolve_for_profile(document_count, length, class_count=10, multi_label=False, **overrides):
    profile = DataProfile(
        np.full(document_count, length),
        class_count,
        multi_label,
        document_count,
    )
    return resolve_config(profile, load_settings(None, None, overrides).resolve())


@pytest.mark.parametrize("document_count", [40, 1_900, 7_400, 8_000, 10_500])
def test_folds_and_final_fit_use_one_config(document_count, monkeypatch):
    """8,000 headlines of 20 characters are enough text for 3-grams, and four fifths of them are not."""
    rng, fits = np.random.default_rng(0), []
    texts = ["".join(map(chr, 0x4E00 + rng.integers(300, size=20))) for _ in range(document_count)]

    def record_fit(problem, svm):
        fits.append((problem.config.ngram_order, problem.config.min_count, problem.features.order))
        return build_result(problem, svm)

    build_result = NgramProblem.build_result
    monkeypatch.setattr(NgramProblem, "build_result", record_fit)
    model = wenlei.train(texts, ["甲", "乙"] * (document_count // 2), model="ngrams", progress=False)
    config, order = model.info()["recipe"], 3 if document_count >= 7_500 else 2
    assert fits == [(order, config["min_count"], order)] * (config["validation_folds"] + 1)


def test_setting_overrides_each_resolved_value():
    resolved = resolve_for_profile(20_000, 20).to_dict()
    alternatives = {
        name: not value
        if isinstance(value, bool)
        else value + 1
        if value >= 1 and name != "unevenness"
        else 0.5
        if isinstance(value, float)
        else 1
        for name, value in resolved.items()
    }
    for name, value in alternatives.items():
        assert getattr(resolve_for_profile(20_000, 20, **{name: value}), name) == value
    assert set(resolved) < set(vars(Settings()))


def test_validation_regularises_noisy_labels_more(demo_corpus):
    labels = [
        random.Random(row).choice(demo_corpus.classes) if row % 2 else label
        for row, label in enumerate(demo_corpus.labels)
    ]
    costs = [
        wenlei.train(demo_corpus.texts, each, model="ngrams", progress=False).info()["recipe"]["svm_c"]
        for each in (labels, demo_corpus.labels)
    ]
    assert costs[0] < costs[1]


@pytest.mark.parametrize(
    ("document_count", "length", "overrides", "network"),
    [
        (20_000, 20, {}, True),
        (500, 20, {}, False),
        (4_000, 800, {}, True),
        (20_000, 800, {}, False),
        (500, 20, {"epochs": 2}, True),
        (500, 800, {"dropout": Settings.dropout}, True),
        (500, 800, {"model": "hybrid:layers=2"}, True),
        (20_000, 20, {"model": "ngrams"}, False),
        (20_000, 20, {"network": False, "epochs": 2}, False),
    ],
)
def test_network_depends_on_data_and_settings(document_count, length, overrides, network):
    assert resolve_for_profile(document_count, length, **overrides).network is network


@pytest.mark.parametrize(
    ("model", "document_count", "length", "expected"),
    [
        ("bilstm-attention", 20_000, 16, (8, 64, 0.5)),
        ("bilstm-attention", 3_000, 800, (8, 64, 0.0)),
        ("hybrid", 20_000, 16, (5, 256, 0.0)),
        ("hybrid", 40_000, 800, (1, 64, 0.0)),
        ("hybrid", 300, 16, (5, 10, 0.0)),
        ("hybrid", 40, 16, (30, 8, 0.0)),
        ("hybrid:epochs=3", 300, 16, (3, 64, 0.0)),
        ("hybrid:batch_size=100", 300, 16, (50, 100, 0.0)),
    ],
)
def test_network_plan_depends_on_corpus_size(model, document_count, length, expected):
    config = resolve_for_profile(document_count, length, model=model)
    assert (config.epochs, config.batch_size, config.adversarial) == expected


def test_model_without_network_has_no_attention_and_skips_torch(tmp_path, run_cli):
    script = "import sys, wenlei.demo; wenlei.train(wenlei.demo.load_sample()).save(sys.argv[1]); print(*sys.modules)"
    process = subprocess.run(
        [sys.executable, "-c", script, tmp_path / "m"], capture_output=True, text=True, check=True
    )
    assert {"torch", "sklearn"}.isdisjoint(process.stdout.split())
    assert "Recipe: network=false, ngram_order=2" in process.stderr
    model = wenlei.load(tmp_path / "m")
    assert len(model.artifact.ensemble.components) == 1
    assert (list(model.info()["validation"]), model.info()["network_share"]) == (["n-grams", "hybrid"], 0)
    assert {word.attention for word in model.explain("国足客场两球取胜").words} == {None}
    assert "network=true" in run_cli("explain", tmp_path / "m", "--text", "国足比赛").stderr


def test_useless_network_is_dropped(demo_corpus, monkeypatch):
    monkeypatch.setattr("wenlei.training.auto_config.MIN_NETWORK_DOCUMENTS", 1)
    monkeypatch.setattr("wenlei.training.components.neural.learner.Learner._apply_gradient", lambda *_: None)
    model = wenlei.train(demo_corpus, refit=False, progress=False)
    assert "network" in model.summary.scores
    assert (len(model.artifact.ensemble.components), model.summary.network_share) == (1, 0)


def test_info_output_reproduces_the_model_without_warnings(demo_corpus, tmp_path, run_cli, capsys):
    wenlei.train(demo_corpus, progress=False).save(tmp_path / "m")
    (tmp_path / "settings.toml").write_text(run_cli("info", tmp_path / "m").stdout, "utf-8")
    model = wenlei.train(demo_corpus, config=tmp_path / "settings.toml")
    assert model.id == wenlei.load(tmp_path / "m").id
    assert model.artifact.ensemble.second_stage == []
    assert "Warning" not in capsys.readouterr().err


def test_set_flag_rejects_argument_names(run_cli, tmp_path):
    result = run_cli("train", tmp_path / "news.tsv", "-o", tmp_path / "m", "--set", "max_size=5")
    assert (result.returncode, "Unknown setting 'max_size'" in result.stderr) == (2, True)


@pytest.mark.parametrize(("document_count", "partition_count"), [(3_000, 5), (14_000, 7), (20_000, 10)])
def test_default_network_is_trained_on_one_split(document_count, partition_count):
    config = resolve_for_profile(document_count, 20)
    assert (config.validation_folds, config.refit_network, config.partition_count) == (
        1,
        False,
        partition_count,
    )
