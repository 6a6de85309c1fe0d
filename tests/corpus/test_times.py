"""Parsing a time column, and grouping it into periods."""

from datetime import UTC, date, datetime

import pytest

from wenlei.corpus.periods import group_by_period
from wenlei.corpus.times import format_time, parse_times
from wenlei.utils.errors import InputError


def parse_column(*cells, is_required=True):
    return parse_times(cells, lambda index: f"line {index + 1}", is_required)


def format_column(*cells):
    return [None if time is None else format_time(time) for time in parse_column(*cells)[0]]


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-03-05", "2024/3/5", "2024.3.5", " ２０２４－０３－０５ ", "20240305", 20240305, 20240305.0),
        *(
            "2024年3月5日",
            "2024 年 03 月 05 号",
            "24年3月5日",
            "二〇二四年三月五日",
            "2024年3月5日（星期二）",
        ),
        *("5 March 2024", "Mar 5, 2024", "05-Mar-2024", date(2024, 3, 5), datetime(2024, 3, 5)),
    ],
)
def test_parse_times_reads_date(cell):
    assert format_column(cell) == ["2024-03-05"]


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-03-05T15:30:00", "2024/3/5 15:30", "2024/3/5 3:30 PM", "20240305153000", 45356 + 15.5 / 24),
        *(
            "2024年3月5日15时30分",
            "2024年3月5日 下午3:30",
            "2024/3/5 下午 3:30:00",
            "2024年3月5日 周二 15:30",
        ),
        *(1709623800, "1709623800000", 1709623800 * 10**9, "1.7096238E+12", "2024-03-05 07:30Z"),
        *("2024-03-05 15:30 GMT+8", "Tue Mar 05 15:30:00 CST 2024", "Tue, 05 Mar 2024 02:30:00 -0500"),
        *("2024-03-05 02:30 EST", datetime(2024, 3, 5, 7, 30, tzinfo=UTC)),
    ],
)
def test_parse_times_reads_instant(cell):
    assert parse_column(cell)[0] == [datetime(2024, 3, 5, 7, 30, tzinfo=UTC)]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["03/04/2024", "25/04/2024 9:00"], ["2024-04-03", "2024-04-25 09:00:00"]),
        (["03/04/2024", "04/25/2024"], ["2024-03-04", "2024-04-25"]),
        (["3/4/24", "4/25/24"], ["2024-03-04", "2024-04-25"]),
        (["2024年12月", "202501", "2024年十月二十一日"], ["2024-12-01", "2025-01-01", "2024-10-21"]),
        ([45356, 45356, 45357], ["2024-03-05", "2024-03-05", "2024-03-06"]),
        ([45356, 45357, 45358], ["45356", "45357", "45358"]),
        ([45356, "2024-03-06"], ["2024-03-05", "2024-03-06"]),
        (["0", "10", "1,000", "", None, "N/A"], ["0", "10", "1000", None, None, None]),
        (["2024-03-05T23:00Z", "2024-03-05 22:00"], ["2024-03-05 23:00:00", "2024-03-05 22:00:00"]),
    ],
)
def test_parse_times_decides_from_whole_column(cells, expected):
    assert format_column(*cells) == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["05/05/2024", "03/04/2024"], "line 2: the order of the day and the month in '03/04/2024'"),
        (["25/04/2024", "26/04/2024", "04/27/2024"], "line 3: the order of the day and the month"),
        (["24/03/05"], "is ambiguous"),
        (["3月5日"], "line 1: '3月5日' is not a date"),
        (["March 5"], "is not a date"),
        (["2024-13-05"], "is not a date"),
        (["2024-03-05 10:00 XYZ"], "is not a date"),
        (["2024-03-05", "7"], "line 2: '7' is not a date"),
        (["", None], "empty in every row"),
    ],
)
def test_parse_times_rejects_unusable_column(cells, message):
    with pytest.raises(InputError, match=message):
        parse_column(*cells)
    times, (warning,) = parse_column(*cells, is_required=False)
    assert times == [] and message in warning


def test_parse_times_counts_rare_unreadable_value_as_missing():
    times, warnings = parse_column(*["2024-03-05"] * 10, "昨天")
    assert times[-1] is None
    assert warnings == ["1 time is unreadable, and counts as missing: '昨天' at line 11"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2024-01-01", "2022-05-01", "2023-01-01"], {"2022": [1], "2023": [2], "2024": [0]}),
        (
            ["2023-12-01", "", "2024-01-09", "2024-02-09"],
            {"2023-12": [0], "2024-01": [2], "2024-02": [3], None: [1]},
        ),
        (["2024-03-04", "2024-03-11", "2024-03-18"], {"2024-W10": [0], "2024-W11": [1], "2024-W12": [2]}),
        (["2024-03-04 9:00", "2024-03-05 9:00"], {"2024-03-04": [0], "2024-03-05": [1]}),
        (["2024-03-04 9:10", "2024-03-04 11:00"], {"2024-03-04 09:00": [0], "2024-03-04 11:00": [1]}),
        ([10, 9], {"9": [1], "10": [0]}),
        (range(15), {f"{start}..{start + 2}": [start, start + 1, start + 2] for start in range(0, 15, 3)}),
    ],
)
def test_group_by_period_chooses_unit(cells, expected):
    assert list(group_by_period(parse_column(*cells)[0]).items()) == list(expected.items())
