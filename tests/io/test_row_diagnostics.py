"""Rows with special characters are preserved. Malformed rows are reported, or rejected if frequent."""

import csv
import io
import random

import pytest

from wenlei.corpus.options import Purpose, ReadOptions
from wenlei.files import decoding
from wenlei.io import batches, reading
from wenlei.io.readers import delimited
from wenlei.io.reading import read_corpus
from wenlei.utils.errors import InputError

SPECIAL_TEXTS = [
    "前\t中\t后",
    "前,中,后",
    '"没有结束的引语',
    '他说"你好',
    '"神舟"发射成功',
    '屏幕 5"',
    "回车\r在中间",
    "分\u2028行\x0b符\x85",
]


def format_tsv(rows):
    return "".join("\t".join(row) + "\n" for row in rows)


@pytest.mark.parametrize("delimiter", ["\t", ","])
@pytest.mark.parametrize("header", [[], [("label", "text")]])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "special_texts",
    [*([text] for text in SPECIAL_TEXTS), ['"引语开始', "中间一行", '引语结束"'], SPECIAL_TEXTS * 5],
)
def test_read_preserves_special_characters_in_unquoted_texts(
    save, news, delimiter, header, order, special_texts
):
    rows = [*news[:5], *(("体育", text) for text in special_texts), *news[5:]]
    corpus = read_corpus(save("a.csv", "".join(delimiter.join(row[::order]) + "\n" for row in header + rows)))
    assert list(zip(corpus.labels, corpus.texts, strict=True)) == rows


