"""The address, credentials and limits of an endpoint, from options and environment variables."""

import importlib.util
import ipaddress
import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _
from wenlei.utils.validation import Number, validate_number

URL_VARIABLE, KEY_VARIABLE = "OPENAI_BASE_URL", "OPENAI_API_KEY"
TIMEOUT_VARIABLE = "WENLEI_LLM_TIMEOUT"
CONCURRENCY_VARIABLE = "WENLEI_LLM_CONCURRENCY"
PARAMETERS_VARIABLE = "WENLEI_LLM_PARAMETERS"
DEFAULT_MAX_DOCUMENTS = 500
DEFAULT_TIMEOUT_SECONDS, DEFAULT_CONCURRENCY = 60.0, 8
_MIN_REDACTED_KEY_LENGTH = 6  # A shorter placeholder, such as "x", would match inside ordinary words.


@dataclass(frozen=True)
class Endpoint:
    model: str
    url: str
    api_key: str = field(default="", repr=False)
    timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS
    max_concurrency: int = DEFAULT_CONCURRENCY
    parameters: dict[str, Any] = field(default_factory=dict)  # Added to every request's body.

    @property
    def is_loopback(self) -> bool:
        host = urlsplit(self.url).hostname or ""
        with suppress(ValueError):
            return ipaddress.ip_address(host).is_loopback
        return host == "localhost"

    def redact_key(self, text: str) -> str:
        """Remove the API key from `text`. Some endpoints quote it in their errors."""
        return text.replace(self.api_key, "***") if len(self.api_key) >= _MIN_REDACTED_KEY_LENGTH else text


def resolve_endpoint(model: str | None, url: str | None, max_documents: int | None = None) -> Endpoint | None:
    """Validate the `llm`, `llm_url` and `max_documents` options. Return None if no model is named."""
    if model is None:
        for name, value in (("llm_url", url), ("max_documents", max_documents)):
            if value is not None:
                raise InputError(_("{option} needs {other}.", option=Option(name), other=Option("llm")))
        return None
    return require_endpoint(model, url, max_documents)


def require_endpoint(model: str | None, url: str | None, max_documents: int | None = None) -> Endpoint:
    if not isinstance(model, str) or not model.strip() or not model.isprintable():
        raise InputError(_("{option} must be the name of a model at the endpoint.", option=Option("llm")))
    if max_documents is not None:
        validate_number(Option("max_documents"), max_documents, int, 1)
    if importlib.util.find_spec("openai") is None:
        raise InputError(
            _(
                '{option} needs the openai package. In wenlei\'s directory, run: pip install ".[llm]"',
                option=Option("llm"),
            )
        )
    api_key = os.environ.get(KEY_VARIABLE, "").strip()
    if not re.fullmatch("[!-~]*", api_key):  # The HTTP library's error would quote the key.
        raise InputError(_("{variable} has spaces or characters that are not ASCII.", variable=KEY_VARIABLE))
    return Endpoint(
        model.strip(),
        _validate_url(os.environ.get(URL_VARIABLE) if url is None else url),
        api_key,
        _read_number(TIMEOUT_VARIABLE, DEFAULT_TIMEOUT_SECONDS, 0.1, 86_400),
        _read_number(CONCURRENCY_VARIABLE, DEFAULT_CONCURRENCY, 1, 256),
        _read_parameters(),
    )


def _validate_url(value: str | None) -> str:
    names = {"option": Option("llm_url"), "variable": URL_VARIABLE}
    if not (url := str(value or "").strip()):
        raise InputError(_("There is no default endpoint. Pass {option}, or set {variable}.", **names))
    with suppress(ValueError):
        parts = urlsplit(url)
        # The URL is printed, so it must not hold credentials.
        is_plain = url.isprintable() and not re.search(r"[\s?#]", url) and "@" not in parts.netloc
        if is_plain and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            parts.hostname.encode("idna")  # Raises a ValueError for an empty or overlong label.
            return url.rstrip("/").removesuffix("/chat/completions")
    raise InputError(
        _(
            "{option} or {variable} must be an http or https URL without a password or a query, such as "
            "http://127.0.0.1:11434/v1.",
            **names,
        )
    )


def _read_number(variable: str, default: Number, minimum: float, maximum: float) -> Number:
    value: Any = os.environ.get(variable) or default
    with suppress(ValueError):
        value = type(default)(value)
    return validate_number(variable, value, type(default), minimum, maximum)


def _read_parameters() -> dict[str, Any]:
    with suppress(ValueError):
        parameters = json.loads(os.environ.get(PARAMETERS_VARIABLE) or "{}")
        if isinstance(parameters, dict) and not parameters.keys() & {"model", "messages", "stream"}:
            return parameters
    raise InputError(
        _(
            "{variable} must be a JSON object of request parameters, other than model, messages and stream.",
            variable=PARAMETERS_VARIABLE,
        )
    )
