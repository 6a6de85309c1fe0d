"""Socket, logging and uvicorn setup."""

import gc
import logging
import os
import signal
import socket
import sys

import uvicorn
from starlette.types import ASGIApp

from wenlei.utils.errors import InputError, describe_os_error
from wenlei.utils.i18n import _
from wenlei.web.options import ServerOptions

# The longest that a short request waits for the GIL while a worker thread holds it.
GIL_SWITCH_SECONDS = 0.0002
BACKLOG = 2048

log = logging.getLogger("wenlei")


def configure_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    log.setLevel(logging.INFO)
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # It quotes malformed uploads.


def create_server(
    app: ASGIApp, listener: socket.socket, options: ServerOptions
) -> tuple[uvicorn.Server, str]:
    """Start listening, and return the uvicorn server and its URL."""
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        backlog=BACKLOG,
        timeout_keep_alive=75,  # Longer than a proxy's, so that the proxy closes first.
        timeout_graceful_shutdown=options.grace_seconds,
    )
    server = uvicorn.Server(config)
    # uvicorn re-raises the signal after shutdown, which would give a non-zero exit status.
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, server.handle_exit)
    sys.setswitchinterval(GIL_SWITCH_SECONDS)
    gc.collect()
    gc.freeze()  # Scanning long-lived library objects in each collection would stall requests.
    listener.listen(BACKLOG)
    host = f"[{options.host}]" if ":" in options.host else options.host
    return server, f"http://{host}:{listener.getsockname()[1]}{options.root_path}/"


def bind_socket(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        if os.name == "posix":  # On Windows this would let two servers share the port.
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
    except (OSError, TypeError) as error:
        cause = describe_os_error(error) if isinstance(error, OSError) else error
        message = _(
            "Cannot listen on {host}:{port} ({cause}). Change --host or --port.",
            host=host,
            port=port,
            cause=cause,
        )
        raise InputError(message) from None
    return listener
