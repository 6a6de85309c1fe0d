"""Filtering by class (--classes) and sampling per class (--per-class)."""

import random
from collections import Counter
from collections.abc import Collection

from wenlei.corpus.corpus import Corpus
from wenlei.corpus.spellings import merge_spellings
from wenlei.corpus.table import format_list
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _


def filter_classes(corpus: Corpus, rows: list[int], names: Collection[str]) -> list[int]:
    """Remove labels outside `names` in place, and return the rows that still have a label."""
    classes = corpus.classes
    spellings = merge_spellings([Counter(names)], classes)
    if missing := [name for name in names if spellings.get(name, name) not in classes]:
        raise InputError(
            _(
                "{classes} names {missing}, which no document has. Check the names with `wenlei inspect`.",
                classes=Option("classes"),
                missing=format_list(missing),
            )
        )
    selected = {spellings.get(name, name) for name in names}
    filtered = {labels: tuple(filter(selected.__contains__, labels)) for labels in set(corpus.label_lists)}
    corpus.label_lists = list(map(filtered.__getitem__, corpus.label_lists))
    return [row for row in rows if corpus.label_lists[row]]


def sample_per_class(
    corpus: Corpus, rows: list[int], corrected: Collection[int], size: int, seed: int
) -> list[int]:
    """Select every corrected row, then random rows until each class has `size`."""
    if size < 1:
        raise InputError(
            _("{per_class} must be at least 1, not {size}.", per_class=Option("per_class"), size=size)
        )
    order = [row for row in rows if row not in corrected]
    random.Random(seed).shuffle(order)
    selected = [row for row in rows if row in corrected]
    counts = Counter(label for row in selected for label in corpus.label_lists[row])
    for row in order:
        if any(counts[label] < size for label in corpus.label_lists[row]):
            counts.update(corpus.label_lists[row])
            selected.append(row)
    corpus.notes.append(
        _(
            "took {count:,} of {total:,} documents at random (seed {seed})",
            count=len(selected),
            total=len(rows),
            seed=seed,
        )
    )
    if small := sorted(label for label, count in counts.items() if count < size):
        corpus.warnings.append(
            _("fewer than {size:,} documents in: {short}", size=size, short=format_list(small))
        )
    return sorted(selected)
