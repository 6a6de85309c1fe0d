"""Translation of Typer's help and errors, most of which bypass gettext. This patches Typer's internals."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _, get_language, join_sentences, load_catalogue

_UsageError: Any = typer.BadParameter.__base__  # Typer does not export it.


class _TranslationMixin:
    help: str | None

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        # A command's help is its docstring, which `make messages` collects.
        self.help = self.help and load_catalogue(get_language()).gettext(self.help)

    def get_usage(self, ctx: Any) -> str:
        return super().get_usage(ctx).replace("Usage: ", _("Usage: "), 1)  # type: ignore[misc]

    def get_help_option(self, ctx: Any) -> Any:
        if option := super().get_help_option(ctx):  # type: ignore[misc]
            option.help = _("Show this message and exit.")
        return option

    def format_help(self, ctx: Any, formatter: Any) -> None:
        from typer import rich_utils  # Slow to import, and only help needs it.

        rich_utils.ARGUMENTS_PANEL_TITLE = _("Arguments")
        rich_utils.OPTIONS_PANEL_TITLE = _("Options")
        rich_utils.COMMANDS_PANEL_TITLE = _("Commands")
        rich_utils.REQUIRED_LONG_STRING = _("[required]")
        rich_utils.DEFAULT_STRING = _("[default: {value}]", value="{}")
        with _fold_overflow(rich_utils):
            super().format_help(ctx, formatter)  # type: ignore[misc]


@contextmanager
def _fold_overflow(rich_utils: Any) -> Iterator[None]:
    """Fold overlong cells. Rich would truncate Chinese sentences, which have no spaces to wrap at."""
    make_text = rich_utils._make_rich_text

    def make_folded_text(**arguments: Any) -> Any:
        text = make_text(**arguments)
        text.overflow = "fold"
        return text

    rich_utils._make_rich_text = make_folded_text
    try:
        yield
    finally:
        rich_utils._make_rich_text = make_text


class Command(_TranslationMixin, TyperCommand):
    pass


class Group(_TranslationMixin, TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with _translate_usage_errors(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        with _translate_usage_errors(ctx):
            return super().invoke(ctx)


@contextmanager
def _translate_usage_errors(ctx: Any) -> Iterator[None]:
    try:
        yield
    except _UsageError as error:
        if get_language() == "en" or type(error).__name__ == "NoArgsIsHelpError":
            raise
        advice = _("See `{command} --help`.", command=(error.ctx or ctx).command_path)
        raise InputError(join_sentences(*_describe_usage_error(error), advice)) from None


def _describe_usage_error(error: Any) -> Iterator[str]:
    english = error.format_message()
    quoted = re.findall(r"'([^']*)'", english) or [""]
    if english.startswith("No such option"):
        yield _("There is no option {name}.", name=error.option_name)
        if error.possibilities:
            yield _("Did you mean {names}?", names=sorted(error.possibilities))
    elif english.startswith("No such command"):
        yield _("There is no command {name}.", name=quoted[0])
        if quoted[1:]:
            yield _("Did you mean {names}?", names=quoted[1:])
    elif english.startswith("Missing command"):
        yield _("Name a command.")
    elif english.startswith("Missing"):
        yield _("{name} is missing.", name=quoted[0])
    elif english.startswith("Invalid value for"):
        yield _describe_invalid_value(quoted[0], error.param, english)
    elif "does not take a value" in english:
        yield _("{name} takes no value.", name=quoted[0])
    elif "requires an argument" in english:
        yield _("{name} needs a value.", name=quoted[0])
    elif extra := re.search(r"extra argument\S* \((.*)\)", english, re.DOTALL):
        yield _("These arguments are not expected: {arguments}.", arguments=extra[1])
    else:
        yield english


def _describe_invalid_value(name: str, parameter: Any, english: str) -> str:
    if "integer" in english:
        return _("{name} must be {kind}.", name=name, kind=_("a whole number"))
    if "valid number" in english or "float" in english:
        return _("{name} must be {kind}.", name=name, kind=_("a number"))
    if "not readable" in english:
        return _("{name} cannot be read. Check its permissions.", name=name)
    low, high = getattr(parameter, "min", None), getattr(parameter, "max", None)
    if low is not None and high is not None:
        return _("{name} must lie from {low} to {high}.", name=name, low=low, high=high)
    if low is not None:
        return _("{name} must be at least {limit:,}.", name=name, limit=low)
    return _("{name} cannot take that value.", name=name)
