"""How many labels the workbench needs. A script labels 5,000 of `titles` from their true labels.

python benchmarks/workbench_labels.py [--vectors SOURCE] [--seeds 0 1 2] [--validation] [--random-rows]
"""

import argparse
import random
import time

import numpy as np
from workbench_driver import DATA, start_workbench

import wenlei

POOL_SIZE = 5_000
# The script waits for the model at these counts. A person, at a few seconds a label, gets a fresher one.
WAITS = [10, 20, 30, 40, 50, 75, 100, 125, *range(150, 1001, 50)]
SCORED = (50, 100, 150, 200, 300, 400, 500, 600, 700, 800, 1000)
RANDOM_ROWS = (1000, 1250, 1500, 1750, 2000)


def compute_accuracy(model: wenlei.Classifier, scored: wenlei.Corpus) -> float:
    return float(np.mean(np.array(model.predict(scored.texts).labels) == np.array(scored.labels)))


def label_pool(
    pool: wenlei.Corpus, scored: wenlei.Corpus, options: argparse.Namespace
) -> tuple[dict, list[bool], float]:
    """The accuracy by the number of labels, whether each range that was shown held it, and the CPU's seconds."""
    truth, curve, covered = dict(zip(pool.texts, pool.labels, strict=True)), {}, []
    with start_workbench(options.vectors) as driver:
        driver.import_records([{"text": text} for text in pool.texts], pool.classes)
        for count in range(1, options.labels + 1):
            card = driver.get("/api/next").json()
            driver.label(card, truth[card["text"]])
            if count in WAITS:
                estimate = driver.wait_until_idle()["estimate"]
            if count in SCORED:
                model = wenlei.Classifier.from_bytes(driver.get("/api/download/model").content)
                curve[count] = compute_accuracy(model, scored)
                covered += [estimate["low"] <= curve[count] <= estimate["high"]] if estimate else []
        if options.full:
            driver.post("/api/training", on=True)
            driver.wait_until_idle()
            curve["full"] = compute_accuracy(
                wenlei.Classifier.from_bytes(driver.get("/api/download/model", model="full").content), scored
            )
        return curve, covered, driver.cpu_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vectors")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--labels", type=int, default=600)
    parser.add_argument("--validation", action="store_true", help="score on other rows of the training file")
    parser.add_argument("--full", action="store_true", help="train and score the full model at the end")
    parser.add_argument("--random-rows", action="store_true", help="instead, `wenlei train` on random rows")
    options = parser.parse_args()
    started, corpus = time.monotonic(), wenlei.read(DATA / "titles/train.tsv.xz")
    curves, ranges, cpu_seconds = [], [], 0.0
    for seed in options.seeds:
        rows = random.Random(seed).sample(range(len(corpus)), len(corpus))
        pool = corpus.take(rows[:POOL_SIZE])
        scored = (
            corpus.take(rows[POOL_SIZE:]) if options.validation else wenlei.read(DATA / "titles/test.tsv.xz")
        )
        if options.random_rows:
            curve = {
                n: compute_accuracy(wenlei.train(pool.take(range(n)), progress=False), scored)
                for n in RANDOM_ROWS
            }
        else:
            curve, covered, seconds = label_pool(pool, scored, options)
            ranges, cpu_seconds = ranges + covered, cpu_seconds + seconds
        curves.append(curve)
        print(
            f"seed {seed}:",
            *(f"{count}: {share:.1%}" for count, share in curve.items()),
            sep="  ",
            flush=True,
        )
    print(
        "mean:  ",
        *(f"{count}: {np.mean([one[count] for one in curves]):.1%}" for count in curves[0]),
        sep="  ",
    )
    if ranges:
        print(f"The range that was shown held that accuracy {sum(ranges)} times in {len(ranges)}.")
    print(f"{time.monotonic() - started:.0f} s, {cpu_seconds + time.process_time():.0f} s of CPU")


if __name__ == "__main__":
    main()
