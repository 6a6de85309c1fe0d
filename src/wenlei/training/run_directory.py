"""The run directory: TensorBoard curves, checkpoints and cached encoder features."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from wenlei.files.atomic import open_atomic
from wenlei.results.training import CurvePoint
from wenlei.utils.errors import InputError, describe_os_error
from wenlei.utils.i18n import Option, _

IDENTITY_FILE = "wenlei-run.json"


@dataclass(frozen=True)
class RunDirectory:
    """wenlei deletes only files that have `wenlei` in their names."""

    path: Path

    def get_subdirectory(self, name: str) -> "RunDirectory":
        return RunDirectory(self.path / "".join(c if c.isalnum() or c in "-=." else "_" for c in name))

    def save_checkpoint(self, name: str, state: dict[str, Any]) -> None:
        import torch

        self.path.mkdir(parents=True, exist_ok=True)
        with open_atomic(self.path / f"wenlei-{name}.checkpoint") as file:
            torch.save(state, file)

    def load_checkpoint(self, name: str) -> dict[str, Any] | None:
        import torch

        path = self.path / f"wenlei-{name}.checkpoint"
        with _report_corruption(path):
            return torch.load(path, "cpu", weights_only=True) if path.exists() else None

    def save_arrays(self, name: str, arrays: dict[str, Any]) -> None:
        """Unlike checkpoints, these survive the start of a new run."""
        self.path.mkdir(parents=True, exist_ok=True)
        with open_atomic(self.path / f"wenlei-{name}.npz") as file:
            np.savez(file, **arrays)

    def load_arrays(self, name: str) -> dict[str, np.ndarray]:
        path = self.path / f"wenlei-{name}.npz"
        if not path.exists():
            return {}
        with _report_corruption(path), np.load(path, allow_pickle=False) as arrays:
            return dict(arrays)

    @contextmanager
    def open_curve_writer(self, name: str, previous: list[CurvePoint]) -> Iterator[Any]:
        """Yield a function that writes a point, after rewriting the `previous` points of a resumed run."""
        from torch.utils.tensorboard import SummaryWriter

        for stale in (self.path / name).glob("*.wenlei-curves"):
            stale.unlink()
        with SummaryWriter(str(self.path / name), filename_suffix=".wenlei-curves") as writer:

            def write_point(point: CurvePoint) -> None:
                for split in ("training", "validation"):
                    for metric in ("loss", "accuracy"):
                        if (value := getattr(point, f"{split}_{metric}")) is not None:
                            writer.add_scalar(f"{metric}/{split}", value, point.step)
                writer.flush()

            for point in previous:
                write_point(point)
            yield write_point


@contextmanager
def _report_corruption(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise InputError(
            _("{path} is damaged. Delete it, and that step is done again.", path=path)
        ) from error


@contextmanager
def open_run_directory(path: Path, identity: dict[str, Any], resume: bool) -> Iterator[RunDirectory]:
    """Lock `path` for one run. `identity` describes the data and settings, which must match to `resume`."""
    lock = FileLock(path / "wenlei-run.lock")
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(
            _(
                "Another run is using {path}. Wait for it, or give another {option}.",
                path=path,
                option=Option("run_dir"),
            )
        ) from None
    except OSError as error:
        raise InputError(
            _(
                "Cannot use {path} as {option}: {cause}. Choose another folder.",
                path=path,
                option=Option("run_dir"),
                cause=describe_os_error(error),
            )
        ) from None
    try:
        if resume and (path / IDENTITY_FILE).exists():
            _check_same_run(path, json.loads(json.dumps(identity)))
        else:
            _reset_directory(path, identity)
        for unfinished in path.rglob("wenlei-*.????????.tmp.*"):
            unfinished.unlink()
        yield RunDirectory(path)
    finally:
        lock.release()


def _reset_directory(path: Path, identity: dict[str, Any]) -> None:
    nested_runs = [
        identity_file.parent for identity_file in path.rglob(IDENTITY_FILE) if identity_file.parent != path
    ]
    for stale in [*path.rglob("wenlei-*.checkpoint"), *path.rglob("*.wenlei-curves")]:
        if not any(stale.is_relative_to(nested_run) for nested_run in nested_runs):
            stale.unlink()
    with open_atomic(path / IDENTITY_FILE) as file:
        file.write(json.dumps(identity, indent=1).encode())


def _check_same_run(path: Path, identity: dict[str, Any]) -> None:
    try:
        previous = json.loads((path / IDENTITY_FILE).read_bytes())
    except ValueError:
        previous = {}
    if changed_keys := [key for key in identity | previous if identity.get(key) != previous.get(key)]:
        raise InputError(
            _(
                "Cannot resume: the run in {path} differs in {keys}. Use the same data and settings, or leave "
                "out {option} to start again.",
                path=path,
                keys=changed_keys[:8],
                option=Option("resume"),
            )
        )
