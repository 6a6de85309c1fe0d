"""Prometheus metrics for `/metrics`."""

from functools import cache
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector

from wenlei.results.prediction_counts import PredictionCounts

_LATENCY_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        shared: dict[str, Any] = {"namespace": "wenlei", "registry": self.registry}
        self._documents = Counter("documents", "Documents classified.", **shared)
        self._abstentions = Counter("abstentions", "Documents given no label.", **shared)
        label_counter = Counter(
            "answers", "Labels given, by band of confidence.", ["label", "confidence"], **shared
        )
        self._get_label_counter = cache(label_counter.labels)
        self.batches = Counter("batches", "Calls to the model that short requests shared.", **shared)
        self.reloads = Counter("model_swaps", "Changes of the model file.", ["outcome"], **shared)
        for outcome in ("done", "failed"):  # Prometheus detects no increase in a series that starts at 1.
            self.reloads.labels(outcome)
        self.queue = Gauge("queued_requests", "Requests admitted and not yet answered.", **shared)
        self.model = Info("model", "The model being served.", **shared)
        latency = Histogram(
            "request_seconds", "Time to answer.", ["route", "status"], buckets=_LATENCY_BUCKETS, **shared
        )
        self.get_latency_histogram = cache(latency.labels)

    def record_predictions(
        self, document_count: int, abstention_count: int, counts: PredictionCounts
    ) -> None:
        self._documents.inc(document_count)
        if abstention_count:
            self._abstentions.inc(abstention_count)
        for key, count in counts.items():
            self._get_label_counter(*key).inc(count)
