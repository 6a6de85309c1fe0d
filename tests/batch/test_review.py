"""The predict, correct and retrain workflow."""

import json

import wenlei
from wenlei.io.streaming import stream_batches
from wenlei.io.writers.tables import create_table


def write_table(path, columns, rows):
    with create_table(path, overwrite=True) as writer:
        writer.write(columns, rows)
    return path


def test_review_workflow_retrains_on_corrections(run_cli, demo_corpus, tmp_path):
    rows = list(zip(demo_corpus.labels, demo_corpus.texts, strict=True))[:120]
    master = write_table(tmp_path / "master.xlsx", ["类别", "内容"], rows)
    weather = [
        f"{city}明天有暴雨，气象台发布台风预警" for city in ("广州", "深圳", "厦门", "海口", "福州", "珠海")
    ]
    today = write_table(
        tmp_path / "today.xlsx", ["内容"], [[text] for text in [*weather, rows[0][1], "没人看过的一条"]]
    )
    model, reviewed = tmp_path / "news.wenlei", tmp_path / "reviewed.xlsx"
    train_flags = ["--model", "tfidf-svm", "-o", model]
    assert run_cli("train", master, *train_flags).returncode == 0
    assert run_cli("predict", model, today, "-o", reviewed).returncode == 0

    unreviewed = run_cli("train", reviewed, *train_flags)
    assert unreviewed.returncode == 2 and "only predictions" in unreviewed.stderr

    [batch] = stream_batches(reviewed)
    for row in batch.cells[:7]:
        row[batch.columns.index("corrected_label")] = "天气"
    write_table(reviewed, batch.columns, batch.cells)
    retrained = run_cli("train", master, reviewed, *train_flags)
    assert retrained.returncode == 0 and "1 row skipped as labelled data, not reviewed" in retrained.stderr
    corpus = wenlei.read([master, reviewed])
    assert list(zip(corpus.labels, corpus.texts, strict=True)) == [
        *rows[1:],
        *(("天气", text) for text in [*weather, rows[0][1]]),
    ]
    assert wenlei.load(model).predict("汕头明天有暴雨，发布台风预警")[0].label == "天气"

    # Relabelling a reviewed table replaces predictions and keeps corrections.
    run_cli("predict", model, reviewed, "-o", tmp_path / "again.csv")
    [relabelled] = stream_batches(tmp_path / "again.csv")
    assert relabelled.columns == batch.columns
    assert (relabelled.cells[0][1], [row[-1] for row in relabelled.cells]) == ("天气", ["天气"] * 7 + [""])


def test_mistakes_table_is_sorted_by_confidence_and_accepts_corrections(
    run_cli, model, model_path, demo_corpus, tmp_path
):
    texts = [*demo_corpus.texts[:20], ""]
    labels = model.predict(texts).labels
    for index in (3, 7, 11, 20):
        labels[index] = "别的"
    test = write_table(tmp_path / "test.csv", ["label", "text"], zip(labels, texts, strict=True))
    assert run_cli("evaluate", model_path, test, "-o", tmp_path / "mistakes.jsonl").returncode == 0
    rows = [json.loads(line) for line in (tmp_path / "mistakes.jsonl").read_text("utf-8").splitlines()]
    assert {(row["row"], row["text"]) for row in rows} == {
        (index + 2, texts[index]) for index in (3, 7, 11, 20)
    }
    confidences = [row["predicted_confidence"] for row in rows]
    assert confidences == sorted(confidences, reverse=True)
    assert {(row["label"], row["corrected_label"]) for row in rows} == {("别的", "")}
    assert rows[-1]["predicted_reason"] == "empty text"

    rows[0]["corrected_label"] = "改过"
    corpus = wenlei.read([test, write_table(tmp_path / "corrected.csv", list(rows[0]), [rows[0].values()])])
    assert [
        label for label, text in zip(corpus.labels, corpus.texts, strict=True) if text == rows[0]["text"]
    ] == ["改过"]
