import json

import pytest
from llm.mock_endpoint import make_error
from server.harness import make_reviews

import wenlei

OPTIONS = {"model": "ngrams", "progress": False, "self_training": False}


def test_train_spends_the_budget_once(endpoint, demo_corpus, classes_path, run_cli, tmp_path):
    (pool := tmp_path / "pool.txt").write_text("\n".join(demo_corpus.texts[::2]), "utf-8")
    arguments = [
        "train",
        "--labels",
        classes_path,
        "--unlabelled",
        pool,
        *endpoint.flags,
        "--max-documents",
        100,
    ]
    results = [run_cli(*arguments, "--model", "ngrams", "-o", tmp_path / name) for name in "ab"]
    assert len(endpoint.texts) == len(set(endpoint.texts)) == 100
    assert "agreement" in results[0].stdout and "accuracy" not in results[0].stdout
    first, second = (wenlei.load(tmp_path / name) for name in "ab")
    assert first.id == second.id and endpoint.url.encode() not in first.to_bytes()
    assert [*first.info()["validation"]["ngrams"]] == ["agreement", "macro_f1", "micro_f1"]
    assert first.evaluate(demo_corpus.take(range(1, 500, 2))).accuracy > 0.6


def test_ordinal_model_learns_from_an_llm(endpoint):
    texts, stars, _scores = make_reviews(60, seed=0)
    endpoint.respond = lambda text, body: f"{stars[texts.index(text)]}分"
    options = {"label_table": list("54321"), "unlabelled": texts, "ordinal": True}
    model = wenlei.train(**options, **endpoint.keywords, **OPTIONS)
    assert model.evaluate(texts, stars).rank_correlation > 0.8


def test_interrupted_training_continues_within_the_cap(endpoint, demo_corpus):
    respond = endpoint.respond
    endpoint.respond = lambda text, body: (
        respond(text, body) if len(endpoint.bodies) <= 12 else make_error(402, "")
    )
    options = {"label_table": demo_corpus.classes, "unlabelled": demo_corpus.texts[::5], "max_documents": 14}
    with pytest.raises(wenlei.InputError, match="no balance"):
        wenlei.train(**options, **endpoint.keywords, **OPTIONS)
    endpoint.respond, endpoint.bodies[:] = respond, endpoint.bodies[:12]
    assert wenlei.train(**options, **endpoint.keywords, **OPTIONS, seed=1).summary.documents == 14
    assert len(endpoint.texts) == len(set(endpoint.texts)) == 14


def test_unusable_answers_stop_after_the_first_round(endpoint, demo_corpus):
    endpoint.respond = lambda text, body: "军事"
    with pytest.raises(wenlei.InputError, match="nothing to learn"):
        wenlei.train(
            label_table=demo_corpus.classes,
            unlabelled=demo_corpus.texts,
            max_documents=100,
            **endpoint.keywords,
            **OPTIONS,
        )
    assert len(endpoint.bodies) == 20


def test_scores_use_only_peoples_labels(endpoint, demo_corpus, true_labels):
    human, pool = demo_corpus.take(range(0, 500, 5)), demo_corpus.texts[1::25]
    endpoint.respond = lambda text, body: "体育"
    model = wenlei.train(
        human, unlabelled=pool + human.texts, max_documents=100, **endpoint.keywords, **OPTIONS
    )
    checked = [true_labels[text] for text in endpoint.texts if text not in pool]
    summary = wenlei.Classifier.from_bytes(model.to_bytes()).summary
    llm = summary.llm_labels
    assert (summary.documents, llm.label_count, llm.human_validation_count) == (120, 20, 100)
    assert (llm.correct_count, llm.checked_count) == (checked.count("体育"), 10)
    assert summary.scores == {"ngrams": llm.human_scores} and "LLM's own accuracy" in summary.summary_message


def test_annotated_table_trains_with_agreement(endpoint, demo_corpus, run_cli, tmp_path):
    table = tmp_path / "a.xlsx"
    wenlei.annotate(
        demo_corpus.texts[::4], demo_corpus.classes, max_documents=80, output=table, **endpoint.keywords
    )
    summary = wenlei.train(table, model="ngrams", progress=False).summary
    assert (summary.documents, summary.unlabelled_count, summary.llm_labels.label_count) == (80, 45, 80)
    assert all("accuracy" not in scores for scores in summary.scores.values())
    wenlei.train(table, **OPTIONS).save(tmp_path / "model")
    result = run_cli("evaluate", tmp_path / "model", table)
    assert result.returncode == 2 and "--label-column llm_label" in result.stderr


def test_label_separator_trains_a_multi_label_model(endpoint, demo_corpus, true_labels):
    endpoint.respond = lambda text, body: json.dumps(
        {"labels": [true_labels[text], "快讯"][: 1 + len(text) % 2]}
    )
    options = {
        "label_table": [*demo_corpus.classes, "快讯"],
        "unlabelled": demo_corpus.texts[::5],
        "max_documents": 15,
    }
    assert wenlei.train(label_separator="|", **options, **endpoint.keywords, **OPTIONS).multi_label


def test_pool_of_near_duplicates_is_still_labelled(endpoint):
    pool = ["国足客场两球取胜" + "！" * count for count in range(8)]
    model = wenlei.train(
        label_table=["体育", "财经"], unlabelled=pool, max_documents=5, **endpoint.keywords, **OPTIONS
    )
    assert model.summary.documents == len(endpoint.bodies) == 5
