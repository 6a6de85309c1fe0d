"""`--time-column`: the split by time, and the figures by period."""

import json
import random
from datetime import date

import numpy as np
import pandas as pd
import pytest

import wenlei
from wenlei.config.settings import Settings
from wenlei.corpus.options import ReadOptions
from wenlei.io.inputs import load_training_inputs
from wenlei.training.auto_config import DataProfile, resolve_config
from wenlei.training.dataset import Resources
from wenlei.training.trainer import Trainer
from wenlei.utils.progress import Progress

FIRST_CODE_POINTS = {"甲": 0x5000, "乙": 0x6000, "丙": 0x7000, "丁": 0x8000}


def make_frame(months, labels="甲乙", count=30, seed=0):
    """`count` rows for each month and label. Each label has its own 40 characters."""
    generator = random.Random(seed)
    rows = [
        (f"2024年{month}月1日", label, "".join(chr(start + generator.randrange(40)) for _ in range(20)))
        for month in months
        for label in labels
        for start in [FIRST_CODE_POINTS[label]] * count
    ]
    generator.shuffle(rows)
    return pd.DataFrame(rows, columns=["批次", "a", "b"])


def write_table(frame, path):
    frame.to_csv(path, index=False)
    return path


def split_frame(frame):
    """Return the validation rows of `frame`."""
    inputs = load_training_inputs(frame, ReadOptions(time_column="批次"), print)
    with Trainer.open(inputs, Settings(), Resources(1, progress=Progress(True))) as trainer:
        training = trainer._split()[0]
    (split,) = training.splits
    assert sorted([*split.train.rows, *split.validation_rows]) == list(range(len(frame)))
    assert len(training.examples) == len(frame)
    return frame.iloc[split.validation_rows]


def count_rows(frame):
    return frame.groupby(["批次", "a"]).size().to_dict()


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("time") / "model.wenlei"
    wenlei.train(make_frame(range(1, 6)), time_column="批次", model="ngrams", progress=False).save(path)
    return path


def test_split_holds_out_latest_rows_and_keeps_ties_together():
    expected = {("2024年11月1日", "甲"): 30, ("2024年11月1日", "乙"): 30}
    assert count_rows(split_frame(make_frame([9, 10, 11]))) == expected


def test_split_trains_on_undated_rows_and_on_later_copies(capsys):
    frame = make_frame(range(1, 6))
    copy = frame[frame["批次"] == "2024年1月1日"].head(1).assign(批次="2024年5月1日")
    undated = make_frame([5], count=2, seed=1).assign(批次="")
    held_out = split_frame(pd.concat([frame, copy, undated], ignore_index=True))
    assert list(held_out.index) == list(frame.index[frame["批次"] == "2024年5月1日"])
    assert "4 documents have no time" in capsys.readouterr().err


def test_split_puts_new_and_retired_classes_on_both_sides(capsys):
    parts = [make_frame(range(1, 6)), make_frame([5], "丙", 10), make_frame([1, 2], "丁", 5)]
    counts = count_rows(split_frame(pd.concat(parts, ignore_index=True)))
    expected = {("2024年5月1日", label): count for label, count in (("甲", 30), ("乙", 30), ("丙", 5))}
    assert counts == expected | {("2024年2月1日", "丁"): 2}
    messages = capsys.readouterr().err
    assert "latest ones are held out: 丁." in messages and "earlier half is not held out: 丙." in messages


def test_config_refits_network_after_split_by_time():
    config = resolve_config(DataProfile(np.full(5000, 20), 2, False, 5000, splits_by_time=True), Settings())
    assert (config.network, config.refit_network, config.validation_folds) == (True, True, 1)


def test_train_scores_latest_rows_and_learns_from_them(run_cli, tmp_path):
    latest = make_frame([5], "丙丁").replace({"a": {"丙": "甲", "丁": "乙"}})
    data = write_table(pd.concat([make_frame(range(1, 5)), latest]), tmp_path / "data.csv")
    result = run_cli("train", data, "-o", tmp_path / "model", "--time-column", "批次", "--model", "ngrams")
    assert "Trained on 300 documents. Validation: the latest 60 documents, from 2024-05-01." in " ".join(
        result.stdout.split()
    )
    model = wenlei.load(tmp_path / "model")
    assert (model.time_column, model.label_column, model.text_columns) == ("批次", "a", ("b",))
    assert model.summary.scores["ngrams"]["accuracy"] == 0  # Every word of the last month is new.
    assert model.evaluate(latest).accuracy == 1


