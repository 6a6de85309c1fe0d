"""Documents passed as `{column: text}`, from Python or over HTTP."""

from collections.abc import Mapping
from typing import Any

from wenlei.corpus.corpus import coerce_texts
from wenlei.io.schema.field_set import FieldSet
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _


def join_text_columns(cells: Mapping[Any, Any], columns: tuple[str, ...]) -> str:
    """Match a model's `columns` as in a file, and join their values with newlines."""
    if columns and all(name in cells for name in columns):
        return "\n".join(coerce_texts([cells[name] for name in columns]))
    names = list(map(str, cells))
    fields = FieldSet("A document", names, [list(cells.values())])
    samples = fields.match_text_columns(columns) or fields.find_text_by_name()
    if not samples and len(fields.all) != 1:
        raise InputError(
            _("Cannot tell which of {names} holds the text. Call it 'text'.", names=str(names[:10]))
        )
    return "\n".join(coerce_texts([sample.cells[0] for sample in samples or fields.all]))
