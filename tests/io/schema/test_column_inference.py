"""Column inference, and the ChoiceNeeded error for ambiguous columns."""

import csv
import io
import json
import pickle
import random

import pytest

import wenlei
from wenlei.corpus.checks import check_labels
from wenlei.corpus.choices import Candidate, ChoiceNeeded
from wenlei.io.streaming import Upload
from wenlei.utils.errors import InputError


def format_csv(rows):
    content = io.StringIO()
    csv.writer(content).writerows(rows)
    return content.getvalue()


def list_pairs(corpus):
    return list(zip(corpus.labels, corpus.texts, strict=True))


def test_label_inference_ignores_links_and_empty_lists(save, news):
    rows = [
        [
            4400 + n,
            f"01月0{n % 9 + 1}日 00:10",
            f"用户{n % 7}",
            text,
            f"['https://a.cn/{n}.jpg']" if n % 3 else "[]",
            n % 3 - 1,
        ]
        for n, (_, text) in enumerate(news)
    ]
    header = ["微博id", "微博发布时间", "发布人账号", "微博中文内容", "微博图片", "情感倾向"]
    corpus = wenlei.read(save("a.csv", format_csv([header, *rows]), "gbk"))
    assert list_pairs(corpus) == [(str(n % 3 - 1), text) for n, (_, text) in enumerate(news)]


@pytest.fixture
def hotline(save_workbook, news):
    header = ["工单编号", "类型", "诉求内容", "一级分类", "二级分类", "承办单位"]
    rows = [
        [f"GD{n}", "咨询投诉"[n % 2 * 2 :][:2], text, label, label + "甲乙"[n // 3 % 2], f"{label}局"]
        for n, (label, text) in enumerate(news)
    ]
    return save_workbook(Sheet1=[header, *rows])


def test_ambiguous_label_columns_raise_picklable_candidates(hotline):
    with pytest.raises(
        ChoiceNeeded, match=r"类型 \('咨询'\), 一级分类.*二级分类.*承办单位.*--label-column"
    ) as raised:
        wenlei.read(hotline)
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.option, error.candidates[1]) == ("label_column", Candidate("一级分类", "体育"))
    assert wenlei.read(hotline, **{error.option: error.candidates[1].name}).classes == [
        "体育",
        "科技",
        "财经",
    ]


def test_ambiguous_sheets_and_text_columns_raise_candidates(save_workbook, news):
    rows = [("label", "甲", "乙"), *((label, text, text[::-1]) for label, text in news)]
    path = save_workbook(一月=rows, 二月=rows)
    for options, option, names in (
        ({}, "sheet", ["一月", "二月"]),
        ({"sheet": "一月"}, "text_column", ["甲", "乙"]),
    ):
        with pytest.raises(ChoiceNeeded) as raised:
            wenlei.read(path, **options)
        assert (raised.value.option, [candidate.name for candidate in raised.value.candidates]) == (
            option,
            names,
        )


def test_level_columns_give_deepest_label_and_parents(hotline):
    corpus = wenlei.read(hotline, label_column=["一级分类", "二级分类"])
    assert (corpus.labels[:4], corpus.label_column) == (["体育甲", "财经甲", "科技甲", "体育乙"], "二级分类")
    assert corpus.parents == {parent + end: parent for parent in ("体育", "财经", "科技") for end in "甲乙"}
    for columns in (["类型", "一级分类"], ["二级分类", "一级分类"]):
        with pytest.raises(ChoiceNeeded, match="nor levels with the widest first"):
            wenlei.read(hotline, label_column=columns)


def test_overlapping_label_columns_are_multi_label(save, news, run_cli):
    rows = [(text, label, news[n - 1][0] if n % 2 else "") for n, (label, text) in enumerate(news)]
    path = save("a.csv", format_csv([("text", "主类", "副类"), *rows]))
    result = run_cli("inspect", path, "--label-column", "主类", "--label-column", "副类", "--json")
    assert [row["labels"] for row in json.loads(result.stdout)["first_rows"][:2]] == [
        ["体育"],
        ["财经", "体育"],
    ]


def test_header_detection_skips_preamble(save_workbook, news):
    preamble = [["九月稿件"], ["制表人", "张三", "日期", "2026-09-30"], ["稿号", "稿件正文摘录", "部门"]]
    rows = [[f"{n:03}", text, label] for n, (label, text) in enumerate(news[:12])]
    corpus = wenlei.read(save_workbook(稿件=[*preamble, *rows]))
    assert (list_pairs(corpus), corpus.text_columns) == (news[:12], ("稿件正文摘录",))


def test_label_columns_must_agree_across_files(save, news):
    master = save("master.csv", format_csv([("类别", "标题"), *news[:30]]))
    other = save(
        "other.csv",
        format_csv([("类型", "标题"), *(("图视"[n % 2], text) for n, (_, text) in enumerate(news[30:]))]),
    )
    with pytest.raises(ChoiceNeeded, match=r"disagree.*类别 \('体育'\).*类型 \('图'\).*--label-column"):
        wenlei.read([master, other])
    assert (
        list_pairs(wenlei.read([master, save("same.csv", format_csv([("栏目", "标题"), *news[30:]]))]))
        == news
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("b.csv", "类型,标题\n图文,新款芯片发布\n"),
        ("b.txt", "__label__科技 新款芯片发布\n"),
        ("b/科技/1.txt", "新款芯片发布"),
    ],
)
def test_label_column_option_applies_to_every_file(save, tmp_path, news, name, content):
    save(name, content)
    paths = [save("a.csv", format_csv([("类别", "标题"), *news])), tmp_path / name.split("/")[0]]
    with pytest.raises(InputError, match="has no column '类别'"):
        wenlei.read(paths, label_column="类别")


