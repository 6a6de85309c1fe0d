"""The numeric scale of an ordinal model, whose classes are points on it."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from wenlei.corpus.corpus import Corpus
from wenlei.corpus.spellings import normalize_spelling
from wenlei.corpus.table import quote_truncated
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _

# With "levels", each class is a whole rating that can be a label. With "continuous", classes are only anchors.
ScaleKind = Literal["levels", "continuous"]
MAX_MAGNITUDE = 1e15  # Whole numbers stay exact, and sums of squared errors stay finite.


@dataclass(frozen=True)
class Scale:
    """`points` has each class's number, in ascending order."""

    points: tuple[float, ...]
    is_continuous: bool

    def encode_values(self, values: np.ndarray) -> np.ndarray:
        """Split each value between its two neighbouring points, so that its expectation is unchanged."""
        return np.stack([np.interp(values, self.points, unit) for unit in np.eye(len(self.points))], axis=1)

    def compute_expectations(self, probabilities: np.ndarray) -> np.ndarray:
        # Unlike a BLAS product, this sum does not depend on the batch size.
        return (probabilities * self.points).sum(axis=1).clip(self.points[0], self.points[-1])


def parse_number(label: str) -> float | None:
    try:
        number = float(normalize_spelling(label))
    except ValueError:
        return None
    return number if abs(number) <= MAX_MAGNITUDE and "_" not in label else None


def format_number(number: float) -> str:
    """Return the shortest label that parses as `number`."""
    return str(int(number)) if number == math.floor(number) else repr(float(number))


def parse_values(label_lists: Sequence[Collection[str]]) -> np.ndarray:
    """Return each document's number, or NaN unless it has exactly one label, which is a number."""
    numbers: dict[tuple[str, ...], float | None] = {
        labels: parse_number(labels[0]) for labels in set(map(tuple, label_lists)) if len(labels) == 1
    }
    return np.array([numbers.get(tuple(labels)) for labels in label_lists], float)


def require_values(corpus: Corpus) -> np.ndarray:
    """Return each document's number, or raise InputError at the first document that lacks one."""
    values = parse_values(corpus.label_lists)
    if len(rows := np.flatnonzero(np.isnan(values))):
        raise InputError(
            _(
                "{location}: an ordinal model needs one number as each label, not {label}.",
                location=corpus.format_location(rows[0]),
                label=quote_truncated("|".join(corpus.label_lists[rows[0]])),
            )
        )
    return values
