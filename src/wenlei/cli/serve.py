"""`wenlei serve`"""

import os
from typing import Annotated, Any

import typer

from wenlei.cli.options import AllowHost, Host, ModelFile, NoApiKey, Port, Threads
from wenlei.utils.i18n import _
from wenlei.web.options import API_KEY_VARIABLE, ServerOptions


def _build_limit(metavar: str, help_text: str) -> Any:
    return typer.Option(metavar=metavar, min=1, help=help_text, rich_help_panel=_("Limits"))


def serve(
    model: ModelFile,
    host: Host = ServerOptions.host,
    port: Port = ServerOptions.port,
    no_api_key: NoApiKey = False,
    allow_host: AllowHost = None,
    root_path: Annotated[str, typer.Option(metavar="/PATH", help=_("Where a proxy mounts the server."))] = "",
    threads: Threads = None,
    max_body: Annotated[int, _build_limit("MB", _("Maximum JSON body size."))] = ServerOptions.max_body_mb,
    max_upload: Annotated[int, _build_limit("MB", _("Maximum upload size."))] = ServerOptions.max_upload_mb,
    max_upload_memory: Annotated[
        int, _build_limit("MB", _("Maximum memory per upload."))
    ] = ServerOptions.max_upload_memory_mb,
    max_texts: Annotated[int, _build_limit("N", _("Maximum texts per request."))] = ServerOptions.max_texts,
    max_queue: Annotated[int, _build_limit("N", _("Maximum concurrent requests."))] = ServerOptions.max_queue,
    grace: Annotated[
        int, _build_limit("SECONDS", _("Time to finish requests on SIGTERM."))
    ] = ServerOptions.grace_seconds,
) -> None:
    """Serve a model over HTTP, with a demo page. The model reloads when its file is replaced."""
    options = ServerOptions(
        host=host,
        port=port,
        api_key=os.environ.get(API_KEY_VARIABLE, "").strip() or None,
        allow_anonymous=no_api_key,
        allowed_hosts=tuple(allow_host or ()),
        root_path=root_path.rstrip("/"),
        threads=threads,
        max_body_mb=max_body,
        max_upload_mb=max_upload,
        max_upload_memory_mb=max_upload_memory,
        max_texts=max_texts,
        max_queue=max_queue,
        grace_seconds=grace,
    )
    from wenlei.server.app import run_server

    run_server(model, options)
