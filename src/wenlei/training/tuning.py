"""`--tune`: hyperparameter search on validation data, within a time limit."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from wenlei.config.settings import Settings
from wenlei.model.artifact import ModelArtifact
from wenlei.training.auto_config import ResolvedConfig
from wenlei.training.components.registry import cross_validate_components, select_components
from wenlei.training.cross_validation import OutOfFoldResult, TrainingSet, fit_out_of_fold
from wenlei.training.dataset import Resources
from wenlei.training.pipeline import finalize_model, needs_refit
from wenlei.training.validation import CrossValidation, is_significant_improvement
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _
from wenlei.utils.progress import Progress

# By component. A tuple is a log-uniform range, and a list holds choices.
_SVM_SPACE: dict[str, Any] = {"svm_c": (0.03, 20.0)}
SEARCH_SPACES: dict[str, dict[str, Any]] = {
    "n-grams": _SVM_SPACE | {"ngram_order": [0, 2, 3, 4], "max_ngrams": [100_000, 300_000, 600_000]},
    "network": {
        "learning_rate": (0.0005, 0.01),
        "embedding_learning_rate": (0.001, 0.03),
        "dropout": [0.1, 0.3, 0.5],
        "input_dropout": [0.0, 0.15, 0.3, 0.5],
        "word_dropout": [0.0, 0.1, 0.2, 0.3, 0.5],
        "adversarial": [0.0, 0.25, 0.5, 1.0],
        "hidden_size": [16, 32, 64],
        "embedding_size": [32, 64, 128],
        "epochs": [0, 3, 5, 8],
    },
    "svm": {"svm_c": (0.001, 20.0)},
    "knn": {"neighbours": [3, 5, 9, 15, 25, 41]},
    "nb": {"word2vec_epochs": [5, 10, 20], "skip_gram": [False, True]},
    "tfidf-svm": _SVM_SPACE | {"min_count": [1, 2, 3]},
    "tfidf-nb": {"min_count": [1, 2, 3, 5]},
}
SIZE_SETTINGS = {"ngram_order", "max_ngrams", "min_count", "hidden_size", "embedding_size"}
FINALIZATION_SECONDS = 2
STANDARD_ERRORS = 1.5  # by which a trial must beat the best so far, so that noise seldom wins
REFIT_COST = 1.25  # relative to one split's fit


class _DeadlineExceeded(Exception):
    pass


@dataclass(frozen=True)
class _DeadlineProgress(Progress):
    """Displays nothing, and aborts a trial that reports progress after `deadline`."""

    deadline: float = 0.0

    @contextmanager
    def track_stage(self, name: str, total: int | None, unit: str = "") -> Iterator[Callable[[int], None]]:
        def check_deadline(_amount: int) -> None:
            if time.monotonic() > self.deadline:
                raise _DeadlineExceeded

        yield check_deadline


class _Trial(NamedTuple):
    config: ResolvedConfig
    results: list[OutOfFoldResult]
    seconds: list[float]  # by component
    losses: np.ndarray  # by validation row


def require_optuna() -> Any:
    try:
        import optuna
    except ModuleNotFoundError:
        raise InputError(
            _('{option} needs Optuna. In wenlei\'s folder, run: pip install ".[tune]"', option=Option("tune"))
        ) from None
    return optuna


def tune_model(
    training: TrainingSet,
    config: ResolvedConfig,
    resources: Resources,
    deadline: float,
    keep_size: bool = False,
) -> ModelArtifact:
    """Return the best model found by `deadline`, a `time.monotonic` value. `config` itself is always tried."""
    optuna, settings, progress = require_optuna(), config.settings, resources.progress
    search = _Search(training, config, resources, deadline)
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    studies = [
        optuna.create_study(sampler=optuna.samplers.TPESampler(seed=settings.seed, n_startup_trials=4))
        for _component in search.components
    ]
    trial_count, reported_time = 0, time.monotonic()
    with progress.track_stage(_("Tuning"), max(round(deadline - reported_time), 1), _("s")) as advance:
        while training.splits and (index := search.choose_component()) is not None:
            trial_count += 1
            space = SEARCH_SPACES[search.components[index].name]
            space = {name: space[name] for name in space if not (keep_size and name in SIZE_SETTINGS)}
            # The defaults are the most likely fix for poor settings, so they are tried first.
            defaults = {name: getattr(Settings, name) for name in space}
            if not search.spent_seconds[index] and defaults != {
                name: getattr(settings, name) for name in space
            }:
                search.run_trial(index, defaults)
                continue
            trial = studies[index].ask()
            overrides = {
                name: trial.suggest_float(name, *domain, log=True)
                if isinstance(domain, tuple)
                else trial.suggest_categorical(name, domain)
                for name, domain in space.items()
            }
            studies[index].tell(trial, search.run_trial(index, overrides))
            advance(seconds := int(time.monotonic() - reported_time))
            reported_time += seconds
    changes = [
        f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in vars(search.best.config.settings).items()
        if value != getattr(settings, name)
    ]
    progress.log(
        _("After {trials} trials: {changes}.", trials=trial_count, changes=changes)
        if changes
        else _(
            "After {trials} trials: nothing was clearly better than the settings given.", trials=trial_count
        )
    )
    return finalize_model(training, search.best.results, search.best.config, search.resources)


class _Search:
    """Components are independent, so a trial refits one and stacks it with the best fits of the others."""

    def __init__(
        self, training: TrainingSet, config: ResolvedConfig, resources: Resources, deadline: float
    ) -> None:
        self.training, self.deadline = training, deadline
        self.components = select_components(training, config, resources)
        # The result depends on the clock, so a checkpoint could not be resumed.
        self.resources = replace(resources, run_directory=None)
        self.spent_seconds = [0.0] * len(self.components)
        results, seconds = [], []
        for component in self.components:
            start_time = time.monotonic()
            (result,), config = cross_validate_components([component], training, config, self.resources)
            results.append(result)
            seconds.append(time.monotonic() - start_time)
        self.best = self._evaluate(config, results, seconds)

    def choose_component(self) -> int | None:
        """Return the index of the least-searched component that has time for another trial."""
        remaining = self._compute_search_deadline(self.best) - time.monotonic()
        affordable = [
            index
            for index, seconds in enumerate(self.best.seconds)
            if seconds < remaining and self.components[index].name in SEARCH_SPACES
        ]
        return min(affordable, key=self.spent_seconds.__getitem__, default=None)

    def run_trial(self, index: int, overrides: dict[str, Any]) -> float:
        """Return the mean validation loss with `overrides` applied to component `index`."""
        start_time, best = time.monotonic(), self.best
        loss = 2 * float(best.losses.mean())
        config, results, seconds = (
            best.config.with_overrides(overrides),
            list(best.results),
            list(best.seconds),
        )
        with suppress(_DeadlineExceeded, InputError):  # divergence only makes a bad trial
            progress = _DeadlineProgress(False, self._compute_search_deadline(best))
            results[index] = fit_out_of_fold(
                self.components[index], self.training, config, replace(self.resources, progress=progress)
            )
            seconds[index] = time.monotonic() - start_time
            trial = self._evaluate(config, results, seconds)
            is_better = is_significant_improvement(best.losses, trial.losses, STANDARD_ERRORS)
            if is_better and time.monotonic() < self._compute_search_deadline(trial):
                self.best = trial
            loss = float(trial.losses.mean())
        self.training.dataset.cache.clear_word_vectors()
        self.spent_seconds[index] += time.monotonic() - start_time
        return loss

    def _compute_search_deadline(self, trial: _Trial) -> float:
        """Leave enough time to refit `trial` on all rows."""
        refit_seconds = sum(
            seconds
            for component, seconds in zip(self.components, trial.seconds, strict=True)
            if needs_refit(component, self.training, trial.config)
        )
        return (
            self.deadline
            - FINALIZATION_SECONDS
            - REFIT_COST * refit_seconds / max(len(self.training.splits), 1)
        )

    def _evaluate(
        self, config: ResolvedConfig, results: list[OutOfFoldResult], seconds: list[float]
    ) -> _Trial:
        return _Trial(
            config,
            results,
            seconds,
            CrossValidation(self.training, results, config.settings).compute_brier_scores(),
        )
