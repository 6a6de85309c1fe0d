"""Inputs with rows that are not documents, or values that a plain round trip would change."""

import json
import pickle
import zipfile
from pathlib import Path

import openpyxl
import pytest
import xlsxwriter

from wenlei.files import decoding
from wenlei.io.readers import sheet_extents
from wenlei.io.reading import read_corpus

MODEL = Path(__file__).parents[1] / "model/format-2/tfidf-svm.wenlei"
ROWS = [[f"国足在第{number}轮比赛中客场取胜", number] for number in range(4)]


@pytest.fixture
def predict_sheet(run_cli, tmp_path):
    def predict_sheet(fill_sheet):
        with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
            sheet = workbook.add_worksheet()
            for number, row in enumerate([["标题", "阅读"], *ROWS]):
                sheet.write_row(number, 0, row)
            fill_sheet(sheet)
        result = run_cli("predict", MODEL, tmp_path / "a.xlsx", "-o", tmp_path / "out.xlsx")
        assert result.returncode == 0, result.stderr
        return openpyxl.load_workbook(tmp_path / "out.xlsx").active, result.stderr

    return predict_sheet


def add_table_totals(sheet):
    columns = [{"header": "标题", "total_string": "全部稿件"}, {"header": "阅读", "total_function": "sum"}]
    sheet.add_table("A1:B6", {"total_row": True, "columns": columns})


def add_typed_totals(sheet):
    sheet.write_row(5, 0, ["合计", 6])


@pytest.mark.parametrize("add_totals", [add_table_totals, add_typed_totals])
def test_predict_skips_totals_row(predict_sheet, add_totals):
    sheet, stderr = predict_sheet(add_totals)
    assert [bool(cell.value) for cell in sheet["C"]] == [True] * 5 + [False]
    assert sheet["A6"].value and "Wrote 4 rows" in stderr and "totals in row 6" in stderr


def test_filter_never_covers_separate_block(predict_sheet):
    sheet, stderr = predict_sheet(lambda sheet: sheet.write_row(1, 4, ["合计", 6]))
    assert sheet.auto_filter.ref is None and "separate block" in stderr


def test_unpacked_limit_counts_each_use_of_shared_string(run_cli, tmp_path, monkeypatch):
    monkeypatch.setattr(sheet_extents, "MAX_UNPACKED_BYTES", 2**20)
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
        workbook.add_worksheet().write_column(0, 0, ["text", *["国足取胜" * 1000] * 100])
    result = run_cli("inspect", tmp_path / "a.xlsx")
    assert result.returncode == 2 and "unpacks to over 1 MB" in result.stderr


@pytest.mark.parametrize("depth", [101, 450, 5000])
def test_predict_gives_reason_for_deeply_nested_record(run_cli, depth):
    deep = '{"text":"国足取胜","meta":' + '{"a":[' * depth + "]}" * depth + "}\n"
    result = run_cli("predict", MODEL, "-", "-o", "-", stdin='{"text":"国足取胜"}\n' * 3 + deep)
    reasons = [json.loads(line)["predicted_reason"] for line in result.stdout.splitlines()]
    assert reasons == [None, None, None, "nested over 100 levels deep"]


@pytest.mark.parametrize(
    "numbers", ["12345678901234567.89", "1.10", "[1e400,1E5,-0.0]", f'{{"a":[{10**30},2.50]}}']
)
def test_predict_keeps_digits_of_json_numbers(run_cli, numbers):
    record = f'{{"text":"央行降准","id":{numbers}'
    assert run_cli("predict", MODEL, "-", "-o", "-", stdin=record + "}\n").stdout.startswith(record + ",")


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_predict_writes_long_decimal_as_text(run_cli, tmp_path, suffix):
    output = tmp_path / f"out{suffix}"
    run_cli("predict", MODEL, "-", "-o", output, stdin='{"text":"央行降准","id":12345678901234567.89}\n')
    assert (
        json.loads(run_cli("predict", MODEL, output, "-o", "-", "--json").stdout)["id"]
        == "12345678901234567.89"
    )


@pytest.mark.parametrize("name", ["dump.sql", "dump.txt"])
def test_predict_rejects_sql_dump(run_cli, tmp_path, name):
    (tmp_path / name).write_text("-- 导出\nINSERT INTO `news` VALUES (1,'国足取胜');\n", "utf-8")
    result = run_cli("predict", MODEL, tmp_path / name)
    assert result.returncode == 2 and "Export its table as CSV" in result.stderr


def test_predict_reports_truncated_zip(run_cli, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.jsonl", '{"text":"国足取胜"}\n' * 100)
    (tmp_path / "a.zip").write_bytes((tmp_path / "a.zip").read_bytes()[:500])
    result = run_cli("predict", MODEL, tmp_path / "a.zip")
    assert result.returncode == 2 and "zip archive that is damaged or cut short" in result.stderr


@pytest.mark.parametrize(
    ("content", "expected"),
    [(b"\xba\x16\x4f\x2f\x0c\0\0\0", "(.bin). Pass the .vec"), (pickle.dumps({"wv": []}), "gensim .model")],
)
def test_vectors_command_rejects_model_file(run_cli, tmp_path, content, expected):
    (tmp_path / "vectors").write_bytes(content)
    result = run_cli("vectors", "similar", tmp_path / "vectors", "体育")
    assert result.returncode == 2 and expected in result.stderr


def test_report_rejects_other_extension(run_cli, tmp_path):
    result = run_cli("explain", MODEL, "--text", "国足取胜", "--report", tmp_path / "a.svg")
    assert result.returncode == 2 and "must end in .html" in result.stderr


def test_directory_encoding_is_detected_per_group_of_utf8_files(tmp_path, monkeypatch):
    texts = [f"中国队在昨晚的第{number}场比赛中获得胜利" for number in range(10, 60)]
    (tmp_path / "体育").mkdir()
    for number, text in enumerate(texts, 10):
        (tmp_path / f"体育/{number}.txt").write_text(text, "utf-8")
    calls, run_chardet = [], decoding._run_chardet
    monkeypatch.setattr(decoding, "_run_chardet", lambda *args: calls.append(args) or run_chardet(*args))
    assert (read_corpus(tmp_path).texts, len(calls)) == (texts, 1)
    (tmp_path / "体育/30.txt").write_text(texts[20], "gbk")
    assert read_corpus(tmp_path).texts == texts
