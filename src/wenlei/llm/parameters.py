"""Optional request parameters, and the fallbacks for endpoints that reject them."""

import re
from typing import Any

# Reasoning multiplies the billed tokens, and these model families enable it by default.
_NO_REASONING: dict[str, dict[str, Any]] = {
    "deepseek-": {"thinking": {"type": "disabled"}},
    "qwen": {"enable_thinking": False},
}
_FORMAT_ERROR = re.compile("response_format|json|schema|grammar")


def build_parameters(model: str, schema: dict[str, Any]) -> dict[str, Any]:
    json_schema = {"name": "answer", "strict": True, "schema": schema}
    parameters = {"temperature": 0, "response_format": {"type": "json_schema", "json_schema": json_schema}}
    for prefix, extra in _NO_REASONING.items():
        parameters |= extra if model.lower().startswith(prefix) else {}
    return parameters


def relax_parameters(parameters: dict[str, Any], error: str, may_guess: bool) -> dict[str, Any] | None:
    """Return `parameters` without the one that caused `error`, or None if none did.

    With `may_guess`, an error that names no parameter removes the likeliest one.
    """
    error, relaxed = error.lower(), dict(parameters)
    named = [name for name in parameters if name != "response_format" and name in error]
    if named:
        del relaxed[named[0]]
    elif "response_format" in parameters and (may_guess or _FORMAT_ERROR.search(error)):
        if relaxed.pop("response_format")["type"] == "json_schema":
            relaxed["response_format"] = {"type": "json_object"}
    elif may_guess:
        relaxed.clear()
    return None if relaxed == parameters else relaxed
