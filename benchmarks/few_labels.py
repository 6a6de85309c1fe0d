"""Measure accuracy, training time and throughput with few labels, for each source of extra information.

    python benchmarks/few_labels.py CORPUS --sizes 0,10,50,all --systems plain,vectors+unlabelled --vectors SOURCE

CORPUS has `train.tsv`, `test.tsv` and optionally `unlabelled.txt`. A size is the number of labels per class; 0 uses
only the class names. A system joins any of `unlabelled`, `vectors`, `teacher` and `encoder` with `+`. The
baselines are `fasttext`, `setfit` (after `pip install setfit`) and `whole-encoder`, which needs a GPU to train.

`--pools balanced,skewed,unknown` instead compares a model with and without each kind of pool from the training file.
In a skewed pool, 73% of the texts have one class. An unknown pool has three classes that the labels lack.
"""

import argparse
import lzma
import random
import statistics
import tempfile
import time
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
from peers import FastText, Labeller, SetFit, read_rows, train_whole_encoder

import wenlei
from wenlei.utils.threads import count_usable_cores

SKEWED_SHARE, UNKNOWN_CLASSES, HIGH_CONFIDENCE = 0.73, 3, 0.8
Rows = tuple[list[str], list[str]]  # texts and labels


def sample_per_class(
    texts: list[str], labels: list[str], size: str, seed: int
) -> tuple[list[str], list[str]]:
    counts: Counter[str] = Counter()
    rows = []
    for row in random.Random(seed).sample(range(len(texts)), len(texts)):
        counts[labels[row]] += 1
        if size == "all" or counts[labels[row]] <= int(size):
            rows.append(row)
    return [texts[row] for row in rows], [labels[row] for row in rows]


def train_system(
    system: str, texts: list[str], labels: list[str], seed: int, options: argparse.Namespace
) -> tuple[Labeller, float]:
    """Return the predict function, and the model's size in MB (0 for a baseline)."""
    if system == "whole-encoder":
        return train_whole_encoder(options.encoder, texts, labels), 0
    if system in ("fasttext", "setfit"):
        peer = FastText(count_usable_cores(), seed) if system == "fasttext" else SetFit(seed)
        with tempfile.TemporaryDirectory() as directory:
            data, model_path = Path(directory) / "train.tsv", Path(directory) / "model"
            data.write_text("".join(map("{}\t{}\n".format, labels, texts)), "utf-8")
            peer.train(data, model_path)
            return peer.load(model_path), 0
    sources = {
        "unlabelled": options.pool,
        "vectors": options.vectors,
        "teacher": options.encoder,
        "encoder": options.encoder,
    }
    extra_inputs = {name: sources[name] for name in system.split("+") if name != "plain"}
    data = (texts, labels) if texts else None
    model = wenlei.train(
        data, label_table=options.classes, seed=seed, run_dir=options.run_dir, progress=False, **extra_inputs
    )
    return (lambda texts: model.predict(texts).labels), len(model.to_bytes()) / 1e6


def draw_labels_and_pool(kind: str, train: Rows, size: str, pool_size: int, seed: int) -> tuple[Rows, Rows]:
    """Return the same labelled rows as `--same-source`, less any unknown classes, and a pool of this `kind`."""
    rows, rng = list(zip(*sample_per_class(*train, "all", 0), strict=True)), random.Random(seed)
    classes, pool = sorted(set(train[1])), rows[:pool_size]
    labelled = list(zip(*sample_per_class(*zip(*rows[pool_size:], strict=True), size, seed), strict=True))
    if kind == "unknown":
        unknown_classes = rng.sample(classes, UNKNOWN_CLASSES)
        labelled = [row for row in labelled if row[1] not in unknown_classes]
    if kind == "skewed":
        largest, labelled_rows = rng.choice(classes), set(labelled)
        majority = [row for row in rows if row[1] == largest and row not in labelled_rows]
        minority_size = round(len(majority) * (1 - SKEWED_SHARE) / SKEWED_SHARE)
        pool = majority + [row for row in pool if row[1] != largest][:minority_size]
    return tuple(map(list, zip(*labelled, strict=True))), tuple(map(list, zip(*pool, strict=True)))


