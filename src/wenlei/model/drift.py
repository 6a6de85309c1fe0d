"""Drift detection: comparing a sample of unlabelled texts with a model's drift reference."""

import heapq
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from wenlei.clustering.new_topics import Coverage
from wenlei.clustering.pipeline import cluster_new_topics
from wenlei.corpus.periods import group_by_period
from wenlei.model.artifact import ModelArtifact
from wenlei.model.coverage import build_coverage, build_model_probe, compute_document_metrics
from wenlei.model.drift_reference import DocumentMetrics, DriftReference, compute_statistics
from wenlei.results.clusters import Cluster
from wenlei.results.drift import Drift, DriftStatistics
from wenlei.results.periods import PeriodDrift
from wenlei.results.predictions import Predictions, Status
from wenlei.text.documents import Documents
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _, plural

SAMPLE_SIZE = 2_000
SAMPLE_EDGE_LENGTH = 5_000  # a longer text keeps this many characters at each end
# An alarm needs an increase that is both statistically significant and large enough to matter.
STANDARD_ERRORS, MIN_LOW_CONFIDENCE_INCREASE, MIN_HIGH_OOV_INCREASE = 3, 0.05, 0.1
MAX_LENGTH_RATIO = 3
MAX_EMPTY_SHARE = 0.1  # this share of empty or unreadable rows is an alarm
# A large change shows in a small sample, but a small sample that shows none proves nothing.
MIN_ALARM_SAMPLE_SIZE, MIN_PASS_SAMPLE_SIZE = 20, 50
MIN_CLASS_SHIFT = 0.15  # a smaller change in a class's share is not reported
# OOD text is always misclassified, and a third to a half of it falls below the OOD threshold. Beyond the cap,
# low OOD scores more likely reflect a new source's style, which the confidence already accounts for.
DROP_PER_OOD_SHARE, MAX_OOD_DROP = 2, 0.1
# The width that each effect adds to the accuracy range.
RANGE_PER_DROP, RANGE_PER_OOD_SHARE = 0.5, 1.0
# Beyond these changes, confidence no longer tracks accuracy, so there is no estimate.
MAX_ESTIMATED_DROP, MAX_ESTIMATED_CLASS_SHIFT = 0.2, 0.25


class ReservoirSample:
    """A uniform, seeded sample of any number of texts, in constant memory. Blank texts are only counted."""

    def __init__(self) -> None:
        self.row_count = 0
        self.document_count = 0  # of non-blank texts
        self._heap: list[tuple[float, str, int, Any]] = []  # random priority, text, original length, time
        self._random = np.random.default_rng(0)

    def add(self, texts: list[str], times: Sequence[Any] = ()) -> None:
        """An unreadable row is passed as an empty string. `times` is empty, or has a value for each text."""
        self.row_count += len(texts)
        indices = [index for index, text in enumerate(texts) if text and not text.isspace()]
        texts = list(map(texts.__getitem__, indices))
        self.document_count += len(texts)
        priorities = self._random.random(len(texts))
        min_priority = self._heap[0][0] if len(self._heap) == SAMPLE_SIZE else 0
        for row in np.flatnonzero(priorities > min_priority).tolist():
            text, edge = texts[row], SAMPLE_EDGE_LENGTH
            truncated = text if len(text) <= 2 * edge else text[:edge] + text[-edge:]
            push = heapq.heappush if len(self._heap) < SAMPLE_SIZE else heapq.heappushpop
            push(
                self._heap,
                (float(priorities[row]), truncated, len(text), times[indices[row]] if times else None),
            )

    @property
    def has_many_blank_rows(self) -> bool:
        return _is_empty_share_high(self.row_count - self.document_count, self.row_count)

    @property
    def texts(self) -> list[str]:
        return [text for _priority, text, _length, _time in self._heap]

    @property
    def lengths(self) -> np.ndarray:
        return np.array([length for _priority, _text, length, _time in self._heap])

    @property
    def times(self) -> list[Any]:
        return [time for _priority, _text, _length, time in self._heap]

    def replace_times(self, times: Sequence[Any]) -> None:
        """Replace unparsed `times`, in the same order. An empty sequence removes them."""
        self._heap = [(*entry[:3], times[index] if times else None) for index, entry in enumerate(self._heap)]


