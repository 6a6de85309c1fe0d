"""Classification metrics. An abstention counts as an error."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from wenlei.results.hierarchy import LabelHierarchy
from wenlei.results.periods import PeriodScores, build_period_score_table
from wenlei.results.precision_recall import (
    PrecisionRecall,
    build_threshold_overview,
    compute_precision_recall,
)
from wenlei.results.predictions import Predictions
from wenlei.results.table import Table
from wenlei.utils.i18n import Option, _

CALIBRATION_BINS = 15
TARGET_ACCURACIES = (0.9, 0.95, 0.98, 0.99)
MAX_MATRIX_CLASSES = 20  # Beyond this, the most frequent confusions are listed instead.
# A class is weak if its F1 is below macro-F1 by (1 - macro-F1) / 2, clipped to these bounds.
MIN_WEAK_GAP, MAX_WEAK_GAP = 0.02, 0.05
NO_LABEL = "(no label)"


class ClassScores(NamedTuple):
    precision: float
    recall: float
    f1: float
    support: int


class LevelScores(NamedTuple):
    """Scores at one level of the hierarchy, on documents with a true or predicted label that deep."""

    level: int
    classes: int
    documents: int
    accuracy: float
    macro_f1: float
    micro_f1: float


class ClassRows(NamedTuple):
    """The indices of the documents that have a class as a true label, and as a predicted one."""

    true: np.ndarray
    predicted: np.ndarray


class ReliabilityBin(NamedTuple):
    confidence: float
    accuracy: float
    documents: int


class CoveragePoint(NamedTuple):
    min_confidence: float
    coverage: float
    accuracy: float


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Metrics on labelled documents. Abstentions count as errors.

    Attributes:
        documents: The number of documents.
        accuracy: The fraction correct; for a multi-label model, the exact match ratio.
        macro_precision: The mean precision over the classes that are true or predicted at least once.
        macro_recall: Their mean recall.
        macro_f1: Their mean F1.
        micro_f1: The F1 of the counts summed over classes.
        ece: The expected calibration error, over 15 confidence bins.
        log_loss: The mean negative log-likelihood of the true labels.
        abstentions: The number of documents with no predicted label.
        unknown_labels: True labels that are not classes of the model.
        per_class: Precision, recall, F1 and support, by class.
        confusion: Counts by true label, then predicted label. Empty for a multi-label model.
        reliability: The mean confidence, accuracy and size of each non-empty confidence bin.
        coverage: The coverage and accuracy at selected values of `min_confidence`.
        correct: A boolean mask of the correctly classified documents.
        class_rows: The true and predicted document indices, by class.
        predictions: The predictions that were scored.
        levels: Scores by hierarchy level. Empty if no class has a parent.
        periods: Scores by period. Empty if the documents have no times.
    """

    documents: int
    accuracy: float
    macro_precision: float
    macro_recall: float
    macro_f1: float
    micro_f1: float
    ece: float
    log_loss: float
    abstentions: int
    unknown_labels: list[str]
    per_class: dict[str, ClassScores]
    confusion: dict[str, dict[str, int]]
    reliability: list[ReliabilityBin]
    coverage: list[CoveragePoint]
    correct: np.ndarray
    class_rows: dict[str, ClassRows]
    predictions: Predictions
    levels: list[LevelScores] = field(default_factory=list)
    periods: list[PeriodScores] = field(default_factory=list)

    @cached_property
    def precision_recall(self) -> dict[str, PrecisionRecall]:
        """The precision-recall curve, average precision and threshold table of each class that has positives."""
        return {
            label: compute_precision_recall(self.predictions, column, rows.true)
            for column, label in enumerate(self.predictions.classes)
            if (rows := self.class_rows.get(label)) and len(rows.true)
        }

    def to_dict(self) -> dict[str, Any]:
        """Return every attribute but `correct`, `class_rows` and `predictions`, as JSON-compatible values."""
        omitted = ("correct", "class_rows", "predictions", "precision_recall")
        fields = {key: value for key, value in vars(self).items() if key not in omitted}
        return fields | {
            "precision_recall": {label: scores.to_dict() for label, scores in self.precision_recall.items()},
            "per_class": {label: scores._asdict() for label, scores in self.per_class.items()},
            "reliability": [row._asdict() for row in self.reliability],
            "coverage": [row._asdict() for row in self.coverage],
            "levels": [row._asdict() for row in self.levels],
            "periods": [row._asdict() for row in self.periods],
        }

    def get_main_metrics(self) -> dict[str, float]:
        return {"accuracy": self.accuracy, "macro_f1": self.macro_f1, "micro_f1": self.micro_f1}

    @property
    def summary_message(self) -> str:
        return _(
            "{documents:,} documents: accuracy {accuracy:.2%}, macro-F1 {macro_f1:.2%}, "
            "micro-F1 {micro_f1:.2%}, calibration error {ece:.3f}",
            documents=self.documents,
            ece=self.ece,
            **self.get_main_metrics(),
        )

    def is_weak(self, scores: ClassScores) -> bool:
        gap = min(max((1 - self.macro_f1) / 2, MIN_WEAK_GAP), MAX_WEAK_GAP)
        return scores.f1 < max(0.5, self.macro_f1 - gap)

    def build_class_table(self) -> Table:
        macro = ClassScores(self.macro_precision, self.macro_recall, self.macro_f1, self.documents)
        rows = [
            [label, *(f"{score:.2%}" for score in scores[:3]), f"{scores.support:,}"]
            for label, scores in [*self.per_class.items(), (_("macro average"), macro)]
        ]
        weak = frozenset(row for row, scores in enumerate(self.per_class.values()) if self.is_weak(scores))
        return Table(
            [_("class"), _("precision"), _("recall"), "F1", _("documents")],
            rows,
            footer_row_count=1,
            weak_rows=weak,
        )

    def build_level_table(self) -> Table:
        rows = [
            [*(f"{count:,}" for count in row[:3]), *(f"{score:.2%}" for score in row[3:])]
            for row in self.levels
        ]
        return Table(
            [_("level"), _("classes"), _("documents"), _("accuracy"), _("macro-F1"), _("micro-F1")], rows
        )

    def build_period_table(self) -> Table:
        return build_period_score_table(self.periods)

    @property
    def fits_matrix(self) -> bool:
        return len(self.confusion) <= MAX_MATRIX_CLASSES

    def build_matrix_table(self) -> Table:
        columns = [*self.confusion, *([NO_LABEL] if self.abstentions else [])]
        rows = [
            [true, *(str(row.get(predicted, 0)) for predicted in columns)]
            for true, row in self.confusion.items()
        ]
        return Table([_("true \\ predicted"), *map(_translate_label, columns)], rows)

    def build_confusion_table(self) -> Table:
        if self.fits_matrix:
            return self.build_matrix_table()
        cells = [
            (count, true, predicted)
            for true, row in self.confusion.items()
            for predicted, count in row.items()
        ]
        most_frequent = sorted((cell for cell in cells if cell[0] and cell[1] != cell[2]), reverse=True)
        rows = [
            [true, _translate_label(predicted), str(count)]
            for count, true, predicted in most_frequent[:MAX_MATRIX_CLASSES]
        ]
        return Table([_("true"), _("predicted"), _("documents")], rows, text_column_count=2)

    def build_coverage_table(self) -> Table:
        rows = [
            [f"{threshold:g}", f"{accuracy:.2%}", f"{share:.1%}", f"{1 - share:.1%}"]
            for threshold, share, accuracy in self.coverage
        ]
        option = _("{option}", option=Option("min_confidence"))
        return Table([option, _("accuracy"), _("labelled"), _("left to check")], rows)

    def build_threshold_table(self) -> Table:
        return build_threshold_overview(self.precision_recall)

    def to_tables(self) -> list[Table]:
        tables = [
            self.build_period_table(),
            self.build_level_table(),
            self.build_class_table(),
            self.build_confusion_table(),
            self.build_threshold_table(),
            self.build_coverage_table(),
        ]
        return [table for table in tables if table.rows]

    def __repr__(self) -> str:
        return f"Evaluation({self.summary_message})"

    def _repr_html_(self) -> str:
        return f"<p>{self.summary_message}</p>" + "".join(table._repr_html_() for table in self.to_tables())


