"""Adaptive concurrency: additive increase, multiplicative decrease, and exponential backoff."""

import math
import time

INITIAL_BACKOFF_SECONDS, MAX_BACKOFF_SECONDS = 0.5, 30.0
MAX_PAUSE_SECONDS = 300.0  # In total, without a success.


class Throttle:
    """Starts with one request, so that a bad key or an unsupported parameter fails only once."""

    def __init__(self, max_concurrency: int) -> None:
        self._max_concurrency = max_concurrency
        self._concurrency = 1.0
        self._pause_start = self._resume_time = -math.inf
        self._pause_count, self._paused_seconds = 0, 0.0

    @property
    def is_exhausted(self) -> bool:
        return self._paused_seconds > MAX_PAUSE_SECONDS

    def can_start_request(self, running_count: int) -> bool:
        return running_count < int(self._concurrency) and time.monotonic() >= self._resume_time

    def record_success(self) -> None:
        step = 1 if self._pause_start == -math.inf else 1 / self._concurrency**2
        self._concurrency = min(self._concurrency + step, self._max_concurrency)
        self._pause_count, self._paused_seconds = 0, 0.0

    def record_overload(self, start_time: float, retry_seconds: float) -> None:
        """`start_time` is the request's. Requests that were in flight together count as one overload."""
        now = time.monotonic()
        if start_time > self._pause_start:
            backoff = min(INITIAL_BACKOFF_SECONDS * 2**self._pause_count, MAX_BACKOFF_SECONDS)
            retry_seconds = max(backoff, retry_seconds)
            self._concurrency = max(self._concurrency / 2, 1)
            self._pause_start, self._pause_count = now, self._pause_count + 1
            self._paused_seconds += retry_seconds
        self._resume_time = max(self._resume_time, now + min(MAX_PAUSE_SECONDS, retry_seconds))