def test_train_uses_valid_as_given_and_warns_if_it_is_older(capsys):
    frame, valid = make_frame([2, 3]), make_frame([1, 4], count=10, seed=1)
    model = wenlei.train(frame, valid=valid, time_column="批次", model="ngrams")
    assert (model.summary.validation, model.summary.validation_documents) == ("given", 40)
    assert "20 of the 40 validation documents are older" in capsys.readouterr().err
    assert (
        wenlei.train(frame, valid=valid[["a", "b"]], time_column="批次", model="ngrams").time_column == "批次"
    )


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (make_frame([1]), "All documents have the same time"),
        (make_frame([1, 2]).drop(columns="批次"), "has no column '批次'"),
        ((["文本", "句子"], ["甲", "乙"]), "needs data in a table"),
        (wenlei.Corpus.from_lists(["文本", "句子"], ["甲", "乙"]), "pass it to wenlei.read"),
    ],
)
def test_train_rejects_unusable_time_column(data, message):
    with pytest.raises(wenlei.InputError, match=message):
        wenlei.train(data, time_column="批次", progress=False)


def test_read_keeps_times_aligned_with_workbook_rows(tmp_path):
    dates = [date(2024, 3, 5), date(2024, 3, 6), None, date(2024, 3, 8)]
    frame = pd.DataFrame({"日期": dates, "类别": ["甲", None, "乙", "乙"], "正文": list("一二三四")})
    frame.to_excel(tmp_path / "data.xlsx", index=False)
    corpus = wenlei.read(tmp_path / "data.xlsx", time_column=1)
    assert [time and time.date() for time in corpus.times] == [dates[0], None, dates[3]]
    assert corpus.time_column == "日期"
    with pytest.raises(wenlei.InputError, match="also named as the text or the labels"):
        wenlei.read(tmp_path / "data.xlsx", time_column=1, label_column="日期")


def test_evaluate_scores_each_period(run_cli, model_path, tmp_path):
    swapped = make_frame([7], count=5).replace({"a": {"甲": "乙", "乙": "甲"}})
    frame = pd.concat([swapped, make_frame([6, 8], count=10), make_frame([9], count=1).assign(批次="")])
    data, report = write_table(frame, tmp_path / "test.csv"), tmp_path / "report.html"
    periods = json.loads(run_cli("evaluate", model_path, data, "--json", "--report", report).stdout)[
        "periods"
    ]
    expected = [("2024-06", 20, 1), ("2024-07", 10, 0), ("2024-08", 20, 1), (None, 2, 1)]
    assert [(row["period"], row["documents"], row["accuracy"]) for row in periods] == expected
    assert (
        "2024-07" in report.read_text("utf-8") and "2024-07" in run_cli("evaluate", model_path, data).stdout
    )
    model, renamed = wenlei.load(model_path), frame.rename(columns={"批次": "date"})
    assert model.evaluate(renamed, time_column="date").to_dict()["periods"] == periods
    assert model.evaluate(renamed).periods == []


def test_drift_checks_each_period(run_cli, demo_corpus, tmp_path):
    indices = random.Random(0).sample(range(len(demo_corpus)), len(demo_corpus))
    corpus, model_path = demo_corpus.take(indices), tmp_path / "model.wenlei"
    news = pd.DataFrame({"批次": range(len(corpus)), "a": corpus.labels, "b": corpus.texts})
    wenlei.train(news[:350], time_column="批次", model="ngrams", progress=False).save(model_path)
    parts = [news[350:].assign(批次="2024/6/1"), make_frame([7], "丙"), make_frame([8], count=2)]
    frame = pd.concat(parts).drop(columns="a")
    data, report = write_table(frame, tmp_path / "feed.csv"), tmp_path / "report.html"
    periods = json.loads(run_cli("drift", model_path, data, "--json", "--report", report).stdout)["periods"]
    expected = [("2024-06", 150, False), ("2024-07", 30, True), ("2024-08", 4, None)]
    assert [(row["period"], row["documents"], row["drifted"]) for row in periods] == expected
    assert "these periods have drifted: 2024-07." in report.read_text("utf-8")
    assert wenlei.load(model_path).drift(frame, listing=False).to_dict()["periods"] == periods


@pytest.mark.parametrize("command", ["evaluate", "drift"])
def test_ambiguous_dates_stop_only_with_explicit_option(run_cli, model_path, tmp_path, command):
    data = write_table(make_frame([6], seed=1).assign(批次="03/04/2024"), tmp_path / "test.csv")
    stored = run_cli(command, model_path, data, "--json")
    assert json.loads(stored.stdout)["periods"] == [] and "no figures by period" in stored.stderr
    explicit = run_cli(command, model_path, data, "--time-column", "批次")
    assert explicit.returncode == 2 and "is ambiguous" in explicit.stderr
