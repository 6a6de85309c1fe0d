"""Arguments and flags that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from wenlei.config.loading import parse_assignments
from wenlei.config.presets import PRESETS
from wenlei.config.settings import Settings
from wenlei.utils.i18n import _
from wenlei.utils.validation import validate_choice
from wenlei.web.options import API_KEY_VARIABLE

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help=_("A file written by `wenlei train`."))]
DataFiles = Annotated[list[Path], typer.Argument(metavar="DATA...", help=_("Labelled files or directories."))]
AsJson = Annotated[bool, typer.Option("--json", help=_("Print JSON."))]
InputFile = Annotated[
    Path | None, typer.Argument(metavar="INPUT", help=_("A file or directory, or - for standard input."))
]
Texts = Annotated[
    list[str] | None, typer.Option("--text", metavar="TEXT", help=_("A text. Can be repeated."))
]
TopK = Annotated[int | None, typer.Option(metavar="K", min=1, help=_("Give the K likeliest classes."))]
Overwrite = Annotated[bool, typer.Option("--overwrite", help=_("Let -o replace an existing table."))]
Threads = Annotated[int | None, typer.Option(metavar="N", min=1, help=_("Threads (default: all cores)."))]
Seed = Annotated[int | None, typer.Option(metavar="N", min=0, help=_("Random seed (default: 0)."))]
Report = Annotated[
    Path | None, typer.Option(metavar="FILE.html", help=_("Also write a self-contained page."))
]
Valid = Annotated[
    Path | None, typer.Option(metavar="DATA", help=_("Validate on this, not on held-out rows."))
]
Config = Annotated[
    Path | None, typer.Option(metavar="FILE.toml", help=_("Settings, as `wenlei info` prints them."))
]
StopWords = Annotated[
    str | None, typer.Option(metavar="FILE", help=_("Stop words, one per line; or 'builtin'."))
]
UserDict = Annotated[Path | None, typer.Option(metavar="FILE", help=_("User dictionary, one word per line."))]
Host = Annotated[
    str,
    typer.Option(
        metavar="ADDRESS",
        help=_("A non-loopback address needs an API key in {variable}.", variable=API_KEY_VARIABLE),
    ),
]
Port = Annotated[int, typer.Option(metavar="N", min=0, max=65535, help=_("0 picks a free port."))]
NoApiKey = Annotated[bool, typer.Option("--no-api-key", help=_("Allow any address without a key."))]
AllowHost = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help=_("A Host header to accept, behind a proxy. Can be repeated.")),
]


def build_flag(
    panel: str, name: str, value_type: Any, metavar: str | None, help_text: str, **limits: Any
) -> inspect.Parameter:
    """Build an optional flag, for a decorator to add to a command's signature."""
    option = typer.Option(
        f"--{name.replace('_', '-')}", metavar=metavar, help=help_text, rich_help_panel=panel, **limits
    )
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[value_type | None, option]
    )


_flag = functools.partial(build_flag, _("Training"))
_TRAINING_FLAGS = [
    _flag("ordinal", bool, None, _("The labels are numbers on a scale: predict a value.")),
    _flag("preset", str, "NAME", _("A published configuration: {names}.", names=list(PRESETS))),
    _flag("config", Path, "FILE.toml", _("Settings, as `wenlei info` prints them.")),
    _flag("set", list[str], "NAME=VALUE", _("Any setting of docs/settings.md. Can be repeated.")),
    _flag("epochs", int, "N", _("Maximum number of epochs.")),
    _flag("batch_size", int, "N", _("Documents per batch.")),
    _flag("learning_rate", float, "RATE", _("Adam's learning rate for the network.")),
    _flag("layers", int, "N", _("Recurrent layers.")),
    _flag("hidden_size", int, "N", _("Units in each direction.")),
    _flag("dropout", float, "P", _("Dropout before the last layer.")),
    _flag("max_tokens", int, "N", _("Truncate the network's input to N words.")),
    _flag("stop_words", str, "FILE", _("Stop words, one per line; or 'builtin', or 'none'.")),
    _flag("user_dict", Path, "FILE", _("User dictionary in jieba's format, one word per line.")),
    _flag(
        "vectors",
        str,
        "SOURCE",
        _("A word2vec file, or a spaCy model's directory or hub name, such as spacy/zh_core_web_md."),
    ),
    _flag(
        "encoder",
        str,
        "NAME_OR_DIR",
        _("A Hugging Face encoder to include, as a second stage for uncertain texts."),
    ),
    _flag("freeze_vectors", bool, None, _("Do not train the network's initial embeddings.")),
    _flag("run_dir", Path, "DIR", _("Directory for curves, checkpoints and cached encoder outputs.")),
    _flag("resume", bool, None, _("Continue the run in --run-dir.")),
    _flag("threads", int, "N", _("Threads (default: all cores).")),
    _flag("device", str, "D", _("auto, cpu, cuda or cuda:N.")),
]


def with_training_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the command's parameter `training` with flags, which it receives as API keywords."""
    parameters = dict(inspect.signature(command).parameters)
    del parameters["training"]

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        flags = {flag.name: arguments.pop(flag.name) for flag in _TRAINING_FLAGS}
        flags["user_words"] = flags.pop("user_dict")
        assigned = parse_assignments(flags.pop("set") or [])
        for name in assigned:
            # Otherwise --set could override an API argument that is not a setting.
            validate_choice(_("setting"), name.replace("-", "_"), vars(Settings()))
        command(
            training=assigned | {key: value for key, value in flags.items() if value is not None}, **arguments
        )

    run.__signature__ = inspect.Signature([*parameters.values(), *_TRAINING_FLAGS])  # type: ignore[attr-defined]
    return run
