import csv
import datetime
import io
import json
import os
import subprocess
import sys

import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from wenlei.batch import prediction
from wenlei.corpus.options import ReadOptions
from wenlei.io.streaming import stream_batches
from wenlei.utils.errors import InputError
from wenlei.utils.limits import MAX_DOCUMENT_CHARACTERS

ADDED_COLUMNS = ["predicted_label", "predicted_confidence", "predicted_reason", "corrected_label"]
WENLEI = [sys.executable, "-m", "wenlei"]


@pytest.fixture
def texts(demo_corpus):
    return demo_corpus.texts[:100]


def parse_predictions(result):
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.split("\n")[:-1]]


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_predict_outputs_one_result_per_line_across_batches(run_cli, model, model_path, texts, monkeypatch):
    monkeypatch.setattr(prediction, "BATCH_CHARACTERS", 64 * 240)
    lines = [*texts[:50], "", "带逗号,也带\t制表符", *texts[50:]]
    actual = parse_predictions(run_cli("predict", model_path, "-", "--json", stdin="\n".join(lines)))
    expected = model.predict(lines)
    assert [line["label"] for line in actual] == expected.labels
    assert [line["confidence"] for line in actual] == pytest.approx(expected.confidences, abs=1e-5)
    assert (actual[50]["label"], actual[50]["confidence"], actual[50]["reason"]) == (None, 0, "empty text")


def test_predict_accepts_text_arguments(run_cli, model, model_path, texts):
    result = run_cli("predict", model_path, "--text", texts[0], "--text", "", "--top-k", 2)
    first, second = (line.split("\t") for line in result.stdout.splitlines())
    best = model.predict(texts[0])[0]
    assert first[:2] == [best.label, f"{best.confidence:.3f}"]
    assert first[3].startswith(best.label) and first[3].count(",") == 1
    assert second[:4] == ["-", "0.000", "", "(empty text)"]
    [line] = parse_predictions(
        run_cli("predict", model_path, "--text", texts[0], "--min-confidence", 1, "--json")
    )
    assert line["label"] is None and line["reason"]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".xlsx"])
def test_predict_preserves_input_columns(run_cli, model, model_path, texts, tmp_path, suffix):
    rows = [[f"{number:05}", text] for number, text in enumerate([*texts, ""])]
    with (tmp_path / "in.csv").open("w", encoding="gb18030", newline="") as file:
        csv.writer(file).writerows([["编号", "内容"], *rows, ["", ""]])
    assert run_cli("predict", model_path, tmp_path / "in.csv", "-o", tmp_path / f"out{suffix}")[:2] == (0, "")
    [batch] = stream_batches(tmp_path / f"out{suffix}")
    assert list(batch.columns) == ["编号", "内容", *ADDED_COLUMNS]
    assert [row[:2] for row in batch.cells] == rows
    assert [row[2] or None for row in batch.cells] == [*model.predict(texts).labels, None]
    assert batch.cells[-1][4] == "empty text"


def test_predict_preserves_workbook_dates_and_ids(run_cli, model_path, texts, tmp_path):
    cells = [datetime.date(2024, 9, 1), 123, "110101199003071234", "=1+1", texts[0]]
    with xlsxwriter.Workbook(tmp_path / "in.xlsx", {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["日期", "编号", "证件", "备注", "内容"])
        sheet.write_row(1, 0, cells)
        sheet.write_string(1, 3, "=1+1")
    run_cli("predict", model_path, tmp_path / "in.xlsx", "-o", tmp_path / "out.xlsx")
    [batch] = stream_batches(tmp_path / "out.xlsx")
    assert [(type(cell), cell) for cell in batch.cells[0][:5]] == [(type(cell), cell) for cell in cells]


def test_predict_reports_reason_for_malformed_and_oversized_rows(run_cli, model_path, texts, tmp_path):
    lines = [
        json.dumps({"text": text}) for text in (texts[0], "长" * (MAX_DOCUMENT_CHARACTERS + 1), texts[1])
    ]
    (tmp_path / "in.jsonl").write_text("\n".join([*lines, '{"text": "cut', lines[0]]))
    result = run_cli("predict", model_path, tmp_path / "in.jsonl", "--json")
    reasons = [line.get("reason") for line in parse_predictions(result)]
    assert reasons == [None, "longer than 2,000,000 characters", None, "not a JSON object", None]
    assert "in.jsonl line 4" in result.stderr


def test_predict_on_directory_lists_file_names(run_cli, model, model_path, texts, tmp_path):
    (tmp_path / "in").mkdir()
    for number in range(3):
        (tmp_path / "in" / f"{number}.txt").write_text(f"{texts[number]}\n{texts[number]}", "utf-8")
    run_cli("predict", model_path, tmp_path / "in", "-o", tmp_path / "out.csv")
    rows = read_csv(tmp_path / "out.csv")
    assert [row["file"][-5:] for row in rows] == ["0.txt", "1.txt", "2.txt"]
    assert [row["predicted_label"] for row in rows] == model.predict([row["text"] for row in rows]).labels


def test_predict_validates_output_before_loading_model(run_cli, tmp_path):
    table, other = tmp_path / "in.csv", tmp_path / "other.csv"
    for path in (table, other):
        path.write_text("text\nkept\n")
    for output, message in (
        ([table, "--overwrite"], "is the input"),
        ([other], "--overwrite"),
        ([tmp_path / "missing" / "out.csv"], "Cannot write"),
        ([tmp_path / "out.pdf"], ".xlsx"),
    ):
        result = run_cli("predict", tmp_path / "never opened.wenlei", table, "-o", *output)
        assert result.returncode == 2 and message in result.stderr
    assert table.read_text() == other.read_text() == "text\nkept\n"


def test_predict_failure_keeps_existing_output(run_cli, model_path, texts, tmp_path):
    output = tmp_path / "out.xlsx"
    output.write_bytes(b"old")
    result = run_cli("predict", model_path, "-o", output, "--overwrite", stdin=f"{texts[0]}\n{'长' * 40_000}")
    assert result.returncode == 2 and ".csv" in result.stderr
    assert (list(tmp_path.iterdir()), output.read_bytes()) == ([output], b"old")


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text(st.characters(exclude_characters="\0")), min_size=1, max_size=8))
def test_predict_labels_or_abstains_on_any_string(run_cli, model_path, strings):
    actual = parse_predictions(
        run_cli("predict", model_path, "--json", *(f"--text={text}" for text in strings))
    )
    assert len(actual) == len(strings)
    for line in actual:
        assert (line["label"] is None) == ("reason" in line)
        assert sum(line["scores"].values()) == pytest.approx(1, abs=1e-4)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.binary())
