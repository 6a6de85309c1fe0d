"""Reading a label table or a class.txt into records with English keys."""

import csv
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from wenlei.corpus.column_names import get_column_role, normalize_name
from wenlei.corpus.label_table import COLUMNS, LabelTable, Records, build_label_table
from wenlei.corpus.options import Purpose, ReadOptions
from wenlei.corpus.spellings import normalize_value
from wenlei.corpus.table import Table, format_cell
from wenlei.files.compression import COMPRESSED_SUFFIXES, open_binary
from wenlei.files.decoding import decode, decode_os_string, open_text, replace_invalid_bytes
from wenlei.io.readers.arrow import is_arrow, read_arrow
from wenlei.io.readers.json_records import is_json, read_json
from wenlei.io.readers.workbook import is_workbook
from wenlei.io.schema.sheets import read_workbook
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _

Grid = list[tuple[int, Sequence[Any]]]  # (row number, cells)

_SYNONYMS = {
    "label": "label name 类别 名称 类型 名稱 類型 类名 類別名稱",
    "id": "id ids labelid classid categoryid 编号 編號 类别编号",
    "aliases": "aliases alias 别名 別名",
    "parent": "parent parents 上级 上級 上级类别 父类 父類 父级",
    "keywords": "keywords keyword 关键词 關鍵詞 关键字 關鍵字",
    "always": "always 必选词 必選詞",
    "description": "description definition 说明 說明 描述 定义 定義 类别说明",
}
_COLUMN_BY_NAME = {name: column for column, names in _SYNONYMS.items() for name in names.split()}
_DELIMITERS = "\t,;|，； "
_MAX_SEARCH_ROWS, _MAX_BYTES = 20, 2**26
_NUMBERED_LINES = (
    r"(?P<id>\d+)(?:[\s,;:，：、]+|\.(?!\d)\s*)(?P<label>.+)",
    r"(?P<label>.+?)[\s,;:，：]+(?P<id>\d+)",
)


def load_label_table(value: Any) -> LabelTable | None:
    """Load a file, a DataFrame, a list of names, or a list of dicts such as `{"label": "足球", "parent": "体育"}`."""
    if value is None or isinstance(value, LabelTable):
        return value
    if isinstance(value, str | os.PathLike):
        source, records = os.fspath(value), read_label_records(Path(value))
    elif isinstance(value, Mapping) or not isinstance(value, Iterable):
        raise InputError(
            _("Give the label table as a file, a list of names, or a list with a dict for each class.")
        )
    else:
        rows: Any = value
        if hasattr(rows, "columns"):
            rows = rows.astype(object).where(rows.notna(), None).to_dict("records")
        source = _("the label table")
        records = [
            (number, _build_record(row.items()) if isinstance(row, Mapping) else {"label": row})
            for number, row in enumerate(rows, 1)
        ]
    table = build_label_table(records, source)
    if len(table.names) < 2:
        raise InputError(
            _("There are fewer than two classes in {source}. List them, one a line.", source=source)
        )
    return table


def read_class_names(path: Path, known: Collection[str] = ()) -> dict[str, str]:
    """Return names by id, which defaults to the row index. Unvalidated: the file may describe other data."""
    return {
        normalize_value(class_id): format_cell(row.get("label")).strip()
        for index, (_number, row) in enumerate(read_label_records(path, known))
        if (class_id := format_cell(row.get("id", index)).strip()).isdecimal()
    }


def add_class_ids(names: set[str], class_file: Path | None) -> None:
    """Add to the normalised `names` their ids in `class_file`."""
    if names and class_file:
        names |= {key for key, name in read_class_names(class_file).items() if normalize_value(name) in names}


def read_label_records(path: Path, known: Collection[str] = ()) -> Records:
    """Read the file's records. A line that equals a `known` class is never a header."""
    source = decode_os_string(str(path))
    # Calls the readers directly, since delimiter detection, and so io.formats, depends on this module.
    with open_binary(path) as stream:
        if is_workbook(stream.peek()):
            tables = read_workbook(stream, source, ReadOptions(), Purpose.INSPECT)
        elif is_arrow(stream.peek()):
            tables = [read_arrow(stream, source)]
        else:
            file, head = open_text(stream, source, None)
            name = Path(path.stem) if path.suffix.lower() in COMPRESSED_SUFFIXES else path
            if not is_json(head, name.suffix.lower()):
                text = replace_invalid_bytes(decode(stream.read(_MAX_BYTES), file.encoding))
                return _parse_text(re.sub("[\ufeff\0]", "", text), known)
            tables = [Table(source, "", iter(()))]
            read_json(tables[0], file, head)
        for table in tables:
            grid: Grid = [(number, cells) for number, cells, _problem in table.rows]
            return _parse_grid([(0, table.header), *grid] if table.header else grid, known)
    return []


