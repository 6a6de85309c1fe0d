"""Classifying an endpoint's responses. Providers disagree on status codes, so error messages are matched too."""

import json
import re
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from wenlei.corpus.table import format_single_line
from wenlei.files.decoding import replace_invalid_bytes

_MAX_DETAIL_CHARACTERS = 300
# DashScope reports its tokens-per-minute limit with OpenAI's code for an empty balance.
_TOKEN_RATE_LIMIT = re.compile(r"token-limit|allocated quota|throttling")
_NO_BALANCE = re.compile(r"arrearage|insufficient[_ ](balance|quota)|exceeded_current_quota|余额不足|欠费")
_MODERATION = re.compile(
    r"content exists risk|data_?inspection_?failed|inappropriate content|content[_ ](filter|policy)|"
    r"sensitive_?content|high risk|flagged|敏感"
)
_TOO_LONG = re.compile(r"context[_ ](length|size|window)|too long|range of input length")


class Outcome(Enum):
    ANSWERED = auto()
    REFUSED = auto()  # By content moderation.
    TOO_LONG = auto()
    REJECTED = auto()  # Any other client error, such as an unsupported parameter.
    THROTTLED = auto()
    SERVER_ERROR = auto()
    TIMED_OUT = auto()
    UNREACHABLE = auto()
    UNAUTHORIZED = auto()
    NO_BALANCE = auto()
    NOT_FOUND = auto()
    REDIRECTED = auto()


_OUTCOME_BY_STATUS = {
    401: Outcome.UNAUTHORIZED,
    403: Outcome.UNAUTHORIZED,
    404: Outcome.NOT_FOUND,
    405: Outcome.NOT_FOUND,
    408: Outcome.SERVER_ERROR,
    413: Outcome.TOO_LONG,
    429: Outcome.THROTTLED,
    451: Outcome.REFUSED,
    503: Outcome.THROTTLED,  # Ollama's queue is full, or llama.cpp is loading its model.
}


@dataclass(frozen=True)
class Response:
    outcome: Outcome
    text: str = ""  # The answer, or else the status and the error message.
    input_tokens: int = 0
    output_tokens: int = 0
    retry_seconds: float = 0.0  # From Retry-After.

    @property
    def is_cacheable(self) -> bool:
        return self.outcome in (Outcome.ANSWERED, Outcome.REFUSED)


def parse_response(status: int, body: str) -> Response:
    try:
        document = json.loads(body)
    except (ValueError, RecursionError):
        document = None
    if status == 200 and isinstance(_get_nested(document, "choices", 0, "message"), dict):
        return _parse_completion(document)
    code = _get_nested(document, "error", "code")
    if status == 200 and type(code) is int:  # Gateways send errors after the status line.
        status = code
    error = body if document is None else json.dumps(document, ensure_ascii=False)
    message = _get_nested(document, "error", "message") or _get_nested(document, "message") or error
    detail = format_single_line(replace_invalid_bytes(str(message)), _MAX_DETAIL_CHARACTERS)
    return Response(_classify_error(status, error.lower()), f"HTTP {status} {detail}".strip())


def _parse_completion(document: dict[str, Any]) -> Response:
    """`finish_reason: length` is not an error: llama.cpp reports it after complete JSON."""
    choice = document["choices"][0]
    content = choice["message"].get("content") or ""
    if isinstance(content, list):
        content = "".join(str(_get_nested(part, "text") or "") for part in content)
    is_refused = choice["message"].get("refusal") or choice.get("finish_reason") in (
        "content_filter",
        "sensitive",
    )
    counts = (_get_nested(document, "usage", name) for name in ("prompt_tokens", "completion_tokens"))
    return Response(
        Outcome.REFUSED if is_refused else Outcome.ANSWERED,
        replace_invalid_bytes(content if isinstance(content, str) else json.dumps(content)),
        *(count if type(count) is int else 0 for count in counts),
    )


def _classify_error(status: int, error: str) -> Outcome:
    if 300 <= status < 400:
        return Outcome.REDIRECTED
    if status in (400, 429) and _TOKEN_RATE_LIMIT.search(error):
        return Outcome.THROTTLED
    if status == 402 or _NO_BALANCE.search(error):
        return Outcome.NO_BALANCE
    if status not in (401, 429) and _MODERATION.search(error):
        return Outcome.REFUSED
    if status in _OUTCOME_BY_STATUS:
        return _OUTCOME_BY_STATUS[status]
    if _TOO_LONG.search(error):
        return Outcome.TOO_LONG
    return Outcome.REJECTED if 400 <= status < 500 else Outcome.SERVER_ERROR


def _get_nested(value: Any, *keys: str | int) -> Any:
    try:
        for key in keys:
            value = value[key]
    except (LookupError, TypeError):
        return None
    return value
