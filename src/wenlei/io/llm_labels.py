"""Merging a table's `llm_label` column with people's labels, which outrank it."""

from wenlei.corpus.class_lists import are_numeric_ids, matches_known_classes
from wenlei.corpus.corpus import Corpus
from wenlei.corpus.options import ReadOptions
from wenlei.corpus.table import make_text_key
from wenlei.io.label_resolution import TableSegment
from wenlei.utils.i18n import _


def add_llm_labels(corpus: Corpus, segment: TableSegment, options: ReadOptions) -> None:
    """Give the LLM's labels to the rows of `segment` that have no other, in place."""
    if not segment.llm_labels:
        return
    origin, rows = segment.origin, slice(segment.start, segment.stop)
    classes = set().union(*corpus.label_lists[rows])
    llm_classes = {*options.known_classes, *set().union(*segment.llm_labels.values())}
    are_ids = origin.class_file and are_numeric_ids(classes)
    if classes and not are_ids and not matches_known_classes(classes, llm_classes):
        if options.label_columns or origin.output_kind != "annotations":
            corpus.notes.append(
                _("{source}: the LLM's labels have other classes, and are not read.", source=origin.source)
            )
            return
        corpus.notes.append(
            _(
                "{source}: its own labels have other classes than the LLM's, and are not read.",
                source=origin.source,
            )
        )
        corpus.label_lists[rows] = [()] * len(segment.rows)
    llm_rows = {row for row in segment.llm_labels if not corpus.label_lists[row]}
    for row in llm_rows:
        corpus.label_lists[row] = segment.llm_labels[row]
    corpus.llm_labels |= segment.llm_labels
    corpus.llm_rows |= llm_rows - segment.corrections.keys()


def drop_outranked_rows(corpus: Corpus, rows: list[int]) -> list[int]:
    """Drop an LLM's row if a person labelled the same text. That row keeps the LLM's answer, to score it."""
    keys = {row: make_text_key(corpus.texts[row]) for row in rows}
    human_rows = {
        key: row for row, key in keys.items() if row not in corpus.llm_rows and corpus.label_lists[row]
    }
    outranked = {row for row in corpus.llm_rows if keys.get(row) in human_rows}
    for row in sorted(outranked):
        corpus.llm_labels.setdefault(human_rows[keys[row]], corpus.llm_labels[row])
    if count := len(corpus.llm_rows) - len(outranked):
        corpus.notes.append(
            _(
                "{count:,} labels are an LLM's. A score on them measures only agreement with it.",
                count=count,
            )
        )
    return [row for row in rows if row not in outranked]
