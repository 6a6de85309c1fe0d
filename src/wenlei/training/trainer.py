"""The one trainer, which the command, the API, `compare`, the label error search and the workbench all call."""

import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from wenlei.config.settings import Settings
from wenlei.io.inputs import TrainingInputs
from wenlei.model.artifact import ModelArtifact
from wenlei.model.class_options import ClassValues
from wenlei.model.persistence import archive
from wenlei.results.operating_points import ThresholdTarget
from wenlei.results.training import format_auto_config
from wenlei.training.auto_config import DataProfile, ResolvedConfig, resolve_config
from wenlei.training.components.registry import NGRAMS, require_libraries, select_linear_components
from wenlei.training.components.spec import FitContext
from wenlei.training.cross_validation import (
    TrainingSet,
    fit_out_of_fold,
    make_training_set,
    score_out_of_fold,
)
from wenlei.training.dataset import Dataset, Resources, build_dataset
from wenlei.training.llm_scores import restrict_scores
from wenlei.training.pipeline import finalize_model, fit_model
from wenlei.training.preparation import RowRoles, prepare_dataset
from wenlei.training.pruning import MEGABYTE, prune_model
from wenlei.training.run_directory import open_run_directory
from wenlei.training.semi_supervised.pseudo_labels import PseudoLabeller
from wenlei.training.semi_supervised.self_training import run_self_training
from wenlei.training.temporal_split import split_by_time
from wenlei.training.threshold_targets import count_required_folds, resolve_targets
from wenlei.training.tuning import require_optuna, tune_model
from wenlei.training.validation import CrossValidation
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _
from wenlei.utils.threads import thread_map

MAX_PARALLEL_FOLDS = 2  # each takes the memory of one training


