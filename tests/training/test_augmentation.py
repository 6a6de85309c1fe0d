import random

import numpy as np
import pytest

import wenlei
from wenlei.text.augmentation import augment_edges, crop_documents

TAGS = {
    "体育": "赛场连线专稿",
    "健康": "白衣天使在线",
    "娱乐": "星光大道速递",
    "科技": "极客实验室出",
    "财经": "金算盘观察室",
}


def build_articles(corpus, rows, count, on_topic_count):
    """Join nine texts, of which `on_topic_count` are of the article's class and the others random."""
    rng, labels = random.Random(count), list(TAGS) * (count // 5)
    by_class = {label: [row for row in rows if corpus.labels[row] == label] for label in TAGS}
    mixed = [
        rng.sample(by_class[label], on_topic_count) + rng.sample(rows, 9 - on_topic_count) for label in labels
    ]
    return ["。".join(corpus.texts[row] for row in rng.sample(article, 9)) for article in mixed], labels


@pytest.fixture(scope="module")
def tagged_data(demo_corpus):
    texts, labels = build_articles(demo_corpus, [row for row in range(500) if row % 4], 400, 7)
    return [f"{TAGS[label]}，{text}" for text, label in zip(texts, labels, strict=True)], labels


@pytest.fixture(scope="module")
def held_out(demo_corpus):
    return build_articles(demo_corpus, list(range(0, 500, 4)), 200, 7)


@pytest.fixture(scope="module")
def classifier(tagged_data):
    return wenlei.train(*tagged_data, sentence_attention=True, progress=False)


def test_augment_edges_keeps_each_text_whole(model, tagged_data):
    documents = model.artifact.preprocessor.preprocess([*tagged_data[0], "短文本", ""])
    originals = documents.characters.to_strings()
    augmented = augment_edges(
        documents, documents.rows, 0.5, np.random.default_rng(0)
    ).characters.to_strings()
    assert all(map(str.__contains__, augmented, originals))
    assert np.mean(np.not_equal(augmented, originals)) == pytest.approx(0.5, abs=0.08)
    assert augmented[-2:] == ["短文本", ""]


def test_crop_documents_returns_at_most_half_of_each_text(model, tagged_data):
    documents = model.artifact.preprocessor.preprocess(tagged_data[0])
    crops = crop_documents(documents, documents.rows, np.random.default_rng(0)).characters.to_strings()
    for crop, text in zip(crops, documents.characters.to_strings(), strict=True):
        assert crop in text
        assert 0 < len(crop) <= len(text) / 2 + 1


def test_augmentation_weakens_a_misleading_tag(classifier, tagged_data, held_out):
    texts, labels = [f"{TAGS['体育']}，{text}" for text in held_out[0]], held_out[1]
    plain = wenlei.train(*tagged_data, keep_boilerplate=True, progress=False)
    assert (classifier.info()["recipe"]["augmentation"], plain.info()["recipe"]["augmentation"]) == (0.5, 0)
    assert classifier.evaluate(texts, labels).log_loss < 0.9 * plain.evaluate(texts, labels).log_loss


@pytest.mark.parametrize("template", ["{text}。{verdict}。", "{verdict}。{text}"])
def test_train_learns_a_class_that_only_an_edge_decides(demo_corpus, template):
    verdicts = {
        "驳回": "判决如下驳回全部诉讼请求",
        "支持": "判决如下被告限期支付货款",
        "调解": "双方当事人自愿达成协议",
    }
    texts, rng = build_articles(demo_corpus, list(range(500)), 500, 0)[0], random.Random(0)
    labels = [rng.choice(list(verdicts)) for _ in texts]
    texts = [
        template.format(text=text * 2, verdict=verdicts[label])
        for text, label in zip(texts, labels, strict=True)
    ]
    model = wenlei.train(texts[:350], labels[:350], progress=False)
    assert model.evaluate(texts[350:], labels[350:]).accuracy >= 0.97


def test_train_reads_bracketed_emoticons(demo_corpus):
    labels = ["[怒骂]", "[哈哈]"] * 250
    texts = [text + label for text, label in zip(demo_corpus.texts, labels, strict=True)]
    model = wenlei.train(texts[:400], labels[:400], label_separator="", progress=False)
    assert model.predict(texts[400:]).labels == labels[400:]


def test_explain_shows_sentence_attention_and_adds_up(classifier, held_out):
    for explanation in classifier.explain([*held_out[0][:40], held_out[0][0][:12]]):
        assert sum(word.contribution for word in explanation.words) + explanation.bias == pytest.approx(
            explanation.score, abs=1e-3
        )
        assert sum(word.attention for word in explanation.words) == pytest.approx(1, abs=1e-3)


def test_sentence_attention_classifies_alone(classifier):
    assert classifier.summary.scores["sentences"]["accuracy"] > 0.9


def test_predict_has_low_confidence_on_fragments(classifier, tagged_data):
    assert classifier.predict(["的", "我们", "表示", "今年"]).confidences.max() < 0.6
    assert np.median(classifier.predict(tagged_data[0]).confidences) > 0.8
