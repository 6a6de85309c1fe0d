"""WENLEI_LANG=zh translates messages, and leaves machine-readable output unchanged."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import wenlei
from wenlei.corpus import row_errors as problems
from wenlei.results.predictions import REASONS
from wenlei.results.reasons import translate_reason
from wenlei.utils.i18n import use_locale

MODEL = Path(__file__).parents[1] / "model/format-1/tfidf-svm.wenlei"
FILES = {
    "two.csv": "甲,乙,text\n" + "体育,国内,国足客场两球取胜\n财经,国际,央行下调利率\n" * 20,
    "joined.csv": "label,text\n体育|财经,国足赞助商上市\n",
    "damaged.csv": "label,text,note\n" + "体育,国足取胜,\n" * 200 + "财经,央行,下调,利率\n,没有标签,\n",
    "broken.jsonl": '{"label": "体育", "text": "国足"}\n' * 3 + "{\n",
    "page.xls": "<html><table><tr>",
    "fake.xlsx": "PK\x03\x04",
    "lines.txt": "国足客场两球取胜\n\n",
}


def find_english(text):
    """Return runs of three or more English words, outside code."""
    return re.findall(r"(?<![\w-])[A-Za-z][a-z]*(?:,? [a-z]+){2,}", re.sub(r"`[^`]*`|wenlei \w+", "", text))


@pytest.fixture
def run_in_chinese(run_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, content in FILES.items():
        Path(name).write_text(content, "utf-8")

    def run_in_chinese(line):
        with use_locale("zh"):
            return run_cli(*(MODEL if word == "MODEL" else word for word in line.split()))

    return run_in_chinese


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("trian", "没有 trian 这个命令。是不是想用 train？"),
        ("--verbose", "没有 --verbose 这个选项。"),
        ("evaluate MODEL two.csv --jsno", "是不是想用 --json"),
        ("evaluate", "缺少 MODEL。用法见 `wenlei evaluate --help`。"),
        ("export MODEL", "缺少 --output。"),
        ("export MODEL -o a b", "多余的参数：b。"),
        ("serve MODEL --port", "--port 后面需要一个值。"),
        ("serve MODEL --port x", "--port 必须是整数。"),
        ("serve MODEL --port 70000", "--port 必须在 0 到 65535 之间。"),
        ("serve MODEL --root-path news", "--root-path 应为"),
        ("vectors similar a b --top-k 0", "--top-k 不能小于 1。"),
        ("explain MODEL --json=1", "--json 后面不能带值。"),
        ("evaluate MODEL absent.csv", "absent.csv 不存在。"),
        ("evaluate MODEL two.csv --text-column 正文", "没有“正文”这一列。--text-column 可选：甲"),
        ("evaluate MODEL damaged.csv --encoding ascii", "第 2 行（含有无法解码的字节）"),
        ("evaluate MODEL two.csv --report lines.txt", "必须以 .html 结尾"),
        ("evaluate MODEL lines.txt", "按“每行一条文本”读取"),
        ("evaluate MODEL broken.jsonl", "broken.jsonl 第 4 行（不是 JSON 对象）"),
        ("inspect page.xls", "是网页"),
        ("inspect two.csv", "请用 --label-column 选择"),
        ("inspect fake.xlsx", "fake.xlsx"),
        ("info two.csv", "two.csv 不是 wenlei 模型。"),
        ("train -o m", "或用 --labels 给出类别名称"),
        ("train damaged.csv -o m --set epoch=2", "设置“epoch”不存在。是不是想用“epochs”？"),
        ("train damaged.csv -o m --layers 0", "layers 必须是 1 到 16 之间的整数"),
        ("train two.csv --label-column 甲 -o m --resume", "须用 --run-dir 指定"),
        ("train damaged.csv -o m --tune 0", "--tune 必须是不小于 0.001 的数字"),
        ("train damaged.csv -o m --vectors lines.txt", "不是 word2vec 文件"),
    ],
)
def test_errors_are_translated(run_in_chinese, line, expected):
    result = run_in_chinese(line)
    assert result.returncode == 2 and expected in result.stderr
    assert find_english(result.stderr) == []


@pytest.mark.parametrize(
    "line",
    ["inspect damaged.csv --against joined.csv", "inspect damaged.csv --against damaged.csv", "inspect joined.csv",
     "evaluate MODEL damaged.csv", "explain MODEL damaged.csv", "explain MODEL lines.txt", "predict MODEL lines.txt"],
)  # fmt: skip
def test_output_is_translated_except_json_data(run_in_chinese, run_cli, line):
    result = run_in_chinese(line)
    assert result.returncode == 0 and find_english(result.stdout + result.stderr) == []

    def parse_records(result):
        return [json.loads(record) | {"notes": [], "warnings": []} for record in result.stdout.splitlines()]

    english_result = run_cli(*(MODEL if word == "MODEL" else word for word in line.split()), "--json")
    assert parse_records(run_in_chinese(f"{line} --json")) == parse_records(english_result) != []


@pytest.mark.parametrize("command", ["predict", "explain", "evaluate"])
def test_json_output_is_identical_across_languages(run_in_chinese, run_cli, command):
    Path("scored.csv").write_text("label,text\n体育,国足客场两球取胜\n财经,zzzz\n", "utf-8")
    english_result = run_cli(command, MODEL, "scored.csv", "--json")
    assert run_in_chinese(f"{command} MODEL scored.csv --json").stdout == english_result.stdout != ""


def test_help_is_translated_and_not_truncated():
    """Uses a subprocess, since help text is rendered at import time."""
    program = """
import typer
from wenlei.cli.main import app, run
run(["--help"])
for command in typer.main.get_command(app).commands:
    run([command, "--help"])
"""
    environment = os.environ | {"WENLEI_LANG": "zh", "COLUMNS": "80", "PYTHONUTF8": "1"}
    output = subprocess.check_output([sys.executable, "-c", program], env=environment).decode()
    assert "用法：wenlei evaluate" in output and "显示本帮助并退出" in output and "[必填]" in output
    assert find_english(output) == [] and "…" not in output


def test_training_translates_logs_and_saves_identical_model(demo_corpus, capsys, tmp_path):
    for language in ("en", "zh"):
        capsys.readouterr()
        with use_locale(language):
            model = wenlei.train(demo_corpus, model="ngrams", max_size=0.1)
            model.save(tmp_path / language)
    with use_locale("zh"):
        output = capsys.readouterr().err + model.summary._repr_html_()
    assert "剪枝前" in output and "全部数据" in output and find_english(re.sub("<.*?>", "|", output)) == []
    assert (tmp_path / "zh").read_bytes() == (tmp_path / "en").read_bytes()


def test_every_reason_is_translated():
    row_reasons = [
        value for name, value in vars(problems).items() if name.isupper() and isinstance(value, str)
    ]
    with use_locale("zh"):
        assert [
            reason for reason in [*REASONS.values(), *row_reasons] if str(translate_reason(reason)).isascii()
        ] == []


def test_api_error_names_python_keyword(run_in_chinese):
    with pytest.raises(wenlei.InputError, match="`text_columns` takes one of: 甲"):
        wenlei.read("two.csv", text_columns="正文")
