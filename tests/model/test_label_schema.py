"""Label tables: hierarchies, keyword rules, ids and aliases."""

import csv
import json

import numpy as np
import pytest

import wenlei
from wenlei.model.classes import LabelSchema
from wenlei.model.decision_rules import DecisionRule, apply_decision_rules
from wenlei.results.training import RuleCount, TrainingSummary
from wenlei.sklearn import TextClassifier

PARENTS = {"体育": "文体", "娱乐": "文体", "科技": "产经", "财经": "产经"}


def train_ngrams(*data, **options):
    return wenlei.train(*data, model="ngrams", progress=False, **options)


@pytest.fixture(scope="module")
def classifier(demo_corpus, label_table):
    return wenlei.Classifier.from_bytes(train_ngrams(demo_corpus, label_table=label_table).to_bytes())


def decide_labels(rows, min_confidence=0.0, multi_label=False, matches=None):
    classes = LabelSchema(
        list("abcd"), multi_label, parents={"a": "P", "b": "Q", "c": "Q"}, rules={"a": ["x"], "Q": ["y"]}
    )
    rule = DecisionRule(np.full(4, 0.25), np.full(4, 0.5) if multi_label else None)
    statuses = np.zeros(len(rows), np.uint8)
    return apply_decision_rules(classes, rule, np.array(rows), statuses, matches or {}, None, min_confidence)


def test_min_confidence_falls_back_to_the_deepest_confident_class():
    predictions = decide_labels([[0.7, 0.1, 0.1, 0.1], [0.35, 0.33, 0.32, 0], [0.3, 0.1, 0.1, 0.5]], 0.6)
    assert (predictions.labels, predictions.suggested_labels) == (["a", "Q", None], [None, "a", "d"])
    assert predictions.confidences == pytest.approx([0.7, 0.65, 0.5])
    assert [line["path"] for line in predictions.to_dicts()] == [["P", "a"], ["Q"], []]
    assert predictions[1].scores == {"a": 0.35, "b": 0.33, "c": 0.32, "d": 0, "Q": 0.65, "P": 0.35}


def test_multi_label_fallback_keeps_labels_from_rules():
    rows = [[0.9, 0.6, 0.6, 0.1], [0.9, 0.1, 0.1, 0.6], [0.1, 0.1, 0.1, 0.6], [0.1, 0.1, 0.2, 0.1]]
    predictions = decide_labels(rows, 0.8, multi_label=True, matches={2: {"a": "x"}, 3: {"Q": "y"}})
    assert predictions.labels == [["a", "Q"], [], ["a"], ["Q"]]
    assert predictions.confidences == pytest.approx([1 - 0.4 * 0.4, 0.6, 1, 1])
    assert (predictions[0].path, predictions[2].rule, predictions[3].suggested_label) == (
        [["P", "a"], ["Q"]],
        ["x"],
        ["c"],
    )


def test_parent_rule_lets_the_model_choose_the_child():
    [prediction] = decide_labels([[0.6, 0.1, 0.3, 0]], matches={0: {"Q": "y"}})
    assert (prediction.label, prediction.confidence, prediction.get_probability("Q")) == (
        "c",
        pytest.approx(0.75),
        1,
    )


def test_rule_matches_anywhere_and_is_reported(classifier):
    finance = "央行宣布降息，股市大涨，基金收益上升。" * 8
    texts = [finance + "责任编辑：歐冠频道", "拨打 400-123-4567", finance + "ｎｂａ", finance + "WNBA"]
    predictions = classifier.predict(texts, min_confidence=1)
    assert predictions.labels[:3] == ["体育", "健康", "体育"]
    assert [line.get("rule") for line in predictions.to_dicts()] == ["欧冠", "400-123-4567", "NBA", None]
    assert {name for name, score in predictions[0].scores.items() if score} == {"体育", "文体"}
    assert classifier.explain(texts[0]).summary_message.startswith("体育 1.000, rule: 欧冠")


def test_model_decides_between_two_matching_rules(classifier):
    predictions = classifier.predict(
        ["欧冠 400-123-4567 医生建议少吃盐", "400-123-4567 欧冠 球队夺得联赛冠军"]
    )
    assert [(item.label, item.rule, item.confidence) for item in predictions] == [
        ("健康", "400-123-4567", 1),
        ("体育", "欧冠", 1),
    ]


def test_summary_counts_rule_contradictions(classifier, demo_corpus):
    labels = [
        label for text, label in zip(demo_corpus.texts, demo_corpus.labels, strict=True) if "公司" in text
    ]
    [count] = [count for count in classifier.summary.rules if count.word == "公司"]
    assert (count.fired, count.contradicted) == (
        len(labels),
        sum(PARENTS.get(item) != "产经" for item in labels),
    )
    assert count.fired and classifier.summary.build_rule_table() in classifier.summary.build_details()


