"""Misclassifications grouped by (true label, predicted label)."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from wenlei.results.predictions import Predictions


class Confusion(NamedTuple):
    true: str | None  # None for a multi-label false positive.
    predicted: str | None  # None for an abstention or a multi-label false negative.
    rows: list[int]  # By descending confidence.


def group_confusions(predictions: Predictions, true_labels: Sequence[Sequence[str]]) -> list[Confusion]:
    """Return the groups, largest first. A multi-label document can be in several."""
    rows: dict[tuple[str | None, str | None], list[int]] = defaultdict(list)
    for row in np.argsort(-predictions.confidences, kind="stable").tolist():
        true, predicted = true_labels[row], predictions[row].labels
        missed: list[str | None] = [label for label in true if label not in predicted]
        extra: list[str | None] = [label for label in predicted if label not in true]
        if missed or extra:
            for pair in product(missed or [None], extra or [None]):
                rows[pair].append(row)
    return sorted(
        (Confusion(*pair, group_rows) for pair, group_rows in rows.items()),
        key=lambda group: -len(group.rows),
    )


def interleave_confusions(groups: Sequence[Confusion]) -> list[tuple[int, int]]:
    """Return (group index, row) pairs, ordered so that any prefix samples the groups proportionally."""
    positions = sorted(
        (rank / len(group.rows), index, row)
        for index, group in enumerate(groups)
        for rank, row in enumerate(group.rows)
    )
    return [(index, row) for _position, index, row in positions]
