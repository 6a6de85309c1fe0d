"""The settings, grouped by component, each with its constraint. docs/settings.md describes them."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from enum import Flag, auto
from typing import Any, ClassVar, Literal, NamedTuple, get_args

from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _
from wenlei.utils.validation import validate_choice, validate_number

POOLINGS = ("attention", "query", "last", "mean")
NETWORKS = tuple(f"{cell}-{pooling}" for cell in ("lstm", "bilstm", "gru", "bigru") for pooling in POOLINGS)

Auto = Literal["auto"]
AUTO: Auto = "auto"  # training.auto_config chooses the value from the data


class Consumer(Flag):
    """The training code that reads a setting."""

    NGRAMS = auto()
    NETWORK = auto()
    TFIDF = auto()
    MEAN_VECTORS = auto()
    SVM = auto()
    KNN = auto()
    WORD2VEC = auto()
    PRETRAINED_VECTORS = auto()
    ENCODER = auto()
    CASCADE = auto()
    PIPELINE = auto()  # every model


_MODEL_CONSUMERS = {
    "hybrid": Consumer.NGRAMS | Consumer.SVM | Consumer.NETWORK | Consumer.CASCADE,
    "ngrams": Consumer.NGRAMS | Consumer.SVM,
    **dict.fromkeys(NETWORKS, Consumer.NETWORK),
    "svm": Consumer.MEAN_VECTORS | Consumer.SVM,
    "knn": Consumer.MEAN_VECTORS | Consumer.KNN,
    "nb": Consumer.MEAN_VECTORS,
    "tfidf-svm": Consumer.TFIDF | Consumer.SVM,
    "tfidf-nb": Consumer.TFIDF,
}
MODELS = tuple(_MODEL_CONSUMERS)
VECTOR_BASELINES = tuple(name for name in MODELS if Consumer.MEAN_VECTORS in _MODEL_CONSUMERS[name])
_EMBEDDINGS, _LINEAR = Consumer.NETWORK | Consumer.MEAN_VECTORS, Consumer.NGRAMS | Consumer.TFIDF


class Architecture(NamedTuple):
    cell: str
    bidirectional: bool
    pooling: str


def define_setting(
    default: Any,
    minimum: float = 0,
    maximum: float = 2**31 - 1,
    *,
    choices: tuple[str, ...] = (),
    used_by: Consumer | None = None,
) -> Any:
    """Declare a field with its constraint. `used_by` overrides the group's `USED_BY`."""
    return field(
        default=default, metadata={"range": (minimum, maximum), "choices": choices, "used_by": used_by}
    )


@dataclass(frozen=True)
class ModelSettings:
    USED_BY: ClassVar = Consumer.PIPELINE
    model: str = define_setting("hybrid", choices=MODELS)
    seed: int = define_setting(0, 0, 2**32 - 1)
    ordinal: bool = define_setting(False)


@dataclass(frozen=True)
class TextSettings:
    USED_BY: ClassVar = Consumer.PIPELINE
    stop_words: tuple[str, ...] = define_setting((), used_by=_EMBEDDINGS | Consumer.TFIDF)
    user_words: tuple[str, ...] = define_setting(())
    keep_boilerplate: bool = define_setting(False)
    vocabulary_size: int = define_setting(50_000, 1, 5_000_000, used_by=_EMBEDDINGS)
    min_count: int = define_setting(0)
    drop_unknown: bool = define_setting(False, used_by=Consumer.NETWORK)
    max_tokens: int = define_setting(0, used_by=Consumer.NETWORK)


