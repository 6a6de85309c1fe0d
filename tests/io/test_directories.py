"""Every file in a directory is either read or reported."""

from collections import Counter

import pytest

import wenlei
from wenlei.corpus.options import Purpose, ReadOptions, TrainingSchema
from wenlei.io.reading import read_corpus
from wenlei.utils.errors import InputError

PNG_BYTES = b"\x89PNG\r\n\x1a\n" + bytes(range(256))


def test_read_directory_keeps_top_level_files_for_prediction(save, tmp_path):
    for name in [*(f"{n}.txt" for n in range(40)), "旧/1.txt"]:
        save(f"in/{name}", f"{name}的第一段\n第二段")
    save("in/图.png", PNG_BYTES)
    corpus = read_corpus(
        tmp_path / "in", ReadOptions(training_schema=TrainingSchema(("体育", "0"))), purpose=Purpose.PREDICT
    )
    assert Counter(corpus.problems) == {None: 41, "binary data, not a text": 1}
    with pytest.raises(InputError, match="41 of its 42 files are in none"):
        read_corpus(tmp_path / "in")


def test_read_directory_reports_skipped_files(save, tmp_path, news):
    for number, (label, text) in enumerate(news):
        save(f"data/{label}/{number}.txt", text)
    for name in ("README.md", "体育/.DS_Store", "清单.txt", "财经/图.png"):
        save(f"data/{name}", PNG_BYTES)
    corpus = read_corpus(tmp_path / "data")
    assert sorted(zip(corpus.labels, corpus.texts, strict=True)) == sorted(news)
    assert all(part in corpus.notes[0] for part in ("(2): README.md", ".DS_Store", "(1): 清单.txt"))
    assert "1 row could not be read (binary" in corpus.warnings[0] and "图.png" in corpus.warnings[0]


@pytest.mark.parametrize("count", [30, 31])
def test_read_directory_layout_is_independent_of_file_count(save, tmp_path, count):
    for number in range(count):
        save(f"classes/{chr(0x4E00 + number)}类.txt", f"第{number}类的第一条\n第二条\n第三条\n")
        save(f"articles/稿件{number}.txt", f"第{number}篇的第一段\n第二段\n第三段\n")
    by_class = read_corpus(tmp_path / "classes")
    assert (len(by_class), len(by_class.classes)) == (3 * count, count)
    assert wenlei.read(tmp_path / "articles").labels == [None] * count
    with pytest.raises(InputError, match="one document each"):
        read_corpus(tmp_path / "articles")


def test_read_directory_does_not_use_shard_names_as_labels(save, tmp_path, news):
    for name in ("shards/part-0.csv", "shards/part-1.csv", "months/三月.csv"):
        save(name, "text\n" + "\n".join(text for _, text in news))
    for name in ("months/一月.csv", "months/二月.csv"):
        save(name, "label,text\n" + "\n".join(map(",".join, news)))
    with pytest.raises(InputError, match=r"part-0\.csv has no labels"):
        read_corpus(tmp_path / "shards")
    with pytest.raises(InputError, match=r"these files have none: .*三月\.csv"):
        read_corpus(tmp_path / "months")


def test_read_directory_detects_encoding_per_file(save, tmp_path, news):
    for number in range(40):
        save(f"data/甲/{number:02}.txt", news[number][1] * 500)
    save("data/甲/39.txt", news[0][1], "gbk")
    assert read_corpus(tmp_path / "data").texts[38:] == [news[38][1] * 500, news[0][1]]
