"""Grouping documents into periods by their times."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from typing import cast

from wenlei.corpus.times import Time, format_time

MIN_PERIODS = 3
MAX_DISTINCT_NUMBERS, NUMBER_RANGE_COUNT = 12, 5
# Years, months, ISO weeks and days. The names sort chronologically.
_DAY_FORMATS, _HOUR_FORMAT = ("%Y", "%Y-%m", "%G-W%V", "%Y-%m-%d"), "%Y-%m-%d %H:00"


def group_by_period(times: Sequence[Time | None]) -> dict[str | None, list[int]]:
    """Return the indices in each period, the earliest first. Those with no time come last, under None."""
    distinct = sorted({time for time in times if time is not None})
    if not distinct:
        return {}
    if isinstance(distinct[0], datetime):
        names = _format_date_periods(cast(list[datetime], distinct))
    else:
        names = _format_number_periods(cast(list[float], distinct))
    name_by_time: dict[Time | None, str] = dict(zip(distinct, names, strict=True))
    indices = defaultdict(list)
    for index, time in enumerate(times):
        indices[name_by_time.get(time)].append(index)
    return {name: indices[name] for name in dict.fromkeys([*names, None]) if name in indices}


def _format_date_periods(times: list[datetime]) -> list[str]:
    """Use the longest unit that gives MIN_PERIODS, or else days. Only a single day has hours."""
    days = {time.date() for time in times}
    if len(days) == 1:
        has_hours = len({time.hour for time in times}) > 1
        return [time.strftime(_HOUR_FORMAT if has_hours else _DAY_FORMATS[-1]) for time in times]
    candidates = [{day: day.strftime(pattern) for day in days} for pattern in _DAY_FORMATS]
    names = next((each for each in candidates if len(set(each.values())) >= MIN_PERIODS), candidates[-1])
    return [names[time.date()] for time in times]


def _format_number_periods(numbers: list[float]) -> list[str]:
    if len(numbers) <= MAX_DISTINCT_NUMBERS:
        return list(map(format_time, numbers))
    bounds = [len(numbers) * index // NUMBER_RANGE_COUNT for index in range(NUMBER_RANGE_COUNT + 1)]
    names = [
        f"{format_time(numbers[start])}..{format_time(numbers[stop - 1])}" for start, stop in pairwise(bounds)
    ]
    return [names[bisect_right(bounds, index) - 1] for index in range(len(numbers))]