@dataclass(frozen=True)
class NetworkSettings:
    USED_BY: ClassVar = Consumer.NETWORK
    network: bool | Auto = define_setting(AUTO, used_by=Consumer.CASCADE)
    hybrid_network: str = define_setting(
        "bigru-attention",
        choices=tuple(name for name in NETWORKS if not name.endswith("last")),
        used_by=Consumer.CASCADE,
    )
    embedding_size: int = define_setting(64, 1, 4096, used_by=_EMBEDDINGS)
    hidden_size: int = define_setting(32, 1, 4096)
    attention_size: int = define_setting(32, 1, 4096)
    layers: int = define_setting(1, 1, 16)
    window: int = define_setting(16)
    character_embeddings: bool = define_setting(True)
    start_vectors: str = define_setting("svd", choices=("svd", "word2vec", "random"))
    freeze_vectors: bool = define_setting(False)


@dataclass(frozen=True)
class OptimiserSettings:
    USED_BY: ClassVar = Consumer.NETWORK
    epochs: int = define_setting(0)
    patience: int = define_setting(3)
    batch_size: int = define_setting(0)
    length_buckets: bool = define_setting(True)
    windows_per_step: int = define_setting(8, 1)
    learning_rate: float = define_setting(0.006)
    embedding_learning_rate: float = define_setting(0.01)
    learning_rate_decay: bool = define_setting(True)
    dense_adam: bool = define_setting(False)
    clip: float = define_setting(5.0, 1e-6, 1e30)
    dropout: float = define_setting(0.2, 0, 0.95)
    input_dropout: float = define_setting(0.15, 0, 0.95)
    word_dropout: float = define_setting(0.15, 0, 0.95)
    adversarial: float | Auto = define_setting(AUTO)
    report_every: int = define_setting(0)


@dataclass(frozen=True)
class LinearSettings:
    USED_BY: ClassVar = Consumer.NGRAMS
    ngram_order: int = define_setting(0, 0, 5)
    max_ngrams: int = define_setting(300_000, 1, 5_000_000, used_by=_LINEAR)
    kept_terms: int = define_setting(0, used_by=_LINEAR)
    unevenness: float | Auto = define_setting(AUTO, 0, 2)
    focus: float | Auto = define_setting(AUTO, 0, 2)
    bayes: float | Auto = define_setting(AUTO, 0, 2)
    intercept: float | Auto = define_setting(AUTO, 0, 2)
    svm_c: float | Auto = define_setting(AUTO, 1e-6, 1e30, used_by=Consumer.SVM)
    augmentation: float | Auto = define_setting(AUTO, 0, 1)
    sentence_attention: bool | Auto = define_setting(AUTO, used_by=Consumer.CASCADE)
    neighbours: int = define_setting(15, 1, used_by=Consumer.KNN)


@dataclass(frozen=True)
class Word2VecSettings:
    USED_BY: ClassVar = Consumer.WORD2VEC
    skip_gram: bool = define_setting(False)
    word2vec_window: int = define_setting(5, 1, 1000)
    word2vec_epochs: int = define_setting(5, 1, 1000)


@dataclass(frozen=True)
class SelfTrainingSettings:
    USED_BY: ClassVar = Consumer.PIPELINE
    self_training: bool = define_setting(True)
    prior_documents: int = define_setting(0)


@dataclass(frozen=True)
class PretrainedSettings:
    USED_BY: ClassVar = Consumer.ENCODER
    vector_words: int = define_setting(0, 0, 5_000_000, used_by=Consumer.PRETRAINED_VECTORS)
    fine_tune: bool | Auto = define_setting(AUTO)
    encoder_layers: int | Auto = define_setting(AUTO)
    teacher_epochs: int = define_setting(2, 1, 1000)
    teacher_learning_rate: float = define_setting(1e-4)
    teacher_tokens: int = define_setting(256, 4, 100_000)


@dataclass(frozen=True)
class ValidationSettings:
    USED_BY: ClassVar = Consumer.PIPELINE
    validation_fraction: float = define_setting(0.1, 0.01, 0.5)
    validation_folds: int = define_setting(0, 0, 100)
    balance_classes: bool = define_setting(True)
    calibrate: bool = define_setting(True)
    refit: bool = define_setting(True)
    refit_network: bool | Auto = define_setting(AUTO, used_by=Consumer.NETWORK)


