"""The encoder component: frozen with a ridge regression head for few labels, and fine-tuned for many."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from wenlei.model.scorers.encoder import EncoderScorer
from wenlei.text.documents import Documents
from wenlei.training.auto_config import ResolvedConfig
from wenlei.training.cache import EncoderKey, FeatureEncoder, FrozenEncoderFeatures
from wenlei.training.components.linear.ridge import RIDGE_SCALE, fit_ridge, standardise_name_directions
from wenlei.training.components.pretrained.feature_cache import CachedEncoder
from wenlei.training.components.spec import ComponentSpec, FitContext, FitResult
from wenlei.training.cross_validation import TrainingSet
from wenlei.training.dataset import Dataset, Examples, Resources

CENTRE_SAMPLE_DOCUMENTS = 200


@dataclass
class _LinearHead:
    """Computes the scores of `EncoderScorer` from cached features."""

    encoder: FeatureEncoder
    centre: np.ndarray
    weights: np.ndarray
    bias: np.ndarray

    def score(self, documents: Documents) -> tuple[np.ndarray, np.ndarray]:
        features, known_counts = self.encoder.encode(documents)
        return np.where(known_counts[:, None] > 0, (features - self.centre) @ self.weights, 0), known_counts

    def build_scorer(self) -> EncoderScorer:
        return EncoderScorer(self.encoder.subwords, self.encoder.graph, self.centre, self.weights, self.bias)


def create_encoder_component(
    name: str, training: TrainingSet, config: ResolvedConfig, resources: Resources
) -> ComponentSpec:
    dataset, settings, cache = training.dataset, config.settings, training.dataset.cache
    create_encoder = partial(CachedEncoder, name, config.encoder_layers, settings, resources)
    key = EncoderKey(name, config.encoder_layers, settings.teacher_tokens)
    if not config.fine_tune:
        if key not in cache.frozen_encoders:
            cache.frozen_encoders[key] = _compute_frozen_features(create_encoder(None), dataset)
        fit = partial(_fit_ridge_head, cache.frozen_encoders[key])
        return ComponentSpec("encoder", fit, RIDGE_SCALE, is_second_stage=True)
    # Fine-tuning is slow, so it runs once, on the labelled training rows of the single split.
    rows = (training.splits[0].train if training.splits else training.examples).rows
    labelled = dataset.get_examples(np.intersect1d(rows, training.labelled_rows))
    key = key._replace(fine_tuning_rows=labelled.rows.tobytes(), seed=settings.seed)
    if key not in cache.fine_tuned_encoders:
        cache.fine_tuned_encoders[key] = create_encoder(labelled)
    fit = partial(_get_fine_tuned_head, cache.fine_tuned_encoders[key], labelled)
    return ComponentSpec("encoder", fit, is_second_stage=True, uses_pseudo_labels=False)


def _get_fine_tuned_head(encoder: FeatureEncoder, labelled: Examples, context: FitContext) -> FitResult:
    (weights, bias), documents = encoder.head, labelled.dataset.documents
    # Centring makes a word's contribution relative to that of an average word.
    sample = labelled.rows[:: 1 + len(labelled) // CENTRE_SAMPLE_DOCUMENTS]
    centre = encoder.encode(documents.take(sample))[0].mean(axis=0)
    if len(context.validation_rows):
        encoder.encode(documents.take(context.validation_rows))  # fills the cache in full batches
    head = _LinearHead(encoder, centre, weights, bias + centre @ weights)
    return FitResult(head, build_scorer=head.build_scorer)


def _compute_frozen_features(encoder: CachedEncoder, dataset: Dataset) -> FrozenEncoderFeatures:
    descriptions = dataset.description_rows
    rows = np.concatenate([dataset.visible_rows, descriptions])
    outputs = encoder.encode(dataset.documents.take(rows))[0]
    centre = outputs[: len(dataset.visible_rows)].mean(axis=0)
    features = np.zeros((len(dataset.documents), len(centre)), np.float32)
    features[rows] = outputs - centre
    mask_directions = encoder.get_mask_directions(dataset.documents.take(descriptions))
    width = len(centre) - mask_directions.shape[1]
    # A masked LM scores a class name at the prompt's masks; any other encoder, by similarity to the text.
    directions = (
        np.pad(mask_directions, ((0, 0), (width, 0))) if mask_directions.size else features[descriptions]
    )
    targets, visible = dataset.targets[descriptions], features[dataset.visible_rows]
    class_directions = directions.T @ (targets / np.maximum(targets.sum(axis=0), 1))
    std = visible[:, :width].std(axis=0)
    scales = 1 / ((std + 0.1 * std.mean() + 1e-6) * width**0.5)
    return FrozenEncoderFeatures(
        encoder, features, centre, scales, standardise_name_directions(visible, class_directions)
    )


def _fit_ridge_head(frozen: FrozenEncoderFeatures, context: FitContext) -> FitResult:
    features, width = frozen.features[context.examples.rows], len(frozen.scales)
    pooled, name_scores = features[:, :width] * frozen.scales, features @ frozen.name_directions
    ridge = fit_ridge(pooled, name_scores, context.examples)
    weights = ridge.name_weight * frozen.name_directions
    weights[:width] += ridge.weights * frozen.scales[:, None]
    head = _LinearHead(frozen.encoder, frozen.centre, weights, ridge.bias)
    return FitResult(head, build_scorer=head.build_scorer)
