"""Distinguish a record's null values from its missing keys. Both are None in a row's cells."""

from collections.abc import Collection, Sequence
from typing import Any


class _CellsWithNulls(list[Any]):
    nulls: set[int]


def extract_cells(record: dict[str, Any], header: Sequence[str]) -> list[Any]:
    if None not in record.values():
        return list(map(record.get, header))
    cells = _CellsWithNulls(map(record.get, header))
    cells.nulls = {index for index, key in enumerate(header) if cells[index] is None and key in record}
    return cells


def get_null_columns(cells: Sequence[Any]) -> Collection[int]:
    return cells.nulls if isinstance(cells, _CellsWithNulls) else ()