def test_check_labels_rejects_single_multi_label_row(save, news):
    records = [{"text": text, "label": [label]} for label, text in news * 2]
    records[7]["label"].append("体育")
    path = save("a.jsonl", "\n".join(map(json.dumps, records)))
    with pytest.raises(InputError, match=r"Only 1 of 120 .*a\.jsonl line 8.*--label-separator"):
        check_labels(wenlei.read(path))
    corpus = wenlei.read(path, label_separator="|")
    check_labels(corpus)
    assert corpus.labels[7] == ["财经", "体育"]


def test_record_column_is_rejected_as_text_or_label(save, news):
    records = [
        {"text": {"zh": text, "en": f"story number {text[-3:]} of the day"}, "label": label}
        for label, text in news
    ]
    path = save("a.jsonl", "\n".join(map(json.dumps, records)))
    with pytest.raises(ChoiceNeeded, match=r"holds records.*text\.zh"):
        wenlei.read(path, text_column="text")
    assert list_pairs(wenlei.read(path, text_column="text.zh")) == news
    with pytest.raises(InputError, match=r"line 1: This label is a record with the keys zh, en"):
        wenlei.read(path, text_column="label", label_column="text")


def generate_columns(rng, rows):
    def choose_values(*values):
        return [rng.choice(values) for _ in range(rows)]

    names = "类型,来源,状态,备注,tags,topic,部门,二级分类,是否原创,评分,说明,x,,附件,评论数"
    contents = [
        choose_values("图文", "视频"),
        choose_values(0, 1),
        choose_values(1, 2, 3, 4, 5),
        choose_values(""),
        choose_values("已审核"),
        choose_values("", "", "", "待核对"),
        choose_values("[]", "['https://a.cn/1.jpg']"),
        choose_values('{"level": "高"}', '{"level": "低"}'),
        choose_values("2026-09-01", "2026-09-02"),
        list(range(rows)),
        [round(rng.random(), 3) for _ in range(rows)],
        [f"编辑部在第{n}次会议上讨论过这篇稿件，认为还要再改" for n in range(rows)],
    ]
    return [[name, *rng.choice(contents)] for name in rng.sample(names.split(","), rng.randint(1, 5))]


