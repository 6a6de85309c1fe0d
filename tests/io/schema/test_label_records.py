import json

import pytest

from wenlei.io.schema.label_records import load_label_table
from wenlei.utils.errors import InputError

ROWS = [
    ("编号", "类别", "别名", "上级", "关键词", "必选词"),
    ("", "文体", "", "", "", ""),
    (1, "体育", "足球、篮球", "文体", "比赛|球队", "欧冠"),
    (2, "文化、艺术", "", "文体", "", ""),
]


def format_rows(delimiter, end="\n"):
    return "".join(
        delimiter.join(f'"{cell}"' if "|" in str(cell) else str(cell) for cell in row) + end for row in ROWS
    )


def test_label_table_is_equal_in_every_format(save, save_workbook):
    records = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
    sources = [
        records,
        save("a.json", json.dumps(records)),
        save("a.csv", "类别表（九月）,,,,,\r\n\r\n" + format_rows(",", "\r\n") + ",,,,,\r\n"),
        save("b.csv", format_rows(";")),
        save("a.txt", format_rows("\t")),
        save_workbook(Sheet1=[("类别表",), *ROWS]),
    ]
    for table in map(load_label_table, sources):
        assert (table.names, table.ids) == (["文体", "体育", "文化、艺术"], {"1": "体育", "2": "文化、艺术"})
        assert table.aliases == {"足球": "体育", "篮球": "体育"}
        assert table.parents == {"体育": "文体", "文化、艺术": "文体"}
        assert (table.keywords, table.rules) == ({"体育": ["比赛", "球队"]}, {"体育": ["欧冠"]})


@pytest.mark.parametrize(
    ("text", "names", "ids"),
    [
        ("体育\n\n文化,艺术\n类型\n", ["体育", "文化,艺术", "类型"], {}),
        ('类别\n体育\n"文化,艺术"\n', ["体育", "文化,艺术"], {}),
        ("iPhone 15\niPhone 16\n", ["iPhone 15", "iPhone 16"], {}),
        ("1. 体育\n2、财经\n", ["体育", "财经"], {"1": "体育", "2": "财经"}),
        ("体育\t7\n财经\t8\n", ["体育", "财经"], {"7": "体育", "8": "财经"}),
    ],
)
def test_plain_list_loads_as_label_table(save, text, names, ids):
    table = load_label_table(save("a.txt", text))
    assert (table.names, table.ids) == (names, ids)


def test_header_without_label_column_is_rejected(save):
    with pytest.raises(InputError, match="no column called label"):
        load_label_table(save("a.csv", "编号,别名\n1,足球\n2,股票\n"))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("甲,乙,\n乙,丙,\n丙,甲,", "Row 4 of .*cycle, 丙 → 甲 → 乙 → 丙"),
        ("甲,,丁\n乙,,丁", "Row 3 of .*'丁' stands for both '甲' and '乙'"),
        ("甲,,乙\n乙,,", "Row 2 of .*'乙' stands for both"),
        ("甲,,\n乙,丁,", "Row 3 of .*the parent '丁' is not in the table"),
        ("甲,,\n乙,,\n丙,甲,\n丙,乙,", "Row 5 of .*two parents"),
        ("甲,,\n,甲,", "Row 3 of .*has no label"),
        ("甲,,丁,戊\n乙,,", "Row 2 of .*more cells than its header: 戊"),
    ],
)
def test_invalid_label_table_is_rejected_with_row_number(save, rows, message):
    with pytest.raises(InputError, match=message):
        load_label_table(save("a.csv", "label,parent,aliases\n" + rows))
