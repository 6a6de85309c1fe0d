import gzip
import socket

import pytest
from server.harness import KEY, SPORT_TEXT

from wenlei.utils.errors import InputError
from wenlei.web.options import ServerOptions


@pytest.mark.parametrize("authorization", ["", "Bearer wrong", f"Basic {KEY}", KEY, "Bearer 密钥".encode()])
def test_middleware_enforces_api_key_on_loopback(restricted_server, authorization):
    def get_status(method, route):
        return restricted_server.http.request(
            method, route, headers={"Authorization": authorization}
        ).status_code

    assert {
        get_status("POST", route) for route in ("/predict", "/explain", "/predict-file", "/predict/")
    } == {401}
    assert {get_status("GET", route) for route in ("/info", "/metrics")} == {401}
    assert {get_status("GET", route) for route in ("/", "/health", "/openapi.json")} == {200}


def test_serve_requires_api_key_on_public_address(run_cli, monkeypatch):
    monkeypatch.setenv("WENLEI_API_KEY", "")
    response = run_cli("serve", "missing.wenlei", "--host", "0.0.0.0")
    assert (
        response.returncode == 2 and "WENLEI_API_KEY" in response.stderr and "--no-api-key" in response.stderr
    )
    assert ServerOptions("0.0.0.0", allow_anonymous=True).api_key is None
    assert KEY not in repr(ServerOptions("0.0.0.0", api_key=KEY))


@pytest.mark.parametrize(
    "options", [{"api_key": "密钥"}, {"root_path": "news"}, {"allowed_hosts": ("http://a",)}]
)
def test_server_options_reject_invalid_values(options):
    with pytest.raises(InputError):
        ServerOptions(**options)


def test_serve_reports_port_in_use(run_cli, model_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        response = run_cli("serve", model_path, "--port", listener.getsockname()[1])
    assert response.returncode == 2 and "--port" in response.stderr


@pytest.mark.parametrize(
    ("host", "default_status", "restricted_status"),
    [
        ("localhost:1", 200, 200),
        ("[::1]:8000", 200, 200),
        ("news.example:443", 400, 200),
        ("127.0.0.1.other.example", 400, 400),
    ],
)
def test_middleware_rejects_unknown_host(server, restricted_server, host, default_status, restricted_status):
    assert [
        item.http.get("/info", headers={"Host": host}).status_code for item in (server, restricted_server)
    ] == [
        default_status,
        restricted_status,
    ]


def test_middleware_accepts_path_with_or_without_root_path(restricted_server):
    for base in (restricted_server.url, restricted_server.url.removesuffix("/news")):
        assert restricted_server.http.post(f"{base}/predict", json={"texts": [SPORT_TEXT]}).status_code == 200
        assert restricted_server.http.get(f"{base}/openapi.json").json()["servers"] == [{"url": "/news"}]
        assert 'data-root="/news"' in restricted_server.http.get(f"{base}/").text


def test_server_enforces_request_limits(restricted_server, server):
    post, megabyte = restricted_server.http.post, b"x\n" * 2**19
    assert post("/predict", json={"texts": [SPORT_TEXT] * 5}).status_code == 200
    assert post("/predict", json={"texts": [SPORT_TEXT] * 6}).status_code == 422
    assert post("/explain", json={"texts": ["字" * 100_001]}).status_code == 422
    assert post("/predict", content=megabyte * 2).status_code == 413
    assert post("/predict", content=iter([megabyte] * 2)).status_code == 413, "without Content-Length"
    assert post("/predict-file", files={"file": ("a.txt", megabyte * 3)}).status_code == 413
    assert post("/predict-file", files={"file": ("a.txt.gz", gzip.compress(megabyte * 3))}).status_code == 413
    (result,) = server.http.post("/predict", json={"texts": ["字" * 2_000_001]}).json()["results"]
    assert result["label"] is None and "longer than" in result["reason"]
