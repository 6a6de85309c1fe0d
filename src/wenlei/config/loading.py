"""Settings from a preset, a TOML file, keywords and a model's name. A value means the same from each."""

import json
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from wenlei.config.presets import PRESETS
from wenlei.config.settings import AUTO, CONSUMERS_BY_SETTING, NETWORK_SETTINGS, Consumer, Settings
from wenlei.files.compression import open_binary
from wenlei.files.decoding import has_invalid_bytes, open_text
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _
from wenlei.utils.progress import Progress
from wenlei.utils.validation import validate_choice

# The frequency and tag of a jieba dictionary line. A number after Latin letters is part of the word: `iPhone 15`.
_FREQUENCY_AND_TAG = re.compile(
    r"\s+\d+\s+[a-z]{1,4}$|(?:(?<=[^\x00-\x7f])|(?<=\d))\s+\d+$|\t.*|(?<=[^\x00-\x7f])\s+[a-z]{1,4}$"
)


@dataclass(frozen=True)
class SettingsRequest:
    """The settings that a user's sources add up to, and the names that those sources set explicitly."""

    values: Settings
    explicit: frozenset[str] = frozenset()

    def with_source(self, source: Mapping[str, Any], directory: Path = Path()) -> "SettingsRequest":
        """Apply one source of settings. Word list paths are relative to `directory`."""
        overrides = _parse_source(source, directory)
        values, names = self.values.with_overrides(overrides), set(overrides)
        if "network" in names:  # as in the output of `wenlei info`, which lists every default too
            names = {name for name in names if getattr(values, name) != getattr(Settings, name)}
        return SettingsRequest(values, self.explicit | names)

    def resolve(self) -> Settings:
        values = self.values
        if values.has_cascade and values.network == AUTO and not NETWORK_SETTINGS.isdisjoint(self.explicit):
            return replace(values, network=True)
        return values

    def find_ignored(self, has_vectors: bool, has_encoder: bool) -> set[str]:
        """Return the explicit settings that the chosen model never reads."""
        consumers = self.values.consumers
        if has_vectors:
            consumers &= ~Consumer.WORD2VEC
            consumers |= Consumer.PRETRAINED_VECTORS if self.values.is_ensemble else Consumer(0)
        if has_encoder:
            consumers |= Consumer.ENCODER
        ignored = {name for name in self.explicit if not consumers & CONSUMERS_BY_SETTING[name]}
        return ignored - {"network"} if self.values.network is (Consumer.NETWORK in consumers) else ignored


def load_settings(
    preset: str | None,
    config: str | os.PathLike[str] | None,
    keywords: Mapping[str, Any],
    defaults: Settings | None = None,
) -> SettingsRequest:
    """Apply `preset`, then the TOML file `config`, then `keywords` to `defaults`."""
    request = SettingsRequest(defaults or Settings())
    if preset is not None:
        preset_values = PRESETS[validate_choice(_("preset"), preset, PRESETS)].settings
        request = SettingsRequest(request.with_source(preset_values).values)
    if config is not None:
        text = _read_text(config)
        try:
            request = request.with_source(tomllib.loads(text), Path(config).parent)
        except InputError as error:
            raise InputError(_("{place}: {message}", place=config, message=error.message)) from None
        except ValueError as error:
            raise InputError(
                _(
                    '{path}: {cause}. Write lines such as: model = "gru-attention"',
                    path=config,
                    cause=str(error),
                )
            ) from None
    return request.with_source(keywords)


def warn_of_ignored(names: set[str], model: str, progress: Progress) -> None:
    if names:
        message = _("{model} ignores these settings: {names}.", model=model, names=sorted(names))
        progress.log(_("Warning: {message}", message=message))


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Parse strings such as `layers=2` and `start_vectors=random`."""
    values = {}
    for assignment in assignments:
        name, equals, value = map(str.strip, assignment.partition("="))
        if not equals:
            raise InputError(_("Write a setting as name=value, not {text!r}.", text=assignment))
        try:
            values[name] = json.loads(value)
        except ValueError:
            values[name] = value
    return values


def load_builtin_stop_words() -> tuple[str, ...]:
    return tuple((files("wenlei") / "text/stop_words.txt").read_text("utf-8").split())


def _parse_source(source: Mapping[str, Any], directory: Path) -> dict[str, Any]:
    """Expand a model name such as `lstm-last:layers=2`, and replace word list paths with their words."""
    values = dict(source)
    if isinstance(values.get("model"), str):
        values["model"], *assignments = values["model"].split(":")
        values |= parse_assignments(assignments)
    values = {name.replace("-", "_"): value for name, value in values.items() if value is not None}
    for name in ("stop_words", "user_words"):
        value = values.get(name)
        if name == "stop_words" and isinstance(value, str) and value in ("builtin", "none"):
            values[name] = load_builtin_stop_words() if value == "builtin" else ()
        elif isinstance(value, str | os.PathLike):
            words = (
                _FREQUENCY_AND_TAG.sub("", line.strip())
                for line in _read_text(directory / value).splitlines()
            )
            values[name] = tuple(dict.fromkeys(filter(None, words)))
    return values


def _read_text(path: str | os.PathLike[str]) -> str:
    with open_binary(path) as file:
        text = open_text(file, str(path), None)[0].read().removeprefix("\ufeff")
    if has_invalid_bytes(text):
        raise InputError(_("{path} has bytes that cannot be decoded. Save it as UTF-8.", path=path))
    return text
