"""Filter gzipped JSON Lines by class with wenlei, and with a fastText script that does the same.

python benchmarks/filtering.py TRAIN TEST DIR --keep CLASS --megabytes 100 1000

DIR caches the models and the corpora, which repeat TEST's texts. Sizes are before compression. Linux only.
"""

import argparse
import gzip
import os
import random
import subprocess
import sys
import time
from itertools import cycle, islice
from pathlib import Path

import orjson
from peers import FastText, read_rows, segment

THREADS = len(os.sched_getaffinity(0))
MIN_CONFIDENCE = 0.5
BATCH_LINES = 2048


def filter_with_fasttext(model: str, corpus: str, keep: str) -> None:
    """Run an optimised baseline: orjson, batched prediction, and rjieba on every core."""
    import fasttext

    classifier = fasttext.load_model(model)
    with gzip.open(corpus) as lines:
        while records := list(map(orjson.loads, islice(lines, BATCH_LINES))):
            predictions = classifier.predict(segment([record["text"] for record in records], THREADS))
            for record, (label,), (confidence,) in zip(records, *predictions, strict=True):
                if label == f"__label__{keep}" and confidence >= MIN_CONFIDENCE:
                    record |= {"predicted_label": keep, "predicted_confidence": round(float(confidence), 4)}
                    sys.stdout.buffer.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))


def write_corpus(path: Path, test: Path, megabytes: int) -> None:
    texts, size = read_rows(test)[0], 0
    random.Random(0).shuffle(texts)
    with gzip.open(path, "wb", compresslevel=1) as file:
        for index, text in enumerate(cycle(texts)):
            record = {"id": index, "source": "news", "text": text}
            size += file.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))
            if size > megabytes * 10**6:
                return


def measure_command(name: str, command: list[object]) -> None:
    start_time = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    kept_count = sum(block.count(b"\n") for block in iter(lambda: process.stdout.read(2**20), b""))
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{name} failed")
    print(
        f"{name}: {time.perf_counter() - start_time:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} CPU s, "
        f"peak {usage.ru_maxrss / 1024:,.0f} MB, {kept_count:,} kept",
        flush=True,
    )


def prepare_inputs(arguments: argparse.Namespace) -> None:
    import wenlei

    directory = arguments.directory
    if not (directory / "model.wenlei").exists():
        wenlei.train(arguments.train).save(directory / "model.wenlei")
    if not (directory / "fasttext.bin").exists():
        FastText(THREADS, 0).train(arguments.train, directory / "fasttext.bin")
    for megabytes in arguments.megabytes:
        if not (path := directory / f"{megabytes}.jsonl.gz").exists():
            write_corpus(path, arguments.test, megabytes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("train", "test", "directory"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--keep", required=True)
    parser.add_argument("--megabytes", type=int, nargs="+", default=[100])
    parser.add_argument("--prepare", action="store_true", help="only make the models and the corpora")
    arguments = parser.parse_args()
    directory, keep = arguments.directory, arguments.keep
    if arguments.prepare:
        prepare_inputs(arguments)
        return
    # Prepare in a subprocess, since a child process inherits its parent's peak RSS.
    subprocess.run([sys.executable, *sys.argv, "--prepare"], check=True)
    for megabytes in arguments.megabytes:
        corpus = directory / f"{megabytes}.jsonl.gz"
        flags = ["-o", "-", "--keep", keep, "--min-confidence", MIN_CONFIDENCE]
        wenlei_arguments = ["-m", "wenlei", "predict", directory / "model.wenlei", corpus, *flags]
        measure_command(f"{megabytes} MB, wenlei", [sys.executable, *wenlei_arguments])
        measure_command(
            f"{megabytes} MB, fastText",
            [sys.executable, __file__, "fasttext", directory / "fasttext.bin", corpus, keep],
        )


if __name__ == "__main__":
    if sys.argv[1:2] == ["fasttext"]:
        filter_with_fasttext(*sys.argv[2:])
    else:
        main()
