from collections import Counter

import pytest

from wenlei.corpus.checks import check_labels, inspect_corpus
from wenlei.corpus.corpus import Corpus
from wenlei.corpus.options import Purpose, ReadOptions
from wenlei.io.reading import read_corpus, read_like
from wenlei.utils.errors import InputError


@pytest.mark.parametrize(
    ("name", "content", "separator"),
    [
        ("a.csv", "label,text\n体育 | 财经,甲\n体育,乙", "|"),
        ("a.csv", "label,text\n\"['体育', '财经']\",甲\n['体育'],乙", None),
        ("a.jsonl", '{"labels": ["体育", "财经"], "text": "甲"}\n{"labels": ["体育"], "text": "乙"}', None),
        ("a.txt", "__label__体育 __label__财经 甲\n__label__体育 乙", None),
    ],
)
def test_read_corpus_parses_label_lists(save, name, content, separator):
    corpus = read_corpus(save(name, content), ReadOptions(label_separator=separator))
    assert (corpus.multi_label, corpus.labels, corpus.texts) == (
        True,
        [["体育", "财经"], ["体育"]],
        ["甲", "乙"],
    )


def test_check_labels_rejects_joined_labels():
    for labels in (["体育|财经", "科技", "科技"], ["体育,财经", "体育", "财经"]):
        with pytest.raises(InputError, match="--label-separator"):
            check_labels(Corpus.from_lists(["甲"] * 3, labels))
        check_labels(Corpus.from_lists(["甲"] * 3, labels, label_separator=""))
    check_labels(Corpus.from_lists(["甲"] * 3, ["体育/足球", "体育/篮球", "体育"]))


def test_per_class_sample_is_seeded(save, news):
    path = save("a.txt", "\n".join(map("\t".join, news)))
    first, repeated, other = (
        read_corpus(path, ReadOptions(classes=("体育", "科技"), per_class=5, seed=seed)) for seed in (1, 1, 2)
    )
    assert Counter(first.labels) == {"体育": 5, "科技": 5}
    assert first.texts == repeated.texts != other.texts
    assert set(zip(first.labels, first.texts, strict=True)) <= set(news)
    with pytest.raises(InputError, match="--classes names 娱乐"):
        read_corpus(path, ReadOptions(classes=("体育", "娱乐")))


@pytest.mark.parametrize("order", [1, -1])
def test_correction_replaces_older_label_of_same_text(save, order):
    master = save("master.csv", "标题,正文,类别\n=甲,正文,体育\n乙,正文,财经\n")
    reviewed = save(
        "reviewed.csv",
        'text,predicted_label,corrected_label\n"\'=甲\n正文",体育,科技\n丙,体育,\n丁,体育,体育\n',
    )
    corpus = read_corpus([master, reviewed][::order])
    assert {
        text.lstrip("'")[:2].strip(): label for text, label in zip(corpus.texts, corpus.labels, strict=True)
    } == {
        "=甲": "科技",
        "乙": "财经",
        "丁": "体育",
    }
    assert len(corpus) == 3
    assert corpus.warnings == [
        f"1 row skipped as labelled data, not reviewed (corrected_label is empty): {reviewed} line 4"
    ]


def test_inspect_purpose_keeps_unlabelled_rows_only_without_labels(save):
    assert read_corpus(save("a.csv", "text,corrected_label\n甲,\n乙,\n"), purpose=Purpose.INSPECT).labels == [
        None,
        None,
    ]
    assert read_corpus(
        save("a.csv", "text,corrected_label\n甲,\n乙,体育\n"), purpose=Purpose.INSPECT
    ).labels == ["体育"]


def test_inspect_corpus_reports_counts_and_overlap(save):
    path = save("a.csv", "label,text\n体育,甲甲\n体育,甲甲\n财经,乙\n体育,乙\n,\n财经,\n,丙丙丙\n缺列\n")
    other = read_corpus(save("b.csv", "label,text\n财经,甲 甲\n财经,丁\n"))
    report = inspect_corpus(read_corpus(path, purpose=Purpose.INSPECT, keep_all_rows=True), other)
    assert report["documents"] == 7
    assert report["labels"] == {"体育": 3, "财经": 2}
    assert [report[key] for key in ("empty", "damaged", "unlabelled", "duplicates", "conflicts")] == [
        1,
        1,
        1,
        2,
        1,
    ]
    assert report["lengths"] == {"min": 1, "median": 2, "p95": 3, "max": 3}
    assert (report["overlap"]["documents"], report["overlap"]["conflicts"]) == (2, 2)
    assert f"{path} line 4 is 财经 but {path} line 5 is 体育" in report["warnings"][-1]


def test_read_like_reuses_read_options_except_per_class(save, news):
    rows = (
        f"{label};{text};第{index}条备注写得比正文还要长很多很多" for index, (label, text) in enumerate(news)
    )
    path = save("a.csv", "\n".join(["label;ask;content", *rows]))
    options = ReadOptions(text_columns=("ask",), classes=("体育", "科技"), per_class=2)
    reference = read_corpus(path, options)
    assert reference.take([0]).concatenate(reference).read_options == options
    assert read_like(path, reference).texts == [text for label, text in news if label != "财经"]


def test_read_like_uses_label_separator_of_in_memory_corpus(save):
    reference = Corpus.from_lists(["甲"], ["体育|财经"], label_separator="|")
    assert reference.read_options == ReadOptions()
    assert read_like(save("a.csv", "label,text\n體育|财经,乙\n"), reference).labels == [["体育", "财经"]]
