"""Run wenlei and its peers on the corpora in a directory, and store the results as JSON.

    python benchmarks/run.py DIRECTORY [--corpora A,B] [--systems A,B] [--seeds N] [--changed A,B] [--results FILE]

A corpus is a subdirectory with `train.tsv` and `test.tsv` (`label<TAB>text`, optionally `.xz`). Each training
and each prediction runs alone in a new process. Times include reading and segmenting; training time also includes
imports and saving. `report.py` turns the results into the tables and the chart of the docs.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import changed
from peers import FastText, Labeller, TfidfSvm, read_rows

PEERS = ("fasttext", "fasttext-bigrams", "word-svm", "char-svm", "tuned-char-svm")
THREADS = len(os.sched_getaffinity(0))
MAX_PREDICTION_RUNS, MAX_PREDICTION_SECONDS = 5, 5
TIMING_METRICS = ("train_seconds", "documents_per_second")

Metrics = dict[str, float]


class Wenlei:
    """`name` is a preset, or a model with optional settings: `lstm-last:layers=2`."""

    def __init__(self, name: str, seed: int) -> None:
        self.name, self.seed = name, seed

    def train(self, data: Path, model: Path) -> None:
        import wenlei
        from wenlei.config.presets import PRESETS

        options: dict[str, Any] = {"preset" if self.name in PRESETS else "model": self.name}
        corpus = wenlei.read(data, label_separator="")  # the peers never split a label either
        wenlei.train(corpus, seed=self.seed, progress=False, **options).save(model)

    def load(self, model: Path) -> Labeller:
        import wenlei

        classifier = wenlei.load(model)
        return lambda texts: [label or "" for label in classifier.predict(texts).labels]


def create_system(name: str, seed: int) -> Any:
    if name == "fasttext":
        return FastText(THREADS, seed)
    if name == "fasttext-bigrams":
        return FastText(THREADS, seed, learning_rate=0.3, epochs=5, word_ngrams=2)
    if name in PEERS:
        return TfidfSvm(THREADS, seed, words=name == "word-svm", tune_c=name == "tuned-char-svm")
    if name == "plain-recipe":
        from plain_recipe import PlainRecipe

        return PlainRecipe(THREADS, seed)
    return Wenlei(name, seed)


def read_peak_megabytes() -> float:
    """Read from /proc, since `getrusage` would include the parent process's peak."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def read_split(corpus: Path, split: str) -> changed.Rows:
    return read_rows(next(corpus.glob(f"{split}.tsv*")))


def measure_training(name: str, seed: int, data: Path, model: Path) -> Metrics:
    start_time = time.perf_counter()
    create_system(name, seed).train(data, model)
    seconds = time.perf_counter() - start_time
    return {
        "train_seconds": seconds,
        "peak_mb": read_peak_megabytes(),
        "model_mb": model.stat().st_size / 1e6,
    }


def measure_prediction(name: str, seed: int, data: Path, model: Path) -> Metrics:
    from sklearn.metrics import accuracy_score, f1_score

    predict = create_system(name, seed).load(model)
    predict(read_rows(data)[0][:200])  # loads dictionaries and compiled code
    seconds: list[float] = []
    while len(seconds) < MAX_PREDICTION_RUNS and sum(seconds) < MAX_PREDICTION_SECONDS:
        start_time = time.perf_counter()
        texts, labels = read_rows(data)
        predicted = predict(texts)
        seconds.append(time.perf_counter() - start_time)
    return {
        "accuracy": 100 * accuracy_score(labels, predicted),
        "macro_f1": 100 * f1_score(labels, predicted, labels=sorted(set(labels)), average="macro"),
        "documents_per_second": len(labels) / statistics.median(seconds),
    }


def measure_changed(name: str, seed: int, corpus: Path, model: Path, lines_file: Path | None) -> Metrics:
    texts, labels = read_split(corpus, "train")
    other_corpora = {
        other: changed.select_shared_classes(
            read_split(corpus.with_name(other), "test"), renaming, set(labels)
        )
        for (source, other), renaming in changed.CROSS_CORPUS_PAIRS.items()
        if source == corpus.name and corpus.with_name(other).is_dir()
    }
    templates = json.loads(lines_file.read_bytes()).get(corpus.name, []) if lines_file else []
    lines = {*changed.find_recurring_lines(texts, labels), *changed.WRITTEN_LINES}
    lines |= {template.partition("{text}")[::2] for template in templates}
    predict = create_system(name, seed).load(model)
    return changed.score_changed_texts(predict, read_split(corpus, "test"), sorted(lines), other_corpora)


def run_in_new_process(function: Callable[..., Metrics], *arguments: object) -> Metrics:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def decompress_split(corpus: Path, split: str, directory: Path) -> Path:
    """Write a plain copy, so that no system is timed on decompression."""
    (texts, labels), path = read_split(corpus, split), directory / f"{split}.tsv"
    path.write_text("".join(map("{}\t{}\n".format, labels, texts)), encoding="utf-8")
    return path


def update_results(path: Path, corpus: str, system: str, metrics: Metrics) -> None:
    results = json.loads(path.read_bytes()) if path.exists() else {}
    results.setdefault(corpus, {}).setdefault(system, {}).update(metrics)
    path.write_text(json.dumps(results, indent=1, sort_keys=True) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--corpora", help="the subdirectories to use (default: all)")
    parser.add_argument(
        "--systems", default=",".join(["hybrid", *PEERS]), help="also plain-recipe, or any model or preset"
    )
    parser.add_argument("--seeds", type=int, default=1, help="report the mean over this many seeds")
    parser.add_argument("--changed", default="", metavar="A,B", help="corpora to score on changed text too")
    parser.add_argument(
        "--lines", type=Path, metavar="FILE", help='more added lines: {"corpus": ["tag {text}"]}'
    )
    parser.add_argument("--results", type=Path, metavar="FILE", help="merge the metrics into this JSON file")
    parser.add_argument(
        "--store", choices=["all", "accuracy", "timing"], default="all", help="which metrics to merge"
    )
    parser.add_argument("--keep", type=Path, metavar="DIRECTORY", help="leave the trained models here")
    options = parser.parse_args()
    corpora = sorted(path.parent for path in options.directory.glob("*/train.tsv*"))
    for corpus in (
        [options.directory / name for name in options.corpora.split(",")] if options.corpora else corpora
    ):
        with tempfile.TemporaryDirectory() as directory:
            train, test = (decompress_split(corpus, split, Path(directory)) for split in ("train", "test"))
            for name in options.systems.split(","):
                runs = []
                for seed in range(options.seeds):
                    model = (options.keep or Path(directory)) / f"{corpus.name}-{name}-{seed}"
                    runs.append(run_in_new_process(measure_training, name, seed, train, model))
                    runs[-1] |= run_in_new_process(measure_prediction, name, seed, test, model)
                    if corpus.name in options.changed.split(","):
                        runs[-1] |= run_in_new_process(
                            measure_changed, name, seed, corpus, model, options.lines
                        )
                means = {key: round(statistics.mean(run[key] for run in runs), 2) for key in runs[0]} | {
                    "seeds": len(runs)
                }
                print(corpus.name, name, json.dumps(means), flush=True)
                if options.store != "all":
                    means = {
                        key: means[key]
                        for key in means
                        if (key in TIMING_METRICS) == (options.store == "timing")
                    }
                if options.results:
                    update_results(options.results, corpus.name, name, means)


if __name__ == "__main__":
    main()
