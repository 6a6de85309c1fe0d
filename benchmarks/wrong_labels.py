"""Corrupt 5% of the labels at random, and measure the precision of that many top suspects.

python benchmarks/wrong_labels.py DATA
"""

import random
import statistics
import sys

import wenlei


def measure_precision(corpus: wenlei.Corpus, seed: int) -> float:
    rng, labels = random.Random(seed), corpus.labels
    classes = sorted(set(labels))
    corrupted = set(rng.sample(range(len(labels)), len(labels) // 20))
    for row in sorted(corrupted):
        labels[row] = rng.choice([label for label in classes if label != labels[row]])
    suspects = wenlei.find_suspects((corpus.texts, labels), len(corrupted))
    return sum(suspect.position in corrupted for suspect in suspects) / len(corrupted)


if __name__ == "__main__":
    data = wenlei.read(sys.argv[1])
    precisions = [measure_precision(data, seed) for seed in range(3)]
    print(
        f"{statistics.mean(precisions):.1%}, the mean of",
        ", ".join(f"{precision:.1%}" for precision in precisions),
    )
