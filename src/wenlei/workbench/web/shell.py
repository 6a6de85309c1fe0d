"""The public page that hosts the screens, with its styles and scripts. It contains no user data."""

from importlib.resources import files
from typing import get_args

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import HTMLResponse

from wenlei.reporting.rendering import TemplateRenderer
from wenlei.utils.i18n import Language, use_locale
from wenlei.workbench.web.messages import get_script_messages

TEMPLATES = TemplateRenderer("wenlei.workbench.web")
STATIC_FILES = frozenset(file.name for file in (files("wenlei.workbench.web") / "static").iterdir())
# The policy allows only these scripts, and no request to another origin.
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",  # The address may hold the token.
    "Cache-Control": "no-store",
}


def create_html_response(content: str) -> HTMLResponse:
    return HTMLResponse(content, headers=_HEADERS)


def create_shell_router() -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @router.get("/")
    def get_shell() -> Response:
        messages = {}
        for language in get_args(Language):
            with use_locale(language):
                messages[language] = get_script_messages()
        return create_html_response(TEMPLATES.render("shell.html", messages=messages))

    @router.get("/static/{name}")
    def get_static_file(name: str) -> Response:
        if name not in STATIC_FILES:
            raise HTTPException(404)
        content = TEMPLATES.build_stylesheet(name) if name == "frame.css" else TEMPLATES.read_static(name)
        return Response(
            content, headers=_HEADERS, media_type="text/css" if ".css" in name else "text/javascript"
        )

    return router
