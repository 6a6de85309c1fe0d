"""Numba kernels. They release the GIL and run on Python threads: `parallel=True` can abort under concurrent calls."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., object])

# These flags allow SIMD. `fastmath=True` would also assume that no value is NaN.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}}
_KERNEL_OPTIONS: dict[str, Any] = _OPTIONS | {"nogil": True, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """JIT-compile `function`, with a disk cache. Pass in output arrays: each NumPy call adds compile time."""
    dispatcher = numba.njit(**_KERNEL_OPTIONS)(function)
    with suppress(RuntimeError):  # no cache directory is writable
        _enable_checked_cache(dispatcher)
    return cast(Function, dispatcher)


def subroutine(function: Function) -> Function:
    """Mark a function that only kernels call. It compiles faster, and is cached as part of its callers."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def _enable_checked_cache(dispatcher: Any) -> None:
    """Patch `dispatcher.compile` to checksum cache files, since a corrupt one would crash every run."""
    dispatcher.enable_caching()
    directory, load_or_compile = Path(dispatcher.stats.cache_path), dispatcher.compile
    pattern = f"*.{dispatcher.__name__}-*.nb[ic]"

    def compile_checked(signature: Any) -> Any:
        with global_compiler_lock:
            if signature in dispatcher.overloads:
                return load_or_compile(signature)
            for file in directory.glob(pattern):
                checksum_file = Path(f"{file}.crc")
                with suppress(OSError):
                    if not checksum_file.is_file() or checksum_file.read_bytes() != _compute_checksum(file):
                        file.unlink()
            miss_count = dispatcher.stats.cache_misses.total()
            with suppress(OSError):  # On a full disk, the code is compiled but not cached.
                load_or_compile(signature)
                if dispatcher.stats.cache_misses.total() > miss_count:
                    for file in directory.glob(pattern):
                        Path(f"{file}.crc").write_bytes(_compute_checksum(file))
            return load_or_compile(signature)

    dispatcher.compile = compile_checked


def _compute_checksum(file: Path) -> bytes:
    return b"%08x" % zlib.crc32(file.read_bytes())
