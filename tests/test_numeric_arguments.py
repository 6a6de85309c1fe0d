"""Every numeric argument and setting of the public API rejects an invalid value with InputError."""

from functools import partial
from pathlib import Path

import pytest

import wenlei
from wenlei.config.settings import Settings

MODEL_PATH = Path(__file__).parent / "model/format-2/hybrid.wenlei"
INVALID_NUMBERS = [-1, 10**40, 10**5000, -(10**5000), float("inf"), float("nan"), "3", True, [1], 1j]
NUMERIC_SETTINGS = [name for name, value in vars(Settings()).items() if type(value) in (int, float)]
NUMERIC_SETTINGS += ["adversarial", "unevenness", "focus", "bayes", "intercept", "encoder_layers"]
FLOAT_ARGUMENTS = {"tune", "max_size", "min_confidence"}
ARGUMENTS = {
    "train": ["threads", "tune", "max_size"],
    "compare": ["threads", "folds", "seeds"],
    "train_vectors": ["threads", "embedding_size"],
    "cluster": ["clusters", "threads", "seed"],
    "find_suspects": ["count", "threads", "seed"],
    "read": ["per_class", "seed"],
    "load": ["threads"],
    "predict": ["top_k", "min_confidence"],
    "explain": ["top_k", "min_confidence"],
}


@pytest.fixture(scope="module")
def functions(demo_corpus):
    model, corpus = wenlei.load(MODEL_PATH), demo_corpus.take(range(0, 500, 7))
    return {
        "train": partial(wenlei.train, corpus, progress=False),
        "compare": partial(wenlei.compare, corpus, "ngrams", progress=False),
        "train_vectors": partial(wenlei.train_vectors, corpus, progress=False),
        "cluster": partial(wenlei.cluster, corpus, progress=False),
        "find_suspects": partial(wenlei.find_suspects, corpus, count=1),
        "read": partial(wenlei.read, "unread.csv"),
        "load": partial(wenlei.load, MODEL_PATH),
        "predict": partial(model.predict, "国足比赛"),
        "explain": partial(model.explain, "国足比赛"),
    }


@pytest.mark.parametrize(
    ("function", "name"), [(function, name) for function, names in ARGUMENTS.items() for name in names]
)
def test_argument_rejects_invalid_numbers(functions, function, name):
    for value in INVALID_NUMBERS if name in FLOAT_ARGUMENTS else [*INVALID_NUMBERS, 1.5]:
        with pytest.raises(wenlei.InputError, match=f"{name}`? must be"):
            functions[function](**{name: value})


@pytest.mark.parametrize("name", NUMERIC_SETTINGS)
def test_setting_rejects_invalid_numbers(functions, name):
    is_integer = type(getattr(Settings, name)) is int or name == "encoder_layers"
    for value in [*INVALID_NUMBERS, 1.5] if is_integer else INVALID_NUMBERS:
        with pytest.raises(wenlei.InputError, match=f"{name} must be"):
            functions["train"](**{name: value})
