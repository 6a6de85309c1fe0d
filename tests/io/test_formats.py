"""Every format, encoding and compression yields the same documents."""

import bz2
import gzip
import io
import json
import lzma
import sys
import zipfile

import pytest

from wenlei.corpus.options import Purpose, ReadOptions, TrainingSchema
from wenlei.files.compression import zstd
from wenlei.io.reading import read_corpus
from wenlei.io.streaming import Upload, stream_batches
from wenlei.utils.errors import InputError


def format_lines(news, template, header=""):
    rows = (template.format(label=label, text=text, id=number) for number, (label, text) in enumerate(news))
    return header + "".join(f"{row}\n" for row in rows)


def get_pairs(corpus):
    return list(zip(corpus.labels, corpus.texts, strict=True))


@pytest.mark.parametrize(
    ("name", "header", "template"),
    [
        ("a.txt", "", "{label}\t{text}"),
        ("a.txt", "", "{text}\t{label}"),
        ("a.txt", "", "{label},{text}"),
        ("a.txt", "", "{id}_!_{text}_!_{label}"),
        ("a.txt", "", "{label}\t{text}\r"),
        ("a.txt", "", "{label}\t{text}\n"),
        ("a.txt", "", " {label}\u3000\t{text}\t"),
        ("a.txt", "", "__label__{label} {text}"),
        ("a.txt", "", "__label__{label} , {text}"),
        ("a.txt", "", "{text}\t__label__{label}"),
        ("a.csv", "", "{text},{label}"),
        ("a.csv", "", "{label};{text}"),
        ("a.csv", "", "2024-01-02,{id},{label},{text}"),
        ("a.csv", "label,text\n", "__label__{label},{text}"),
        ("a.csv", "\ufefflabel,text\n", "{label},{text}"),
        ("a.CSV", " Text ; LABEL \n", "{text};{label}"),
        ("a.csv", '"类别","内容"\n', '"{label}", "{text}"'),
        ("a.csv", "编号,新闻标题（必填）,所属类别,\n", "{id},{text},{label},"),
        ("a.csv", "部门,稿子\n", "{label},{text}"),
        ("a.csv", "nr,dept,story\n", "{id},{label},{text}"),
        ("a.csv", "sep=;\nlabel;text\n", "{label};{text}"),
        ("a.csv", "新闻标注表,\n,\n类别,内容\n", "{label},{text}\n,"),
        ("a.csv", "新闻标注表\n\n部门,稿子\n", "{label},{text}"),
        ("a.csv", "导出时间,2024-01-02\n导出人,admin\n\n类别,内容\n", "{label},{text}"),
        ("a.csv", "标注,,原文\n类别,来源,内容\n", "{label},新华社,{text}"),
        ("a.csv", "新闻标注表,\n", "{label},{text}"),
        ("a.csv", "label\ttext\n", "{label}\t{text}"),
        ("a.csv", "text|label\n", "{text}|{label}"),
        ("a.jsonl", "", '{{"text": "{text}", "label": "{label}"}}'),
        ("a.json", "", '{{"id": {id}, "Category": ["{label}"], "sentence": "{text}"}}'),
        ("a.txt", "", '{{"dept": "{label}", "story": "{text}"}}'),
        ("a.json", "", '{{\n  "text": "{text}",\n  "label": "{label}"\n}}'),
        ("a.jsonl", "", '["{text}", "{label}"]'),
    ],
)
def test_read_parses_text_formats(save, news, name, header, template):
    corpus = read_corpus(save(name, format_lines(news, template, header)))
    assert get_pairs(corpus) == news
    assert corpus.warnings == []


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16", "utf-16-le"])
def test_read_detects_encoding_and_line_terminator(save, news, encoding, ending):
    content = format_lines(news, "{label}\t{text}").rstrip().replace("\n", ending)
    assert get_pairs(read_corpus(save("新闻 2024/数据 (1).txt", content, encoding))) == news


def test_read_accepts_explicit_utf16_without_bom(save, news):
    path = save("a.txt", format_lines(news, "{label}\t{text}"), "utf-16-le")
    assert get_pairs(read_corpus(path, ReadOptions(encoding="UTF16"))) == news


def test_read_detects_big5(save):
    news = [("體育", "中華隊在昨晚的比賽中獲得勝利"), ("財經", "臺灣股市今天開盤上漲，電子類股表現強勢")] * 10
    assert get_pairs(read_corpus(save("a.txt", format_lines(news, "{label}\t{text}"), "big5"))) == news


