"""Per-word attributions of a prediction."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from html import escape
from itertools import islice
from typing import Any, Literal, NamedTuple

import numpy as np

from wenlei.results import highlighting
from wenlei.results.predictions import Prediction
from wenlei.results.reasons import translate_reason
from wenlei.results.table import Table
from wenlei.utils.i18n import _
from wenlei.utils.kernels import kernel

MAX_KEYWORDS = 5
MAX_TABLE_WORDS = 8

Highlight = Literal["contribution", "attention"]


class Word(NamedTuple):
    """One word of an explained text.

    Attributes:
        text: The word as written, `Explanation.text[start:end]`.
        start: Its offset, in code points.
        end: Its exclusive end offset.
        attention: Its attention weight, or None if no attention layer scored it.
        contribution: Its additive share of the label's score.
    """

    text: str
    start: int
    end: int
    attention: float | None
    contribution: float


@dataclass(frozen=True, eq=False)
class WordSpans:
    """Word offsets in a text. They stay arrays, since most callers only read the keywords."""

    text: str
    starts: np.ndarray
    ends: np.ndarray
    keys: np.ndarray  # Hashes of the normalised words, so that Ａ股 and a股 are one keyword.

    @cached_property
    def columns(self) -> tuple[list[str], list[int], list[int]]:
        """The words as written, their start offsets and their end offsets."""
        starts, ends = self.starts.tolist(), self.ends.tolist()
        return [self.text[start:end] for start, end in zip(starts, ends, strict=True)], starts, ends

    def get_word(self, index: int) -> str:
        return self.text[self.starts[index] : self.ends[index]]

    def select_keywords(self, margins: np.ndarray) -> list[int]:
        """Return the first index of each word with the largest positive sum of `margins`."""
        totals = _sum_by_key(self.keys, margins)
        positive = np.flatnonzero(totals > 0)
        ranked = positive[(-totals[positive]).argsort()]
        return list(
            islice((index for index in ranked if any(map(str.isalnum, self.get_word(index)))), MAX_KEYWORDS)
        )


@kernel
def _sum_by_key(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return each key's sum of `values` at its first index, and 0 elsewhere. `keys` are hashes."""
    capacity = 4
    while capacity < 2 * len(keys):
        capacity *= 2
    first_indices, totals = (
        np.zeros(capacity, np.int64),
        np.zeros(len(keys)),
    )  # Indices start at 1; 0 is an empty slot.
    for index in range(len(keys)):
        slot = (keys[index] >> 2) & (capacity - 1)
        while first_indices[slot] and keys[first_indices[slot] - 1] != keys[index]:
            slot = (slot + 1) & (capacity - 1)
        if not first_indices[slot]:
            first_indices[slot] = index + 1
        totals[first_indices[slot] - 1] += values[index]
    return totals


@dataclass(frozen=True, eq=False)
class LabelScore:
    """The `score` of one label, which equals `bias` plus the contributions of `words`."""

    score: float
    bias: float
    spans: WordSpans = field(repr=False)
    attention: np.ndarray | None = field(repr=False)
    contributions: np.ndarray = field(repr=False)

    def _iter_word_rows(self) -> Iterator[tuple[str, int, int, float | None, float]]:
        attention = [None] * len(self.contributions) if self.attention is None else self.attention.tolist()
        return zip(*self.spans.columns, attention, self.contributions.tolist(), strict=True)

    @cached_property
    def words(self) -> list[Word]:
        return list(map(Word._make, self._iter_word_rows()))

    def to_dict(self) -> dict[str, Any]:
        words = [
            {"text": text, "start": start, "end": end, "attention": attention, "contribution": contribution}
            for text, start, end, attention, contribution in self._iter_word_rows()
        ]
        return {"score": self.score, "bias": self.bias, "words": words}


