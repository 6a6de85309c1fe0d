"""The HTML reports for `--report`."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from wenlei.corpus.corpus import Corpus
from wenlei.corpus.table import format_single_line
from wenlei.files.atomic import check_writable, open_atomic
from wenlei.reporting.rendering import TemplateRenderer, compute_csp_hash
from wenlei.results.clusters import Clustering
from wenlei.results.comparison import Comparison
from wenlei.results.confusions import Confusion
from wenlei.results.drift import Drift
from wenlei.results.evaluation import Evaluation
from wenlei.results.explanations import ExplainedDocument, Explanation
from wenlei.results.training import CurvePoint
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _

MAX_REPORT_BYTES = 4_800_000
MAX_MATRIX_CLASSES = 150
REPORT_BYTES_PER_CURVE = 32_000  # several times its size, so that the mistakes keep most of the report
MAX_CLUSTER_DOCUMENTS, EXCERPT_CHARACTERS = 10_000, 200

Item = TypeVar("Item")
_TEMPLATES = TemplateRenderer()


class ReportHeader(NamedTuple):
    model: str = ""
    data: Sequence[str] = ()
    warnings: Sequence[str] = ()


class Misclassification(NamedTuple):
    group_index: int
    row: int
    location: str
    true_labels: tuple[str, ...]
    explanation: Explanation
    confusion: Confusion

    @property
    def label_explanations(self) -> list[Explanation]:
        """Predicted versus true label; for a multi-label model, the missed and the extra label."""
        explanation, true, predicted = self.explanation, self.confusion.true, self.confusion.predicted
        known = [label for label in (true, predicted) if label is not None and label in explanation.by_label]
        if explanation.prediction.batch.multi_label:
            return [explanation.select_label(label) for label in known] or [explanation]
        return [explanation.select_label(known[1], against=known[0]) if len(known) == 2 else explanation]


def render_evaluation_report(
    header: ReportHeader,
    result: Evaluation,
    curves: dict[str, list[CurvePoint]],
    groups: list[Confusion],
    errors: list[Misclassification],
) -> str:
    """Render the longest prefix of `errors` that fits in `MAX_REPORT_BYTES`."""
    from wenlei.reporting import plots

    label_indices = {label: index for index, label in enumerate([*result.confusion, None])}
    has_matrix = 0 < len(result.confusion) <= MAX_MATRIX_CLASSES
    render = partial(
        _render,
        "evaluation",
        header=header,
        result=result,
        matrix=result.build_matrix_table() if has_matrix else None,
        reliability=plots.plot_reliability_diagram(result.reliability),
        curves=plots.plot_loss_curves(curves) if curves else None,
        max_curve_count=MAX_REPORT_BYTES // REPORT_BYTES_PER_CURVE,
        groups=groups,
        error_count=int((~result.correct).sum()),
    )

    def render_errors(subset: Sequence[Misclassification]) -> str:
        errors_by_group = defaultdict(list)
        for error in subset:
            errors_by_group[error.group_index].append(error)
        links = {
            (label_indices[groups[index].true], label_indices[groups[index].predicted]): f"confusion-{index}"
            for index in (errors_by_group if has_matrix else ())
        }
        return render(
            errors_by_group=errors_by_group, links=links, displayed_count=len({error.row for error in subset})
        )

    return _render_within_limit(render_errors, errors)[0]


def render_ordinal_report(
    header: ReportHeader, result: Evaluation, documents: list[ExplainedDocument], true_values: list[float]
) -> str:
    """`true_values` is parallel to `documents`, which have the largest errors."""
    render = partial(_render, "ordinal_evaluation", header=header, result=result, true_values=true_values)
    return _render_within_limit(lambda subset: render(documents=subset), documents)[0]


def render_explanations_report(
    header: ReportHeader, documents: list[ExplainedDocument], total: int
) -> tuple[str, int]:
    """Return the HTML and the number of `documents` that fit in `MAX_REPORT_BYTES`."""
    return _render_within_limit(
        lambda subset: _render("explanations", header=header, documents=subset, total=total), documents
    )


def _render_within_limit(render: Callable[[Sequence[Item]], str], items: Sequence[Item]) -> tuple[str, int]:
    while (size := len((html := render(items)).encode("utf-8", "replace"))) > MAX_REPORT_BYTES and items:
        items = items[: int(0.95 * len(items) * MAX_REPORT_BYTES / size)]
    return html, len(items)


def render_drift_report(header: ReportHeader, result: Drift) -> str:
    return _render("drift", header=header, result=result)


def render_cluster_report(header: ReportHeader, result: Clustering, corpus: Corpus) -> str:
    """List each cluster's most typical documents, as many as fit in `MAX_REPORT_BYTES`."""
    render = partial(
        _render,
        "clusters",
        header=header,
        result=result,
        corpus=corpus,
        format_excerpt=lambda row: format_single_line(corpus.texts[row], EXCERPT_CHARACTERS),
    )
    ranks = range(MAX_CLUSTER_DOCUMENTS // max(len(result.clusters), 1))
    return _render_within_limit(lambda subset: render(row_limit=len(subset)), ranks)[0]


def render_comparison_report(result: Comparison, data: Sequence[str] = ()) -> str:
    from wenlei.reporting import plots

    return _render(
        "comparison",
        header=ReportHeader(data=data, warnings=result.warnings),
        result=result,
        curves=plots.plot_loss_curves(result.curves) if result.curves else None,
    )


def check_report_replaceable(path: str | os.PathLike[str]) -> None:
    """Raise InputError if `path` holds a file that does not start like templates/base.html."""
    check_writable(path)
    if not Path(path).exists():
        return
    with Path(path).open("rb") as file:
        start = file.read(1000).decode("utf-8", "replace")
    if start and not (start.startswith("<!doctype html>") and " · wenlei</title>" in start):
        raise InputError(
            _(
                "{path} exists and is not a report of wenlei's, so it is not replaced. Choose another name.",
                path=path,
            )
        )


def write_report(path: str | os.PathLike[str], html: str) -> None:
    with open_atomic(path, partial(check_report_replaceable, path)) as file:
        file.write(html.encode("utf-8", "replace"))


def _render(name: str, **values: Any) -> str:
    script = _TEMPLATES.read_static("report.js")
    defaults = {
        "style": _TEMPLATES.build_stylesheet("report.css"),
        "script": script,
        "script_hash": compute_csp_hash(script),
    }
    return _TEMPLATES.render(f"{name}.html", **defaults | {"header": ReportHeader()} | values)