class Trainer:
    """Trains models on one set of inputs, and owns the preprocessed datasets and their feature caches."""

    def __init__(self, dataset: Dataset, roles: RowRoles, settings: Settings, resources: Resources) -> None:
        self.dataset, self.roles, self.settings, self.resources = dataset, roles, settings, resources
        self._datasets: dict[tuple[str, ...], Dataset] = {settings.user_words: dataset}
        self._threshold_targets: list[ThresholdTarget] = []

    @classmethod
    @contextmanager
    def open(
        cls,
        inputs: TrainingInputs,
        settings: Settings,
        resources: Resources,
        run_dir: str | os.PathLike[str] | None = None,
        resume: bool = False,
    ) -> Iterator["Trainer"]:
        """Validate and preprocess `inputs`, and hold the lock on `run_dir`."""
        if resume and run_dir is None:
            raise InputError(
                _(
                    "{resume} needs the {run_dir} of the run to continue.",
                    resume=Option("resume"),
                    run_dir=Option("run_dir"),
                )
            )
        if resources.device not in ("auto", "cpu"):
            from wenlei.training.components.neural.devices import choose_device

            choose_device(resources.device)  # fails now if the device is absent
        dataset, roles = prepare_dataset(inputs, settings, resources)
        if run_dir is None:
            yield cls(dataset, roles, settings, resources)
            return
        vector_file = resources.vectors and resources.vectors.stat()
        identity = vars(settings) | {
            "data": [dataset.fingerprint, len(roles.labelled), len(inputs.valid or ())],
            "teacher": resources.teacher,
            "encoder": resources.encoder,
            "vectors": vector_file and [vector_file.st_size, vector_file.st_mtime_ns],
        }
        if roles.splits_by_time:
            identity["time_column"] = hashlib.sha256(repr(inputs.corpus.times).encode()).hexdigest()
        with open_run_directory(Path(run_dir), identity, resume) as directory:
            yield cls(dataset, roles, settings, replace(resources, run_directory=directory))

    def derive(self, settings: Settings, labelled_rows: np.ndarray, run_name: str) -> "Trainer":
        """Return a trainer for other `settings` and a subset of the rows, which shares this one's caches."""
        if (key := settings.user_words) not in self._datasets:
            base = self.dataset
            self._datasets[key] = build_dataset(
                base.corpus, base.classes, settings, self.resources, base.visible_rows, base.description_rows
            )
        resources = replace(
            self.resources.with_subdirectory(run_name),
            encoder=self.resources.encoder if settings.has_cascade else None,
        )
        return Trainer(self._datasets[key], replace(self.roles, labelled=labelled_rows), settings, resources)

    def clear_word_vectors(self) -> None:
        for dataset in self._datasets.values():
            dataset.cache.clear_word_vectors()

    def resolve_config(self) -> ResolvedConfig:
        profile = DataProfile.from_examples(self.dataset.get_examples(self.roles.labelled), self.resources)
        return resolve_config(profile._replace(splits_by_time=self.roles.splits_by_time), self.settings)

    def set_threshold_targets(self, precision: ClassValues | None, recall: ClassValues | None) -> None:
        """Make `train` choose class thresholds, and add folds if validation would hold too few positives."""
        self._threshold_targets = targets = resolve_targets(precision, recall, self.dataset.classes)
        if not targets or self.roles.valid is not None or self.roles.splits_by_time:
            return
        config = self.resolve_config()
        fold_count = count_required_folds(targets, self.dataset.get_examples(self.roles.labelled), config)
        if fold_count > config.validation_folds:
            self.settings = replace(self.settings, validation_folds=fold_count)
            self.resources.progress.log(
                _(
                    "Validating in {folds} folds, to hold out enough documents for choosing a threshold.",
                    folds=fold_count,
                )
            )

    def train(
        self,
        tune_seconds: float | None = None,
        max_megabytes: float | None = None,
        start_time: float | None = None,
    ) -> ModelArtifact:
        """`tune_seconds` counts from `start_time`, a `time.monotonic` value, or from when a teacher finishes."""
        if tune_seconds is not None:
            require_optuna()
        training, config = self._split()
        result = run_self_training(training, self.roles.unlabelled, config, self.resources)
        training, config, resources = result.training, result.config, self.resources
        training = replace(training, threshold_targets=self._threshold_targets)
        resources.progress.log(format_auto_config(config.to_dict()))
        start_time = time.monotonic() if resources.teacher or start_time is None else start_time
        deadline = None if tune_seconds is None else start_time + tune_seconds
        if max_megabytes is not None:
            model = self._fit_within_size(training, config, deadline, max_megabytes)
        elif deadline is not None:
            model = tune_model(training, config, resources, deadline)
        else:
            model = fit_model(training, config, resources, result.reusable)
        model.summary.scores = result.scores | model.summary.scores
        model.summary.pseudo_label_outcome, model.summary.unlabelled_count = (
            result.outcome,
            len(self.roles.unlabelled),
        )
        restrict_scores(model.summary, self.settings.model)
        for message in filter(None, (point.warning_message for point in model.summary.operating_points)):
            resources.progress.log(_("Warning: {message}", message=message))
        return model

    def train_quickly(self) -> tuple[ModelArtifact, CrossValidation]:
        """Fit only the linear components, and pseudo-label once after the folds instead of once in each."""
        (training, config), resources, pool = self._split(), self.resources, self.roles.unlabelled
        components, classes = select_linear_components(config), self.dataset.classes
        results = [fit_out_of_fold(component, training, config, resources) for component in components]
        validation = CrossValidation(training, results, self.settings)
        # Without vectors or labels, pseudo-labels would rest on the few texts that contain a class's name.
        if len(pool) >= 2 * len(classes) and (len(self.roles.labelled) or resources.vectors):
            pool_config = config.with_unlabelled(self.dataset.documents.characters.lengths[pool])
            labeller = PseudoLabeller(training, pool, components, config, pool_config, resources)
            examples = labeller.add_pool(
                labeller.predict_pool(training.examples, validation.fit), validation.fit
            )
            training, config = replace(training, examples=examples), pool_config
        return finalize_model(training, results, config, resources), validation

    def cross_validate_ngrams(self) -> CrossValidation | None:
        """Return None if there are too few rows to split. One fit mostly uses one core, so folds run in parallel."""
        (training, config), resources, fits = self._split(), self.resources, []
        if not training.splits:
            return None
        contexts = [
            FitContext(split.train, config, resources.without_progress(), NGRAMS.name)
            for split in training.splits
        ]
        with resources.progress.track_stage(_("Checking labels"), len(contexts), _("passes")) as advance:
            for fit in thread_map(NGRAMS.fit, contexts, min(resources.threads, MAX_PARALLEL_FOLDS)):
                fits.append(fit)
                advance(1)
        return CrossValidation(training, [score_out_of_fold(NGRAMS, fits, training)], self.settings)

    def _split(self) -> tuple[TrainingSet, ResolvedConfig]:
        config = self.resolve_config()
        require_libraries(config)
        rows, temporal = self.roles.labelled, None
        if self.roles.splits_by_time:
            temporal = split_by_time(self.dataset, rows, 1 / config.partition_count, self.resources.progress)
        return make_training_set(self.dataset, rows, self.roles.valid, config, temporal), config

    def _fit_within_size(
        self, training: TrainingSet, config: ResolvedConfig, deadline: float | None, max_megabytes: float
    ) -> ModelArtifact:
        """Prune first, since the size is a hard limit, and tune in the remaining time."""
        start_time = time.monotonic()
        model = fit_model(training, config, self.resources)
        fit_seconds = time.monotonic() - start_time
        model, config = prune_model(model, max_megabytes, training, config, self.resources)
        if deadline is None or deadline - time.monotonic() < 2 * fit_seconds:
            return model
        tuned = tune_model(training, config, self.resources, deadline, keep_size=True)
        tuned.summary.scores = model.summary.scores | tuned.summary.scores
        return tuned if len(archive.pack(tuned)) <= max_megabytes * MEGABYTE else model
