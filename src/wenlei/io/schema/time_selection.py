"""Selecting the time column: by option, or by the name that a model stores. It is never inferred."""

from typing import Any

from wenlei.corpus.corpus import Corpus
from wenlei.corpus.options import ReadOptions
from wenlei.io.readers.frames import is_frame
from wenlei.io.schema.field_samples import FieldSample
from wenlei.io.schema.field_set import FieldSet
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _


def select_time_field(
    fields: FieldSet, options: ReadOptions, explicit: list[FieldSample], has_corrections: bool
) -> FieldSample | None:
    """Claim the time column. `explicit` has the text and label columns that the user named."""
    name = options.time_column or (options.training_schema and options.training_schema.time_column)
    if not name:
        return None
    # A review table may lack the column, and still contributes its corrections.
    is_required = bool(options.time_column) and not has_corrections
    sample = (fields.require_field if is_required else fields.find_field)(name, "time_column")
    if sample is None:
        return None
    if sample.field in {other.field for other in explicit}:
        if not options.time_column:
            return None
        raise InputError(
            _(
                "{source}: {option} names {name!r}, which is also named as the text or the labels.",
                source=fields.source,
                option=Option("time_column"),
                name=name,
            )
        )
    fields.claim(sample)
    return sample


def check_time_column_source(data: Any, time_column: str | int | None) -> None:
    """Raise InputError if `time_column` is set, and in-memory `data` cannot supply it."""
    if not time_column or is_frame(data):
        return
    if isinstance(data, Corpus) and str(time_column) in (data.time_column, data.read_options.time_column):
        return
    raise InputError(
        _(
            "{option} needs data in a table. For a corpus, pass it to wenlei.read.",
            option=Option("time_column"),
        )
    )
