"""The shared middleware, extended to reject cross-origin requests."""

from starlette.exceptions import HTTPException

from wenlei.utils.i18n import OptionFormatter, _
from wenlei.web.middleware import RequestMiddleware
from wenlei.workbench.web.messages import format_option
from wenlei.workbench.web.shell import STATIC_FILES

_PUBLIC_ROUTES = frozenset({"/", *(f"/static/{name}" for name in STATIC_FILES)})
_UPLOAD_ROUTES = frozenset({"/api/files"})


class WorkbenchMiddleware(RequestMiddleware):
    public_routes, upload_routes, queued_routes, routes = (
        _PUBLIC_ROUTES,
        _UPLOAD_ROUTES,
        _UPLOAD_ROUTES,
        _PUBLIC_ROUTES | _UPLOAD_ROUTES,
    )

    def _get_option_formatter(self, route: str) -> OptionFormatter:
        return format_option

    def _authorize(self, route: str, headers: dict[bytes, bytes]) -> None:
        super()._authorize(route, headers)
        if route not in self.public_routes and _is_cross_origin(headers):
            raise HTTPException(403, _("Another site's page may not use the workbench."))


def _is_cross_origin(headers: dict[bytes, bytes]) -> bool:
    """Browsers set these headers, and other clients send neither. Another port is another origin."""
    if site := headers.get(b"sec-fetch-site"):
        return site not in (b"same-origin", b"none")
    return b"origin" in headers and headers[b"origin"].partition(b"://")[2] != headers.get(b"host")
