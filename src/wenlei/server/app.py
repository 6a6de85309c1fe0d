"""The application: its routes, their OpenAPI description, and `run_server`."""

import os
from collections.abc import Callable, Coroutine
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Form, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, PlainTextResponse
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from wenlei.server.handlers import RequestHandlers
from wenlei.server.model_reloader import ModelReloader
from wenlei.server.page import build_page_response
from wenlei.server.schemas import (
    ErrorResponse,
    ExplainResponse,
    PredictRequest,
    PredictResponse,
    UploadForm,
    format_option_as_field,
)
from wenlei.server.uploads import MEDIA_TYPES
from wenlei.utils.i18n import OptionFormatter, _
from wenlei.web.metrics import Metrics
from wenlei.web.middleware import Handler, RequestMiddleware
from wenlei.web.options import BODY_TIMEOUT_SECONDS, MAX_EXPLAINED_CHARACTERS, MAX_FORM_FIELDS, ServerOptions
from wenlei.web.responses import EXPECTED_ERRORS, build_error_response, build_json_response
from wenlei.web.runner import bind_socket, configure_logging, create_server, log
from wenlei.web.ui_strings import format_option_as_control

_ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"model": ErrorResponse, "description": description}
    for status, description in {
        400: "The Host header is not allowed, or the request is malformed.",
        401: "The API key is missing or wrong.",
        408: f"The body stalled for {BODY_TIMEOUT_SECONDS} seconds.",
        413: "The request is too large.",
        422: "The request is invalid; see `detail`.",
        503: "The queue is full.",
        507: "The server's disk is full.",
    }.items()
}


class _ServerMiddleware(RequestMiddleware):
    public_routes = frozenset({"/", "/health", "/openapi.json"})
    upload_routes = frozenset({"/predict-file", "/page/file"})
    queued_routes = upload_routes | {"/predict", "/explain", "/page/answer"}
    routes = public_routes | queued_routes | {"/info", "/metrics"}

    def _get_option_formatter(self, route: str) -> OptionFormatter:
        return format_option_as_control if route.startswith("/page/") else format_option_as_field


class _FormLimitRoute(APIRoute):
    """Limits multipart forms, which by default may hold 1,000 fields and 1,000 files in memory."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def handle_with_limits(request: Request) -> Response:
            if self.body_field is None:
                return await handler(request)
            try:
                await request.form(max_files=1, max_fields=MAX_FORM_FIELDS)  # `request` caches the form.
            except (ValueError, LookupError):
                raise HTTPException(400) from None
            return await handler(request)

        return handle_with_limits


def create_app(path: Path, options: ServerOptions) -> tuple[RequestMiddleware, ModelReloader]:
    """Load and warm up the model at `path`, and build the ASGI application."""
    metrics = Metrics()
    reloader = ModelReloader(path, options.threads, metrics)
    handlers = RequestHandlers(reloader, options, metrics)
    page = build_page_response(options.root_path)
    # FastAPI's documentation pages load scripts from a CDN.
    app = FastAPI(title="wenlei", version=version("wenlei"), docs_url=None, redoc_url=None)
    # For OpenAPI only. The middleware checks the key before reading the body.
    security = [Depends(HTTPBearer(auto_error=False))] * bool(options.api_key)
    router = APIRouter(
        dependencies=security, responses={401: _ERROR_RESPONSES[401]}, route_class=_FormLimitRoute
    )

    direct_handlers: dict[str, Handler] = {"/predict": handlers.predict, "/explain": handlers.explain}
    schema = PredictRequest.model_json_schema()
    schema["properties"]["texts"]["maxItems"] = options.max_texts
    body = {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}
    for (route, handler), model in zip(
        direct_handlers.items(), (PredictResponse, ExplainResponse), strict=True
    ):
        router.post(route, response_model=model, responses=_ERROR_RESPONSES, openapi_extra=body)(handler)

    direct_handlers["/page/answer"] = handlers.predict_html

    file_response = {
        "description": "The table, labelled.",
        "content": {name: {} for name in MEDIA_TYPES.values()},
    }

    @router.post("/predict-file", response_class=Response, responses=_ERROR_RESPONSES | {200: file_response})
    async def predict_file(form: Annotated[UploadForm, Form(media_type="multipart/form-data")]) -> Response:
        """Return the uploaded table with prediction columns added."""
        return await handlers.predict_file(form)

    @router.post("/page/file", include_in_schema=False)
    async def predict_file_for_page(
        form: Annotated[UploadForm, Form(media_type="multipart/form-data")],
    ) -> Response:
        return await handlers.predict_file(form, for_page=True)

    @router.get("/info", name="info")
    async def get_info() -> Response:
        """Return the output of `wenlei info --json`, and the server's limits."""
        names = ("max_body_mb", "max_upload_mb", "max_upload_memory_mb", "max_texts", "max_queue")
        limits = {name: getattr(options, name) for name in names}
        limits["max_explained_characters"] = MAX_EXPLAINED_CHARACTERS
        return build_json_response(reloader.current.info() | {"limits": limits})

    @router.get("/metrics", name="prometheus_metrics", response_class=PlainTextResponse)
    async def get_metrics() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/health", name="health")
    async def get_health() -> dict[str, str]:
        """Needs no API key. The port opens only after the model's warm-up."""
        return {"status": "ok"}

    @app.get("/", name="home", response_class=HTMLResponse)
    async def get_page() -> Response:
        return page

    async def handle_error(request: Request, error: Exception) -> Response:
        return build_error_response(error)

    app.include_router(router)
    for error_type in EXPECTED_ERRORS:
        app.add_exception_handler(error_type, handle_error)
    return _ServerMiddleware(app, direct_handlers, options, metrics), reloader


def run_server(path: Path, options: ServerOptions) -> None:
    configure_logging()
    listener = bind_socket(options.host, options.port)  # First, to fail fast if the port is in use.
    app, reloader = create_app(path, options)
    server, address = create_server(app, listener, options)
    log.info("%s", _("Serving model {model} at {address}", model=reloader.current.id[:12], address=address))
    with reloader.watch_file():
        server.run([listener])
    if app.abandoned_count:
        log.error("%s", _("Stopped with {count} requests unanswered.", count=app.abandoned_count))
        os._exit(1)  # A normal exit would join their threads, exceeding the grace period.
