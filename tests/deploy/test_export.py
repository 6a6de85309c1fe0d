import json
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from server.harness import SPORT_TEXT, train_multi_label_model

import wenlei
from wenlei.model.persistence.export import export_model

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples/predict_exported.py"))
EDGE_CASES = [
    "",
    "。。。",
    "㐀㐁",
    "的",
    "&#22283;&#x8DB3;&amp;#21462;&#32988; <央行&#38477;准> <a &#66;> a&#32;b&#0;&#99999999;&#12A;&#769;",
    "<p class='新闻'>國足&nbsp;３：０取勝</p> iPhone 15 Pro，電話 138-0013-8000，a.b@c.cn \ud83d",
    "股市" * 300 + "比赛",
    "字" * 2_000_001,
]
FRAGMENTS = [
    *"<>/!?&#;=@.-_+%) \n\tXa1足球Ａ😀é\u0301\x01",
    "nbsp",
    *("&#", "&#x", "&amp;", "&#97;", "&#32;", "&#60;", "&#x4F53;"),
    "1234",
    "138",
    "010",
    "元",
    "<p",
    "12345678901234567",
    "<a",
    "b@c.d",
    "a" * 63,
]


def assert_export_matches(model, directory, texts):
    export_model(model.artifact, model.id, directory)
    exported = EXAMPLE["ExportedModel"](directory)
    actual = [exported.probabilities(text) for text in texts]
    np.testing.assert_allclose(actual, model.predict_proba(texts), rtol=0, atol=1e-5)


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("threshold", [1.0, 1e9])
def test_export_matches_hybrid_in_both_stages(model, demo_corpus, tmp_path, multi_label, threshold):
    artifact = (train_multi_label_model() if multi_label else model).artifact
    cascade = replace(artifact.ensemble.stacker.cascade, threshold=threshold)
    ensemble = replace(artifact.ensemble, stacker=replace(artifact.ensemble.stacker, cascade=cascade))
    texts = [
        *EDGE_CASES,
        *demo_corpus.texts[::20],
        "".join(demo_corpus.texts[::25]),
        "".join(demo_corpus.texts),
    ]
    assert_export_matches(wenlei.Classifier(replace(artifact, ensemble=ensemble)), tmp_path, texts)
    onnx.checker.check_model(tmp_path / "network.onnx", full_check=True)


@pytest.mark.parametrize(
    "overrides",
    [
        {"model": "tfidf-svm", "user_words": ["國足客場", "iPhone 15"]},
        {"model": "gru-last", "drop_unknown": True, "max_tokens": 9, "character_embeddings": False},
        {"model": "bilstm-query", "stop_words": "builtin", "user_words": ["國足客場", "iPhone 15"]},
    ],
    ids=lambda overrides: overrides["model"],
)
def test_export_matches_other_models(demo_corpus, tmp_path, overrides):
    corpus = demo_corpus.take(range(0, 500, 5))
    trained = wenlei.train(corpus, valid=corpus, epochs=1, progress=False, **overrides)
    assert_export_matches(trained, tmp_path, [*EDGE_CASES, SPORT_TEXT, *demo_corpus.texts[1::25]])


def test_export_keeps_format_1_end_weights_and_masks(demo_corpus, tmp_path):
    stored = wenlei.load(Path(__file__).parents[1] / "model/format-1/hybrid-articles.wenlei")
    article = "".join(demo_corpus.texts[:10])
    assert_export_matches(
        stored, tmp_path, [*EDGE_CASES, SPORT_TEXT, article, article[:45], "2023-2024赛季<iPhone 15>"]
    )


def test_export_matches_sentence_attention_and_stored_boilerplate_rules(demo_corpus, tmp_path):
    articles = [
        f"晨光通讯社专稿{''.join(demo_corpus.texts[index : index + 40 : 5])}欢迎留言"
        for index in range(0, 460, 4)
    ]
    trained = wenlei.train(articles, demo_corpus.labels[:460:4], sentence_attention=True, progress=False)
    with_boilerplate = [
        f"某网体育讯（记者 某某）{text}。责任编辑：某某" for text in (articles[0], SPORT_TEXT)
    ]
    assert_export_matches(trained, tmp_path, [*EDGE_CASES, *articles[:3], *with_boilerplate])
    stored = wenlei.load(Path(__file__).parents[1] / "model/format-2/ngrams-boilerplate.wenlei")
    assert_export_matches(stored, tmp_path, with_boilerplate)


@settings(max_examples=500)
@given(text=st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join))
def test_example_normalisation_matches_preprocessor(model, character_table, text):
    preprocessor = model.artifact.preprocessor
    description = {
        "tags": preprocessor.tags,
        "private_pattern": preprocessor.pii_pattern,
        "decodes_entities": True,
    }
    normalised = EXAMPLE["normalise"](text, description, character_table)
    assert [EXAMPLE["mask_pii"](normalised, description)] == preprocessor.normalise_words([text])


@pytest.fixture(scope="module")
def character_table(model):
    return dict(model.artifact.preprocessor.character_pairs.tolist())


def test_export_replaces_only_a_previous_export(run_cli, model_path, demo_corpus, tmp_path):
    directory = tmp_path / "导出 1"
    assert run_cli("export", model_path, "-o", directory).returncode == 0
    linear = wenlei.train(demo_corpus, model="tfidf-nb", progress=False)
    export_model(linear.artifact, linear.id, directory)
    assert {path.name for path in directory.iterdir()} == {"model.json", "ngrams.npz"}
    assert json.loads((directory / "model.json").read_bytes())["id"] == linear.id
    (directory / "model.json").write_text("[]")
    for existing_path in (directory, directory / "model.json"):
        assert run_cli("export", model_path, "-o", existing_path).returncode == 2
    assert (directory / "model.json").read_text() == "[]"


def test_export_rejects_mean_vector_baselines(demo_corpus, tmp_path):
    baseline = wenlei.train(demo_corpus.take(range(0, 500, 10)), model="nb", progress=False)
    with pytest.raises(wenlei.InputError, match="nb model cannot be exported"):
        export_model(baseline.artifact, baseline.id, tmp_path / "new")
    assert not (tmp_path / "new").exists()
