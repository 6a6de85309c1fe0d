"""Rebuild the docs' benchmark tables and the README's chart from benchmarks/results.json.

    python benchmarks/report.py

A table stands between `<!-- results: NAME -->` and `<!-- end -->`.
"""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path

ROOT = Path(__file__).parents[1]
DOCUMENTS = ("README.md", "README.zh.md", "docs/benchmarks.md")
SYSTEMS = {
    "hybrid": "wenlei",
    "word-svm": "word SVM",
    "char-svm": "character SVM",
    "tuned-char-svm": "character SVM, tuned C",
    "fasttext": "fastText",
    "fasttext-bigrams": "fastText, bigrams",
}
SVMS, FASTTEXTS = ("word-svm", "char-svm", "tuned-char-svm"), ("fasttext", "fasttext-bigrams")
CORPORA = ("thucnews", "sogou", "chinanews", "titles", "hotel", "stars", "weibo")
CHANGED_METRICS = ("accuracy", "worst_line", "ends_cut", "middle", "on_sogou", "on_titles")
COST_FORMATS = {"train_seconds": ".1f", "documents_per_second": ",.0f", "peak_mb": ",.0f", "model_mb": ".1f"}
# The README's rows: the English and the Chinese title, the corpus, the metric, its format, and which value is best.
HEADLINES = (
    ("accuracy on articles (`thucnews`)", "文章准确率（`thucnews`）", "thucnews", "accuracy", ".1f", max),
    (
        "with the worst added tag or footer",
        "加上影响最大的来源标记或页脚后",
        "thucnews",
        "worst_line",
        ".1f",
        max,
    ),
    ("on articles from another source", "用于另一来源的文章", "thucnews", "on_sogou", ".1f", max),
    ("accuracy on headlines (`titles`)", "标题准确率（`titles`）", "titles", "accuracy", ".1f", max),
    ("accuracy on five-star reviews (`stars`)", "五星评论准确率（`stars`）", "stars", "accuracy", ".1f", max),
    ("articles per second", "每秒处理的文章数", "thucnews", "documents_per_second", ",.0f", max),
    ("headlines per second", "每秒处理的标题数", "titles", "documents_per_second", ",.0f", max),
    (
        "seconds to train on 41,680 articles",
        "训练 41,680 篇文章的秒数",
        "thucnews",
        "train_seconds",
        ".0f",
        min,
    ),
    ("that model's size, MB", "该模型的大小（MB）", "thucnews", "model_mb", ".0f", min),
)
PANELS = (
    ("Headlines", "titles", "accuracy"),
    ("Articles, same source", "thucnews", "accuracy"),
    ("Articles, another source", "thucnews", "on_sogou"),
)

Results = dict[str, dict[str, dict[str, float]]]  # by corpus, system and metric
Rows = Iterator[list[str]]


def load_results() -> Results:
    return json.loads((ROOT / "benchmarks/results.json").read_bytes())


def format_values(
    values: list[float | None], spec: str, select_best: Callable[..., float] = max
) -> list[str]:
    """The best value is bold, and a missing one is empty."""
    best = select_best((value for value in values if value is not None), default=None)
    return [
        "" if value is None else f"**{value:{spec}}**" if value == best else f"{value:{spec}}"
        for value in values
    ]


def build_metric_row(results: Results, corpus: str, metric: str) -> list[str]:
    return format_values([results[corpus].get(system, {}).get(metric) for system in SYSTEMS], ".2f")


def build_accuracy_rows(results: Results) -> Rows:
    yield ["corpus", "metric", *SYSTEMS.values()]
    for metric, title in (("accuracy", "accuracy"), ("macro_f1", "macro-F1")):
        for corpus in CORPORA:
            yield [f"`{corpus}`", title, *build_metric_row(results, corpus, metric)]


