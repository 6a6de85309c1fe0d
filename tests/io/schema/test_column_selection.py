import pytest

from wenlei.corpus.options import Purpose, ReadOptions, TrainingSchema
from wenlei.io.reading import read_corpus
from wenlei.utils.errors import InputError

BODY = "这是一篇比标题长得多的正文，" * 4


@pytest.fixture
def save_table(save, news):
    def save_table(header, template, name="a.csv"):
        rows = [template.format(label=a, text=b, id=n, body=f"{BODY}{n}") for n, (a, b) in enumerate(news)]
        return save(name, "\n".join([header, *rows]))

    return save_table


def read_for_prediction(path, *text_columns, **options):
    schema = TrainingSchema(("体育", "财经", "科技"), text_columns)
    return read_corpus(path, ReadOptions(training_schema=schema, **options), purpose=Purpose.PREDICT)


@pytest.mark.parametrize(
    ("header", "template", "names"),
    [
        ("正文,类别,标题", "{body},{label},{text}", ("标题", "正文")),
        ("Headline,稿件,label", "{text},{body},{label}", ("Headline", "稿件")),
        ("title,summary,content,label", "{text},摘要{id},{body},{label}", ("title", "content")),
        ("", "{label},{text},{body}", ()),
    ],
)
def test_title_and_body_are_joined(save_table, news, header, template, names):
    corpus = read_corpus(save_table(header, template))
    assert (corpus.texts[0], corpus.labels[0]) == (f"{news[0][1]}\n{BODY}0", "体育")
    assert corpus.text_columns == names


@pytest.mark.parametrize(
    ("header", "template", "message"),
    [
        ("类别,标签,内容", "{label},{label}类,{text}", r"类别 \('体育'\), 标签 \('体育类'\).*--label-column"),
        ("甲,乙,内容", "{label},{label}类,{text}", "甲.*乙.*--label-column"),
        ("", "{label},{label}类,{text}", r"1 \('体育'\), 2.*--label-column"),
        ("label,text,content", "{label},{text},{body}", "content.*text.*--text-column"),
        ("", "{label},{text},又是{text}", "2.*3.*--text-column"),
        ("id,text", "{id},{text}", "no labels.*--label-column"),
        ("id,label", "{id},{label}", "no column of text"),
    ],
)
def test_ambiguous_columns_raise_with_candidates(save_table, header, template, message):
    with pytest.raises(InputError, match=message):
        read_corpus(save_table(header, template))


def test_options_select_columns_by_name_or_number(save_table, news):
    path = save_table("类别,Sub Class,内容,备注", "{label},{label}类,{text},注{id}")
    corpus = read_corpus(path, ReadOptions(text_columns=("备注", "3"), label_column="sub_class"))
    assert (corpus.texts[0], corpus.labels[0]) == (f"注0\n{news[0][1]}", "体育类")
    assert "text from 备注 + 内容; labels from Sub Class" in corpus.notes[0]
    with pytest.raises(InputError, match=r"no column '正文'\. --text-column takes one of: 类别"):
        read_corpus(path, ReadOptions(text_columns="正文"))


@pytest.mark.parametrize("label", ["评论", "新闻", "其他", "type"])
@pytest.mark.parametrize("position", [0, 7])
def test_header_detection_ignores_document_rows(save, news, label, position):
    rows = [*news[:position], (label, "今天的天气真是不错啊"), *news[position:]]
    assert len(read_corpus(save("a.txt", "\n".join(map("\t".join, rows))))) == 61


@pytest.mark.parametrize("template", ["{}\t{}", "{},{}", "{1}\t{0}", "7,{},{}"])
def test_column_inference_handles_tiny_and_sorted_files(save, news, template):
    for rows in (news[:2], sorted(news)[:5], sorted(news)):
        if template.startswith("7") and len(dict(rows)) == 1:
            continue
        corpus = read_corpus(save("a.csv", "\n".join(template.format(*row) for row in rows)))
        assert list(zip(corpus.labels, corpus.texts, strict=True)) == rows


