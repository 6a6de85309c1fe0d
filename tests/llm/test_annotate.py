import json
import pickle

import openpyxl
import pytest

import wenlei
from wenlei.io.schema.label_records import load_label_table
from wenlei.llm.masking import prepare_texts


def write_csv(path, *lines):
    path.write_text("\n".join(lines) + "\n", "utf-8")
    return path


def test_annotate_writes_a_review_table(
    endpoint, texts, true_labels, annotate_arguments, run_cli, read_output
):
    result = run_cli(*annotate_arguments)
    assert read_output() == [
        {
            "id": str(index),
            "text": text,
            "llm_label": true_labels[text],
            "llm_reason": "",
            "corrected_label": "",
        }
        for index, text in enumerate(texts)
    ]
    assert endpoint.url in result.stderr and "900 input and 150 output tokens" in result.stderr
    body = endpoint.bodies[0]
    assert "- 体育：关于体育的新闻" in body["messages"][0]["content"]
    schema = body["response_format"]["json_schema"]["schema"]
    assert set(schema["properties"]["label"]["enum"]) == set(true_labels.values())


def test_cached_documents_count_towards_the_cap(endpoint, annotate_arguments, run_cli, read_output):
    for limit, request_count in ((10, 10), (10, 10), (4, 10), (15, 15)):
        assert run_cli(*annotate_arguments, "--max-documents", limit).returncode == 0
        assert len(endpoint.texts) == len(set(endpoint.texts)) == request_count
        reasons = [row["llm_reason"] for row in read_output()]
        assert (reasons.count(""), reasons.count("not sent, over the document limit")) == (limit, 30 - limit)


def test_cache_key_has_the_model_and_the_prompt(endpoint):
    for model, classes in (("a", "体育 娱乐"), ("b", "体育 娱乐"), ("a", "体育 财经"), ("a", "体育 娱乐")):
        annotations = wenlei.annotate(
            ["甲", "甲", " "], labels=classes.split(), llm=model, llm_url=endpoint.url
        )
        assert (annotations.labels, annotations.reasons[2]) == (["体育", "体育", None], "empty text")
    assert (len(endpoint.bodies), annotations.usage.cached_count) == (3, 1)


def test_edited_output_is_not_replaced(endpoint, annotate_arguments, run_cli, tmp_path):
    run_cli(*annotate_arguments, "--max-documents", 2)
    with (tmp_path / "out.csv").open("a", encoding="utf-8") as file:
        file.write("30,新的一行,,,体育\n")
    result = run_cli(*annotate_arguments)
    assert (result.returncode, len(endpoint.bodies)) == (2, 2) and "--overwrite" in result.stderr


