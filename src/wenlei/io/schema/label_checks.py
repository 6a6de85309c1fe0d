"""Checks that an inferred label column holds classes, and not options, indices or a conversation."""

import re

from wenlei.corpus.choices import LABEL_COLUMN
from wenlei.io.schema.field_samples import FieldSample
from wenlei.io.schema.field_set import FieldSet
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _

_OPTION_LIST_NAME = re.compile(r"choices|options|candidates|选项|候选", re.IGNORECASE)
_INDEX = re.compile(r"\d{1,3}|[A-Z]")
_MIN_ROWS = 10


def check_inferred_labels(fields: FieldSet, labels: FieldSample) -> None:
    if labels.is_chat_turn and any(cell and len(cell) > 1 for cell in labels.cells):
        raise InputError(
            _(
                "{source} has conversations with several assistant turns, so the label is ambiguous. Keep "
                "one user turn and one assistant turn in each, or name a column with {option}.",
                source=fields.source,
                option=LABEL_COLUMN,
            )
        )
    others = [sample for sample in fields.free if sample.field != labels.field]
    if labels.labels and all(map(_INDEX.fullmatch, labels.labels)):
        for options in filter(_has_varying_options, others):
            if set(options.labels).isdisjoint(labels.labels):
                raise InputError(
                    _(
                        "{source}: {labels} holds indices into {options}, which differs from row to row. "
                        "Replace each index with its class name. If the indices are classes, pass {option}.",
                        source=fields.source,
                        labels=labels.field.flag_value,
                        options=options.field.flag_value,
                        option=Option("label_column", labels.field.flag_value),
                    )
                )
    if labels.has_several_per_row and (
        answers := [other for other in others if _selects_from(other, labels)]
    ):
        raise fields.make_choice_error(
            lambda **values: _(
                "{source}: one column lists options, and another selects one: {columns}. Choose with {option}.",
                **values,
            ),
            "label_column",
            [labels, *answers],
        )


def _has_varying_options(sample: FieldSample) -> bool:
    is_named = bool(_OPTION_LIST_NAME.search(sample.name)) and sample.has_several_per_row
    return (is_named or sample.is_option_list) and len(set(sample.label_lists)) > 1


def _selects_from(answer: FieldSample, options: FieldSample) -> bool:
    pairs = zip(answer.label_lists, options.label_lists, strict=False)
    count = sum(len(labels) == 1 and labels[0] in choices for labels, choices in pairs)
    return answer.hint != "other" and count >= max(_MIN_ROWS, 0.9 * len(options.label_lists))
