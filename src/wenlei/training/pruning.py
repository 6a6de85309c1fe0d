"""`--max-size`: retraining with fewer terms and embeddings until the model file fits."""

from dataclasses import replace

from wenlei.model.artifact import ModelArtifact
from wenlei.model.persistence import archive
from wenlei.training.auto_config import ResolvedConfig
from wenlei.training.components.registry import NETWORK, SENTENCES, VECTORS
from wenlei.training.cross_validation import TrainingSet
from wenlei.training.dataset import Resources
from wenlei.training.pipeline import fit_model
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _

MEGABYTE = 10**6
SAFETY_FACTOR = 0.96  # applied to the limit at each attempt, since sizes are estimates
EMBEDDING_BUDGET_FRACTION = 0.3  # n-grams give more accuracy per byte
NARROW_EMBEDDING_SIZE, MIN_WIDE_VOCABULARY = 32, 20_000
MAX_ATTEMPTS = 4


def prune_model(
    model: ModelArtifact,
    max_megabytes: float,
    training: TrainingSet,
    config: ResolvedConfig,
    resources: Resources,
) -> tuple[ModelArtifact, ResolvedConfig]:
    """The result's summary also has the unpruned model's validation scores, to show the cost."""
    unpruned_scores, max_bytes = model.summary.scores, max_megabytes * MEGABYTE
    size = unpruned_size = len(archive.pack(model))
    # A component that validation dropped is not trained again.
    names = {component.name for component in model.ensemble.components}
    config = replace(config, network=NETWORK.name in names, sentence_attention=SENTENCES.name in names)
    for attempt in range(1, MAX_ATTEMPTS + 1):
        if size <= max_bytes or not (
            overrides := _plan_pruning(model, size, max_bytes * SAFETY_FACTOR**attempt, resources)
        ):
            break
        resources.progress.log(
            _("The model takes {size:.2f} MB. Training a smaller one.", size=size / MEGABYTE)
        )
        config = config.with_overrides(overrides)
        model = fit_model(training, config, resources.with_subdirectory(f"smaller-{max_megabytes}-{attempt}"))
        if unpruned_scores:
            name = f"unpruned ({unpruned_size / MEGABYTE:.1f} MB)"
            model.summary.scores = {name: unpruned_scores[config.settings.model]} | model.summary.scores
        size = len(archive.pack(model))
    if size > max_bytes:
        raise InputError(
            _(
                "This model cannot be pruned to {limit:g} MB; it takes {size:.2f} MB. "
                "Raise {max_size}, or try {model}.",
                limit=max_megabytes,
                size=size / MEGABYTE,
                max_size=Option("max_size"),
                model=Option("model", "ngrams"),
            )
        )
    return model, config


def _plan_pruning(
    model: ModelArtifact, file_size: int, max_bytes: float, resources: Resources
) -> dict[str, int]:
    """Return the setting overrides that should bring the file within `max_bytes`, or none if that is impossible."""
    sizes = {component.name: component.scorer.measure_size() for component in model.ensemble.components}
    embedded = max(sizes.values(), key=lambda size: size.embedding_bytes)
    term_bytes, word_bytes = (
        sum(size.term_bytes for size in sizes.values()),
        embedded.embedding_bytes + embedded.vocabulary_bytes,
    )
    budget = max_bytes - (file_size - term_bytes - word_bytes)
    if budget <= 0:
        return {}
    word_budget = min(word_bytes, max(budget * EMBEDDING_BUDGET_FRACTION, budget - term_bytes))
    overrides = {}
    for name, size in sizes.items():
        if size.term_count and term_bytes > budget - word_budget:
            setting = "vector_words" if name == VECTORS.name else "kept_terms"
            overrides[setting] = max(int(size.term_count * (budget - word_budget) / term_bytes), 1)
    if word_bytes > word_budget:
        row_count, width = (
            1 + embedded.word_count + embedded.character_count,
            model.settings["embedding_size"],
        )
        row_bytes = word_bytes / row_count
        if (
            word_budget / row_bytes < MIN_WIDE_VOCABULARY
            and width > NARROW_EMBEDDING_SIZE
            and not resources.vectors
        ):
            row_bytes -= embedded.embedding_bytes / row_count * (1 - NARROW_EMBEDDING_SIZE / width)
            overrides["embedding_size"] = NARROW_EMBEDDING_SIZE
        kept_rows = int(word_budget / row_bytes)
        overrides["vocabulary_size"] = max(kept_rows - min(embedded.character_count, kept_rows // 2), 1)
    return overrides
