"""Ordinal models against fastText and ridge regression, on star ratings. Speed is per CPU-second, on one thread.

python benchmarks/ratings.py ../shared/data/stars [wenlei fasttext ridge]
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from peers import FastText, read_rows, segment
from scipy.stats import spearmanr
from sklearn.metrics import f1_score

import wenlei

Predictor = Callable[[list[str]], np.ndarray]
GOOD_STARS, MIN_VALUE = 4, 3.5


def train_wenlei(data: Path) -> Predictor:
    model = wenlei.train(data, ordinal=True, progress=False)
    print("validation:", model.summary.scores)
    model = wenlei.Classifier.from_bytes(model.to_bytes(), threads=1)
    return lambda texts: model.predict(texts).probabilities @ np.array(model.labels, float)


def train_fasttext(data: Path) -> Predictor:
    import fasttext

    with tempfile.TemporaryDirectory() as directory:
        FastText(1, 0, learning_rate=0.3, epochs=5, word_ngrams=2).train(
            data, path := Path(directory, "model")
        )
        model = fasttext.load_model(str(path))

    def predict_values(texts: list[str]) -> np.ndarray:
        labels, probabilities = model.predict(segment(texts, 1), k=-1)
        stars = [[float(label.removeprefix("__label__")) for label in row] for row in labels]
        return (np.array(stars) * probabilities).sum(axis=1)

    return predict_values


def train_ridge(data: Path) -> Predictor:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline

    texts, labels = read_rows(data)
    features = TfidfVectorizer(
        analyzer="char", ngram_range=(1, 3), sublinear_tf=True, min_df=3, dtype=np.float32
    )
    return make_pipeline(features, Ridge(tol=1e-3)).fit(texts, np.array(labels, np.float32)).predict


def main(directory: str, *names: str) -> None:
    trainers = {"wenlei": train_wenlei, "fasttext": train_fasttext, "ridge": train_ridge}
    texts, labels = read_rows(Path(directory, "test.tsv.xz"))
    stars = np.array(labels, float)
    for name in names or trainers:
        predict_values = trainers[name](Path(directory, "train.tsv.xz"))
        predict_values(texts[:200])
        start_time = time.process_time()
        values = predict_values(texts)
        speed = len(texts) / (time.process_time() - start_time)
        print(
            f"{name}: MAE {np.abs(values - stars).mean():.4f}, RMSE {np.sqrt(((values - stars) ** 2).mean()):.4f}, "
            f"rank correlation {spearmanr(values, stars)[0]:.4f}, "
            f"F1 {f1_score(stars >= GOOD_STARS, values >= MIN_VALUE):.4f}, {speed:,.0f} documents/s",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
