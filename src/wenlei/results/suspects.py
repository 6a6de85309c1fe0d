"""The result of the search for label errors."""

from typing import NamedTuple


class Suspect(NamedTuple):
    """A document whose label is probably wrong.

    Attributes:
        position: Its index in the corpus.
        label_support: A ranking score for its current label, from 0 to 1. Not a calibrated probability.
        suggested: The predicted labels.
        words: The keywords that favour `suggested`.
    """

    position: int
    label_support: float
    suggested: list[str]
    words: list[str]
