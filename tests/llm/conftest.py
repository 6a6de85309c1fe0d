import csv
import json

import pytest
from llm.mock_endpoint import isolate_environment, serve_mock_endpoint

from wenlei.llm import throttle
from wenlei.llm.transport import Transport


@pytest.fixture(autouse=True)
def allowed_urls(monkeypatch, tmp_path):
    """The URLs of this test's own servers. Opening a client for any other fails before a request is made."""
    isolate_environment(monkeypatch, tmp_path / "cache")
    monkeypatch.setattr(throttle, "INITIAL_BACKOFF_SECONDS", 0.005)
    urls, initialize = set(), Transport.__init__

    def initialize_checked(self, endpoint):
        assert endpoint.is_loopback and endpoint.url in urls
        initialize(self, endpoint)

    monkeypatch.setattr(Transport, "__init__", initialize_checked)
    return urls


@pytest.fixture
def true_labels(demo_corpus):
    return dict(zip(demo_corpus.texts, demo_corpus.labels, strict=True))


@pytest.fixture
def endpoint(allowed_urls, true_labels):
    """By default, it gives the bundled sample's labels."""
    with serve_mock_endpoint(
        lambda text, body: json.dumps({"label": true_labels.get(text, "体育")})
    ) as server:
        allowed_urls.add(server.url)
        yield server


@pytest.fixture
def classes_path(demo_corpus, tmp_path):
    rows = [f"{name},关于{name}的新闻\n" for name in demo_corpus.classes]
    (path := tmp_path / "classes.csv").write_text("类别,说明\n" + "".join(rows), "utf-8")
    return path


@pytest.fixture
def texts(demo_corpus):
    return demo_corpus.texts[::17]


@pytest.fixture
def pool_path(texts, tmp_path):
    rows = [json.dumps({"id": index, "text": text}) + "\n" for index, text in enumerate(texts)]
    (path := tmp_path / "pool.jsonl").write_text("".join(rows))
    return path


@pytest.fixture
def annotate_arguments(endpoint, pool_path, classes_path, tmp_path):
    return ["annotate", pool_path, "--labels", classes_path, *endpoint.flags, "-o", tmp_path / "out.csv"]


@pytest.fixture
def read_output(tmp_path):
    def read_output(name="out.csv"):
        with (tmp_path / name).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    return read_output
