"""The result of comparing unlabelled data with a model's validation data."""

from dataclasses import dataclass, field
from html import escape
from typing import Any

from wenlei.results.clusters import Cluster, build_cluster_table
from wenlei.results.periods import PeriodDrift, build_period_drift_table, format_period
from wenlei.results.table import Table
from wenlei.utils.i18n import _, join_sentences
from wenlei.utils.terminal import sanitise_text

MAX_DISPLAYED_CLASSES, MAX_SUMMARY_CLASSES = 20, 3
_JSON_KEYS = {
    "mean_oov_rate": "unknown_share",
    "low_confidence_share": "unsure",
    "high_oov_share": "unfamiliar",
    "ood_share": "weak_matches",
}


@dataclass
class DriftStatistics:
    """Aggregate statistics of a model's predictions on a dataset.

    Attributes:
        documents: The sample size.
        class_shares: The fraction predicted as each class.
        confidence: The mean confidence.
        median_length: The median text length, in characters.
        mean_oov_rate: The mean fraction of a text's terms that are out of vocabulary (OOV).
        low_confidence_share: The fraction below the drift reference's confidence threshold.
        high_oov_share: The fraction above its OOV rate threshold.
        ood_share: The fraction below the out-of-distribution threshold.
    """

    documents: int
    class_shares: list[float]
    confidence: float
    median_length: float
    mean_oov_rate: float
    low_confidence_share: float
    high_oov_share: float
    ood_share: float


