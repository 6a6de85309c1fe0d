import csv
import json
import re

import numpy as np
import pytest
from scipy.stats import spearmanr
from server.harness import make_reviews

import wenlei
from wenlei.corpus.scale import Scale
from wenlei.results.explanations import Explanation
from wenlei.server.page import render_prediction
from wenlei.training.ordinal import choose_anchors
from wenlei.utils.limits import MAX_CLASSES

GOOD, BAD = "环境优雅，服务周到，菜品美味，分量充足", "环境肮脏，服务冷漠，菜品难吃，分量不足"
TEXTS, STARS, SCORES = make_reviews(300, seed=0)
TEST_TEXTS, TEST_STARS, TEST_SCORES = make_reviews(100, seed=1)


def write_table(path, **columns):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return path


def read_table(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    directory = tmp_path_factory.mktemp("ordinal")
    shuffled = np.random.default_rng(0).permutation(SCORES)
    for name, labels in {"stars": STARS, "scores": SCORES, "shuffled": shuffled}.items():
        wenlei.train(TEXTS, labels, ordinal=True, progress=False).save(directory / f"{name}.wenlei")
    wenlei.train(TEXTS, STARS, progress=False).save(directory / "classes.wenlei")
    write_table(directory / "test.csv", text=TEST_TEXTS, label=TEST_SCORES)
    return {path.stem: path for path in directory.iterdir()}


def test_whole_levels_give_the_expected_value_with_a_label_and_probabilities(paths):
    model = wenlei.load(paths["stars"])
    good, bad, empty = predictions = model.predict([GOOD, BAD, ""])
    assert (good.label, bad.label, model.labels) == ("5", "1", ["1", "2", "3", "4", "5"])
    assert good.value == pytest.approx(sum(int(level) * share for level, share in good.scores.items()))
    assert (empty.value, empty.to_dict()["value"], empty.reason) == (None, None, "empty text")
    np.testing.assert_array_equal(predictions[1:].values, [bad.value, np.nan])
    assert model.predict(GOOD, min_confidence=1.0)[0].value == good.value


def test_levels_are_sorted_as_numbers_and_spellings_are_merged():
    labels = [("-1", "2", "2.0", "０９", "10")[star - 1] for star in STARS[:60]]
    assert wenlei.train(TEXTS[:60], labels, ordinal=True, progress=False).labels == ["-1", "2", "9", "10"]


def test_decimal_labels_give_only_a_value(paths, run_cli):
    model = wenlei.load(paths["scores"])
    good, empty = model.predict([GOOD, ""], top_k=2)
    assert (good.label, good.scores, list(good.to_dict())) == (None, {}, ["value"])
    assert empty.to_dict() == {"value": None, "reason": "empty text"}
    assert run_cli("predict", paths["scores"], "--text", GOOD).stdout == f"{good.value:.3f}\t{GOOD}\n"
    assert model.evaluate(TEST_TEXTS, TEST_SCORES).rmse < 0.5 * np.std(TEST_SCORES)
    assert "accuracy" not in model.drift(TEST_TEXTS).summary_message
    with pytest.raises(wenlei.InputError, match="value and no label"):
        model.predict(GOOD, min_confidence=0.5)


def test_anchors_keep_each_value_when_one_value_dominates():
    values = np.append(np.zeros(900), np.random.default_rng(0).lognormal(size=100))
    scale = Scale(tuple(choose_anchors(values)), is_continuous=True)
    assert len(scale.points) == 5
    np.testing.assert_allclose(scale.compute_expectations(scale.encode_values(values)), values)


@pytest.mark.parametrize("name", ["stars", "scores"])
def test_explanation_adds_up_to_the_value(paths, name):
    model = wenlei.load(paths[name])
    explanation, empty = model.explain(["环境优雅，服务冷漠，菜品美味，分量不足", ""])
    contributions = {word.text: word.contribution for word in explanation.words}
    assert contributions["优雅"] > 0 > contributions["冷漠"]
    assert "优雅" in explanation.keywords and "冷漠" in explanation.to_dict()["lowering_keywords"]
    assert explanation.score == model.predict(explanation.text)[0].value
    assert explanation.bias + sum(word.contribution for word in explanation.words) == pytest.approx(
        explanation.score
    )
    assert empty.to_dict()["words"] == []
    assert "raises the value" in render_prediction(explanation, True).decode()
    assert (
        f"{explanation.score:.2f}"
        in render_prediction(Explanation("", explanation.prediction, {}), False).decode()
    )


def test_explanation_bias_is_the_value_of_the_bias_logits(paths):
    model = wenlei.load(paths["stars"])
    ensemble = model.artifact.ensemble
    evidence = ensemble.score(model.artifact.preprocessor.preprocess([GOOD])).evidence
    probabilities = ensemble.stacker.classes.compute_probabilities(
        ensemble.stacker.combination.interpolate(evidence)[1]
    )
    assert model.explain(GOOD).bias == pytest.approx(probabilities[0] @ [1, 2, 3, 4, 5], abs=1e-4)


@pytest.mark.parametrize("name", ["stars", "scores"])
def test_evaluate_reports_errors_and_rank_correlation(paths, run_cli, tmp_path, name):
    report, mistakes = tmp_path / "report.html", tmp_path / "mistakes.csv"
    result = json.loads(
        run_cli("evaluate", paths[name], paths["test"], "--json", "--report", report, "-o", mistakes).stdout
    )
    values = wenlei.load(paths[name]).predict(TEST_TEXTS).values
    errors = values - TEST_SCORES
    assert [result["mae"], result["rmse"], result["rank_correlation"]] == pytest.approx(
        [np.abs(errors).mean(), np.sqrt((errors**2).mean()), spearmanr(values, TEST_SCORES)[0]]
    )
    assert ("accuracy" in result) == (name == "stars")
    row = result["filters"][-1]
    is_kept, is_positive = values >= row["min_value"], np.array(TEST_SCORES) >= row["true_minimum"]
    assert [row["precision"], row["recall"]] == pytest.approx(
        [is_positive[is_kept].mean(), is_kept[is_positive].mean()]
    )
    assert f"{result['rmse']:.3f}</b>RMSE" in report.read_text("utf-8")
    assert 0 < len(read_table(mistakes)) < 50
    assert f"RMSE {result['rmse']:.3f}" in run_cli("evaluate", paths[name], paths["test"]).stdout


def test_gate_fails_a_worse_ordinal_model(paths, run_cli, tmp_path):
    def run_gate(*names):
        models = ",".join(str(paths[name]) for name in names)
        return run_cli(
            "compare",
            "--test",
            paths["test"],
            "--models",
            models,
            "--fail-if-worse",
            "--report",
            tmp_path / "r.html",
        )

    assert run_gate("scores", "shuffled").returncode == 0
    failed = run_gate("shuffled", "scores")
    assert (failed.returncode, re.findall(r"The (.+) is -?\d", failed.stdout)) == (
        1,
        ["MAE", "RMSE", "rank correlation"],
    )
    with pytest.raises(wenlei.InputError, match="cannot tell the models apart"):
        wenlei.compare(
            None,
            [paths["scores"], "column:other"],
            fail_if_worse=True,
            progress=False,
            test=write_table(tmp_path / "constant.csv", text=TEST_TEXTS, label=[3] * 100, other=TEST_SCORES),
        )


def test_compare_ranks_trained_models_classifiers_and_columns_by_rmse(paths, tmp_path):
    saved = paths["classes"]
    test = write_table(
        tmp_path / "test.csv", text=TEST_TEXTS, label=TEST_SCORES, other=np.add(TEST_SCORES, 2)
    )
    comparison = wenlei.compare(
        (TEXTS, SCORES), ["ngrams", saved, "column:other"], test=test, ordinal=True, progress=False
    )
    assert (comparison.ranking[-1], comparison["column:other"]["rmse"]) == ("column:other", pytest.approx(2))
    assert comparison["column:other"]["p_value"] < 0.001
    assert comparison[str(saved)]["rank_correlation"] > 0.8


@pytest.mark.parametrize("name", ["stars", "scores"])
def test_value_bounds_keep_exactly_the_rows_in_range(paths, run_cli, tmp_path, name):
    values = wenlei.load(paths[name]).predict(TEST_TEXTS).values
    expected = [
        (text, round(value, 4)) for text, value in zip(TEST_TEXTS, values, strict=True) if 2.5 <= value <= 4
    ]
    source, output = write_table(tmp_path / "in.csv", text=["。", *TEST_TEXTS]), tmp_path / "out.csv"
    bounds = "--min-value", "2.5", "--max-value", "4"
    assert (
        f"Wrote {len(expected)} of 101"
        in run_cli("predict", paths[name], source, "-o", output, *bounds).stderr
    )
    assert [(row["text"], float(row["predicted_value"])) for row in read_table(output)] == expected
    kept = wenlei.load(paths[name]).predict(TEST_TEXTS, min_value=2.5, max_value=4)
    assert [TEST_TEXTS[line["index"]] for line in kept.to_dicts()] == [text for text, _value in expected]
    streamed = run_cli("predict", paths[name], "-", "--json", *bounds, stdin="\n".join(TEST_TEXTS)).stdout
    assert [round(json.loads(line)["value"], 3) for line in streamed.splitlines()] == pytest.approx(
        [value for _text, value in expected], abs=1e-3
    )


def test_value_bounds_are_validated(paths, run_cli):
    for model, flags, message in [
        (paths["classes"], ["--min-value", "3"], "trained with --ordinal"),
        (paths["stars"], ["--min-value", "6"], "from 1 to 5"),
        (paths["stars"], ["--min-value", "4", "--max-value", "2"], "exclude every value"),
        (paths["stars"], ["--max-value", "nan"], "--max-value must be a number"),
        (paths["scores"], ["--keep", "1"], "value and no label"),
    ]:
        result = run_cli("predict", model, "--text", GOOD, *flags)
        assert (result.returncode, message in result.stderr) == (2, True), result.stderr


def test_corrected_values_are_kept_by_predict_and_read_by_train(paths, run_cli, tmp_path):
    table = write_table(
        tmp_path / "review.csv", text=TEST_TEXTS, predicted_value=[3.3] * 100, corrected_label=TEST_SCORES
    )
    assert run_cli("predict", paths["scores"], table, "-o", tmp_path / "again.csv").returncode == 0
    assert list(map(float, wenlei.read(tmp_path / "again.csv").labels)) == TEST_SCORES


def test_train_stops_on_decimal_labels_unless_they_are_scores_or_listed_codes(run_cli, tmp_path):
    codes = [f"1.{number}" for number in range(1, 22)]
    data, model = tmp_path / "data.tsv", tmp_path / "model.wenlei"
    data.write_text(
        "".join(f"{code}\t{text}\n" for code, text in zip(codes * 3, TEXTS, strict=False)), "utf-8"
    )
    stopped = run_cli("train", data, "-o", model)
    assert stopped.returncode == 2 and "--ordinal" in stopped.stderr and "--labels" in stopped.stderr
    assert "rank correlation" in run_cli("train", data, "-o", model, "--ordinal").stdout
    assert "RMSE" in run_cli("evaluate", model, data).stdout
    stopped = run_cli("train", data, "-o", model, "--label-column", "1")
    assert re.search("21 different numbers.*--ordinal.*--labels", stopped.stderr)
    run_cli(
        "train",
        data,
        "-o",
        model,
        "--label-column",
        "1",
        "--labels",
        write_table(tmp_path / "classes.csv", label=codes),
    )
    assert wenlei.load(model).labels == sorted(codes)


def test_read_accepts_more_scores_than_the_class_limit(tmp_path):
    scores = np.arange(MAX_CLASSES + 10) / 7
    data = write_table(tmp_path / "data.csv", 评论=np.resize(TEXTS, len(scores)), 得分=scores)
    assert list(map(float, wenlei.read(data, ordinal=True).labels)) == scores.tolist()


def test_train_mentions_ordinal_for_whole_numbers(run_cli, tmp_path):
    data = write_table(tmp_path / "data.csv", text=TEXTS[:60], label=STARS[:60])
    result = run_cli("train", data, "-o", tmp_path / "model.wenlei")
    assert (result.returncode, "pass --ordinal" in result.stderr) == (0, True)


@pytest.mark.parametrize("label", ["好", "inf", "1e300", ["1", "2"]])
def test_ordinal_label_must_be_one_number(paths, label):
    labels = [*STARS[:19], label]
    with pytest.raises(wenlei.InputError, match=r"texts\[19\]: an ordinal model needs one number"):
        wenlei.train(TEXTS[:20], labels, ordinal=True, progress=False)
    with pytest.raises(wenlei.InputError, match=r"texts\[19\]: an ordinal model needs one number"):
        wenlei.load(paths["stars"]).evaluate(TEXTS[:20], labels)


def test_self_training_and_validation_data_work_with_scores():
    model = wenlei.train(
        TEXTS[:60],
        SCORES[:60],
        unlabelled=TEXTS[60:],
        valid=(TEST_TEXTS, TEST_SCORES),
        ordinal=True,
        progress=False,
    )
    assert model.summary.scores["hybrid"]["rmse"] == pytest.approx(
        model.evaluate(TEST_TEXTS, TEST_SCORES).rmse
    )
    assert model.summary.scores["hybrid"]["rank_correlation"] > 0.8


def test_time_column_gives_errors_by_period(run_cli, tmp_path):
    dates = [f"2024-0{1 + row // 50}-15" for row in range(100)]
    data = write_table(tmp_path / "data.csv", text=TEST_TEXTS, label=TEST_SCORES, date=dates)
    run_cli("train", data, "-o", model := tmp_path / "model.wenlei", "--ordinal", "--time-column", "date")
    periods = json.loads(run_cli("evaluate", model, data, "--json").stdout)["periods"]
    assert periods[-1]["rmse"] == pytest.approx(
        wenlei.load(model).evaluate(TEST_TEXTS[50:], TEST_SCORES[50:]).rmse
    )
