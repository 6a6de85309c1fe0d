"""Labels as annotation tools and libraries export them."""

import csv
import io
import json

import numpy as np
import pytest

import wenlei
from wenlei.corpus.checks import check_labels
from wenlei.corpus.corpus import Corpus
from wenlei.corpus.options import Purpose, ReadOptions, TrainingSchema
from wenlei.io.reading import read_corpus
from wenlei.utils.errors import InputError

CLASSES = ["体育", "财经", "科技"]


@pytest.fixture
def multi_label_news(news):
    """Every fourth document has a second label."""
    return [
        (text, [label] if n % 4 or label == "科技" else [label, "科技"])
        for n, (label, text) in enumerate(news)
    ]


def encode_labels(labels):
    return [int(name in labels) for name in CLASSES]


def format_jsonl(records):
    return "\n".join(map(json.dumps, records))


def format_csv(records):
    content = io.StringIO()
    writer = csv.DictWriter(content, list(records[0]))
    writer.writeheader()
    writer.writerows(records)
    return content.getvalue()


def list_documents(corpus):
    return list(zip(corpus.texts, corpus.labels, strict=True))


def make_annotation(labels, question="topic", **overrides):
    result = {
        "id": "r1",
        "from_name": question,
        "to_name": "text",
        "type": "choices",
        "value": {"choices": labels},
    }
    return {"id": 1, "completed_by": 1, "result": [result], "was_cancelled": False, **overrides}


def make_task(text, *annotations):
    prediction = {"model_version": "1", "result": make_annotation(["别的"])["result"]}
    return {
        "id": 1,
        "annotations": annotations,
        "predictions": [prediction],
        "file_upload": "a.csv",
        "data": {"text": text},
    }


RECORDS = {
    "spaCy": lambda text, labels: {"text": text, "cats": {name: float(name in labels) for name in CLASSES}},
    "spaCy pairs": lambda text, labels: [text, {"cats": {name: name in labels for name in CLASSES}}],
    "spaCy 2": lambda text, labels: {
        "id": 0,
        "paragraphs": [
            {"raw": text, "cats": [{"label": name, "value": int(name in labels)} for name in CLASSES]}
        ],
    },
    "Label Studio": lambda text, labels: make_task(
        text, make_annotation(labels), make_annotation(["别的"], was_cancelled=True)
    ),
    "Label Studio, short": lambda text, labels: {
        "text": text,
        "topic": {"choices": labels} if len(labels) > 1 else labels[0],
        "annotator": len(text) % 2,
        "lead_time": 2.5,
    },
    "doccano": lambda text, labels: {"id": 1, "text": text, "label": labels, "Comments": []},
    "doccano, older": lambda text, labels: {"id": 1, "data": text, "label": labels},
    "Argilla": lambda text, labels: {
        "id": "a",
        "fields": {"text": text},
        "metadata": {},
        "suggestions": {"label": {"value": ["别的"], "score": None, "agent": "m"}},
        "responses": {"label": [{"value": labels, "user_id": "u"}]},
        "status": "completed",
    },
    "Argilla, flat": lambda text, labels: {
        "id": "a",
        "text": text,
        "topic.responses": [labels, ["别的"]],
        "topic.responses.users": ["u", "v"],
        "topic.responses.status": ["submitted", "discarded"],
        "topic.suggestion": [CLASSES[len(text) % 3]],
    },
}


@pytest.mark.parametrize("tool", RECORDS)
def test_json_exports_are_read(save, multi_label_news, tool):
    records = [RECORDS[tool](*document) for document in multi_label_news]
    assert list_documents(read_corpus(save("a.jsonl", format_jsonl(records)))) == multi_label_news
    assert list_documents(read_corpus(save("a.json", json.dumps(records, indent=1)))) == multi_label_news