def test_predict_exit_status_matches_readability_of_any_bytes(run_cli, model, model_path, monkeypatch, data):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(data)), "utf-8"))
    try:
        list(prediction.stream_model_input(model, "-", ReadOptions()))
        expected_status = 0
    except InputError:
        expected_status = 2
    assert run_cli("predict", model_path, "--json", stdin=data).returncode == expected_status


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX locales and pipes")
def test_predict_handles_ascii_locale_chinese_path_and_closed_pipe(model, model_path, texts, tmp_path):
    path = tmp_path / "今日 新闻.csv"
    path.write_text("编号,稿件\n" + f"1,{texts[0]}\n" * 30_000, "utf-8")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [*WENLEI, "predict", model_path, path, "--text-column", "稿件", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=ascii_only) as process:
        first = json.loads(process.stdout.readline())
        process.stdout.close()
        errors = process.stderr.read().decode()
    assert (first["label"], process.returncode) == (model.predict(texts[0])[0].label, 0)
    assert errors == f"{path}: CSV, utf-8; text from 稿件\n"


def test_predict_preserves_leading_zeros_in_gbk_csv(run_cli, model_path, shared, tmp_path):
    run_cli("predict", model_path, shared / "samples" / "excel_gbk.csv", "-o", tmp_path / "out.csv")
    assert [row["编号"] for row in read_csv(tmp_path / "out.csv")] == [f"{n:05}" for n in range(1, 201)]


def test_predict_suggests_label_below_min_confidence(run_cli, model, model_path, texts, tmp_path):
    best, strict = model.predict(texts[0])[0], ["--min-confidence", 1]
    line = run_cli("predict", model_path, "--text", texts[0], *strict).stdout.rstrip("\n").split("\t")
    assert (line[0], line[1], line[-1]) == ("-", f"{best.confidence:.3f}", f"suggested: {best.label}")
    run_cli("predict", model_path, "--text", texts[0], *strict, "-o", tmp_path / "first.csv")
    run_cli("predict", model_path, tmp_path / "first.csv", *strict, "-o", tmp_path / "again.csv")
    [row] = read_csv(tmp_path / "again.csv")
    assert (row["predicted_label"], row["suggested_label"]) == ("", best.label)
    assert (tmp_path / "again.csv").read_bytes() == (tmp_path / "first.csv").read_bytes()


def test_predict_handles_records_before_first_title(run_cli, model, model_path, texts, tmp_path):
    records = [
        {"text": texts[0]},
        {"text": texts[1]},
        {"title": "房价", "text": texts[2]},
        {"text": texts[3]},
    ]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, records)))
    actual = parse_predictions(run_cli("predict", model_path, tmp_path / "in.jsonl", "--json"))
    assert [line["label"] for line in actual] == model.predict(
        ["\n".join(record.values()) for record in records]
    ).labels


def test_predict_outputs_line_for_blank_cell_in_single_column(run_cli, model, model_path, texts, tmp_path):
    cells = [*texts[:2], "", *texts[2:5]]
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["内容", *cells])
    actual = parse_predictions(run_cli("predict", model_path, tmp_path / "in.xlsx", "--json"))
    assert [line["label"] for line in actual] == model.predict(cells).labels


def test_predict_includes_files_beside_subdirectory(run_cli, model_path, texts, tmp_path):
    (tmp_path / "in/more").mkdir(parents=True)
    for name, text in [("more/a", texts[0]), *enumerate(texts)]:
        (tmp_path / f"in/{name}.txt").write_text(text, "utf-8")
    assert run_cli("predict", model_path, tmp_path / "in", "-o", tmp_path / "out.csv").returncode == 0
    assert sorted(row["text"] for row in read_csv(tmp_path / "out.csv")) == sorted([texts[0], *texts])
