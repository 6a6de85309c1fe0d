import json

import numpy as np
import pytest

import wenlei
from wenlei.io.schema.label_records import load_label_table


@pytest.fixture(scope="module")
def small_model(demo_corpus, label_table):
    table = [row | {"description": f"关于{row['label']}的新闻"} for row in label_table]
    trained = wenlei.train(demo_corpus, label_table=table, model="ngrams", progress=False)
    return wenlei.Classifier.from_bytes(trained.to_bytes())


@pytest.fixture
def fragments(texts):
    return [*dict.fromkeys(text[2:7] for text in texts), "欧冠", "龘靐", ""]


def test_only_uncertain_rows_are_sent_and_marked(endpoint, small_model, fragments):
    endpoint.respond = lambda text, body: "**财经**"
    plain = small_model.predict(fragments)
    expected = [text for text, item in zip(fragments, plain, strict=True) if text and item.confidence < 0.9]
    predictions = small_model.predict(fragments, min_confidence=0.9, **endpoint.keywords)
    assert sorted(endpoint.texts) == sorted(expected) and 1 < len(expected) < len(fragments) - 3
    for text, before, after in zip(fragments, plain, predictions, strict=True):
        if text in expected:
            assert (after.path, after.source, after.to_dict()["source"]) == (["产经", "财经"], "llm", "llm")
            assert (after.confidence, after.reason) == (before.get_probability("财经"), None)
        else:
            assert (after.to_dict(), after.source) == (before.to_dict(), None)
    np.testing.assert_array_equal(predictions.probabilities, plain.probabilities)
    assert "- 财经：关于财经的新闻。上级类别：产经" in endpoint.bodies[0]["messages"][0]["content"]


def test_cap_takes_the_least_confident_rows(endpoint, small_model, fragments, run_cli, read_output, tmp_path):
    small_model.save(model_path := tmp_path / "model")
    (path := tmp_path / "a.txt").write_text("\n".join(fragments[:-1]), "utf-8")
    arguments = ["predict", model_path, path, "--min-confidence", 0.99, *endpoint.flags, "--max-documents", 3]
    assert "Sent 3 documents" in run_cli(*arguments, "-o", tmp_path / "out.csv").stderr
    marked = [row for row in read_output() if row["predicted_source"]]
    assert [(row["predicted_label"], row["predicted_source"]) for row in marked] == [("体育", "llm")] * 3
    confidences = small_model.predict(fragments[:-1]).confidences
    assert {row["text"] for row in marked} == {
        fragments[row] for row in confidences.argsort(kind="stable")[:3]
    }
    assert run_cli(*arguments).stdout.count("source: llm") == len(endpoint.bodies) == 3
    run_cli("predict", model_path, tmp_path / "out.csv", "-o", tmp_path / "again.csv")
    assert "predicted_source" not in read_output("again.csv")[0]


def test_unusable_answer_keeps_the_abstention(endpoint, small_model, fragments):
    endpoint.respond = lambda text, body: "军事"
    expected = small_model.predict(fragments, min_confidence=0.9).to_dicts()
    assert small_model.predict(fragments, min_confidence=0.9, **endpoint.keywords).to_dicts() == expected


def test_multi_label_model_gets_every_label(endpoint, demo_corpus):
    labels = [
        [label, "快讯"] if len(text) % 2 else [label]
        for text, label in zip(demo_corpus.texts, demo_corpus.labels, strict=True)
    ]
    model = wenlei.train(demo_corpus.texts[::4], labels[::4], model="ngrams", progress=False)
    endpoint.respond = lambda text, body: json.dumps({"labels": ["健康", "体育"]})
    assert set(model.predict("今天", min_confidence=1.0, **endpoint.keywords)[0].labels) == {"健康", "体育"}


def test_llm_options_need_each_other(endpoint, small_model):
    with pytest.raises(wenlei.InputError, match="`llm` needs `min_confidence`"):
        small_model.predict("今天", **endpoint.keywords)
    with pytest.raises(wenlei.InputError, match="`llm_url` needs `llm`"):
        small_model.predict("今天", min_confidence=1.0, llm_url=endpoint.url)
    assert not endpoint.bodies


def test_cluster_names_come_from_the_llm(endpoint, demo_corpus, run_cli, read_output, tmp_path):
    answers = ['{"name": "**体育/健身**", "description": "比赛\\n和运动"}'] * 2 + ['{"name": "=1+1"}', "财经"]
    endpoint.respond = lambda text, body: answers[len(endpoint.bodies) - 1]
    (path := tmp_path / "a.txt").write_text("\n".join(demo_corpus.texts), "utf-8")
    assert (
        "named 3 of 4"
        in run_cli("cluster", path, "--clusters", 4, *endpoint.flags, "-o", tmp_path / "out.csv").stderr
    )
    rows = read_output()
    described = [row for row in rows if row["description"] == "比赛 和运动"]
    assert [row["label"] for row in described] == ["体育·健身", f"体育·健身·{described[1]['id']}"]
    assert "财经" in [row["label"] for row in rows] and not any("=" in row["label"] for row in rows)
    assert len(load_label_table(tmp_path / "out.csv").descriptions) == 2