def test_labels_are_read_verbatim(save):
    labels = ["10", "2", "NA", "null", "007", "1.0", "None", "-1"] * 2
    path = save("a.csv", "".join(f"{label},第{n}篇新闻稿件\n" for n, label in enumerate(labels)))
    assert read_corpus(path).labels == labels


@pytest.mark.parametrize(
    "content",
    [
        "你好,世界\n\n今天,天气不错\n",
        "甲\t第一句话\n乙\t第二句话\n",
        '"没有结束\n"引语"\n{不是 JSON}\n',
        "内容\n",
        "hello\n今天天气不错\n明天可能下雨\n",
        "今天天气不错\n标题\n明天可能下雨\n",
        "时间,就是金钱\n效率,就是生命\n",
    ],
)
def test_prediction_input_is_one_document_per_line(save, content):
    assert read_for_prediction(save("a.txt", content)).texts == content.splitlines()


@pytest.mark.parametrize(
    ("header", "template"),
    [
        ("text", "{text}"),
        ("id,内容", "{id},{text}"),
        ("九月稿件\n编号\t内容", "{id}\t{text}"),
        ("", "{label}\t{text}"),
        ("", "{text},{label}"),
        ("", "__label__{label} {text}"),
        ("", '{{"text": "{text}"}}'),
    ],
)
def test_prediction_input_is_detected_as_table(save_table, news, header, template):
    assert read_for_prediction(save_table(header, template, "a.txt")).texts == [text for _, text in news]


def test_options_force_table_parsing(save_table, news):
    path = save_table("", "{id}\t{text}", "a.txt")
    for options in ({"delimiter": "\t"}, {"text_columns": "2"}):
        assert read_for_prediction(path, **options).texts == [text for _, text in news]


@pytest.mark.parametrize("header", ["", "text\n", "story\n"])
def test_single_column_csv_keeps_commas_and_newlines(save, header):
    path = save("a.csv", header + '今天天气不错\n"你好,世界"\n""\n没加引号,也有逗号\n"两行\n文字"\n')
    assert read_for_prediction(path).texts == [
        "今天天气不错",
        "你好,世界",
        "",
        "没加引号,也有逗号",
        "两行\n文字",
    ]


def test_training_text_columns_match_by_name_or_synonym(save_table, news):
    expected = f"{news[0][1]}\n{BODY}0"
    assert (
        read_for_prediction(save_table("content,Title", "{body},{text}"), "标题", "正文").texts[0] == expected
    )
    assert (
        read_for_prediction(save_table("乙,甲,text", "{body},{text},别的"), "甲", "乙").texts[0] == expected
    )
    assert read_for_prediction(save_table("标题,正文", "{text},{body}"), "text").texts[0] == expected
    assert read_for_prediction(save_table("标题,正文", "{text},{body}"), "title").texts[0] == news[0][1]
    assert (
        read_for_prediction(save_table("标题,正文", "{text},"), "标题", "正文").texts[0] == f"{news[0][1]}\n"
    )
    with pytest.raises(InputError, match="no column '正文', which the model was trained on"):
        read_for_prediction(save_table("id,标题", "{id},{text}"), "标题", "正文")


def test_training_label_column_and_separator_are_reused(save_table):
    path = save_table("类别,细类,内容", "新闻,{label}|综合,{text}")
    corpus = read_corpus(path, ReadOptions(training_schema=TrainingSchema(("体育",), ("内容",), "细类", "|")))
    assert corpus.labels[0] == ["体育", "综合"]


def test_prediction_columns_are_used_only_on_request(save_table):
    path = save_table("稿件,渠道,predicted_label,predicted_reason", "{text},{label}网,{label},{body}")
    with pytest.raises(InputError, match=r"only predictions.*corrected_label"):
        read_corpus(path)
    corpus = read_corpus(path, ReadOptions(label_column="predicted_label"))
    assert (corpus.text_columns, corpus.labels[0]) == (("稿件",), "体育")
