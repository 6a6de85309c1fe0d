"""Training several models on the same splits, and testing their differences for significance."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import numpy as np
from scipy.special import stdtr

from wenlei.corpus.checks import compute_overlap
from wenlei.corpus.corpus import Corpus
from wenlei.evaluation.candidates import Candidate, ComparisonPlan, PredictionColumn, select_untrained
from wenlei.evaluation.ordinal import check_value_regressions, convert_to_ordinal
from wenlei.evaluation.regression_check import check_regressions
from wenlei.evaluation.test_set import TestSet
from wenlei.model.classifier import Classifier
from wenlei.model.scoring import evaluate_on_corpus
from wenlei.results.comparison import Comparison
from wenlei.results.evaluation import Evaluation
from wenlei.results.ordinal_evaluation import OrdinalEvaluation
from wenlei.results.training import CurvePoint
from wenlei.training.auto_config import ResolvedConfig
from wenlei.training.components.neural.plan import MIN_STEPS
from wenlei.training.cross_validation import Split, make_folds
from wenlei.training.trainer import Trainer
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _, join_sentences
from wenlei.utils.progress import Progress

DEFAULT_PARTITIONS = 4  # one of which is held out
WARM_UP_TEXTS = 200


class Run(NamedTuple):
    rows: np.ndarray
    evaluation: Evaluation
    classes: list[str]
    docs_per_second: float | None = None
    train_seconds: float = 0.0
    seed: int | None = None
    fold: int | None = None

    @property
    def document_scores(self) -> np.ndarray:
        """Each document's correctness or, on a scale, its negative squared error."""
        result = self.evaluation
        return -(result.errors**2) if isinstance(result, OrdinalEvaluation) else result.correct.astype(float)

    def get_metrics(self) -> dict[str, Any]:
        timings = {"train_seconds": self.train_seconds, "docs_per_second": self.docs_per_second}
        if isinstance(self.evaluation, OrdinalEvaluation):
            return self.evaluation.get_main_metrics() | timings
        return {
            "accuracy": self.evaluation.accuracy,
            "precision": self.evaluation.macro_precision,
            "recall": self.evaluation.macro_recall,
            "macro_f1": self.evaluation.macro_f1,
            "micro_f1": self.evaluation.micro_f1,
            **timings,
        }


