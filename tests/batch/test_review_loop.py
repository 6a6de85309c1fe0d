"""Repeated prediction preserves corrections, with one task or several."""

import csv
import json
import random

import openpyxl
import pyarrow.parquet
import pytest

import wenlei
from wenlei.batch.file_tasks import TaskOptions, plan_tasks
from wenlei.corpus.options import ReadOptions

TOPICS = ("体育", "财经", "教育")
SENTIMENTS = ("正面", "负面")
WORDS = ("球队", "股市", "学校", "比赛", "利率", "考试")
TEXTS = [
    f"{start}{word}今天传来消息" for start in ("", "@人民日报 ", "'=", "-") for word in WORDS
]  # Three in four start like a formula.


@pytest.fixture(scope="module")
def model_paths(tmp_path_factory):
    """Two models per task, which disagree on every text."""
    directory, paths = tmp_path_factory.mktemp("models"), {}
    for classes in (TOPICS, SENTIMENTS, ("是", "否")):
        for shift in (0, 1):
            labels = [classes[(index + shift) % len(classes)] for index in range(len(TEXTS))]
            paths[classes, shift] = directory / f"{classes[0]}{shift}.wenlei"
            wenlei.train(TEXTS, labels, model="tfidf-nb", progress=False).save(paths[classes, shift])
    return paths


def read_rows(path):
    if path.suffix == ".xlsx":
        return [[cell or "" for cell in row] for row in openpyxl.load_workbook(path).active.values]
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def read_column(path, name):
    header, *rows = read_rows(path)
    return [row[header.index(name)] for row in rows]


def type_cells(path, name, values):
    rows = read_rows(path)
    column = rows[0].index(name)
    if path.suffix == ".xlsx":
        workbook = openpyxl.load_workbook(path)
        for index, value in values.items():
            workbook.active.cell(index + 2, column + 1, value)
        workbook.save(path)
        return
    for index, value in values.items():
        rows[index + 1][column] = value
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


@pytest.fixture
def predict_table(run_cli, tmp_path):
    """Predict on `source`, or on TEXTS, into a new file."""
    texts = tmp_path / "texts.jsonl"
    texts.write_text("".join(json.dumps({"text": text}) + "\n" for text in TEXTS))

    def predict_table(model, source, suffix, *flags):
        output = tmp_path / f"{len(list(tmp_path.iterdir()))}{suffix}"
        result = run_cli("predict", model, source or texts, "-o", output, *flags)
        assert result.returncode == 0, result.stderr
        return output

    return predict_table


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("suffixes", [[".csv"], [".xlsx"], [".csv", ".xlsx"]])
@pytest.mark.parametrize("tasks", [{"": TOPICS}, {"": TOPICS, "情感": SENTIMENTS}])
def test_read_returns_reviewed_labels_after_any_sequence(model_paths, predict_table, tasks, suffixes, seed):
    rng, table, expected = random.Random(seed), None, {}
    for _step in range(16):
        prefix, classes = rng.choice(list(tasks.items()))
        start = prefix and f"{prefix}_"
        action = rng.choice(["predict", "confirm", "correct"]) if prefix in expected else "predict"
        if action == "predict":
            model = model_paths[classes, rng.randrange(2)]
            table = predict_table(model, table, rng.choice(suffixes), "--prefix", prefix)
            expected.setdefault(prefix, {})
        else:
            predicted, values = read_column(table, f"{start}predicted_label"), {}
            for index in rng.sample(range(len(TEXTS)), 4):
                label = predicted[index] if action == "confirm" else rng.choice(classes)
                values[index] = rng.choice(["对", "✓", "ok"]) if action == "confirm" else label
                expected[prefix][TEXTS[index]] = label
            type_cells(table, f"{start}corrected_label", values)
        for task, labels in expected.items():
            corpus = wenlei.read(table, prefix=task)
            pairs = zip(corpus.texts, corpus.labels, strict=True)
            assert {text: label for text, label in pairs if label} == labels


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_predict_replaces_confirmation_with_confirmed_class(model_paths, predict_table, suffix):
    first = predict_table(model_paths[TOPICS, 0], None, suffix)
    type_cells(first, "corrected_label", {0: "对", 1: "教育"})
    second = predict_table(model_paths[TOPICS, 1], first, suffix)
    assert read_column(second, "predicted_label")[0] == "财经"
    assert read_column(second, "corrected_label")[:3] == ["体育", "教育", ""]


