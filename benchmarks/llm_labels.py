"""Measure `train --llm` and `predict --llm` with a simulated LLM on loopback.

    python benchmarks/llm_labels.py CORPUS --vectors SOURCE [--validate]

CORPUS has `train.tsv` and `test.tsv`. The training texts are the pool. The simulated LLM gives a text's true label, or
with probability --error-rate another class. --validate scores on a quarter of the training file instead.
"""

import argparse
import json
import os
import random
import statistics
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from peers import read_rows

import wenlei
from wenlei.llm.masking import prepare_texts

MIN_CONFIDENCES = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8)


def start_endpoint(labels_by_text: dict[str, str], error_rate: float) -> str:
    """Return the endpoint's URL. The model's name seeds its errors."""
    classes = sorted(set(labels_by_text.values()))

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            text = request["messages"][-1]["content"]
            label, generator = labels_by_text[text], random.Random(request["model"] + text)
            if generator.random() < error_rate:
                label = generator.choice([name for name in classes if name != label])
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"content": label}}]}).encode())

        def log_message(self, *arguments: object) -> None:
            pass

    ThreadingHTTPServer.request_queue_size = 64
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/v1"


def train_system(
    system: str, pool: list[str], classes: list[str], llm: dict, options: dict
) -> wenlei.Classifier:
    if system == "rounds":
        return wenlei.train(label_table=classes, unlabelled=pool, **llm, **options)
    sample = random.Random(options["seed"]).sample(pool, len(pool))
    corpus = wenlei.annotate(sample[: llm["max_documents"]], classes, progress=False, **llm).to_corpus()
    return wenlei.train(corpus, label_table=classes, unlabelled=sample[llm["max_documents"] :], **options)


def report_fallback(model: wenlei.Classifier, texts: list[str], labels: list[str], llm: dict) -> None:
    for min_confidence in MIN_CONFIDENCES:
        predictions = model.predict(
            texts, min_confidence=min_confidence, **llm | {"max_documents": len(texts)}
        )
        accuracy = statistics.mean(map(str.__eq__, map(str, predictions.labels), labels))
        print(
            f"  min_confidence {min_confidence}: {predictions.llm_mask.mean():.1%} sent, accuracy {accuracy:.1%}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--vectors")
    parser.add_argument("--systems", default="random,rounds")
    parser.add_argument("--requests", type=int, default=500)
    parser.add_argument("--error-rate", type=float, default=0.1)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--validate", action="store_true")
    parser.add_argument(
        "--predict", action="store_true", help="also measure predict --llm, for the first seed"
    )
    options = parser.parse_args()
    pool, pool_labels = read_rows(next(options.corpus.glob("train.tsv*")))
    texts, labels = read_rows(next(options.corpus.glob("test.tsv*")))
    labels_by_text = dict(zip(prepare_texts(pool + texts), pool_labels + labels, strict=True))
    if options.validate:
        texts, labels, pool = pool[::4], pool_labels[::4], [text for row, text in enumerate(pool) if row % 4]
    url, classes = start_endpoint(labels_by_text, options.error_rate), sorted(set(labels))
    os.environ.pop("OPENAI_API_KEY", None)
    for system in options.systems.split(","):
        accuracies, start_time = [], time.monotonic()
        for seed in range(options.seeds):
            with tempfile.TemporaryDirectory() as os.environ["WENLEI_CACHE_DIR"]:
                llm = {"llm": f"simulated-{seed}", "llm_url": url, "max_documents": options.requests}
                model = train_system(
                    system, pool, classes, llm, {"vectors": options.vectors, "seed": seed, "progress": False}
                )
                accuracies.append(100 * model.evaluate(texts, labels).accuracy)
                print(f"{system}, seed {seed}: {accuracies[-1]:.2f}", flush=True)
                if options.predict and not seed:
                    report_fallback(model, texts, labels, llm)
        seconds = (time.monotonic() - start_time) / options.seeds
        print(f"{system}: mean {statistics.mean(accuracies):.2f}, {seconds:.0f} s for each seed", flush=True)


if __name__ == "__main__":
    main()