@pytest.mark.parametrize(
    "cell",
    [
        str,
        json.dumps,
        lambda labels: str(np.array(labels)),
        lambda labels: f"[{', '.join(labels)}]",
        lambda labels: f"[{' '.join(labels)}]",
        lambda labels: json.dumps({"choices": labels}) if len(labels) > 1 else labels[0],
        lambda labels: str(dict(zip(CLASSES, encode_labels(labels), strict=True))),
    ],
)
def test_serialized_cells_are_parsed(save, multi_label_news, cell):
    records = [{"text": text, "labels": cell(labels)} for text, labels in multi_label_news]
    assert list_documents(read_corpus(save("a.csv", format_csv(records)))) == multi_label_news


def test_majority_vote_wins_and_ties_are_reported(save):
    tasks = [
        make_task(
            "国足客场取胜", make_annotation(["体育"]), make_annotation(["财经"]), make_annotation(["体育"])
        ),
        make_task("央行宣布降准", make_annotation(["体育"]), make_annotation(["财经"])),
        make_task("还没有人看过"),
    ]
    corpus = read_corpus(save("a.json", json.dumps(tasks)))
    assert (list_documents(corpus), corpus.unlabelled_texts) == (
        [("国足客场取胜", "体育")],
        ["央行宣布降准", "还没有人看过"],
    )
    assert "1 row skipped, its annotators disagree" in corpus.warnings[1]


def test_span_annotations_are_rejected(save, news):
    with pytest.raises(InputError, match=r"line 1.*a span of text"):
        read_corpus(
            save("a.jsonl", format_jsonl({"text": text, "label": [[0, 2, label]]} for label, text in news))
        )


def test_matrix_rows_give_labels_by_position(save, multi_label_news):
    texts, matrix = (
        [text for text, _ in multi_label_news],
        [encode_labels(labels) for _, labels in multi_label_news],
    )
    expected = [[str(CLASSES.index(label)) for label in labels] for _, labels in multi_label_news]
    path = save(
        "a.jsonl", format_jsonl({"text": text, "label": row} for text, row in zip(texts, matrix, strict=True))
    )
    assert read_corpus(path).labels == expected
    for labels in (matrix, np.array(matrix), np.array(matrix, float), np.array(matrix, bool)):
        assert Corpus.from_lists(texts, labels).labels == expected
    save("class.txt", "\n".join(CLASSES))
    assert list_documents(read_corpus(path)) == multi_label_news
    frame = pytest.importorskip("pandas").DataFrame(matrix, columns=CLASSES)
    assert list_documents(Corpus.from_lists(texts, frame)) == multi_label_news


def test_one_hot_columns_are_inferred_or_selected(save, multi_label_news):
    records = [
        {"#content": text, **dict(zip(CLASSES, encode_labels(labels), strict=True))}
        for text, labels in multi_label_news
    ]
    assert list_documents(read_corpus(save("a.csv", format_csv(records)))) == multi_label_news
    path = save("b.csv", format_csv([{**record, "部门": "甲乙"[n % 2]} for n, record in enumerate(records)]))
    with pytest.raises(InputError, match=r"several columns could be the labels.*Repeat"):
        read_corpus(path)
    assert list_documents(wenlei.read(path, label_column=CLASSES)) == multi_label_news
    assert (
        list_documents(
            read_corpus(
                path, ReadOptions(training_schema=TrainingSchema(tuple(CLASSES))), purpose=Purpose.SCORE
            )
        )
        == multi_label_news
    )


@pytest.mark.parametrize(("template", "separator"), [("{0},{0}##国内", ","), ("{0}#要闻", "#")])
def test_joined_export_labels_suggest_separator(save, news, template, separator):
    path = save("a.txt", "\n".join(f"{text}\t{template.format(label)}" for label, text in news))
    with pytest.raises(InputError, match=f'--label-separator "{separator}"'):
        check_labels(read_corpus(path))
    assert wenlei.read(path, label_separator=separator).labels[0] == template.format("体育").split(
        separator, 1
    )


def test_dotted_path_selects_nested_field(save, multi_label_news):
    records = [
        {"fact": text, "meta": {"accusation": labels, "articles": [200 + len(text) % 3]}}
        for text, labels in multi_label_news
    ]
    path = save("a.json", format_jsonl(records))
    with pytest.raises(InputError, match=r"meta\.accusation.*meta\.articles"):
        read_corpus(path)
    corpus = wenlei.read(path, label_column="meta.accusation")
    assert (list_documents(corpus), corpus.label_column) == (multi_label_news, "meta.accusation")