def test_predict_keeps_class_named_like_confirmation(model_paths, predict_table):
    first = predict_table(model_paths[("是", "否"), 0], None, ".csv")
    type_cells(first, "corrected_label", {0: "✓", 1: "是"})
    second = predict_table(model_paths[("是", "否"), 1], first, ".csv")
    assert wenlei.read(second).labels == ["是", "是"]
    only_negative = predict_table(model_paths[("是", "否"), 1], first, ".csv", "--keep", "否")
    assert wenlei.read(only_negative).labels == ["是"]


def test_predict_rejects_confirmation_without_prediction(model_paths, predict_table, run_cli, tmp_path):
    table = predict_table(model_paths[TOPICS, 0], None, ".csv", "--min-confidence", "1")
    type_cells(table, "corrected_label", {2: "对"})
    result = run_cli("predict", model_paths[TOPICS, 0], table, "-o", tmp_path / "out.csv")
    assert result.returncode == 2 and "line 4: '对' confirms the prediction" in result.stderr


@pytest.mark.parametrize("flags", [(), ("--min-confidence", "1")])
def test_predict_rejects_answers_of_another_task(model_paths, predict_table, run_cli, tmp_path, flags):
    table = predict_table(model_paths[TOPICS, 0], None, ".xlsx", *flags)
    result = run_cli("predict", model_paths[SENTIMENTS, 0], table, "-o", tmp_path / "out.xlsx")
    assert result.returncode == 2 and "another task" in result.stderr and "--prefix" in result.stderr
    assert not (tmp_path / "out.xlsx").exists()


def test_prefix_selects_task_for_training_and_evaluation(model_paths, predict_table, run_cli, tmp_path):
    topics = predict_table(model_paths[TOPICS, 0], None, ".xlsx")
    table = predict_table(model_paths[SENTIMENTS, 0], topics, ".xlsx", "--prefix", "mood")
    for name in ("corrected_label", "mood_corrected_label"):
        type_cells(table, name, dict.fromkeys(range(len(TEXTS)), "对"))
    rules = openpyxl.load_workbook(table).active.data_validations.dataValidation
    assert {str(rule.sqref): set(rule.formula1.strip('"').split(",")) for rule in rules} == {
        "E2:E25": set(TOPICS),
        "I2:I25": set(SENTIMENTS),
    }
    assert set(wenlei.train(table, prefix="mood", model="tfidf-nb", progress=False).labels) == set(SENTIMENTS)

    mistakes = tmp_path / "mistakes.csv"
    scored = run_cli(
        "evaluate", model_paths[SENTIMENTS, 1], table, "--prefix", "mood", "--json", "-o", mistakes
    )
    assert json.loads(scored.stdout)["accuracy"] == 0
    assert read_rows(mistakes)[0][-1] == "mood_corrected_label"

    master = tmp_path / "master.tsv"
    master.write_text("text\tlabel\n非常满意的服务\t正面\n非常糟糕的服务\t负面\n", "utf-8")
    for arguments, expected in [
        (("evaluate", model_paths[SENTIMENTS, 0], table), "reviewed for another task"),
        (("train", master, table, "-o", tmp_path / "m.wenlei"), "reviewed for another task"),
        (("train", table, "--prefix", "typo", "-o", tmp_path / "m.wenlei"), "--prefix mood"),
        (("train", table, "--prefix", "a b", "-o", tmp_path / "m.wenlei"), "--prefix must be a name"),
    ]:
        result = run_cli(*arguments)
        assert result.returncode == 2 and expected in result.stderr


def test_each_task_has_its_own_class_sheet(predict_table, tmp_path):
    table = None
    for prefix in ("", "second"):
        labels = [f"{prefix}类,{index % 2}" for index in range(len(TEXTS))]
        wenlei.train(TEXTS, labels, label_separator="", model="tfidf-nb", progress=False).save(tmp_path / "m")
        table = predict_table(tmp_path / "m", table, ".xlsx", "--prefix", prefix)
    workbook = openpyxl.load_workbook(table)
    sheets = [rule.formula1.partition("!")[0] for rule in workbook.active.data_validations.dataValidation]
    assert [workbook[name]["A1"].value for name in sheets] == ["类,0", "second类,0"]


def test_file_task_writes_prefixed_parquet_columns(model_paths, tmp_path):
    (tmp_path / "in").mkdir()
    pyarrow.parquet.write_table(pyarrow.table({"text": TEXTS}), tmp_path / "in/a.parquet")
    [task] = plan_tasks(tmp_path / "in", tmp_path / "out", TaskOptions(ReadOptions(prefix="topic"), top_k=2))
    assert task.run(wenlei.load(model_paths[TOPICS, 0]), tmp_path).error is None
    schema = pyarrow.parquet.read_schema(task.output)
    assert schema.names[1] == "topic_predicted_label"
    assert pyarrow.types.is_map(schema.field("topic_predicted_scores").type)
