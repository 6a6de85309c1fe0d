"""Parsing a time column. Day/month order, time zone and numeric unit are decided once, from all of its values."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone
from typing import Any

from wenlei.corpus.table import format_cell, quote_truncated
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _, plural

# A timezone-aware datetime; or a float, if the column holds plain numbers, which only give an order.
Time = datetime | float

BEIJING_TIME = timezone(timedelta(hours=8))
MAX_UNREADABLE_SHARE = 0.1
MIN_YEAR, MAX_YEAR = 1900, 2199
_MAX_VALUE_LENGTH = 80
_MISSING_VALUE = re.compile(r"|-+|/|nat|nan|null|none|#?n/?a|\\n|无|未知|0000-00-00.*", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?(\d+|\d{1,3}(,\d{3})+)(\.\d+)?(e[-+]?\d+)?", re.IGNORECASE)
_EXCEL_EPOCH = datetime(1899, 12, 30)
_MIN_SERIAL, _MAX_SERIAL = 32_874, 73_051  # 1990 to 2100
_MIN_UNIX_SECONDS, _MAX_UNIX_SECONDS = 6e8, 4.1e9  # 1989 to 2099
_COMPACT_DATE = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)?(\d\d)?(\d\d)?(\d\d)?")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)(?:[-/.](\d\d?))?(?=$|[ T])")
_UNKNOWN_ORDER = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d?)(?=$|[ T,])(.*)")
_FIELD_ORDERS = ((0, 1, 2), (2, 1, 0), (2, 0, 1))  # the indices of the year, the month and the day
_NAMED_MONTH = re.compile(
    r"(?=.*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)).*\b\d{4}\b", re.IGNORECASE
)
_OFFSET_PREFIX = re.compile(r"\b(?:GMT|UTC) ?(?=[-+]\d)")  # dateutil would invert GMT+8, as POSIX does
# In Chinese data, CST is China Standard Time.
_ZONE_HOURS = {
    "UTC": 0,
    "GMT": 0,
    "Z": 0,
    "CST": 8,
    "HKT": 8,
    "SGT": 8,
    "JST": 9,
    "KST": 9,
    "CET": 1,
    "CEST": 2,
}
_ZONE_HOURS |= {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_CHINESE_DIGITS = str.maketrans("〇○零一二三四五六七八九", "000123456789")
_CHINESE_REWRITES: list[tuple[str, Any]] = [
    (r"(\d?)十(\d?)", lambda match: (match[1] or "1") + (match[2] or "0")),
    (r"^(\d\d) ?年", lambda match: f"{_expand_year(match[1])}年"),
    (r" ?年 ?(\d\d?) ?月 ?(\d\d?) ?[日号號]?", r"-\1-\2 "),
    (r" ?年 ?(\d\d?) ?月份?$", r"-\1"),
    (r"^(\d{4}) ?年$", r"\1-01"),
    (r"(\d\d?)[时時点點](\d\d?)?分?(?:(\d\d?)秒)?", lambda match: ":".join(match.groups("00"))),
    (r"(?:上午|早上|凌晨) ?([\d:]+)", r" \1 AM"),
    (r"(?:下午|晚上) ?([\d:]+)", r" \1 PM"),
]


def parse_times(
    cells: Sequence[Any], format_location: Callable[[int], str], is_required: bool = True
) -> tuple[list[Time | None], list[str]]:
    """Return each cell's time, or None where it is missing or unreadable, and warnings.

    A column that cannot be used raises InputError if `is_required`, and otherwise gives no times and a warning.
    """
    try:
        return _parse_column(list(map(_normalise_cell, cells)), format_location)
    except InputError as error:
        if is_required:
            raise
        return [], [_("there are no figures by period. {message}", message=error.message)]


def compute_sort_keys(times: Sequence[Time | None]) -> list[float]:
    """Return numbers that sort as `times` do, with NaN for None."""
    return [
        math.nan if time is None else time.timestamp() if isinstance(time, datetime) else time
        for time in times
    ]


def format_time(time: Time) -> str:
    if isinstance(time, datetime):
        return time.strftime("%Y-%m-%d %H:%M:%S").removesuffix(" 00:00:00")
    return format_cell(time)


def _normalise_cell(cell: Any) -> str | None:
    text = cell.isoformat() if isinstance(cell, date) else format_cell(cell)[:_MAX_VALUE_LENGTH]
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    return None if _MISSING_VALUE.fullmatch(text) else text


def _parse_column(
    values: list[str | None], format_location: Callable[[int], str]
) -> tuple[list[Time | None], list[str]]:
    counts = Counter(value for value in values if value is not None)
    if not counts:
        if not values:
            return [], []
        raise InputError(_("{location}: the time column is empty in every row.", location=format_location(0)))

    def describe_value(value: str) -> dict[str, str]:
        return {"location": format_location(values.index(value)), "value": quote_truncated(value)}

    numbers = {value: float(value.replace(",", "")) for value in counts if _NUMBER.fullmatch(value)}
    numbers = {value: number for value, number in numbers.items() if math.isfinite(number)}
    unordered = {value: match for value in counts if (match := _UNKNOWN_ORDER.fullmatch(value))}
    dates = _parse_unordered_dates(unordered, describe_value)
    dates |= {
        value: _parse_text(value) for value in counts if value not in numbers and value not in unordered
    }
    has_text_dates = any(dates.values())
    dates |= {value: _convert_number(number) for value, number in numbers.items()}
    times: dict[str, Time] = {}
    if has_text_dates or _are_numeric_dates(numbers, dates, counts):
        # Unix timestamps are not in the count: they have no zone of their own.
        zones = Counter(
            time.utcoffset() for value, time in dates.items() if time and time.tzinfo and value not in numbers
        )
        zone = timezone(zones.most_common(1)[0][0] or timedelta()) if zones else BEIJING_TIME
        for value, time in dates.items():
            if time:
                times[value] = time.astimezone(zone) if time.tzinfo else time.replace(tzinfo=zone)
    else:
        times |= numbers

    warnings: list[str] = []
    unreadable = [value for value in counts if value not in times]
    unreadable_count = sum(map(counts.__getitem__, unreadable))
    if unreadable_count > MAX_UNREADABLE_SHARE * counts.total():
        raise InputError(
            _(
                "{location}: {value} is not a date, and {count:,} of the time column's {total:,} values are "
                "unreadable. Write dates like 2024-03-05, or use only row numbers.",
                count=unreadable_count,
                total=counts.total(),
                **describe_value(unreadable[0]),
            )
        )
    if unreadable:
        warnings.append(
            plural(
                "{count:,} time is unreadable, and counts as missing: {value} at {location}",
                "{count:,} times are unreadable, and count as missing, such as {value} at {location}",
                unreadable_count,
                **describe_value(unreadable[0]),
            )
        )
    return [None if value is None else times.get(value) for value in values], warnings


def _are_numeric_dates(
    numbers: dict[str, float], dates: dict[str, datetime | None], counts: Counter[str]
) -> bool:
    converted = [value for value in numbers if dates[value]]
    if not converted or sum(map(counts.__getitem__, converted)) < (1 - MAX_UNREADABLE_SHARE) * counts.total():
        return False
    # Row numbers can lie in the range of Excel's serials, but they neither repeat nor have fractions.
    return not all(
        counts[value] == 1 and numbers[value].is_integer() and numbers[value] <= _MAX_SERIAL
        for value in converted
    )


def _convert_number(number: float) -> datetime | None:
    """Read 20240305 and its like, an Excel serial, or Unix seconds, milliseconds, microseconds or nanoseconds."""
    if match := _COMPACT_DATE.fullmatch(format_cell(number)):
        with suppress(ValueError):
            year, month, day, hour, minute, second = map(int, match.groups("0"))
            return datetime(year, month, day if match[3] else 1, hour, minute, second)
    if _MIN_SERIAL <= number <= _MAX_SERIAL:
        return _EXCEL_EPOCH + timedelta(seconds=round(number * 86_400))
    for scale in (1, 1e3, 1e6, 1e9):
        if _MIN_UNIX_SECONDS <= number / scale <= _MAX_UNIX_SECONDS:
            return datetime.fromtimestamp(number / scale, UTC)
    return None


def _parse_unordered_dates(
    matches: dict[str, re.Match[str]], describe_value: Callable[[str], dict[str, str]]
) -> dict[str, datetime | None]:
    """Parse dates such as 03/04/2024, in the one field order that fits them all."""

    def parse_in_order(match: re.Match[str], order: tuple[int, int, int]) -> datetime | None:
        year, month, day = (match[index + 1] for index in order)
        if len(year) == 1 or not (1 <= int(month) <= 12 and 1 <= int(day) <= 31):
            return None
        return _parse_text(f"{_expand_year(year)}-{month}-{day}{match[4].removeprefix(',')}")

    candidates = [
        {value: parse_in_order(match, order) for value, match in matches.items()} for order in _FIELD_ORDERS
    ]
    valid_counts = [sum(map(bool, candidate.values())) for candidate in candidates]
    best = candidates[valid_counts.index(max(valid_counts))]
    for candidate, valid_count in zip(candidates, valid_counts, strict=True):
        for value, time in candidate.items():
            if time and time != best[value] and (valid_count == max(valid_counts) or not best[value]):
                raise InputError(
                    _(
                        "{location}: the order of the day and the month in {value} is ambiguous, and the "
                        "column's other dates do not decide it. Write the year first, as in 2024-03-05.",
                        **describe_value(value),
                    )
                )
    return best


def _expand_year(year: str) -> str:
    return year if len(year) > 2 else ("19" if int(year) >= 69 else "20") + year


def _parse_text(text: str) -> datetime | None:
    """Parse a date that starts with its year or names its month."""
    if not text.isascii():
        text = re.sub(r"(星期|周|週)[一二三四五六日天]|\([^)]*[\u4e00-\u9fff][^)]*\)|\(\)", " ", text)
        text = text.translate(_CHINESE_DIGITS)
        for pattern, replacement in _CHINESE_REWRITES:
            text = re.sub(pattern, replacement, text)
        text = " ".join(text.split())
    if match := _YEAR_FIRST.match(text):
        text = f"{match[1]}-{match[2]:0>2}-{match[3] or 1:0>2}{text[match.end() :]}"
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        if not match and not _NAMED_MONTH.match(text):
            return None
        from dateutil import parser

        try:
            time = parser.parse(
                _OFFSET_PREFIX.sub("", text), default=datetime(4, 1, 1), tzinfos=_resolve_zone
            )
            time.utcoffset()  # raises if the offset exceeds a day
        except (ValueError, OverflowError):
            return None
    return time if MIN_YEAR <= time.year <= MAX_YEAR else None


def _resolve_zone(name: str | None, offset_seconds: int | None) -> int | None:
    if offset_seconds is not None or name is None:
        return offset_seconds
    if name not in _ZONE_HOURS:
        raise ValueError(name)
    return _ZONE_HOURS[name] * 3600