def require_drift_reference(model: ModelArtifact) -> DriftReference:
    if model.drift_reference is None:
        raise InputError(
            _(
                "This model keeps no record of its validation to compare with: it has an older format, or was "
                "trained with too few labels to validate. Retrain it with this wenlei, on labelled data."
            )
        )
    return model.drift_reference


def detect_drift(
    model: ModelArtifact,
    sample: ReservoirSample,
    documents: Documents,
    predictions: Predictions,
    threads: int,
) -> Drift:
    """`documents` and `predictions` correspond to `sample.texts`."""
    reference = require_drift_reference(model)
    expected = reference.statistics
    # A text of only markup or invisible characters is empty too. The sample gives their share.
    emptied_count = int((predictions.statuses == Status.EMPTY).sum())
    empty_count = sample.row_count - sample.document_count
    empty_count += round(emptied_count * sample.document_count / max(len(predictions), 1))
    causes = ["empty_rows"] if _is_empty_share_high(empty_count, sample.row_count) else []
    observed, new_topics = None, []
    if len(documents):
        metrics = compute_document_metrics(model, documents, predictions, sample.lengths)
        observed = compute_statistics(
            metrics, reference.low_confidence_threshold, reference.high_oov_threshold
        )
        if observed.documents >= MIN_ALARM_SAMPLE_SIZE:
            causes += _find_causes(expected, observed)
            # Texts of another length have abnormal confidences whatever their topic.
            new_topics = [] if "length" in causes else _find_new_topics(model, sample.texts, metrics, threads)
            causes += ["new_topic"] if new_topics else []
    if not causes:
        _validate_sample_size(sample)
    shifts = _find_class_shifts(expected, observed) if observed else {}
    estimate = _estimate_accuracy(reference, observed, causes, shifts) if observed else None
    accuracy = None if model.classes.scale_kind == "continuous" else reference.accuracy
    estimate = None if accuracy is None else estimate
    return Drift(
        documents=sample.document_count,
        rows=sample.row_count,
        empty_rows=empty_count,
        classes=model.labels,
        reference=expected,
        observed=observed,
        causes=causes,
        shifted_classes=[model.labels[index] for index in shifts],
        validation_accuracy=accuracy,
        estimated_accuracy=estimate[0] if estimate else None,
        accuracy_range=estimate[1] if estimate else None,
        new_topics=new_topics,
    )


def detect_period_drift(
    model: ModelArtifact, sample: ReservoirSample, documents: Documents, predictions: Predictions
) -> list[PeriodDrift]:
    """Repeat the comparison with the drift reference for each period of `sample.times`."""
    reference, texts, periods = require_drift_reference(model), sample.texts, []
    expected = reference.statistics
    for period, rows in group_by_period(sample.times).items():
        metrics = compute_document_metrics(
            model, documents.take(np.array(rows)), predictions.take(rows), sample.lengths[rows]
        )
        observed = compute_statistics(
            metrics, reference.low_confidence_threshold, reference.high_oov_threshold
        )
        causes = _find_causes(expected, observed) if len(rows) >= MIN_ALARM_SAMPLE_SIZE else []
        drifted, estimate = None, None
        if causes or len({texts[row] for row in rows}) >= MIN_PASS_SAMPLE_SIZE:
            drifted = bool(causes)
            estimate = _estimate_accuracy(reference, observed, causes, _find_class_shifts(expected, observed))
        periods.append(
            PeriodDrift(
                period,
                len(rows),
                drifted,
                causes,
                observed.confidence,
                observed.low_confidence_share,
                observed.high_oov_share,
                observed.median_length,
                estimate[0] if estimate and model.classes.scale_kind != "continuous" else None,
            )
        )
    return periods


def _is_empty_share_high(empty_count: int, row_count: int) -> bool:
    return row_count >= MIN_ALARM_SAMPLE_SIZE and empty_count / row_count >= MAX_EMPTY_SHARE


