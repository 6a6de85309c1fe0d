"""Stacking out-of-fold logits, and scoring the predictions against the true labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from wenlei.config.settings import Settings
from wenlei.model.calibration import StackedLogits
from wenlei.model.decision_rules import apply_decision_rules
from wenlei.model.drift_reference import DocumentMetrics, DriftReference, build_drift_reference
from wenlei.model.keyword_rules import RuleMatcher
from wenlei.model.ood import compute_ood_scores
from wenlei.model.scorers.base import Scorer
from wenlei.model.scorers.linear import LinearScorer
from wenlei.model.stacker import Stacker
from wenlei.results.evaluation import Evaluation
from wenlei.results.ordinal_evaluation import score_predictions
from wenlei.results.predictions import Predictions, Status
from wenlei.training.calibration.decision_rule import fit_label_thresholds, fit_prior_exponent
from wenlei.training.calibration.ood import MIN_CLASSES, fit_ood_threshold
from wenlei.training.calibration.stacking import StackerFit, add_cascade, fit_first_stage
from wenlei.training.components.spec import FitResult
from wenlei.training.cross_validation import OutOfFoldResult, TrainingSet, score_out_of_fold

MIN_DRIFT_REFERENCE_DOCUMENTS = 20
MIN_SKILL = 0.05  # the fraction of a constant prediction's Brier score that a useful model removes


class CrossValidation:
    """The out-of-fold results of some components, and the stacker that is fitted to them."""

    def __init__(
        self,
        training: TrainingSet,
        results: Sequence[OutOfFoldResult],
        settings: Settings,
        first_stage: StackerFit | None = None,
    ) -> None:
        """`first_stage` is the fit of the same first stage, if there is one already."""
        self.training, self.results, self.settings = training, list(results), settings
        validation_set, dataset = training.validation_set, training.dataset
        has_evidence = np.any([result.output.evidence > 0 for result in results], axis=0)
        # A validation document of a class that training lacks says nothing about calibration.
        has_class = dataset.targets[validation_set.rows].any(axis=1) | dataset.classes.multi_label
        self.row_weights = validation_set.weights * (has_evidence & has_class & settings.calibrate)
        first_results = [result for result in results if not result.component.is_second_stage] or self.results
        self.first_stage = self.fit = first_stage or fit_first_stage(
            training, first_results, self.row_weights
        )
        if len(first_results) < len(results):
            self.fit = add_cascade(self.fit, training, results, self.row_weights)
        self._fit_decision_rule()

    @property
    def stacker(self) -> Stacker:
        return self.fit.stacker

    def replace_stacker(self, **changes: object) -> None:
        self.fit = self.fit._replace(stacker=replace(self.stacker, **changes))  # type: ignore[arg-type]

    def stack(self, rows: np.ndarray | None = None) -> StackedLogits:
        """Stack these `rows` of the validation set; by default, the unperturbed ones."""
        rows = self.training.validation_set.clean_indices if rows is None else rows
        return self.fit.stack([result.output.take(rows) for result in self.results])

    def fold_matrices(self) -> None:
        """Fold matrix scaling into the scorers of the splits, so that validation sees their rounded weights."""
        for index, matrices in enumerate(self.fit.matrices):
            if matrices is not None:
                result = self.results[index]
                fits = [
                    FitResult(cast(LinearScorer, fit.scorer).scale_logits(matrices)) for fit in result.fits
                ]
                self.results[index] = score_out_of_fold(result.component, fits, self.training)
        self.fit = self.fit._replace(matrices=[None] * len(self.fit.matrices))

    def add_ood_threshold(self) -> None:
        classes, validation_set = self.stacker.classes, self.training.validation_set
        # An encoder knows topics that the first stage has barely seen.
        has_encoder = any(result.component.is_pretrained_encoder for result in self.results)
        # On a scale, a mixed review has flat logits too, and is not out of distribution.
        if classes.multi_label or classes.scale or len(classes) < MIN_CLASSES or has_encoder:
            return
        rows = np.flatnonzero((self.row_weights > 0) & ~validation_set.is_augmented)
        scores = compute_ood_scores(*self.stack(rows).first_stage)
        if threshold := fit_ood_threshold(
            scores, validation_set.documents.characters.lengths[rows], validation_set.is_crop[rows]
        ):
            self.replace_stacker(calibrators=[threshold])

    def predict(self, use_keyword_rules: bool = True) -> Predictions:
        """Predict the validation rows by the same path as the saved model."""
        training, stacker, stacked = self.training, self.stacker, self.stack()
        documents, matches = training.validation_documents, {}
        if use_keyword_rules and stacker.classes.rules:
            texts = [training.dataset.corpus.texts[row] for row in training.validation_rows.tolist()]
            matches = RuleMatcher(stacker.classes.rules, documents.preprocessor).match_texts(texts)
        statuses = np.where(stacked.has_evidence, Status.OK, Status.UNKNOWN)
        probabilities = stacker.compute_probabilities(stacked, documents)
        return apply_decision_rules(stacker.classes, stacker.decision_rule, probabilities, statuses, matches)

    def evaluate(self) -> Evaluation:
        label_lists = self.training.dataset.corpus.label_lists
        return score_predictions(
            self.predict(), [label_lists[row] for row in self.training.validation_rows.tolist()]
        )

    def compute_brier_scores(self) -> np.ndarray:
        """Score every clean and perturbed row. Unlike log loss, the Brier score tolerates wrong labels."""
        validation_set = self.training.validation_set
        probabilities = self.stacker.compute_probabilities(
            self.stack(validation_set.documents.rows), validation_set.documents
        )
        return validation_set.weights * (
            (probabilities - self.training.dataset.targets[validation_set.rows]) ** 2
        ).sum(axis=1)

    def find_majority_baseline(self) -> float | None:
        """Return the accuracy of always predicting the most frequent labels, if the model is hardly better."""
        targets, probabilities = self.training.validation_targets, self.predict().probabilities
        if len(targets) < MIN_DRIFT_REFERENCE_DOCUMENTS or self.stacker.classes.scale_kind == "continuous":
            return None
        labels = self.training.dataset.corpus.label_lists
        baseline = max(Counter(labels[row] for row in self.training.validation_rows.tolist()).values()) / len(
            targets
        )
        # A model of a rare class can be useful at the baseline's accuracy, so its probabilities are judged too.
        skill = 1 - ((probabilities - targets) ** 2).sum() / max(
            ((targets.mean(axis=0) - targets) ** 2).sum(), 1e-9
        )
        tolerance = max(2 * np.sqrt(baseline * (1 - baseline) / len(targets)), MIN_SKILL * (1 - baseline))
        return baseline if skill < MIN_SKILL and self.evaluate().accuracy < baseline + tolerance else None

    def build_drift_reference(self) -> DriftReference | None:
        training, dataset = self.training, self.training.dataset
        if len(training.validation_rows) < MIN_DRIFT_REFERENCE_DOCUMENTS:
            return None
        oov_rates = [
            fit.scorer.compute_oov_rates(chunk) if isinstance(fit.scorer, Scorer) else np.zeros(len(chunk))
            for fit, split in zip(self.results[0].fits, training.splits, strict=True)
            for chunk in dataset.documents.iter_chunks(split.validation_rows)
        ]
        metrics = DocumentMetrics(
            self.predict(),
            np.array([len(dataset.corpus.texts[row]) for row in training.validation_rows.tolist()]),
            np.concatenate(oov_rates),
            self.stacker.compute_ood_ratios(self.stack(), training.validation_documents),
            self.stacker.decision_rule.at_least_one,
        )
        return build_drift_reference(metrics, self.evaluate().accuracy)

    def _fit_decision_rule(self) -> None:
        rows, stacker = self.row_weights[self.training.validation_set.clean_indices] > 0, self.stacker
        if stacker.classes.multi_label or (self.settings.balance_classes and not stacker.classes.scale):
            probabilities = stacker.compute_probabilities(self.stack(), self.training.validation_documents)
            fit_rule = fit_label_thresholds if stacker.classes.multi_label else fit_prior_exponent
            self.replace_stacker(
                decision_rule=fit_rule(
                    stacker.decision_rule, probabilities[rows], self.training.validation_targets[rows] > 0.5
                )
            )


def is_significant_improvement(losses: np.ndarray, new_losses: np.ndarray, standard_errors: float) -> bool:
    gains = losses - new_losses
    return len(gains) > 1 and bool(gains.mean() > standard_errors * gains.std() / np.sqrt(len(gains)))
