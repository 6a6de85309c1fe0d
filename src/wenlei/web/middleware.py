"""ASGI middleware: host, API key and body size checks, the queue limit, and latency metrics."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from functools import lru_cache

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wenlei.utils.i18n import OptionFormatter, _, use_locale
from wenlei.web.accept_language import parse_accept_language
from wenlei.web.metrics import Metrics
from wenlei.web.options import BODY_TIMEOUT_SECONDS, MAX_BULK_REQUESTS, MEGABYTE, ServerOptions, is_loopback
from wenlei.web.responses import build_error_response, create_queue_full_error

Handler = Callable[[Request], Awaitable[Response]]


class RequestMiddleware:
    """Subclasses list their routes.

    A POST to one of `direct_handlers` bypasses FastAPI, whose overhead exceeds a short prediction.
    """

    public_routes: frozenset[str]  # These need no API key.
    upload_routes: frozenset[str]
    queued_routes: frozenset[str]
    routes: frozenset[str]

    def __init__(
        self, app: ASGIApp, direct_handlers: dict[str, Handler], options: ServerOptions, metrics: Metrics
    ) -> None:
        self._app, self._direct_handlers = app, direct_handlers
        self._options, self._metrics = options, metrics
        self._allowed_hosts = set(map(_parse_host_name, options.allowed_hosts))
        self._checks_host = is_loopback(options.host) or bool(options.allowed_hosts)
        self._is_allowed_host_cached = lru_cache(64)(self._is_allowed_host)
        self._queued_count = self._upload_count = self.abandoned_count = 0
        metrics.queue.set_function(lambda: self._queued_count)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route, headers = self._resolve_route(scope["path"]), dict(scope["headers"])
        language = parse_accept_language(headers.get(b"accept-language", b""))
        with use_locale(language, self._get_option_formatter(route)):
            await self._handle_request(route, headers, scope, receive, send)

    def _get_option_formatter(self, route: str) -> OptionFormatter:
        raise NotImplementedError

    async def _handle_request(
        self, route: str, headers: dict[bytes, bytes], scope: Scope, receive: Receive, send: Send
    ) -> None:
        start_time, status, is_queued = time.perf_counter(), 0, False
        # uvicorn's root_path setting works only with a proxy that strips the prefix.
        scope["root_path"] = self._options.root_path
        is_upload = route in self.upload_routes

        def send_and_record(message: Message) -> Awaitable[None]:
            nonlocal status
            status = status or message["status"]
            return send(message)

        try:
            self._authorize(route, headers)
            receive = self._limit_body(receive, route, headers)
            if route in self.queued_routes:
                uploads_full = is_upload and self._upload_count >= MAX_BULK_REQUESTS
                if uploads_full or self._queued_count >= self._options.max_queue:
                    raise create_queue_full_error()
                self._queued_count, is_queued = self._queued_count + 1, True
                self._upload_count += is_upload
            if route in self._direct_handlers and scope["method"] == "POST":
                response = await self._direct_handlers[route](Request(scope, receive))
                await response(scope, receive, send_and_record)
            else:
                await self._app(scope, receive, send_and_record)
        except Exception as error:
            response = build_error_response(error)
            if not status:
                await response(scope, receive, send_and_record)
        except asyncio.CancelledError:  # The graceful shutdown timeout has expired.
            self.abandoned_count += 1
            if not status:
                response = build_error_response(HTTPException(503, _("The server is stopping.")))
                await response(scope, receive, send)
        finally:
            if is_queued:
                self._queued_count -= 1
                self._upload_count -= is_upload
            self._metrics.get_latency_histogram(route, status).observe(time.perf_counter() - start_time)

    def _resolve_route(self, path: str) -> str:
        """Strip `root_path` if the proxy has not. Unknown paths become "other", to bound metric labels."""
        if path not in self.routes:
            path = path.removeprefix(self._options.root_path) or "/"
        return path if path in self.routes else "other"

    def _is_allowed_host(self, header: bytes) -> bool:
        name = _parse_host_name(header.decode("latin-1"))
        return is_loopback(name) or name in self._allowed_hosts

    def _authorize(self, route: str, headers: dict[bytes, bytes]) -> None:
        # Prevents DNS rebinding, by which a web page could reach a loopback server.
        if self._checks_host and not self._is_allowed_host_cached(headers.get(b"host", b"localhost")):
            raise HTTPException(400, _("This Host is not served. Behind a proxy, name it with --allow-host."))
        if self._options.api_key and route not in self.public_routes:
            scheme, _space, key = headers.get(b"authorization", b"").partition(b" ")
            key_matches = secrets.compare_digest(key.strip(), self._options.api_key.encode())
            if not key_matches or scheme.lower() != b"bearer":
                detail = _("Send the API key as `Authorization: Bearer KEY`.")
                raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})

    def _limit_body(self, receive: Receive, route: str, headers: dict[bytes, bytes]) -> Receive:
        """Wrap `receive` with a timeout and a size limit, which Content-Length is checked against first."""
        megabytes = self._options.max_upload_mb if route in self.upload_routes else self._options.max_body_mb
        received, complete = 0, False

        def check_size(size: int) -> None:
            if size > megabytes * MEGABYTE:
                raise HTTPException(
                    413, _("A request may be {megabytes} MB at most. Send it in parts.", megabytes=megabytes)
                )

        async def receive_with_limits() -> Message:
            nonlocal received, complete
            try:
                # A stalled client would otherwise hold its queue slot indefinitely.
                async with asyncio.timeout(None if complete else BODY_TIMEOUT_SECONDS):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(
                    408, _("The body stalled for {limit} seconds.", limit=BODY_TIMEOUT_SECONDS)
                ) from None
            received, complete = received + len(message.get("body", b"")), not message.get("more_body")
            check_size(received)
            return message

        check_size(int(headers.get(b"content-length", 0)))
        return receive_with_limits


def _parse_host_name(host: str) -> str:
    """Remove the port, and the brackets of an IPv6 address."""
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    return name.lower()
