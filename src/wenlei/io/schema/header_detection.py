"""Finding a table's header row, which may be absent or below a title."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from wenlei.corpus.column_names import TEXT_ROLES, get_column_role, normalize_name
from wenlei.corpus.options import ReadOptions, TrainingSchema
from wenlei.io.schema import column_statistics as stats
from wenlei.io.schema.column_statistics import get_column_values
from wenlei.utils.i18n import plural

_MAX_SEARCH_ROWS = 20
_MAX_SEARCH_COLUMNS = 100
_MAX_PREAMBLE_ROWS = 4
_MAX_NAME_LENGTH = 40
_MAX_CHINESE_NAME_LENGTH = 8
_PREAMBLE = re.compile(r"[:：]|\d{4}[-/.年]\d|^(制表|填表|填报|编制|导出|审核人|统计人)")
Rows = Sequence[Sequence[str]]


def find_named_header(rows: Rows, options: ReadOptions) -> int | None:
    """Return the index of the row with the most conventional or expected column names."""
    schema = options.training_schema or TrainingSchema()
    names = (*options.text_columns, *options.label_columns, *schema.text_columns, schema.label_column)
    names += (options.time_column, schema.time_column)
    expected = {normalize_name(name) for name in names if name and not name.isdecimal()}
    best, best_count = None, 0
    for index, row in enumerate(rows[:_MAX_SEARCH_ROWS]):
        known = [
            column
            for column, cell in enumerate(row)
            if get_column_role(cell) or normalize_name(cell) in expected
        ]
        if len(known) > best_count and (len(known) > 1 or _is_column_name(rows, index, known[0])):
            best, best_count = index, len(known)
        elif best == index - 1 and len(known) == best_count > 1:  # The lower row of a merged header.
            best = index
    return best


def _count_filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _count_words(rows: Rows, column: int) -> float:
    return stats.compute_mean_word_count(get_column_values(rows, column))


def _is_column_name(rows: Rows, index: int, column: int) -> bool:
    """Verify a lone conventional name, since 评论 is also a news class, and 内容 a word."""
    row = rows[index]
    if any(_count_filled(above) >= _count_filled(row) for above in rows[:index]):
        return _is_header_below_title(rows, index, column)
    below = [other for other in rows[index + 1 :] if other != row]
    word_counts = [_count_words(below, other) for other in range(len(row))]
    for other, cell in enumerate(row):
        limit = max(8, min(word_counts[other] / 2, _MAX_NAME_LENGTH))
        if other != column and stats.compute_mean_word_count([cell]) > limit:
            return False  # A document whose label is 评论.
    values = get_column_values(below, column)
    if row[column].strip() in values:
        return False
    if get_column_role(row[column]) in TEXT_ROLES and stats.are_short(values, 4):
        return word_counts[column] == max(word_counts)
    return True


def _is_header_below_title(rows: Rows, index: int, column: int) -> bool:
    """In a table of one column, a title has as many cells as the header."""
    above, values = rows[:index], get_column_values(rows[index + 1 :], column)
    return (
        index < _MAX_PREAMBLE_ROWS
        and get_column_role(rows[index][column]) in TEXT_ROLES
        and all(_count_filled(row) == 1 for row in rows)
        and all(len("".join(row)) <= _MAX_NAME_LENGTH for row in above)
        and len(values) > index
        and not stats.are_short(values, _MAX_CHINESE_NAME_LENGTH)
        and not any(map(get_column_role, get_column_values(above, column)))
    )


def find_header(rows: Rows, options: ReadOptions) -> tuple[list[str] | None, int]:
    """Return the header, if any, and the number of rows before the data."""
    index = find_named_header(rows, options)
    if index is not None:
        if not any(get_column_role(name) in (*TEXT_ROLES, "predicted") for name in rows[index]):
            index = _skip_preamble(rows, index)
        return _merge_header_rows(rows, index)
    for index, row in enumerate(rows[:_MAX_SEARCH_ROWS]):
        if _count_filled(row) > 1 and (lower := _skip_preamble(rows, index)) != index:
            return _merge_header_rows(rows, lower)
        if _is_header_like(row, rows[index + 1 :]) and (index == 0 or len(row) > 1):
            return _merge_header_rows(rows, index)
        if _count_filled(row) > 1:
            return None, index if all(_is_title(above, rows[index:]) for above in rows[:index]) else 0
    return None, 0


def _skip_preamble(rows: Rows, start: int) -> int:
    """Return the index of a header below lines such as `制表人,张三,日期,2026-09-30`, or else `start`."""
    header, stop = start, start + _MAX_PREAMBLE_ROWS + 1
    body = rows[stop : start + _MAX_SEARCH_ROWS * 5] or rows[start + 2 :]
    width = min(max(map(len, body), default=0), _MAX_SEARCH_COLUMNS)
    prose = [column for column in range(width) if _count_words(body, column) > _MAX_CHINESE_NAME_LENGTH]
    if not prose or any(_count_words([rows[start]], column) > _MAX_NAME_LENGTH / 2 for column in prose):
        return start
    for index in range(start + 1, min(stop, len(rows) - 1)):
        row, above = rows[index], rows[header]
        if any(_count_words([row], column) > _MAX_CHINESE_NAME_LENGTH for column in prose):
            break
        has_names = all(get_column_values([row], column) for column in prose) and _count_filled(row) > 1
        # A rare label with a short text is header-like too, so the row above must look like a preamble.
        is_preamble = any(map(_PREAMBLE.search, above)) or _count_filled(above) != _count_filled(row)
        if has_names and is_preamble and _is_header_like(row, rows[index + 1 :]):
            header = index
    return header


def _merge_header_rows(rows: Rows, index: int) -> tuple[list[str], int]:
    for top in (index, index - 1):
        if 0 <= top < len(rows) - 2 and _is_two_row_header(rows[top], rows[top + 1], rows[top + 2 :]):
            pairs = zip_longest(rows[top], rows[top + 1], fillvalue="")
            return [lower if lower.strip() else upper for upper, lower in pairs], top + 2
    return list(rows[index]), index + 1


def _is_two_row_header(upper: Sequence[str], lower: Sequence[str], below: Rows) -> bool:
    """Return whether `upper` names column groups, in merged cells, and `lower` their members."""
    pairs = [(top.strip(), bottom.strip()) for top, bottom in zip_longest(upper, lower, fillvalue="")]
    return (
        any(get_column_role(top) in TEXT_ROLES and bottom in ("", top) for top, bottom in pairs)
        and any(bottom and not top for top, bottom in pairs)
        and _count_filled(upper) > 1
        and not any(
            name in get_column_values(below, column)
            or stats.are_codes([name])
            or len(name) > _MAX_NAME_LENGTH
            for column, (_, name) in enumerate(pairs)
            if name
        )
    )


def _is_title(row: Sequence[str], below: Rows) -> bool:
    """Return whether the row's only value is in a column of labels or ids, and is neither."""
    column = next((column for column, cell in enumerate(row) if cell.strip()), 0)
    values, cell = get_column_values(below, column), row[column].strip()
    if len(row) < len(below[0]) or cell in values or stats.are_codes([cell]):
        return False
    return stats.are_labels_or_codes(values)


