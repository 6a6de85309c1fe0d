"""Out-of-distribution (OOD) detection for one text, and drift detection for many."""

import json
import random
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

import wenlei
from wenlei.model.drift import SAMPLE_SIZE, ReservoirSample
from wenlei.model.ood import OodThreshold

# Each topic has its own characters, which it shares in part with its neighbours.
TOPICS = {
    name: [chr(0x5200 + 40 * index + step) for step in range(60)] for index, name in enumerate("甲乙丙丁戊")
}
COMMON_CHARACTERS = [chr(0x5400 + step) for step in range(60)]
TRAINED_TOPICS = "甲乙丙丁"


def generate_documents(names, count, seed, length=30):
    rng = random.Random(seed)
    labels = rng.choices(names, k=count)
    return ["".join(rng.choices(TOPICS[label] + COMMON_CHARACTERS * 3, k=length)) for label in labels], labels


@pytest.fixture(scope="module")
def classifier():
    trained = wenlei.train(*generate_documents(TRAINED_TOPICS, 1200, 0), model="ngrams", progress=False)
    return wenlei.Classifier.from_bytes(trained.to_bytes())


def test_ood_threshold_lowers_confidence_and_keeps_the_label(classifier):
    texts, labels = generate_documents(TRAINED_TOPICS, 500, 1)
    ood_texts = ["".join(random.Random(seed).choices(COMMON_CHARACTERS, k=30)) for seed in range(200)]
    without_ood = wenlei.Classifier.from_bytes(classifier.to_bytes())
    stacker = without_ood.artifact.ensemble.stacker
    stacker.calibrators = [item for item in stacker.calibrators if not isinstance(item, OodThreshold)]
    actual, baseline = classifier.predict(ood_texts), without_ood.predict(ood_texts)
    assert actual.labels == baseline.labels
    assert actual.confidences.mean() < baseline.confidences.mean() - 0.1
    assert actual.probabilities.sum(axis=1) == pytest.approx(1)
    assert (
        classifier.predict(ood_texts, min_confidence=0.6).labelled_mask.tolist()
        == (actual.confidences >= 0.6).tolist()
    )
    assert classifier.evaluate(texts, labels).ece < 0.05


@pytest.mark.parametrize("names", [TRAINED_TOPICS, "甲"])
def test_drift_is_absent_in_distribution(classifier, names):
    actual = classifier.drift(generate_documents(names, 500, 2)[0])
    assert (actual.drifted, actual.documents, actual.recurring_lines) == (False, 500, {})


def test_accuracy_range_covers_true_accuracy(classifier):
    texts, labels = generate_documents(TRAINED_TOPICS, 500, 2)
    low, high = classifier.drift(texts).accuracy_range
    assert low < classifier.evaluate(texts, labels).accuracy <= high


def test_drift_reports_each_cause(classifier):
    texts = generate_documents(TRAINED_TOPICS, 400, 3)[0]
    ood_texts = ["".join(random.Random(seed).choices(COMMON_CHARACTERS, k=30)) for seed in range(60)]
    mixed = classifier.drift(texts + ood_texts)
    assert "confidence" in mixed.causes and mixed.estimated_accuracy < mixed.validation_accuracy - 0.1
    assert classifier.drift(texts[:60] + ood_texts).estimated_accuracy is None
    assert classifier.drift(generate_documents(TRAINED_TOPICS, 100, 4, length=200)[0]).causes == ["length"]
    assert classifier.drift([text + "机器学习与人工智能" for text in texts]).causes == ["unknown_text"]


def test_drift_command_sets_exit_code_and_lists_new_content(classifier, tmp_path, run_cli):
    model, feed, report = tmp_path / "m", tmp_path / "feed.txt", tmp_path / "r.html"
    classifier.save(model)
    texts = generate_documents(TRAINED_TOPICS, 500, 5)[0]
    feed.write_text("\n".join(texts), "utf-8")
    assert run_cli("drift", model, feed).returncode == 0
    assert "No drift was found." in run_cli("predict", model, feed).stderr

    feed.write_text("\n".join(f"【疫苗<快>专区】{text}" for text in texts), "utf-8")
    result = run_cli("drift", model, feed, "--json", "--report", report)
    actual = json.loads(result.stdout)
    assert (result.returncode, actual["drifted"], actual["documents"]) == (1, True, 500)
    assert (actual["new_words"]["疫苗"], actual["recurring_lines"]) == (1, {"【疫苗<快>专区】": 1})
    assert "【疫苗&lt;快&gt;专区】" in report.read_text("utf-8")
    predict_result = run_cli("predict", model, feed)
    assert predict_result.returncode == 0 and "Warning: Drift: do not trust" in predict_result.stderr


def test_drift_rejects_missing_reference_and_blank_texts(classifier, run_cli):
    result = run_cli("drift", Path(__file__).parent / "format-1/hybrid.wenlei", "-", stdin="国足\n")
    assert result.returncode == 2 and "Retrain it" in result.stderr
    with pytest.raises(wenlei.InputError, match="no text"):
        classifier.drift(["", " "])


def test_drift_reference_holds_only_numbers(classifier):
    reference = asdict(classifier.artifact.drift_reference)
    assert np.hstack([*reference.pop("statistics").values(), *reference.values()]).dtype == float


def test_reservoir_sample_is_uniform_and_independent_of_batching():
    texts, single_batch, many_batches = list(map(str, range(20_000))), ReservoirSample(), ReservoirSample()
    single_batch.add(texts)
    for start in range(0, len(texts), 700):
        many_batches.add(texts[start : start + 700])
    assert sorted(single_batch.texts) == sorted(many_batches.texts) and len(single_batch.texts) == SAMPLE_SIZE
    assert np.mean(list(map(int, single_batch.texts))) == pytest.approx(10_000, abs=400)
