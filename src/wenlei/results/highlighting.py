"""Highlighted text as HTML, for notebooks, reports and pages."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from html import escape

MIN_STRENGTH = 0.05
SHADE_COUNT = 5
MAX_SHORT_TEXT_LENGTH = 400  # A longer text is first shown as excerpts.
CONTEXT_LENGTH = 40  # Characters on each side of a keyword.
ELLIPSIS = " …… "

# Negative words are also underlined, for colour-blind readers and monochrome printers.
STYLE = """
.marked { white-space: pre-wrap; }
.marked mark { color: inherit; border-radius: 0.2em; print-color-adjust: exact; -webkit-print-color-adjust: exact; }
.marked .for { background: rgb(240 128 32 / var(--shade)); }
.marked .attention { background: rgb(150 90 220 / var(--shade)); }
.marked .against { background: rgb(48 128 232 / var(--shade)); }
.marked .against:not(.s1) { text-decoration: underline dotted 0.1em; }
.marked .key { font-weight: 700; }
""" + "".join(
    f".marked .s{shade} {{ --shade: {0.12 * shade:.2f}; }}\n" for shade in range(1, SHADE_COUNT + 1)
)


@dataclass(frozen=True)
class HighlightedText:
    """A text with word offsets and strengths in [-1, 1]. Its HTML needs a parent of class `marked`."""

    text: str
    starts: list[int]
    ends: list[int]
    strengths: list[float]
    keyword_indices: list[int]  # The strongest occurrence of each keyword.
    positive_class: str = "for"  # The CSS class of a word with a positive strength.

    @property
    def is_long(self) -> bool:
        return len(self.text) > MAX_SHORT_TEXT_LENGTH

    def render_html(self, start: int = 0, end: int | None = None) -> str:
        end = len(self.text) if end is None else end
        fragments, position = [], start
        for index in range(bisect_left(self.starts, start), bisect_left(self.starts, end)):
            strength, is_keyword = self.strengths[index], index in self.keyword_indices
            if abs(strength) < MIN_STRENGTH and not is_keyword:
                continue
            shade = max(math.ceil(abs(strength) * SHADE_COUNT), 1)
            style = (
                f"{self.positive_class if strength > 0 else 'against'} s{shade}{' key' if is_keyword else ''}"
            )
            fragments.append(escape(self.text[position : self.starts[index]]))
            position = min(self.ends[index], end)
            fragments.append(
                f'<mark class="{style}">{escape(self.text[self.starts[index] : position])}</mark>'
            )
        return "".join(fragments) + escape(self.text[position:end])

    def render_prefix(self, limit: int) -> str:
        return self.render_html(0, limit) + (ELLIPSIS if len(self.text) > limit else "")

    def render_excerpts(self) -> str:
        """Render a short text in full, and a long one as its start plus each keyword's context."""
        if not self.is_long:
            return self.render_html()
        excerpts = [[0, 2 * CONTEXT_LENGTH if self.keyword_indices else MAX_SHORT_TEXT_LENGTH]]
        for index in sorted(self.keyword_indices):
            start, end = self.starts[index] - CONTEXT_LENGTH, self.ends[index] + CONTEXT_LENGTH
            if start <= excerpts[-1][1]:
                excerpts[-1][1] = max(end, excerpts[-1][1])
            else:
                excerpts.append([start, end])
        html = ELLIPSIS.join(self.render_html(start, end) for start, end in excerpts)
        return html + (ELLIPSIS if excerpts[-1][1] < len(self.text) else "")