@pytest.mark.parametrize("module", [gzip, lzma, bz2, zstd])
def test_read_decompresses_and_rejects_truncated_files(save, news, module):
    data = module.compress(format_lines(news, "{label},{text}").encode())
    assert get_pairs(read_corpus(save("a.csv.gz", data))) == news
    with pytest.raises(InputError, match="cut short"):
        read_corpus(save("a.csv.gz", data[:-20]))


@pytest.mark.parametrize("indent", [None, 2])
def test_read_parses_json_layouts(save, news, indent):
    records = [{"label": label, "text": text} for label, text in news]
    labels, texts = map(list, zip(*news, strict=True))
    for document in (
        records,
        {"version": 1, "data": records},
        {"text": texts, "label": labels},
        {"text": dict(enumerate(texts)), "label": dict(enumerate(labels))},
        dict(enumerate(records)),
        news,
    ):
        assert get_pairs(read_corpus(save("a.json", json.dumps(document, indent=indent)))) == news
    by_class = {label: [text for other, text in news if other == label] for label in labels}
    assert sorted(get_pairs(read_corpus(save("a.json", json.dumps(by_class))))) == sorted(news)


def test_read_parses_parquet_and_rejects_truncated_file(tmp_path, news):
    pyarrow = pytest.importorskip("pyarrow")
    parquet = pytest.importorskip("pyarrow.parquet")
    path = tmp_path / "a.parquet"
    parquet.write_table(pyarrow.Table.from_pylist([{"label": a, "text": b} for a, b in news]), path)
    assert get_pairs(read_corpus(path)) == news
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match="damaged"):
        read_corpus(path)


def test_read_parquet_names_missing_extra(save, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(InputError, match=r'pip install "\.\[parquet\]"'):
        read_corpus(save("a.parquet", b"PAR1\x15\x04"))


def test_read_sogou_requires_label_column_for_labels(save):
    fields = "<docno>1</docno>\n<contenttitle>标题</contenttitle>\n<content>A&B 正文</content>"
    document = f"<doc>\n<url>{{}}</url>\n{fields}\n</doc>\n"
    path = save(
        "a.dat", document.format("http://sports.sohu.com/1") + document.format("http://www.x.com/auto/2")
    )
    assert read_corpus(path, purpose=Purpose.INSPECT).labels == [None, None]
    corpus = read_corpus(path, ReadOptions(label_column="channel"))
    assert get_pairs(corpus) == [("sports", "标题\nA&B 正文"), ("auto", "标题\nA&B 正文")]
    assert corpus.row_numbers == [1, 7]


def test_read_combines_stdin_uploads_and_paths(save, news, monkeypatch):
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BytesIO(format_lines(news[:20], "{label}\t{text}").encode("gbk")))
    )
    upload = Upload("b.csv", io.BytesIO(format_lines(news[20:40], "{text},{label}", "内容,分类\n").encode()))
    path = save("c.txt", format_lines(news[40:], "__label__{label} {text}"))
    corpus = read_corpus(["-", upload, path])
    assert get_pairs(corpus) == news
    assert corpus.sources[::20] == ["standard input", "b.csv", str(path)]
    assert corpus.row_numbers[::20] == [1, 2, 1]


def test_read_skips_repeated_header_and_bom(save, news):
    halves = (format_lines(half, "{label},{text}", "\ufefflabel,text\n") for half in (news[:30], news[30:]))
    assert get_pairs(read_corpus(save("a.csv", "".join(halves)))) == news


@pytest.mark.parametrize(
    "listing", ["体育\n财经\n科技\n", "2 科技\n0 体育\n1 财经", "体育\t0\r\n财经\t1\r\n科技\t2"]
)
def test_read_maps_numeric_labels_with_class_file(save, news, listing):
    save("class.txt", listing)
    numbered = [(str(number % 3), text) for number, (_, text) in enumerate(news)]
    assert get_pairs(read_corpus(save("a.txt", format_lines(numbered, "{text}\t{label}")))) == news
    assert get_pairs(read_corpus(save("b.txt", format_lines(news, "{text}\t{label}")))) == news
    with pytest.raises(InputError, match=r"line 61: the label '3' is not in the class\.txt"):
        read_corpus(save("c.txt", format_lines([*numbered, ("3", "多出来的一类")], "{text}\t{label}")))


