import pytest

from wenlei.llm.answers import AnswerParser, strip_reasoning
from wenlei.llm.task import LabellingTask

NAMES = ["体育", "娱乐", "足球", "C", "C++", "IT", "非遗", "投诉(物流)", "科技/数码", "1.10"]
PARSER = AnswerParser(LabellingTask(NAMES, aliases={"文娱": "娱乐"}, parents={"足球": "球类"}))


@pytest.mark.parametrize(
    "answer",
    [
        "娱乐", "**娱乐**", "“娱乐”。", "【娱乐】", "娛樂", "文娱", "娱乐类", "- 娱乐", "2. 娱乐",
        "### 娱乐", "类别：娱乐", "**类别**：`娱乐`", "Label: 娱乐", "这篇文章属于娱乐类。",
        "娱乐\n\n理由：虽然提到了体育明星", "娱乐（不是体育）",
        "不属于体育，应该是娱乐", '{"label": "娱乐"}', '{"labels": ["娱乐"]}', '{"label": "**娱乐**"}', '["娱乐"]',
        '```json\n{"label": "娱乐", "reason": "体育"}\n```', '答案如下：{"类别": "娱乐"}', "{'label': '娱乐'}",
        '{"label": "娱乐"', '<think>{"label": "体育"}</think>\n娱乐', "也许是体育</think>娱乐",
    ],
)  # fmt: skip
def test_parser_removes_decoration(answer):
    assert PARSER.parse_answer(strip_reasoning(answer)) == ("娱乐",)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("**C++**", ("C++",)), ("c", ("C",)), ("ｉｔ", ("IT",)), ("非遗", ("非遗",)), ("类别：非遗", ("非遗",)),
        ("**投诉（物流）**", ("投诉(物流)",)), ("科技/数码。", ("科技/数码",)), ("球类 > 足球", ("足球",)),
        ('{"label": 1.10}', ("1.10",)), ("体育、娱乐", ("体育", "娱乐")), ("体育，娱乐", ("体育", "娱乐")),
        ('{"labels": ["体育", "军事"]}', ("体育",)), ('{"labels": []}', ()),
    ],
)  # fmt: skip
def test_parser_matches_whole_names(answer, expected):
    assert PARSER.parse_answer(answer) == expected


@pytest.mark.parametrize(
    "answer",
    [
        "军事", "体育用品", "不是体育", "这不属于体育", "非体育", "球类", "体育或军事", "It is hard to say", "3", "1.1",
        '{"label": null}', '{"label": {"a": 1}}', '{"label": "=cmd()"}', "[" * 5000, "<think>体育",
    ],
)  # fmt: skip
def test_parser_rejects_answers_without_a_class(answer):
    assert PARSER.parse_answer(strip_reasoning(answer)) is None


def test_parser_matches_only_levels_of_the_scale():
    parser = AnswerParser(LabellingTask(["-1", "0", "1", "4", "4.5"], ordinal=True))
    answers = [
        "4",
        "4.0",
        "**4分**",
        "评分：4/5",
        '{"label": 4}',
        '{"score": "4星"}',
        "4.50",
        "-1",
        "7",
        "3.4",
        "14",
    ]
    assert list(map(parser.parse_answer, answers)) == [("4",)] * 6 + [("4.5",), ("-1",), None, None, None]
