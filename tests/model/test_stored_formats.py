"""Models saved in each released format, trained on the bundled sample. They are never regenerated."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import wenlei
from wenlei.model.persistence import archive

DIRECTORY = Path(__file__).parent
RECORDED = {
    path.parent.name: json.loads(path.read_bytes()) for path in sorted(DIRECTORY.glob("*/recorded.json"))
}
FORMAT_1, TEXTS = DIRECTORY / "format-1", RECORDED["format-1"]["texts"]


@pytest.mark.parametrize(
    ("format_name", "name"),
    [(format_name, name) for format_name in RECORDED for name in RECORDED[format_name]["models"]],
)
def test_stored_model_gives_its_recorded_predictions(format_name, name):
    model, recorded = (
        wenlei.load(DIRECTORY / format_name / f"{name}.wenlei"),
        RECORDED[format_name]["models"][name],
    )
    predictions = model.predict(RECORDED[format_name]["texts"])
    # Int8 products round differently on other processors.
    tolerance = 0.01 if name == "encoder-fine-tuned" else 1e-5
    np.testing.assert_allclose(predictions.probabilities, recorded["probabilities"], atol=tolerance)
    assert predictions.labels == recorded["labels"]
    assert model.settings.model == model.info()["model"] == recorded["model"]
    assert f"format-{model.info()['format_version']}" == format_name


@pytest.mark.parametrize(
    "name",
    [
        "1/bigru-mean",
        "1/lstm-query",
        "1/hybrid",
        "1/hybrid-several-labels",
        "2/bilstm-attention",
        "2/encoder",
    ],
)
def test_explain_is_independent_of_batch(name, demo_corpus):
    model = wenlei.load(DIRECTORY / f"format-{name}.wenlei")
    texts = [*TEXTS, "", *demo_corpus.texts[::25], "".join(demo_corpus.texts[::2])]
    for batched, single in zip(model.explain(texts), map(model.explain, texts), strict=True):
        assert list(batched.by_label) == list(single.by_label)
        for actual, expected in zip(batched.by_label.values(), single.by_label.values(), strict=True):
            assert actual.contributions.sum() + actual.bias == pytest.approx(actual.score, abs=1e-3)
            assert actual.contributions == pytest.approx(expected.contributions, abs=1e-5)
            if expected.attention is not None:
                assert actual.attention == pytest.approx(expected.attention, abs=1e-5)


def test_format_1_keeps_masks_and_end_weights_and_info_advises_retraining(run_cli):
    stored = wenlei.load(FORMAT_1 / "hybrid-articles.wenlei")
    assert stored.artifact.preprocessor.normalise_words(["2023-2024赛季<iPhone 15>"]) == ["\ufffc赛季"]
    assert stored.info()["format_version"] == 1
    assert "Train it again" in run_cli("info", FORMAT_1 / "hybrid-articles.wenlei").stdout
    assert "Train it again" not in run_cli("info", FORMAT_1 / "hybrid.wenlei").stdout
    migrated = wenlei.Classifier.from_bytes(archive.pack(stored.artifact))
    assert (migrated.predict_proba(TEXTS) == stored.predict_proba(TEXTS)).all()


@pytest.mark.parametrize("format_name", RECORDED)
def test_save_preserves_the_id_of_a_stored_model(format_name, tmp_path):
    stored = wenlei.load(DIRECTORY / format_name / "hybrid.wenlei")
    stored.save(tmp_path / "copy.wenlei")
    assert wenlei.load(tmp_path / "copy.wenlei").id == pickle.loads(pickle.dumps(stored)).id == stored.id


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_format_2_pickles_give_their_recorded_predictions():
    recorded = pickle.loads((DIRECTORY / "format-2/pickled.pickle").read_bytes())
    classifier, estimator, texts = recorded["classifier"], recorded["estimator"], recorded["texts"]
    assert classifier.id == recorded["classifier_id"]
    assert classifier.predict(texts).labels == recorded["classifier_labels"]
    assert estimator.predict(texts).tolist() == recorded["estimator_labels"]
    for name in ("classifier", "estimator"):
        np.testing.assert_allclose(
            recorded[name].predict_proba(texts), recorded[f"{name}_probabilities"], atol=1e-5
        )


@pytest.mark.parametrize("directory", ["format-1", "format-2"])
def test_stored_model_reads_numeric_entity_as_space(directory):
    stored = wenlei.load(Path(__file__).parent / directory / "tfidf-svm.wenlei")
    assert stored.artifact.preprocessor.normalise_words(["国&#20307;足"]) == ["国足"]
