"""Load `wenlei serve` while swapping its model, and check every response. Then overflow its queue.

    python benchmarks/serving_soak.py CORPUS MODEL OTHER_MODEL [--seconds 300]

CORPUS is a directory with `test.tsv`. The two models must disagree.
"""

import argparse
import http.client
import itertools
import random
import shutil
import statistics
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import orjson
import psutil
from serving import read_shuffled_texts, run_server

import wenlei

CLIENTS, FLOODING_CLIENTS, FLOOD_SECONDS = 32, 400, 10
SWAP_SECONDS = 3
BATCH_SIZES = (1, 1, 1, 1, 4, 64)
Expected = dict[str, list[tuple[str | None, float]]]


def run_client(
    port: int, texts: list[str], expected: Expected, deadline: float, sizes: tuple[int, ...], seed: int
) -> Counter[str]:
    connection, rng, outcomes = http.client.HTTPConnection("127.0.0.1", port), random.Random(seed), Counter()
    while time.monotonic() < deadline:
        rows = rng.sample(range(len(texts)), rng.choice(sizes))
        try:
            connection.request("POST", "/predict", orjson.dumps({"texts": [texts[row] for row in rows]}))
            response = connection.getresponse()
            body = orjson.loads(response.read())
        except (OSError, http.client.HTTPException) as error:
            outcomes[type(error).__name__] += 1
            connection.close()
            continue
        if response.status != 200:
            outcomes[f"status {response.status}"] += 1
            continue
        pairs = zip(body["results"], (expected[body["model"]][row] for row in rows), strict=True)
        is_correct = all(
            actual["label"] == label and abs(actual["confidence"] - confidence) < 1e-5
            for actual, (label, confidence) in pairs
        )
        outcomes[f"correct, from {body['model'][:8]}" if is_correct else "wrong"] += 1
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("models", type=Path, nargs=2)
    parser.add_argument("--seconds", type=int, default=300)
    options = parser.parse_args()
    texts, expected = read_shuffled_texts(options.corpus), {}
    for model in map(wenlei.load, options.models):
        predictions = model.predict(texts)
        expected[model.id] = list(zip(predictions.labels, predictions.confidences.tolist(), strict=True))
    first, second = expected.values()
    disagreement_count = sum(
        first_row[0] != second_row[0] for first_row, second_row in zip(first, second, strict=True)
    )
    print(f"The models disagree on {disagreement_count / len(texts):.0%} of the texts.")

    with tempfile.TemporaryDirectory() as directory, ThreadPoolExecutor(FLOODING_CLIENTS) as pool:
        served = shutil.copy(options.models[1], Path(directory, "served.wenlei"))
        with run_server("-m", "wenlei", "serve", served, "--port") as (port, server):
            deadline, memory = time.monotonic() + options.seconds, []
            clients = [
                pool.submit(run_client, port, texts, expected, deadline, BATCH_SIZES, seed)
                for seed in range(CLIENTS)
            ]
            for model in itertools.takewhile(
                lambda _: time.monotonic() < deadline, itertools.cycle(options.models)
            ):
                shutil.copy(model, Path(directory, "next")).replace(served)
                time.sleep(SWAP_SECONDS)
                memory.append(psutil.Process(server.pid).memory_info().rss / 2**20)
            soak = sum((future.result() for future in clients), Counter())
            deadline = time.monotonic() + FLOOD_SECONDS
            flood = sum(
                pool.map(
                    lambda seed: run_client(port, texts, expected, deadline, (64,), seed),
                    range(FLOODING_CLIENTS),
                ),
                Counter(),
            )
    tenth = max(len(memory) // 10, 2)
    early, late = statistics.mean(memory[:tenth]), statistics.mean(memory[-tenth:])
    print(f"{len(memory)} swaps, {CLIENTS} clients: {dict(soak)}")
    print(f"Memory in the first and last tenth: {early:.0f} and {late:.0f} MB ({late / early - 1:+.1%})")
    print(f"{FLOODING_CLIENTS} clients: {dict(flood)}")
    failures = [kind for kind in [*soak, *(flood.keys() - {"status 503"})] if not kind.startswith("correct")]
    sys.exit(bool(failures) or late > 1.1 * early)


if __name__ == "__main__":
    main()
