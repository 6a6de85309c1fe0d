import json
import os
import re
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from rich.cells import cell_len

import wenlei
from wenlei.config.presets import PRESETS
from wenlei.config.settings import Settings
from wenlei.model.classes import LabelSchema

WENLEI = [sys.executable, "-m", "wenlei"]
FAST_FLAGS = ["--epochs", "1", "--set", "refit=false"]


@pytest.fixture
def data(demo_corpus, tmp_path):
    path = tmp_path / "新闻 数据.tsv"
    path.write_text("".join(map("{}\t{}\n".format, demo_corpus.labels, demo_corpus.texts)), "utf-8")
    return path


def get_error_message(result):
    assert (result.returncode, result.stdout, result.stderr.count("Error: ")) == (2, "", 1)
    return result.stderr.split("Error: ")[1]


def test_train_and_evaluate_print_scores(run_cli, data, tmp_path):
    trained = run_cli("train", data, "-o", tmp_path / "m.wenlei", *FAST_FLAGS)
    assert [line.split()[0] for line in trained.stdout.splitlines() if line.count("%") == 3] == [
        "n-grams",
        "network",
        "hybrid",
    ]
    assert "documents/s" in trained.stderr
    scores = json.loads(run_cli("evaluate", tmp_path / "m.wenlei", data, "--json").stdout)
    assert {
        "documents",
        "accuracy",
        "macro_f1",
        "micro_f1",
        "ece",
        "log_loss",
        "per_class",
        "confusion",
    } <= set(scores)
    assert (scores["documents"], scores["per_class"]["体育"]["support"]) == (500, 100)


def test_evaluate_aligns_tables_with_chinese_labels(run_cli, model_path, data):
    lines = run_cli("evaluate", model_path, data).stdout.splitlines()
    scores = [line for line in lines if line.count("%") == 3 and line.startswith(" ") and line.endswith("00")]
    assert len(scores) == 6
    assert len(set(map(cell_len, scores))) == 1


def test_invalid_input_prints_one_error(run_cli, data, tmp_path, model_path):
    output = tmp_path / "m.wenlei"
    assert "missing.tsv does not exist" in get_error_message(
        run_cli("train", tmp_path / "missing.tsv", "-o", output)
    )
    assert "Did you mean 'bilstm-attention'" in get_error_message(
        run_cli("train", data, "-o", output, "--model", "bilstm-atention")
    )
    assert "no device 'cuda:9'" in get_error_message(
        run_cli("train", data, "-o", output, "--device", "cuda:9")
    )
    assert "is an input" in get_error_message(run_cli("train", data, "-o", data))
    unwritable = run_cli("train", data, "-o", tmp_path / "absent/m.wenlei")
    assert "Cannot write" in get_error_message(unwritable) and "Segmenting" not in unwritable.stderr
    (tmp_path / "cut.wenlei").write_bytes(model_path.read_bytes()[:5000])
    assert "cut.wenlei is damaged" in get_error_message(
        run_cli("predict", tmp_path / "cut.wenlei", "--text", "国足")
    )
    assert "is not a wenlei model" in get_error_message(run_cli("info", data))

    lines = data.read_text("utf-8").splitlines(keepends=True)
    data.write_text("".join(line for line in lines if line.startswith("体育")), "utf-8")
    assert f"{data.name} has only one class, '体育'" in get_error_message(
        run_cli("train", data, "-o", output)
    )
    data.write_text("".join([*lines[:99], *["没有标签的一行\n"] * 10, *lines[99:]]), "utf-8")
    assert f"{data.name} line 100" in get_error_message(run_cli("train", data, "-o", output))
    assert not output.exists()

    data.write_text("".join([*lines[:99], "没有标签的一行\n", *lines[99:], "天气\t台风今夜登陆\n"]), "utf-8")
    result = run_cli("train", data, "-o", output, *FAST_FLAGS)
    assert result.returncode == 0
    assert "line 100" in result.stderr and "天气" in result.stderr


