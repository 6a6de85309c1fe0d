"""Test data on which the release gate must not pass."""

import csv
import json

import pytest

import wenlei


@pytest.fixture(scope="module")
def model_paths(demo_corpus, tmp_path_factory):
    """`live` and its `copy`, and `extended`, which has one more class, with a rule."""
    directory = tmp_path_factory.mktemp("models")
    paths = {name: directory / f"{name}.wenlei" for name in ("live", "copy", "extended")}
    live = wenlei.train(demo_corpus, model="ngrams", progress=False)
    live.save(paths["live"])
    live.save(paths["copy"])
    table = [*live.labels, {"label": "广告", "always": "限时优惠"}]
    wenlei.train(demo_corpus, model="ngrams", label_table=table, progress=False).save(paths["extended"])
    return paths


@pytest.fixture
def run_gate(model_paths, run_cli, tmp_path):
    def run_gate(name, texts, labels, *flags):
        with (tmp_path / "test.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("text", "label"), *zip(texts, labels, strict=True)])
        models = f"{model_paths[name]},{model_paths['live']}"
        return run_cli(
            "compare", "--test", tmp_path / "test.csv", "--models", models, "--fail-if-worse", *flags
        )

    return run_gate


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ("numeric labels", "500 of its 500 documents have a label that no model has"),
        ("mostly numeric labels", "400 of its 500 documents have a label that no model has"),
        ("rotated labels", "better than chance"),
        ("wrong text column", "better than chance"),
        ("few documents", "at least 30 test documents, and there are 10"),
        ("one class", "the same label"),
    ],
)
def test_unusable_test_data_exits_2(run_gate, demo_corpus, case, cause):
    texts, labels, classes = demo_corpus.texts, demo_corpus.labels, demo_corpus.classes
    indices = list(map(classes.index, labels))
    sport_texts = [text for text, label in zip(texts, labels, strict=True) if label == "体育"]
    test_data = {
        "numeric labels": (texts, indices),
        "mostly numeric labels": (texts, labels[:100] + indices[100:]),
        "rotated labels": (texts, [classes[index - 1] for index in indices]),
        "wrong text column": (["某某日报记者报道"] * len(labels), labels),
        "few documents": (texts[::50], labels[::50]),
        "one class": (sport_texts, ["体育"] * len(sport_texts)),
    }
    result = run_gate("copy", *test_data[case])
    assert result.returncode == 2 and "Passed" not in result.stdout
    assert "cannot tell the models apart" in result.stderr and cause in result.stderr


def test_equal_models_pass_on_small_or_imbalanced_test_data(run_gate, demo_corpus):
    texts, labels = demo_corpus.texts, demo_corpus.labels
    assert run_gate("copy", texts[::16], labels[::16]).returncode == 0
    rows = [row for row, label in enumerate(labels) if label == "体育"]
    rows += [row for row, label in enumerate(labels) if label == "财经"][:2]
    imbalanced = demo_corpus.take(rows)
    assert run_gate("copy", imbalanced.texts, imbalanced.labels).returncode == 0


def test_new_class_fails_only_if_predicted_and_untested(run_gate, demo_corpus):
    texts, labels = demo_corpus.texts, demo_corpus.labels
    assert run_gate("extended", texts, labels).returncode == 0
    texts = [f"{texts[0]}限时优惠", *texts[1:]]
    failed = run_gate("extended", texts, labels, "--json")
    assert failed.returncode == 1 and "It predicts 广告 for 1 document" in failed.stderr
    [regression] = next(iter(json.loads(failed.stdout).values()))["regressions"]
    assert (regression["label"], regression["untested_predictions"]) == ("广告", 1)
    assert run_gate("extended", texts, ["广告", *labels[1:]]).returncode == 0
