"""The flags that build a command's `ReadOptions`."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from wenlei.cli.options import build_flag
from wenlei.corpus.options import ReadOptions, split_names
from wenlei.files.decoding import decode_os_string
from wenlei.utils.i18n import _

_ESCAPES = {"\\t": "\t", "tab": "\t", "space": " ", "\\n": "\n", "\\u3000": "\u3000"}

_flag = functools.partial(build_flag, _("Reading"))
_FILE_FLAGS = [
    _flag(
        "text_column",
        list[str],
        "COLUMN",
        _("The text's column, by name or number from 1. Repeat to join several."),
    ),
    _flag(
        "label_column",
        list[str],
        "COLUMN",
        _("The labels' column, by name or number from 1. Repeat for a matrix, levels or several labels."),
    ),
    _flag("label_separator", str, "TEXT", _('The separator between labels, such as "|".')),
    _flag("delimiter", str, "TEXT", _("The column delimiter (default: detected).")),
    _flag("encoding", str, "NAME", _("The text encoding, such as gb18030 (default: detected).")),
    _flag("sheet", list[str], "NAME", _("The workbook's sheet. Repeat to read several.")),
    _flag("prefix", str, "NAME", _("The task's own columns, NAME_predicted_label and NAME_corrected_label.")),
]
_SUBSET_FLAGS = [
    _flag("classes", str, "A,B,..", _("Keep only these classes.")),
    _flag("per_class", int, "N", _("Keep N documents of each class, drawn by --seed."), min=1),
    _flag("seed", int, "N", _("The seed for --per-class.")),
]
_TIME_FLAG = _flag(
    "time_column",
    str,
    "COLUMN",
    _("The column of dates or row numbers, to validate on the latest rows and show figures by period."),
)


def _with_flags(command: Callable[..., None], flags: list[inspect.Parameter]) -> Callable[..., None]:
    own_parameters = dict(inspect.signature(command, eval_str=True).parameters)
    options_name = next(name for name, item in own_parameters.items() if item.annotation is ReadOptions)
    del own_parameters[options_name]

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        for flag in _FILE_FLAGS + _SUBSET_FLAGS:
            if isinstance(value := arguments.get(flag.name), str):
                arguments[flag.name] = decode_os_string(value)
            elif isinstance(value, list):
                arguments[flag.name] = list(map(decode_os_string, value))
        delimiter, separator = arguments["delimiter"], arguments["label_separator"]
        read_options = ReadOptions(
            encoding=arguments["encoding"],
            delimiter=_ESCAPES.get(delimiter, delimiter),
            sheets=arguments["sheet"],
            text_columns=arguments["text_column"],
            label_column=arguments["label_column"],
            label_separator=_ESCAPES.get(separator, separator),
            prefix=arguments["prefix"],
            time_column=decode_os_string(arguments.get("time_column") or ""),
            classes=tuple(split_names(arguments.get("classes") or "")),
            per_class=arguments.get("per_class"),
            seed=arguments.get("seed") or 0,
        )
        command(**{options_name: read_options}, **{name: arguments[name] for name in own_parameters})

    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in own_parameters.values()]
    parameters += [flag for flag in flags if flag.name not in own_parameters]
    # Typer reads both attributes.
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def with_timed_data_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Like `with_data_flags`, with --time-column."""
    return _with_flags(command, [*_FILE_FLAGS, _TIME_FLAG, *_SUBSET_FLAGS])


def with_timed_input_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Like `with_input_flags`, with --time-column."""
    return _with_flags(command, [*_FILE_FLAGS, _TIME_FLAG])


def with_data_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the command's `ReadOptions` parameter with flags. A command's own `seed` also seeds --per-class."""
    return _with_flags(command, _FILE_FLAGS + _SUBSET_FLAGS)


def with_input_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Like `with_data_flags`, without the flags that select rows."""
    return _with_flags(command, _FILE_FLAGS)
