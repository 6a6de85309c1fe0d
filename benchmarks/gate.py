"""Measure the release gate's detection rate and false-alarm rate.

python benchmarks/gate.py TRAIN TEST

Every model is `ngrams`, which trains in seconds. Those differ little by seed, so models that are trained on
different random 90% samples are paired too.
"""

import argparse
from itertools import permutations
from pathlib import Path

import numpy as np

import wenlei
from wenlei.evaluation.regression_check import check_regressions
from wenlei.results.evaluation import Evaluation

MODEL_COUNT = 20
SMALL_CLASS_TEST_COUNT = 30  # The class has the same proportion in training.


def train_model(corpus: wenlei.Corpus, seed: int = 0) -> wenlei.Classifier:
    return wenlei.train(corpus, model="ngrams", seed=seed, progress=False)


def sample_corpus(corpus: wenlei.Corpus, fraction: float, seed: int) -> wenlei.Corpus:
    return corpus.take(np.flatnonzero(np.random.default_rng(seed).random(len(corpus)) < fraction).tolist())


def limit_class(corpus: wenlei.Corpus, label: str, count: int) -> wenlei.Corpus:
    class_rows = [row for row, row_label in enumerate(corpus.labels) if row_label == label]
    dropped = set(np.random.default_rng(0).permutation(class_rows)[count:].tolist())
    return corpus.take(row for row in range(len(corpus)) if row not in dropped)


def is_rejected(new: Evaluation, live: Evaluation) -> bool:
    return bool(check_regressions({"new": new, "live": live}, {"live": live.class_rows}).regressions)


def print_failure_rate(name: str, pairs: list[tuple[Evaluation, Evaluation]]) -> None:
    failure_count = sum(is_rejected(new, live) for new, live in pairs)
    differences = [100 * (new.accuracy - live.accuracy) for new, live in pairs]
    print(
        f"{name}: failed {failure_count} of {len(pairs)}; accuracy {min(differences):+.2f} to {max(differences):+.2f}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--share", type=float, default=0.46, help="data fraction for the weaker models")
    arguments = parser.parse_args()
    corpus, test = wenlei.read(arguments.train), wenlei.read(arguments.test)

    live = train_model(corpus).evaluate(test)
    print_failure_rate(
        "another seed",
        [(train_model(corpus, seed).evaluate(test), live) for seed in range(1, MODEL_COUNT + 1)],
    )
    resampled = [
        train_model(sample_corpus(corpus, 0.9, seed), seed).evaluate(test) for seed in range(MODEL_COUNT)
    ]
    print_failure_rate("another 90% sample", list(permutations(resampled, 2)))
    weaker = [train_model(sample_corpus(corpus, arguments.share, seed)).evaluate(test) for seed in range(5)]
    print_failure_rate("less data", [(new, live) for new in weaker])

    missing_class_pairs, few_example_pairs = [], []
    for label in corpus.classes[::2]:
        test_subset = limit_class(test, label, SMALL_CLASS_TEST_COUNT)
        before = train_model(
            limit_class(corpus, label, SMALL_CLASS_TEST_COUNT * len(corpus) // len(test))
        ).evaluate(test_subset)
        missing_class_pairs.append((train_model(limit_class(corpus, label, 0)).evaluate(test_subset), before))
        after = train_model(limit_class(corpus, label, 2)).evaluate(test_subset)
        few_example_pairs.append((after, before))
        print(
            f"{label}: F1 {before.per_class[label].f1:.0%}, and {after.per_class[label].f1:.0%} with two examples"
        )
    print_failure_rate("a small class left out", missing_class_pairs)
    print_failure_rate("a small class left with two examples", few_example_pairs)


if __name__ == "__main__":
    main()
