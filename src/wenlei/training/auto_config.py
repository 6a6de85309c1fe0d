"""Resolves the settings that depend on the data, once, so that the folds and the final fit agree."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from wenlei.config.settings import AUTO, CONSUMERS_BY_SETTING, Auto, Consumer, Settings
from wenlei.text.augmentation import MIN_AUGMENTED_LENGTH
from wenlei.training.components.neural.plan import plan_training
from wenlei.training.dataset import Examples, Resources

Value = TypeVar("Value", bool, int, float)

LARGE_CORPUS_CHARACTERS = 150_000
MAX_TRIGRAM_LENGTH = 400  # median characters; on longer texts 3-grams only cost time
FULL_UNEVENNESS_CHARACTERS = 40_000  # in less text, a term's unevenness is partly noise
DEFAULT_SVM_C, DEFAULT_AUGMENTATION = 1.5, 0.5  # where validation cannot choose
MULTI_LABEL_FOCUS = 0.4  # a few terms decide each of several labels; single-label data gains nothing
# The time budgets of the second stage. Validation decides whether a component that fits its budget is kept.
MIN_NETWORK_DOCUMENTS, MAX_NETWORK_CHARACTERS = 3_000, 5_000_000
MAX_SENTENCE_ATTENTION_CLASSES = 200
MIN_SENTENCE_ATTENTION_LENGTH = 48  # median characters; a shorter text is one sentence
MAX_NETWORK_REFIT_DOCUMENTS = 25_000  # beyond this, a tenth more data is not worth a second training
VALIDATION_DOCUMENTS, NETWORK_VALIDATION_DOCUMENTS = (
    4_000,
    2_000,
)  # a network is not refitted, so it holds out fewer
SMALL_DATA_FOLDS, MAX_FOLD_CHARACTERS = 5, 30_000_000
CHARACTERS_PER_WORD = 1.6
# A word takes BYTES_PER_WORD for its key and scales, and one byte for each class.
MAX_VECTOR_BYTES, BYTES_PER_WORD, MAX_VECTOR_WORDS = 11_000_000, 7, 500_000
MIN_FINE_TUNING_DOCUMENTS, FINE_TUNED_LAYERS = 4_000, 4


class DataProfile(NamedTuple):
    lengths: np.ndarray
    class_count: int
    multi_label: bool
    labelled_count: int
    has_vectors: bool = False
    has_encoder: bool = False
    has_teacher: bool = False
    splits_by_time: bool = False

    @staticmethod
    def from_examples(examples: Examples, resources: Resources) -> "DataProfile":
        lengths, classes = (
            examples.dataset.documents.characters.lengths[examples.rows],
            examples.dataset.classes,
        )
        pretrained = map(bool, (resources.vectors, resources.encoder, resources.teacher))
        return DataProfile(lengths, len(classes), classes.multi_label, len(examples), *pretrained)


@dataclass(frozen=True)
class ResolvedConfig:
    """Each field after `profile` is named for the setting that overrides it."""

    settings: Settings
    profile: DataProfile
    network: bool
    ngram_order: int
    min_count: int
    unevenness: float
    focus: float
    svm_c: float
    augmentation: float
    sentence_attention: bool
    epochs: int
    batch_size: int
    adversarial: float
    refit_network: bool
    vector_words: int  # 0 if there is no word vector component
    fine_tune: bool
    encoder_layers: int  # 0 means all
    validation_folds: int

    @property
    def keeps_network(self) -> bool:
        """A network that the user requested is kept even if validation shows no gain."""
        return self.network and self.settings.requires_network

    @property
    def partition_count(self) -> int:
        """The number of partitions of the labelled rows. Each fold holds out one."""
        settings = self.settings
        if self.validation_folds > 1:
            return max(self.validation_folds, SMALL_DATA_FOLDS)
        requested = round(1 / settings.validation_fraction)
        if settings.validation_folds or not settings.refit or self.fine_tune:
            return requested
        size = NETWORK_VALIDATION_DOCUMENTS if self.network else VALIDATION_DOCUMENTS
        return min(requested, max(self.profile.labelled_count // size, SMALL_DATA_FOLDS))

    def with_overrides(self, overrides: Mapping[str, Any]) -> "ResolvedConfig":
        """Resolve again with other settings, keeping the components and what validation chose."""
        config = resolve_config(self.profile, self.settings.with_overrides(overrides))
        chosen = {name: getattr(self, name) for name in ("svm_c", "augmentation") if name not in overrides}
        return replace(config, network=self.network, sentence_attention=self.sentence_attention, **chosen)

    def with_unlabelled(self, lengths: np.ndarray) -> "ResolvedConfig":
        """Resolve again for a training set that also has pseudo-labelled texts of these `lengths`."""
        config = resolve_config(
            self.profile._replace(lengths=np.append(self.profile.lengths, lengths)), self.settings
        )
        return replace(config, network=self.network, augmentation=self.augmentation)

    def to_dict(self) -> dict[str, Any]:
        """Return the resolved values that this model reads."""
        consumers = self.settings.consumers & ~Consumer.NETWORK
        for consumer, is_active in {
            Consumer.CASCADE: self.settings.is_ensemble,
            Consumer.NETWORK: self.network,
            Consumer.PRETRAINED_VECTORS: self.vector_words,
            Consumer.ENCODER: self.profile.has_encoder or self.profile.has_teacher,
        }.items():
            consumers |= consumer if is_active else Consumer(0)
        names = [field.name for field in fields(self) if field.name in CONSUMERS_BY_SETTING]
        return {name: getattr(self, name) for name in names if consumers & CONSUMERS_BY_SETTING[name]}


def resolve_config(profile: DataProfile, settings: Settings) -> ResolvedConfig:
    lengths, labelled_count = profile.lengths, profile.labelled_count
    median_length = float(np.median(lengths)) if len(lengths) else 0.0
    is_large = lengths.sum() >= LARGE_CORPUS_CHARACTERS
    network = settings.architecture is not None
    if settings.has_cascade:
        may_help = (
            labelled_count >= MIN_NETWORK_DOCUMENTS
            and lengths.sum() <= MAX_NETWORK_CHARACTERS
            and settings.calibrate
        )
        network = (
            _resolve_auto(settings.network, may_help or settings.requires_network) and not profile.has_encoder
        )
    plan = plan_training(settings, np.ceil(lengths / CHARACTERS_PER_WORD))
    # In a cascade, the network of one split is as accurate as one that is refitted after several folds.
    trains_once = settings.has_cascade and network and labelled_count >= MIN_NETWORK_DOCUMENTS
    is_linear = bool(settings.consumers & (Consumer.NGRAMS | Consumer.TFIDF))
    vector_words = settings.vector_words or min(
        MAX_VECTOR_BYTES // (BYTES_PER_WORD + profile.class_count), MAX_VECTOR_WORDS
    )
    has_encoder = profile.has_encoder or profile.has_teacher
    fine_tune = has_encoder and _resolve_auto(settings.fine_tune, labelled_count >= MIN_FINE_TUNING_DOCUMENTS)
    fold_count = settings.validation_folds or (1 if trains_once else _choose_fold_count(profile, settings))
    is_augmentable = (
        settings.is_ensemble and not settings.keep_boilerplate and median_length > MIN_AUGMENTED_LENGTH
    )
    may_attend = (
        bool(labelled_count)
        and settings.calibrate
        and median_length > MIN_SENTENCE_ATTENTION_LENGTH
        and profile.class_count <= MAX_SENTENCE_ATTENTION_CLASSES
    )
    return ResolvedConfig(
        settings,
        profile,
        network,
        ngram_order=settings.ngram_order or (3 if is_large and median_length < MAX_TRIGRAM_LENGTH else 2),
        # In a small corpus, even a term that occurs once is informative.
        min_count=settings.min_count or (1 if is_linear and not is_large else 2),
        unevenness=_resolve_auto(
            settings.unevenness, round(min(float(lengths.sum()) / FULL_UNEVENNESS_CHARACTERS, 1), 2)
        ),
        focus=_resolve_auto(settings.focus, MULTI_LABEL_FOCUS if profile.multi_label else 0.0),
        svm_c=_resolve_auto(settings.svm_c, DEFAULT_SVM_C),
        augmentation=_resolve_auto(settings.augmentation, DEFAULT_AUGMENTATION if is_augmentable else 0.0),
        sentence_attention=settings.has_cascade
        and not profile.has_encoder
        and _resolve_auto(settings.sentence_attention, may_attend),
        epochs=plan.epochs,
        batch_size=plan.batch_size,
        adversarial=_resolve_auto(settings.adversarial, plan.adversarial),
        # After a split by time, the network would otherwise lack the most recent rows.
        refit_network=_resolve_auto(
            settings.refit_network,
            profile.splits_by_time or (not trains_once and len(lengths) < MAX_NETWORK_REFIT_DOCUMENTS),
        ),
        vector_words=vector_words if profile.has_vectors and settings.is_ensemble else 0,
        fine_tune=fine_tune,
        encoder_layers=_resolve_auto(settings.encoder_layers, FINE_TUNED_LAYERS if fine_tune else 0),
        # An encoder is fine-tuned once, so only one split is out of sample for it. Only one split is the latest.
        validation_folds=1 if fine_tune or profile.splits_by_time else fold_count,
    )


def _resolve_auto(value: Value | Auto, default: Value) -> Value:
    return default if value == AUTO else value


def _choose_fold_count(profile: DataProfile, settings: Settings) -> int:
    """Return the number of fifths that hold out VALIDATION_DOCUMENTS, within a budget of text to fit."""
    if not settings.refit:
        return 1
    needed = -(-VALIDATION_DOCUMENTS * SMALL_DATA_FOLDS // max(profile.labelled_count, 1))
    return int(
        np.clip(min(needed, MAX_FOLD_CHARACTERS // max(profile.lengths.sum(), 1)), 1, SMALL_DATA_FOLDS)
    )
