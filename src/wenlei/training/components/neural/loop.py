"""The training loop: epochs of mini-batches, curves, early stopping and checkpoints."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import astuple, dataclass, field
from functools import partial
from typing import Any

import numpy as np

from wenlei.results.training import CurvePoint
from wenlei.text.ragged import Ragged
from wenlei.text.windows import batch_by_length, sample_windows
from wenlei.training.components.neural.learner import SHARD_TOKENS, Learner, MapFunction, Shard
from wenlei.training.components.neural.plan import TrainingPlan
from wenlei.training.dataset import Resources
from wenlei.utils.i18n import _, render_in_english

BUCKET_BATCHES = 50  # this many batches are sorted by length together
EVALUATION_WINDOWS = 24  # per document
MIN_EARLY_STOPPING_DOCUMENTS = 200  # with fewer validation documents, the best epoch is noise
ADVERSARIAL_START = 0.25  # fraction of the schedule; an earlier start only slows convergence


def create_shuffled_batches(
    lengths: np.ndarray, batch_size: int, rng: np.random.Generator, by_length: bool
) -> list[np.ndarray]:
    """Return one epoch's batches. `by_length` groups similar lengths, to reduce padding."""
    order, bucket_size = rng.permutation(len(lengths)), batch_size * BUCKET_BATCHES
    batches = []
    for bucket in np.split(order, range(bucket_size, len(order), bucket_size)):
        ordered = bucket[np.argsort(lengths[bucket], kind="stable")] if by_length else bucket
        batches += np.array_split(ordered, math.ceil(len(bucket) / batch_size))
    return [batches[index] for index in rng.permutation(len(batches))]


@dataclass
class History:
    """The field names are keys in checkpoints."""

    epoch: int = 0
    best_epoch: int = 0
    best_score: tuple[float, float] = (-math.inf, -math.inf)
    best_weights: dict[str, Any] = field(default_factory=dict)
    curve: list[CurvePoint] = field(default_factory=list)


