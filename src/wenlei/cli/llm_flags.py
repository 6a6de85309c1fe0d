"""The flags of the commands that can call an LLM."""

from typing import Annotated

import typer

from wenlei.llm.endpoint import DEFAULT_MAX_DOCUMENTS, KEY_VARIABLE, URL_VARIABLE
from wenlei.utils.i18n import _

LLM_OPTION = typer.Option(
    "--llm",
    metavar="MODEL",
    help=_("Send texts to this model, at an OpenAI-compatible endpoint. Needs wenlei[llm]."),
    rich_help_panel="LLM",
)
LlmModel = Annotated[str | None, LLM_OPTION]
LlmUrl = Annotated[
    str | None,
    typer.Option(
        metavar="URL",
        help=_(
            "The endpoint (default: {url}). The API key is read from {key}.",
            url=URL_VARIABLE,
            key=KEY_VARIABLE,
        ),
        rich_help_panel="LLM",
    ),
]
MaxDocuments = Annotated[
    int | None,
    typer.Option(
        metavar="N",
        min=1,
        help=_(
            "Ask about at most N documents, cached ones included (default: {count}).",
            count=DEFAULT_MAX_DOCUMENTS,
        ),
        rich_help_panel="LLM",
    ),
]