def score_rows(model: wenlei.Classifier, rows: Rows) -> list[float]:
    """Return the accuracy and mean confidence on known classes, and the confident fraction of unknown ones."""
    predictions, is_known = model.predict(rows[0]), np.isin(rows[1], model.labels)
    is_correct, confidences = np.array(predictions.labels) == np.array(rows[1]), predictions.confidences
    confident_fraction = np.nan if is_known.all() else (confidences[~is_known] > HIGH_CONFIDENCE).mean()
    return [is_correct[is_known].mean(), confidences[is_known].mean(), confident_fraction]


def compare_pools(train: Rows, test: Rows, options: argparse.Namespace) -> None:
    metrics = ("accuracy", "confidence", f"unknown over {HIGH_CONFIDENCE}")
    columns = [f"{split} {metric}" for split in ("test", "pool") for metric in metrics]
    print("| pool | labels per class | system | " + " | ".join(columns) + " |\n|" + "---|" * 9)
    for kind, size, system in product(
        *(each.split(",") for each in (options.pools, options.sizes, options.systems))
    ):
        runs = []
        for seed in range(options.draws):
            labelled, pool = draw_labels_and_pool(kind, train, size, options.unlabelled, seed)
            sources = {"unlabelled": pool[0], "vectors": options.vectors}
            extra_inputs = {name: sources[name] for name in system.split("+") if name != "plain"}
            model = wenlei.train(labelled, seed=seed, progress=False, **extra_inputs)
            runs.append(score_rows(model, test) + score_rows(model, pool))
        cells = ("" if np.isnan(value) else f"{100 * value:.1f}" for value in np.mean(runs, axis=0))
        print(f"| {kind} | {size} | {system} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--sizes", default="10,50")
    parser.add_argument("--systems", default="plain,unlabelled")
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--vectors", default="spacy/zh_core_web_md")
    parser.add_argument("--encoder", default="google-bert/bert-base-chinese")
    parser.add_argument(
        "--unlabelled", type=int, default=5_000, metavar="N", help="how many unlabelled texts to use"
    )
    parser.add_argument(
        "--same-source", action="store_true", help="sample them from the training file instead"
    )
    parser.add_argument("--pools", help="any of balanced, skewed and unknown, joined with commas")
    parser.add_argument("--tested", type=int, metavar="N", help="test on a sample of this many")
    parser.add_argument("--run-dir", help="cache encoder features here, to reuse them across draws")
    options = parser.parse_args()
    train, test = (read_rows(next(options.corpus.glob(f"{split}.tsv*"))) for split in ("train", "test"))
    test_texts, test_labels = (column[: options.tested] for column in sample_per_class(*test, "all", 0))
    if options.pools:
        compare_pools(train, (test_texts, test_labels), options)
        return
    options.classes, options.pool = sorted(set(train[1])), []
    for path in options.corpus.glob("unlabelled.txt*"):
        with (lzma.open if path.suffix == ".xz" else open)(path, "rt", encoding="utf-8") as file:
            lines = file.read().splitlines()
        options.pool = random.Random(0).sample(lines, min(options.unlabelled, len(lines)))
    if options.same_source:
        texts, labels = sample_per_class(*train, "all", 0)
        options.pool, train = (
            texts[: options.unlabelled],
            (texts[options.unlabelled :], labels[options.unlabelled :]),
        )

    print(
        "| labels per class | system | accuracy | each draw | training, s | documents/s | MB |\n|"
        + "---|" * 7
    )
    for size in options.sizes.split(","):
        for system in options.systems.split(","):
            runs = []
            for seed in range(options.draws):
                start_time = time.perf_counter()
                predict, megabytes = train_system(
                    system, *sample_per_class(*train, size, seed), seed, options
                )
                seconds = time.perf_counter() - start_time
                predict(test_texts[:50])
                start_time = time.perf_counter()
                predicted = predict(test_texts)
                speed = len(predicted) / (time.perf_counter() - start_time)
                runs.append(
                    (
                        100 * statistics.mean(map(str.__eq__, test_labels, map(str, predicted))),
                        seconds,
                        speed,
                        megabytes,
                    )
                )
            accuracy, seconds, speed, megabytes = map(statistics.mean, zip(*runs, strict=True))
            accuracies = ", ".join(f"{run[0]:.1f}" for run in runs)
            print(
                f"| {size} | {system} | {accuracy:.2f} | {accuracies} | "
                f"{seconds:.1f} | {speed:,.0f} | {megabytes:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