def test_settings_round_trip_through_info_and_config(run_cli, data, tmp_path):
    (tmp_path / "dict.txt").write_text("客场两球 10 n\n云计算\n", "utf-8-sig")
    first, second, config = tmp_path / "1.wenlei", tmp_path / "2.wenlei", tmp_path / "settings.toml"
    flags = [
        "--model",
        "gru-query:layers=2",
        "--stop-words",
        "builtin",
        "--user-dict",
        tmp_path / "dict.txt",
        "--seed",
        3,
    ]
    run_cli("train", data, "-o", first, *flags, *FAST_FLAGS)
    config.write_text(run_cli("info", first).stdout, "utf-8")
    run_cli("train", data, "-o", second, "--config", config)
    assert first.read_bytes() == second.read_bytes()
    assert wenlei.load(second).settings.user_words == ("客场两球", "云计算")
    assert "strongest words" in config.read_text("utf-8")

    for line, message in {
        "hiden_size = 8": "settings.toml: Unknown setting 'hiden_size'. Did you mean 'hidden_size'?",
        "dropout = 2": "dropout must be a number from 0 to 0.95",
        "layers = true": "layers must be a whole number",
        "model = gru": "line 1",
    }.items():
        config.write_text(line + "\n")
        assert message in get_error_message(run_cli("train", data, "-o", second, "--config", config))


@pytest.mark.parametrize("preset", PRESETS)
def test_train_applies_preset(run_cli, data, tmp_path, preset):
    run_cli("train", data, "-o", tmp_path / "m.wenlei", "--preset", preset, "--epochs", 1)
    settings = json.loads(run_cli("info", tmp_path / "m.wenlei", "--json").stdout)["settings"]
    assert (settings["model"], settings["hidden_size"], settings["window"]) == (
        PRESETS[preset].compared_models[0],
        128,
        0,
    )
    assert "的" in settings["stop_words"]


def test_explain_prints_words_and_sanitises_text(run_cli, model_path):
    explained, empty = map(
        json.loads,
        run_cli("explain", model_path, "-", "--json", stdin="央行下调利率\n\n").stdout.splitlines(),
    )
    assert set(explained["words"][0]) == {"text", "start", "end", "attention", "contribution"}
    assert (explained["label"], len(explained["by_label"]), empty["label"]) == ("财经", 2, None)
    assert explained["by_label"]["财经"]["words"] == explained["words"]
    output = run_cli("explain", model_path, "--text", "央行[red]下调\x1b[2J利率").stdout
    assert "央行[red]下调 [2J利率" in output and "(bias)" in output


def test_reports_escape_documents_and_labels(run_cli, model, tmp_path):
    renamed = wenlei.Classifier(
        replace(
            model.artifact,
            ensemble=replace(
                model.artifact.ensemble,
                stacker=replace(
                    model.artifact.ensemble.stacker,
                    classes=LabelSchema([f"<script>{label}" for label in model.labels]),
                ),
            ),
        )
    )
    renamed.save(tmp_path / "m.wenlei")
    data, report = tmp_path / "test.tsv", tmp_path / "report.html"
    data.write_text("label\ttext\n<script>体育\t央行下调利率<img src=x>\n<script>财经\t银行贷款\n", "utf-8")
    for command in ("evaluate", "explain"):
        assert run_cli(command, tmp_path / "m.wenlei", data, "--report", report).returncode == 0
        page = report.read_text("utf-8")
        assert "&lt;script&gt;财经" in page and "&lt;img src=x&gt;" in page
        assert page.count("<script") == 1 and "<img" not in page
        assert (command == "evaluate") == ("confidence</text>" in page)


