"""Merging label spellings, and naming ids from a class.txt."""

import pytest

import wenlei
from wenlei.corpus.checks import check_labels
from wenlei.corpus.corpus import Corpus
from wenlei.corpus.options import Purpose, ReadOptions, TrainingSchema
from wenlei.io.inputs import load_held_out
from wenlei.io.reading import read_corpus, read_like
from wenlei.utils.errors import InputError


@pytest.fixture
def save_labelled(save):
    def save_labelled(name, *labels):
        return save(
            name,
            "label,text\n" + "".join(f"{label},{name}里的第{n}篇稿件\n" for n, label in enumerate(labels)),
        )

    return save_labelled


def read_scored_labels(path, *classes):
    return read_corpus(
        path, ReadOptions(training_schema=TrainingSchema(classes)), purpose=Purpose.SCORE
    ).labels


def test_spellings_merge_into_most_frequent(save_labelled):
    corpus = read_corpus(save_labelled("a.csv", "IT", "ＩＴ", "IT", "體育", "體育", "体育", "財經", "2.0"))
    assert corpus.labels == ["IT", "IT", "IT", "體育", "體育", "體育", "財經", "2.0"]
    assert corpus.notes[-1] == "Spellings of the same label were merged: 体育 → 體育, ＩＴ → IT."
    assert Corpus.from_lists(list("甲乙丙"), ["1", "1.0", 1]).labels == ["1"] * 3


def test_numeric_spellings_merge_across_files(save_labelled, save_workbook):
    workbook = save_workbook(Sheet1=[("label", "text"), *((n % 2, f"第{n}篇") for n in range(6))])
    assert (
        read_corpus(
            [save_labelled("a.csv", "0.0", "1.000e+00"), save_labelled("b.csv", "00", "01"), workbook]
        ).labels
        == ["0", "1"] * 5
    )


@pytest.mark.parametrize("codes", [("01", "1"), ("1.1", "1.10")])
def test_codes_distinct_in_one_column_are_not_merged(save_labelled, codes):
    assert read_corpus([save_labelled("a.csv", *codes), save_labelled("b.csv", codes[1])]).labels == [
        *codes,
        codes[1],
    ]


def test_scoring_uses_model_spellings(save_labelled, model, demo_corpus):
    path = save_labelled("a.csv", "體育", "1.0", "2", "天气")
    assert read_scored_labels(path, "体育", "1", "02") == ["体育", "1", "02", "天气"]
    assert read_like(path, read_corpus(save_labelled("b.csv", "体育", "1"))).labels[:2] == [
        "体育",
        "1",
    ]
    traditional = [label.replace("体", "體").replace("财经", "財經") for label in demo_corpus.labels]
    assert (
        model.evaluate(demo_corpus.texts, traditional).accuracy == model.evaluate(demo_corpus).accuracy > 0.9
    )


def test_class_filter_accepts_any_spelling_or_class_file_name(save, save_labelled):
    assert wenlei.read(save_labelled("a.csv", "體育", "财经"), classes="体育").texts == ["a.csv里的第0篇稿件"]
    save("class.txt", "体育\n财经\n")
    assert wenlei.read(save_labelled("b.csv", 0, 1), classes="财经").texts == ["b.csv里的第1篇稿件"]


@pytest.mark.parametrize("content", ["类别\n体育\n财经\n教育\n", "id,label\n0,体育\n1,财经\n2,教育\n"])
def test_class_file_header_is_skipped(save, save_labelled, content):
    save("class.txt", content)
    assert read_corpus(save_labelled("a.csv", 0, "1.0", 2)).labels == ["体育", "财经", "教育"]


def test_mismatched_class_file_blocks_training_but_not_scoring(save, save_labelled):
    save("class.txt", "体育\n财经\n教育\n")
    path = save_labelled("a.csv", 0, 1)
    with pytest.raises(InputError, match=r"class\.txt does not fit .* 0, 1\. It lists 0 体育"):
        read_corpus(path)
    corpus = wenlei.read(path)
    assert corpus.labels == ["0", "1"] and "does not fit" in corpus.warnings[0]
    with pytest.raises(InputError, match="does not fit"):
        check_labels(corpus)
    assert (
        corpus.align_labels(["体育", "教育", "财经"]).labels
        == read_scored_labels(path, "体育", "教育", "财经")
        == ["体育", "财经"]
    )
    assert read_scored_labels(path, "0", "1") == ["0", "1"]
    assert read_corpus([path, save_labelled("b.csv", 2)]).labels == ["体育", "财经", "教育"]


def test_formula_error_is_read_as_unlabelled(save_labelled):
    corpus = read_corpus(save_labelled("a.csv", "体育", "#N/A", "NA"))
    assert (corpus.labels, corpus.unlabelled_texts) == (["体育", "NA"], ["a.csv里的第1篇稿件"])


def test_validation_corpus_uses_training_classes(save, save_labelled):
    save("class.txt", "体育\n财经\n教育\n")
    training = read_corpus(save_labelled("a.csv", 0, 1, 2))
    for data in (path := save_labelled("b.csv", 0, 1), wenlei.read(path), (["甲", "乙"], ["體育", "財經"])):
        assert load_held_out(data, training).labels == ["体育", "财经"]