def test_environment_alone_sends_nothing(endpoint, annotate_arguments, run_cli, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    arguments = [item for item in annotate_arguments if item not in endpoint.flags]
    assert run_cli(*arguments).returncode == 2 and not endpoint.bodies
    assert run_cli(*arguments, "--llm", "mock").returncode == 0 and endpoint.bodies


def test_private_numbers_are_masked_in_every_message(endpoint):
    corpus = wenlei.Corpus.from_lists(["找李明 139-0013-9000"], ["娱乐"])
    corpus.unlabelled_texts = ["iPhone 15 請撥１３８００１３８０００，2024年"]
    table = [{"label": "体育", "description": "如 ming@example.com 的来信"}, {"label": "娱乐"}]
    wenlei.annotate(corpus, table, **endpoint.keywords)
    system, example, answer, document = (message["content"] for message in endpoint.bodies[0]["messages"])
    assert "如 [已隐去] 的来信" in system and (example, answer) == ("找李明 [已隐去]", '{"label": "娱乐"}')
    assert document == "iPhone 15 請撥[已隐去]，2024年"


def test_masking_covers_markup_and_precedes_truncation():
    texts = [
        '<a href="tel:13800138000">138<b>0013</b>8000</a>',
        "",
        "文" * 1490 + "13800138000" + "字" * 5000,
    ]
    linked, empty, truncated = prepare_texts(texts)
    assert not any(map(str.isdigit, linked + truncated)) and not empty
    assert len(truncated) == 2000 and truncated.endswith("字" * 500)


def test_labelled_rows_are_examples_and_measure_the_llm(endpoint, true_labels, classes_path, tmp_path):
    pairs = list(true_labels.items())[::10]
    rows = [
        json.dumps({"text": text, "label": label if index % 2 else None})
        for index, (text, label) in enumerate(pairs)
    ]
    endpoint.respond = lambda text, body: "体育"
    annotations = wenlei.annotate(write_csv(tmp_path / "a.jsonl", *rows), classes_path, **endpoint.keywords)
    checked = [label for text, label in pairs[1::2] if text not in annotations.example_texts]
    assert len(annotations.example_texts) == 5 and annotations.example_texts.isdisjoint(endpoint.texts)
    assert annotations.accuracy == checked.count("体育") / 20
    assert annotations.to_corpus().labels == [
        label if index % 2 else "体育" for index, (_text, label) in enumerate(pairs)
    ]


def test_several_labels_are_joined(endpoint, annotate_arguments, run_cli, read_output, texts, tmp_path):
    endpoint.respond = lambda text, body: json.dumps({"labels": [] if text == texts[0] else ["体育", "娱乐"]})
    run_cli(*annotate_arguments, "--label-separator", "|")
    rows = [(row["llm_label"], row["llm_reason"]) for row in read_output()]
    assert rows[:2] == [("", "no label applies"), ("体育|娱乐", "")]
    assert wenlei.read(tmp_path / "out.csv", label_separator="|").labels[0] == ["体育", "娱乐"]


def test_ordinal_scale_is_sorted_and_numeric(endpoint):
    endpoint.respond = lambda text, body: "**10分**"
    scale = [{"label": 10, "description": "很好"}, {"label": 2, "description": "很差"}]
    assert wenlei.annotate(["好吃"], scale, ordinal=True, **endpoint.keywords).labels == ["10"]
    assert "- 2：很差\n- 10：很好" in endpoint.bodies[0]["messages"][0]["content"]
    with pytest.raises(wenlei.InputError, match="must be a number, not 好"):
        wenlei.annotate(["好吃"], ["1", "好"], ordinal=True, **endpoint.keywords)


def test_workbook_is_annotated_again_in_the_same_columns(endpoint, classes_path, tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["编号", "标题"], [1, "国足客场取胜"], [2, "新片今日上映"]):
        workbook.active.append(row)
    workbook.save(path := tmp_path / "a.xlsx")
    wenlei.annotate(path, classes_path, output=(path := tmp_path / "b.xlsx"), **endpoint.keywords)
    workbook = openpyxl.load_workbook(path)
    workbook.active["E2"] = "√"
    workbook.save(path)
    endpoint.respond = lambda text, body: "娱乐"
    wenlei.annotate(path, classes_path, output=tmp_path / "c.xlsx", **endpoint.keywords)
    assert list(openpyxl.load_workbook(tmp_path / "c.xlsx").active.values) == [
        ("编号", "标题", "llm_label", "llm_reason", "corrected_label"),
        (1, "国足客场取胜", None, "not sent, already labelled by a person", "体育"),
        (2, "新片今日上映", "娱乐", None, None),
    ]


def test_people_outrank_the_llm_when_a_table_is_read(tmp_path):
    annotated = write_csv(
        tmp_path / "a.csv",
        "text,label,llm_label,llm_reason,corrected_label",
        "国足客场取胜,,体育,,",
        "新片今日上映,,体育,,娱乐",
        "歌手开演唱会,,娱乐,,√",
        "男篮主场告负,体育,娱乐,,",
        "演员获得大奖,,体育,,",
        "央行宣布降息,,,empty answer,",
    )
    human = write_csv(tmp_path / "b.csv", "text,label", "演员获得大奖,娱乐", "女排晋级决赛,体育")
    corpus = wenlei.read([annotated, human])
    assert corpus.labels == ["体育", "娱乐", "娱乐", "体育", "娱乐", "体育"]
    assert (corpus.llm_rows, corpus.unlabelled_texts) == ({0}, ["央行宣布降息"])
    assert corpus.llm_labels == {0: ("体育",), 1: ("体育",), 2: ("娱乐",), 3: ("娱乐",), 4: ("体育",)}
    assert wenlei.read(annotated, purpose="score").texts == ["新片今日上映", "歌手开演唱会", "男篮主场告负"]
    assert wenlei.read(annotated, label_column="llm_label").llm_rows == {0, 3, 4}


def test_label_column_of_another_task_is_not_mixed_with_the_llms(tmp_path):
    rows = ["服务很好,餐饮,好评,,", "房间太脏,酒店,差评,,", "上菜太慢,餐饮,,empty answer,"]
    path = write_csv(tmp_path / "a.csv", "text,category,llm_label,llm_reason,corrected_label", *rows)
    assert wenlei.read(path).labels == ["好评", "差评"]
    assert wenlei.read(path, label_column="category").labels == ["餐饮", "酒店", "餐饮"]


def test_label_table_pickled_without_descriptions_loads():
    table = load_label_table(["体育", "娱乐"])
    del vars(table)["descriptions"]
    assert pickle.loads(pickle.dumps(table)) == load_label_table(["体育", "娱乐"])
