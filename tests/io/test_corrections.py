"""Reading corrections from review tables."""

from collections import Counter

import pytest

import wenlei
from wenlei.utils.errors import InputError

OUTPUT_COLUMNS = ["predicted_label", "predicted_confidence", "predicted_reason", "corrected_label"]


def format_csv(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.fixture
def master(save, news):
    return save("master.csv", format_csv([("类别", "标题"), *news]))


@pytest.fixture
def save_review(save):
    def save_review(*values, predicted="财经", name="reviewed.csv"):
        rows = [(f"今天的第{n}条", "图视"[n % 2], predicted, 0.5, "", cell) for n, cell in enumerate(values)]
        return save(name, format_csv([("标题", "类型", *OUTPUT_COLUMNS), *rows]))

    return save_review


@pytest.mark.parametrize("options", [{}, {"label_column": "类别"}])
def test_review_table_contributes_only_corrections(master, save_review, news, options):
    corpus = wenlei.read([master, save_review("科技", "", "")], **options)
    assert corpus.labels == [*(label for label, _ in news), "科技"]
    assert corpus.unlabelled_texts == ["今天的第1条", "今天的第2条"]


@pytest.mark.parametrize("options", [{}, {"label_column": "label"}])
def test_mistakes_table_drops_unreviewed_rows(save, options):
    master = save("master.csv", "label,text\n体育,国足取胜\n财经,央行降准\n,还没有标注\n")
    rows = [("test.csv", n, f"测试的第{n}条", "体育", "财经", 0.9, "", "财经" * (n == 0)) for n in range(3)]
    mistakes = save("mistakes.csv", format_csv([("file", "row", "text", "label", *OUTPUT_COLUMNS), *rows]))
    corpus = wenlei.read([master, mistakes], **options)
    assert (corpus.texts, corpus.unlabelled_texts) == (
        ["国足取胜", "央行降准", "测试的第0条"],
        ["还没有标注"],
    )


def test_check_mark_confirms_prediction(master, save_review):
    assert wenlei.read([master, save_review("√", "对", "✔️", "OK", "體育")]).labels[60:] == [
        *["财经"] * 4,
        "体育",
    ]
    with pytest.raises(InputError, match=r"line 2: '√' confirms the prediction, but this row has none"):
        wenlei.read([master, save_review("√", predicted="")])


def test_class_name_takes_precedence_over_check_mark(save, save_review):
    master = save("master.csv", "类别,标题\n对,一加一等于二\n错,一加一等于三\n")
    assert wenlei.read([master, save_review("对", "√", predicted="错")]).labels[2:] == ["对", "错"]


@pytest.mark.parametrize("value", ["体肓", "育体", "体 育", "体育类", "体"])
def test_typo_raises_with_row_and_suggestion(master, save_review, value):
    with pytest.raises(InputError, match=f"reviewed.csv line 3: .*a typo for 体育.*new:{value}"):
        wenlei.read([master, save_review("科技", value)])


@pytest.mark.parametrize("value", ["×", "错", "?", "1"])
def test_rejection_mark_raises(master, save_review, value):
    with pytest.raises(InputError, match=r"line 2: .*does not say which class is right"):
        wenlei.read([master, save_review(value)])


def test_new_class_adds_note(master, save_review):
    corpus = wenlei.read([master, save_review("天气", "教育", "new:教育", "新：教育")])
    assert corpus.labels[60:] == ["天气", "教育", "教育", "教育"]
    assert "new class, '天气'" in corpus.notes[2] and "new class, '教育'" in corpus.notes[3]


@pytest.mark.parametrize("name", ["reviewed.csv", "elsewhere/reviewed.csv"])
def test_class_file_resolves_correction_ids(save, save_review, name):
    save("class.txt", "体育\n财经\n教育\n")
    master = save("master.csv", "label,text\n0,国足取胜\n1,央行降准\n2,高考报名\n")
    assert wenlei.read([master, save_review("0", "2.0", "教育", name=name)]).labels[3:] == [
        "体育",
        "教育",
        "教育",
    ]


def test_per_class_sample_keeps_corrections(master, save_review):
    corpus = wenlei.read([master, save_review("科技", "体育")], per_class=2)
    assert Counter(corpus.labels) == {"体育": 2, "财经": 2, "科技": 2}
    assert corpus.texts[-2:] == ["今天的第0条", "今天的第1条"]


def test_review_sheet_is_selected(save_workbook, news):
    rows = [["九月"], ["标题", *OUTPUT_COLUMNS], *([text, label, 0.5, "", "√"] for label, text in news[:6])]
    corpus = wenlei.read(save_workbook(八月=[("类别", "标题"), *news], 九月=rows))
    assert list(zip(corpus.labels, corpus.texts, strict=True)) == news[:6]


def test_joined_correction_suggests_label_separator(master, save_review):
    with pytest.raises(InputError, match='--label-separator "、"'):
        wenlei.read([master, save_review("体育、科技")])
    assert wenlei.read([master, save_review("体育、科技")], label_separator="、").labels[-1] == [
        "体育",
        "科技",
    ]