# One character per generated file. ".": read correctly. "T" or "L": ChoiceNeeded for the text or label column.
EXPECTED_OUTCOMES = {
    (("label", "text"), ".csv"): "............................................................",
    (("label", "text"), ".jsonl"): "............................................................",
    (("类别", "标题"), ".csv"): "T..T......T.T...T..T...T................T............T...T..",
    (("类别", "标题"), ".jsonl"): "T..T......T.T...T..T...T................T............T...T..",
    (("栏目", "内容"), ".csv"): "L.LL..LLLLLLL.LLLLLLL.LL.LL..LLLLLLL.LLLLLLLLLLLLLLL.L..L.LL",
    (("栏目", "内容"), ".jsonl"): "L.LL..LLLLLLL.LLLLLLL.LL.LL..LLLLLLL.LLLLLLLLLLLLLLL.L..L.LL",
    (("归口", "稿子"), ".csv"): "T.LT..LLLLTLT.LLTLLTL.LT.LL..LLLLLLL.LLLTLLLLLLLLLLL.T..LTLL",
    (("归口", "稿子"), ".jsonl"): "T.LT..LLLLTLT.LLTLLTL.LT.LL..LLLLLLL.LLLTLLLLLLLLLLL.T..LTLL",
    (None, ".csv"): "T.LT..LTLLTLT.LLTLTTL.LT.TL..LLLLLLL.LLLTLLLLL.T.L.L.TT.LTLL",
    (None, ".jsonl"): "T.LT..LTLLTLT.LLTLTTL.LT.TL..LLLLLLL.LLLTLLLLL.T.L.L.TT.LTLL",
}


@pytest.mark.parametrize(("header", "suffix"), EXPECTED_OUTCOMES)
def test_extra_columns_give_expected_outcome(news, header, suffix):
    rng = random.Random(12)
    for outcome in EXPECTED_OUTCOMES[header, suffix]:
        label, text = (
            [name, *values] for name, values in zip(header or "ab", zip(*news, strict=True), strict=True)
        )
        columns = [label, text, *generate_columns(rng, len(news))]
        rng.shuffle(columns)
        names, *rows = zip(*columns, strict=True)
        if suffix == ".csv":
            content = format_csv([names, *rows] if header else rows)
        else:
            content = "\n".join(
                json.dumps(dict(zip(names, row, strict=True)) if header else row) for row in rows
            )
        upload = Upload(f"a{suffix}", io.BytesIO(content.encode()))
        if outcome == ".":
            assert list_pairs(wenlei.read(upload, purpose="train")) == news, content[:300]
            continue
        with pytest.raises(ChoiceNeeded) as raised:
            wenlei.read(upload, purpose="train")
        option, column = {"T": ("text_column", text), "L": ("label_column", label)}[outcome]
        assert raised.value.option == option, content[:300]
        name = column[0] if header else str(columns.index(column) + 1)
        assert name in [candidate.name for candidate in raised.value.candidates], content[:300]


def test_single_record_among_scalars_is_malformed_row(save, news):
    records = [{"text": text, "label": label} for label, text in news * 2]
    corpus = wenlei.read(
        save("a.jsonl", "\n".join(map(json.dumps, [{"text": {"a": 1}, "label": "体育"}, *records])))
    )
    assert list_pairs(corpus) == news * 2 and "a nested value, not a text" in corpus.warnings[0]
    with pytest.raises(InputError, match="line 1: This label is a record with the keys a"):
        wenlei.read(
            save("a.jsonl", "\n".join(map(json.dumps, [{"text": "甲", "label": {"a": "x"}}, *records])))
        )


def test_chat_turns_can_be_selected_by_index(save, news):
    chats = [
        [{"role": "user", "content": text}, {"role": "assistant", "content": label}] for label, text in news
    ]
    path = save("a.jsonl", "\n".join(json.dumps({"messages": chat}) for chat in chats))
    assert (
        list_pairs(wenlei.read(path, text_column="messages.0.content", label_column="messages.1.content"))
        == news
    )


def test_duplicate_column_names_are_offered_by_number(save, news):
    path = save(
        "a.csv",
        format_csv([("label", "text", "label"), *((*row, "甲乙"[n % 2]) for n, row in enumerate(news))]),
    )
    for options in ({}, {"label_column": "label"}):
        with pytest.raises(ChoiceNeeded, match=r"1 \('体育'\), 3 \('甲'\)"):
            wenlei.read(path, **options)
