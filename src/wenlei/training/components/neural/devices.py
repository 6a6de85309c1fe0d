"""Device selection, and PyTorch's global thread and random state."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _

# PyTorch's random state and its ONNX exporter are global.
torch_state_lock = threading.RLock()


def choose_device(name: str) -> torch.device:
    """Resolve the `device` option. `cpu` makes no CUDA call."""
    if name == "cpu":
        return torch.device("cpu")
    available = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if name == "auto":
        return torch.device(next(filter(_is_usable, available), "cpu"))
    device = "cuda:0" if name == "cuda" else name
    if device not in available:
        raise InputError(
            _(
                "There is no device {name!r} here. Choose {option} from: {devices}.",
                name=name,
                option=Option("device"),
                devices=["auto", "cpu", *available],
            )
        )
    if not _is_usable(device):
        raise InputError(
            _(
                "This build of PyTorch cannot run on {name}. Install one that can, or give {option}.",
                name=name,
                option=Option("device", "cpu"),
            )
        )
    return torch.device(device)


def _is_usable(device: str) -> bool:
    """A GPU that is too old or too new for this build is listed, and fails at its first kernel."""
    try:
        return bool(torch.ones(2, device=device).sum() == 2)
    except (RuntimeError, AssertionError):
        return False


def has_bfloat16(device: torch.device) -> bool:
    """Return whether bfloat16 is native. Emulated bfloat16 is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return torch.cpu._is_avx512_bf16_supported()


@contextmanager
def use_seed(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the CPU and `device` only, and restore the caller's random state on exit."""
    is_cuda = device.type == "cuda"
    with torch_state_lock, torch.random.fork_rng([device] if is_cuda else []):
        torch.default_generator.manual_seed(seed)
        if is_cuda:
            torch.cuda.default_generators[device.index].manual_seed(seed)
        yield


@contextmanager
def use_torch_threads(threads: int) -> Iterator[None]:
    previous_count = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(previous_count)
