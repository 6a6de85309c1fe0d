"""Accuracy on small, fixed samples of the real corpora. Each floor is about a point below the measured value."""

import pytest

import wenlei


@pytest.mark.parametrize(
    ("name", "training_step", "test_step", "min_accuracy"),
    [
        ("titles", 10, 3, 0.805),
        ("sogou", 12, 3, 0.885),
        ("hotel", 3, 1, 0.89),
        ("stars", 12, 2, 0.57),
        ("weibo", 10, 2, 0.68),
    ],
)
def test_default_model_keeps_its_accuracy(shared, name, training_step, test_step, min_accuracy):
    training, test = (
        corpus.take(range(0, len(corpus), step))
        for split, step in (("train", training_step), ("test", test_step))
        for corpus in [wenlei.read(shared / "data" / name / f"{split}.tsv.xz", label_separator="")]
    )
    assert wenlei.train(training, progress=False).evaluate(test).accuracy >= min_accuracy