@pytest.mark.parametrize("delimiter", ["\t", ",", ";"])
@pytest.mark.parametrize("quoted", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_read_parses_quoted_texts(save, news, delimiter, quoted):
    texts = [
        *SPECIAL_TEXTS,
        '第一段,有逗号\n\n"第二段",也有逗号\r\n第三段,完',
        "第一段,有逗号\n第二段,有逗号",
        "\n",
    ]
    content = io.StringIO()
    rows = [("label", "text"), *(("体育", text) for text in texts), *news]
    csv.writer(content, delimiter=delimiter, quoting=quoted).writerows(rows)
    corpus = read_corpus(save("a.csv", content.getvalue()))
    assert corpus.texts == [text for _, text in rows[1:]]
    assert corpus.row_numbers[-1] == content.getvalue().count("\n")


def test_read_warns_about_few_malformed_rows(save, news):
    corpus = read_corpus(save("a.txt", format_tsv([*news, ("没有标签的一行",), *news])))
    assert len(corpus) == 120
    assert corpus.warnings == [f"1 row could not be read (too few columns): {corpus.sources[0]} line 61"]


@pytest.mark.parametrize(
    ("name", "valid_line", "invalid_line", "problem"),
    [
        ("a.txt", "体育\t国足客场取胜{}", "没有标签", "too few columns"),
        ("a.jsonl", '{{"label": "体育", "text": "国足{}"}}', '{"label": "体', "not a JSON object"),
    ],
)
def test_read_rejects_many_malformed_rows(save, name, valid_line, invalid_line, problem):
    lines = [valid_line.format(number) for number in range(50)]
    path = save(name, "\n".join([*lines[:9], invalid_line, *lines[9:]]))
    with pytest.raises(InputError, match=rf"1 of 51 rows.*{name} line 10 \({problem}\)"):
        read_corpus(path)
    corpus = read_corpus(path, purpose=Purpose.INSPECT, keep_all_rows=True)
    assert (len(corpus), corpus.problems[9], corpus.texts[9]) == (51, problem, "")


def test_read_flags_extra_cells_with_several_text_columns(save, news):
    rows = [("title", "label", "content"), *((text, label, text * 3) for label, text in news)]
    rows[3] = ("标题里有", "一个制表符", "体育", "正文")
    with pytest.raises(InputError, match=r"line 4 \(too many columns\)"):
        read_corpus(save("a.tsv", format_tsv(rows)))


@pytest.mark.parametrize(
    ("order", "row"), [(1, ("体育", "财经", "两个标签")), (-1, ("多了一格", "体育", "待核对"))]
)
def test_read_flags_extra_cell_next_to_label(save, news, order, row):
    with pytest.raises(InputError, match=r"line 61 \(too many columns\)"):
        read_corpus(save("a.tsv", format_tsv([*(other[::order] for other in news), row])))


def test_read_skips_unlabelled_rows_and_keeps_empty_texts(save, news):
    corpus = read_corpus(
        save("a.tsv", format_tsv([("label", "text"), ("", "还没有标注"), ("体育", ""), *news]))
    )
    assert corpus.texts[0] == ""
    assert corpus.warnings == [f"1 row skipped as labelled data, no label: {corpus.sources[0]} line 2"]


def test_read_replaces_and_reports_invalid_byte(save, news):
    corpus = read_corpus(save("a.txt", format_tsv(news).encode().replace("第7轮".encode(), b"\xff")))
    assert corpus.texts[21] == "国足在\ufffd比赛中客场取胜"
    assert "line 22" in corpus.warnings[0]


def test_read_accepts_existing_replacement_characters(save, news):
    assert (
        read_corpus(save("a.txt", format_tsv((label, text + "\ufffd" * 9) for label, text in news))).warnings
        == []
    )


def test_read_rejects_wrong_or_unknown_encoding(save, news):
    utf8 = ReadOptions(encoding="utf-8")
    for data in (
        format_tsv(news).encode("gbk"),
        format_tsv(news).encode() + format_tsv(news[:5]).encode("gbk"),
        format_tsv(news).encode() + b"\xff\t" + "正文".encode(),
    ):
        with pytest.raises(InputError, match="--encoding"):
            read_corpus(save("a.txt", data), utf8)
    for unknown in ("klingon", "hex"):
        with pytest.raises(InputError, match=f"encoding {unknown} is not known"):
            read_corpus(save("a.txt", format_tsv(news)), ReadOptions(encoding=unknown))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no labelled documents"),
        (b"label,text\n", "no labelled documents"),
        (b"label,text\na,\nb,\n", "--text-column"),
        (b"\0" * 5000, "is not text"),
        (b"PK\x03\x04 cut short", "zip archive that is damaged or cut short"),
        (b'[{"text": "a", "label": "b"},\n{"text": ', "not valid JSON.*line 2"),
    ],
)
def test_read_rejects_files_without_documents(save, content, message):
    with pytest.raises(InputError, match=rf"a\.csv.*{message}"):
        read_corpus(save("a.csv", content))


def test_read_rejects_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"nothing\.csv does not exist"):
        read_corpus(tmp_path / "nothing.csv")


def test_read_flags_oversized_documents_and_lines(save, news, monkeypatch):
    monkeypatch.setattr(batches, "MAX_DOCUMENT_CHARACTERS", 100)
    for module in (decoding, delimited):
        monkeypatch.setattr(module, "MAX_ROW_CHARACTERS", 800)
    rows = [("体育", "长" * 101), ("体育", "长" * 5000), *news]
    corpus = read_corpus(save("a.txt", format_tsv(rows)), purpose=Purpose.INSPECT, keep_all_rows=True)
    assert corpus.texts == ["", "", *(text for _, text in news)]
    assert all(problem.startswith("longer than") for problem in corpus.problems[:2])
    assert corpus.row_numbers == list(range(1, 63))


def test_read_rejects_ids_as_labels(save, news, monkeypatch):
    path = save(
        "a.tsv", format_tsv([("label", "text"), *((str(n), text) for n, (_, text) in enumerate(news))])
    )
    with pytest.raises(InputError, match=r"60 different labels.*--label-column"):
        read_corpus(path)
    monkeypatch.setattr(reading, "MAX_CLASSES", 10)
    with pytest.raises(InputError, match="over 10 different labels"):
        read_corpus(path)


