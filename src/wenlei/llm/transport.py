"""One HTTP request through the official client, with its retries and redirects disabled."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import openai

from wenlei.llm.endpoint import Endpoint
from wenlei.llm.responses import Outcome, Response, parse_response

CONNECT_TIMEOUT_SECONDS = 10.0


class Transport:
    """Thread-safe."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        # A redirect would resend the text elsewhere, and a proxy must not receive loopback traffic.
        http_client = openai.DefaultHttpxClient(follow_redirects=False, trust_env=not endpoint.is_loopback)
        timeout = endpoint.timeout_seconds
        self._client = openai.OpenAI(
            base_url=endpoint.url,
            api_key=endpoint.api_key or "none",  # The client requires a key. Local servers ignore it.
            http_client=http_client,
            max_retries=0,
            timeout=openai.Timeout(timeout, connect=min(timeout, CONNECT_TIMEOUT_SECONDS)),
        )

    def close(self) -> None:
        self._client.close()

    def send_request(self, messages: Any, parameters: dict[str, Any]) -> Response:
        endpoint = self._endpoint
        try:
            # The raw body is parsed here, since compatible servers omit fields that the client's types expect.
            reply = self._client.chat.completions.with_raw_response.create(
                model=endpoint.model, messages=messages, extra_body=parameters | endpoint.parameters
            ).http_response
        except openai.APIStatusError as error:
            reply = error.response
        except openai.APIConnectionError as error:
            cause = error.__cause__ or error
            is_connected = isinstance(error, openai.APITimeoutError) and "Connect" not in type(cause).__name__
            if is_connected:
                return Response(Outcome.TIMED_OUT)
            return Response(Outcome.UNREACHABLE, endpoint.redact_key(str(cause) or type(cause).__name__))
        response = parse_response(reply.status_code, endpoint.redact_key(reply.text))
        # JSON escapes can hide the key in the raw body.
        response = replace(response, text=endpoint.redact_key(response.text))
        with suppress(ValueError):  # Retry-After may be absent, or a date.
            response = replace(response, retry_seconds=float(reply.headers.get("retry-after", "")))
        return response