@pytest.mark.parametrize("delimiter", ["[SEP]", " ", "|||", "，"])
def test_read_suggests_unknown_delimiter(save, news, delimiter):
    news = [(label, f"{text}{f'{delimiter}续{n}' * (n % 3)}") for n, (label, text) in enumerate(news)]
    path = save("a.txt", format_lines(news, f"{{label}}{delimiter}{{text}}"))
    if delimiter != "|||":
        with pytest.raises(InputError, match="--delimiter") as error:
            read_corpus(path)
        assert f'"{delimiter}"' in str(error.value)
    assert get_pairs(read_corpus(path, ReadOptions(delimiter=delimiter))) == news


def test_read_uses_subdirectory_names_as_labels(save, tmp_path, news):
    for number, (label, text) in enumerate(news):
        save(f"data/{label}/{number % 2}/{number}.txt", f"{text}\r\n第二段", "gbk" if number % 2 else "utf-8")
    for hidden in (
        ".git/x",
        "__MACOSX/x",
        "体育/.DS_Store",
        "体育/~$news.xlsx",
        "体育/Thumbs.db",
        "README.md",
    ):
        save(f"data/{hidden}", b"\xff\x00junk")
    corpus = read_corpus(tmp_path / "data")
    assert sorted(get_pairs(corpus)) == sorted((label, f"{text}\n第二段") for label, text in news)
    assert corpus.sources[0].endswith("0.txt")


@pytest.mark.parametrize(
    ("name", "header", "template"),
    [
        ("{}.txt", "", "{text}"),
        ("{}.csv", ",type,content\n", "{id},稿件,{text}"),
        ("{}.jsonl", "", '"{text}"'),
    ],
)
def test_read_uses_file_names_as_labels(save, tmp_path, news, name, header, template):
    for label in dict(news):
        save(
            f"data/{name.format(label)}",
            format_lines([row for row in news if row[0] == label], template, header),
        )
    save("data/~$news.xlsx", b"junk")
    assert sorted(get_pairs(read_corpus(tmp_path / "data"))) == sorted(news)


@pytest.mark.parametrize("header", ["", "label\ttext\n"])
def test_read_prefers_label_column_to_file_name(save, tmp_path, news, header):
    save("data/一月.tsv", format_lines(news[:30], "{label}\t{text}", header))
    save("data/二月.tsv", format_lines(news[30:], "{label}\t{text}", header))
    assert get_pairs(read_corpus(tmp_path / "data")) == news


@pytest.mark.parametrize("names", [("train/a/1.txt", "test/a/1.txt"), ("cnews.train.txt", "cnews.val.txt")])
def test_read_rejects_split_directory(save, tmp_path, names):
    for name in names:
        save(f"data/{name}", "一篇文章")
    with pytest.raises(InputError, match="Pass one of"):
        read_corpus(tmp_path / "data")


def test_stream_bounds_batches_and_keeps_cells(save, news):
    batches = list(
        stream_batches(
            save("a.csv", format_lines(news, "00{id},{text},{label}", "id,text,label\n")),
            batch_characters=2000,
        )
    )
    assert max(map(len, batches)) <= 10
    assert [number for batch in batches for number in batch.row_numbers] == list(range(2, 62))
    assert (batches[0].columns, batches[0].cells[0]) == (("id", "text", "label"), ["000", news[0][1], "体育"])


def make_zip(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def test_read_extracts_single_file_zip(save, save_workbook, news):
    table = format_lines(news, "{label},{text}")
    extras = {"__MACOSX/data/._a.csv": "x", "README.md": "x"}
    assert get_pairs(read_corpus(save("a.zip", make_zip(**{"data/a.csv": table}, **extras)))) == news
    book = save_workbook(Sheet1=[("label", "text"), *news]).read_bytes()
    assert get_pairs(read_corpus(save("a.zip", make_zip(**{"a.xlsx": book})))) == news
    with pytest.raises(InputError, match=r"holds train\.csv, test\.csv\. Unpack it"):
        read_corpus(save("a.zip", make_zip(**{"train.csv": table, "test.csv": table})))


@pytest.mark.parametrize("count", [1, 1500])
def test_read_jsonl_treats_missing_key_as_empty(save, count):
    path = save("a.jsonl", '{"text": "基金大涨"}\n' * count + '{"title": "房价", "text": "楼盘开盘"}\n')
    options = ReadOptions(training_schema=TrainingSchema(text_columns=("title", "text")))
    assert read_corpus(path, options, purpose=Purpose.PREDICT).texts == [
        *["\n基金大涨"] * count,
        "房价\n楼盘开盘",
    ]
