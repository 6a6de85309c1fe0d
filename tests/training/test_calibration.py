import random

import numpy as np
import pytest

import wenlei
from wenlei.model.classes import LabelSchema
from wenlei.model.decision_rules import DecisionRule, apply_decision_rules
from wenlei.model.scorers.base import ScorerOutput, multiply_heads
from wenlei.training.calibration.decision_rule import fit_label_thresholds, fit_prior_exponent
from wenlei.training.calibration.matrix_scaling import StackingProblem, fit_combination


def build_problem(logits, targets, multi_label=False, evidence=None):
    heads = ScorerOutput(logits, np.ones(len(logits)) if evidence is None else evidence)
    return StackingProblem(
        heads, targets.astype(np.float32), np.ones(len(logits), np.float32), targets.mean(axis=0), multi_label
    )


@pytest.mark.parametrize("multi_label", [False, True])
def test_fit_combination_recovers_true_weights(multi_label):
    rng, classes = np.random.default_rng(0), LabelSchema(list("abcd"), multi_label)
    first, second = rng.normal(0, 1, (2, 20_000, 4))
    probabilities = classes.compute_probabilities(3 * first + 0.5 * second + [1, 0.5, -0.5, -1])
    targets = rng.random(first.shape) < probabilities if multi_label else rng.multinomial(1, probabilities)
    problem = build_problem(np.hstack([first, second]), targets, multi_label)
    combination = fit_combination(problem)[0]
    assert combination.weights[-1] == pytest.approx([3, 0.5], rel=0.07)
    assert (
        np.abs(classes.compute_probabilities(combination.apply(problem.heads)) - probabilities).mean() < 0.01
    )


def test_combination_weights_follow_the_evidence():
    rng, classes = np.random.default_rng(0), LabelSchema(list("abcd"))
    logits, evidence = rng.normal(0, 1, (20_000, 4)), rng.choice([5.0, 10.0, 10.0], 20_000)
    targets = rng.multinomial(
        1, classes.compute_probabilities(np.where(evidence[:, None] > 5, 4, 1) * logits)
    )
    combination = fit_combination(build_problem(logits, targets, evidence=evidence))[0]
    assert combination.interpolate(np.array([0.0, 5, 10, 99]))[0].ravel() == pytest.approx(
        [0, 1, 4, 4], rel=0.08
    )


@pytest.mark.parametrize(("row_count", "has_matrix"), [(6_000, True), (30, False)])
def test_matrix_scaling_recovers_a_masked_class_unless_rows_are_few(row_count, has_matrix):
    """The head's columns are rotated, so no scalar weight can find the classes."""
    rng = np.random.default_rng(0)
    targets = np.eye(3)[np.arange(row_count) % 3]
    logits = np.roll(rng.normal(3 * targets, 1), 1, axis=1)
    combination, matrices = fit_combination(build_problem(logits, targets), matrix_heads=1)
    scaled = combination.apply(ScorerOutput(multiply_heads(logits, matrices), np.ones(row_count)))
    assert ((scaled.argmax(axis=1) == targets.argmax(axis=1)).mean() > 0.9) == has_matrix
    assert (np.abs(matrices[0] - np.eye(3)).max() > 0.1) == has_matrix


def test_thresholds_are_per_label_only_for_frequent_labels():
    """The optimal threshold is half the F1 score, so a hard label gets a lower one than a clear label."""
    rng, classes = np.random.default_rng(0), LabelSchema(["clear", "hard", "rare", "rarer"], multi_label=True)
    probabilities = classes.compute_probabilities(rng.normal([0, -1.2, -8, -9], [5, 0.6, 2, 2], (6_000, 4)))
    truth = rng.random(probabilities.shape) < probabilities
    clear, hard, rare, rarer = fit_label_thresholds(
        DecisionRule(truth.mean(axis=0), at_least_one=False), probabilities, truth
    ).thresholds
    assert hard < rare == rarer < clear