@dataclass(frozen=True, repr=False)
class Explanation:
    """A prediction, with each word's contribution to it.

    Attributes:
        text: The input text.
        prediction: The prediction being explained.
        by_label: A `LabelScore` for each predicted label, then for the runner-up.
        label_index: Which of `labels` is `label`, for a multi-label model.
        contrast: A (`label`, `runner_up`) pair that overrides both.
        highlight: What shades the text in a notebook or a report.
        label: The label that the attributes below describe, or None for an abstention.
        labels: All predicted labels.
        confidence: The prediction's confidence.
        runner_up: The most probable label that was not predicted.
        words: Every `Word`, in text order.
        score: `bias` plus the words' contributions.
        bias: The part of `score` that no word accounts for.
        keywords: Up to five words that most favour `label`.
    """

    text: str
    prediction: Prediction
    by_label: dict[str, LabelScore]
    label_index: int = 0
    contrast: tuple[str, str | None] | None = None
    highlight: Highlight = "contribution"

    @property
    def has_attention(self) -> bool:
        return self.label in self.by_label and self.by_label[self.label].attention is not None

    def with_highlight(self, highlight: Highlight) -> "Explanation":
        """Return a copy whose text is shaded by "contribution" or by "attention"."""
        return replace(self, highlight=highlight)

    def select_label(self, label: str, against: str | None = None) -> "Explanation":
        """Return a copy that explains `label` relative to `against`. Both are keys of `by_label`."""
        return replace(self, contrast=(label, against))

    @property
    def label(self) -> str | None:
        if self.contrast:
            return self.contrast[0]
        return self.labels[self.label_index] if self.labels else None

    def split_by_label(self) -> list["Explanation"]:
        """Return one explanation for each predicted label."""
        return [replace(self, label_index=index) for index in range(len(self.labels))] or [self]

    @property
    def labels(self) -> list[str]:
        return self.prediction.labels

    @property
    def confidence(self) -> float:
        return self.prediction.confidence

    @property
    def runner_up(self) -> str | None:
        if self.contrast:
            return self.contrast[1]
        return next((label for label in self.by_label if label not in self.labels), None)

    @property
    def words(self) -> list[Word]:
        return self.by_label[self.label].words if self.label in self.by_label else []

    @property
    def score(self) -> float | None:
        return self.by_label[self.label].score if self.label in self.by_label else None

    @property
    def bias(self) -> float | None:
        return self.by_label[self.label].bias if self.label in self.by_label else None

    @cached_property
    def margins(self) -> np.ndarray:
        """Each word's contribution to `label`, minus that to `runner_up` for a single-label model."""
        if self.label not in self.by_label:
            return np.zeros(0)
        margins = np.array(self.by_label[self.label].contributions)
        if self.runner_up is not None and not self.prediction.batch.multi_label:
            margins -= self.by_label[self.runner_up].contributions
        return margins

    @cached_property
    def keywords(self) -> list[str]:
        if self.label not in self.by_label:
            return []
        spans = self.by_label[self.label].spans
        return list(map(spans.get_word, spans.select_keywords(self.margins)))

    @cached_property
    def highlighted(self) -> highlighting.HighlightedText:
        if self.label not in self.by_label:
            return highlighting.HighlightedText(self.text, [], [], [], [])
        spans = self.by_label[self.label].spans
        if self.highlight == "attention":
            attention = self.by_label[self.label].attention
            weights = np.zeros(len(spans.starts)) if attention is None else attention
            shades = (weights / max(weights.max(initial=0), 1e-9)).tolist()
            return highlighting.HighlightedText(
                self.text, spans.starts.tolist(), spans.ends.tolist(), shades, [], "attention"
            )
        strengths = self.margins / max(np.abs(self.margins).max(initial=0), 1e-9)
        strongest = [
            int(np.where(spans.keys == spans.keys[index], strengths, -np.inf).argmax())
            for index in spans.select_keywords(self.margins)
        ]
        return highlighting.HighlightedText(
            self.text, spans.starts.tolist(), spans.ends.tolist(), strengths.tolist(), strongest
        )

    def iter_segments(self) -> Iterator[tuple[str, float]]:
        """Yield (segment, strength) pairs that cover the text. Strength is from -1 (against) to 1."""
        position = 0
        for word, strength in zip(self.words, self.highlighted.strengths, strict=True):
            if word.start > position:
                yield self.text[position : word.start], 0.0
            yield word.text, strength
            position = word.end
        if position < len(self.text):
            yield self.text[position:], 0.0

    def to_table(self) -> Table:
        """Tabulate the strongest words' contributions to each label's score."""
        strongest = np.argsort(-np.abs(self.margins), kind="stable")[:MAX_TABLE_WORDS].tolist()
        label_scores = self.by_label.values()
        values = [[item.contributions[index] for item in label_scores] for index in strongest]
        words = [self.words[index] for index in strongest]
        names = [[word.text, "" if word.attention is None else f"{word.attention:.3f}"] for word in words]
        if len(self.words) > MAX_TABLE_WORDS:
            values.append([item.score - item.bias for item in label_scores] - np.sum(values, axis=0))
            names.append([_("(other words)"), ""])
        values += [[item.bias for item in label_scores], [item.score for item in label_scores]]
        names += [[_("(bias)"), ""], [_("(score)"), ""]]
        rows = [[*name, *(f"{value:+.3f}" for value in row)] for name, row in zip(names, values, strict=True)]
        footer_row_count = len(rows) - len(words)
        if all(word.attention is None for word in words):
            return Table(
                [_("word"), *self.by_label],
                [[row[0], *row[2:]] for row in rows],
                footer_row_count=footer_row_count,
            )
        return Table([_("word"), _("attention"), *self.by_label], rows, footer_row_count=footer_row_count)

    @property
    def summary_message(self) -> str:
        if self.label is None:
            return _("no label: {reason}", reason=translate_reason(self.prediction.reason))
        values: dict[str, Any] = {"label": self.label, "keywords": self.keywords}
        values["probability"], rule = self.prediction.get_probability(self.label), self.prediction.rule
        if rule and not self.contrast:
            return _("{label} {probability:.3f}, rule: {rule}, keywords: {keywords}", rule=rule, **values)
        return _("{label} {probability:.3f}, keywords: {keywords}", **values)

    def to_dict(self) -> dict[str, Any]:
        """Return one line of `explain --json`."""
        by_label = {label: label_score.to_dict() for label, label_score in self.by_label.items()}
        main = {"score": None, "bias": None, "words": []} if self.label is None else by_label[self.label]
        return self.prediction.to_dict() | main | {"keywords": self.keywords, "by_label": by_label}

    def __repr__(self) -> str:
        return f"Explanation({'; '.join(item.summary_message for item in self.split_by_label())})"

    def _repr_html_(self) -> str:
        return f"<style>{highlighting.STYLE}</style>" + "".join(
            f"<p><b>{escape(item.summary_message)}</b></p>"
            f'<p class="marked">{item.highlighted.render_prefix(20_000)}</p>'
            for item in self.split_by_label()
        )


class ExplainedDocument(NamedTuple):
    id: str  # Empty if the input has no id column.
    location: str
    problem: str | None  # The row's read error.
    explanation: Explanation
