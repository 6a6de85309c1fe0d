"""The published set-ups, which docs/experiments.md describes."""

from typing import Any, NamedTuple

from wenlei.config.settings import Settings

# For `vectors train`, whose corpora are larger and whose vectors are the product.
WORD2VEC_DEFAULTS = Settings(embedding_size=100, min_count=5, vocabulary_size=1_000_000)


class Preset(NamedTuple):
    settings: dict[str, Any]
    compared_models: tuple[str, ...]


_PUBLISHED: dict[str, Any] = {
    "keep_boilerplate": True,
    "stop_words": "builtin",
    "vocabulary_size": 10_000,
    "min_count": 1,
    "drop_unknown": True,
    "max_tokens": 250,
    "embedding_size": 100,
    "hidden_size": 128,
    "attention_size": 100,
    "window": 0,
    "character_embeddings": False,
    "start_vectors": "word2vec",
    "batch_size": 64,
    "learning_rate": 0.001,
    "embedding_learning_rate": 0.001,
    "learning_rate_decay": False,
    "dense_adam": True,
    "clip": 5.0,
    "dropout": 0.5,
    "input_dropout": 0.5,
    "word_dropout": 0.0,
    "adversarial": 0.0,
    "report_every": 100,
    "balance_classes": False,
    "calibrate": False,
    "refit": False,
}
_EARLY_STOPPING = {"epochs": 20, "patience": 1}

PRESETS = {
    "thucnews-bilstm": Preset(
        _PUBLISHED | {"model": "bilstm-attention", "epochs": 3, "patience": 0, "length_buckets": False},
        ("bilstm-attention", "lstm-last:layers=2", "bilstm-attention:layers=2"),
    ),
    "tencent-gru": Preset(
        _PUBLISHED | _EARLY_STOPPING | {"model": "gru-attention"},
        ("gru-attention", "gru-last", "svm", "nb"),
    ),
    "sohu-lstm": Preset(
        _PUBLISHED | _EARLY_STOPPING | {"model": "lstm-query"},
        ("lstm-query", "lstm-last", "lstm-mean", "svm", "knn", "nb"),
    ),
}