def test_at_least_one_forces_no_label_below_the_validation_probabilities():
    rng, classes = np.random.default_rng(0), LabelSchema(list("abcd"), multi_label=True)
    truth = np.eye(4, dtype=bool)[rng.integers(4, size=2000)]
    rule = fit_label_thresholds(
        DecisionRule(truth.mean(axis=0)), classes.compute_probabilities(rng.normal(4 * truth - 3, 1)), truth
    )
    probabilities = np.array([[rule.thresholds.min() - 0.01, 0, 0, 0], [0.001] * 4])
    predictions = apply_decision_rules(classes, rule, probabilities, np.zeros(2, np.uint8), {})
    assert (predictions.labels, predictions.reasons) == ([["a"], []], [None, "no label applies"])


@pytest.mark.parametrize(("priors", "is_used"), [([0.96, 0.02, 0.02], True), ([0.6, 0.25, 0.15], False)])
def test_prior_exponent_is_used_only_for_very_unequal_classes(priors, is_used):
    rng, priors = np.random.default_rng(0), np.array(priors)
    truth = rng.multinomial(1, priors, 20_000) > 0
    probabilities = LabelSchema(list("abc")).compute_probabilities(
        1.5 * rng.normal(1.5 * truth, 1) + np.log(priors)
    )
    assert (fit_prior_exponent(DecisionRule(priors), probabilities, truth).prior_exponent > 0) == is_used


@pytest.fixture(scope="module")
def rare_class_data():
    """One text in fifty is positive, and its marker characters are only weak evidence."""
    rng, common = random.Random(0), [chr(0x4E00 + index) for index in range(200)]
    labels = ["稀少" if rng.random() < 0.02 else "常见" for _ in range(12_000)]
    texts = ["".join(rng.choices(common + common[:10] * (4 * (label == "稀少")), k=16)) for label in labels]
    return texts, labels


def test_rare_class_probabilities_sum_to_its_count_and_the_rule_is_reported(
    rare_class_data, tmp_path, run_cli
):
    texts, labels = rare_class_data
    model = wenlei.train(texts[:6000], labels[:6000], model="ngrams", progress=False)
    predictions = model.predict(texts[6000:])
    rare = predictions.probabilities[:, model.labels.index("稀少")]
    assert rare.sum() == pytest.approx(labels[6000:].count("稀少"), rel=0.3)
    overruled = np.flatnonzero(np.equal(predictions.labels, "稀少") & (rare < 0.5))
    assert len(overruled)
    assert predictions.confidences[overruled] == pytest.approx(rare[overruled])
    assert predictions[int(overruled[0])].confidence == pytest.approx(rare[overruled[0]])
    model.save(tmp_path / "m")
    assert "decision rule favours" in run_cli("info", tmp_path / "m").stdout
    assert wenlei.load(tmp_path / "m").predict(texts[6000:]).labels == predictions.labels


def test_balance_classes_false_always_gives_the_most_probable_class(rare_class_data):
    texts, labels = rare_class_data
    model = wenlei.train(texts[:6000], labels[:6000], model="ngrams", balance_classes=False, progress=False)
    predictions = model.predict(texts[6000:])
    assert predictions.labels == [model.labels[column] for column in predictions.probabilities.argmax(axis=1)]


@pytest.mark.parametrize(("column", "warns"), [("备注", True), ("正文", False)])
def test_train_warns_if_the_model_learned_nothing(demo_corpus, tmp_path, run_cli, column, warns):
    notes = random.Random(0).sample(demo_corpus.texts, 500)
    rows = zip(notes, demo_corpus.texts, demo_corpus.labels, strict=True)
    (tmp_path / "a.tsv").write_text(
        "备注\t正文\tlabel\n" + "".join("\t".join(row) + "\n" for row in rows), "utf-8"
    )
    output = run_cli("train", tmp_path / "a.tsv", "-o", tmp_path / "m", "--text-column", column).stderr
    assert ("learned little or nothing" in output, "These columns were not read: '正文'" in output) == (
        warns,
        warns,
    )
