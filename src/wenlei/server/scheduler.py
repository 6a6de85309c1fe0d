"""Schedulers that keep short requests from queueing behind long ones."""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from wenlei.model.classifier import Classifier
from wenlei.web.metrics import Metrics
from wenlei.web.responses import create_queue_full_error

Result = TypeVar("Result")
Records = list[dict[str, Any]]

# Costs are in characters. An inline job is cheaper than a handover to a thread.
MAX_INLINE_COST = 2**13
MAX_BATCH_COST = 2**15
MIN_BULK_COST = 2**19


@dataclass(slots=True)
class InferenceJob:
    model: Classifier
    texts: list[str]
    top_k: int | None
    min_confidence: float
    threshold: dict[str, float] | None = None
    keep: tuple[str, ...] = ()
    min_probability: float | None = None
    min_value: float | None = None
    max_value: float | None = None

    @property
    def has_filter(self) -> bool:
        return bool(self.keep) or (self.min_value, self.max_value) != (None, None)

    @property
    def batch_key(self) -> tuple[Any, ...]:
        """Jobs with equal keys can run as one. A filter changes the number of results, so it runs alone."""
        thresholds = frozenset(self.threshold.items()) if self.threshold else None
        return (id(self),) if self.has_filter else (self.model, self.top_k, self.min_confidence, thresholds)

    @property
    def cost(self) -> int:
        return sum(map(len, self.texts)) + 2 * len(self.texts) * len(self.model.artifact.labels)

    def predict(self, model: Classifier) -> Records:
        return model.predict(
            self.texts,
            self.top_k,
            self.min_confidence,
            threshold=self.threshold,
            keep=self.keep,
            min_probability=self.min_probability,
            min_value=self.min_value,
            max_value=self.max_value,
        ).to_dicts()

    def explain(self, model: Classifier) -> Records:
        model = model.with_thresholds(self.threshold)
        return [item.to_dict() for item in model.explain(self.texts, self.top_k, self.min_confidence)]


class ThreadPoolScheduler:
    def __init__(self, threads: int, max_jobs: int) -> None:
        self._pool = ThreadPoolExecutor(threads, "wenlei-inference")
        self._max_jobs = max_jobs
        self._job_count = 0

    async def run(self, function: Callable[[Classifier], Result], model: Classifier) -> Result:
        def run_job() -> Result:
            # A job uses all cores only when no other is running.
            return function(model if self._job_count == 1 else Classifier(model.artifact, threads=1))

        if self._job_count >= self._max_jobs:
            raise create_queue_full_error()
        self._job_count += 1
        try:
            # The context carries the request's locale.
            return await asyncio.get_running_loop().run_in_executor(self._pool, copy_context().run, run_job)
        finally:
            self._job_count -= 1


class BatchScheduler:
    """Runs on the event loop, and batches the requests that arrive in one iteration of it.

    There is no timer: while one batch runs, the next accumulates in the socket buffers.
    """

    def __init__(self, metrics: Metrics) -> None:
        self._pending: deque[tuple[InferenceJob, asyncio.Future[Records]]] = deque()
        self._metrics = metrics

    def predict(self, job: InferenceJob) -> "asyncio.Future[Records]":
        loop = asyncio.get_running_loop()
        if not self._pending:
            loop.call_soon(self._process_pending)
        future = loop.create_future()
        self._pending.append((job, future))
        return future

    def _process_pending(self) -> None:
        batches: dict[tuple[Any, ...], list[tuple[InferenceJob, asyncio.Future[Records]]]] = {}
        cost = 0
        while self._pending and cost < MAX_BATCH_COST:
            job, future = self._pending.popleft()
            if not future.cancelled():
                batches.setdefault(job.batch_key, []).append((job, future))
                cost += job.cost
        if self._pending:
            asyncio.get_running_loop().call_soon(self._process_pending)
        for batch in batches.values():
            self._run_batch(batch)

    def _run_batch(self, batch: list[tuple[InferenceJob, "asyncio.Future[Records]"]]) -> None:
        first, texts = batch[0][0], [text for job, _future in batch for text in job.texts]
        self._metrics.batches.inc()
        try:
            records = replace(first, texts=texts).predict(first.model)
        except Exception as error:
            if len(batch) == 1:
                batch[0][1].set_exception(error)
            else:  # Retry singly, so that only the failing request gets the error.
                for request in batch:
                    self._run_batch([request])
            return
        start = 0
        for job, future in batch:
            future.set_result(records[start : start + len(job.texts)])
            start += len(job.texts)
