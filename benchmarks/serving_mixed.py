"""Measure headline latency while `wenlei serve` handles large requests. Needs wrk on PATH.

python benchmarks/serving_mixed.py ARTICLES MODEL
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import orjson
from serving import read_shuffled_texts, run_load_test, run_server

SECONDS = 4

articles = read_shuffled_texts(Path(sys.argv[1]))
headlines, joined = [text[:20] for text in articles], "".join(articles)
background_requests = {
    "nothing": ("/health", None),
    "an upload of 6,400 articles": (
        "/predict-file",
        {"files": {"file": ("a.txt", "\n".join(articles).encode())}},
    ),
    "2,000,000 characters": ("/predict", {"content": orjson.dumps({"texts": [joined[:2_000_000]]})}),
    "explaining 100,000": ("/explain", {"content": orjson.dumps({"texts": [joined[:100_000]]})}),
}
print("| background load | requests/s | median, ms | 99th, ms |\n|---|---|---|---|")
with run_server("-m", "wenlei", "serve", sys.argv[2], "--port") as (port, _), ThreadPoolExecutor(1) as pool:
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False)
    for name, (route, request) in background_requests.items():
        load_test = pool.submit(run_load_test, port, "/predict", headlines, 1, 1, SECONDS)
        while request and not load_test.done():
            client.post(route, **request).raise_for_status()
        print(f"| {name} | {load_test.result()} |", flush=True)
