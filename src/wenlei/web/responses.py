"""JSON responses and error mapping."""

import json
import logging
import traceback
from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args

import orjson
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from wenlei.corpus.choices import ChoiceNeeded
from wenlei.corpus.table import format_single_line
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Message, _
from wenlei.web.options import MAX_FORM_FIELDS

OutputFormat = Literal["csv", "tsv", "jsonl", "xlsx"]
EXPECTED_ERRORS = (HTTPException, InputError, RequestValidationError, ClientDisconnect)

log = logging.getLogger("wenlei")


def build_json_response(
    content: Any, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    try:
        body = orjson.dumps(content)
    except TypeError:  # A lone surrogate from the request cannot be encoded as UTF-8.
        body = json.dumps(content).encode()
    return Response(body, status, headers, "application/json")


def build_error_response(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return build_json_response({"detail": _format_detail(error)}, error.status_code, error.headers)
    if isinstance(error, ChoiceNeeded) and error.candidates:
        candidates = [
            {"name": item.name, "example": format_single_line(item.example, 30)} for item in error.candidates
        ]
        return build_json_response(
            {"detail": str(error), "option": error.option, "candidates": candidates}, 422
        )
    if isinstance(error, InputError):
        return build_json_response({"detail": str(error)}, 422)
    if isinstance(error, RequestValidationError):
        return build_json_response({"detail": format_validation_error(error.errors())}, 422)
    if isinstance(error, ClientDisconnect):
        return build_json_response({"detail": _("The request was cut short.")}, 400)
    # The exception's message is omitted, since it might quote a document.
    log.error("%s at:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return build_json_response({"detail": _("wenlei failed on this request. Its log says where.")}, 500)


def _format_detail(error: HTTPException) -> str:
    if isinstance(error.detail, Message):
        return str(error.detail)
    # Raised by Starlette or FastAPI, in English.
    if error.status_code == 404:
        return _("There is no such route. /openapi.json lists them.")
    if error.status_code == 405:
        return _("This route does not take that method. /openapi.json lists the routes.")
    return _("The form is malformed. It may hold one file and {fields} fields.", fields=MAX_FORM_FIELDS)


def create_queue_full_error() -> HTTPException:
    return HTTPException(503, _("The queue is full. Try again shortly."), {"Retry-After": "1"})


def format_validation_error(errors: Sequence[Any]) -> str:
    """Return a translatable message for the first of pydantic's `errors`."""
    error = errors[0]
    field, error_type = ".".join(map(str, error["loc"][:2]))[:100], error["type"]
    if error_type == "missing":
        return _("{field} is missing.", field=field)
    if error_type == "extra_forbidden":
        return _("{field} is not a field of this request.", field=field)
    if error_type == "greater_than_equal":
        return _("{field} must be at least {limit:,}.", field=field, limit=error["ctx"]["ge"])
    if error_type == "less_than_equal":
        return _("{field} must be at most {limit:,}.", field=field, limit=error["ctx"]["le"])
    if error_type == "literal_error":
        return _("{field} must be one of: {values}.", field=field, values=list(get_args(OutputFormat)))
    types = {"int": _("a whole number"), "float": _("a number"), "list": _("a list"), "string": _("a string")}
    if expected := types.get(error_type.partition("_")[0]):
        return _("{field} must be {expected}.", field=field, expected=expected)
    return _("{field} has the wrong form. /openapi.json describes the request.", field=field)
