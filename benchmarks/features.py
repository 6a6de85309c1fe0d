"""Time each feature through each interface, on a small and a large sample of a corpus.

    python benchmarks/features.py TRAIN.tsv [--sizes 100,10000] [--vectors SOURCE] [--encoder NAME]

`serving.py` covers HTTP, and the workbench has scripts of its own. Command-line times are those of the whole process.
"""

import argparse
import csv
import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import rjieba

import wenlei
from wenlei.sklearn import TextClassifier

Features = dict[str, Callable[[], object]]


def create_command_job(*arguments: object) -> Callable[[], object]:
    argv = [sys.executable, "-m", "wenlei", *map(str, arguments)]

    def run_command() -> None:
        process = subprocess.run(argv, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, encoding="utf-8")
        if process.returncode not in (0, 1) or "Traceback" in process.stderr:  # 1 means that a check failed
            raise RuntimeError(process.stderr)

    return run_command


def write_inputs(corpus: wenlei.Corpus, directory: Path) -> None:
    rows = list(zip(corpus.labels, corpus.texts, strict=True))
    (directory / "in.tsv").write_text("".join(f"{label}\t{text}\n" for label, text in rows), "utf-8")
    (directory / "in.txt").write_text("".join(f"__label__{label} {text}\n" for label, text in rows), "utf-8")
    lines = (json.dumps({"label": label, "text": text}, ensure_ascii=False) + "\n" for label, text in rows)
    (directory / "in.jsonl").write_text("".join(lines), "utf-8")
    with (directory / "in.csv").open("w", encoding="gb18030", newline="") as file:
        csv.writer(file).writerows([("label", "text"), *rows])


def create_features(
    corpus: wenlei.Corpus, directory: Path, vectors: str | None, encoder: str | None
) -> Features:
    """Return the jobs in execution order: later ones read the files that earlier ones write."""
    write_inputs(corpus, directory)
    data, model_path, texts = directory / "in.tsv", directory / "model.wenlei", corpus.texts
    model = wenlei.train(corpus, progress=False)
    model.explain(texts[0])
    long_text = "".join(texts * (1 + 10**6 // sum(map(len, texts))))[: 10**6]
    label_lists = [
        [label, "odd"] if len(text) % 2 else [label] for text, label in zip(texts, corpus.labels, strict=True)
    ]
    small_corpus, classes = corpus.take(range(50)), corpus.classes
    table = [
        {"label": name, "parent": f"组{index % 2}", "always": f"{name}专栏"}
        for index, name in enumerate(classes)
    ] + [{"label": "组0"}, {"label": "组1"}]
    rule_model = wenlei.train(corpus, model="ngrams", label_table=table, progress=False)
    rule_model.save(other_path := directory / "other.wenlei")
    pretrained_features: Features = {}
    for name, source in (("vectors", vectors), ("encoder", encoder)):
        if source:
            path = directory / f"{name}.wenlei"
            pretrained_features[f"command: train --{name}"] = create_command_job(
                "train", data, "-o", path, f"--{name}", source
            )
            pretrained_features[f"command: predict, with {name}"] = create_command_job(
                "predict", path, data, "--json"
            )
    return {
        "command: train": create_command_job("train", data, "-o", model_path),
        "command: train --model ngrams": create_command_job(
            "train", data, "-o", directory / "ngrams.wenlei", "--model", "ngrams"
        ),
        **pretrained_features,
        "Python: self-train 50 labels": partial(
            wenlei.train, small_corpus, unlabelled=texts[50:], progress=False
        ),
        "Python: predict with rules and parents": lambda: rule_model.predict(texts).paths,
        "command: drift": create_command_job("drift", model_path, data),
        "command: compare --fail-if-worse": create_command_job(
            "compare", "--test", data, "--models", f"{model_path},{other_path}", "--fail-if-worse"
        ),
        "command: predict -o - --keep": create_command_job(
            "predict", model_path, directory / "in.jsonl", "-o", "-", "--keep", classes[0]
        ),
        "command: predict --text": create_command_job("predict", model_path, "--text", texts[0]),
        "(python -c 'import torch')": partial(subprocess.run, [sys.executable, "-c", "import torch"]),
        "command: predict --json": create_command_job("predict", model_path, data, "--json"),
        **{
            f"command: predict -o .{extension}": create_command_job(
                "predict", model_path, data, "-o", directory / f"out.{extension}"
            )
            for extension in ("csv", "jsonl", "xlsx")
        },
        "command: predict, workbook round trip": create_command_job(
            "predict", model_path, directory / "out.xlsx", "-o", directory / "back.xlsx"
        ),
        "command: evaluate": create_command_job("evaluate", model_path, data),
        "command: evaluate --report": create_command_job(
            "evaluate", model_path, data, "--report", directory / "report.html"
        ),
        "command: explain --json": create_command_job("explain", model_path, data, "--json"),
        "command: inspect": create_command_job("inspect", data),
        "command: inspect --suspects": create_command_job(
            "inspect", data, "--suspects", 20, "-o", directory / "suspects.csv"
        ),
        "command: vectors train": create_command_job("vectors", "train", data, "-o", directory / "words.vec"),
        "command: compare, two baselines": create_command_job(
            "compare", data, "--models", "tfidf-svm,tfidf-nb"
        ),
        **{
            f"Python: read {name}": partial(wenlei.read, directory / name)
            for name in ("in.tsv", "in.csv", "in.jsonl", "in.txt", "out.xlsx")
        },
        "Python: predict": lambda: model.predict(texts).labels,
        "Python: predict, one text per call": lambda: [model.predict(text)[0].label for text in texts],
        "Python: explain": lambda: [explanation.keywords for explanation in model.explain(texts)],
        "(rjieba, segmentation only)": lambda: [len(rjieba.cut(text)) for text in texts],
        "Python: predict a million characters": lambda: model.predict(long_text).labels,
        "Python: explain a million characters": lambda: model.explain(long_text).keywords,
        "Python: train, multi-label": partial(wenlei.train, texts, label_lists, progress=False),
        "estimator: fit and predict": lambda: TextClassifier().fit(texts, corpus.labels).predict(texts),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--sizes", default="100,10000")
    parser.add_argument("--vectors")
    parser.add_argument("--encoder")
    options = parser.parse_args()
    corpus, sizes = wenlei.read(options.data), list(map(int, options.sizes.split(",")))
    seconds: dict[str, list[str]] = {}
    for size in sizes:
        with tempfile.TemporaryDirectory() as directory:
            sample = corpus.take(random.Random(size).sample(range(len(corpus)), size))
            for name, feature in create_features(
                sample, Path(directory), options.vectors, options.encoder
            ).items():
                start_time = time.perf_counter()
                feature()
                seconds.setdefault(name, []).append(f"{time.perf_counter() - start_time:.2f}")
    print(
        "| seconds |", " | ".join(f"{size:,} documents" for size in sizes), "|\n|" + "---|" * (len(sizes) + 1)
    )
    for name, row in seconds.items():
        print(f"| {name} |", " | ".join(row), "|")


if __name__ == "__main__":
    main()
