"""Instruction, chat and annotation layouts in which the obvious column is not the label."""

import csv
import io
import json
import random

import pytest

import wenlei
from wenlei.corpus.checks import check_labels
from wenlei.corpus.options import Purpose, ReadOptions, TrainingSchema
from wenlei.io.reading import read_corpus
from wenlei.io.schema.label_records import load_label_table
from wenlei.utils.errors import InputError

CLASSES = ["体育", "财经", "科技"]


@pytest.fixture
def save_records(save):
    return lambda records: save("a.jsonl", "".join(json.dumps(record) + "\n" for record in records))


def read_pairs(path, **options):
    corpus = read_corpus(path, ReadOptions(**options))
    return list(zip(corpus.labels, corpus.texts, strict=True))


def shuffle_classes(seed):
    return random.Random(seed).sample(CLASSES, len(CLASSES))


def test_read_ignores_list_of_all_classes(save_records, news):
    path = save_records(
        {"text": text, "category": shuffle_classes(text), "output": label} for label, text in news
    )
    assert read_pairs(path) == news


def test_read_rejects_varying_options_beside_answer(save_records, news):
    path = save_records(
        {"text": text, "category": [label, f"类{index % 7}"], "output": label}
        for index, (label, text) in enumerate(news)
    )
    with pytest.raises(InputError, match=r"lists options.*output.*--label-column"):
        read_corpus(path)


@pytest.mark.parametrize("indices", [[[0], [1], [2]], "ABC"])
def test_read_rejects_indices_into_shuffled_choices(save_records, news, indices):
    path = save_records(
        {
            "text": text,
            "choices": shuffle_classes(text),
            "labels": indices[shuffle_classes(text).index(label)],
        }
        for label, text in news
    )
    with pytest.raises(InputError, match="indices into choices"):
        read_corpus(path)
    assert len(read_pairs(path, label_column="labels")) == len(news)


@pytest.mark.parametrize(
    "names", [("text_a", "text_b"), ("text", "text2"), ("文本", "文本2"), ("textA", "textB")]
)
def test_read_rejects_second_text_column(save_records, news, names):
    path = save_records({names[0]: text, names[1]: text[::-1], "label": label} for label, text in news)
    with pytest.raises(InputError, match=f"could be the text: {names[0]} .*{names[1]} "):
        read_corpus(path)


@pytest.mark.parametrize(
    ("separator", "flag"), [("\n", r"\n"), ("\t", r"\t"), ("\u3000", r"\u3000"), ("&", "&")]
)
def test_train_names_separator_of_joined_labels(save_workbook, run_cli, news, separator, flag):
    rows = [
        (f"体育{separator}财经" if index < 20 else label, text) for index, (label, text) in enumerate(news)
    ]
    path = save_workbook(news=[("标签", "标题"), *rows])
    with pytest.raises(InputError) as error:
        check_labels(read_corpus(path))
    assert f"--label-separator '{flag}'" in str(error.value).replace('"', "'")
    counts = json.loads(run_cli("inspect", path, "--label-separator", flag, "--json").stdout)["labels"]
    assert (set(counts), sum(counts.values())) == (set(CLASSES), 80)


@pytest.mark.parametrize("suffix", ["json", "ann"])
def test_read_rejects_sidecar_files(save, tmp_path, news, suffix):
    for index, (label, text) in enumerate(news[:6]):
        save(f"data/{index}.txt", text)
        save(f"data/{index}.{suffix}", json.dumps({"labels": [{"name": label}]}))
    with pytest.raises(InputError, match=rf"0\.{suffix} for 0\.txt"):
        read_corpus(tmp_path / "data")


def test_read_rejects_file_names_as_single_document_classes(save, tmp_path, news):
    for index, (_label, text) in enumerate(news[:8]):
        save(f"data/{index}.json", json.dumps({"text": text}))
    with pytest.raises(InputError, match="file names are not classes"):
        read_corpus(tmp_path / "data")


def make_openai_chat(label, text):
    turns = {"system": "给这条标题分类。", "user": text, "assistant": label}
    return {"messages": [{"role": role, "content": content} for role, content in turns.items()]}


def make_multipart_chat(label, text):
    return make_openai_chat(label, [{"type": "text", "text": text}])


def make_tool_chat(label, text):
    turns = {"developer": "给这条标题分类。", "User": text, "tool": f"关于{text}的资料", "assistant": label}
    return {"messages": [{"role": role, "content": content} for role, content in turns.items()]}


def make_sharegpt_chat(label, text):
    return {"id": text, "conversations": [{"from": "human", "value": text}, {"from": "gpt", "value": label}]}


@pytest.mark.parametrize(
    "make_chat", [make_openai_chat, make_multipart_chat, make_tool_chat, make_sharegpt_chat]
)
def test_read_takes_user_turn_as_text_and_assistant_turn_as_label(save_records, news, make_chat):
    path = save_records(make_chat(label, text) for label, text in news)
    assert read_pairs(path) == news
    options = ReadOptions(training_schema=TrainingSchema(tuple(CLASSES), ("text",)))
    assert read_corpus(path, options, purpose=Purpose.PREDICT).texts == [text for _label, text in news]