def _validate_sample_size(sample: ReservoirSample) -> None:
    if not sample.document_count:
        raise InputError(_("The data holds no text to check. Check its text column."))
    if (distinct_count := len(set(sample.texts))) < MIN_PASS_SAMPLE_SIZE:
        raise InputError(
            plural(
                "Too few texts to check for drift: the data has {count:,} distinct text, and {minimum} are needed.",
                "Too few texts to check for drift: the data has {count:,} distinct texts, and {minimum} are needed.",
                distinct_count,
                minimum=MIN_PASS_SAMPLE_SIZE,
            )
        )


def _find_new_topics(
    model: ModelArtifact, texts: list[str], metrics: DocumentMetrics, threads: int
) -> list[Cluster]:
    coverage = build_coverage(metrics, require_drift_reference(model))
    probe = build_model_probe(model, lambda rows: Coverage(*(values[rows] for values in coverage)))
    return cluster_new_topics(texts, probe, model.preprocessor, threads=threads).clusters


def _find_causes(expected: DriftStatistics, observed: DriftStatistics) -> list[str]:
    """A change in class shares is not a cause: a feed of only sport is classified as well as any other."""

    def has_increased(before: float, after: float, min_increase: float) -> bool:
        return after - before > max(
            min_increase, STANDARD_ERRORS * _compute_standard_error(before, expected, observed)
        )

    shorter, longer = sorted((expected.median_length, observed.median_length))
    tests = {
        "length": longer > MAX_LENGTH_RATIO * shorter,
        "confidence": has_increased(
            expected.low_confidence_share, observed.low_confidence_share, MIN_LOW_CONFIDENCE_INCREASE
        ),
        "unknown_text": has_increased(
            expected.high_oov_share, observed.high_oov_share, MIN_HIGH_OOV_INCREASE
        ),
    }
    return [cause for cause, failed in tests.items() if failed]


def _find_class_shifts(expected: DriftStatistics, observed: DriftStatistics) -> dict[int, float]:
    """Return each large, significant change in a class's share, by class index, the largest first."""
    shifts = {
        index: after - before
        for index, (before, after) in enumerate(
            zip(expected.class_shares, observed.class_shares, strict=True)
        )
        if abs(after - before)
        > max(MIN_CLASS_SHIFT, STANDARD_ERRORS * _compute_standard_error(before, expected, observed))
    }
    return dict(sorted(shifts.items(), key=lambda item: -abs(item[1])))


def _estimate_accuracy(
    reference: DriftReference, observed: DriftStatistics, causes: list[str], class_shifts: dict[int, float]
) -> tuple[float, tuple[float, float]] | None:
    """Return the validation accuracy less the drop in mean confidence, and a range; or None if that is unreliable.

    Confidence is calibrated only for texts of the validation data's length and vocabulary. Without labels, a feed of
    one class also looks the same as a feed that is confidently misclassified as that class.
    """
    expected = reference.statistics
    moved_share = sum(shift for shift in class_shifts.values() if shift > 0)
    if set(causes) - {"confidence", "new_topic"} or moved_share > MAX_ESTIMATED_CLASS_SHIFT:
        return None
    drop, ood_increase = expected.confidence - observed.confidence, 0.0
    if causes:
        drop, ood_increase = max(drop, 0), max(observed.ood_share - expected.ood_share, 0)
    drop += min(DROP_PER_OOD_SHARE * ood_increase, MAX_OOD_DROP)
    if abs(drop) > MAX_ESTIMATED_DROP:
        return None
    estimate = min(max(reference.accuracy - drop, 0.0), 1.0)
    margin = 2 * _compute_standard_error(estimate, expected, observed) + RANGE_PER_DROP * abs(drop)
    return estimate, (
        max(estimate - margin - RANGE_PER_OOD_SHARE * ood_increase, 0.0),
        min(estimate + margin, 1.0),
    )


def _compute_standard_error(share: float, expected: DriftStatistics, observed: DriftStatistics) -> float:
    """Return the standard error of a difference of two shares, smoothed so that it is never 0."""
    count = min(expected.documents, observed.documents)
    share = (share * count + 1) / (count + 2)
    return math.sqrt(share * (1 - share) * (1 / expected.documents + 1 / observed.documents))
