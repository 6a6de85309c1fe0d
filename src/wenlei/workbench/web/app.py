"""The workbench's ASGI application, and its process."""

import html
import logging
import webbrowser
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError

from wenlei.llm.endpoint import Endpoint
from wenlei.utils.i18n import _
from wenlei.web.metrics import Metrics
from wenlei.web.options import ServerOptions
from wenlei.web.responses import EXPECTED_ERRORS, build_error_response, build_json_response
from wenlei.web.runner import bind_socket, configure_logging, create_server
from wenlei.workbench.exchange.sample import add_sample
from wenlei.workbench.storage.database import SCRATCH_DIRECTORY, WriteError
from wenlei.workbench.storage.project import ConflictError
from wenlei.workbench.web.class_routes import create_class_router
from wenlei.workbench.web.export_routes import create_export_router
from wenlei.workbench.web.file_routes import create_file_router
from wenlei.workbench.web.label_routes import create_label_router
from wenlei.workbench.web.llm_routes import create_llm_router
from wenlei.workbench.web.middleware import WorkbenchMiddleware
from wenlei.workbench.web.screens import create_screen_router
from wenlei.workbench.web.shell import create_shell_router
from wenlei.workbench.workbench import Workbench, open_workbench

_STATUS_CODES: dict[type, int] = {ConflictError: 409, WriteError: 507}
_ROUTER_FACTORIES = (
    create_label_router,
    create_class_router,
    create_file_router,
    create_export_router,
    create_llm_router,
    create_screen_router,
)

log = logging.getLogger("wenlei")


def create_app(workbench: Workbench) -> WorkbenchMiddleware:
    app = FastAPI(title="wenlei workbench", docs_url=None, redoc_url=None)
    app.include_router(create_shell_router())
    for create_router in _ROUTER_FACTORIES:
        app.include_router(create_router(workbench))
    app.add_exception_handler(Exception, _handle_unexpected_error)
    for error_type in EXPECTED_ERRORS:
        app.add_exception_handler(error_type, _handle_expected_error)
    return WorkbenchMiddleware(app, {}, workbench.options, Metrics())


def run_workbench(
    directory: Path,
    options: ServerOptions,
    token: str | None,
    vectors: str | None,
    sample: bool,
    open_browser: bool,
    endpoint: Endpoint | None = None,
) -> None:
    """Serve until interrupted. `token`, if given, is this launch's API key, and is put into the address."""
    configure_logging()
    # The directory is locked first. Otherwise a second workbench on it would only be told to change its port.
    with (
        open_workbench(directory, options, vectors, endpoint) as workbench,
        bind_socket(options.host, options.port) as listener,
    ):
        if sample and not workbench.project.state.pool.texts:
            add_sample(workbench.importer)
        server, address = create_server(create_app(workbench), listener, options)
        address += f"?token={token}" if token else ""
        log.info(
            "%s",
            _(
                "Ctrl+C stops the workbench. {directory} is open at {address}",
                directory=directory,
                address=address,
            ),
        )
        if open_browser:
            webbrowser.open(write_redirect_page(workbench.project.directory, address) if token else address)
        server.run([listener])


def write_redirect_page(directory: Path, address: str) -> str:
    """Return the URI of a private file that redirects to `address`. Other accounts can read a browser's arguments."""
    path = directory / SCRATCH_DIRECTORY / "open.html"
    path.parent.mkdir(exist_ok=True)
    path.write_text(
        f'<!doctype html><meta http-equiv="refresh" content="0; url={html.escape(address)}">', "utf-8"
    )
    return path.as_uri()


async def _handle_expected_error(request: Request, error: Exception) -> Response:
    if status := _STATUS_CODES.get(type(error)):
        return build_json_response({"detail": str(error)}, status)
    if not isinstance(error, RequestValidationError):
        return build_error_response(error)
    # The page shows `detail` to a person, so the field's name, which only a program can use, has its own key.
    first_error = error.errors()[0]
    detail = _("This request is not valid. Check the address, or reload the page.")
    if first_error["type"] == "string_too_long":
        detail = _(
            "That is too long. It may have {limit:,} characters at most.",
            limit=first_error["ctx"]["max_length"],
        )
    return build_json_response({"detail": detail, "field": ".".join(map(str, first_error["loc"]))[:100]}, 422)


async def _handle_unexpected_error(request: Request, error: Exception) -> Response:
    """Only respond: the middleware logs the error."""
    return build_json_response({"detail": _("wenlei failed on this request. Its log says where.")}, 500)