@dataclass
class TrainingLoop:
    """Trains on the first `training_count` documents of `tokens`, and validates on the others."""

    learner: Learner
    tokens: Ragged
    targets: np.ndarray
    training_count: int
    map_shards: MapFunction
    plan: TrainingPlan

    def __post_init__(self) -> None:
        self.settings, self.lengths, self.history = self.learner.settings, self.tokens.lengths, History()
        self.validation_rows = np.arange(self.training_count, len(self.tokens))
        self.step_lengths = self._count_tokens(np.arange(self.training_count), self.settings.windows_per_step)

    def run(self, resources: Resources, name: str, epochs: int) -> History:
        directory, progress, patience = resources.run_directory, resources.progress, self.settings.patience
        key = render_in_english(name)  # a run may be resumed in another language
        if directory and (checkpoint := directory.load_checkpoint(key)):
            self.learner.load_state(checkpoint["learner"])
            curve = [CurvePoint(*point) for point in checkpoint["curve"]]
            self.history = History(**checkpoint["history"] | {"curve": curve})
            progress.log(_("Resuming {name} after epoch {epoch}.", name=name, epoch=self.history.epoch))
        history = self.history
        writer = directory.open_curve_writer(key, history.curve) if directory else nullcontext(lambda _: None)
        document_count = (epochs - history.epoch) * self.training_count
        with (
            writer as write_point,
            progress.track_stage(_("Training {name}", name=name), document_count) as advance,
        ):
            while history.epoch < epochs and not 0 < patience <= history.epoch - history.best_epoch:
                self._run_epoch(write_point, advance)
                self._update_best_weights()
                if directory:
                    state = {"history": vars(history) | {"curve": []}, "learner": self.learner.get_state()}
                    directory.save_checkpoint(key, state | {"curve": list(map(astuple, history.curve))})
        return history

    def _run_epoch(self, write_point: Callable[[CurvePoint], None], advance: Callable[[int], None]) -> None:
        learner, settings, plan = self.learner, self.settings, self.plan
        by_length = settings.length_buckets and not settings.window
        batches = create_shuffled_batches(self.step_lengths, plan.batch_size, learner.rng, by_length)
        if settings.report_every and not learner.step_count:
            write_point(self._record_point(0.0, self._evaluate(np.concatenate(batches[:10]))))
        metrics = np.zeros(3)
        for index, batch in enumerate(batches):
            elapsed = (self.history.epoch + index / len(batches)) / plan.epochs
            shards = [
                self._build_shard(rows, settings.windows_per_step, learner.rng)
                for rows in self._split_batch(batch)
            ]
            decay = 1 - elapsed if settings.learning_rate_decay else 1
            epsilon = plan.adversarial * elapsed if elapsed >= ADVERSARIAL_START else 0.0
            scale = plan.get_learning_rate_scale(settings) * decay
            metrics += learner.train_step(self.tokens, shards, scale, self.map_shards, epsilon)
            is_report_step = settings.report_every and learner.step_count % settings.report_every == 0
            if is_report_step or index + 1 == len(batches):
                write_point(self._record_point(self.history.epoch + (index + 1) / len(batches), metrics))
                metrics = np.zeros(3)
            advance(len(batch))
        self.history.epoch += 1

    def _update_best_weights(self) -> None:
        history, point = self.history, self.history.curve[-1]
        score = (0.0, float(history.epoch))
        if self.settings.patience and len(self.validation_rows) >= MIN_EARLY_STOPPING_DOCUMENTS:
            assert point.validation_loss is not None and point.validation_accuracy is not None
            # Calibration corrects the over-confidence that raises the loss, so accuracy then ranks epochs.
            score = (point.validation_accuracy if self.settings.calibrate else 0.0, -point.validation_loss)
        if score > history.best_score:
            history.best_score, history.best_epoch = score, history.epoch
            history.best_weights = self.learner.copy_weights()

    def _count_tokens(self, rows: np.ndarray, max_windows: int) -> np.ndarray:
        return np.minimum(self.lengths[rows], self.settings.window * max_windows or self.lengths[rows])

    def _split_batch(self, batch: np.ndarray) -> list[np.ndarray]:
        lengths = self.step_lengths[batch]
        count = self.learner.count_shards(int(lengths.sum()), len(batch))
        if self.settings.window or self.settings.length_buckets:
            return [batch[first::count] for first in range(count)]
        # Sorted, because each shard is padded only to its own maximum length.
        return np.array_split(batch[np.argsort(-lengths, kind="stable")], count)

    def _build_shard(self, rows: np.ndarray, max_windows: int, rng: np.random.Generator) -> Shard:
        starts, lengths = self.tokens.offsets[rows], self.lengths[rows]
        return Shard(
            sample_windows(starts, lengths, self.settings.window, max_windows, rng), self.targets[rows]
        )

    def _evaluate(self, rows: np.ndarray) -> np.ndarray:
        rng, lengths = np.random.default_rng(0), self._count_tokens(rows, EVALUATION_WINDOWS)
        batches = batch_by_length(lengths, self.settings.window, 2 * SHARD_TOKENS)
        shards = [self._build_shard(rows[batch], EVALUATION_WINDOWS, rng) for batch in batches]
        return np.sum(
            list(self.map_shards(partial(self.learner.evaluate_shard, self.tokens), shards)), axis=0
        )

    def _record_point(self, epoch: float, metrics: np.ndarray) -> CurvePoint:
        """`metrics` is the summed training loss, correct count and document count since the last point."""
        loss, correct, count = metrics.tolist()
        point = CurvePoint(self.learner.step_count, epoch, loss / count, correct / count, None, None)
        if len(self.validation_rows):
            loss, correct, count = self._evaluate(self.validation_rows).tolist()
            point.validation_loss, point.validation_accuracy = loss / count, correct / count
        self.history.curve.append(point)
        return point
