"""The workbench's speed and memory while it retrains.

python benchmarks/workbench_speed.py [--documents 100000] [--characters N] [--vectors SOURCE]
"""

import argparse
import random
import threading
import time
from contextlib import suppress

import numpy as np
import psutil
from workbench_driver import DATA, Driver, start_workbench

import wenlei

LABELLED, KEYSTROKES, SINGLE_LABELS = 300, 150, 5
WORDS = ("中国", "手机 发布", "nba", "的", "没有这样的词")


def build_pool(documents: int, characters: int) -> tuple[list[dict], dict[str, str]]:
    """`titles` is too small, so each text joins headlines of one class, or for a headline the halves of two."""
    corpus, draw, by_class, truth = wenlei.read(DATA / "titles/train.tsv.xz"), random.Random(0), {}, {}
    for text, name in zip(corpus.texts, corpus.labels, strict=True):
        by_class.setdefault(name, []).append(text)
    while len(truth) < documents:
        name = draw.choice(list(by_class))
        first, *others = draw.choices(by_class[name], k=max(characters // 20, 2))
        truth["。".join([first, *others]) if characters > 20 else first[:10] + others[0][10:]] = name
    return [
        {"text": text, "label": truth[text] if index < LABELLED else None} for index, text in enumerate(truth)
    ], truth


def watch_memory(process: psutil.Process, peak: list[int]) -> None:
    while process.is_running():
        with suppress(psutil.Error):
            peak[0] = max(peak[0], sum(item.memory_info().rss for item in [process, *process.children()]))
        time.sleep(0.1)


def measure_call(action, *arguments, **keywords) -> tuple[float, object]:
    started = time.perf_counter()
    result = action(*arguments, **keywords)
    return time.perf_counter() - started, result


def measure(driver: Driver, truth: dict[str, str]) -> None:
    times, busy = {"save a label": [], "next document": [], "search": []}, 0
    for turn in range(KEYSTROKES):
        seconds, response = measure_call(driver.get, "/api/next")
        times["next document"].append(seconds)
        card = response.json()
        times["save a label"].append(measure_call(driver.label, card, truth[card["text"]])[0])
        if turn % 3 == 0:
            times["search"].append(
                measure_call(driver.get, "/screens/list", words=WORDS[turn % len(WORDS)])[0]
            )
        time.sleep(0.05)
        busy += driver.get("/api/state").json()["learning"]
    for name, seconds in times.items():
        median, high = np.percentile(seconds, [50, 95]) * 1000
        print(f"{name}: median {median:.0f} ms, 95th percentile {high:.0f} ms")
    print(f"The model was retraining after {busy} of {KEYSTROKES} keystrokes.")
    driver.wait_until_idle()
    lags = []
    for _ in range(SINGLE_LABELS):
        card = driver.get("/api/next").json()
        driver.label(card, truth[card["text"]])
        lags.append(measure_call(driver.wait_until_idle)[0])
    print(f"from a label to new suggestions: median {np.median(lags):.1f} s, longest {max(lags):.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=100_000)
    parser.add_argument("--characters", type=int, default=20)
    parser.add_argument("--vectors")
    options = parser.parse_args()
    records, truth = build_pool(options.documents, options.characters)
    started, peak = time.monotonic(), [0]
    with start_workbench(options.vectors) as driver:
        threading.Thread(target=watch_memory, args=(driver.process, peak), daemon=True).start()
        seconds = measure_call(driver.import_records, records, sorted(set(truth.values())))[0]
        print(f"from the upload to the first model: {seconds:.1f} s")
        measure(driver, truth)
        print(f"peak memory: {peak[0] / 2**20:,.0f} MB")
        print(f"{time.monotonic() - started:.0f} s, {driver.cpu_seconds:.0f} s of CPU")


if __name__ == "__main__":
    main()