@dataclass
class ComparisonRunner:
    plan: ComparisonPlan
    candidates: dict[str, Candidate]
    test_set: TestSet | None
    progress: Progress
    runs: dict[str, list[Run]] = field(default_factory=dict)
    curves: dict[str, list[CurvePoint]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def is_ordinal(self) -> bool:
        """Whether to compare values. One saved ordinal model is enough."""
        saved = (each for each in self.candidates.values() if isinstance(each, Classifier))
        return self.plan.request.values.ordinal or any(model.scale for model in saved)

    def score_saved_candidates(self) -> None:
        """Score saved models and prediction columns, which need one run each."""
        if self.test_set is None:
            return
        corpus = self.test_set.corpus
        for message in corpus.notes:
            self.progress.log(message)
        for message in corpus.warnings:
            self._warn(message)
        rows = np.arange(len(corpus))
        for name, candidate in self.candidates.items():
            if isinstance(candidate, PredictionColumn):
                predictions = self.test_set.read_predictions(candidate.name, self.is_ordinal)
                self.runs[name] = [Run(rows, evaluate_on_corpus(predictions, corpus), predictions.classes)]
            elif isinstance(candidate, Classifier):
                texts = self.test_set.read_texts(candidate)
                self.runs[name] = [_score_model(candidate, texts, corpus, rows, self.is_ordinal)]

    def train_and_score(self, trainer: Trainer, training_corpus: Corpus) -> None:
        from wenlei.training.components.linear import baselines  # noqa: F401 (keeps the import out of the timings)

        if self.test_set and (
            leaked_count := compute_overlap(self.test_set.corpus, training_corpus)["documents"]
        ):
            self._warn(
                _(
                    "{shared:,} of the {total:,} test documents are also in the training data, "
                    "which flatters the scores.",
                    shared=leaked_count,
                    total=len(self.test_set.corpus),
                )
            )
        for seed_offset, fold, split in _iter_splits(trainer, self.plan):
            test_corpus = trainer.dataset.corpus.take(split.validation_rows.tolist())
            run_name = f"seed-{trainer.settings.seed + seed_offset}" + (
                f"-fold-{fold}-of-{self.plan.folds}" if fold else ""
            )
            for name, request in select_untrained(self.candidates).items():
                settings = request.resolve().with_overrides({"seed": request.values.seed + seed_offset})
                self.progress.log(f"{name}, {run_name}:")
                candidate_trainer = trainer.derive(settings, split.train.rows, f"{name}-{run_name}")
                if name not in self.runs:
                    self._check_step_count(name, candidate_trainer.resolve_config())
                model, seconds = _train_timed(candidate_trainer)
                if model.summary.curve:
                    self.curves.setdefault(name, model.summary.curve)
                run = _score_model(
                    model, test_corpus.texts, test_corpus, split.validation_rows, self.is_ordinal
                )
                self.runs.setdefault(name, []).append(
                    run._replace(train_seconds=seconds, seed=settings.seed, fold=fold)
                )
            trainer.clear_word_vectors()

    def build_comparison(self) -> Comparison:
        runs, untrained = (
            {name: self.runs[name] for name in self.candidates},
            select_untrained(self.candidates),
        )
        best_runs = max(
            runs.values(), key=lambda model_runs: np.mean([_get_main_score(run) for run in model_runs])
        )
        metrics = {
            name: _summarize_runs(runs[name], best_runs) | {"saved": name not in untrained} for name in runs
        }
        evaluations, check = {name: runs[name][0].evaluation for name in runs}, None
        if self.plan.fail_if_worse:
            if self.is_ordinal:
                check = check_value_regressions(cast(dict[str, OrdinalEvaluation], evaluations))
            else:
                check = check_regressions(evaluations, {name: runs[name][0].classes for name in runs})
            metrics[check.model]["regressions"] = [regression._asdict() for regression in check.regressions]
        return Comparison(
            metrics, self._describe_method(best_runs), evaluations, self.curves, self.warnings, check
        )

    def _check_step_count(self, name: str, config: ResolvedConfig) -> None:
        steps_per_epoch = math.ceil(len(config.profile.lengths) / config.batch_size)
        if config.network and config.settings.epochs and config.epochs * steps_per_epoch < MIN_STEPS:
            self._warn(
                _(
                    "{name} trains for only about {steps:,} steps on this data, which is too few to learn from. "
                    "For a fair score, pass {option} or more.",
                    name=name,
                    steps=config.epochs * steps_per_epoch,
                    option=Option("epochs", math.ceil(MIN_STEPS / steps_per_epoch)),
                )
            )

    def _warn(self, message: str) -> None:
        self.warnings.append(message)
        self.progress.log(_("Warning: {message}", message=message))

    def _describe_method(self, runs: list[Run]) -> str:
        count, plan = (
            len(np.unique(np.concatenate([run.rows for run in runs[: None if self.plan.folds else 1]]))),
            self.plan,
        )
        if plan.folds:
            data = _("Scored on {folds} folds of {count:,} documents.", folds=plan.folds, count=count)
        elif self.test_set:
            data = _("Scored on {count:,} test documents.", count=count)
        else:
            data = _("Scored on a held-out quarter ({count:,} documents).", count=count)
        has_trained = bool(select_untrained(self.candidates))
        return join_sentences(
            data,
            _("Trained with {seeds} seeds.", seeds=plan.seeds) if has_trained and plan.seeds > 1 else None,
            None if self.is_ordinal else _("Precision, recall and F1 are macro averages."),
            _("Training time leaves out segmenting and word vectors.") if has_trained else None,
        )


def _get_main_score(run: Run) -> float:
    """Return the accuracy, or the negative RMSE."""
    return -run.evaluation.rmse if isinstance(run.evaluation, OrdinalEvaluation) else run.evaluation.accuracy


def _score_model(
    model: Classifier, texts: list[str], corpus: Corpus, rows: np.ndarray, is_ordinal: bool
) -> Run:
    model.predict(texts[:WARM_UP_TEXTS])
    start_time = time.perf_counter()
    predictions = model.predict(texts)
    docs_per_second = len(texts) / (time.perf_counter() - start_time)
    predictions = convert_to_ordinal(predictions) if is_ordinal else predictions
    return Run(rows, evaluate_on_corpus(predictions, corpus), model.labels, docs_per_second)


def _iter_splits(trainer: Trainer, plan: ComparisonPlan) -> Iterator[tuple[int, int | None, Split]]:
    """Yield each seed offset, fold number and split."""
    dataset, roles = trainer.dataset, trainer.roles
    for seed_offset in range(plan.seeds):
        if roles.test is not None:
            splits = [Split(dataset.get_examples(roles.labelled), roles.test)]
        else:
            splits = make_folds(
                dataset, roles.labelled, plan.folds or DEFAULT_PARTITIONS, trainer.settings.seed + seed_offset
            )
        if not splits:
            raise InputError(
                _(
                    "There are too few documents to hold any out for scoring. Add more, or give {option}.",
                    option=Option("test"),
                )
            )
        for fold, split in enumerate(splits if plan.folds else splits[:1], 1):
            yield seed_offset, fold if plan.folds else None, split


def _train_timed(trainer: Trainer) -> tuple[Classifier, float]:
    """The time excludes segmentation and word2vec, which the candidates share."""
    cache = trainer.dataset.cache
    if trainer.resolve_config().network or not trainer.settings.is_ensemble:
        trainer.dataset.segment(trainer.resources.progress)
    start_time = time.perf_counter() - cache.word_vector_seconds
    model = Classifier(trainer.train(), trainer.resources.threads)
    return model, time.perf_counter() - cache.word_vector_seconds - start_time


def _summarize_runs(runs: list[Run], best_runs: list[Run]) -> dict[str, Any]:
    run_metrics = [run.get_metrics() for run in runs]
    summary: dict[str, Any] = {
        name: None if value is None else float(np.mean([metrics[name] for metrics in run_metrics]))
        for name, value in run_metrics[0].items()
    }
    if len(runs) > 1:
        summary["spread"] = float(np.std(list(map(_get_main_score, runs)), ddof=1))
    # A saved model has one run, which is paired with each run of a trained one.
    pairs = [
        (runs[index % len(runs)], best_runs[index % len(best_runs)])
        for index in range(max(len(runs), len(best_runs)))
    ]
    differences = [run.document_scores - best.document_scores for run, best in pairs]
    return summary | {
        "p_value": compute_paired_p_value([run.rows for run, _best in pairs], differences),
        "runs": [
            {"seed": run.seed, "fold": run.fold, "documents": len(run.rows), **metrics}
            for run, metrics in zip(runs, run_metrics, strict=True)
        ],
    }


def compute_paired_p_value(rows: list[np.ndarray], differences: list[np.ndarray]) -> float:
    """Run a two-sided t-test on each run's per-document `differences` in score.

    Both the choice of documents and training are random. A document that several runs scored counts once, and the
    variance between runs is added to the standard error, with Welch's degrees of freedom.
    """
    documents = np.unique(np.concatenate(rows), return_inverse=True)[1]
    by_document = np.bincount(documents, np.concatenate(differences)) / np.bincount(documents)
    by_run = np.array([run.mean() for run in differences])
    samples = [sample for sample in (by_document, by_run) if len(sample) > 1]
    variances = [sample.var(ddof=1) / len(sample) for sample in samples]
    if not sum(variances):
        return float(0.5 ** max(int(np.count_nonzero(by_document)) - 1, 0))  # the sign test
    degrees_of_freedom = sum(variances) ** 2 / sum(
        variance**2 / (len(sample) - 1) for variance, sample in zip(variances, samples, strict=True)
    )
    return float(2 * stdtr(degrees_of_freedom, -abs(by_document.mean()) / np.sqrt(sum(variances))))
