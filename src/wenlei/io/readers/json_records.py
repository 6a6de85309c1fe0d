"""JSON and JSON Lines."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from wenlei.corpus.column_names import TEXT_ROLES, get_column_role
from wenlei.corpus.row_errors import NOT_JSON, TOO_DEEP, TOO_LONG, TOO_MANY_CELLS
from wenlei.corpus.table import LiteralFloat, Row, Table
from wenlei.files.decoding import iter_lines
from wenlei.io.readers.nulls import extract_cells
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _
from wenlei.utils.limits import MAX_COLUMNS, MAX_NESTING_DEPTH, MAX_ROW_CHARACTERS, MAX_UNPACKED_BYTES

_Record = tuple[int, Any, str | None]
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_CONTAINERS = (dict, list)
_START = re.compile(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:')
_SPACE = re.compile(r"[\s\ufeff]*")


def _parse_float(literal: str) -> float:
    if repr(value := float(literal)) == literal:
        return value
    number = LiteralFloat(value)
    number.literal = literal
    return number


_DECODER = json.JSONDecoder(strict=False, parse_float=_parse_float)  # Allow raw tabs inside strings.


def is_json(head: str, suffix: str) -> bool:
    return suffix in JSON_SUFFIXES or bool(_START.match(head))


def read_json(table: Table, text: io.TextIOWrapper, head: str) -> None:
    """Populate `table`. Its header grows as records introduce new keys."""
    lines = [line for line in head.split("\n", 100)[:100] if line.strip()]
    object_count = sum(line.startswith("{") and line.rstrip().endswith(("}", "},")) for line in lines)
    table.header, table.has_records = [], True
    if (
        len(lines) > (0 if table.is_caught_up else 1)
        and object_count >= len(lines) / 2
        and not lines[0].lstrip().startswith("[")
    ):
        table.format_name = "JSON Lines"
        table.rows = iter_record_rows(_parse_lines(iter_lines(text)), table.header)
        return
    table.format_name, table.unit = "JSON", "record"
    table.is_caught_up = None
    records = _extract_records(_parse_values(text, table.source), table.source)
    rows: Iterator[_Record] = (
        (number, [], TOO_DEEP) if _is_too_deep(record) else (number, record, None)
        for number, record in enumerate(records, 1)
    )
    if records and all(isinstance(record, list) for record in records):
        table.header, table.has_records = None, False
        table.rows = (row for row in rows if row[1] or row[2])
    else:
        table.rows = iter_record_rows(rows, table.header)


def _parse_lines(lines: Iterable[str]) -> Iterator[_Record]:
    for number, line in enumerate(lines, 1):
        if content := line.strip():
            try:
                record = _DECODER.decode(content.removesuffix(","))
            except RecursionError:
                yield number, {}, TOO_DEEP
            except ValueError:
                yield number, {}, TOO_LONG if len(line) >= MAX_ROW_CHARACTERS else NOT_JSON
            else:
                yield (number, {}, TOO_DEEP) if _is_too_deep(record) else (number, record, None)


def _is_too_deep(record: Any) -> bool:
    level = [record]
    for _depth in range(MAX_NESTING_DEPTH + 1):
        containers = [
            value.values() if type(value) is dict else value for value in level if type(value) in _CONTAINERS
        ]
        if not (
            level := [child for children in containers for child in children if type(child) in _CONTAINERS]
        ):
            return False
    return True


def iter_record_rows(records: Iterable[_Record], header: list[str]) -> Iterator[Row]:
    """Convert records to rows, appending new keys to `header`."""
    keys: set[str] = set()
    for number, record, problem in records:
        if isinstance(record, str):
            record = {"text": record}
        elif not isinstance(record, dict):
            record, problem = {}, problem or NOT_JSON
        if not keys.issuperset(record):
            if len(keys.union(record)) > MAX_COLUMNS:
                problem = TOO_MANY_CELLS
            else:
                header += [key for key in record if key not in keys]
                keys.update(record)
        yield number, extract_cells(record, header), problem


def _parse_values(text: io.TextIOWrapper, source: str) -> list[Any]:
    """Parse all top-level values. Tools such as jq concatenate several."""
    parts = []
    while part := text.read(2**22):
        parts.append(part)
        if len(parts) * 2**22 > MAX_UNPACKED_BYTES / 3:
            raise InputError(
                _(
                    "{source} is one JSON value of over {limit:,} characters. Save it as JSON "
                    "Lines, which may be of any size.",
                    source=source,
                    limit=MAX_UNPACKED_BYTES // 3,
                )
            )
    content, values, offset = "".join(parts), [], 0
    try:
        while (space := _SPACE.match(content, offset)) and space.end() < len(content):
            value, offset = _DECODER.raw_decode(content, space.end())
            values.append(value)
    except (ValueError, RecursionError) as error:
        raise InputError(
            _(
                "{source} is not valid JSON ({error}). Fix it there, or export it again.",
                source=source,
                error=str(error),
            )
        ) from error
    return values


def _extract_records(values: list[Any], source: str) -> list[Any]:
    if len(values) != 1 or not isinstance(value := values[0], list | dict):
        return values
    if isinstance(value, list):
        return value
    if any(isinstance(item, str) and get_column_role(key) in ("body", "text") for key, item in value.items()):
        return values
    lists = [
        key for key, item in value.items() if item and isinstance(item, list) and isinstance(item[0], dict)
    ]
    if len(lists) > 1:
        raise InputError(
            _(
                "{source} holds several lists of records ({lists}). Save each in its own file.",
                source=source,
                lists=list(lists),
            )
        )
    if lists:
        return list(value[lists[0]])
    if not value or not all(isinstance(item, list | dict) for item in value.values()):
        return values
    if any(get_column_role(key) in TEXT_ROLES for key in value):  # Columns, as pandas writes them.
        columns = {
            key: item if isinstance(item, dict) else dict(enumerate(item)) for key, item in value.items()
        }
        index = dict.fromkeys(row for cells in columns.values() for row in cells)
        return [{key: cells.get(row) for key, cells in columns.items()} for row in index]
    if all(isinstance(item, dict) for item in value.values()):
        return [{"id": key, **item} for key, item in value.items()]
    return [{"label": key, "text": text} for key, item in value.items() for text in item]
