"""Validation of the values that users pass as settings and options."""

import difflib
import math
from collections.abc import Iterable
from typing import Any, TypeVar

from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _, join_sentences

Number = TypeVar("Number", int, float)

MAX_NUMBER = 2**63 - 1


def validate_choice(kind: str, value: object, choices: Iterable[str]) -> str:
    """Return `value` if it is one of `choices`; otherwise raise InputError with the closest match."""
    choices = list(choices)
    if value in choices:
        return str(value)
    matches = difflib.get_close_matches(str(value), choices, 1, cutoff=0.5)
    hint = (
        _("Did you mean {name!r}?", name=matches[0])
        if matches
        else _("Choose from: {choices}.", choices=choices)
    )
    raise InputError(join_sentences(_("Unknown {kind} {value!r}.", kind=kind, value=value), hint))


def validate_number(
    name: str | Option, value: Any, number_type: type[Number], minimum: float = 0, maximum: float = MAX_NUMBER
) -> Number:
    """Return `value` as `number_type`, or raise InputError if it has another type or is out of range."""
    value = value.item() if getattr(value, "ndim", None) == 0 else value  # a NumPy scalar
    is_number = type(value) in (int, number_type)
    if is_number and minimum <= value <= maximum:
        return number_type(value)
    is_too_large = is_number and value > maximum
    if is_number and abs(value) > 1e300:  # Python refuses to format integers of over 4,300 digits
        value = math.inf if is_too_large else -math.inf
    fields = {"name": name, "kind": _("a whole number") if number_type is int else _("a number")}
    if is_too_large or maximum < 2**31 - 1:
        raise InputError(
            _(
                "{name} must be {kind} from {low} to {high}, not {value!r}.",
                low=minimum,
                high=maximum,
                value=value,
                **fields,
            )
        )
    raise InputError(
        _("{name} must be {kind} of at least {low}, not {value!r}.", low=minimum, value=value, **fields)
    )
