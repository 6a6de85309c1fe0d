"""The figures of `evaluate` and `drift` for each period of a time column."""

from collections.abc import Sequence
from typing import NamedTuple

from wenlei.results.table import Table
from wenlei.utils.i18n import _


class PeriodScores(NamedTuple):
    period: str | None  # None for the documents with no time.
    documents: int
    accuracy: float
    macro_f1: float
    micro_f1: float
    ece: float


class PeriodDrift(NamedTuple):
    period: str | None  # None for the documents with no time.
    documents: int  # In the sample.
    drifted: bool | None  # None if there are too few documents to tell.
    causes: list[str]
    confidence: float
    unsure: float
    unfamiliar: float
    median_length: float
    estimated_accuracy: float | None


def format_period(period: str | None) -> str:
    return _("(no time)") if period is None else period


def build_period_score_table(periods: Sequence[PeriodScores]) -> Table:
    rows = [
        [
            format_period(row.period),
            f"{row.documents:,}",
            *(f"{score:.2%}" for score in (row.accuracy, row.macro_f1, row.micro_f1)),
            f"{row.ece:.3f}",
        ]
        for row in periods
    ]
    return Table(
        [_("period"), _("documents"), _("accuracy"), _("macro-F1"), _("micro-F1"), _("calibration error")],
        rows,
    )


def build_period_drift_table(periods: Sequence[PeriodDrift]) -> Table:
    verdicts = {True: _("drift"), False: _("no drift"), None: _("too few")}
    rows = [
        [
            format_period(row.period),
            verdicts[row.drifted],
            f"{row.documents:,}",
            *(f"{share:.1%}" for share in (row.confidence, row.unfamiliar)),
            f"{row.median_length:,.0f}",
            "-" if row.estimated_accuracy is None else f"{row.estimated_accuracy:.0%}",
        ]
        for row in periods
    ]
    header: list[str] = [_("period"), _("result"), _("documents compared"), _("mean confidence")]
    header += [_("texts in unfamiliar words"), _("median length"), _("estimated accuracy")]
    return Table(header, rows, _("By period"), text_column_count=2)