def test_predict_imports_no_training_library(model_path):
    script = f"""
import sys, wenlei
from wenlei.cli.main import run
wenlei.load({str(model_path)!r}).explain("国足")
run(["predict", {str(model_path)!r}, "--text", "国足"])
print(sorted({{"torch", "sklearn", "gensim", "onnx", "opencc"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script]).splitlines()[-1] == b"[]"


def test_train_is_independent_of_locale_and_hash_seed(run_cli, data, tmp_path):
    run_cli("train", data, "-o", tmp_path / "here.wenlei", *FAST_FLAGS)
    environment = os.environ | {
        "LC_ALL": "C",
        "PYTHONUTF8": "0",
        "PYTHONCOERCECLOCALE": "0",
        "PYTHONHASHSEED": "7",
    }
    subprocess.run(
        [*WENLEI, "train", data, "-o", tmp_path / "模型.wenlei", *FAST_FLAGS], env=environment, check=True
    )
    assert (tmp_path / "模型.wenlei").read_bytes() == (tmp_path / "here.wenlei").read_bytes()


def test_train_needs_no_main_guard_with_spawn(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import multiprocessing, wenlei, wenlei.demo\n"
        "multiprocessing.set_start_method('spawn')\n"
        "model = wenlei.train(wenlei.demo.load_sample(), epochs=1, refit=False, start_vectors='word2vec')\n"
        "print(len(model.predict(wenlei.demo.SENTENCES * 2000)))\n"
    )
    assert subprocess.check_output([sys.executable, script]).strip() == b"10000"


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_interrupted_train_preserves_existing_model(data, tmp_path, signal_number):
    (tmp_path / "m.wenlei").write_bytes(b"old")
    command = [*WENLEI, "train", data, "-o", tmp_path / "m.wenlei", "--epochs", "9999"]
    # A shell's background jobs inherit an ignored SIGINT.
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        next(line for line in process.stderr if line.startswith(b"Segmenting"))
        process.send_signal(signal_number)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 128 + signal_number
    assert (tmp_path / "m.wenlei").read_bytes() == b"old"
    assert len(list(tmp_path.iterdir())) == 2


def test_docs_list_every_setting_with_its_default():
    page = (Path(__file__).parents[2] / "docs/settings.md").read_text("utf-8").split("## Reference")[1]
    documented = {
        name: default.strip("`") for name, default in re.findall(r"^\| `(\w+)` \| (\S+) \|", page, re.M)
    }
    defaults = {
        name: "none" if value == () else json.dumps(value) for name, value in vars(Settings()).items()
    }
    assert documented | {"model": '"hybrid"'} == defaults


@pytest.mark.parametrize("name", ["notes.ods", "rows.ndjson", "words.vec", "settings.toml", "data"])
def test_train_refuses_to_overwrite_non_model_file(run_cli, data, tmp_path, name):
    (tmp_path / name).write_bytes(b"PK precious")
    assert "is not a model" in get_error_message(run_cli("train", data, "-o", tmp_path / name))
    assert (tmp_path / name).read_bytes() == b"PK precious"


def test_output_overwrites_file_of_same_format(run_cli, data, tmp_path):
    for _ in range(2):
        assert run_cli("train", data, "-o", tmp_path / "model.bin", "--model", "tfidf-nb").returncode == 0
        assert (
            run_cli("vectors", "train", data, "-o", tmp_path / "words.txt.gz", "--epochs", 1).returncode == 0
        )


def test_report_lists_mistakes_of_model_without_explanations(run_cli, tmp_path):
    (tmp_path / "wrong.csv").write_text("label,text\n财经,球队在比赛中两球取胜\n体育,央行下调利率\n", "utf-8")
    model, report = Path(__file__).parents[1] / "model/format-1/knn.wenlei", tmp_path / "report.html"
    assert run_cli("evaluate", model, tmp_path / "wrong.csv", "--report", report).returncode == 0
    assert "央行下调利率" in report.read_text("utf-8")


def test_cli_reports_missing_text_flag_and_train_test_overlap(run_cli, data, model_path):
    assert "put --text before it" in get_error_message(run_cli("predict", model_path, "国足客场两球取胜"))
    compared = run_cli("compare", data, "--test", data, "--models", "tfidf-nb")
    assert "500 of the 500 test documents are also in the training data" in compared.stderr
