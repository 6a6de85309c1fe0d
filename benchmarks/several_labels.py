"""Compare multi-label micro-F1 with a one-versus-rest SVM and fastText.

    python benchmarks/several_labels.py TRAIN TEST

Labels are joined by `|`. Every system gives each document at least one label.
"""

import statistics
import sys
import tempfile
from pathlib import Path

import fasttext
import numpy as np
from peers import segment
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC

import wenlei
from wenlei.results.evaluation import build_label_mask


def compute_micro_f1(true_mask: np.ndarray, scores: np.ndarray, threshold: float) -> float:
    predicted = (scores > threshold) | (scores == scores.max(axis=1, keepdims=True))
    return f1_score(true_mask, predicted, average="micro")


def score_with_fasttext(
    train: wenlei.Corpus, texts: list[str], classes: list[str], ngrams: int
) -> np.ndarray:
    with tempfile.TemporaryDirectory() as directory:
        lines = [
            " ".join(f"__label__{classes.index(label)}" for label in labels) + f" {words}\n"
            for labels, words in zip(train.labels, segment(train.texts, 2), strict=True)
        ]
        (Path(directory) / "train").write_text("".join(np.random.default_rng(0).permutation(lines)), "utf-8")
        settings = {"loss": "ova", "lr": 0.5, "epoch": 50, "wordNgrams": ngrams, "bucket": 500_000}
        model = fasttext.train_supervised(f"{directory}/train", thread=2, verbose=0, **settings)
    scores = np.zeros((len(texts), len(classes)))
    segmented = [line.replace("\n", " ") for line in segment(texts, 2)]
    for row, (labels, values) in enumerate(zip(*model.predict(segmented, k=-1), strict=True)):
        # Its probabilities are rounded, so their order breaks ties.
        scores[row, [int(label.removeprefix("__label__")) for label in labels]] = values - 1e-6 * np.arange(
            len(values)
        )
    return scores


def main() -> None:
    train, test = (wenlei.read(path, label_separator="|") for path in sys.argv[1:3])
    classes = sorted(set().union(*train.label_lists, *test.label_lists))
    targets, true_mask = (
        build_label_mask(train.label_lists, classes),
        build_label_mask(test.label_lists, classes),
    )

    vectoriser = TfidfVectorizer(analyzer="char", ngram_range=(1, 2), sublinear_tf=True)
    svm = OneVsRestClassifier(LinearSVC(C=16)).fit(vectoriser.fit_transform(train.texts), targets)
    print(
        f"character SVM: {compute_micro_f1(true_mask, svm.decision_function(vectoriser.transform(test.texts)), 0):.4f}"
    )

    order = np.random.default_rng(0).permutation(len(train)).tolist()
    valid_rows, train_rows = order[: len(order) // 10], order[len(order) // 10 :]
    trials = {}
    for ngrams in (1, 2):
        scores = score_with_fasttext(train.take(train_rows), train.take(valid_rows).texts, classes, ngrams)
        trials |= {
            (ngrams, threshold): compute_micro_f1(targets[valid_rows], scores, threshold)
            for threshold in (0.05, 0.1, 0.2, 0.3, 0.5)
        }
    ngrams, threshold = max(trials, key=trials.__getitem__)
    scores = score_with_fasttext(train, test.texts, classes, ngrams)
    print(f"fastText, tuned: {compute_micro_f1(true_mask, scores, threshold):.4f}")

    runs = [wenlei.train(train, seed=seed, progress=False).evaluate(test).micro_f1 for seed in range(3)]
    print(f"wenlei: {statistics.mean(runs):.4f}, the mean of", ", ".join(f"{run:.4f}" for run in runs))


if __name__ == "__main__":
    main()
