"""Class thresholds, `keep` and precision-recall curves."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

import wenlei
from wenlei.model.classes import LabelSchema
from wenlei.model.decision_rules import DecisionRule, apply_decision_rules
from wenlei.results.evaluation import evaluate_predictions
from wenlei.results.filtering import select_kept_rows
from wenlei.results.operating_points import ThresholdTarget
from wenlei.results.precision_recall import ClassRanking
from wenlei.results.predictions import Status
from wenlei.training.threshold_targets import choose_threshold, compute_prediction_interval

EXAMPLE_PATH = Path(__file__).parents[2] / "examples/predict_exported.py"


def decide_labels(rows, thresholds=None, multi_label=False, statuses=None, matches=None, **schema):
    classes = LabelSchema(["a", "b", "c"], multi_label, **schema)
    rule = DecisionRule(
        np.full(3, 1 / 3), np.full(3, 0.5) if multi_label else None, class_thresholds=thresholds or {}
    )
    statuses = np.array(statuses or [Status.OK] * len(rows), np.uint8)
    return apply_decision_rules(classes, rule, np.array(rows), statuses, matches or {})


def choose_for_ranking(is_positive, metric, value):
    """The documents' probabilities descend from 0.99 in steps of 0.01."""
    probabilities = 0.99 - np.arange(len(is_positive)) / 100
    predictions = decide_labels(np.stack([probabilities, 1 - probabilities, 0 * probabilities], axis=1))
    ranking = ClassRanking(predictions, 0, np.array(is_positive, bool))
    return choose_threshold(ranking, ThresholdTarget("a", metric, value))


@pytest.fixture(scope="module")
def fragments(demo_corpus):
    return [text[3:9] for text in demo_corpus.texts[::5]] + [""]


def test_threshold_decides_its_class_whichever_class_leads():
    rows = [[0.1, 0.8, 0.1], [0.05, 0.35, 0.6], [0.8, 0.05, 0.15]]
    assert decide_labels(rows, {"a": 0.1}).labels == ["a", "c", "a"]
    assert decide_labels(rows, {"a": 0.9}).labels == ["b", "c", "c"]
    assert decide_labels(rows, {"a": 0.05, "b": 0.3}).labels == ["b", "b", "a"]
    predictions = decide_labels(rows, dict.fromkeys("abc", 0.7))
    assert (predictions.labels, predictions.reasons[1]) == (["b", None, "a"], "no label applies")


def test_keyword_rule_takes_precedence_over_threshold():
    predictions = decide_labels([[0.5, 0.2, 0.3]], {"a": 0.0}, matches={0: {"b": "x"}}, rules={"b": ["x"]})
    assert predictions.labels == ["b"]


def test_multi_label_threshold_is_never_forced():
    rows = [[0.8, 0.1, 0.1], [0.1, 0.4, 0.1], [0.95, 0.6, 0.2]]
    assert decide_labels(rows, {"a": 0.9, "c": 0.2}, True).labels == [[], ["b"], ["a", "b", "c"]]


def test_min_probability_combines_classes_and_drops_unreadable_rows():
    rows, statuses = [[0.3, 0.3, 0.4], [0.4, 0.15, 0.45], [0.4, 0.4, 0.2]], [0, 0, Status.EMPTY]
    predictions = decide_labels(rows, statuses=statuses, parents={"a": "ab", "b": "ab"})
    assert select_kept_rows(predictions, ["a", "b"]).tolist() == [False, False, False]
    for keep in (["a", "b"], ["ab"], ["ab", "a"]):
        assert select_kept_rows(predictions, keep, 0.6).tolist() == [True, False, False]
    multi_label = decide_labels(rows, multi_label=True, statuses=statuses)  # 0.51 and 0.49
    assert select_kept_rows(multi_label, ["a", "b"], 0.5).tolist() == [True, False, False]


def test_precision_recall_matches_scikit_learn():
    random = np.random.default_rng(0)
    probabilities = random.dirichlet(np.ones(3), 600).round(2)  # with ties
    truth = np.array([random.choice(3, p=row / row.sum()) for row in probabilities])
    evaluation = evaluate_predictions(decide_labels(probabilities), [["abc"[index]] for index in truth])
    for column, scores in enumerate(evaluation.precision_recall.values()):
        is_positive = truth == column
        assert scores.average_precision == pytest.approx(
            average_precision_score(is_positive, probabilities[:, column])
        )
        selected = probabilities[:, column] >= 0.3
        assert (0.3, is_positive[selected].mean(), selected[is_positive].mean(), selected.sum()) in (
            scores.thresholds
        )
        assert scores.curve[-1].recall == 1


def test_choose_threshold_maximises_the_other_metric():
    is_positive = [1] * 15 + [0] + [1] * 3 + [0] * 10 + [1] * 2 + [0] * 10
    point = choose_for_ranking(is_positive, "precision", 0.9)
    assert (point.threshold, point.precision, point.recall) == (0.805, 18 / 19, 0.9)
    point = choose_for_ranking(is_positive, "recall", 0.6)
    assert (point.threshold, point.precision, point.recall) == (0.845, 1, 0.75)


def test_choose_threshold_reports_unreachable_target_and_too_few_positives():
    point = choose_for_ranking([1, 0] * 30, "precision", 0.9)
    assert (point.outcome, point.threshold, point.precision) == ("unreachable", None, 6 / 11)
    assert (
        "0.9 cannot be reached for a. The closest threshold has a precision of 54.5%" in point.warning_message
    )
    point = choose_for_ranking([1] * 19 + [0] * 30, "recall", 0.9)
    assert (point.outcome, point.threshold) == ("too-few", None)
    assert "19, and at least 20 are needed" in point.warning_message


