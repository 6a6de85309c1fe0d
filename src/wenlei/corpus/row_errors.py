"""Row error codes. They are English strings, exposed as a prediction's `reason`."""

from wenlei.utils.i18n import _, render_in_english
from wenlei.utils.limits import MAX_DOCUMENT_CHARACTERS, MAX_NESTING_DEPTH

_MESSAGES: dict[str, str] = {}


def _register_error(message: str) -> str:
    _MESSAGES[render_in_english(message)] = message
    return render_in_english(message)


TOO_LONG = _register_error(_("longer than {limit:,} characters", limit=MAX_DOCUMENT_CHARACTERS))
TOO_FEW_CELLS = _register_error(_("too few columns"))
TOO_MANY_CELLS = _register_error(_("too many columns"))
UNDECODABLE = _register_error(_("undecodable bytes"))
NOT_JSON = _register_error(_("not a JSON object"))
UNCLOSED = _register_error(_("no closing </doc>"))
NESTED = _register_error(_("a nested value, not a text"))
TOO_DEEP = _register_error(_("nested over {limit} levels deep", limit=MAX_NESTING_DEPTH))
BINARY = _register_error(_("binary data, not a text"))


def get_error_message(problem: str) -> str:
    return _MESSAGES.get(problem, problem)