def _is_header_like(row: Sequence[str], below: Rows) -> bool:
    if not below or len(row) < min(map(len, below[:5])):
        return False
    has_evidence, short_name_count = False, 0
    for column, name in enumerate(map(str.strip, row)):
        values = get_column_values(below, column)
        if not name or not values:
            continue
        is_english = name.isascii() and name.replace(" ", "_").isidentifier()
        if name in values or (stats.are_codes([name]) and not is_english):
            return False
        # A long cell is a text, unless its column holds labels or numbers.
        may_be_long = is_english or (len(values) > 5 and stats.are_labels_or_codes(values))
        if len(name) > (_MAX_NAME_LENGTH if may_be_long else _MAX_CHINESE_NAME_LENGTH):
            return False
        has_evidence |= (
            stats.are_numbers(values)
            or (len(row) > 1 and len(set(values)) <= len(values) / 2)
            or (is_english and stats.are_chinese(values))
        )
        short_name_count += len(values) >= 5 and len(name) < min(
            *map(len, values), sum(map(len, values)) / len(values) / 3
        )
    # One short cell may be a short document.
    return (has_evidence or short_name_count > 1) and (len(row) == 1 or _count_filled(row) > 1)


def describe_skipped_rows(header: list[str] | None, skipped: int) -> list[str]:
    count = skipped - (header is not None)
    note = plural(
        "passed over {count} row above the table", "passed over {count} rows above the table", count
    )
    return [note] if count else []
