"""Choosing an ordinal model's scale, and recognising numeric labels that may need one."""

from dataclasses import replace

import numpy as np

from wenlei.corpus.corpus import Corpus
from wenlei.corpus.label_table import LabelTable
from wenlei.corpus.scale import format_number, parse_number, require_values
from wenlei.corpus.spellings import rename_labels
from wenlei.corpus.table import format_list
from wenlei.model.classes import LabelSchema
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _
from wenlei.utils.progress import Progress

MAX_LEVELS = 11  # a scale of 0 to 10
ANCHOR_COUNT = 5
MAX_DECIMAL_CLASSES = 20
MIN_NOTED_CLASSES = 3  # two classes gain nothing from an order


def resolve_ordinal_schema(corpus: Corpus, table: LabelTable | None) -> tuple[Corpus, LabelSchema]:
    """Return `corpus` with one spelling of each number, and classes that are points on its scale."""
    table = table or LabelTable([], "")
    if corpus.ambiguities:
        raise InputError(corpus.ambiguities[0])
    numbers = {name: number for name in table.names if (number := parse_number(name)) is not None}
    if len(numbers) < len(table.names) or table.parents or any(table.rules.values()):
        raise InputError(
            _(
                "With {ordinal}, the classes in {source} must be numbers, without parents or rules.",
                ordinal=Option("ordinal"),
                source=table.source,
            )
        )
    corpus = replace(corpus, label_lists=rename_labels(corpus.label_lists, table.aliases))
    values = require_values(corpus)
    corpus = replace(corpus, label_lists=[(format_number(value),) for value in values], multi_label=False)
    points = np.union1d(values, list(numbers.values()))
    has_levels = len(points) <= MAX_LEVELS and bool((points % 1 == 0).all())
    if len(points) > MAX_LEVELS:
        points = choose_anchors(np.append(values, list(numbers.values())))
    names = list(map(format_number, points))
    levels = {name: format_number(number) for name, number in numbers.items()}
    return corpus, LabelSchema(
        names,
        aliases={alias: levels[name] for alias, name in table.aliases.items() if levels[name] in names},
        descriptions={levels[name]: text for name, text in table.descriptions.items()},
        scale_kind="levels" if has_levels else "continuous",
    )


def choose_anchors(values: np.ndarray) -> np.ndarray:
    """Return some of `values`, including both ends.

    Their quantiles collapse onto a dominant value, so they are averaged with those of the distinct values.
    """
    fractions, distinct = np.linspace(0, 1, ANCHOR_COUNT), np.unique(values)
    positions = (np.quantile(values, fractions) + np.quantile(distinct, fractions)) / 2
    return np.unique(distinct[np.abs(distinct[:, None] - positions).argmin(axis=0)])


def check_numeric_classes(classes: LabelSchema, progress: Progress) -> None:
    """Raise InputError if the classes look like scores, or log a note if they may be ratings."""
    numbers = [number for name in classes.names if (number := parse_number(name)) is not None]
    if classes.multi_label or classes.parents:
        return
    if len(numbers) > max(MAX_DECIMAL_CLASSES, 0.9 * len(classes)) and any(number % 1 for number in numbers):
        raise InputError(
            _(
                "The labels are {count:,} different numbers with decimals: {examples}. If they are scores, pass "
                "{ordinal}. If they are class codes, list them in a table and pass it with {labels}.",
                count=len(numbers),
                examples=format_list(classes.names, 5),
                ordinal=Option("ordinal"),
                labels=Option("label_table", flag="--labels"),
            )
        )
    if len(numbers) == len(classes) >= MIN_NOTED_CLASSES:
        progress.log(
            _(
                "The labels are numbers, and are treated as unordered classes. If they are ratings or scores, "
                "pass {ordinal}.",
                ordinal=Option("ordinal"),
            )
        )
