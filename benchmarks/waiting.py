"""Time user-facing operations against a peer that does the same job. Prints a Markdown table.

    python benchmarks/waiting.py DIR [--parts training,first-run,predicting,one-text,explaining] [--runs 3]

DIR is as for `run.py`. Command times include process start-up. The systems alternate, and each figure is a median.
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import rjieba
from peers import read_rows
from run import create_system

import wenlei

Job = Callable[[], object]

SMALL_ROW_COUNT, EXPLAINED_ARTICLES, MAX_TEXT_LENGTH = 870, 2_000, 2_000_000
PEERS = {"word SVM": "TfidfSvm({threads}, 0, words=True)", "fastText": "FastText({threads}, 0)"}
EXPLAIN_FILE = """
import sys, run, wenlei
wenlei.load(sys.argv[1]).explain(open(sys.argv[2], encoding="utf-8").read()).keywords
print(run.read_peak_megabytes())
"""


def create_python_job(*arguments: object, **environment: object) -> Callable[[], str]:
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    argv = [sys.executable, *map(str, arguments)]
    return lambda: (
        subprocess.run(
            argv, env=variables, cwd=Path(__file__).parent, check=True, capture_output=True, text=True
        ).stdout
    )


create_command_job = partial(create_python_job, "-m", "wenlei")


class Benchmark:
    def __init__(self, directory: Path, temp_directory: Path, runs: int) -> None:
        self.directory, self.temp_directory, self.runs = directory.resolve(), temp_directory, runs

    def compare(
        self, title: str, wenlei_job: Job, peer: str = "", peer_job: Job | None = None, runs: int = 0
    ) -> None:
        seconds: dict[Job, list[float]] = {job: [] for job in (wenlei_job, peer_job) if job}
        for _ in range(runs or self.runs):
            for job, times in seconds.items():
                start_time = time.perf_counter()
                job()
                times.append(time.perf_counter() - start_time)
        wenlei_seconds, *peer_seconds = map(statistics.median, seconds.values())
        peer_cells = (
            f"{peer} | {peer_seconds[0]:.3g} | {wenlei_seconds / peer_seconds[0]:.2f}"
            if peer_seconds
            else "| |"
        )
        print(f"| {title} | {wenlei_seconds:.3g} | {peer_cells} |", flush=True)

    def get_data_path(self, name: str, count: int | None = None) -> Path:
        path = self.temp_directory / f"{name}-{count}.tsv"
        if not path.exists():
            rows = list(zip(*read_rows(next((self.directory / name).glob("train.tsv*"))), strict=True))
            rows = random.Random(0).sample(rows, count) if count else rows
            path.write_text("".join(f"{label}\t{text}\n" for text, label in rows), "utf-8")
        return path

    def get_model_path(self, name: str) -> Path:
        path = self.get_data_path(name).with_suffix(".wenlei")
        if not path.exists():
            create_command_job("train", self.get_data_path(name), "-o", path)()
        return path

    def create_peer_training_job(self, peer: str, data: Path) -> Job:
        system = PEERS[peer].format(threads=len(os.sched_getaffinity(0)))
        script = f"from peers import *; import sys; {system}.train(*map(Path, sys.argv[1:]))"
        return create_python_job("-c", script, data, self.temp_directory / "peer")

    def measure_training(self) -> None:
        for name, count in (
            ("titles", SMALL_ROW_COUNT),
            ("titles", None),
            ("hotel", None),
            ("thucnews", None),
        ):
            data, title = self.get_data_path(name, count), f"`{name}`" + (f", {count} rows" if count else "")
            train = create_command_job("train", data, "-o", data.with_suffix(".wenlei"))
            self.compare(f"train {title}", train, "word SVM", self.create_peer_training_job("word SVM", data))
            if name != "thucnews" and not count:
                train = create_command_job(
                    "train", data, "-o", self.temp_directory / "ngrams", "--model", "ngrams"
                )
                for peer in PEERS:
                    self.compare(
                        f"train {title} `--model ngrams`",
                        train,
                        peer,
                        self.create_peer_training_job(peer, data),
                    )

    def measure_first_run(self) -> None:
        data, model = self.get_data_path("titles", SMALL_ROW_COUNT), self.temp_directory / "first"
        for arguments in (("train", data, "-o", model), ("predict", model, "--text", "国足客场两球取胜")):
            cache = self.temp_directory / f"cache-{arguments[0]}"
            job = create_command_job(*arguments, NUMBA_CACHE_DIR=cache)
            self.compare(f"the first `{arguments[0]}` after installing", job, runs=1)

    def measure_predicting(self) -> None:
        for name in ("thucnews", "titles"):
            texts = read_rows(next((self.directory / name).glob("test.tsv*")))[0]
            self.create_peer_training_job("fastText", self.get_data_path(name))()
            models = {"hybrid": self.get_model_path(name), "fasttext": self.temp_directory / "peer"}
            jobs = [partial(create_system(kind, 0).load(path), texts) for kind, path in models.items()]
            for job in jobs:
                job()  # loads dictionaries and compiled code
            title = f"predict {len(texts):,} of `{name}`, in Python"
            self.compare(title, jobs[0], "fastText", jobs[1], runs=3 * self.runs)

    def measure_one_text(self) -> None:
        model, texts = wenlei.load(self.get_model_path("titles")), read_rows(self.get_data_path("titles"))[0]
        # The least confident headline goes through the network.
        least_confident = texts[model.predict(texts).confidences.argmin()]
        for title, text in (("", "国足客场两球取胜"), (", through the network", least_confident)):
            job = create_command_job("predict", self.get_model_path("titles"), "--text", text)
            self.compare(
                f"`predict --text`{title}", job, "importing PyTorch", create_python_job("-c", "import torch")
            )

    def measure_explaining(self) -> None:
        model = wenlei.load(self.get_model_path("thucnews"))
        texts = read_rows(self.get_data_path("thucnews", EXPLAINED_ARTICLES * 2))[0]
        sample = texts[:EXPLAINED_ARTICLES]
        model.explain(texts[-1])
        self.compare(
            f"the keywords of {len(sample):,} articles, in Python",
            lambda: [explanation.keywords for explanation in model.explain(sample)],
            "rjieba, segmentation only",
            lambda: [len(rjieba.cut(text)) for text in sample],
        )
        (self.temp_directory / "long.txt").write_text("".join(texts)[:MAX_TEXT_LENGTH], "utf-8")
        megabytes = create_python_job(
            "-c", EXPLAIN_FILE, self.get_model_path("thucnews"), self.temp_directory / "long.txt"
        )()
        print(f"\nExplaining {MAX_TEXT_LENGTH:,} characters peaks at {float(megabytes):.0f} MB.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--parts", default="training,first-run,predicting,one-text,explaining")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    print("| job | seconds | peer | its seconds | ratio |\n|" + "---|" * 5)
    with tempfile.TemporaryDirectory() as temp_directory:
        benchmark = Benchmark(options.directory, Path(temp_directory), options.runs)
        for part in options.parts.split(","):
            getattr(benchmark, "measure_" + part.replace("-", "_"))()


if __name__ == "__main__":
    main()
