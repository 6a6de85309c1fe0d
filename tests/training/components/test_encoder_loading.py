"""Loading an encoder from a directory, and from a stand-in hub on the loopback interface."""

import hashlib
import http.server
import json
import shutil
import threading

import numpy as np
import pytest
import torch
from huggingface_hub import constants

import wenlei
from wenlei.files import hub
from wenlei.model.scorers.onnx_runtime import open_session
from wenlei.training.components.pretrained.loading import load_encoder
from wenlei.training.components.pretrained.onnx_export import export_encoder

transformers = pytest.importorskip("transformers")

TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"今天的新闻很多昨有比赛"]
SIZES = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 8}
REPOSITORY = "tests-only/tiny"


@pytest.fixture
def reference():
    transformers.set_seed(0)
    return transformers.BertForMaskedLM(transformers.BertConfig(vocab_size=len(TOKENS), **SIZES)).eval()


@pytest.fixture
def directory(reference, tmp_path):
    reference.save_pretrained(tmp_path / "model")
    (tmp_path / "model/vocab.txt").write_text("\n".join(TOKENS), "utf-8")
    return tmp_path / "model"


def save_as_bin(directory, weights):
    (directory / "model.safetensors").unlink()
    torch.save(weights, directory / "pytorch_model.bin")


def update_config(directory, **changes):
    path = directory / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def save_pooling(directory, config):
    (directory / "2_Pooling").mkdir()
    (directory / "2_Pooling/config.json").write_text(json.dumps(config))
    modules = [
        {"path": "", "type": "sentence_transformers.models.Transformer"},
        {"path": "2_Pooling", "type": "sentence_transformers.models.Pooling"},
    ]
    (directory / "modules.json").write_text(json.dumps(modules))


@pytest.mark.parametrize("prompted", [True, False])
@pytest.mark.parametrize("fault", ["prefix", "model_type", "one bias"])
def test_load_encoder_refuses_missing_weights(fault, prompted, directory, reference):
    weights = reference.state_dict()
    if fault == "prefix":
        save_as_bin(directory, {f"module.{key}": value for key, value in weights.items()})
    elif fault == "model_type":
        transformers.AutoTokenizer.from_pretrained(directory).save_pretrained(directory)
        update_config(directory, model_type="electra")
    else:
        del weights["bert.encoder.layer.1.attention.self.query.bias"]
        save_as_bin(directory, weights)
    with pytest.raises(wenlei.InputError, match=r"missing \d+ of the encoder's weights"):
        load_encoder(str(directory), 0, 16, prompted)


def test_train_refuses_large_encoder_before_reading_weights(directory, few):
    # Each layer has 201 MB of weights, and 10 fit.
    update_config(directory, hidden_size=2048, intermediate_size=8192, num_hidden_layers=24)
    (directory / "model.safetensors").unlink()
    with pytest.raises(wenlei.InputError, match=r"4\.5 GiB.*encoder_layers to 10 or less"):
        wenlei.train(few[0], encoder=directory, progress=False)
    for options in ({"encoder": directory, "encoder_layers": 10}, {"teacher": directory}):
        with pytest.raises(wenlei.InputError, match=r"Cannot use .* as an encoder"):
            wenlei.train(few[0], progress=False, **options)
    update_config(directory, vocab_size=300_000)
    with pytest.raises(wenlei.InputError, match="No value of encoder_layers"):
        wenlei.train(few[0], encoder=directory, progress=False)


@pytest.mark.parametrize(
    ("config", "pool"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda states: states[0]),
        ({"pooling_mode": "lasttoken"}, lambda states: states[-1]),
        ({"pooling_mode": ["mean", "max"]}, lambda states: np.append(states.mean(0), states.max(0))),
        ({"pooling_mode_mean_sqrt_len_tokens": True}, lambda states: states.sum(0) / 2),
        ({"pooling_mode_weightedmean_tokens": True}, lambda states: np.average(states, 0, [1, 2, 3, 4])),
    ],
)
@torch.no_grad()
def test_encoder_uses_sentence_transformers_pooling(config, pool, directory, reference):
    save_pooling(directory, config)
    encoder = load_encoder(str(directory), 0, 16, prompted=True)
    ids = torch.tensor([encoder.subwords.encode("比赛").ids])
    expected = pool(reference.bert(ids).last_hidden_state[0].numpy())
    padded = torch.nn.functional.pad(ids, (0, 3))
    np.testing.assert_allclose(encoder(padded, (padded > 0).long())[0][0], expected, atol=1e-5)
    session = open_session(export_encoder(encoder, "tiny", quantised=False))
    np.testing.assert_allclose(session.run(["features"], {"ids": ids.numpy()})[0][0], expected, atol=5e-3)