def test_model_trained_on_chat_reads_plain_table(save):
    options = ReadOptions(training_schema=TrainingSchema(tuple(CLASSES), ("messages.user",)))
    path = save("a.csv", "编号,标题\n1,国足客场取胜\n")
    assert read_corpus(path, options, purpose=Purpose.PREDICT).texts == ["国足客场取胜"]


def test_read_rejects_several_assistant_turns(save_records, news):
    path = save_records({"messages": make_openai_chat(*pair)["messages"] * 2} for pair in news)
    with pytest.raises(InputError, match="several assistant turns"):
        read_corpus(path)


def test_scoring_prefers_class_names_to_codes(save_records, news):
    options = ReadOptions(training_schema=TrainingSchema(tuple(CLASSES), ("text",), "category"))

    def read_labels(name):
        records = (
            {"text": text, "category": f"c{CLASSES.index(label)}", name: label} for label, text in news
        )
        return read_corpus(save_records(records), options, purpose=Purpose.SCORE).labels

    assert read_labels("category_name") == [label for label, _text in news]
    with pytest.raises(InputError, match=r"category has none of the model's classes.*cn"):
        read_labels("cn")


def test_read_qualifies_taxonomy_names_under_several_parents(save_records, news):
    paths = [["体育", "足球"], ["体育", "其他"], ["财经", "其他"], ["其他"]]
    results = ([{"from_name": "topic", "value": {"taxonomy": [path]}}] for path in paths * 15)
    pairs = zip(news, results, strict=True)
    path = save_records(
        {"data": {"text": text}, "annotations": [{"result": result}]} for (_, text), result in pairs
    )
    corpus = read_corpus(path)
    check_labels(corpus)
    assert corpus.labels[:4] == ["足球", "体育##其他", "财经##其他", "其他"]
    assert corpus.parents == {"足球": "体育", "体育##其他": "体育", "财经##其他": "财经"}
    assert read_pairs(path, classes=("足球",))[0] == ("足球", news[0][1])
    assert wenlei.train(corpus, model="tfidf-nb", progress=False).artifact.classes.parents == corpus.parents


@pytest.mark.parametrize("suffix", ["json", "csv"])
def test_read_takes_majority_of_rows_per_annotator(save, news, suffix):
    records = [
        {
            "text": text,
            "id": index,
            "topic": vote,
            "annotator": annotator,
            "annotation_id": 3 * index + annotator,
        }
        for annotator in range(3)
        for index, (label, text) in enumerate(news)
        for vote in [label if annotator else "异议"]
    ]
    writer = csv.DictWriter(table := io.StringIO(), records[0])
    writer.writeheader()
    writer.writerows(records)
    assert (
        read_pairs(save(f"a.{suffix}", json.dumps(records) if suffix == "json" else table.getvalue())) == news
    )


def test_read_skips_pending_argilla_records(save_records, news):
    path = save_records(
        {
            "fields": {"text": text},
            "responses": {"label": [{"value": label, "user_id": "u"}]},
            "status": "completed" if index % 2 else "pending",
        }
        for index, (label, text) in enumerate(news)
    )
    assert read_pairs(path) == news[1::2]


def test_read_keeps_only_accepted_prodigy_labels(save_records, news):
    answers = ["accept", "reject", "ignore", "reject"] * 15
    pairs = zip(news, answers, strict=True)
    path = save_records({"text": text, "label": label, "answer": answer} for (label, text), answer in pairs)
    assert read_pairs(path) == news[::4]


def test_label_table_keeps_thousands_separator_in_phrase():
    table = load_label_table(
        [{"label": "体育", "always": "1,000米,中超,2008,2012,10,000米"}, {"label": "财经"}]
    )
    assert table.rules == {"体育": ["1,000米", "中超", "2008", "2012", "10,000米"]}


def test_read_detects_unknown_header_above_prose(save, news):
    path = save("a.csv", "原稿,改稿\n" + "".join(f"{text},{text[::-1]}\n" for _label, text in news), "gbk")
    assert wenlei.read(path, purpose="predict", text_column="1").texts == [text for _label, text in news]


def test_read_detects_single_column_header_below_title(save_workbook, news):
    texts = [text for _label, text in news]
    path = save_workbook(news=[[cell] for cell in ["九月稿件", "标题", *texts]])
    corpus = wenlei.read(path, purpose="predict")
    assert (corpus.texts, corpus.origins[0].header_rows) == (texts, (2,))


def test_text_columns_apply_to_sheets_that_have_them(save_workbook):
    path = save_workbook(
        first=[["编号", "甲稿", "乙稿"], [1, "国足客场两球取胜", "央行今日宣布降准"]],
        second=[["编号", "标题"], [2, "新款芯片正式发布"]],
    )
    options = {"purpose": "predict", "sheet": ["first", "second"]}
    assert wenlei.read(path, text_column="乙稿", **options).texts == ["央行今日宣布降准", "新款芯片正式发布"]
    with pytest.raises(InputError, match="no column '丙稿'"):
        wenlei.read(path, text_column="丙稿", **options)
