"""Real files from other projects, stored outside this repository."""

from collections import Counter
from pathlib import Path

import pytest

from wenlei.corpus.options import Purpose, ReadOptions
from wenlei.io.reading import read_corpus
from wenlei.utils.errors import InputError

SAMPLES = Path(__file__).parents[3] / "shared" / "samples"
pytestmark = pytest.mark.skipif(not SAMPLES.is_dir(), reason="needs ../shared/samples")


@pytest.mark.parametrize(
    ("name", "documents", "classes", "label", "start"),
    [
        ("cnews.test.txt", 60, 10, "体育", "湖人1消息"),
        ("titles_with_class_txt/dev.txt", 1093, 10, "game", "体验2D"),
        ("toutiao_text_id.txt", 711, 14, "2", "张艺兴"),
        ("fasttext_label_last.txt", 42, 9, "体育", "湖 人"),
        ("clue_tnews.json", 326, 15, "102", "江疏影甜甜圈"),
        ("hotel_label_review.csv", 154, 1, "1", '距离川沙公路较近,但是公交指示不对,如果是"蔡陆线"'),
        ("thucnews_folders", 39, 13, "体育", "商瑞华"),
        ("sogou_gbk_folders", 45, 9, "C000008", "本报记者"),
        ("fudan_folders/train", 12, 4, "C19-Computer", ""),
        ("fudan_folders/test", 12, 4, "C19-Computer", ""),
        ("excel_gbk.csv", 200, 10, "游戏", "体验2D"),
    ],
)
def test_read_labelled_samples(name, documents, classes, label, start):
    corpus = read_corpus(SAMPLES / name)
    assert (len(corpus), len(set(corpus.labels)), corpus.labels[0]) == (documents, classes, label)
    assert corpus.texts[0].strip().startswith(start)
    assert corpus.warnings == []


@pytest.mark.parametrize("name", ["excel_unicode.txt", "title_row.xlsx"])
def test_read_spreadsheet_samples_match_csv(name):
    corpus, expected = read_corpus(SAMPLES / name), read_corpus(SAMPLES / "excel_gbk.csv")
    assert (corpus.texts, corpus.labels) == (expected.texts, expected.labels)


def test_read_suggests_and_accepts_custom_delimiter():
    with pytest.raises(InputError, match=r'--delimiter "\[SEP\]"'):
        read_corpus(SAMPLES / "titles_sep_token.txt")
    corpus = read_corpus(SAMPLES / "titles_sep_token.txt", ReadOptions(delimiter="[SEP]"))
    assert (len(corpus), len(set(corpus.labels))) == (498, 10)


def test_read_file_per_class_sample():
    corpus = read_corpus(SAMPLES / "csv_per_class")
    assert Counter(corpus.labels) == {"car_news": 142, "sports_news": 129}
    assert corpus.texts.count("") == 1
    assert corpus.text_columns == ("content",)


def test_read_lists_splits_of_parent_directory():
    with pytest.raises(InputError, match=r"Pass one of: .*test, .*train"):
        read_corpus(SAMPLES / "fudan_folders")


@pytest.mark.parametrize(
    ("name", "documents", "start"),
    [
        ("text_only.csv", 50, "鲍勃库西奖"),
        ("sogou_doc_markup.dat", 127, "深圳地铁将设立ＶＩＰ头等车厢\u3000买双倍票可享坐票\n南都讯"),
    ],
)
def test_read_unlabelled_samples(name, documents, start):
    corpus = read_corpus(SAMPLES / name, purpose=Purpose.PREDICT)
    assert corpus.labels == [None] * documents
    assert corpus.texts[0].startswith(start)
