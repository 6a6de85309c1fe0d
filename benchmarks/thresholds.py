"""Measure how often a test file's precision or recall lies in the range that a threshold target prints.

    python benchmarks/thresholds.py TRAIN TEST [--model ngrams]

Each class is one task against the rest, with its documents subsampled to each share of positives. The tasks
alternate between a target precision and a target recall.
"""

import argparse
import itertools

import numpy as np

import wenlei

POSITIVE, NEGATIVE = "positive", "negative"
POSITIVE_SHARES = (0.1, 0.01)
METRICS, TARGET = ("precision", "recall"), 0.9


def build_task(corpus: wenlei.Corpus, label: str, positive_share: float) -> tuple[list[str], list[str]]:
    is_positive = np.array(corpus.labels) == label
    positive_count = round((~is_positive).sum() * positive_share / (1 - positive_share))
    is_included = ~is_positive
    is_included[np.random.default_rng(0).permutation(np.flatnonzero(is_positive))[:positive_count]] = True
    rows = np.flatnonzero(is_included).tolist()
    return [corpus.texts[row] for row in rows], [POSITIVE if is_positive[row] else NEGATIVE for row in rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train")
    parser.add_argument("test")
    parser.add_argument("--model", default="hybrid")
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    train, test = wenlei.read(arguments.train), wenlei.read(arguments.test)
    results = {share: [] for share in POSITIVE_SHARES}
    for (index, label), share in itertools.product(enumerate(train.classes), POSITIVE_SHARES):
        metrics = METRICS[::-1] if index % 2 else METRICS  # the targeted metric, then the other
        model = wenlei.train(
            *build_task(train, label, share),
            model=arguments.model,
            threads=arguments.threads,
            progress=False,
            **{f"target_{metrics[0]}": {POSITIVE: TARGET}},
        )
        [point] = model.summary.operating_points
        line = f"{share:.0%} {label}, target {metrics[0]}: {point.outcome}"
        if point.threshold is not None:
            scores, row = model.evaluate(*build_task(test, label, share)).per_class[POSITIVE], []
            for name in metrics:
                (low, high), value = getattr(point, f"{name}_range"), getattr(scores, name)
                row.append([low <= value <= high, value, high - low])
                line += f", {name} {value:.3f} (range {low:.3f}-{high:.3f})"
            results[share].append(row)
        print(line, flush=True)
    for share, rows in results.items():
        for name, (coverage, value, width) in zip(("targeted", "other"), np.mean(rows, axis=0), strict=True):
            print(
                f"{share:.0%}, {name} metric: in range {coverage * len(rows):.0f} of {len(rows)}, "
                f"mean {value:.3f}, mean width of the range {width:.3f}"
            )


if __name__ == "__main__":
    main()