@dataclass(frozen=True)
class Settings(
    ValidationSettings,
    PretrainedSettings,
    SelfTrainingSettings,
    Word2VecSettings,
    LinearSettings,
    OptimiserSettings,
    NetworkSettings,
    TextSettings,
    ModelSettings,
):
    """All groups under the flat names that users type. A dataclass lists the fields of its last base first."""

    @property
    def consumers(self) -> Consumer:
        """What `model` consists of, without pretrained vectors or an encoder."""
        consumers = _MODEL_CONSUMERS[self.model] | Consumer.PIPELINE
        if self.has_cascade and self.network is False:
            consumers &= ~Consumer.NETWORK
        starts_from_word2vec = Consumer.NETWORK in consumers and self.start_vectors == "word2vec"
        if starts_from_word2vec or Consumer.MEAN_VECTORS in consumers:
            consumers |= Consumer.WORD2VEC
        return consumers

    @property
    def is_ensemble(self) -> bool:
        return Consumer.NGRAMS in _MODEL_CONSUMERS[self.model]

    @property
    def has_cascade(self) -> bool:
        return Consumer.CASCADE in _MODEL_CONSUMERS[self.model]

    @property
    def architecture(self) -> Architecture | None:
        match = re.fullmatch(
            r"(bi)?(lstm|gru)-(\w+)", self.hybrid_network if self.has_cascade else self.model
        )
        return Architecture(match[2], bool(match[1]), match[3]) if match else None

    @property
    def requires_network(self) -> bool:
        """Whether the cascade must keep its network, whatever validation shows."""
        return self.network is True or any(
            getattr(self, name) != _FIELDS[name].default for name in NETWORK_SETTINGS
        )

    def with_overrides(self, overrides: Mapping[str, Any]) -> "Settings":
        """Return a copy with `overrides` validated and applied."""
        return replace(self, **{name: _validate_setting(name, value) for name, value in overrides.items()})

    def to_dict(self) -> dict[str, Any]:
        return {
            name: list(value) if isinstance(value, tuple) else value for name, value in vars(self).items()
        }

    def to_toml(self) -> str:
        # JSON and TOML spell these values alike.
        return "".join(
            f"{name} = {json.dumps(value, ensure_ascii=False)}\n" for name, value in vars(self).items()
        )


_FIELDS = {setting.name: setting for setting in fields(Settings)}
CONSUMERS_BY_SETTING: dict[str, Consumer] = {
    setting.name: setting.metadata["used_by"] or vars(group)["USED_BY"]
    for group in Settings.__bases__
    for setting in fields(group)
}
# Giving one of these to a model with a cascade requests its network.
NETWORK_SETTINGS = frozenset(
    {
        "hybrid_network",
        *(name for name, used_by in CONSUMERS_BY_SETTING.items() if Consumer.NETWORK in used_by),
    }
)


def _validate_setting(name: str, value: Any) -> Any:
    setting = _FIELDS[validate_choice(_("setting"), name, _FIELDS)]
    value_type: Any = type(setting.default)
    if setting.default == AUTO:
        if isinstance(value, str) and value == AUTO:
            return value
        value_type = get_args(setting.type)[0]
    if value_type is str:
        return validate_choice(name, value, setting.metadata["choices"])
    if value_type is tuple:
        if not isinstance(value, list | tuple) or not all(isinstance(word, str) for word in value):
            raise InputError(_("{name} must be a list of words, not {value!r}.", name=name, value=value))
        return tuple(value)
    if value_type is bool:
        value = value.item() if getattr(value, "ndim", None) == 0 else value  # a NumPy scalar
        if not isinstance(value, bool):
            raise InputError(_("{name} must be true or false, not {value!r}.", name=name, value=value))
        return value
    return validate_number(name, value, value_type, *setting.metadata["range"])
