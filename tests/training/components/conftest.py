import pytest
from huggingface_hub import constants, hf_hub_url


@pytest.fixture
def use_local_hub(monkeypatch, tmp_path):
    """Return a function that sends all of the hub client's requests to a loopback port, and returns its URL."""

    def use_port(port):
        url = f"http://127.0.0.1:{port}"
        for name, value in {"HF_ENDPOINT": url, "HF_TOKEN": "hf_made_up", "no_proxy": "127.0.0.1"}.items():
            monkeypatch.setenv(name, value)
        # The client reads the environment only at import.
        options = {
            "ENDPOINT": url,
            "HUGGINGFACE_CO_URL_TEMPLATE": constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(
                constants.ENDPOINT, url
            ),
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_DISABLE_XET": False,
            "HF_HUB_OFFLINE": False,
            "HF_HUB_ETAG_TIMEOUT": constants.DEFAULT_ETAG_TIMEOUT,
        }
        for name, value in options.items():
            monkeypatch.setattr(constants, name, value)
        assert all(hf_hub_url("a/b", "c", endpoint=endpoint).startswith(url) for endpoint in (url, None))
        return url

    return use_port
