import datetime
import gzip
import io
import json
import sys

import openpyxl
import pandas
import pyarrow
import pyarrow.parquet
import pytest
from server.harness import train_multi_label_model

from wenlei.batch.file_tasks import TaskOptions, plan_tasks
from wenlei.cli.main import run
from wenlei.files.compression import zstd
from wenlei.io.writers.tables import open_table_writer

SPORT_TEXT, FINANCE_TEXT = "球队在联赛决赛中两球取胜", "央行下调利率，银行贷款增长"
RECORDS = [
    {"id": 1, "text": SPORT_TEXT, "meta": {"tags": ["=1+1"]}},
    {"id": 2, "text": FINANCE_TEXT, "note": None},
    {"id": 3, "text": ""},
    {"id": 2**70, "text": SPORT_TEXT + "\x9b\x7f"},
]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
PREDICTION_COLUMNS = ["predicted_label", "predicted_confidence", "predicted_reason"]


def parse_json_lines(text):
    return list(map(json.loads, text.splitlines()))


def test_piped_records_gain_only_prediction_keys(run_cli, model_path):
    output = run_cli("predict", model_path, "-o", "-", stdin=gzip.compress(LINES.encode())).stdout
    actual = parse_json_lines(output)
    assert [record["predicted_label"] for record in actual] == ["体育", "财经", None, "体育"]
    assert actual == [
        original | {key: record[key] for key in PREDICTION_COLUMNS}
        for original, record in zip(RECORDS, actual, strict=True)
    ]
    assert "\\u009b\\u007f" in output


@pytest.mark.parametrize(
    ("stdin", "expected"),
    [
        (f"id;text\n7;{SPORT_TEXT}\n", f"id;text;{';'.join(PREDICTION_COLUMNS)}\n7;{SPORT_TEXT};体育;P;\n"),
        (
            f'id,text\n=7,"{SPORT_TEXT}\r"\n',
            f'id,text,{",".join(PREDICTION_COLUMNS)}\n\'=7,"{SPORT_TEXT}\r",体育,P,\n',
        ),
        (f"体育\t{SPORT_TEXT}\n", f"体育\t{SPORT_TEXT}\t体育\tP\t\n"),
        (f"\n{SPORT_TEXT}\n", f"\t\t0\tempty text\n{SPORT_TEXT}\t体育\tP\t\n"),
    ],
)
def test_piped_table_keeps_input_format(run_cli, model, model_path, stdin, expected):
    confidence = str(round(model.predict(SPORT_TEXT)[0].confidence, 4)).removesuffix(".0")
    assert run_cli("predict", model_path, "-o", "-", stdin=stdin).stdout == expected.replace("P", confidence)


@pytest.mark.parametrize("line", ['{{"text": "{}"}}', "体育\t{}", "__label__体育 {}", "{}"])
def test_json_output_lines_match_input_lines(run_cli, model_path, line):
    stdin = "".join(
        (line.format(text) if text else "") + "\n" for text in (SPORT_TEXT, "", "", FINANCE_TEXT, SPORT_TEXT)
    )
    predictions = parse_json_lines(run_cli("predict", model_path, "--json", stdin=stdin).stdout)
    assert [prediction["label"] for prediction in predictions] == ["体育", None, None, "财经", "体育"]


def test_keep_filters_by_class_and_confidence(run_cli, model, model_path, demo_corpus):
    texts = [text[:6] for text in demo_corpus.texts]
    stdin = "".join(json.dumps({"id": row, "text": text}) + "\n" for row, text in enumerate(texts))
    for min_confidence in (0, 0.8):
        flags = ["--keep", "体育，财经", "--min-confidence", min_confidence]
        kept = run_cli("predict", model_path, "-o", "-", *flags, stdin=stdin)
        expected = [
            prediction.row
            for prediction in model.predict(texts)
            if prediction.label in ("体育", "财经") and prediction.confidence >= min_confidence
        ]
        assert [record["id"] for record in parse_json_lines(kept.stdout)] == expected != []
        assert f"Wrote {len(expected)} of 500 rows" in kept.stderr
    rejected = run_cli("predict", model_path, "--keep", "体肓", stdin=stdin)
    assert rejected.returncode == 2 and "体肓" in rejected.stderr and "体育" in rejected.stderr


def test_keep_matches_any_label_of_multi_label_row(run_cli, tmp_path):
    train_multi_label_model().save(tmp_path / "multi_label.wenlei")
    stdin = f"{SPORT_TEXT}。{FINANCE_TEXT}\n{SPORT_TEXT}\n"
    [kept] = parse_json_lines(
        run_cli("predict", tmp_path / "multi_label.wenlei", "--keep", "财经", "--json", stdin=stdin).stdout
    )
    assert len(kept["labels"]) == 2