@dataclass(frozen=True, repr=False)
class Drift:
    """A drift check, with an estimate of the accuracy on the new data.

    Attributes:
        documents: The number of non-blank texts.
        rows: The number of input rows.
        empty_rows: How many of them are empty or unreadable.
        classes: The class names, in the order of `class_shares`.
        reference: Statistics of the validation data.
        observed: Statistics of a sample of the new data, or None if every row is blank.
        causes: Which of "empty_rows", "length", "confidence", "unknown_text" and "new_topic" apply.
        shifted_classes: The classes whose share changed greatly, the largest change first.
        validation_accuracy: The accuracy on the validation data, or None on a continuous scale.
        estimated_accuracy: The estimate for the new data, or None where none would be reliable.
        accuracy_range: Its lower and upper bounds, or None.
        periods: The same check for each period. Empty if the documents have no times.
        new_words: Frequent unknown words, each with the fraction of documents that contain it.
        recurring_lines: Likewise, sentences, openings and endings that many texts share.
        new_topics: Groups of similar texts that the model does not cover. Sizes and rows refer to the sample.
    """

    documents: int
    rows: int
    empty_rows: int
    classes: list[str]
    reference: DriftStatistics
    observed: DriftStatistics | None
    causes: list[str]
    shifted_classes: list[str]
    validation_accuracy: float | None
    estimated_accuracy: float | None
    accuracy_range: tuple[float, float] | None
    new_words: dict[str, float] = field(default_factory=dict)
    recurring_lines: dict[str, float] = field(default_factory=dict)
    new_topics: list[Cluster] = field(default_factory=list)
    periods: list[PeriodDrift] = field(default_factory=list)

    @property
    def drifted(self) -> bool:
        """Whether `causes` is non-empty."""
        return bool(self.causes)

    @property
    def status_message(self) -> str:
        if self.drifted:
            return _("Drift: do not trust the model on this data.")
        return _("No drift was found.")

    @property
    def cause_messages(self) -> list[str]:
        observed, reference = self.observed, self.reference
        empty_message = _(
            "{count:,} of {total:,} rows ({share:.0%}) are empty or unreadable. Check the source and its text column.",
            count=self.empty_rows,
            total=self.rows,
            share=self.empty_rows / self.rows,
        )
        if observed is None:
            return [empty_message]
        messages = {
            "empty_rows": empty_message,
            "length": _(
                "A typical text has {observed:,.0f} characters, against {reference:,.0f} in validation.",
                observed=observed.median_length,
                reference=reference.median_length,
            ),
            "confidence": _(
                "{observed:.0%} of the answers are unsure, against {reference:.0%} in validation.",
                observed=observed.low_confidence_share,
                reference=reference.low_confidence_share,
            ),
            "unknown_text": _(
                "{observed:.0%} of the texts are in unfamiliar words, against {reference:.0%} in validation.",
                observed=observed.high_oov_share,
                reference=reference.high_oov_share,
            ),
            "new_topic": _(
                "{share:.1%} of the texts form groups that the model does not cover: {names}.",
                share=sum(topic.size for topic in self.new_topics) / observed.documents,
                names=[topic.name for topic in self.new_topics[:MAX_SUMMARY_CLASSES]],
            ),
        }
        return [messages[cause] for cause in self.causes]

    @property
    def class_shift_messages(self) -> list[str]:
        shares = self._get_class_shares()
        return [
            _(
                "The class {label} went from {reference:.0%} of the predictions in validation to {observed:.0%}.",
                label=sanitise_text(label),
                reference=shares[label][0],
                observed=shares[label][1],
            )
            for label in self.shifted_classes[:MAX_SUMMARY_CLASSES]
        ]

    @property
    def accuracy_message(self) -> str:
        if self.validation_accuracy is None:
            return ""
        if self.accuracy_range is None:
            return _(
                "The accuracy cannot be estimated, as this data differs too much from the validation data."
            )
        low, high = self.accuracy_range
        return _(
            "The estimated accuracy is {estimate:.0%} ({low:.0%} to {high:.0%}); validation had {reference:.0%}.",
            estimate=self.estimated_accuracy,
            low=low,
            high=high,
            reference=self.validation_accuracy,
        )

    @property
    def period_message(self) -> str:
        names = [format_period(row.period) for row in self.periods if row.drifted]
        return _("Taken alone, these periods have drifted: {periods}.", periods=names) if names else ""

    @property
    def summary_message(self) -> str:
        return join_sentences(
            self.status_message,
            *self.cause_messages,
            self.period_message,
            *self.class_shift_messages,
            self.accuracy_message,
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the object that `drift --json` prints."""
        return {
            "drifted": self.drifted,
            "causes": self.causes,
            "documents": self.documents,
            "rows": self.rows,
            "empty_rows": self.empty_rows,
            "shifted_classes": self.shifted_classes,
            "estimated_accuracy": self.estimated_accuracy,
            "accuracy_range": list(self.accuracy_range) if self.accuracy_range else None,
            "validation": self._serialize(self.reference) | {"accuracy": self.validation_accuracy},
            "data": self._serialize(self.observed) if self.observed else None,
            "new_topics": [topic.to_dict() for topic in self.new_topics],
            "new_words": self.new_words,
            "recurring_lines": self.recurring_lines,
            "periods": [row._asdict() for row in self.periods],
        }

    def _serialize(self, statistics: DriftStatistics) -> dict[str, Any]:
        fields = {_JSON_KEYS.get(name, name): value for name, value in vars(statistics).items()}
        return fields | {"class_shares": dict(zip(self.classes, statistics.class_shares, strict=True))}

    def _get_class_shares(self) -> dict[str, tuple[float, float]]:
        """Return each class's share in validation and in the new data."""
        if self.observed is None:
            return {}
        pairs = zip(self.reference.class_shares, self.observed.class_shares, strict=True)
        return dict(zip(self.classes, pairs, strict=True))

    def to_tables(self) -> list[Table]:
        if self.observed is None:
            return []
        dataset_names = [_("validation"), _("this data")]
        measures = [
            (_("documents compared"), "documents", ","),
            (_("mean confidence"), "confidence", ".1%"),
            (_("unsure answers"), "low_confidence_share", ".1%"),
            (_("median length"), "median_length", ",.0f"),
            (_("unknown text"), "mean_oov_rate", ".1%"),
            (_("texts in unfamiliar words"), "high_oov_share", ".1%"),
        ]
        rows = [
            [
                name,
                *(
                    format(getattr(statistics, key), format_spec)
                    for statistics in (self.reference, self.observed)
                ),
            ]
            for name, key, format_spec in measures
        ]
        shares = [(name, *pair) for name, pair in self._get_class_shares().items()]
        most_changed = sorted(shares, key=lambda row: -abs(row[2] - row[1]))[:MAX_DISPLAYED_CLASSES]
        tables = [
            build_cluster_table(self.new_topics, _("New topics")),
            Table([_("measure"), *dataset_names], rows, _("Compared with validation")),
            build_period_drift_table(self.periods),
            Table(
                [_("class"), *dataset_names],
                [[name, f"{reference:.1%}", f"{observed:.1%}"] for name, reference, observed in most_changed],
                _("Shares of the answers, the most changed first"),
            ),
            _build_share_table(_("New words"), _("word"), self.new_words),
            _build_share_table(_("Recurring lines"), _("line"), self.recurring_lines),
        ]
        return [table for table in tables if table.rows]

    def __repr__(self) -> str:
        return f"Drift({self.summary_message})"

    def _repr_html_(self) -> str:
        return f"<p>{escape(str(self.summary_message))}</p>" + "".join(
            table._repr_html_() for table in self.to_tables()
        )


def _build_share_table(title: str, heading: str, shares: dict[str, float]) -> Table:
    return Table([heading, _("documents")], [[text, f"{share:.1%}"] for text, share in shares.items()], title)
