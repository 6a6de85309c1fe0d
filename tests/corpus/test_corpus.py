import numpy as np
import pytest

from wenlei.corpus.checks import collect_data_warnings
from wenlei.corpus.corpus import Corpus
from wenlei.utils.errors import InputError


def test_from_lists_accepts_lists_arrays_and_series():
    pandas = pytest.importorskip("pandas")
    for texts in (
        ["甲", None, float("nan")],
        np.array(["甲", "", ""]),
        pandas.Series(["甲", None, pandas.NA], index=[7, 8, 9], dtype="string"),
    ):
        for labels in ([10, "2", 10], np.array([10, 2, 10]), pandas.Series([10.0, 2.0, 10.0])):
            corpus = Corpus.from_lists(texts, labels)
            assert (corpus.texts, corpus.labels) == (["甲", "", ""], ["10", "2", "10"])
            assert type(corpus.texts[0]) is str
    with pytest.raises(InputError, match="not a DataFrame"):
        Corpus.from_lists(pandas.DataFrame({"text": ["甲"]}), ["a"])


@pytest.mark.parametrize(
    ("texts", "labels", "message"),
    [
        ("国足", ["a", "b"], "not one string"),
        (["甲", "乙"], "ab", "not one string"),
        (["甲", "乙"], ["a"], "2 texts but 1 labels"),
        (["甲", "乙"], ["a", None], "position 1 is missing"),
        ([["甲", "乙"]], ["a"], "position 0 is a list"),
    ],
)
def test_from_lists_rejects_invalid_input(texts, labels, message):
    with pytest.raises(InputError, match=message):
        Corpus.from_lists(texts, labels)


def test_take_keeps_labels_and_row_numbers():
    subset = Corpus.from_lists(["甲", "乙", "丙"], [["a", "b"], ["b"], ["c"]]).take(np.array([2, 1]))
    assert (subset.texts, subset.labels, subset.row_numbers) == (["丙", "乙"], [["c"], ["b"]], [2, 1])


def test_collect_data_warnings_lists_each_issue():
    assert collect_data_warnings(Corpus.from_lists(list("甲乙丙丁戊己庚辛壬癸"), ["a", "b"] * 5)) == []
    assert collect_data_warnings(Corpus.from_lists(["甲", " "], ["IT", "it"])) == [
        "classes too small to learn well, under 5 documents: 2 (IT, it)",
        "empty texts: 1 (texts[1])",
        "classes that differ only in case or spacing: 1 (IT and it)",
    ]
