"""Measure class hierarchies, OOD detection and drift detection, for docs/performance.md.

python benchmarks/production.py ../shared/data DIR [tree] [off-topic] [drift]

Models are trained with `--model ngrams`, and cached in DIR for the next run.
"""

import random
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

import wenlei
from wenlei import Classifier, Corpus
from wenlei.model.ood import OodThreshold

CORPORA = ("titles", "sogou", "thucnews", "hotel", "events", "tnews", "csldcp")
SAMPLE_COUNT, SAMPLE_SIZE, EXCERPT_LENGTH = 20, 500, 200
DATA_DIR, MODEL_DIR = map(Path, sys.argv[1:3])


@cache
def read_split(name: str, part: str) -> Corpus:
    [path] = (DATA_DIR / name).glob(f"{part}.*")
    return wenlei.read(path, label_separator="|" if name == "events" else None)


def load_or_train(key: str, data: Callable[[], Corpus], **options: object) -> Classifier:
    path = MODEL_DIR / f"{key}.wenlei"
    if not path.exists():
        MODEL_DIR.mkdir(exist_ok=True)
        wenlei.train(data(), model="ngrams", progress=False, **options).save(path)
    return wenlei.load(path)


def load_full_model(name: str) -> Classifier:
    return load_or_train(name, lambda: read_split(name, "train"))


def filter_classes(data: Corpus, classes: Sequence[str], include: bool = True) -> Corpus:
    return data.take(row for row, labels in enumerate(data.label_lists) if (labels[0] in classes) == include)


def load_model_without_three_classes(name: str, draw: int) -> Classifier:
    left_out = random.Random(draw).sample(read_split(name, "test").classes, 3)
    return load_or_train(
        f"{name}-{draw}", lambda: filter_classes(read_split(name, "train"), left_out, include=False)
    )


def sample_corpus(data: Corpus, count: int, seed: int) -> Corpus:
    return data.take(random.Random(seed).sample(range(len(data)), count))


def rename_labels(data: Corpus, name: Callable[[str], str]) -> Corpus:
    return replace(data, label_lists=[tuple({*map(name, labels)}) for labels in data.label_lists])


