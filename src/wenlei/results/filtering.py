"""Selecting the rows that `keep` and `min_probability` ask for."""

from collections.abc import Collection

import numpy as np

from wenlei.results.predictions import Predictions, Status


def select_kept_rows(
    predictions: Predictions, keep: Collection[str], min_probability: float | None = None
) -> np.ndarray:
    """Return a mask of the rows that are labelled with a class in `keep`, or with a descendant of one.

    With `min_probability`, the label is ignored, and the probability of those classes together must reach it.
    """
    nodes, _probabilities, selected = predictions.node_outputs
    hierarchy, kept = predictions.hierarchy, set(keep)
    is_kept = np.array(
        [not kept.isdisjoint(hierarchy.paths[name] if hierarchy else [name]) for name in nodes]
    )
    has_label = selected[:, is_kept].any(axis=1) if predictions.multi_label else is_kept[selected]
    has_label &= predictions.labelled_mask
    if min_probability is None:
        return has_label
    probabilities = predictions.probabilities[:, is_kept[: len(predictions.classes)]]
    if predictions.multi_label:  # The probability of at least one label, as for a parent class.
        combined = np.maximum(1 - (1 - probabilities).prod(axis=1), probabilities.max(axis=1))
    else:
        combined = probabilities.sum(axis=1)
    # An unreadable text has the class priors, which say nothing about it.
    mask = (combined >= min_probability) & np.isin(predictions.statuses, (Status.OK, Status.NO_LABEL))
    # An LLM gives a label and no probability.
    return mask if predictions.llm_mask is None else np.where(predictions.llm_mask, has_label, mask)
