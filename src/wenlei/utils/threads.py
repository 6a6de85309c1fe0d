"""Thread counts and a parallel map."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from wenlei.utils.i18n import Option
from wenlei.utils.validation import validate_number

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_THREADS = 1024


def count_usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def resolve_thread_count(threads: int | None) -> int:
    if threads is None:
        return count_usable_cores()
    return validate_number(Option("threads"), threads, int, 1, MAX_THREADS)


def thread_map(function: Callable[[Item], Result], items: Sequence[Item], threads: int) -> Iterator[Result]:
    """Map `function` over `items`, in order. Each call has its own pool, so a later fork is safe."""
    if threads == 1 or len(items) <= 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Result]] = deque()  # bounded, to limit memory when the consumer is slow
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 4 * threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
