import pytest

import wenlei


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("variant", ["ngrams", "network", "label-table"])
def test_validation_scores_equal_evaluate_of_the_saved_model(demo_corpus, label_table, variant, multi_label):
    texts, labels = [text[:12] for text in demo_corpus.texts], demo_corpus.labels
    if multi_label:
        partners = [(row + 14 * (row % 3)) % 500 for row in range(500)]
        texts = [text + texts[row] for text, row in zip(texts, partners, strict=True)]
        labels = [sorted({label, labels[row]}) for label, row in zip(labels, partners, strict=True)]
    options = {"ngrams": {}, "network": {"epochs": 2}, "label-table": {"label_table": label_table}}[variant]
    valid = [*texts[1::2], "龘靐齉"], [*labels[1::2], labels[0]]
    model = wenlei.train(texts[::2], labels[::2], valid=valid, progress=False, **options)
    expected = wenlei.Classifier.from_bytes(model.to_bytes()).evaluate(*valid).get_main_metrics()
    assert model.multi_label is multi_label
    assert model.summary.scores["hybrid"] == pytest.approx(expected, abs=1e-5)