@pytest.fixture
def dataset(news):
    """A table in the format of Hugging Face datasets, where -1 means unlabelled."""
    pyarrow = pytest.importorskip("pyarrow")
    features = {
        "text": {"dtype": "string", "_type": "Value"},
        "label": {"names": CLASSES, "_type": "ClassLabel"},
    }
    columns = {"text": [text for _, text in news] + ["没有标签"], "label": [n % 3 for n in range(60)] + [-1]}
    return pyarrow.table(columns, metadata={"huggingface": json.dumps({"info": {"features": features}})})


def test_parquet_metadata_names_class_ids(tmp_path, news, dataset):
    pytest.importorskip("pyarrow.parquet").write_table(dataset, tmp_path / "a.parquet")
    corpus = read_corpus(tmp_path / "a.parquet")
    assert (list_documents(corpus), corpus.unlabelled_texts) == ([row[::-1] for row in news], ["没有标签"])
    by_number = ReadOptions(training_schema=TrainingSchema(("0", "1", "2")))
    assert read_corpus(tmp_path / "a.parquet", by_number, purpose=Purpose.SCORE).labels[:3] == ["0", "1", "2"]


def test_saved_dataset_reads_only_listed_shards(save, tmp_path, news, dataset):
    ipc = pytest.importorskip("pyarrow.ipc")
    shards = {"data-00000-of-00002.arrow": dataset[:30], "data-00001-of-00002.arrow": dataset[30:]}
    for name, shard in {**shards, "cache-1.arrow": dataset}.items():
        content, stripped = io.BytesIO(), shard.replace_schema_metadata()
        with ipc.new_stream(content, stripped.schema) as writer:
            writer.write_table(stripped)
        save(f"set/train/{name}", content.getvalue())
    save("set/train/state.json", json.dumps({"_data_files": [{"filename": name} for name in shards]}))
    save(
        "set/train/dataset_info.json",
        json.dumps(json.loads(dataset.schema.metadata[b"huggingface"])["info"]),
    )
    save("set/dataset_dict.json", '{"splits": ["train"]}')
    assert list_documents(read_corpus(tmp_path / "set/train")) == [row[::-1] for row in news]
    with pytest.raises(InputError, match=r"Pass one of: .*train"):
        read_corpus(tmp_path / "set")


def test_matrix_accepts_boolean_spellings_and_reports_invalid_cell(save, multi_label_news):
    records = [
        {"text": text, **dict(zip(CLASSES, encode_labels(labels), strict=True))}
        for text, labels in multi_label_news
    ]
    records[1] |= {"体育": "0E+00", "财经": "１", "科技": ""}
    assert list_documents(read_corpus(save("a.csv", format_csv(records)))) == multi_label_news
    records[1]["体育"] = "待定"
    with pytest.raises(InputError, match="line 3: The column '体育' holds 0 and 1, but '待定' here"):
        read_corpus(save("a.csv", format_csv(records)))


def test_zero_row_has_no_class_and_blank_row_is_unlabelled(save, multi_label_news):
    records = [
        {"text": text, **dict(zip(CLASSES, encode_labels(labels), strict=True))}
        for text, labels in multi_label_news
    ]
    records += [{"text": "哪一类都不是", **dict.fromkeys(CLASSES, 0)}, {"text": "还没有标注"}]
    nested = [
        {"text": record["text"], "cats": {name: record.get(name) for name in CLASSES}} for record in records
    ]
    for corpus in (
        wenlei.read(save("a.csv", format_csv(records)), label_column=CLASSES),
        read_corpus(save("a.jsonl", format_jsonl(nested))),
    ):
        assert (list_documents(corpus), corpus.unlabelled_texts) == (
            [*multi_label_news, ("哪一类都不是", [])],
            ["还没有标注"],
        )