def test_read_keeps_indented_paragraph_in_quoted_cell(save, news):
    corpus = read_corpus(save("a.tsv", format_tsv([*news, ("财经", '"第一段\n\t第二段"'), *news])))
    assert (len(corpus), corpus.texts[60]) == (121, "第一段\n\t第二段")


# Each encoding has a Windows variant with a euro sign, which the standard codec lacks.
EURO_SAMPLES = {
    "big5": ("中華隊在昨晚的比賽中獲得勝利，臺灣股市今天也上漲", b"\xa3\xe1"),
    "gbk": ("中国队在昨晚的比赛中获得胜利，今天股市也上涨", b"\x80"),
}


def make_euro_file(codec, row_count):
    text, euro = EURO_SAMPLES[codec]
    return f"A\t{text}\nB\t{text}\n".encode(codec) * (row_count // 2) + b"A\t" + euro + b"80\n"


@pytest.mark.parametrize("row_count", [2, 40, 500])
@pytest.mark.parametrize("codec", EURO_SAMPLES)
def test_read_detects_encoding_with_euro_sign(save, codec, row_count):
    corpus = read_corpus(save("a.tsv", make_euro_file(codec, row_count)))
    assert (corpus.texts, corpus.warnings) == ([EURO_SAMPLES[codec][0]] * row_count + ["€80"], [])


@pytest.mark.parametrize(("codec", "encoding"), [("big5", "cp950"), ("big5", "big5"), ("gbk", "gb18030")])
def test_read_decodes_euro_sign_with_explicit_encoding(save, codec, encoding):
    corpus = read_corpus(save("a.tsv", make_euro_file(codec, 40)), ReadOptions(encoding=encoding))
    assert corpus.texts[-2:] == [EURO_SAMPLES[codec][0], "€80"]


@pytest.mark.parametrize("codec", EURO_SAMPLES)
def test_read_reports_invalid_bytes_after_detection_sample(save, codec):
    corpus = read_corpus(save("a.tsv", make_euro_file(codec, 500) + b"A\t\xff80\n"))
    [warning] = corpus.warnings
    assert "undecodable bytes" in warning and "line 502" in warning


@pytest.mark.parametrize(("codec", "invalid"), [("gbk", b"\xff"), ("big5", b"\xff"), ("big5", b"\x81\x40")])
def test_read_rejects_undetectable_encoding(save, codec, invalid):
    """The last case is valid GB18030."""
    with pytest.raises(InputError, match="--encoding"):
        read_corpus(save("a.tsv", make_euro_file(codec, 40) + b"A\t" + invalid + b"\n"))


@pytest.mark.parametrize("codec", [*EURO_SAMPLES, "utf-8", "utf-16-le"])
def test_read_detects_encoding_after_long_ascii_start(save, codec):
    text = EURO_SAMPLES.get(codec, EURO_SAMPLES["gbk"])[0]
    lines = [f"A\tAn English headline, number {number}\n" for number in range(3000)]
    assert read_corpus(save("a.tsv", "".join([*lines, f"B\t{text}\n"]), codec)).texts[-1] == text


def test_predict_input_reports_invalid_bytes_outside_text(save):
    path = save("a.csv", "text,note\n国足客场取胜,5".encode() + b"\xff\n")
    [warning] = read_corpus(path, ReadOptions(encoding="utf-8"), purpose=Purpose.PREDICT).warnings
    assert "undecodable bytes" in warning and "line 2" in warning


@pytest.mark.parametrize("start", [b"", b"\xff\xfe", b"%PDF-1.7\n", b"\x93NUMPY"])
def test_read_rejects_binary_data(save, start):
    for seed in range(10):
        with pytest.raises(InputError, match=r"a\.txt is not text"):
            read_corpus(save("a.txt", start + random.Random(seed).randbytes(3000)), purpose=Purpose.PREDICT)
