"""Load-test `wenlei serve` against fastText in FastAPI, on loopback. Prints a Markdown table. Needs wrk on PATH.

    python benchmarks/serving.py HEADLINES ARTICLES --models DIR [--seconds 3]

HEADLINES and ARTICLES are directorys with `train.tsv` and `test.tsv`. Models are trained into DIR
unless they are already there. The peer's figures are those of the faster of its two routes.
"""

import argparse
import itertools
import json
import os
import random
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from peers import FastText, read_rows

MAX_TEXTS = 6400
# Posts the lines of a file in turn.
WRK_SCRIPT = """
local requests, sent = {}, 0
function init(args)
  for body in io.lines(args[1]) do
    table.insert(requests, wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body))
  end
end
function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end
function done(run, latency)
  local e = run.errors
  print(run.requests / run.duration * 1e6, latency:percentile(50) / 1e3, latency:percentile(99) / 1e3,
        e.connect + e.read + e.write + e.status + e.timeout)
end
"""


class LoadResult(NamedTuple):
    rate: float
    median: float
    p99: float

    def __str__(self) -> str:
        return f"{self.rate:,.0f} | {self.median:.2f} | {self.p99:.2f}"


@contextmanager
def run_server(*arguments: object) -> Iterator[tuple[int, subprocess.Popen]]:
    """Run Python with `arguments` followed by a free port number, until the block ends."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([sys.executable, *map(str, arguments), str(port)]) as process:
        try:
            while not _is_open(port):
                if process.poll() is not None:
                    sys.exit("The server did not start.")
                time.sleep(0.1)
            yield port, process
        finally:
            process.terminate()


def _is_open(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def read_shuffled_texts(corpus: Path) -> list[str]:
    texts = read_rows(next(corpus.glob("test.tsv*")))[0]
    return random.Random(0).sample(texts, min(len(texts), MAX_TEXTS))


def ensure_models(corpus: Path, directory: Path) -> tuple[Path, Path]:
    wenlei_model, peer_model = directory / f"{corpus.name}.wenlei", directory / f"{corpus.name}.fasttext"
    data = next(corpus.glob("train.tsv*"))
    directory.mkdir(exist_ok=True)
    if not wenlei_model.exists():
        subprocess.run(
            [sys.executable, "-m", "wenlei", "train", data, "-o", wenlei_model], check=True, stdout=sys.stderr
        )
    if not peer_model.exists():
        FastText(len(os.sched_getaffinity(0)), seed=0).train(data, peer_model)
    return wenlei_model, peer_model


def run_load_test(
    port: int, route: str, texts: list[str], batch_size: int, clients: int, seconds: int
) -> LoadResult:
    with tempfile.TemporaryDirectory() as directory:
        script, bodies = Path(directory, "post.lua"), Path(directory, "bodies.jsonl")
        script.write_text(WRK_SCRIPT)
        requests = (
            {"texts": texts[start : start + batch_size]}
            for start in range(0, len(texts) - batch_size + 1, batch_size)
        )
        bodies.write_text(
            "".join(json.dumps(request, ensure_ascii=False) + "\n" for request in requests), "utf-8"
        )
        flags = ["-t1", f"-c{clients}", f"-d{seconds}s", "--timeout", "30s", "-s", script]
        command = ["wrk", *flags, f"http://127.0.0.1:{port}{route}", bodies]
        output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    *values, errors = map(float, output.splitlines()[-1].split())
    if errors:
        sys.exit(f"{errors:.0f} requests to {route} failed.")
    time.sleep(0.1 + values[2] / 1000)  # The server is still answering the last requests.
    return LoadResult(*values)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpora", type=Path, nargs="+")
    parser.add_argument("--models", type=Path, required=True)
    parser.add_argument("--seconds", type=int, default=3, help="for each load on each route")
    options = parser.parse_args()
    columns = "requests/s | median, ms | 99th, ms"
    print(f"| corpus | texts | clients | wenlei {columns} | peer {columns} | ratio |\n|" + "---|" * 10)
    for corpus in options.corpora:
        model, peer_model = ensure_models(corpus, options.models)
        texts = read_shuffled_texts(corpus)
        with (
            run_server("-m", "wenlei", "serve", model, "--port") as (port, _),
            run_server(Path(__file__).with_name("serving_peer.py"), peer_model) as (peer_port, _),
        ):
            routes = [(port, "/predict"), (peer_port, "/on-the-loop"), (peer_port, "/on-threads")]
            for route in routes[:2]:
                run_load_test(*route, texts, 64, 1, 1)  # warms the caches
            for batch_size, clients in itertools.product((1, 64), (1, 32)):
                result, *peer_results = (
                    run_load_test(*route, texts, batch_size, clients, options.seconds) for route in routes
                )
                peer = max(peer_results)
                cells = (corpus.name, batch_size, clients, result, peer, f"{result.rate / peer.rate:.2f}")
                print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
