"""Parsing and validating the options that name classes: thresholds, targets and `keep`."""

from collections.abc import Iterable, Mapping
from typing import Any

from wenlei.corpus.options import split_names
from wenlei.corpus.table import format_list, quote_truncated
from wenlei.model.classes import LabelSchema
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _
from wenlei.utils.validation import validate_number

MAX_LISTED_CLASSES = 30

# A probability by class, or one or more strings of the form CLASS=P.
ClassValues = Mapping[Any, float] | str | Iterable[str]


def resolve_class_values(
    option_name: str, values: ClassValues | None, classes: LabelSchema
) -> dict[str, float]:
    """Return a value from 0 to 1 by class name. A class may also be given by its id or alias."""
    option, resolved = Option(option_name), {}
    for key, value in _parse_class_values(option, values):
        classes.require_labels(option_name)
        name = key if key in classes.nodes else classes.synonyms.get(key, key)
        if name not in classes.names and name in classes.nodes:
            raise InputError(
                _(
                    "{option} names {label}, a parent class. Name its children instead, or filter by it with "
                    "{keep} and {min_probability}.",
                    option=option,
                    label=quote_truncated(name),
                    keep=Option("keep"),
                    min_probability=Option("min_probability"),
                )
            )
        _require_known(option, [name], classes.names)
        if name in resolved:
            raise InputError(_("{option} names {label} twice.", option=option, label=quote_truncated(name)))
        resolved[name] = validate_number(option, value, float, 0, 1)
    return resolved


def resolve_keep_classes(
    values: str | Iterable[str] | None, min_probability: float | None, classes: LabelSchema
) -> tuple[str, ...]:
    """Parse each value as a class name, which may contain commas, or else as a list of names."""
    known, option = classes.nodes, Option("keep")
    texts = [] if values is None else map(str, _to_list(values))
    names = [name for text in texts for name in ([text] if text in known else split_names(text) or [text])]
    if names:
        classes.require_labels("keep")
    _require_known(option, names, known)
    if min_probability is not None:
        validate_number(Option("min_probability"), min_probability, float, 0, 1)
        if not names:
            raise InputError(_("{option} needs {other}.", option=Option("min_probability"), other=option))
    return tuple(sorted(set(names)))


def _parse_class_values(option: Option, values: ClassValues | None) -> list[tuple[str, Any]]:
    if values is None:
        return []
    if isinstance(values, Mapping):
        return [(str(key), value) for key, value in values.items()]
    pairs = []
    for text in map(str, _to_list(values)):
        # A class name may contain an equals sign, in either width.
        index = max(text.rfind("="), text.rfind("＝"))
        try:
            value = float(text[index + 1 :]) if index > 0 else None
        except ValueError:
            value = None
        if value is None:
            raise InputError(
                _(
                    "{option} takes a class and a number from 0 to 1, as in CLASS=0.9, not {text}.",
                    option=option,
                    text=quote_truncated(text),
                )
            )
        pairs.append((text[:index].strip(), value))
    return pairs


def _to_list(values: Any) -> list[Any]:
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def _require_known(option: Option, names: list[str], known: list[str]) -> None:
    if unknown := [name for name in names if name not in known]:
        raise InputError(
            _(
                "{option} names {unknown}, but the model's classes are {classes}.",
                option=option,
                unknown=[*map(quote_truncated, unknown)],
                classes=format_list(known, MAX_LISTED_CLASSES),
            )
        )
