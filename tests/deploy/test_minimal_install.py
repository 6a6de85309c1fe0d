"""Run wenlei with only the packages from requirements-serve.txt importable."""

import json
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions, requires
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from server.harness import SPORT_TEXT, start_server

ROOT = Path(__file__).parents[2]
REQUIREMENTS = [
    line for line in (ROOT / "requirements-serve.txt").read_text().splitlines() if line[:1] != "#"
]


def resolve_requirements(lines):
    for requirement in map(Requirement, lines):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            yield canonicalize_name(requirement.name)
            yield from resolve_requirements(requires(requirement.name) or [])


@pytest.fixture(scope="module")
def minimal_command():
    present = {"wenlei", *resolve_requirements(REQUIREMENTS)}
    absent = [
        module
        for module, sources in packages_distributions().items()
        if present.isdisjoint(map(canonicalize_name, sources)) and module not in sys.stdlib_module_names
    ]
    assert {"torch", "sklearn", "scipy"} <= set(absent)
    script = f"""
import sys
class Absent:
    def find_spec(name, *_):
        if name in {absent}:
            raise ModuleNotFoundError(f"No module named {{name!r}}", name=name)
sys.meta_path.insert(0, Absent)
from wenlei.cli.main import main
main()
"""
    return sys.executable, "-c", script


def test_serve_requirements_match_project_bounds():
    assert set(REQUIREMENTS) < set(
        tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    )


def test_minimal_install_predicts_explains_and_serves(minimal_command, model_path, tmp_path):
    explained = subprocess.check_output(
        [*minimal_command, "explain", model_path, "--text", SPORT_TEXT], encoding="utf-8"
    )
    assert "体育" in explained
    with start_server(model_path, tmp_path, python=minimal_command) as server:
        for route in ("/predict", "/explain"):
            assert (
                server.http.post(route, json={"texts": [SPORT_TEXT]}).json()["results"][0]["label"] == "体育"
            )
        files = {"file": ("a.txt", SPORT_TEXT.encode("gbk"))}
        book = server.http.post("/predict-file", files=files, data={"format": "xlsx"}).content
        assert (
            "体育"
            in server.http.post(
                "/predict-file", files={"file": ("a.xlsx", book)}, data={"format": "csv"}
            ).text
        )


def test_minimal_install_searches_for_new_topics(minimal_command, model_path):
    command = [*minimal_command, "drift", model_path, ROOT / "src/wenlei/demo/news.tsv", "--json"]
    assert json.loads(subprocess.run(command, capture_output=True).stdout)["new_topics"] == []


def test_minimal_install_trains_linear_models_and_reports_missing_torch(
    minimal_command, demo_corpus, tmp_path
):
    def train(data, *flags):
        command = [*minimal_command, "train", data, "-o", tmp_path / "model", *flags]
        return subprocess.run(command, capture_output=True, encoding="utf-8")

    assert train(ROOT / "src/wenlei/demo/news.tsv").returncode == 0
    large_corpus = tmp_path / "many.tsv"
    rows = zip(demo_corpus.labels, demo_corpus.texts, strict=True)
    large_corpus.write_text(
        "".join(f"{label}\t{text[offset:]}\n" for label, text in rows for offset in range(7)), "utf-8"
    )
    result = train(large_corpus)
    assert result.returncode == 2 and "pip install ." in result.stderr and "--model ngrams" in result.stderr
    assert train(large_corpus, "--model", "ngrams").returncode == 0
