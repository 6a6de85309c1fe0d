"""Run file tasks on a local or remote Ray cluster."""

import logging
import os
import secrets
import shutil
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

from wenlei.batch.file_tasks import STATE_DIRECTORY, FileTask, TaskResult
from wenlei.model.classifier import Classifier
from wenlei.utils.errors import InputError, describe_os_error
from wenlei.utils.i18n import Option, _
from wenlei.utils.threads import resolve_thread_count

LOCAL = "local"
MAX_RETRIES = 3
CONNECT_TIMEOUT_SECONDS = 10
MAX_PENDING_TASKS = 10_000

# Despite its name, this binds Ray to loopback on every OS, and disables the external address probe.
_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


@contextmanager
def connect_ray(address: str, cores: int | None = None) -> Iterator[None]:
    """Join the cluster at `address`, or start a private one with `cores` CPUs if it is LOCAL."""
    if not find_spec("ray"):
        message = _('{ray} needs Ray. In wenlei\'s directory, run: pip install ".[ray]"', ray=Option("ray"))
        raise InputError(message)
    with patch.dict(os.environ, {"RAY_USAGE_STATS_ENABLED": "0"} | (_LOOPBACK if address == LOCAL else {})):
        import ray

        try:
            if address == LOCAL:
                _start_local_cluster(ray, resolve_thread_count(cores))
            else:
                _join_cluster(ray, address)
            yield
        finally:
            ray.shutdown()


def _start_local_cluster(ray: Any, cores: int) -> None:
    # Ray cannot disable its API server, which queries cloud metadata services even with the dashboard and
    # usage statistics off. Tasks do not need it. TPU detection would query them too.
    with (
        patch("ray._private.node.Node.start_api_server"),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),  # If Ray was already imported.
    ):
        ray.init(
            LOCAL,
            num_cpus=cores,
            num_gpus=0,
            resources={"TPU": 0},
            include_dashboard=False,
            logging_level=logging.ERROR,
            log_to_driver=False,
        )


def _join_cluster(ray: Any, address: str) -> None:
    try:
        # Ray would retry a wrong address for many minutes.
        url = urlsplit(address if "://" in address else f"//{address}")
        if url.port:
            socket.create_connection((url.hostname, url.port), CONNECT_TIMEOUT_SECONDS).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            _(
                "Cannot join Ray at {address} ({error}). Check the address, or leave it out to run locally.",
                address=address,
                error=error,
            )
        ) from None


def run_tasks(model: Classifier, tasks: list[FileTask], outputs: Path) -> Iterator[TaskResult]:
    """Yield results in completion order. Call this inside `connect_ray`."""
    import ray

    # Removing this directory also removes the partial files of crashed workers.
    staging = outputs.resolve() / STATE_DIRECTORY / f"partial-{secrets.token_hex(4)}"
    try:
        staging.mkdir(parents=True)
    except OSError as error:
        cause = describe_os_error(error)
        raise InputError(
            _("Cannot write to {outputs}: {cause}. Choose another directory.", outputs=outputs, cause=cause)
        ) from None
    # Wrapped in a list, so that Ray does not fetch the model for every task.
    model_refs = [ray.put(model.to_bytes())]
    remote = ray.remote(num_cpus=1, max_retries=MAX_RETRIES)(_label_file)
    queue = iter(tasks)
    running: dict[Any, FileTask] = {}
    try:
        while True:
            for task in islice(queue, MAX_PENDING_TASKS - len(running)):
                running[remote.remote(task, model_refs, staging)] = task
            if not running:
                return
            ray.wait(list(running))
            for finished in ray.wait(list(running), num_returns=len(running), timeout=0)[0]:
                task = running.pop(finished)
                try:
                    yield ray.get(finished)
                except ray.exceptions.RayError as error:
                    yield TaskResult(task.source, error=_("Ray task failed: {error}", error=str(error)))
    finally:
        for unfinished in running:
            ray.cancel(unfinished)
        shutil.rmtree(staging, ignore_errors=True)


def _label_file(task: FileTask, model_refs: list[Any], staging: Path) -> TaskResult:
    if not staging.is_dir():
        message = _("A worker cannot access the directories. Mount them at the same path on every node.")
        return TaskResult(task.source, error=message)
    return task.run(_load_model(model_refs[0]), staging)


@lru_cache(1)
def _load_model(reference: Any) -> Classifier:
    import ray

    return Classifier.from_bytes(ray.get(reference), threads=1)
