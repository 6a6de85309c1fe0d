"""Measure cluster purity, speed, and the detection of new topics, for docs/performance.md.

python benchmarks/clusters.py ../shared/data DIR --vectors SOURCE [--parts purity speed new-topics] [--validation]

DIR caches the models. With --validation, only the training files are read: use that to choose settings. Linux only.
"""

import argparse
import lzma
import os
import random
import subprocess
import sys
import time
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np

import wenlei
from wenlei import Classifier, Corpus

PURITY_SAMPLES = {"titles": 5_000, "sogou": 3_000, "tnews": 2_010, "thucnews": 3_000}
FEED_SIZE, NEW_TOPIC_SIZE = 2_000, 100
VALIDATION_SHARE = 0.25
HEADLINE_COUNT = 100_000

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("data", type=Path)
parser.add_argument("directory", type=Path)
parser.add_argument("--vectors", required=True)
parser.add_argument("--parts", nargs="+", default=["purity", "speed", "new-topics"])
parser.add_argument("--validation", action="store_true")
parser.add_argument("--model", default="ngrams", help="the kind of model that new topics are measured with")
parser.add_argument("--seeds", type=int, default=3)
ARGUMENTS = parser.parse_args()
SEEDS = range(ARGUMENTS.seeds)


@cache
def read_split(name: str, split: str) -> Corpus:
    return wenlei.read(ARGUMENTS.data / name / f"{split}.tsv.xz")


def sample_corpus(corpus: Corpus, count: int, seed: int) -> Corpus:
    return corpus.take(random.Random(seed).sample(range(len(corpus)), min(count, len(corpus))))


def filter_class(corpus: Corpus, label: str, include: bool) -> Corpus:
    return corpus.take(
        row for row, labels in enumerate(corpus.label_lists) if (labels[0] == label) == include
    )


def compute_purity(assignments: list[int | None], labels: list[str]) -> float:
    """Return the percentage of documents in their cluster's majority class. An unassigned one is an error."""
    counts = Counter(pair for pair in zip(assignments, labels, strict=True) if pair[0] is not None)
    majorities = {cluster: count for (cluster, _label), count in reversed(counts.most_common())}
    return 100 * sum(majorities.values()) / len(labels)


def run_kmeans_baseline(texts: list[str], count: int, seed: int) -> list[int]:
    import rjieba
    from sklearn.cluster import KMeans
    from sklearn.feature_extraction.text import TfidfVectorizer

    matrix = TfidfVectorizer(analyzer=rjieba.cut, min_df=2, sublinear_tf=True).fit_transform(texts)
    return KMeans(count, random_state=seed).fit_predict(matrix).tolist()


def measure_purity() -> None:
    for name, size in PURITY_SAMPLES.items():
        purities, automatic_counts = {}, []
        for seed in SEEDS:
            corpus = sample_corpus(read_split(name, "train" if ARGUMENTS.validation else "test"), size, seed)
            count = 2 * len(corpus.classes)
            results = {"k-means": run_kmeans_baseline(corpus.texts, count, seed)}
            variants = {"wenlei": {"clusters": count}, "automatic": {}}
            if np.median(list(map(len, corpus.texts))) < 300:
                variants["vectors"] = {"clusters": count, "vectors": ARGUMENTS.vectors}
            for variant, options in variants.items():
                results[variant] = wenlei.cluster(corpus, seed=seed, progress=False, **options).assignments
            automatic_counts.append(len(set(results["automatic"]) - {None}))
            for variant, assignments in results.items():
                purities.setdefault(variant, []).append(compute_purity(assignments, corpus.labels))
        cells = (f"{key} {np.mean(values):.1f} {np.round(values, 1)}" for key, values in purities.items())
        print(f"{name}: {', '.join(cells)}; automatic counts {automatic_counts}", flush=True)


def measure_speed() -> None:
    texts = [text for split in ("train", "test") for text in read_split("titles", split).texts]
    for name in ("titles", "tnews"):
        texts += (
            lzma.decompress((ARGUMENTS.data / name / "unlabelled.txt.xz").read_bytes()).decode().splitlines()
        )
    distinct_count, generator = len(texts), random.Random(0)
    while (
        len(texts) < HEADLINE_COUNT
    ):  # Repeated headlines would be skipped as duplicates, so splice new ones.
        first, second = generator.sample(texts[:distinct_count], 2)
        texts.append(first[: len(first) // 2] + second[len(second) // 2 :])
    path = ARGUMENTS.directory / "headlines.txt"
    path.write_text("\n".join(texts[:HEADLINE_COUNT]), "utf-8")
    for flags in ([], ["--vectors", ARGUMENTS.vectors]):
        start_time = time.monotonic()
        process = subprocess.Popen(
            [sys.executable, "-m", "wenlei", "cluster", path, *flags], stdout=subprocess.DEVNULL
        )
        _pid, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        print(
            f"{HEADLINE_COUNT:,} headlines ({distinct_count:,} real) {flags}: {time.monotonic() - start_time:.1f} s, "
            f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss / 1024:.0f} MB",
            flush=True,
        )


def split_corpus(name: str) -> tuple[Corpus, Corpus]:
    """Return the training data, and the source of the feeds."""
    training = read_split(name, "train")
    if not ARGUMENTS.validation:
        return training, read_split(name, "test")
    shuffled, size = sample_corpus(training, len(training), 0), int(VALIDATION_SHARE * len(training))
    return shuffled.take(range(size, len(training))), shuffled.take(range(size))


def load_model_without_class(training: Corpus, label: str) -> Classifier:
    path = ARGUMENTS.directory / f"{ARGUMENTS.model}-{len(training)}-{label}.wenlei"
    if not path.exists():
        wenlei.train(filter_class(training, label, False), model=ARGUMENTS.model, progress=False).save(path)
    return wenlei.load(path)


def measure_new_topics() -> None:
    training, source = split_corpus("titles")
    totals: Counter[str] = Counter()
    for label in training.classes:
        model, cells = load_model_without_class(training, label), []
        for seed in SEEDS:
            clean = sample_corpus(filter_class(source, label, False), FEED_SIZE, seed)
            new_texts = sample_corpus(filter_class(source, label, True), NEW_TOPIC_SIZE, seed).texts
            mixed = new_texts + clean.texts[NEW_TOPIC_SIZE:]
            groups = wenlei.cluster(mixed, model=model, progress=False).clusters
            counts = [(sum(row < NEW_TOPIC_SIZE for row in group.rows), group.size) for group in groups]
            cells.append(" ".join(f"{hits}/{size}" for hits, size in counts) or "-")
            totals["found by cluster"] += any(2 * hits > size for hits, size in counts)
            totals["found by drift"] += any(
                2 * len(set(topic.examples) & set(new_texts)) > len(topic.examples)
                for topic in model.drift(mixed, listing=False).new_topics
            )
            totals["false in cluster"] += len(wenlei.cluster(clean, model=model, progress=False).clusters)
            totals["false in drift"] += len(model.drift(clean, listing=False).new_topics)
        print(f"{label}: {', '.join(cells)}", flush=True)
    print(f"In {len(SEEDS) * len(training.classes)} mixed feeds, and as many clean ones: {dict(totals)}")


if __name__ == "__main__":
    ARGUMENTS.directory.mkdir(exist_ok=True)
    parts = {"purity": measure_purity, "speed": measure_speed, "new-topics": measure_new_topics}
    for part in ARGUMENTS.parts:
        parts[part]()
