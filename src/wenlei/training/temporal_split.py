"""`--time-column`: holding out the latest rows for validation."""

import math
from typing import NamedTuple

import numpy as np

from wenlei.corpus.corpus import Corpus
from wenlei.corpus.table import format_list
from wenlei.corpus.times import compute_sort_keys, format_time
from wenlei.training.dataset import Dataset
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _, plural
from wenlei.utils.progress import Progress

# The calibration of a class that the split has barely trained on would not hold for the final model.
MIN_TRAINING_SHARE, RESTORED_TRAINING_SHARE = 0.25, 0.5


class TemporalSplit(NamedTuple):
    is_held_out: np.ndarray
    start: str  # the time of the cutoff


def split_by_time(dataset: Dataset, rows: np.ndarray, fraction: float, progress: Progress) -> TemporalSplit:
    """Hold out about the latest `fraction` of `rows`, and report the rows and classes that are treated otherwise."""
    times = [dataset.corpus.times[row] for row in rows.tolist()]
    keys = np.array(compute_sort_keys(times))
    if undated_count := int(np.isnan(keys).sum()):
        message = plural(
            "{count:,} document has no time. It is trained on, and never held out.",
            "{count:,} documents have no time. They are trained on, and never held out.",
            undated_count,
        )
        progress.log(_("Warning: {message}", message=message))
    # A group of near-duplicates has the time of its first occurrence, since later copies are not new data.
    groups = np.unique(dataset.groups[rows], return_inverse=True)[1]
    group_keys = np.full(groups.max() + 1, np.inf)
    np.minimum.at(group_keys, groups, np.nan_to_num(keys, nan=-np.inf, neginf=-np.inf))
    cutoff = _choose_cutoff(group_keys[groups], fraction)
    is_held_out = group_keys >= cutoff
    older_classes, newer_classes = _adjust_for_classes(
        dataset.targets[rows], groups, group_keys, is_held_out, fraction
    )
    start, names = format_time(times[int(np.argmax(keys == cutoff))] or 0.0), dataset.classes.names
    if older_classes:
        progress.log(
            _(
                "These classes have no documents from {start} on, so their own latest ones are held out: {classes}.",
                start=start,
                classes=format_list(names[index] for index in older_classes),
            )
        )
    if newer_classes:
        progress.log(
            _(
                "These classes have few or no documents before {start}, so their earlier half is not held out: "
                "{classes}.",
                start=start,
                classes=format_list(names[index] for index in newer_classes),
            )
        )
    return TemporalSplit(is_held_out[groups], start)


def warn_if_not_later(valid: Corpus, training: Corpus, progress: Progress) -> None:
    """Validation data that the user gave is used as it is, whatever its times."""
    training_keys = [key for key in compute_sort_keys(training.times) if not math.isnan(key)]
    latest = max(training_keys, default=-math.inf)
    if earlier_count := sum(key < latest for key in compute_sort_keys(valid.times)):
        message = _(
            "{count:,} of the {total:,} validation documents are older than the latest training document, so "
            "the scores may not describe later data.",
            count=earlier_count,
            total=len(valid),
        )
        progress.log(_("Warning: {message}", message=message))


def _choose_cutoff(keys: np.ndarray, fraction: float) -> float:
    """Return the time from which the share of `keys` is nearest to `fraction`, as a ratio. Ties stay together."""
    values, counts = np.unique(keys[np.isfinite(keys)], return_counts=True)
    if len(values) < 2:
        raise InputError(
            _(
                "All documents have the same time, or are copies of earlier ones, so none can be held out as "
                "later. Check {option}, or leave it out.",
                option=Option("time_column"),
            )
        )
    later_counts = (counts.sum() - counts.cumsum())[:-1]
    return float(values[1:][np.abs(np.log(later_counts / (fraction * len(keys)))).argmin()])


def _adjust_for_classes(
    targets: np.ndarray, groups: np.ndarray, group_keys: np.ndarray, is_held_out: np.ndarray, fraction: float
) -> tuple[list[int], list[int]]:
    """Update `is_held_out`, by group, so that each class is on both sides. Return the classes that needed each fix."""
    class_groups = {}
    for column in np.flatnonzero(targets.any(axis=0)).tolist():
        members = np.unique(groups[targets[:, column] >= min(0.5, targets[:, column].max())])
        class_groups[column] = members[np.argsort(group_keys[members], kind="stable")]
    older_classes, newer_classes = [], []
    # Calibration would learn never to predict a class that validation lacks.
    for column, members in class_groups.items():
        dated = members[np.isfinite(group_keys[members])]
        if not is_held_out[members].any() and (count := round(fraction * len(dated))):
            is_held_out[dated[-count:]] = True
            older_classes.append(column)
    for column, members in class_groups.items():
        if (~is_held_out[members]).mean() < MIN_TRAINING_SHARE:
            is_held_out[members[: math.ceil(RESTORED_TRAINING_SHARE * len(members))]] = False
            newer_classes.append(column)
    return older_classes, newer_classes
