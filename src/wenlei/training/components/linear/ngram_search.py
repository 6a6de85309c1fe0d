"""Choosing the n-gram SVM's regularisation and augmentation rate on clean and changed validation texts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wenlei.config.settings import AUTO
from wenlei.model.scorers.base import ScorerOutput
from wenlei.text.tfidf import Tfidf
from wenlei.training.auto_config import ResolvedConfig
from wenlei.training.calibration.matrix_scaling import StackingProblem, compute_log_loss, fit_combination
from wenlei.training.components.linear.ngrams import NgramProblem
from wenlei.training.components.linear.sparse import compute_scores
from wenlei.training.components.linear.svm import SvmWeights
from wenlei.training.components.linear.tfidf import transform_rows
from wenlei.training.components.spec import FitResult
from wenlei.training.cross_validation import TrainingSet
from wenlei.training.dataset import Resources
from wenlei.utils.i18n import _
from wenlei.utils.threads import thread_map

COSTS = (0.05, 0.15, 0.5, 1.5, 5.0)
# Each rate, with the Brier score that it may add on clean text for a larger gain on changed text. The first rate
# that passes is used. A low rate already gives most of the gain, so it is allowed a higher cost.
AUGMENTATION_RATES = ((0.5, 0.005), (0.2, 0.01))
MAX_SEARCH_WEIGHTS = 2**26  # terms × classes × folds: all folds' solvers are in memory at once
MIN_VALIDATION_DOCUMENTS = 20
TEMPERATURE_KNOTS = np.array([-1.0, 0.0])  # every document lies beyond the last, so the fit has one weight


class _Trial(NamedTuple):
    svms: list[SvmWeights]
    log_loss: float  # of the clean documents
    brier_scores: np.ndarray  # of the clean and of the augmented documents


def search_ngrams(
    training: TrainingSet, config: ResolvedConfig, resources: Resources
) -> tuple[ResolvedConfig, list[FitResult]] | None:
    """Return the chosen configuration and its fit on each split, or None if there is nothing to choose."""
    settings, dataset = config.settings, training.dataset
    term_count = min(settings.max_ngrams, config.ngram_order * config.profile.lengths.sum())
    is_affordable = term_count * len(dataset.classes) * len(training.splits) <= MAX_SEARCH_WEIGHTS
    costs = COSTS if settings.svm_c == AUTO else (config.svm_c,)
    rates = AUGMENTATION_RATES if config.augmentation and settings.augmentation == AUTO else ()
    has_validation = (
        settings.calibrate and training.validation_targets.any(axis=1).sum() >= MIN_VALIDATION_DOCUMENTS
    )
    if not (is_affordable and has_validation and len(costs) + len(rates) > 1):
        return None
    with resources.progress.track_stage(_("Choosing the regularisation"), None, _("trials")) as advance:
        config = replace(config, augmentation=0.0) if rates else config
        folds = _Folds(training, config, [None] * len(training.splits))
        cost, best = costs[0], folds.run_trial(costs[0])
        for candidate in costs[1:]:
            advance(1)
            if (trial := folds.run_trial(candidate)).log_loss >= best.log_loss:
                break
            cost, best = candidate, trial
        config, fits, vocabularies = (
            replace(config, svm_c=cost),
            folds.build_results(best),
            [problem.vocabulary for problem in folds.problems],
        )
        for rate, max_clean_cost in rates:
            advance(1)
            del folds  # frees its vectors first
            folds = _Folds(training, replace(config, augmentation=rate), vocabularies)
            changes = (trial := folds.run_trial(cost)).brier_scores - best.brier_scores
            if changes[0] <= max_clean_cost and changes.sum() < 0:
                return replace(config, augmentation=rate), folds.build_results(trial)
    return config, fits


class _Folds:
    """Each split's problem at one augmentation rate. A trial is warm-started from the previous one."""

    def __init__(
        self, training: TrainingSet, config: ResolvedConfig, vocabularies: Sequence[Tfidf | None]
    ) -> None:
        self.training, dataset, validation_set = training, training.dataset, training.validation_set
        self.problems = [
            NgramProblem(split.train, config, vocabulary)
            for split, vocabulary in zip(training.splits, vocabularies, strict=True)
        ]
        self.solvers = [problem.create_solver() for problem in self.problems]
        usable = ~validation_set.is_crop & (
            dataset.targets[validation_set.rows].any(axis=1) | dataset.classes.multi_label
        )
        self.targets, self.is_clean = (
            dataset.targets[validation_set.rows[usable]],
            ~validation_set.is_augmented[usable],
        )
        self.vectors = [
            transform_rows(
                problem.features,
                validation_set.documents,
                np.flatnonzero(usable & (validation_set.folds == fold)),
                dataset.threads,
            )
            for fold, problem in enumerate(self.problems)
        ]

    def run_trial(self, cost: float) -> _Trial:
        """Solve each fold, and score its validation logits after temperature scaling."""
        dataset, targets, is_clean, ones = (
            self.training.dataset,
            self.targets,
            self.is_clean,
            np.ones(len(self.targets), np.float32),
        )

        def solve_fold(fold: int) -> SvmWeights:
            return self.solvers[fold].solve(cost * self.problems[fold].examples.weights, keep_state=True)

        svms = list(thread_map(solve_fold, range(len(self.solvers)), dataset.threads))
        margins = np.vstack(
            [
                compute_scores(vectors, svm.weights) + svm.bias
                for vectors, svm in zip(self.vectors, svms, strict=True)
            ]
        )
        output, priors, multi_label = (
            ScorerOutput.join_heads([ScorerOutput(margins, ones)]),
            self.training.class_statistics.priors,
            dataset.classes.multi_label,
        )
        problem = StackingProblem(
            output.take(is_clean), targets[is_clean], ones[is_clean], priors, multi_label
        )
        logits = fit_combination(problem, knots=TEMPERATURE_KNOTS)[0].apply(output).astype(np.float32)
        log_loss = compute_log_loss(logits, targets, is_clean * ones, multi_label, np.empty_like(logits))
        errors = ((dataset.classes.compute_probabilities(logits) - targets) ** 2).sum(axis=1)
        return _Trial(
            svms,
            log_loss,
            np.array([errors[rows].sum() / max(rows.sum(), 1) for rows in (is_clean, ~is_clean)]),
        )

    def build_results(self, trial: _Trial) -> list[FitResult]:
        return [problem.build_result(svm) for problem, svm in zip(self.problems, trial.svms, strict=True)]
