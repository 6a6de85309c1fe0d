"""SVG plots. Text is not converted to paths, so the browser's fonts render Chinese."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle, product
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from wenlei.results.evaluation import ReliabilityBin
from wenlei.results.training import CurvePoint
from wenlei.utils.i18n import _

_COLOURS = ["#2f6fb3", "#d9622b", "#3a9468", "#8a5fb0", "#b08a1e", "#777777"]
_LINE_STYLES = ("solid", "dashed", "dotted")  # Also valid CSS border styles.
_LEGEND_ENTRY = Markup('<span><i style="border-top:3px {} {}"></i>{}</span>')
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "wenlei",
    "text.parse_math": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#ececec",
    "axes.prop_cycle": cycler(color=_COLOURS),
}


@contextmanager
def _use_plot_style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def _render_svg(figure: Figure) -> Markup:
    buffer = io.StringIO()
    figure.savefig(buffer, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return Markup(buffer.getvalue()[buffer.getvalue().index("<svg") :])


def plot_loss_curves(curves: dict[str, list[CurvePoint]]) -> Markup:
    """Plot training and validation loss as two SVGs, so that a narrow page can stack them."""
    titles = {"training_loss": _("Training loss"), "validation_loss": _("Validation loss")}
    losses = [getattr(point, field) for points in curves.values() for point in points for field in titles]
    max_loss = max((loss for loss in losses if loss and math.isfinite(loss)), default=1)
    styles = dict(zip(curves, cycle(product(_LINE_STYLES, _COLOURS)), strict=False))
    svgs = []
    with _use_plot_style():
        for field, title in titles.items():
            figure = Figure((4.4, 3.4), layout="constrained")
            axes = figure.subplots()
            for name, (line_style, colour) in styles.items():
                points = [point for point in curves[name] if getattr(point, field) is not None]
                steps, values = [point.step for point in points], [getattr(point, field) for point in points]
                axes.plot(steps, values, marker=".", linestyle=line_style, color=colour)
            axes.set(title=title, xlabel=_("Steps"), ylim=(0, 1.05 * max_loss))
            svgs.append(_render_svg(figure))
    legend = (_LEGEND_ENTRY.format(line_style, colour, name) for name, (line_style, colour) in styles.items())
    return Markup('<p class="pair legend">{}</p><div class="pair">{}</div>').format(
        Markup().join(legend), Markup().join(svgs)
    )


def plot_reliability_diagram(bins: list[ReliabilityBin]) -> Markup:
    """Plot accuracy against confidence. A marker's area grows with its bin's document count."""
    with _use_plot_style():
        figure = Figure((4.4, 3.8), layout="constrained")
        axes = figure.subplots()
        axes.plot([0, 1], [0, 1], "--", color="#999999", linewidth=1)
        max_count = max((row.documents for row in bins), default=1)
        sizes = [12 + 260 * row.documents / max_count for row in bins]
        axes.scatter(
            [row.confidence for row in bins], [row.accuracy for row in bins], sizes, alpha=0.8, clip_on=False
        )
        axes.set(xlim=(0, 1.04), ylim=(0, 1.05), xlabel=_("confidence"), ylabel=_("accuracy"))
        return _render_svg(figure)
