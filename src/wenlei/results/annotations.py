"""An LLM's labels, and what they cost."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from wenlei.corpus.corpus import Corpus
from wenlei.corpus.labels import Labels
from wenlei.utils.i18n import Option, _, join_messages, join_sentences, plural, with_english_text


class Reason:
    """The values of `Annotation.reason`. They compare as English strings, and `str` translates them."""

    EMPTY_TEXT = with_english_text(_("empty text"))
    OVER_LIMIT = with_english_text(_("not sent, over the document limit"))
    HAS_LABEL = with_english_text(_("not sent, already labelled by a person"))
    STOPPED = with_english_text(_("not answered before the run stopped"))
    REFUSED = with_english_text(_("refused by content moderation"))
    TOO_LONG = with_english_text(_("too long for the LLM's context"))
    TIMED_OUT = with_english_text(_("the request timed out"))
    FAILED = with_english_text(_("the request failed"))
    EMPTY_ANSWER = with_english_text(_("empty answer"))
    NO_CLASS = with_english_text(_("the answer names no class"))
    SEVERAL_CLASSES = with_english_text(_("the answer names several classes"))
    NO_LABEL = with_english_text(_("no label applies"))


class Annotation(NamedTuple):
    """An LLM's answer for one document.

    Attributes:
        labels: The classes that it named.
        reason: Why there are none, or None.
        detail: The start of an unusable answer, the endpoint's error, or None.
    """

    labels: Labels = ()
    reason: str | None = None
    detail: str | None = None

    @property
    def label(self) -> str | None:
        return self.labels[0] if self.labels else None


@dataclass
class LlmUsage:
    """The documents that were sent or found in the cache, and the tokens that the endpoint counted."""

    sent_count: int = 0
    cached_count: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    @property
    def token_message(self) -> str:
        return _(
            "{input:,} input and {output:,} output tokens", input=self.input_tokens, output=self.output_tokens
        )

    @property
    def summary_message(self) -> str:
        return _(
            "Sent {sent:,} documents ({tokens}), and found {cached:,} in the cache.",
            sent=self.sent_count,
            tokens=self.token_message,
            cached=self.cached_count,
        )


def describe_annotations(reason_counts: Counter[str | None], usage: LlmUsage) -> str:
    """`reason_counts` has the labelled documents under None."""
    counts = [
        _("{reason} ({count:,})", reason=reason, count=count)
        for reason, count in reason_counts.most_common()
        if reason
    ]
    is_all_refused = reason_counts[Reason.REFUSED] > 1 and not reason_counts[None]
    return join_sentences(
        _(
            "The LLM labelled {count:,} of {total:,} documents.",
            count=reason_counts[None],
            total=reason_counts.total(),
        ),
        usage.summary_message,
        _("Without a label: {counts}.", counts=join_messages(counts, "; ", "；")) if counts else None,
        _("To send more, raise {option}.", option=Option("max_documents"))
        if reason_counts[Reason.OVER_LIMIT]
        else None,
        _("A class description or an example in the prompt may have caused the refusals.")
        if is_all_refused
        else None,
    )


def describe_llm_accuracy(correct_count: int, count: int) -> str:
    return plural(
        "The LLM's own accuracy is {accuracy:.1%}, on {count:,} document that people labelled.",
        "The LLM's own accuracy is {accuracy:.1%}, on {count:,} documents that people labelled.",
        count,
        accuracy=correct_count / count,
    )


def count_matches(pairs: Iterable[tuple[Labels, Labels]]) -> tuple[int, int]:
    """Return the number of pairs with the same labels, and the number of pairs."""
    matches = [set(first) == set(second) for first, second in pairs]
    return sum(matches), len(matches)


@dataclass(repr=False)
class Annotations(Sequence[Annotation]):
    """A sequence of `Annotation`, one per document, from `wenlei.annotate`.

    Attributes:
        corpus: The documents, with the labels that people gave them, if any.
        annotations: The LLM's answers, as a list.
        usage: The numbers of documents and tokens.
        example_texts: The texts that the prompt showed with their labels.
        labels: Each document's label or None; for a multi-label task, its list of labels.
        reasons: Each document's `reason`.
        accuracy: The LLM's accuracy on the documents that people labelled, without the examples, or None.
    """

    corpus: Corpus
    annotations: list[Annotation]
    usage: LlmUsage
    example_texts: set[str] = field(default_factory=set)

    def __len__(self) -> int:
        return len(self.annotations)

    def __getitem__(self, index: Any) -> Any:
        return self.annotations[index]

    def __repr__(self) -> str:
        return f"<Annotations of {len(self):,} documents, {self.reasons.count(None):,} labelled>"

    @property
    def labels(self) -> list[Any]:
        return [list(item.labels) if self.corpus.multi_label else item.label for item in self.annotations]

    @property
    def reasons(self) -> list[str | None]:
        return [item.reason for item in self.annotations]

    @property
    def accuracy(self) -> float | None:
        correct_count, count = self._count_matches()
        return correct_count / count if count else None

    @property
    def summary_message(self) -> str:
        correct_count, count = self._count_matches()
        return join_sentences(
            describe_annotations(Counter(self.reasons), self.usage),
            describe_llm_accuracy(correct_count, count) if count else None,
        )

    def to_corpus(self) -> Corpus:
        """Return a corpus for `wenlei.train`. People's labels outrank the LLM's, and other texts are unlabelled."""
        corpus, llm_labels = self.corpus, self._get_llm_labels()
        llm_rows = frozenset(row for row in llm_labels if not corpus.label_lists[row])
        label_lists = [
            llm_labels[row] if row in llm_rows else labels for row, labels in enumerate(corpus.label_lists)
        ]
        unlabelled = [
            text
            for text, labels in zip(corpus.texts, label_lists, strict=True)
            if text.strip() and not labels
        ]
        merged = replace(
            corpus,
            label_lists=label_lists,
            llm_labels=llm_labels,
            llm_rows=llm_rows,
            unlabelled_texts=unlabelled,
        )
        return merged.take(row for row, labels in enumerate(label_lists) if labels)

    def _get_llm_labels(self) -> dict[int, Labels]:
        rows = enumerate(zip(self.corpus.texts, self.annotations, strict=True))
        return {
            row: item.labels for row, (text, item) in rows if item.labels and text not in self.example_texts
        }

    def _count_matches(self) -> tuple[int, int]:
        expected = self.corpus.label_lists
        return count_matches(
            (labels, expected[row]) for row, labels in self._get_llm_labels().items() if expected[row]
        )
