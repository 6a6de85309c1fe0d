import csv
import itertools
import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import f1_score

import wenlei
from wenlei.evaluation.regression_check import run_f1_permutation_test
from wenlei.results.evaluation import ClassRows


def write_table(path, **columns):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return path


def train_and_save(corpus, path):
    wenlei.train(corpus, model="ngrams", progress=False).save(path)
    return path


@pytest.fixture(scope="module")
def release(demo_corpus, tmp_path_factory):
    """A test file with three documents on sport, a live model, and one that never learned that class."""
    directory, labels = tmp_path_factory.mktemp("release"), demo_corpus.labels
    others = [row for row, label in enumerate(labels) if label != "体育"]
    test = demo_corpus.take([*others, *sorted(set(range(len(labels))) - set(others))[:3]])
    return (
        write_table(directory / "test.csv", text=test.texts, label=test.labels),
        train_and_save(demo_corpus, directory / "live.wenlei"),
        train_and_save(demo_corpus.take(others), directory / "new.wenlei"),
    )


def test_f1_permutation_test_matches_brute_force():
    true, new, old = np.random.default_rng(3).random((3, 9)) < 0.5

    def compute_f1_difference(swapped):
        return f1_score(true, np.where(swapped, old, new)) - f1_score(true, np.where(swapped, new, old))

    differing = np.flatnonzero(new != old)
    swaps = [
        np.isin(range(9), differing[list(mask)])
        for mask in itertools.product([False, True], repeat=len(differing))
    ]
    expected = np.mean([compute_f1_difference(swap) <= compute_f1_difference(False) + 1e-9 for swap in swaps])
    actual = run_f1_permutation_test(
        *(ClassRows(np.flatnonzero(true), np.flatnonzero(predicted)) for predicted in (new, old))
    )
    assert 0 < expected < 1
    assert actual == pytest.approx((f1_score(true, new), f1_score(true, old), expected))


def test_fail_if_worse_fails_on_a_lost_class_and_passes_on_a_gained_one(release, run_cli):
    test, live, new = release
    failed = run_cli("compare", "--test", test, "--models", f"{new},{live}", "--fail-if-worse")
    assert failed.returncode == 1 and "It has no class 体育" in failed.stdout
    assert failed.stdout.index(f"★ {live} (best)") < failed.stdout.index(str(new))
    passed = run_cli("compare", "--test", test, "--models", f"{live},{new}", "--fail-if-worse", "--json")
    assert passed.returncode == 0 and json.loads(passed.stdout)[str(live)]["regressions"] == []
    assert run_cli("compare", "--test", test, "--models", f"{new},{live}").returncode == 0


