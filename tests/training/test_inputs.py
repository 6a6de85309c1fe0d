"""The command and `wenlei.train` load the same inputs in the same way."""

import csv

import pytest

import wenlei

COLUMNS = {"text_column": "ask", "label_column": "topic"}
COLUMN_FLAGS = ["--text-column", "ask", "--label-column", "topic"]


def write_csv(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


@pytest.fixture(scope="module")
def data_directory(demo_corpus, tmp_path_factory):
    """Inference would choose the columns `text` and `label`, which are unrelated to `ask` and `topic`."""
    directory, texts, labels = tmp_path_factory.mktemp("inputs"), demo_corpus.texts, demo_corpus.labels
    rows = [(texts[row], labels[row], texts[row * 37 // 5 % 500], "甲乙"[row % 3 % 2]) for row in range(500)]
    for start, name in enumerate(("train", "valid", "a", "b")):
        write_csv(directory / f"{name}.csv", [("ask", "topic", "text", "label"), *rows[start::4]])
    table = [(label, "欧冠" if label == "体育" else "") for label in demo_corpus.classes]
    write_csv(directory / "table.csv", [("label", "always"), *table])
    return directory


@pytest.fixture(autouse=True)
def _enter_data_directory(data_directory, monkeypatch):
    monkeypatch.chdir(data_directory)


@pytest.mark.parametrize(
    ("flags", "arguments"),
    [
        ("", {}),
        ("--valid valid.csv", {"valid": "valid.csv"}),
        ("--unlabelled a.csv", {"unlabelled": "a.csv"}),
        ("--labels table.csv", {"label_table": "table.csv"}),
        (
            "--valid valid.csv --unlabelled a.csv --labels table.csv",
            {"valid": "valid.csv", "unlabelled": "a.csv", "label_table": "table.csv"},
        ),
    ],
    ids=["columns", "valid", "unlabelled", "label-table", "all"],
)
def test_command_and_api_train_the_same_model(run_cli, tmp_path, flags, arguments):
    result = run_cli("train", "train.csv", "-o", tmp_path / "m", *COLUMN_FLAGS, *flags.split())
    assert result.returncode == 0, result.stderr
    model = wenlei.train(wenlei.read("train.csv", **COLUMNS), progress=False, **arguments)
    assert model.id == wenlei.load(tmp_path / "m").id


def test_valid_is_read_with_the_columns_of_the_corpus():
    model = wenlei.train(wenlei.read("train.csv", **COLUMNS), valid="valid.csv", progress=False)
    expected = model.evaluate(wenlei.read("valid.csv", **COLUMNS)).accuracy
    assert model.summary.scores["hybrid"]["accuracy"] == expected > 0.7


def test_unlabelled_accepts_a_list_of_file_names():
    corpus, names = wenlei.read("train.csv", **COLUMNS), ["a.csv", "b.csv"]
    model = wenlei.train(corpus, unlabelled=names, progress=False)
    assert model.summary.unlabelled_count == 250
    assert model.id == wenlei.train(corpus, unlabelled=wenlei.read(names, **COLUMNS).texts, progress=False).id