def test_explain_represents_a_parent_by_its_most_probable_child(classifier, demo_corpus):
    predictions = classifier.explain([text[:8] for text in demo_corpus.texts[::5]], min_confidence=0.8)
    parents = [item for item in predictions if item.label in PARENTS.values()]
    assert parents and all(item.to_dict()["words"] and item.confidence >= 0.8 for item in parents)


def test_aliases_and_ids_merge_in_training_and_scoring(demo_corpus):
    table = [{"label": "文体", "aliases": "体育、娱乐"}, {"label": "财经", "id": 7}, "科技", "健康"]
    labels = ["7.0" if label == "财经" else label for label in demo_corpus.labels]
    estimator = TextClassifier("ngrams", label_table=table).fit(demo_corpus.texts, labels)
    assert estimator.classifier_.labels == list(estimator.classes_) == ["健康", "文体", "科技", "财经"]
    assert (
        estimator.score(demo_corpus.texts, labels)
        == estimator.classifier_.evaluate(demo_corpus).accuracy
        > 0.95
    )
    with pytest.raises(wenlei.InputError, match=r"does not name.*: 健康"):
        train_ngrams(demo_corpus, label_table=table[:3])


def test_evaluate_scores_each_hierarchy_level(classifier):
    result = classifier.evaluate(["欧冠"] * 4, ["体育", "文体##娱乐", "财经", "天气"])
    assert [(level.level, level.documents, level.accuracy) for level in result.levels] == [
        (1, 4, 0.5),
        (2, 4, 0.25),
    ]
    assert result.unknown_labels == ["天气"]


def test_parents_are_read_from_paths_and_columns(demo_corpus, tmp_path):
    texts, labels = demo_corpus.texts, demo_corpus.labels
    paths = [
        [PARENTS[label], f"{PARENTS[label]}##{label}"] if label in PARENTS else [label] for label in labels
    ]
    from_paths = train_ngrams(texts, paths)
    assert (from_paths.parents, from_paths.multi_label) == (PARENTS, False)
    assert from_paths.evaluate(texts, paths).accuracy > 0.95
    with (tmp_path / "a.csv").open("w", encoding="utf-8", newline="") as file:
        rows = [(PARENTS.get(label, label), label, text) for text, label in zip(texts, labels, strict=True)]
        csv.writer(file).writerows([("大类", "小类", "text"), *rows])
    assert train_ngrams(wenlei.read(tmp_path / "a.csv", label_column=["大类", "小类"])).parents == PARENTS


def test_name_under_two_parents_keeps_its_path(demo_corpus):
    labels = [
        {"体育": "甲##其他", "娱乐": "乙##其他"}.get(label, f"甲##{label}") for label in demo_corpus.labels
    ]
    model = train_ngrams(demo_corpus.texts, labels)
    assert model.labels == ["乙##其他", "健康", "甲##其他", "科技", "财经"]
    assert model.evaluate(demo_corpus.texts, labels).accuracy > 0.95


def test_class_file_accepts_unlisted_labels(demo_corpus, tmp_path, run_cli):
    (tmp_path / "class.txt").write_text("类别,必选词\n体育,欧冠\n娱乐,\n科技,\n财经,\n", "utf-8")
    ids = dict(zip(PARENTS, "0123", strict=True))
    rows = zip(demo_corpus.texts, demo_corpus.labels, strict=True)
    data, path = tmp_path / "a.tsv", tmp_path / "m"
    data.write_text("".join(f"{text}\t{ids.get(label, label)}\n" for text, label in rows), "utf-8")
    run_cli("train", data, "-o", path, "--model", "ngrams")
    info = wenlei.load(path).info()
    assert (info["labels"], info["ids"]["3"], info["rules"]) == (
        demo_corpus.classes,
        "财经",
        {"体育": ["欧冠"]},
    )
    assert "does not name" in run_cli("train", data, "-o", path, "--labels", tmp_path / "class.txt").stderr
    (tmp_path / "class.txt").unlink()
    assert json.loads(run_cli("evaluate", path, data, "--json").stdout)["accuracy"] > 0.95


def test_predict_command_writes_path_and_rule_and_keeps_by_parent(classifier, tmp_path, run_cli):
    classifier.save(tmp_path / "m")
    records = '{"text": "欧冠"}\n{"text": "央行宣布降息"}\n'
    [line] = run_cli(
        "predict", tmp_path / "m", "-", "-o", "-", "--keep", "文体", stdin=records
    ).stdout.splitlines()
    assert json.loads(line).items() >= {"predicted_path": "文体##体育", "predicted_rule": "欧冠"}.items()


def test_rule_table_shows_only_most_contradicted_rules():
    rules = [RuleCount(f"词{index}", "体育", index, index % 100) for index in range(10_000)]
    table = TrainingSummary(1, "too-few", rules=rules).build_rule_table()
    assert (len(table.rows), table.rows[0]) == (20, ["词9999", "体育", "9,999", "99"])
    assert "20 of 10,000 rules" in str(table.title)