def _resolve_column(header: str) -> str:
    """Return one of `COLUMNS`, or else `header`."""
    key = re.sub(r"\(.*\)$|[*:]", "", normalize_name(header))
    return _COLUMN_BY_NAME.get(key) or ("label" if get_column_role(header) == "label" else header.strip())


def _parse_text(text: str, known: Collection[str]) -> Records:
    lines = re.split("\r\n?|\n", text)
    heads = {delimiter: _split_lines(lines[:_MAX_SEARCH_ROWS], delimiter) for delimiter in _DELIMITERS}
    delimiter = max(heads, key=lambda key: _find_header(heads[key], known)[0])
    column_count, index = _find_header(heads[delimiter], known)
    if column_count and sum(map(bool, heads[delimiter][index][1])) > 1:
        return _parse_grid(_split_lines(lines, delimiter), known)
    # Each line of a plain list is one cell, since names may contain delimiters.
    names = (
        re.sub('^"(.*)"$', lambda cell: cell[1].replace('""', '"'), line.strip(" \t,;")) for line in lines
    )
    return _parse_grid([(number, [name]) for number, name in enumerate(names, 1)], known)


def _split_lines(lines: list[str], delimiter: str) -> Grid:
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=delimiter, skipinitialspace=True)
    try:
        return [(reader.line_num, cells) for cells in reader]
    except csv.Error:  # A cell exceeds csv's size limit.
        return []


def _list_nonblank(cells: Sequence[Any]) -> list[str]:
    return [text for cell in cells if (text := format_cell(cell).strip())]


def _find_header(grid: Grid, known: Collection[str]) -> tuple[int, int]:
    """Return the best header's count of recognised columns (0 if there is none), and its index."""
    best, is_first = (0, 0), True
    for index, (_number, cells) in enumerate(grid[:_MAX_SEARCH_ROWS]):
        names = _list_nonblank(cells)
        columns = set(map(_resolve_column, names)).intersection(COLUMNS)
        # Below the first line of a list, 类型 or 标签 is a class.
        may_be_header = len(names) > 1 or (is_first and not set(names) & set(known))
        if "label" in columns and may_be_header and len(columns) > best[0]:
            best = len(columns), index
        is_first &= not names
    return best


def _parse_grid(grid: Grid, known: Collection[str]) -> Records:
    grid = [(number, cells) for number, cells in grid if _list_nonblank(cells)]
    column_count, index = _find_header(grid, known)
    header = list(map(format_cell, grid[index][1])) if column_count else []
    rows = grid[index + bool(header) :]
    if sum(map(bool, header)) > 1:
        return [(number, _parse_row(header, cells, number)) for number, cells in rows]
    return _parse_list([(number, "\t".join(_list_nonblank(cells))) for number, cells in rows], known)


def _parse_row(header: list[str], cells: Sequence[Any], number: int) -> dict[str, Any]:
    width = max(index for index, name in enumerate(header) if name) + 1
    if extra := _list_nonblank(cells[width:]):
        raise InputError(
            _(
                "Row {row} of the label table has more cells than its header: {cells}. "
                "Within a cell, divide words with 、 or |.",
                row=number,
                cells=extra[:5],
            )
        )
    return _build_record(zip(header, cells, strict=False))


def _build_record(pairs: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
    """Key cells by column. A second header for the same column keeps its own name."""
    record: dict[str, Any] = {}
    for header, cell in pairs:
        column = _resolve_column(str(header))
        record[f"{header} " if column in record else column] = cell
    return record


def _parse_list(lines: list[tuple[int, str]], known: Collection[str]) -> Records:
    """Parse names with optional ids. Above numbered names, a line without digits is a title."""
    columns = set(map(_resolve_column, re.split(f"[{_DELIMITERS}]", lines[0][1]))) if lines else set()
    if len(columns.intersection(COLUMNS)) > 1:
        raise InputError(
            _(
                "The label table's header has no column called label or 类别. Add one, with the classes' names."
            )
        )
    has_title = len(lines) > 2 and not re.search(r"\d", lines[0][1]) and lines[0][1] not in known
    for pattern in _NUMBERED_LINES:
        matches = [(number, re.fullmatch(pattern, line)) for number, line in lines[has_title:]]
        records = [(number, match.groupdict()) for number, match in matches if match]
        names = {record["label"] for _number, record in records}
        if len(records) == len(matches) and len(names) > 1:  # iPhone 15 and iPhone 16 are names, not ids.
            return records
    return [(number, {"label": line}) for number, line in lines]
