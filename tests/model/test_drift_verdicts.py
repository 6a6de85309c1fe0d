"""Feeds that the drift check must not pass, or must not estimate an accuracy for."""

import json
import re
import unicodedata
from pathlib import Path

import pytest

import wenlei


@pytest.fixture(scope="module")
def ngram_model(demo_corpus):
    return wenlei.train(demo_corpus, model="ngrams", progress=False)


@pytest.fixture
def run_on_feed(ngram_model, run_cli, tmp_path):
    def run_on_feed(command, name, lines, *flags):
        ngram_model.save(tmp_path / "model.wenlei")
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines), "utf-8")
        return run_cli(command, tmp_path / "model.wenlei", tmp_path / name, *flags)

    return run_on_feed


def encode_records(texts, key="text"):
    return [json.dumps({key: text}) for text in texts]


@pytest.mark.parametrize(
    ("name", "bad_line", "bad_count"),
    [
        ("feed.jsonl", '{"text": ""}', 250),
        ("feed.jsonl", '{"text": null}', 50),
        ("feed.jsonl", '{"text": "<p></p>"}', 250),
        ("feed.jsonl", '{"text": "cut', 450),
        ("feed.jsonl", '{"text": " "}', 500),
        ("feed.txt", "", 250),
    ],
)
def test_empty_or_unreadable_rows_are_drift(run_on_feed, demo_corpus, tmp_path, name, bad_line, bad_count):
    texts = demo_corpus.texts[bad_count:]
    lines = encode_records(texts) if name.endswith(".jsonl") else texts
    lines = [*lines[:50], *[bad_line] * bad_count, *lines[50:]]
    result = run_on_feed("drift", name, lines, "--json", "--report", tmp_path / "report.html")
    drift = json.loads(result.stdout)
    assert (result.returncode, drift["causes"][0]) == (1, "empty_rows")
    assert (drift["rows"], drift["empty_rows"], drift["estimated_accuracy"]) == (500, bad_count, None)
    message = f"{bad_count} of 500 rows"
    assert message in (tmp_path / "report.html").read_text("utf-8")
    predicted = run_on_feed("predict", name, lines)
    assert predicted.returncode == 0 and "Warning: Drift" in predicted.stderr and message in predicted.stderr


def test_renamed_json_key_is_drift(run_on_feed, demo_corpus):
    texts = demo_corpus.texts * 3
    result = run_on_feed("drift", "feed.jsonl", encode_records(texts) + encode_records(texts, "body"))
    assert result.returncode == 1 and "1,500 of 3,000 rows" in result.stdout


def test_empty_rows_below_one_tenth_are_not_drift(ngram_model, demo_corpus):
    drift = ngram_model.drift([""] * 49 + demo_corpus.texts[49:])
    assert (drift.causes, drift.empty_rows) == ([], 49)


def test_predict_warns_of_empty_rows_in_small_input(run_on_feed, demo_corpus):
    lines = encode_records(demo_corpus.texts[:30] + [""] * 30)
    assert "30 of 60 rows" in run_on_feed("predict", "feed.jsonl", lines).stderr


@pytest.mark.parametrize(("distinct_count", "copy_count"), [(1, 1), (49, 1), (10, 50)])
def test_too_few_distinct_texts_exit_2(run_on_feed, demo_corpus, distinct_count, copy_count):
    lines = encode_records(demo_corpus.texts[::10][:distinct_count] * copy_count)
    result = run_on_feed("drift", "feed.jsonl", lines)
    assert result.returncode == 2 and f"has {distinct_count} distinct text" in result.stderr
    predicted = run_on_feed("predict", "feed.jsonl", lines)
    assert predicted.returncode == 0 and "No drift" not in predicted.stderr


def test_large_change_in_small_sample_is_drift(ngram_model):
    drift = ngram_model.drift([f"Page {number} was not found on this server" for number in range(20)])
    assert "unknown_text" in drift.causes and drift.estimated_accuracy is None


def test_class_shift_is_reported_and_withholds_estimate(ngram_model, demo_corpus):
    pairs = zip(demo_corpus.texts, demo_corpus.labels, strict=True)
    drift = ngram_model.drift([text for text, label in pairs if label == "体育"])
    assert (drift.drifted, drift.shifted_classes[0]) == (False, "体育")
    assert (drift.estimated_accuracy, drift.to_dict()["accuracy_range"]) == (None, None)
    reference_share = drift.to_dict()["validation"]["class_shares"]["体育"]
    summary = str(drift.summary_message)
    assert f"体育 went from {reference_share:.0%} of the predictions in validation to 100%" in summary
    assert "cannot be estimated" in summary


@pytest.mark.parametrize(
    "template",
    [
        "{text}\n本文来源：某某日报，{day}日。版权所有，未经授权不得转载！欢迎关注我们的公众号。",
        "某某日报{day}日电，以下内容由本报编辑部整理：{text}",
        "{text}。版权所有，{day}日起未经授权不得转载。欢迎订阅某某日报。{text}",
    ],
)
def test_recurring_line_is_reported_once(ngram_model, demo_corpus, template):
    texts = [
        template.format(text=text, day=row % 30) if row % 2 else text
        for row, text in enumerate(demo_corpus.texts)
    ]
    [(line, share)] = ngram_model.drift(texts).recurring_lines.items()
    expected = unicodedata.normalize("NFKC", template.format(text="", day=0)).strip().lstrip("。")
    assert (re.sub(r"\d+", "0", line), share) == (expected, 0.5)


def test_copies_of_one_text_are_not_recurring_lines(ngram_model, demo_corpus):
    assert ngram_model.drift(demo_corpus.texts + demo_corpus.texts[:1] * 100).recurring_lines == {}


def test_format_2_drift_reference_is_usable(demo_corpus):
    model = wenlei.load(Path(__file__).parent / "format-2/hybrid.wenlei")
    assert not model.drift(demo_corpus).drifted
    assert "length" in model.drift([text * 10 for text in demo_corpus.texts]).causes
