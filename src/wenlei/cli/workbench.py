"""`wenlei workbench`"""

import os
import secrets
import sys
from pathlib import Path
from typing import Annotated

import typer

from wenlei.api import require_training_libraries
from wenlei.cli.llm_flags import LlmModel, LlmUrl
from wenlei.cli.options import AllowHost, Host, Port
from wenlei.llm.endpoint import resolve_endpoint
from wenlei.utils.i18n import _
from wenlei.web.options import API_KEY_VARIABLE, ServerOptions

DEFAULT_PORT = 8100  # differs from serve's, so that both can run


def workbench(
    directory: Annotated[
        Path, typer.Argument(metavar="DIR", help=_("The project directory. Created if missing."))
    ],
    port: Port = DEFAULT_PORT,
    sample: Annotated[
        bool, typer.Option("--sample", help=_("Start a new project with the bundled sample."))
    ] = False,
    vectors: Annotated[
        str | None, typer.Option(metavar="SOURCE", help=_("Word vectors to use, as for `wenlei train`."))
    ] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help=_("Only print the address."))] = False,
    host: Host = ServerOptions.host,
    no_api_key: Annotated[
        bool,
        typer.Option(
            "--no-api-key", help=_("Run without a token: anyone who reaches the port can read the texts.")
        ),
    ] = False,
    allow_host: AllowHost = None,
    llm: LlmModel = None,
    llm_url: LlmUrl = None,
) -> None:
    """Label documents in the browser, while a model learns from you."""
    endpoint = resolve_endpoint(llm, llm_url)
    api_key = os.environ.get(API_KEY_VARIABLE, "").strip()
    token = None if api_key or no_api_key else secrets.token_urlsafe(24)
    options = ServerOptions(
        host=host,
        port=port,
        api_key=api_key or token,
        allow_anonymous=no_api_key,
        allowed_hosts=tuple(allow_host or ()),
    )
    with require_training_libraries():
        from wenlei.workbench.web.app import run_workbench

    # Without a desktop, `webbrowser` would start a text browser in this terminal.
    has_desktop = sys.platform != "linux" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys())
    run_workbench(
        directory,
        options,
        token,
        vectors,
        sample,
        has_desktop and sys.stderr.isatty() and not no_browser,
        endpoint,
    )