def build_changed_rows(results: Results) -> Rows:
    yield ["corpus", "test texts", *SYSTEMS.values()]
    for corpus in CORPORA:
        metrics = [metric for metric in CHANGED_METRICS if metric in results[corpus]["hybrid"]]
        for metric in metrics if len(metrics) > 1 else ():
            title = "unchanged" if metric == "accuracy" else metric.replace("_", " ")
            yield [f"`{corpus}`", title, *build_metric_row(results, corpus, metric)]


def build_cost_rows(results: Results) -> Rows:
    yield ["corpus", "system", "training, s", "documents/s", "peak memory, MB", "model, MB"]
    for corpus in CORPORA:
        for system, name in SYSTEMS.items():
            if "train_seconds" in (metrics := results[corpus].get(system, {})):
                yield [
                    f"`{corpus}`",
                    name,
                    *(format(metrics[key], spec) for key, spec in COST_FORMATS.items()),
                ]


def build_derived_rows(results: Results) -> Rows:
    systems = ("hybrid", "word-svm", "char-svm")
    yield ["corpus", *(SYSTEMS[system] for system in systems)]
    for corpus in sorted(results.keys() - set(CORPORA)):
        cells = ("{accuracy:.2f}, {macro_f1:.2f}".format_map(results[corpus][system]) for system in systems)
        yield [f"`{corpus}`", *cells]


def build_headline_rows(results: Results, is_chinese: bool = False) -> Rows:
    yield [
        "",
        "wenlei",
        *(("最好的 TF-IDF SVM", "最好的 fastText") if is_chinese else ("best TF-IDF SVM", "best fastText")),
    ]
    for english, chinese, corpus, metric, spec, select_best in HEADLINES:
        measured = {
            system: metrics[metric] for system, metrics in results[corpus].items() if metric in metrics
        }
        values = [
            select_best((measured[system] for system in group if system in measured), default=None)
            for group in (("hybrid",), SVMS, FASTTEXTS)
        ]
        yield [chinese if is_chinese else english, *format_values(values, spec, select_best)]


TABLES: dict[str, Callable[[Results], Rows]] = {
    "accuracy": build_accuracy_rows,
    "changed": build_changed_rows,
    "cost": build_cost_rows,
    "derived": build_derived_rows,
    "headlines": build_headline_rows,
    "headlines-zh": lambda results: build_headline_rows(results, is_chinese=True),
}


def render_tables(document: str, results: Results) -> str:
    def render_table(match: re.Match[str]) -> str:
        header, *rows = TABLES[match[1]](results)
        lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)]
        return "\n".join([f"<!-- results: {match[1]} -->", "", *lines, "", "<!-- end -->"])

    return re.sub(r"<!-- results: (\S+) -->.*?<!-- end -->", render_table, document, flags=re.DOTALL)


def draw_chart(results: Results, path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.ticker import NullFormatter, StrMethodFormatter

    figure = Figure((10, 3), layout="constrained")
    for axes, (title, corpus, metric) in zip(figure.subplots(1, len(PANELS)), PANELS, strict=True):
        for system, name in SYSTEMS.items():
            if "documents_per_second" not in (metrics := results[corpus].get(system, {})):
                continue
            point = metrics["documents_per_second"], metrics[metric]
            colour = "#d9622b" if system == "hybrid" else "#636c76"
            axes.plot(*point, "o", color=colour, markersize=9)
            axes.annotate(name, point, (8, 0), textcoords="offset points", va="center", color=colour)
        axes.margins(0.25, 0.15)
        axes.set_xlim(left=0)
        axes.set(title=title, xlabel="documents a second, on two cores", ylabel="accuracy, %")
        axes.xaxis.set(major_formatter=StrMethodFormatter("{x:,.0f}"), minor_formatter=NullFormatter())
        axes.locator_params(nbins=4)
        axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "wenlei"}):
        figure.savefig(path, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))


def main() -> None:
    results = load_results()
    for path in map(ROOT.joinpath, DOCUMENTS):
        path.write_text(render_tables(path.read_text("utf-8"), results), "utf-8")
    draw_chart(results, ROOT / "docs/images/benchmark.svg")


if __name__ == "__main__":
    main()
