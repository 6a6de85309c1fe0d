"""The training schedule: enough steps for a small corpus, and a bounded time for a large one."""

import math
from typing import NamedTuple

import numpy as np

from wenlei.config.settings import Settings

MIN_STEPS, DEFAULT_EPOCHS, MAX_EPOCHS = 150, 8, 50
MIN_BATCH, DEFAULT_BATCH = 8, 64
TOKEN_BUDGET = 15_000_000
# In a cascade with n-grams, more training adds little, and least on long texts.
CASCADE_TOKEN_BUDGET, CASCADE_EPOCHS, CASCADE_LONG_TEXT_EPOCHS = 6_000_000, 5, 4
# On short texts a step's time is mostly overhead, so a cascade uses fewer, larger batches.
CASCADE_STEPS, MAX_BATCH = 375, 256
ADVERSARIAL = 0.5
ADVERSARIAL_TOKENS = 750_000  # per epoch; above this, the second pass exceeds the token budget


class TrainingPlan(NamedTuple):
    epochs: int
    batch_size: int
    adversarial: float

    def get_learning_rate_scale(self, settings: Settings) -> float:
        """Apply square-root scaling to an automatically chosen batch size above `DEFAULT_BATCH`."""
        return 1.0 if settings.batch_size else math.sqrt(max(self.batch_size / DEFAULT_BATCH, 1))


def plan_training(settings: Settings, word_counts: np.ndarray) -> TrainingPlan:
    document_count, tokens = max(len(word_counts), 1), np.minimum(word_counts, settings.max_tokens or np.inf)
    windowed = settings.architecture is not None and settings.architecture.pooling != "last"
    tokens_read = np.minimum(
        tokens, (windowed and settings.window * settings.windows_per_step) or np.inf
    ).sum()
    long_texts, cascade = tokens_read < tokens.sum() / 2, settings.has_cascade
    # Window sampling already regularises long texts, and a cascade gains nothing from adversarial training.
    adversarial = 0.0 if long_texts or cascade or tokens_read > ADVERSARIAL_TOKENS else ADVERSARIAL
    if settings.epochs:
        return TrainingPlan(settings.epochs, settings.batch_size or DEFAULT_BATCH, adversarial)
    epochs = (CASCADE_LONG_TEXT_EPOCHS if long_texts else CASCADE_EPOCHS) if cascade else DEFAULT_EPOCHS
    budget_epochs = round((CASCADE_TOKEN_BUDGET if cascade else TOKEN_BUDGET) / max(tokens_read, 1))
    batch_size = settings.batch_size or min(
        max(document_count * epochs // MIN_STEPS, MIN_BATCH), DEFAULT_BATCH
    )
    if cascade and not long_texts and not settings.batch_size:
        batch_size = max(batch_size, min(document_count * epochs // CASCADE_STEPS, MAX_BATCH))
    min_epochs = math.ceil(MIN_STEPS / math.ceil(document_count / batch_size))
    return TrainingPlan(min(max(min(budget_epochs, epochs), min_epochs), MAX_EPOCHS), batch_size, adversarial)
