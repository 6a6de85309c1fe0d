from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import wenlei
from wenlei.io.schema.mappings import join_text_columns
from wenlei.model.classes import LabelSchema
from wenlei.utils.limits import MAX_DOCUMENT_CHARACTERS

FRAGMENTS = [
    "国足",
    "客場",
    "央行",
    "利率",
    "醫生",
    "芯片",
    "ＮＢＡ",
    "a股",
    "😀",
    "👨‍👩‍👧",
    "𠀀",
    " ",
    "\n",
    "，",
    "<b>",
    "&nbsp;",
    "13800138000",
]
TEXTS = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=40).map("".join)


def replace_stacker(model, **changes):
    ensemble = model.artifact.ensemble
    ensemble = replace(ensemble, stacker=replace(ensemble.stacker, **changes))
    return wenlei.Classifier(replace(model.artifact, ensemble=ensemble))


def with_cascade_threshold(model, threshold):
    return replace_stacker(
        model, cascade=replace(model.artifact.ensemble.stacker.cascade, threshold=threshold)
    )


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "empty text"),
        (" \n<br>", "empty text"),
        ("，。！？……“”", "no word that the model knows"),
        ("龘靐齉 qwzx vbnm", "no word that the model knows"),
        ("国" * (MAX_DOCUMENT_CHARACTERS + 1), "longer than 2,000,000 characters"),
    ],
    ids=range(5),
)
def test_predict_abstains_with_a_reason(model, text, reason):
    prediction = model.predict([text, "国足比赛"])[0]
    assert (prediction.label, prediction.confidence, prediction.reason) == (None, 0, reason)
    assert prediction.scores == pytest.approx(dict.fromkeys(model.labels, 0.2))
    assert model.explain(text).to_dict()["words"] == []


@given(st.lists(TEXTS | st.text(st.characters(codec=None)), max_size=4))
def test_predict_returns_a_label_or_reason_for_any_text(model, texts):
    predictions = model.predict(texts)
    assert len(predictions) == len(texts)
    assert all((prediction.label is None) != (prediction.reason is None) for prediction in predictions)
    assert (predictions.probabilities >= 0).all()
    np.testing.assert_allclose(predictions.probabilities.sum(axis=1), 1)


@pytest.mark.parametrize("threshold", [0.0, 1e30], ids=["first-stage", "escalated"])
@given(text=TEXTS)
def test_explain_contributions_sum_to_the_predicted_logit(model, threshold, text):
    text += "比赛"
    classifier = with_cascade_threshold(model, threshold)
    explanation = classifier.explain(text)
    for label_score in explanation.by_label.values():
        assert sum(word.contribution for word in label_score.words) + label_score.bias == pytest.approx(
            label_score.score, abs=1e-4
        )
    assert all(text[word.start : word.end] == word.text for word in explanation.words)
    assert "".join(segment for segment, _ in explanation.iter_segments()) == text
    assert sum(word.attention for word in explanation.words) == pytest.approx(1, abs=1e-4)

    # Without calibrators, the margin determines the odds.
    prediction = replace_stacker(classifier, calibrators=[]).predict([text])[0]
    odds = prediction.get_probability(explanation.label) / prediction.get_probability(explanation.runner_up)
    margin = explanation.score - explanation.by_label[explanation.runner_up].score
    assert np.log(odds) == pytest.approx(margin, abs=1e-4)


def test_predict_is_independent_of_batch_and_thread(model, demo_corpus):
    classifier = with_cascade_threshold(model, 6.0)
    texts = [*demo_corpus.texts, "".join(demo_corpus.texts)]
    with ThreadPoolExecutor(4) as pool:
        unbatched = np.vstack(list(pool.map(classifier.predict_proba, texts)))
    np.testing.assert_allclose(classifier.predict_proba(texts * 3), np.tile(unbatched, (3, 1)), atol=1e-5)
    is_first_stage = np.isclose(
        unbatched, with_cascade_threshold(model, 0.0).predict_proba(texts), rtol=1e-9, atol=0
    ).all(axis=1)
    assert 0 < is_first_stage.mean() < 1


def test_predict_ignores_markup_spacing_and_script(model):
    variants = ["国足客场两球取胜", "<p>國足&nbsp;客場</p><p>兩球取勝</p>", "国足 客场 两 球 取胜"]
    probabilities = model.predict_proba(variants)
    np.testing.assert_allclose(probabilities, probabilities[[0, 0, 0]], atol=1e-6)


