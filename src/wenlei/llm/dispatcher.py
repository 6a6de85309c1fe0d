"""Running requests concurrently, and deciding after each failure whether to retry, skip or stop."""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from wenlei.llm.endpoint import KEY_VARIABLE, TIMEOUT_VARIABLE, Endpoint
from wenlei.llm.parameters import build_parameters, relax_parameters
from wenlei.llm.prompts import Prompt
from wenlei.llm.responses import Outcome, Response
from wenlei.llm.throttle import Throttle
from wenlei.utils.i18n import Option, _

if TYPE_CHECKING:
    from wenlei.llm.transport import Transport

POLL_SECONDS = 0.05
DRAIN_SECONDS = 3.0  # After a stop, requests in flight are billed anyway, so their answers are awaited.
# The endpoint may have billed a request that timed out, so it is repeated only once.
MAX_ATTEMPTS = {Outcome.TIMED_OUT: 2, Outcome.SERVER_ERROR: 3, Outcome.UNREACHABLE: 3}
MAX_CONSECUTIVE_FAILURES = 5
_FATAL_OUTCOMES = (Outcome.UNAUTHORIZED, Outcome.NO_BALANCE, Outcome.NOT_FOUND, Outcome.REDIRECTED)


@dataclass(frozen=True, eq=False)
class _Request:
    key: str
    text: str
    attempt: int
    parameters: dict[str, Any]
    start_time: float


class Dispatcher:
    """Each request has a daemon thread, so that a hung connection blocks neither the timeout nor the exit."""

    def __init__(self, endpoint: Endpoint, prompt: Prompt, store: Callable[[str, Response], None]) -> None:
        """`store` receives each answer or refusal on arrival, in the request's thread."""
        self._endpoint, self._prompt, self._store = endpoint, prompt, store
        self._parameters = build_parameters(endpoint.model, prompt.schema)
        self._throttle = Throttle(endpoint.max_concurrency)
        self._has_answer, self._failure_count = False, 0
        self._pending: deque[tuple[str, str, int, dict[str, Any] | None]] = deque()
        self._running: set[_Request] = set()
        self._finished: queue.SimpleQueue[tuple[_Request, Response | Exception]] = queue.SimpleQueue()
        self.fatal_response: Response | None = None

    def send_texts(self, texts: Mapping[str, str]) -> Generator[list[tuple[str, Response]], None, None]:
        """Yield the final responses by key, at least every `POLL_SECONDS`, until done or `fatal_response` is set."""
        from wenlei.llm.transport import Transport

        self._pending = deque((key, text, 1, None) for key, text in texts.items())
        with closing(Transport(self._endpoint)) as transport:
            try:
                while (self._pending or self._running) and not self.fatal_response:
                    while self._pending and self._throttle.can_start_request(len(self._running)):
                        self._start_request(transport, *self._pending.popleft())
                    yield [
                        (request.key, response)
                        for request, response in self._poll()
                        if self._is_final(request, response)
                    ]
            finally:
                late_responses = self._drain()
        yield late_responses

    def _start_request(
        self, transport: "Transport", key: str, text: str, attempt: int, parameters: dict[str, Any] | None
    ) -> None:
        parameters = self._parameters if parameters is None else parameters
        request = _Request(key, text, attempt, parameters, time.monotonic())

        def send_request() -> None:
            try:
                response = transport.send_request(self._prompt.build_messages(text), request.parameters)
                if response.is_cacheable:
                    self._store(key, response)
                self._finished.put((request, response))
            except Exception as error:
                self._finished.put((request, error))

        self._running.add(request)
        threading.Thread(target=send_request, name="llm-request", daemon=True).start()

    def _poll(self) -> list[tuple[_Request, Response]]:
        with suppress(queue.Empty):
            request, result = self._finished.get(timeout=POLL_SECONDS)
            if request in self._running:
                self._running.remove(request)
                if isinstance(result, Exception):
                    raise result
                return [(request, result)]
        # The client's timeout restarts with every byte, and busy endpoints send keep-alive lines.
        min_start_time = time.monotonic() - self._endpoint.timeout_seconds
        expired = [request for request in self._running if request.start_time < min_start_time]
        self._running.difference_update(expired)
        return [(request, Response(Outcome.TIMED_OUT)) for request in expired]

    def _drain(self) -> list[tuple[str, Response]]:
        deadline, responses = time.monotonic() + DRAIN_SECONDS, []
        while self._running and time.monotonic() < deadline:
            responses += [
                (request.key, response) for request, response in self._poll() if response.is_cacheable
            ]
        self._running.clear()
        return responses

    def _is_final(self, request: _Request, response: Response) -> bool:
        """Update the limits from `response`, and queue `request` again if it should be retried."""
        outcome = response.outcome
        if response.is_cacheable:
            self._throttle.record_success()
            self._failure_count = 0
            if outcome is Outcome.ANSWERED and not self._has_answer:
                self._has_answer, self._parameters = True, request.parameters
            return True
        if outcome in (Outcome.REJECTED, Outcome.SERVER_ERROR) and not self._has_answer:
            relaxed = relax_parameters(request.parameters, response.text, outcome is Outcome.REJECTED)
            if relaxed is not None:
                self._pending.appendleft((request.key, request.text, request.attempt, relaxed))
                return False
        if outcome is Outcome.THROTTLED or outcome in MAX_ATTEMPTS:
            self._throttle.record_overload(request.start_time, response.retry_seconds)
        if outcome in _FATAL_OUTCOMES or self._throttle.is_exhausted:
            self.fatal_response = response
            return False
        if outcome is Outcome.THROTTLED or request.attempt < MAX_ATTEMPTS.get(outcome, 1):
            attempt = request.attempt + (outcome is not Outcome.THROTTLED)
            self._pending.appendleft((request.key, request.text, attempt, None))
            return False
        # Long texts are expected to fail in runs, unless the prompt alone is too long.
        self._failure_count += outcome is not Outcome.TOO_LONG or not self._has_answer
        is_unreachable = outcome is Outcome.UNREACHABLE and not self._has_answer
        if is_unreachable or self._failure_count >= MAX_CONSECUTIVE_FAILURES:
            self.fatal_response = response
        return True