def _translate_label(label: str) -> str:
    return _("(no label)") if label == NO_LABEL else label


def evaluate_predictions(predictions: Predictions, true_labels: Sequence[Sequence[str]]) -> Evaluation:
    """Score `predictions`. A true label that the model lacks counts as an error."""
    class_count = len(predictions.classes)
    unknown = sorted({label for labels in true_labels for label in labels}.difference(predictions.classes))
    classes = [*predictions.classes, *unknown]
    true = build_label_mask(true_labels, classes)
    predicted = np.zeros_like(true)
    if predictions.multi_label:
        predicted[:, :class_count] = predictions.selected
    else:
        predicted[np.arange(len(predicted)), predictions.selected] = True
    predicted &= predictions.labelled_mask[:, None]
    correct = (predicted == true).all(axis=1)

    true_positives, support, predicted_counts = (true & predicted).sum(0), true.sum(0), predicted.sum(0)
    present = np.flatnonzero(support + predicted_counts)
    scores = [
        true_positives / np.maximum(predicted_counts, 1),
        true_positives / np.maximum(support, 1),
        2 * true_positives / np.maximum(support + predicted_counts, 1),
    ]
    precision, recall, f1 = (float(score[present].sum() / max(len(present), 1)) for score in scores)

    probabilities, known_true = predictions.probabilities, true[:, :class_count]
    if predictions.multi_label:
        likelihoods = np.where(known_true, probabilities, 1 - probabilities)
        rows, columns = np.nonzero(predicted)
        reliability = _compute_reliability_bins(probabilities[rows, columns], true[rows, columns])
    else:
        likelihoods = probabilities.sum(axis=1, where=known_true)
        reliability = _compute_reliability_bins(predictions.confidences, correct)
    weights = np.array([row.documents for row in reliability])
    gaps = np.array([abs(row.confidence - row.accuracy) for row in reliability])

    return Evaluation(
        documents=len(true_labels),
        accuracy=float(correct.mean()),
        macro_precision=precision,
        macro_recall=recall,
        macro_f1=f1,
        micro_f1=float(2 * true_positives.sum() / max(support.sum() + predicted_counts.sum(), 1)),
        ece=float(gaps @ weights / max(weights.sum(), 1)),
        log_loss=float(-np.log(np.maximum(likelihoods, 1e-15)).mean()),
        abstentions=int((~predictions.labelled_mask).sum()),
        unknown_labels=unknown,
        per_class={
            classes[c]: ClassScores._make([*(float(s[c]) for s in scores), int(support[c])]) for c in present
        },
        confusion={}
        if predictions.multi_label
        else _compute_confusion_matrix(true_labels, predictions, [classes[c] for c in present]),
        reliability=reliability,
        coverage=_compute_coverage_curve(
            predictions.confidences[predictions.labelled_mask],
            correct[predictions.labelled_mask],
            len(true_labels),
        ),
        correct=correct,
        predictions=predictions,
        class_rows={
            classes[c]: ClassRows(np.flatnonzero(true[:, c]), np.flatnonzero(predicted[:, c]))
            for c in present
        },
        levels=_compute_level_scores(predictions.hierarchy, classes, true, predicted)
        if predictions.hierarchy
        else [],
    )


