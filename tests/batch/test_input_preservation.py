"""Outputs never overwrite user data, and a full disk or corrupt cache loses nothing."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from server.harness import FINANCE_TEXT, SPORT_TEXT

import wenlei
from wenlei.model.classifier import Classifier

MODEL = Path(__file__).parents[1] / "model/format-1/hybrid.wenlei"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX limits and devices")


@pytest.fixture
def data(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text(f"label,text\n财经,{SPORT_TEXT}\n财经,{FINANCE_TEXT}\n", "utf-8")
    return path


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_output_created_during_run_is_not_overwritten(run_cli, data, tmp_path, monkeypatch, command):
    output, predict = tmp_path / "out.csv", Classifier.predict

    def write_then_predict(*arguments, **options):
        output.write_text("corrections")
        return predict(*arguments, **options)

    monkeypatch.setattr(Classifier, "predict", write_then_predict)
    result = run_cli(command, MODEL, data, "-o", output)
    assert (result.returncode, output.read_text()) == (2, "corrections")
    assert "--overwrite" in result.stderr
    if command == "predict":  # The completed output is kept under a temporary name.
        [temporary] = tmp_path.glob("out.*.tmp.csv")
        assert str(temporary) in result.stderr and FINANCE_TEXT in temporary.read_text("utf-8")


@pytest.mark.parametrize("command", ["evaluate", "explain"])
def test_report_overwrites_only_reports(run_cli, data, tmp_path, command):
    page, report = tmp_path / "index.html", tmp_path / "report.html"
    page.write_text("<!doctype html><title>My page</title>")
    for existing in (page, data):
        before = existing.read_bytes()
        assert run_cli(command, MODEL, data, "--report", existing).returncode == 2
        assert existing.read_bytes() == before
    assert [run_cli(command, MODEL, data, "--report", report).returncode for _ in range(2)] == [0, 0]
    assert "is an input" in run_cli(command, MODEL, report, "--report", report).stderr


def test_report_and_table_reject_same_path(run_cli, data, tmp_path):
    result = run_cli("evaluate", MODEL, data, "-o", tmp_path / "a.csv", "--report", tmp_path / "a.csv")
    assert result.returncode == 2 and "both name" in result.stderr
    assert list(tmp_path.iterdir()) == [data]


def test_jsonl_output_keeps_per_record_keys(run_cli, tmp_path):
    records = [{"text": SPORT_TEXT, f"key{number}": number} for number in range(50)]
    records[3] |= {"key0": None, "note": None}
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, records)))
    assert run_cli("predict", MODEL, tmp_path / "in.jsonl", "-o", tmp_path / "out.jsonl").returncode == 0
    written = map(json.loads, (tmp_path / "out.jsonl").read_bytes().splitlines())
    added = ("predicted_", "corrected_")
    assert [{key: line[key] for key in line if not key.startswith(added)} for line in written] == records


def test_commands_escape_control_codes_in_labels(run_cli, demo_corpus, tmp_path):
    names = {"体育": "体\x1b[2J育", "财经": "财\x9b31m\x07经"}
    pairs = zip(demo_corpus.texts, demo_corpus.labels, strict=True)
    lines = [json.dumps({"text": text, "label": names[label]}) for text, label in pairs if label in names]
    data, model = tmp_path / "data.jsonl", tmp_path / "model.wenlei"
    data.write_text("\n".join([*lines[::5], json.dumps({"text": SPORT_TEXT, "label": "少\x1b[1m见"})]))
    commands = [["train", data, "-o", model, "--model", "tfidf-svm"]]
    for command in (
        ["info", model],
        ["inspect", data],
        ["evaluate", model, data],
        ["predict", model, data, "--top-k", 2, "--min-confidence", 0.9],
        ["explain", model, "--text", SPORT_TEXT],
    ):
        commands += [command, [*command, "--json"]]
    for command in commands:
        status, *streams = run_cli(*command)
        assert status == 0 and set("".join(streams)).isdisjoint("\x1b\x9b\x07"), command
    assert (
        json.loads(run_cli("predict", model, "--text", FINANCE_TEXT, "--json").stdout)["label"]
        == names["财经"]
    )
    assert set(wenlei.load(model).labels) >= set(names.values())


def run_with_size_limit(size, *arguments, **options):
    """Run Python with a file size limit of `size` bytes."""
    import resource

    return subprocess.run(
        [sys.executable, "-B", *arguments],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
        stderr=subprocess.PIPE,
        encoding="utf-8",
        **options,
    )


def assert_single_error(result):
    assert result.returncode == 2, result.stderr
    assert result.stderr.count("Error") == 1 and "disk space" in result.stderr.splitlines()[-1], result.stderr


@posix_only
@pytest.mark.parametrize(
    ("output", "unbuffered"), [("out.csv", ""), ("out.xlsx", ""), (None, ""), (None, "1")]
)
def test_predict_reports_full_disk_once(data, tmp_path, monkeypatch, output, unbuffered):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    data.write_text("text\n" + f"{SPORT_TEXT}\n" * 300, "utf-8")
    flags = ["-o", tmp_path / output] if output else []
    with (tmp_path / "stdout").open("wb") as stdout:
        result = run_with_size_limit(1000, "-m", "wenlei", "predict", MODEL, data, *flags, stdout=stdout)
    assert_single_error(result)
    assert {path.name for path in tmp_path.iterdir()} == {"data.csv", "stdout"}


@posix_only
def test_checkpoint_reports_full_disk_once(tmp_path):
    sample = Path(wenlei.__file__).parent / "demo/news.tsv"
    flags = ["--model", "gru-last", "--epochs", "1", "--run-dir", tmp_path / "run", "-o", tmp_path / "model"]
    result = run_with_size_limit(50_000, "-m", "wenlei", "train", sample, *flags)
    assert_single_error(result)
    assert "checkpoint" in result.stderr


@posix_only
def test_compile_cache_recovers_from_corruption(tmp_path):
    script = tmp_path / "doubling.py"
    script.write_text(
        "from wenlei.utils.kernels import kernel\n"
        "@kernel\n"
        "def double(x): return 2 * x\n"
        "print(double(21), 'loaded' if double.stats.cache_hits else 'compiled')\n"
    )
    options = {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}, "stdout": subprocess.PIPE}

    def run_script(size_limit=10**9):
        return run_with_size_limit(size_limit, script, **options).stdout.split()

    assert run_script(size_limit=100) == run_script() == ["42", "compiled"]
    for pattern, corrupt in (
        ("*.nbi", lambda content: content[:20]),
        ("*.nbc", lambda content: content[:500] + bytes(500) + content[1000:]),
    ):
        [file] = (tmp_path / "cache").rglob(pattern)
        file.write_bytes(corrupt(file.read_bytes()))
        assert run_script() == ["42", "compiled"]
    assert run_script() == ["42", "loaded"]
