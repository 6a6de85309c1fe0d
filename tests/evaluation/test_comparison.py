import json

import numpy as np
import pytest
from scipy import stats

import wenlei
from wenlei.evaluation import comparison
from wenlei.training import trainer
from wenlei.training.components import initial_embeddings


def test_compare_never_trains_on_scored_rows_and_shares_vectors(demo_corpus, monkeypatch):
    fitted, scored, word2vec_runs = [], [], []

    def spy(module, name, record):
        original = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *arguments: record(*arguments) or original(*arguments))

    spy(
        trainer,
        "fit_model",
        lambda training, *_: fitted.append({demo_corpus.texts[row] for row in training.examples.rows}),
    )
    spy(comparison, "evaluate_on_corpus", lambda _, corpus: scored.append(set(corpus.texts)))
    spy(initial_embeddings, "train_word2vec", lambda *_: word2vec_runs.append(1))
    result = wenlei.compare(demo_corpus, preset="tencent-gru", epochs=1, hidden_size=8, progress=False)
    assert list(result) == ["gru-attention", "gru-last", "svm", "nb"]
    assert [
        (len(scored_texts), len(scored_texts & fitted_texts))
        for scored_texts, fitted_texts in zip(scored, fitted, strict=True)
    ] == [(125, 0)] * 4
    assert len(word2vec_runs) == 1
    assert [warning.split()[0] for warning in result.warnings] == ["gru-attention", "gru-last"]
    assert "about 6 steps" in result.warnings[0] and "epochs=25" in result.warnings[0]


def test_folds_and_seeds_report_spread_and_significance(demo_corpus, tmp_path, run_cli):
    data = tmp_path / "news.tsv"
    data.write_text("".join(map("{}\t{}\n".format, demo_corpus.labels, demo_corpus.texts)), "utf-8")
    models = "tfidf-svm,tfidf-svm:svm_c=1.4,lstm-last:epochs=1:refit=false"
    flags = [
        "--folds",
        2,
        "--seeds",
        2,
        "--json",
        "--report",
        tmp_path / "r.html",
        "--run-dir",
        tmp_path / "runs",
    ]
    best, similar, poor = json.loads(run_cli("compare", data, "--models", models, *flags).stdout).values()
    assert {
        "accuracy",
        "precision",
        "recall",
        "macro_f1",
        "train_seconds",
        "docs_per_second",
        "spread",
    } < set(best)
    assert poor["p_value"] < 0.05 < min(best["p_value"], similar["p_value"])
    assert "Validation loss</text>" in (tmp_path / "r.html").read_text("utf-8")
    assert len(list((tmp_path / "runs").rglob("*.checkpoint"))) == 4


def test_saved_model_requires_test_data(demo_corpus, model, model_path):
    with pytest.raises(wenlei.InputError, match="`test`"):
        wenlei.compare(demo_corpus, [model_path])
    test = [text[:5] for text in demo_corpus.texts], demo_corpus.labels
    result = wenlei.compare(demo_corpus, [model_path, "tfidf-nb"], test=test, progress=False)
    assert result[str(model_path)]["accuracy"] == model.evaluate(*test).accuracy


def test_paired_p_value_matches_t_test_and_ignores_repeated_runs():
    rows, differences = (
        np.arange(500),
        np.random.default_rng(0).choice([-1.0, 0, 1], 500, p=[0.05, 0.87, 0.08]),
    )
    expected = stats.ttest_1samp(differences, 0).pvalue
    assert comparison.compute_paired_p_value([rows], [differences]) == pytest.approx(expected)
    assert comparison.compute_paired_p_value([rows] * 5, [differences] * 5) == pytest.approx(expected)


def test_test_file_is_read_with_the_corpus_separator(demo_corpus, tmp_path):
    rows = zip(demo_corpus.labels, demo_corpus.texts, strict=True)
    (tmp_path / "news.tsv").write_text("".join(f"{label}+新闻\t{text}\n" for label, text in rows), "utf-8")
    corpus = wenlei.read(tmp_path / "news.tsv", label_separator="+")
    assert (
        wenlei.compare(corpus, ["ngrams"], test=tmp_path / "news.tsv", progress=False)["ngrams"]["micro_f1"]
        > 0.95
    )