def _compute_level_scores(
    hierarchy: LabelHierarchy, classes: list[str], true: np.ndarray, predicted: np.ndarray
) -> list[LevelScores]:
    """A label outside `hierarchy` counts as an error at level 1."""
    unknown = [name for name in classes if name not in hierarchy.columns]
    columns = hierarchy.columns | {name: len(hierarchy.nodes) + index for index, name in enumerate(unknown)}
    masks = np.zeros((2, len(true), len(columns)), bool)
    for mask, class_mask in zip(masks, (true, predicted), strict=True):
        mask[:, [columns[name] for name in classes]] = class_mask
        mask[:, : len(hierarchy.nodes)] = hierarchy.aggregate_subtrees(
            mask[:, : len(hierarchy.nodes)], np.logical_or
        )
    depths, levels = np.append(hierarchy.depths, [1] * len(unknown)), []
    for depth in range(1, int(depths.max()) + 1):
        level_masks = masks[:, :, depths == depth]
        true, predicted = level_masks[:, level_masks.any(axis=(0, 2)) | (depth == 1)]
        true_positives, sizes = 2 * (true & predicted).sum(0), true.sum(0) + predicted.sum(0)
        if sizes.any():
            accuracy, macro_f1 = (
                (true == predicted).all(axis=1).mean(),
                (true_positives[sizes > 0] / sizes[sizes > 0]).mean(),
            )
            scores = map(float, (accuracy, macro_f1, true_positives.sum() / sizes.sum()))
            levels.append(LevelScores(depth, len(sizes), len(true), *scores))
    return levels


def build_label_mask(label_lists: Sequence[Collection[str]], classes: list[str]) -> np.ndarray:
    column = {label: index for index, label in enumerate(classes)}
    mask = np.zeros((len(label_lists), len(classes)), bool)
    rows = np.repeat(np.arange(len(mask)), list(map(len, label_lists)))
    mask[rows, [column[label] for labels in label_lists for label in labels]] = True
    return mask


def _compute_confusion_matrix(
    true_labels: Sequence[Sequence[str]], predictions: Predictions, classes: list[str]
) -> dict[str, dict[str, int]]:
    confusion = {true: dict.fromkeys(classes, 0) for true in classes}
    for labels, predicted in zip(true_labels, predictions.labels, strict=True):
        row, column = confusion[labels[0]], NO_LABEL if predicted is None else predicted
        row[column] = row.get(column, 0) + 1
    return confusion


def _compute_reliability_bins(confidences: np.ndarray, correct: np.ndarray) -> list[ReliabilityBin]:
    bins = np.clip(np.ceil(confidences * CALIBRATION_BINS) - 1, 0, CALIBRATION_BINS - 1)
    bin_masks = [bins == number for number in np.unique(bins)]
    return [
        ReliabilityBin(float(confidences[m].mean()), float(correct[m].mean()), int(m.sum()))
        for m in bin_masks
    ]


def _compute_coverage_curve(
    confidences: np.ndarray, correct: np.ndarray, document_count: int
) -> list[CoveragePoint]:
    """Find the lowest `min_confidence`, in steps of 0.001, that reaches each of `TARGET_ACCURACIES`."""
    steps = np.searchsorted(np.arange(1, 1000) / 1000, confidences, side="right")
    accepted_counts, correct_counts = (
        np.bincount(steps, weights, 1000)[::-1].cumsum()[::-1] for weights in (None, correct)
    )
    accuracy = correct_counts / np.maximum(accepted_counts, 1)
    selected_steps = {int(np.argmax(accuracy >= target)) for target in (0, *TARGET_ACCURACIES)}
    return [
        CoveragePoint(step / 1000, float(accepted_counts[step] / document_count), float(accuracy[step]))
        for step in sorted(selected_steps)
    ]
