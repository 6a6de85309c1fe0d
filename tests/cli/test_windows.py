"""Windows-specific behaviour that can be simulated on any system."""

import ast
import errno
import io
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import typer.core

from wenlei.cli.main import run

ROOT = Path(__file__).parents[2]
MODEL = str(ROOT / "tests/model/format-1/hybrid.wenlei")
SINGLE_QUOTED_ARGUMENT = re.compile(r"(--[a-z][a-z-]+|pip install) '")


def test_cli_does_not_expand_wildcards_or_variables(monkeypatch, capsys, tmp_path):
    (tmp_path / "a file").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(typer.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(sys, "argv", ["wenlei", "predict", MODEL, "--text", "*", "--text", "~"])
    assert run() == 0
    assert [line.split("\t")[2] for line in capsys.readouterr().out.splitlines()] == ["*", "~"]


@pytest.mark.parametrize("command", [["predict", MODEL, "--text", "比赛"], ["info", MODEL]])
def test_cli_exits_silently_on_closed_pipe(monkeypatch, capsys, command):
    class ClosedPipe(io.StringIO):
        def write(self, text):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(sys, "stdout", ClosedPipe())
    assert (run(command), capsys.readouterr().err) == (0, "")


def test_main_runs_without_console(tmp_path):
    script = "import sys; from wenlei.cli.main import main; sys.stdout = sys.stderr = None; main()"
    flags = ["--text", "比赛", "-o", tmp_path / "out.csv"]
    assert subprocess.run([sys.executable, "-c", script, "predict", MODEL, *flags]).returncode == 0
    assert "predicted_label" in (tmp_path / "out.csv").read_text("utf-8")


def test_documented_commands_have_no_single_quotes():
    """cmd.exe treats single quotes as part of the argument."""
    lines = [
        line for page in (*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")) for line in read_lines(page)
    ]
    for source in ROOT.glob("src/**/*.py"):
        nodes = ast.walk(ast.parse(source.read_bytes()))
        lines += [str(node.value) for node in nodes if isinstance(node, ast.Constant)]
    assert [line for line in lines if SINGLE_QUOTED_ARGUMENT.search(line)] == []


def read_lines(page):
    return page.read_text("utf-8").splitlines()
