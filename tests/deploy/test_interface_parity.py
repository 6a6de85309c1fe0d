import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from server.harness import make_reviews, start_server

import wenlei
from wenlei.sklearn import TextClassifier, TextRegressor

EXAMPLE = Path(__file__).parents[2] / "examples/predict_exported.py"


def run_python(*arguments):
    return subprocess.check_output([sys.executable, "-X", "utf8", *arguments], encoding="utf-8")


def parse_jsonl(lines):
    return list(map(json.loads, lines.splitlines()))


def test_all_interfaces_give_the_same_values(run_cli, ray_address, tmp_path):
    training_texts, _stars, scores = make_reviews(200, seed=0)
    estimator = TextRegressor(settings={"sentence_attention": True}).fit(training_texts, scores)
    estimator.classifier_.save(model_path := tmp_path / "scores.wenlei")
    texts = make_reviews(10, seed=1)[0]
    expected = wenlei.load(model_path).predict(texts).values
    inputs, outputs, exported = (tmp_path / name for name in ("in", "out", "exported"))
    inputs.mkdir()
    table = inputs / "a.jsonl"
    table.write_text("".join(json.dumps({"id": 1, "text": text}) + "\n" for text in texts))
    with start_server(model_path, tmp_path) as server:
        served = server.http.post("/predict", json={"texts": texts}).json()["results"]
        filtered = server.http.post("/predict", json={"texts": texts, "min_value": 2.5}).json()["results"]
        files = {"file": ("a.jsonl", table.read_bytes())}
        uploaded = server.http.post("/predict-file", files=files, data={"min_value": "2.5"}).text
    run_cli("export", model_path, "-o", exported)
    run_python(
        "-m",
        "wenlei",
        "predict",
        model_path,
        inputs,
        "-o",
        outputs,
        "--min-value",
        "2.5",
        "--ray",
        ray_address,
    )
    printed = parse_jsonl(run_cli("predict", model_path, table, "--json").stdout)
    for lines in (printed, served, parse_jsonl(run_python(EXAMPLE, exported, *texts))):
        assert [line["value"] for line in lines] == pytest.approx(expected, abs=1e-5)
    assert estimator.predict([*texts, ""]) == pytest.approx([*expected, np.mean(scores)])
    assert [line["index"] for line in filtered] == np.flatnonzero(expected >= 2.5).tolist()
    for lines in (uploaded, (outputs / "a.jsonl").read_text("utf-8")):
        values = [line["predicted_value"] for line in parse_jsonl(lines)]
        assert values == pytest.approx(expected[expected >= 2.5], abs=1e-4)


def test_all_interfaces_give_the_same_probabilities(demo_corpus, label_table, run_cli, ray_address, tmp_path):
    """The model has a network, parents, rules, a threshold chosen for a target and one set directly."""
    options = {"label_table": label_table, "target_recall": {"科技": 1.0}}
    model = wenlei.train(demo_corpus, network=True, progress=False, **options)
    model = model.with_thresholds(threshold := {"财经": 0.02})
    assert model.thresholds.keys() == {"科技", "财经"}
    model.save(model_path := tmp_path / "news.wenlei")
    # Fragments and mixtures have small margins, so they are escalated to the network.
    texts = [text[3:9] for text in demo_corpus.texts[::20]] + ["".join(demo_corpus.texts[::50])]
    texts += ["<b>國足</b>３：０ 电话13800138000", "", "。"]
    texts += ["央行降息，歐冠", "ｎｂａ", "WNBA", "公司", "公司老板看欧冠", "欧冠医生 400-123-4567"]
    inputs, outputs, exported = (tmp_path / name for name in ("in", "out", "exported"))
    inputs.mkdir()
    table = inputs / "a.jsonl"
    table.write_text("".join(json.dumps({"id": 1, "text": text}) + "\n" for text in texts))

    with start_server(model_path, tmp_path) as server:
        served = server.http.post("/predict", json={"texts": texts}).json()["results"]
    run_cli("export", model_path, "-o", exported)
    run_python(
        "-m", "wenlei", "predict", model_path, inputs, "-o", outputs, "--top-k", "5", "--ray", ray_address
    )
    estimator = TextClassifier(settings={"network": True}, threshold=threshold, **options).fit(
        demo_corpus.texts, demo_corpus.labels
    )
    printed = parse_jsonl(run_cli("predict", model_path, table, "--json").stdout)
    from_ray = parse_jsonl((outputs / "a.jsonl").read_text("utf-8"))
    scores_by_interface = {
        "command line": [line["scores"] for line in printed],
        "HTTP": [line["scores"] for line in served],
        "estimator": [
            dict(zip(estimator.classes_, row, strict=True)) for row in estimator.predict_proba(texts)
        ],
        "export": parse_jsonl(run_python(EXAMPLE, exported, *texts)),
        "Ray": [line["predicted_scores"] for line in from_ray],
    }
    for interface, rows in scores_by_interface.items():
        actual = [[scores[label] for label in model.labels] for scores in rows]
        np.testing.assert_allclose(actual, model.predict_proba(texts), rtol=0, atol=1e-5, err_msg=interface)
    predictions = model.predict(texts)
    most_probable = np.array(model.labels)[predictions.probabilities.argmax(axis=1)]
    assert any(label == "财经" != top for label, top in zip(predictions.labels, most_probable, strict=True))
    exported_labels = parse_jsonl(run_python(EXAMPLE, exported, "--labels", *texts))
    assert exported_labels == [prediction.labels for prediction in predictions]
    assert estimator.predict(texts).tolist() == [
        label or top for label, top in zip(predictions.labels, most_probable, strict=True)
    ]
    expected = [(prediction.path, prediction.rule) for prediction in model.predict(texts)]
    assert expected[-6] == (["文体", "体育"], "欧冠")
    for lines in (printed, served):
        assert [(line["path"], line.get("rule")) for line in lines] == expected
    assert [(line["predicted_path"], line["predicted_rule"]) for line in from_ray] == [
        ("##".join(path) or None, rule) for path, rule in expected
    ]
