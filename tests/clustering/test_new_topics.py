"""New topics in `cluster --model`, `drift` and `predict`."""

import json
import random

import pytest

import wenlei
from wenlei.clustering import new_topics

TRAINED_TOPICS, NEW_TOPIC, OTHER_NEW_TOPIC = range(4), 4, 5
NEW_DOCUMENT_COUNT = 50


def build_words(first_code_point, count):
    return [
        chr(first_code_point + 2 * index) + chr(first_code_point + 2 * index + 1) for index in range(count)
    ]


def generate_documents(topics, count, seed):
    """Each text has words of its topic, and common words whose frequencies follow Zipf's law."""
    rng, common_words = random.Random(seed), build_words(0x6000, 1_500)
    weights = [1 / rank for rank in range(1, len(common_words) + 1)]
    labels = rng.choices(topics, k=count)
    texts = [
        "".join(
            rng.choices(build_words(0x5200 + 100 * label, 20), k=4) + rng.choices(common_words, weights, k=6)
        )
        for label in labels
    ]
    return texts, labels


@pytest.fixture(scope="module")
def classifier():
    return wenlei.train(*generate_documents(TRAINED_TOPICS, 2_000, 0), model="ngrams", progress=False)


@pytest.fixture(scope="module")
def feed():
    """The first `NEW_DOCUMENT_COUNT` texts, 5% of all, are on a new topic."""
    return (
        generate_documents([NEW_TOPIC], NEW_DOCUMENT_COUNT, 1)[0]
        + generate_documents(TRAINED_TOPICS, 950, 2)[0]
    )


def test_cluster_with_model_returns_only_the_new_topic(classifier, feed):
    result = wenlei.cluster(feed, model=classifier, progress=False)
    assert result.assignments == [0] * NEW_DOCUMENT_COUNT + [None] * 950
    assert not any(word in "".join(feed[NEW_DOCUMENT_COUNT:]) for word in result.clusters[0].keywords[:2])
    assert len(wenlei.cluster(feed, 2, model=classifier, progress=False).clusters) == 2


def test_cluster_with_model_separates_two_new_topics(classifier, feed):
    texts = generate_documents([OTHER_NEW_TOPIC], 70, 3)[0] + feed
    assert wenlei.cluster(texts, model=classifier, progress=False).assignments[:120] == [0] * 70 + [1] * 50


def test_cluster_with_model_assigns_documents_outside_the_sample(classifier, feed, monkeypatch):
    monkeypatch.setattr(new_topics, "MAX_SAMPLE_DOCUMENTS", 500)
    [topic] = wenlei.cluster(feed, model=classifier, progress=False).clusters
    assert sorted(topic.rows) == list(range(NEW_DOCUMENT_COUNT))


@pytest.mark.parametrize("topics", [TRAINED_TOPICS, [0]])
def test_feed_of_known_classes_has_no_new_topic(classifier, topics):
    texts = generate_documents(topics, 1_000, 4)[0]
    assert wenlei.cluster(texts, model=classifier, progress=False).assignments == [None] * 1_000
    assert "new_topic" not in classifier.drift(texts, listing=False).causes


def test_repeated_unknown_text_is_not_a_topic(classifier, feed):
    assert not wenlei.cluster([feed[0]] * 30 + feed[50:], model=classifier, progress=False).clusters


@pytest.mark.parametrize("texts", [[], ["", " "], ["天气"] * 100, list("甲乙丙丁戊己庚辛壬癸子丑")])
def test_cluster_with_model_rejects_too_few_texts(classifier, texts):
    with pytest.raises(wenlei.InputError, match="at least 50 distinct texts"):
        wenlei.cluster(texts, model=classifier, progress=False)


def test_commands_report_the_new_topic(classifier, feed, run_cli, tmp_path):
    model_file, data_file, report = tmp_path / "m.wenlei", tmp_path / "feed.txt", tmp_path / "drift.html"
    classifier.save(model_file)
    data_file.write_text("\n".join(feed), "utf-8")
    assert "1 new topic has 50 of the 1,000" in run_cli("cluster", data_file, "--model", model_file).stdout
    checked = run_cli("drift", model_file, data_file, "--json", "--report", report)
    result = json.loads(checked.stdout)
    [topic] = result["new_topics"]
    assert checked.returncode == 1 and "new_topic" in result["causes"] and topic["size"] == NEW_DOCUMENT_COUNT
    assert set(topic["examples"]) < set(feed[:NEW_DOCUMENT_COUNT])
    assert all(text in report.read_text("utf-8") for text in topic["examples"])
    assert topic["name"] in run_cli("predict", model_file, data_file).stderr

    data_file.write_text("\n".join(feed[NEW_DOCUMENT_COUNT:]), "utf-8")
    clean = run_cli("cluster", data_file, "--model", model_file, "-o", tmp_path / "new.csv")
    assert clean.returncode == 0 and clean.stdout == "No new topic was found in 950 documents.\n"
    assert (tmp_path / "new.csv").read_text("utf-8-sig").split() == ["label"]