def test_keep_writes_only_matching_workbook_rows(run_cli, model_path, tmp_path):
    pandas.DataFrame({"text": [FINANCE_TEXT, SPORT_TEXT, FINANCE_TEXT]}).to_excel(
        tmp_path / "in.xlsx", index=False
    )
    result = run_cli(
        "predict", model_path, tmp_path / "in.xlsx", "--keep", "体育", "-o", tmp_path / "out.xlsx"
    )
    rows = openpyxl.load_workbook(tmp_path / "out.xlsx").active.values
    assert [row[:2] for row in rows] == [("text", "predicted_label"), (SPORT_TEXT, "体育")]
    assert "only the table's values" in result.stderr


@pytest.mark.parametrize(("suffix", "decompress"), [(".gz", gzip.decompress), (".zst", zstd.decompress)])
@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
def test_compressed_output_decompresses_to_plain_output(
    run_cli, model_path, tmp_path, name, suffix, decompress
):
    for output in (name, name + suffix):
        run_cli("predict", model_path, "-o", tmp_path / output, stdin=LINES)
    assert decompress((tmp_path / (name + suffix)).read_bytes()) == (tmp_path / name).read_bytes() != b""


def test_parquet_writer_keeps_late_columns_and_promotes_types():
    file = io.BytesIO()
    with open_table_writer(file, "a.parquet") as writer:
        writer.write(["number", "id", "mixed", "meta"], [[1, 2**60 + 1, 1.5, {"a": 1}]])
        writer.write(["number", "id", "mixed", "meta", "late"], [[2.5, 0.5, True, {"b": "x"}, {}]])
    assert pyarrow.parquet.read_table(file).to_pydict() == {
        "number": [1, 2.5],
        "id": [str(2**60 + 1), "0.5"],
        "mixed": ["1.5", "true"],
        "meta": [{"a": 1, "b": None}, {"a": None, "b": "x"}],
        "late": [None, "{}"],
    }


def test_piped_parquet_preserves_types(model_path, tmp_path, capfdbinary):
    days = [datetime.date(2024, 1, day) for day in (1, 2)]
    table = pyarrow.table(
        {"id": pyarrow.array([1, 2], "uint8"), "day": days, "text": [SPORT_TEXT, FINANCE_TEXT]}
    )
    pyarrow.parquet.write_table(table, tmp_path / "in.parquet")
    flags = ["-o", "-", "--keep", "财经", "--top-k", "1"]
    assert run(["predict", str(model_path), str(tmp_path / "in.parquet"), *flags]) == 0
    actual = pyarrow.parquet.read_table(io.BytesIO(capfdbinary.readouterr().out))
    assert actual.select(table.column_names).equals(table.slice(1))
    assert actual["predicted_scores"][0].as_py()[0][0] == "财经"


def test_file_tasks_filter_rows_and_keep_input_formats(model, tmp_path):
    inputs, outputs = tmp_path / "in", tmp_path / "out"
    inputs.mkdir()
    (inputs / "a.jsonl.zst").write_bytes(zstd.compress(LINES.encode()))
    for name, text in (("b", FINANCE_TEXT), ("c", SPORT_TEXT)):
        pandas.DataFrame({"text": [text]}).to_parquet(inputs / f"{name}.parquet")

    def run_tasks(*keep, min_probability=None, model=model):
        options = TaskOptions(keep=keep, min_probability=min_probability)
        return [task.run(model, tmp_path) for task in plan_tasks(inputs, outputs, options)]

    assert [result.kept_count for result in run_tasks("财经")] == [1, 1, 0]
    assert [
        row["id"] for row in parse_json_lines(zstd.decompress((outputs / "a.jsonl.zst").read_bytes()))
    ] == [2]
    full, empty = (pyarrow.parquet.read_table(outputs / f"{name}.parquet") for name in "bc")
    assert (len(full), len(empty), full.schema) == (1, 0, empty.schema)
    assert [result.kept_count for result in run_tasks("体育")] == [2, 0, 1]
    assert [result.kept_count for result in run_tasks("体育", model=model.with_thresholds("体育=0"))] == [
        3,
        1,
        1,
    ]
    assert [result.kept_count for result in run_tasks("体育", min_probability=0.0)] == [3, 1, 1]


def test_predict_rejects_stdout_appending_to_input(model_path, tmp_path, monkeypatch):
    path = tmp_path / "in.jsonl"
    path.write_text(LINES)
    with path.open("a") as appended:
        monkeypatch.setattr(sys, "stdout", appended)
        assert run(["predict", str(model_path), str(path), "-o", "-"]) == 2
    assert path.read_text() == LINES


def test_predictions_from_iterator_convert_to_data_frame(model):
    predictions = model.predict(iter(RECORDS))
    assert predictions.to_dicts() == model.predict(RECORDS).to_dicts()
    frame = pandas.DataFrame(predictions)
    assert list(frame.columns) == ["label", "confidence", "scores", "reason"]
    assert list(frame.label.fillna(frame.reason)) == ["体育", "财经", "empty text", "体育"]
    assert frame.scores[1] == predictions[1].scores
