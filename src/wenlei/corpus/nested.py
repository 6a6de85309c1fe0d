"""Nested lists and records, as exported by annotation tools or serialized into a table cell."""

import ast
import json
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

_MAX_SERIALIZED_LENGTH = 100_000
_QUOTED = r"""(?:"([^"\\]*)"|'([^'\\]*)')"""
_NUMPY_LIST = re.compile(rf"\[\s*(?:{_QUOTED}\s*)+\]")
_UNQUOTED_LIST = re.compile(r"\[([^\[\]{}\"]*)\]")
_NUMPY_SCALAR = re.compile(r"np\.\w+\(('[^']*'|[^()']*)\)")
_BOOLEANS = dict.fromkeys(("1", "true", "yes", "y", "是", "√", "✓", "✔"), True)
_BOOLEANS |= dict.fromkeys(("", "0", "false", "no", "n", "否", "×"), False)
_ANNOTATOR_KEYS = ("user_id", "user", "annotator", "completed_by")
_UNSUBMITTED_STATUSES = ("discarded", "draft")
_CHAT_ROLES = {
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "gpt": "assistant",
    "system": "system",
}
CHOICE_KEYS = ("choices", "taxonomy", "rating")


class Votes(list[Any]):
    """One annotation per annotator. Unlike a list of labels, the items are expected to agree."""


def parse_boolean(cell: Any) -> bool | None:
    if cell is None or cell != cell:
        return False
    word = str(cell).strip().lower()
    if word not in _BOOLEANS and word[0].isdecimal():
        with suppress(ValueError):
            return {0.0: False, 1.0: True}.get(float(word))
    return _BOOLEANS.get(word)


def parse_serialized_cell(cell: Any) -> Any:
    """Parse a list or record in JSON, Python or NumPy syntax. Return any other `cell` unchanged."""
    if (
        not isinstance(cell, str)
        or not cell.startswith(("[", "{", "("))
        or len(cell) > _MAX_SERIALIZED_LENGTH
    ):
        return cell
    if _NUMPY_LIST.fullmatch(cell):  # literal_eval would concatenate these comma-less items.
        return ["".join(groups) for groups in re.findall(_QUOTED, cell)]
    if (unquoted := _UNQUOTED_LIST.fullmatch(cell)) and "'" not in cell:
        return _split_unquoted_items(_NUMPY_SCALAR.sub(r"\1", unquoted[1]))
    for parse in (json.loads, ast.literal_eval):
        with (
            suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
            warnings.catch_warnings(),
        ):
            warnings.simplefilter("ignore")  # Invalid escape sequences in non-Python text.
            value = parse(_NUMPY_SCALAR.sub(r"\1", cell))
            if isinstance(value, list | dict):
                return value
            if isinstance(value, tuple | set) and all(isinstance(item, str) for item in value):
                return sorted(value)
    return cell


def _split_unquoted_items(content: str) -> list[str]:
    items = re.split("[,，]", content)
    # Spaces separate items in [0 1] or [体育 财经], but not in [real estate].
    if len(items) == 1 and not re.search("[a-zA-Z]", re.sub("True|False", "", content)):
        items = content.split()
    return [item.strip() for item in items if item.strip()]


def is_unsubmitted(status: Any) -> bool:
    return status in _UNSUBMITTED_STATUSES


def collect_annotations(items: list[Any], extract: Callable[[Any], Any]) -> list[Any]:
    """Apply `extract` to each submitted item, and group the results by annotator."""
    by_annotator: dict[str | None, list[Any]] = {}
    for index, item in enumerate(items):
        annotator = None
        if isinstance(item, dict):
            if item.get("was_cancelled") or is_unsubmitted(item.get("status")):
                continue
            annotator_ids = [str(item[key]) for key in _ANNOTATOR_KEYS if key in item]
            # A `result` or `value` is a complete annotation. doccano has one item per label instead.
            is_complete = "result" in item or (annotator_ids and ("value" in item or "values" in item))
            annotator = f"#{index}" if is_complete else next(iter(annotator_ids), None)
        if (value := extract(item)) is not None:
            by_annotator.setdefault(annotator, []).append(value)
    if by_annotator.keys() <= {None}:
        return by_annotator.get(None, [])
    return Votes(by_annotator.values())


def get_chat_role(record: dict[Any, Any]) -> str | None:
    """Return the speaker of a chat turn in OpenAI's or ShareGPT's layout, or None for any other record."""
    speaker = record.get("role") if "content" in record else "value" in record and record.get("from")
    return _CHAT_ROLES.get(speaker.strip().lower()) if isinstance(speaker, str) else None


def _get_turn_content(turn: dict[Any, Any]) -> Any:
    content = turn.get("content", turn.get("value"))
    if isinstance(content, list):  # Parts, of which some may be images.
        return [part.get("text") if isinstance(part, dict) else part for part in content]
    return content


def get_nested_value(value: Any, path: Sequence[str]) -> Any:
    """Return the value at the key sequence `path`, mapping over any list along it."""
    if not path:
        return value
    key, tail = path[0], path[1:]
    if isinstance(value, dict) and key == get_chat_role(value):
        return get_nested_value(_get_turn_content(value), tail)
    if isinstance(value, dict):
        return get_nested_value(value.get("value" if value.get("from_name") == key else key), tail)
    if not isinstance(value, list):
        return None
    if key.isdecimal():
        return get_nested_value(value[int(key)], tail) if int(key) < len(value) else None
    return collect_annotations(value, lambda item: get_nested_value(item, path))


def iter_leaves(value: Any) -> Iterator[Any]:
    stack = [value]
    while stack:
        item = stack.pop()
        if isinstance(item, list):
            stack += item[::-1]
        elif item is not None:
            yield item


def list_child_keys(record: dict[Any, Any]) -> list[str]:
    """List the keys to descend into. A Label Studio result is keyed by its question name."""
    if isinstance(question := record.get("from_name"), str):
        return [question] if isinstance(value := record.get("value"), dict) and is_choice(value) else []
    return [key for key in record if isinstance(key, str)]


def is_choice(record: dict[Any, Any]) -> bool:
    if "value" in record:
        return "label" in record or len(record) == 1 or any(key in record for key in _ANNOTATOR_KEYS)
    return len(record) == 1 and any(key in record for key in CHOICE_KEYS)


def is_class_scores(record: dict[Any, Any]) -> bool:
    """Return whether `record` maps classes to scores or booleans, like spaCy's `cats`."""
    return all(
        0 <= score <= 1
        if isinstance(score, int | float)
        else parse_boolean(score) is not None and score != ""
        for score in record.values()
    )
