"""In-process tests, where the order of events is deterministic."""

import asyncio
import threading

import httpx
import pytest
from server.harness import FINANCE_TEXT, SPORT_TEXT

from wenlei.model.classifier import Classifier
from wenlei.server.app import create_app
from wenlei.web.options import MAX_BULK_REQUESTS, ServerOptions


@pytest.fixture
def http(model_path):
    app, _ = create_app(model_path, ServerOptions(max_queue=20, threads=1))
    return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost")


@pytest.fixture
def install_predict_hook(monkeypatch):
    def install(hook):
        predict = Classifier.predict

        def predict_with_hook(self, texts, *options, **keywords):
            hook(texts)
            return predict(self, texts, *options, **keywords)

        monkeypatch.setattr(Classifier, "predict", predict_with_hook)

    return install


def post_text(http, text, **options):
    return asyncio.ensure_future(http.post("/predict", json={"texts": [text], **options}))


def post_concurrently(http, requests):
    async def gather_responses():
        return await asyncio.gather(*(post_text(http, text, **options) for text, options in requests))

    return asyncio.run(gather_responses())


def test_scheduler_batches_concurrent_requests(http, model, install_predict_hook):
    requests = [(SPORT_TEXT, {}), (FINANCE_TEXT, {"top_k": 1}), (FINANCE_TEXT, {}), ("", {})]
    expected = [model.predict(text, **options).to_dicts() for text, options in requests]
    batches = []
    install_predict_hook(batches.append)
    assert [response.json()["results"] for response in post_concurrently(http, requests)] == expected
    assert batches == [[SPORT_TEXT, FINANCE_TEXT, ""], [FINANCE_TEXT]]


def test_scheduler_isolates_failure_and_logs_no_text(http, install_predict_hook, caplog):
    def fail_on_finance_text(texts):
        if FINANCE_TEXT in texts:
            raise RuntimeError(FINANCE_TEXT)

    install_predict_hook(fail_on_finance_text)
    responses = post_concurrently(
        http, [(SPORT_TEXT, {}), (FINANCE_TEXT, {}), (SPORT_TEXT, {"top_k": -1}), (SPORT_TEXT, {})]
    )
    assert [response.status_code for response in responses] == [200, 500, 422, 200]
    assert "RuntimeError" in caplog.text and FINANCE_TEXT not in caplog.text + responses[1].text


def test_full_queue_returns_503(http):
    responses = post_concurrently(http, [(SPORT_TEXT, {})] * 30)
    assert [response.status_code for response in responses] == [200] * 20 + [503] * 10
    assert responses[-1].headers["Retry-After"] == "1"
    assert post_concurrently(http, [(SPORT_TEXT, {})])[0].status_code == 200


def test_bulk_jobs_do_not_block_other_requests(http, install_predict_hook):
    released = threading.Event()
    install_predict_hook(lambda texts: FINANCE_TEXT not in texts[0] or released.wait(60))

    async def run_scenario():
        upload = asyncio.ensure_future(
            http.post("/predict-file", files={"file": ("a.txt", FINANCE_TEXT.encode())})
        )
        bulk = [upload, *(post_text(http, FINANCE_TEXT + " " * 600_000) for _ in range(MAX_BULK_REQUESTS))]
        (rejected,), pending = await asyncio.wait(bulk, return_when=asyncio.FIRST_COMPLETED)
        others = [
            await post_text(http, SPORT_TEXT),
            await post_text(http, SPORT_TEXT * 1000),
            await http.get("/health"),
        ]
        assert not any(request.done() for request in pending)
        released.set()
        assert rejected.result().status_code == 503
        assert {response.status_code for response in others + await asyncio.gather(*pending)} == {200}

    asyncio.run(run_scenario())


def test_body_timeout_releases_queue_slot(http, monkeypatch):
    async def stall_body():
        yield b'{"texts"'
        await asyncio.Event().wait()

    monkeypatch.setattr("wenlei.web.middleware.BODY_TIMEOUT_SECONDS", 0.01)
    assert asyncio.run(http.post("/predict", content=stall_body())).status_code == 408
    assert "wenlei_queued_requests 0.0" in asyncio.run(http.get("/metrics")).text