def take_middle_excerpts(data: Corpus) -> Corpus:
    return replace(
        data, texts=[text[max(len(text) - EXCERPT_LENGTH, 0) // 2 :][:EXCERPT_LENGTH] for text in data.texts]
    )


def measure_hierarchy() -> None:
    def get_parent(label: str) -> str:
        return label.partition("-")[0]

    train, test = read_split("events", "train"), read_split("events", "test")
    table = [
        *{*map(get_parent, train.classes)},
        *({"label": item, "parent": get_parent(item)} for item in train.classes),
    ]
    model = load_or_train("events-tree", lambda: train, label_table=table)
    flat_parents = load_or_train("events-parents", lambda: rename_labels(train, get_parent)).evaluate(
        rename_labels(test, get_parent)
    )
    upper, lower = model.evaluate(test).levels
    print(f"parents' micro-F1 {upper.micro_f1:.2%}, flat {flat_parents.micro_f1:.2%}")
    print(
        f"children's micro-F1 {lower.micro_f1:.2%}, flat {load_full_model('events').evaluate(test).micro_f1:.2%}"
    )
    contradictions = sum(
        any(line["scores"][get_parent(name)] < line["scores"][name] for name in model.labels)
        or any(path[0] != get_parent(path[-1]) for path in line["path"])
        for min_confidence in (0, 0.9)
        for line in model.predict(test, min_confidence=min_confidence).to_dicts()
    )
    print(f"predictions that contradict the hierarchy: {contradictions}")
    print(load_full_model("events").predict("今天天气很好，我去公园散步", top_k=1)[0])


def measure_ood() -> None:
    for name in ("sogou", "titles"):
        test, rejection_rates = read_split(name, "test"), {"with OOD detection": [], "without": []}
        for draw in range(3):
            model = load_model_without_three_classes(name, draw)
            on_topic = np.isin(test.labels, model.labels)
            for results in rejection_rates.values():
                confidences = model.predict(test).confidences
                results.append(np.mean(confidences[~on_topic] < np.quantile(confidences[on_topic], 0.05)))
                calibrators = model.artifact.ensemble.stacker.calibrators
                calibrators[:] = [item for item in calibrators if not isinstance(item, OodThreshold)]
        for variant, results in rejection_rates.items():
            print(f"{name}, {variant}: {np.mean(results):.1%} rejected", np.round(results, 3))
    for name in ("titles", "sogou", "thucnews"):
        errors = (
            load_full_model(name).evaluate(data).ece
            for data in (read_split(name, "test"), take_middle_excerpts(read_split(name, "test")))
        )
        print("{}: calibration error {:.3f}, on the middle {:.3f}".format(name, *errors))


def measure_drift() -> None:
    def print_drift_results(title: str, model: Classifier, draw: Callable[[int], Corpus]) -> None:
        samples = [draw(seed) for seed in range(SAMPLE_COUNT)]
        results = [model.drift(data, listing=False) for data in samples]
        true = np.array([model.evaluate(data).accuracy for data in samples])
        line = f"{title}: {sum(item.drifted for item in results)} alarms, true {true.mean():.1%}"
        estimated = [(item, value) for item, value in zip(results, true, strict=True) if item.accuracy_range]
        line += f", {len(estimated)} estimates"
        if estimated:
            errors = np.array([item.estimated_accuracy - value for item, value in estimated])
            covered = sum(
                item.accuracy_range[0] <= value <= item.accuracy_range[1] for item, value in estimated
            )
            line += f", bias {errors.mean():+.1%}, mean error {np.abs(errors).mean():.1%}, in range {covered}"
        print(line, flush=True)

    def check_corpus(title: str, model: Classifier, data: Corpus) -> None:
        print_drift_results(title, model, lambda seed: sample_corpus(data, SAMPLE_SIZE, seed))

    def check_mixed_corpus(title: str, model: Classifier, data: Corpus) -> None:
        on_topic, off_topic_corpus = (
            filter_classes(data, model.labels),
            filter_classes(data, model.labels, include=False),
        )
        print_drift_results(
            title,
            model,
            lambda seed: sample_corpus(on_topic, SAMPLE_SIZE * 4 // 5, seed).concatenate(
                sample_corpus(off_topic_corpus, SAMPLE_SIZE // 5, seed)
            ),
        )

    for name in CORPORA:
        check_corpus(name, load_full_model(name), read_split(name, "test"))
    articles = load_full_model("thucnews")
    sogou = rename_labels(read_split("sogou", "test"), lambda label: "科技" if label == "IT" else label)
    check_corpus("sogou under thucnews, shared classes", articles, filter_classes(sogou, articles.labels))
    check_corpus("sogou under thucnews, all", articles, sogou)
    check_corpus(
        "titles under thucnews", articles, filter_classes(read_split("titles", "test"), articles.labels)
    )
    check_corpus(
        "sogou's middles", load_full_model("sogou"), take_middle_excerpts(read_split("sogou", "test"))
    )
    headlines = load_full_model("titles")
    check_corpus("sogou under titles, shared classes", headlines, filter_classes(sogou, headlines.labels))
    check_corpus("titles, one class", headlines, filter_classes(read_split("titles", "test"), ["体育"]))
    for name in ("sogou", "titles"):
        for draw in range(3):
            check_mixed_corpus(
                f"{name}, a fifth off-topic, draw {draw}",
                load_model_without_three_classes(name, draw),
                read_split(name, "test"),
            )


if __name__ == "__main__":
    for part, measure in {
        "tree": measure_hierarchy,
        "off-topic": measure_ood,
        "drift": measure_drift,
    }.items():
        if part in sys.argv[3:] or not sys.argv[3:]:
            measure()
