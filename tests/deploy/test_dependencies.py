"""A smoke test per dependency. `make test-floors` runs these on the minimum versions."""

import json
import sys

import pyarrow
import pyarrow.parquet
import pytest
from server.harness import FINANCE_TEXT, SPORT_TEXT, start_server

import wenlei
from wenlei.cli.main import run
from wenlei.sklearn import TextClassifier


@pytest.fixture(scope="module")
def directory(demo_corpus, tmp_path_factory):
    """A directory with news.csv in GBK, a network trained on it, and its run directory."""
    directory = tmp_path_factory.mktemp("libraries")
    pairs = zip(demo_corpus.labels, demo_corpus.texts, strict=True)
    rows = [f'{label},"{text}"' for label, text in pairs if label in ("体育", "财经") and '"' not in text]
    (directory / "news.csv").write_text("\n".join(["类别,正文", *rows]), "gb18030")
    flags = ["--model", "bilstm-attention", "--epochs", 2, "--run-dir", directory / "run"]
    assert run(list(map(str, ["train", directory / "news.csv", "-o", directory / "model", *flags]))) == 0
    return directory


def test_cli_prints_help_and_rejects_unknown_flag(run_cli):
    assert "--min-confidence" in run_cli("predict", "--help").stdout
    assert run_cli("predict", "--no-such-flag").returncode == 2


def test_evaluate_writes_scores_and_report_with_curves(run_cli, directory):
    assert list((directory / "run").rglob("*tfevents*"))
    result = run_cli(
        "evaluate", directory / "model", directory / "news.csv", "--json", "--report", directory / "r.html"
    )
    assert json.loads(result.stdout)["accuracy"] > 0.8
    assert "<svg" in (directory / "r.html").read_text("utf-8")


def test_predict_reads_parquet_and_writes_xlsx(run_cli, directory):
    pyarrow.parquet.write_table(pyarrow.table({"正文": [SPORT_TEXT, FINANCE_TEXT]}), directory / "in.parquet")
    assert (
        run_cli("predict", directory / "model", directory / "in.parquet", "-o", directory / "out.xlsx")[0]
        == 0
    )
    lines = run_cli("predict", directory / "model", directory / "out.xlsx", "--json").stdout.splitlines()
    expected = wenlei.load(directory / "model").predict([SPORT_TEXT, FINANCE_TEXT]).labels
    assert [json.loads(line)["label"] for line in lines] == expected


def test_estimator_fits_and_predicts(directory):
    corpus = wenlei.read(directory / "news.csv")
    fitted = TextClassifier("tfidf-svm").fit(corpus.texts, corpus.labels)
    assert fitted.predict([SPORT_TEXT, FINANCE_TEXT]).tolist() == ["体育", "财经"]


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="gensim has no wheel")
def test_vectors_train_writes_word2vec_file(run_cli, directory):
    assert run_cli("vectors", "train", directory / "news.csv", "-o", directory / "words.vec").returncode == 0
    assert "\n的 " in (directory / "words.vec").read_text("utf-8")


def test_server_works_behind_proxy_root_path(directory):
    with start_server(directory / "model", directory, "--root-path", "/news") as server:
        [result] = server.http.post("/predict", json={"texts": [SPORT_TEXT]}).json()["results"]
        labelled = server.http.post("/predict-file", files={"file": ("a.txt", SPORT_TEXT.encode())})
        assert result["label"] in labelled.text
        assert server.http.get("/openapi.json").json()["servers"] == [{"url": "/news"}]
        assert "wenlei_documents_total 2" in server.http.get("/metrics").text
    assert "Warning" not in server.log.read_text("utf-8")
