"""Train, explain and serve Chinese text classifiers."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wenlei.api import (
        Cancelled,
        Classifier,
        Corpus,
        InputError,
        WorseModel,
        annotate,
        cluster,
        compare,
        find_suspects,
        load,
        read,
        train,
        train_vectors,
    )

__all__ = [
    "Cancelled",
    "Classifier",
    "Corpus",
    "InputError",
    "WorseModel",
    "annotate",
    "cluster",
    "compare",
    "find_suspects",
    "load",
    "read",
    "train",
    "train_vectors",
]


def __getattr__(name: str) -> Any:
    """Import the API lazily, so that a process that only reads files never loads Numba."""
    if name not in __all__:
        raise AttributeError(f"module 'wenlei' has no attribute {name!r}")
    from wenlei import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
