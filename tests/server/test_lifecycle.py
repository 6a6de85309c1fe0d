import http.client
import json
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from server.harness import SPORT_TEXT, start_server, train_multi_label_model, wait_until

from wenlei import Classifier, train


def test_reloader_drops_no_requests_and_ignores_invalid_models(model, model_path, demo_corpus, tmp_path):
    path = shutil.copy(model_path, tmp_path / "served")
    replacement = train(
        demo_corpus.texts, [label.replace("体育", "运动") for label in demo_corpus.labels], progress=False
    )
    expected = {item.id: item.predict(SPORT_TEXT).to_dicts() for item in (model, replacement)}
    ensemble = model.artifact.ensemble
    network = [replace(each, scorer=replace(each.scorer, graph=b"?")) for each in ensemble.second_stage]
    unrunnable = replace(model.artifact, ensemble=replace(ensemble, second_stage=network))
    stopped = threading.Event()

    def predict_and_verify():
        response = server.http.post("/predict", json={"texts": [SPORT_TEXT]}).json()
        assert response["results"] == expected[response["model"]]
        return response["model"]

    def predict_until_stopped():
        while not stopped.wait(0.01):
            predict_and_verify()

    with start_server(path, tmp_path) as server, ThreadPoolExecutor() as pool:
        clients = [pool.submit(predict_until_stopped) for _ in range(3)]
        try:
            replacement.save(path)
            wait_until(lambda: predict_and_verify() == replacement.id)
            assert "adds these classes: 运动." in server.log.read_text("utf-8")
            assert "lacks these classes: 体育." in server.log.read_text("utf-8")
            train_multi_label_model().save(path)
            wait_until(lambda: "single-label and multi-label" in server.log.read_text("utf-8"))
            path.write_bytes(model.to_bytes()[:5000])
            wait_until(lambda: "is damaged" in server.log.read_text("utf-8"))
            Classifier(unrunnable).save(path)
            wait_until(lambda: "does not load" in server.log.read_text("utf-8"))
            assert predict_and_verify() == replacement.id
            path.write_bytes(model.to_bytes())
            wait_until(lambda: predict_and_verify() == model.id)
        finally:
            stopped.set()
        for client in clients:
            client.result()
    assert SPORT_TEXT not in server.log.read_text("utf-8")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM to catch")
@pytest.mark.parametrize(("grace", "finishes"), [("100", True), ("1", False)])
def test_sigterm_waits_for_requests_until_grace_period_ends(model_path, tmp_path, grace, finishes):
    body = json.dumps({"texts": [SPORT_TEXT]}).encode()
    with start_server(model_path, tmp_path, "--grace", grace) as server:
        slow, idle = (http.client.HTTPConnection("127.0.0.1", server.http.base_url.port) for _ in range(2))
        idle.connect()
        slow.request("POST", "/predict", body[:5], {"Content-Length": str(len(body))})
        wait_until(lambda: "wenlei_queued_requests 1.0" in server.http.get("/metrics").text)
        server.process.terminate()
        assert idle.sock.recv(1) == b"", "shutdown starts by closing idle connections"
        if finishes:
            slow.send(body[5:])
        assert slow.getresponse().status == (200 if finishes else 503)
        assert server.process.wait(60) == (0 if finishes else 1)