def test_explain_reads_the_end_of_a_million_characters(model):
    explanation = with_cascade_threshold(model, 1e30).explain("龘" * 1_000_000 + "央行下调利率，银行贷款增长")
    assert explanation.label == "财经"
    assert explanation.words[-1].attention > 0


def test_keywords_keep_their_original_script(model):
    assert "電影" in model.explain("昨天，這部電影的導演談到了它").keywords[:2]


def test_predict_accepts_strings_iterators_and_mappings(model):
    assert len(model.predict("国足客场两球取胜")) == 1
    assert model.predict(text for text in ["国足比赛", None, float("nan")]).labels == ["体育", None, None]
    assert model.predict([]).labels == []
    titled = wenlei.Classifier(replace(model.artifact, text_columns=["标题", "正文"]))
    assert titled.explain({"content": "比赛", "id": 1, "Title": "国足"}).text == "国足\n比赛"
    with pytest.raises(wenlei.InputError, match="正文"):
        titled.predict([{"标题": "国足"}])


def test_predict_applies_top_k_and_min_confidence(model):
    confident, uncertain = model.predict(
        ["央行下调利率，银行贷款增长", "今年"], top_k=2, min_confidence=0.95
    ).to_dicts()
    assert (confident["label"], len(confident["scores"]), confident["scores"]["财经"]) == (
        "财经",
        2,
        confident["confidence"],
    )
    assert (uncertain["label"], uncertain["reason"]) == (None, "confidence below the minimum")
    unfiltered = model.predict("今年", top_k=2)[0]
    assert (uncertain["suggested_label"], uncertain["scores"]) == (unfiltered.label, unfiltered.scores)
    assert uncertain["confidence"] == pytest.approx(unfiltered.confidence)
    assert "suggested_label" not in confident
    with pytest.raises(wenlei.InputError, match="min_confidence"):
        model.predict("国足", min_confidence=90)


def test_evaluate_matches_scikit_learn_with_missing_and_unknown_classes(model, demo_corpus):
    rows = [row for row, label in enumerate(demo_corpus.labels) if label != "科技"]
    texts = [demo_corpus.texts[row][:4] for row in rows] + ["", "台风登陆"]
    labels = [demo_corpus.labels[row] for row in rows] + ["体育", "天气"]
    result, predictions = model.evaluate(texts, labels), model.predict(texts)
    predicted, classes = [label or "none" for label in predictions.labels], list(result.per_class)
    assert result.unknown_labels == ["天气"]
    assert result.accuracy == pytest.approx(metrics.accuracy_score(labels, predicted))
    scores = metrics.precision_recall_fscore_support(labels, predicted, labels=classes, zero_division=0)
    np.testing.assert_allclose(list(result.per_class.values()), np.transpose(scores))
    assert result.macro_f1 == pytest.approx(scores[2].mean())
    assert result.micro_f1 == pytest.approx(
        metrics.f1_score(labels, predicted, labels=classes, average="micro")
    )
    matrix = [[result.confusion[true][column] for column in classes] for true in classes]
    assert matrix == metrics.confusion_matrix(labels, predicted, labels=classes).tolist()

    correct, bins = (
        np.equal(labels, predicted),
        np.digitize(predictions.confidences, np.arange(1, 15) / 15, right=True),
    )
    gaps = np.bincount(bins, predictions.confidences - correct)
    assert result.ece == pytest.approx(np.abs(gaps).sum() / len(texts))
    known = model.evaluate(texts[:-1], labels[:-1]).log_loss
    assert known == pytest.approx(
        metrics.log_loss(labels[:-1], predictions.probabilities[:-1], labels=model.labels)
    )

    assert len(result.coverage) > 1
    for row in result.coverage:
        labelled = model.predict(texts, min_confidence=row.min_confidence).labelled_mask
        assert (labelled.mean(), correct[labelled].mean()) == pytest.approx((row.coverage, row.accuracy))


def test_repr_html_escapes_text_and_labels(model):
    classifier = replace_stacker(model, classes=LabelSchema([f"<script>{label}" for label in model.labels]))
    text = "国足比赛<img src=x onerror=alert(1)>"
    for result in (
        classifier.explain(text),
        classifier.predict(text),
        classifier.evaluate([text], ["<script>体育"]),
    ):
        assert "&lt;script&gt;体育" in result._repr_html_()
        assert "<script" not in result._repr_html_() and "<img" not in result._repr_html_()


@pytest.mark.parametrize("columns", [(), ("text",)])
def test_join_text_columns_selects_the_same_columns_as_a_file(columns):
    record = {"id": "7", "content": "正文", "summary": "摘要", "title": "标题"}
    assert join_text_columns(record, columns) == "标题\n正文"