def describe_failure(endpoint: Endpoint, response: Response) -> str:
    url, detail = endpoint.url, response.text
    match response.outcome:
        case Outcome.UNAUTHORIZED:
            return _(
                "{url} rejected the API key ({detail}). Check {variable}.",
                url=url,
                detail=detail,
                variable=KEY_VARIABLE,
            )
        case Outcome.NO_BALANCE:
            return _("The account at {url} has no balance ({detail}). Add credit.", url=url, detail=detail)
        case Outcome.NOT_FOUND:
            return _(
                "{url} has no such model or path ({detail}). Check {model} and {option}, which usually ends in /v1.",
                url=url,
                detail=detail,
                model=Option("llm"),
                option=Option("llm_url"),
            )
        case Outcome.REDIRECTED:
            return _(
                "{url} answered with a redirect, which is never followed. Pass the final URL to {option}.",
                url=url,
                option=Option("llm_url"),
            )
        case Outcome.UNREACHABLE:
            return _(
                "Cannot connect to {url} ({detail}). Check {option}, and that the server is running.",
                url=url,
                detail=detail,
                option=Option("llm_url"),
            )
        case Outcome.TIMED_OUT:
            return _(
                "{url} did not answer within {seconds:g} s. For a slow model, raise {variable}.",
                url=url,
                seconds=endpoint.timeout_seconds,
                variable=TIMEOUT_VARIABLE,
            )
        case Outcome.THROTTLED:
            return _("{url} is still rate-limited or busy ({detail}). Retry later.", url=url, detail=detail)
    return _("Requests to {url} keep failing ({detail}).", url=url, detail=detail)
