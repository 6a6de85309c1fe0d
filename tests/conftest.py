import io
import os
import sys
from pathlib import Path
from typing import NamedTuple

import catalogues
import pytest
from hypothesis import settings

# Set before importing wenlei, which renders its help text at import time.
os.environ["WENLEI_LANG"] = "en"
catalogues.compile_catalogue()

import wenlei
from wenlei.cli.main import run
from wenlei.demo import load_sample

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


class CommandResult(NamedTuple):
    returncode: int
    stdout: str
    stderr: str


@pytest.fixture
def run_cli(capsys, monkeypatch):
    """Run a command line in this process. `stdin` is text or bytes."""

    def run_cli(*arguments, stdin=None):
        data = stdin.encode() if isinstance(stdin, str) else stdin or b""
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(data)), "utf-8"))
        capsys.readouterr()
        return CommandResult(run(list(map(str, arguments))), *capsys.readouterr())

    return run_cli


@pytest.fixture(scope="session")
def shared():
    directory = Path(__file__).parents[2] / "shared"
    if not directory.is_dir():
        pytest.skip("the corpora and sample files are not beside this checkout")
    return directory


@pytest.fixture(scope="session")
def demo_corpus():
    return load_sample()


@pytest.fixture(scope="session")
def label_table():
    """A label table for the bundled sample."""
    return [
        {"label": "文体"},
        {"label": "产经", "always": "公司"},
        {"label": "体育", "parent": "文体", "always": "欧冠、NBA"},
        {"label": "娱乐", "parent": "文体"},
        {"label": "科技", "parent": "产经"},
        {"label": "财经", "parent": "产经"},
        {"label": "健康", "always": "400-123-4567"},
    ]


@pytest.fixture(scope="session")
def model(demo_corpus):
    """The default model with its network, trained on the bundled sample."""
    return wenlei.train(demo_corpus, network=True, progress=False)


@pytest.fixture(scope="session")
def model_path(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "news.wenlei"
    model.save(path)
    return path