class HubHandler(http.server.BaseHTTPRequestHandler):
    """Serves `server.directory`. Like the real hub, it offers weights through Xet."""

    def do_HEAD(self):
        server = self.server
        server.requests.append((self.command, self.path, self.headers["Authorization"]))
        repository, _, file = self.path.partition("/resolve/main/")
        exists = repository == f"/{REPOSITORY}" and (server.directory / file).is_file()
        data = (server.directory / file).read_bytes() if exists else b""
        self.send_response(server.status or (200 if exists else server.absent_status))
        headers = {
            "X-Repo-Commit": "a" * 40,
            "ETag": hashlib.sha1(data).hexdigest(),
            "Content-Length": len(data),
        }
        if file.endswith((".bin", ".safetensors")):
            headers |= {
                "X-Xet-Hash": hashlib.sha256(data).hexdigest(),
                "X-Xet-Refresh-Route": f"{server.url}/xet-token",
            }
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        return data

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def mirror(directory, use_local_hub):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        server.directory, server.requests, server.status = directory, [], None
        server.absent_status = 404
        server.url = use_local_hub(server.server_port)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("layout", ["safetensors", "bin", "shards"])
def test_encoder_is_downloaded_once_from_mirror_without_token_or_xet(layout, mirror, directory, reference):
    """Also fails if the hub client stops reading `constants.HF_HUB_DISABLE_XET` for each download."""
    save_pooling(directory, {"pooling_mode": "cls"})
    if layout == "bin":
        save_as_bin(directory, reference.state_dict())
    elif layout == "shards":
        (directory / "model.safetensors").unlink()
        reference.save_pretrained(directory, max_shard_size="4KB")
    encoder = load_encoder(REPOSITORY, 0, 16, True, exported=True)
    assert encoder.pooling_modes == ["cls"]
    assert torch.equal(encoder.model.get_input_embeddings().weight, reference.get_input_embeddings().weight)
    downloaded = {path.partition("/main/")[2] for method, path, _ in mirror.requests if method == "GET"} - {
        ""
    }
    assert downloaded == {path.relative_to(directory).as_posix() for path in directory.rglob("*.*")}
    assert {token for *_, token in mirror.requests} == {None}
    assert not any("xet" in path for _, path, _ in mirror.requests) and not constants.HF_HUB_DISABLE_XET

    mirror.requests.clear()
    load_encoder(REPOSITORY, 0, 16, True, exported=True)
    assert mirror.requests == []
    assert not any("conversion" in thread.name for thread in threading.enumerate())


def test_interrupted_download_is_completed(mirror, directory, tmp_path):
    shutil.move(directory / "model.safetensors", tmp_path)
    with pytest.raises(wenlei.InputError, match=r"has no model\.safetensors"):
        load_encoder(REPOSITORY, 0, 16, True)
    shutil.move(tmp_path / "model.safetensors", directory)
    assert load_encoder(REPOSITORY, 0, 16, True).mask_positions


def test_optional_files_may_be_refused(mirror):
    mirror.absent_status = 403
    assert load_encoder(REPOSITORY, 0, 16, True).mask_positions


def test_token_is_sent_to_official_endpoint(mirror, monkeypatch):
    monkeypatch.setattr(hub, "OFFICIAL_ENDPOINT", mirror.url)
    hub.download_files(REPOSITORY, ["vocab.txt"])
    assert {token for _, path, token in mirror.requests if REPOSITORY in path} == {"Bearer hf_made_up"}


@pytest.mark.parametrize(
    "endpoint",
    ["http://huggingface.co", "https://huggingface.co.invalid", "https://huggingface.co@mirror.invalid"],
)
def test_lookalike_endpoint_gets_no_token(endpoint, monkeypatch):
    """Makes no request."""
    monkeypatch.setenv("HF_ENDPOINT", endpoint)
    assert hub._get_token_option() is False


@pytest.mark.parametrize(
    ("status", "is_official", "expected"),
    [
        (401, False, r"mirror .* refused access .*HTTP 401.*HF_TOKEN is sent only"),
        (401, True, r"refused access .*HTTP 401.*Set HF_TOKEN"),
        (403, True, r"refused access .*HTTP 403"),
        (404, False, "Check the spelling"),
    ],
)
def test_hub_error_names_cause(status, is_official, expected, mirror, monkeypatch):
    mirror.status = status
    if is_official:
        monkeypatch.setattr(hub, "OFFICIAL_ENDPOINT", mirror.url)
    with pytest.raises(wenlei.InputError, match=expected):
        load_encoder(REPOSITORY, 0, 16, True)