def test_fail_if_worse_keeps_exit_code_with_a_closed_pipe(release):
    test, live, new = release
    reader, writer = os.pipe()
    os.close(reader)
    command = ["compare", "--test", test, "--models", f"{new},{live}", "--fail-if-worse"]
    result = subprocess.run([sys.executable, "-m", "wenlei", *command], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert result.returncode == 1 and b"Traceback" not in result.stderr


def compare_columns(directory, regressed_count, improved_count):
    labels = ["甲"] * 40 + ["乙"] * 200 + ["丙"] * 200
    new = ["乙"] * regressed_count + labels[regressed_count:]
    old = labels[: len(labels) - improved_count] + ["乙"] * improved_count
    texts = [f"第{row}条新闻的正文" for row in range(len(labels))]
    test = write_table(directory / "test.csv", text=texts, label=labels, new=new, old=old)
    return wenlei.compare(models="column:new,column:old", test=test, fail_if_worse=True, progress=False)


def test_fail_if_worse_ignores_an_insignificant_drop(tmp_path):
    assert compare_columns(tmp_path, 4, 0).regression_check.regressions == []


@pytest.mark.parametrize(
    ("regressed_count", "improved_count", "expected"), [(15, 15, {"甲"}), (30, 0, {None, "甲", "乙"})]
)
def test_fail_if_worse_names_regressions_despite_other_gains(
    tmp_path, regressed_count, improved_count, expected
):
    with pytest.raises(wenlei.WorseModel, match="F1 on 甲") as raised:
        compare_columns(tmp_path, regressed_count, improved_count)
    assert {
        regression.label for regression in raised.value.comparison.regression_check.regressions
    } == expected


def test_saved_models_read_their_own_text_columns(demo_corpus, tmp_path):
    models = [
        train_and_save(replace(demo_corpus, text_columns=(name,)), tmp_path / f"{name}.wenlei")
        for name in ("标题", "正文")
    ]
    texts, labels = demo_corpus.texts, demo_corpus.labels
    test = write_table(tmp_path / "test.csv", 标题=texts, 正文=texts[::-1], label=labels)
    scores = [
        metrics["accuracy"] for metrics in wenlei.compare(None, models, test=test, progress=False).values()
    ]
    assert scores == [
        wenlei.load(models[0]).evaluate(column, labels).accuracy for column in (texts, texts[::-1])
    ]


def test_compare_scores_prediction_columns_and_writes_each_run(demo_corpus, tmp_path, run_cli):
    texts, labels = demo_corpus.texts, demo_corpus.labels
    train = write_table(tmp_path / "train.csv", text=texts[::2], label=labels[::2])
    # The first row has no label and is not scored. Fifty of the others have no prediction.
    bert_predictions = labels[1::2][:-50] + [""] * 50
    test = write_table(
        tmp_path / "test.csv", text=texts[1::2], label=["", *labels[3::2]], bert=bert_predictions
    )
    flags = ["--test", test, "--models", "column:bert,ngrams", "--seeds", 2, "-o", tmp_path / "scores.jsonl"]
    assert run_cli("compare", train, *flags).returncode == 0
    rows = [json.loads(line) for line in (tmp_path / "scores.jsonl").read_text("utf-8").splitlines()]
    assert [(row["model"], row["run"], row["seed"]) for row in rows] == [
        ("ngrams", "mean", None), ("ngrams", "1", 0), ("ngrams", "2", 1),
        ("column:bert", "mean", None), ("column:bert", "1", None),
    ]  # fmt: skip
    assert rows[3]["accuracy"] == 199 / 249
    assert rows[0]["accuracy"] == pytest.approx((rows[1]["accuracy"] + rows[2]["accuracy"]) / 2)
    assert "is the input" in run_cli("compare", train, *flags[:-1], test, "--overwrite").stderr


def test_prediction_column_ignores_corrections(tmp_path):
    texts = [f"第{row}条新闻的正文" for row in range(4)]
    columns = {"predicted_label": list("甲甲乙乙"), "corrected_label": list("甲乙乙乙")}
    test = write_table(tmp_path / "reviewed.csv", text=texts, **columns)
    result = wenlei.compare(models="column:predicted_label", test=test, progress=False)
    assert result["column:predicted_label"]["accuracy"] == 0.75


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--models {live} --fail-if-worse", "two models"),
        ("--models {live},{live} --fail-if-worse", "two models"),
        ("--models {live},{new} --fail-if-worse --seeds 2", "one run"),
        ("--models {live},ngrams", "no data to train ngrams"),
        ("--models {live},column:label", "true labels too"),
        ("--models {live},column:bert", "bert"),
    ],
)
def test_compare_exits_2_on_usage_errors(release, run_cli, flags, message):
    test, live, new = release
    result = run_cli("compare", "--test", test, *(word.format(live=live, new=new) for word in flags.split()))
    assert result.returncode == 2 and message in result.stderr


def test_compare_rejects_in_memory_models(model, demo_corpus):
    for models in (model, [model, model]):
        with pytest.raises(wenlei.InputError, match="give its path"):
            wenlei.compare(models=models, test=demo_corpus, progress=False)


def test_compare_accepts_an_iterator_of_models(model_path, demo_corpus):
    compared = wenlei.compare(models=iter([model_path]), test=demo_corpus, progress=False)
    assert list(compared.to_dict()) == [str(model_path)]
