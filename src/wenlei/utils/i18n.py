"""Translatable messages. See CONTRIBUTING.md."""

import gettext
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

Language = Literal["en", "zh"]
LOCALE_DIRECTORY = Path(__file__).parents[1] / "locale"
_WINDOWS_CHINESE = 0x04  # the primary language: the low ten bits of a language id


@dataclass(frozen=True)
class Option:
    """A reference to a user option in a message: its Python keyword, and optionally a value."""

    name: str
    value: object = None
    flag: str | None = None  # if it differs from `name` with hyphens


OptionFormatter = Callable[[Option], str]


def format_as_keyword(option: Option) -> str:
    return f"`{option.name}`" if option.value is None else f"`{option.name}={option.value!r}`"


_FLAG_ESCAPES = {"\n": "\\n", "\t": "\\t", "\u3000": "\\u3000"}  # As the reading flags accept them.


def format_as_flag(option: Option) -> str:
    flag = option.flag or f"--{option.name.replace('_', '-')}"
    if option.value is None or option.value is True:
        return flag
    value = _FLAG_ESCAPES.get(str(option.value), str(option.value))
    if re.fullmatch(r"[\w.=-]+", value, re.ASCII):
        return f"{flag} {value}"
    # Double quotes work in every shell, but do not protect these characters.
    return f"{flag} {shlex.quote(value)}" if re.search(r'["$`\\]', value) else f'{flag} "{value}"'


_language: ContextVar[Language | None] = ContextVar("language", default=None)
_option_formatter: ContextVar[OptionFormatter] = ContextVar("option_formatter", default=format_as_keyword)


@contextmanager
def use_locale(
    language: Language | None = None, option_formatter: OptionFormatter | None = None
) -> Iterator[None]:
    """Set the language and option formatter that render messages in this thread or task."""
    language_token, formatter_token = (
        _language.set(language or _language.get()),
        _option_formatter.set(option_formatter or _option_formatter.get()),
    )
    try:
        yield
    finally:
        _option_formatter.reset(formatter_token)
        _language.reset(language_token)


def get_language() -> Language:
    return _language.get() or _detect_system_language()


def _detect_system_language() -> Language:
    for variable in ("WENLEI_LANG", "LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"):
        if name := os.environ.get(variable):
            return "zh" if name.lower().startswith("zh") else "en"
    if sys.platform == "win32":
        import ctypes

        if ctypes.windll.kernel32.GetUserDefaultUILanguage() & 0x3FF == _WINDOWS_CHINESE:
            return "zh"
    return "en"


@cache
def load_catalogue(language: Language) -> gettext.NullTranslations:
    if language == "en":
        return gettext.NullTranslations()
    return gettext.translation("wenlei", LOCALE_DIRECTORY, [language], fallback=True)


class Message(str):
    """A string that retains its template and values.

    `str` and `format` render it in the current locale. Other string operations use its first rendering.
    """

    template: str
    plural_template: str | None
    values: dict[str, Any]

    def __new__(cls, template: str, values: dict[str, Any], plural_template: str | None = None) -> "Message":
        message = super().__new__(cls, _render(template, values, plural_template))
        message.template, message.values, message.plural_template = template, values, plural_template
        return message

    def __reduce__(self) -> tuple[Any, ...]:
        return Message, (self.template, self.values, self.plural_template)

    def __str__(self) -> str:
        return _render(self.template, self.values, self.plural_template)

    def __format__(self, spec: str) -> str:
        return format(str(self), spec)


def _render(template: str, values: dict[str, Any], plural_template: str | None) -> str:
    translations = load_catalogue(get_language())
    if plural_template is None:
        template = translations.gettext(template)
    else:
        template = translations.ngettext(template, plural_template, values["count"])
    return template.format_map({name: _render_value(value) for name, value in values.items()})


def _render_value(value: Any) -> Any:
    if isinstance(value, Option):
        return _option_formatter.get()(value)
    if isinstance(value, list):
        value = _Joined(tuple(value), ", ", "、")
    if isinstance(value, _Joined):
        separator = value.chinese if get_language() == "zh" else value.english
        return separator.join(str(_render_value(item)) for item in value.items)
    return str(value) if isinstance(value, Message) else value


@dataclass(frozen=True)
class _Joined:
    items: tuple[Any, ...]
    english: str
    chinese: str


def _(template: str, /, **values: Any) -> Message:
    """Create a message. Values that are messages, options or lists are rendered in its locale."""
    return Message(template, values)


def plural(singular: str, plural_template: str, count: int, /, **values: Any) -> Message:
    """Create a message whose template depends on `count`."""
    return Message(singular, values | {"count": count}, plural_template)


def join_messages(items: Iterable[Any], english: str = ", ", chinese: str = "、") -> Message:
    """Join `items` with each language's separator, retaining their templates, unlike `str.join`."""
    return Message("{items}", {"items": _Joined(tuple(items), english, chinese)})


def join_sentences(*messages: str | None) -> Message:
    return join_messages(filter(None, messages), " ", "")


def render_in_english(message: str) -> str:
    with use_locale("en"):
        return str(message)


def with_english_text(message: Message) -> Message:
    """Return a copy whose string value, as JSON and tables use it, is English. `str` still translates it."""
    with use_locale("en"):
        return Message(message.template, message.values, message.plural_template)
