"""A model's classes and label table, and the arithmetic that differs between single-label and multi-label models."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from wenlei.corpus.scale import Scale, ScaleKind, parse_values
from wenlei.results.evaluation import build_label_mask
from wenlei.results.hierarchy import LabelHierarchy
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _


@dataclass(frozen=True)
class LabelSchema:
    names: list[
        str
    ]  # the classes that have a logit; a parent has one only if some documents have no child label
    multi_label: bool = False
    ids: dict[str, str] = field(default_factory=dict)  # class name by id
    aliases: dict[str, str] = field(default_factory=dict)  # class name by alias
    parents: dict[str, str] = field(default_factory=dict)  # parent by child
    rules: dict[str, list[str]] = field(default_factory=dict)  # the words that force each class
    descriptions: dict[str, str] = field(default_factory=dict)  # by class, for an LLM's prompt
    scale_kind: ScaleKind | None = None  # set for an ordinal model, whose `names` are ascending numbers

    def __post_init__(self) -> None:
        if not set(self.nodes) >= {*self.rules, *self.synonyms.values()}:
            raise ValueError(_("its label table names classes that it lacks"))
        if self.scale and not (np.diff(self.scale.points) > 0).all():
            raise ValueError(_("the classes of an ordinal model must be ascending numbers"))

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def scale(self) -> Scale | None:
        if self.scale_kind is None:
            return None
        return Scale(tuple(map(float, self.names)), self.scale_kind == "continuous")

    @cached_property
    def hierarchy(self) -> LabelHierarchy | None:
        return LabelHierarchy(self.names, self.parents) if self.parents else None

    @property
    def nodes(self) -> list[str]:
        """Every class that a prediction can name, parents included."""
        return self.hierarchy.nodes if self.hierarchy else self.names

    @cached_property
    def synonyms(self) -> dict[str, str]:
        return self.ids | self.aliases

    @cached_property
    def rule_columns(self) -> dict[str, list[int]]:
        """For each class with a rule, the logit columns of that class and its descendants."""
        return {
            name: self.hierarchy.get_subtree_columns(name) if self.hierarchy else [self.names.index(name)]
            for name in self.rules
        }

    def require_labels(self, option_name: str) -> None:
        """Raise InputError, naming the option, if the model predicts only values."""
        if self.scale_kind == "continuous":
            raise InputError(
                _(
                    "This model predicts a value and no label, so {option} does not apply.",
                    option=Option(option_name),
                )
            )

    def encode_targets(self, label_lists: Sequence[Collection[str]]) -> np.ndarray:
        """Return a `[documents, classes]` indicator matrix, or soft targets on a scale. Unknown labels are ignored."""
        if self.scale:
            return np.nan_to_num(self.scale.encode_values(parse_values(label_lists))).astype(np.float32)
        known = set(self.names)
        return build_label_mask(list(map(known.intersection, label_lists)), self.names).astype(np.float32)

    def compute_probabilities(self, logits: np.ndarray) -> np.ndarray:
        """Apply the sigmoid for a multi-label model, and the softmax otherwise."""
        if self.multi_label:
            return 1 / (1 + np.exp(-np.maximum(logits, -500)))
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def compute_margins(self, logits: np.ndarray) -> np.ndarray:
        """Return the distance of each row of `logits` from the nearest decision boundary."""
        if self.multi_label:
            return np.abs(logits).min(axis=1)
        partitioned = np.partition(logits, -2, axis=1)
        return partitioned[:, -1] - partitioned[:, -2]

    def find_disagreements(self, logits: np.ndarray, other_logits: np.ndarray) -> np.ndarray:
        if self.multi_label:
            return ((logits > 0) != (other_logits > 0)).any(axis=1)
        return logits.argmax(axis=1) != other_logits.argmax(axis=1)