def test_prediction_interval_covers_a_sample_of_half_the_size():
    random = np.random.default_rng(0)
    low, high = np.transpose(
        [compute_prediction_interval(count, 200) for count in random.binomial(200, 0.7, 2000)]
    )
    rates = random.binomial(100, 0.7, 2000) / 100
    assert ((low <= rates) & (rates <= high)).mean() == pytest.approx(0.95, abs=0.02)


def test_train_stores_and_prints_threshold(run_cli, demo_corpus, tmp_path):
    rows = list(zip(demo_corpus.labels, demo_corpus.texts, strict=True))
    rows += [("天气", f"明天第{number}区有暴雨") for number in range(3)]
    (data := tmp_path / "data.tsv").write_text("".join(f"{label}\t{text}\n" for label, text in rows), "utf-8")
    arguments = ["train", data, "-o", path := tmp_path / "model.wenlei", "--model", "ngrams"]
    trained = run_cli(*arguments, "--target-recall", "科技=0.99", "--target-precision", "天气＝0.9")
    model = wenlei.load(path)
    too_few, reached = model.summary.operating_points
    assert model.thresholds == {"科技": reached.threshold} and reached.recall >= 0.99
    assert reached.precision_range[0] < reached.precision <= reached.precision_range[1]
    assert too_few.outcome == "too-few" and "too few documents of 天气" in trained.stderr
    for output in (trained.stdout, run_cli("info", path).stdout):
        assert f"Threshold for 科技: {reached.threshold}, chosen for --target-recall 0.99" in output
    assert json.loads(run_cli("info", path, "--json").stdout)["thresholds"] == model.thresholds
    assert (
        "not both" in run_cli(*arguments, "--target-recall", "科技=1", "--target-precision", "科技=1").stderr
    )


def test_multi_label_target_agrees_with_export(run_cli, demo_corpus, label_table, fragments, tmp_path):
    texts, labels = demo_corpus.texts[::2], demo_corpus.labels[::2]
    model = wenlei.train(
        [first + second for first, second in zip(texts, texts[77:] + texts[:77], strict=True)],
        [sorted({*pair}) for pair in zip(labels, labels[77:] + labels[:77], strict=True)],
        model="ngrams",
        label_table=label_table,
        target_recall={"科技": 0.95},
        progress=False,
    )
    assert model.summary.operating_points[0].outcome == "reached"
    model.with_thresholds({"财经": 0.99}).save(tmp_path / "model.wenlei")
    assert "Threshold for 财经: 0.99." in run_cli("info", tmp_path / "model.wenlei").stdout
    run_cli("export", tmp_path / "model.wenlei", "-o", tmp_path / "exported")
    exported = runpy.run_path(str(EXAMPLE_PATH))["ExportedModel"](tmp_path / "exported")
    expected = model.predict(fragments, threshold={"财经": 0.99}).labels
    assert list(map(exported.predict_labels, fragments)) == expected


def test_predict_command_matches_python(run_cli, model, model_path, fragments):
    stdin = "".join(json.dumps({"text": text}) + "\n" for text in fragments)
    probabilities = dict(zip(model.labels, model.predict_proba(fragments[:-1]).T, strict=True))
    predictions = model.predict(fragments, threshold={"科技": 0.1}, keep="科技")
    assert predictions.indices == np.flatnonzero(probabilities["科技"] >= 0.1).tolist()
    flags = ["--threshold", "科技=0.1", "--keep", "科技"]
    combined = model.predict(fragments, keep=["科技", "财经"], min_probability=0.3)
    assert combined.indices == np.flatnonzero(probabilities["科技"] + probabilities["财经"] >= 0.3).tolist()
    for expected, arguments in (
        (predictions, flags),
        (combined, ["--keep", "科技,财经", "--min-probability", 0.3]),
    ):
        lines = run_cli("predict", model_path, "-", "-o", "-", *arguments, stdin=stdin).stdout.splitlines()
        assert [(record["text"], record["predicted_label"]) for record in map(json.loads, lines)] == [
            (fragments[prediction.index], prediction.label) for prediction in expected
        ]


def test_evaluate_threshold_matches_its_table(run_cli, model_path, demo_corpus, fragments, tmp_path):
    rows = zip(demo_corpus.labels[::5], fragments, strict=False)
    (data := tmp_path / "data.jsonl").write_text(
        "".join(json.dumps({"label": label, "text": text}) + "\n" for label, text in rows)
    )
    flags = ["--threshold", "科技=0.1", "--json", "--report", tmp_path / "report.html"]
    result = json.loads(run_cli("evaluate", model_path, data, *flags).stdout)
    [row] = [row for row in result["precision_recall"]["科技"]["thresholds"] if row["threshold"] == 0.1]
    assert (row["precision"], row["recall"]) == tuple(result["per_class"]["科技"].values())[:2]
    assert (tmp_path / "report.html").read_text("utf-8").count('<svg class="precision-recall"') == 5
    assert "average precision" in run_cli("evaluate", model_path, data).stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": {"科枝": 0.5}}, "but the model's classes are"),
        ({"threshold": {"科技": 50}}, "must be a number from 0 to 1"),
        ({"threshold": "科技=nan"}, "must be a number from 0 to 1"),
        ({"threshold": 0.5}, "as in CLASS=0.9"),
        ({"threshold": ["科技=0.1", "科技=0.2"]}, "twice"),
        ({"min_probability": 0.5}, "`min_probability` needs `keep`"),
        ({"keep": "科技", "min_probability": 2}, "must be a number from 0 to 1"),
    ],
)
def test_predict_rejects_invalid_options(model, options, message):
    with pytest.raises(wenlei.InputError, match=message):
        model.predict("国足", **options)
