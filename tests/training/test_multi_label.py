import json
import random

import numpy as np
import pytest
from sklearn import metrics

import wenlei


@pytest.fixture(scope="module")
def datasets(demo_corpus):
    """A training set and a test set, in which each text joins one or two sample texts."""
    rng = random.Random(0)

    def build_dataset(rows, count):
        groups = [rng.sample(rows, rng.choice((1, 2))) for _ in range(count)]
        texts = ["".join(demo_corpus.texts[row] for row in group) for group in groups]
        return texts, [sorted({demo_corpus.labels[row] for row in group}) for group in groups]

    return build_dataset([row for row in range(500) if row % 5], 900), build_dataset(range(0, 500, 5), 150)


@pytest.fixture(scope="module")
def classifier(datasets):
    return wenlei.train(*datasets[0], network=True, refit=False, progress=False)


def test_evaluate_matches_scikit_learn(classifier, datasets):
    texts, labels = datasets[1]
    result, predicted = classifier.evaluate(texts, labels), classifier.predict(texts).labels
    true, actual = (
        np.array([[label in row_labels for label in classifier.labels] for row_labels in lists])
        for lists in (labels, predicted)
    )
    assert result.micro_f1 == pytest.approx(metrics.f1_score(true, actual, average="micro"))
    assert result.macro_f1 == pytest.approx(metrics.f1_score(true, actual, average="macro"))
    assert result.accuracy == pytest.approx(metrics.accuracy_score(true, actual))
    assert result.micro_f1 > 0.8


def test_predict_labels_readable_text_and_abstains_on_empty_text(classifier):
    ambiguous, empty = classifier.predict(["今年", ""]).to_dicts()
    assert len(ambiguous["labels"]) == 1
    assert (empty["labels"], empty["reason"]) == ([], "empty text")


def test_predict_returns_no_label_if_training_had_empty_label_lists(datasets):
    labels = [[label for label in row_labels if label != "健康"] for row_labels in datasets[0][1]]
    model = wenlei.train(datasets[0][0], labels, model="tfidf-svm", progress=False)
    assert model.predict("医生提醒：熬夜会增加高血压患者的风险")[0].reason == "no label applies"


def test_explain_gives_each_label_attention_and_exact_contributions(classifier):
    explanation = classifier.explain("主队球员在联赛决赛中夺得冠军。央行下调利率，银行贷款增长。")
    assert sorted(explanation.labels) == ["体育", "财经"]
    for label_score in explanation.by_label.values():
        assert sum(word.contribution for word in label_score.words) + label_score.bias == pytest.approx(
            label_score.score, abs=1e-4
        )
    most_attended = {
        label: max(explanation.by_label[label].words, key=lambda word: word.attention)
        for label in explanation.labels
    }
    assert most_attended["体育"].start < 15 <= most_attended["财经"].start


@pytest.mark.parametrize("name", ["lstm-mean", "gru-last", "knn", "nb", "svm", "tfidf-nb"])
def test_other_models_support_multi_label_data(name, datasets):
    model = wenlei.train(
        *datasets[0], model=name, refit=False, word2vec_epochs=30, skip_gram=True, progress=False
    )
    assert model.evaluate(*datasets[0]).micro_f1 > 0.6
    assert max(map(len, model.predict(datasets[0][0]).labels)) > 1


def test_commands_reuse_the_stored_label_separator(datasets, tmp_path, run_cli):
    data, model = tmp_path / "events.tsv", tmp_path / "events.wenlei"
    data.write_text(
        "".join(f"{'|'.join(row_labels)}\t{text}\n" for text, row_labels in zip(*datasets[0], strict=True)),
        "utf-8",
    )
    result = run_cli("train", data, "-o", model)
    assert (result.returncode, "--label-separator" in result.stderr) == (2, True)
    assert (
        run_cli("train", data, "-o", model, "--label-separator", "|", "--model", "tfidf-svm").returncode == 0
    )
    report = tmp_path / "report.html"
    assert (
        json.loads(run_cli("evaluate", model, data, "--json", "--report", report).stdout)["micro_f1"] > 0.95
    )
    text = "球员在联赛决赛中夺得冠军。央行下调利率，银行贷款增长。"
    assert sorted(json.loads(run_cli("explain", model, "--text", text, "--json").stdout)["labels"]) == [
        "体育",
        "财经",
    ]
    assert run_cli("explain", model, "--text", text, "--report", report).stdout.count("keywords") == 2
    compared = run_cli("compare", data, "--label-separator", "|", "--models", "tfidf-nb", "--json")
    assert json.loads(compared.stdout)["tfidf-nb"]["micro_f1"] > 0.8
