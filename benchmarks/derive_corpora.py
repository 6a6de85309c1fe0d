"""Derive harder corpora from the usual ones, for `run.py`: few-shot, imbalanced, many-class and large.

python benchmarks/derive_corpora.py DIR OUTPUT [--large]
"""

import argparse
import random
from collections import Counter, defaultdict
from pathlib import Path

import wenlei

Rows = list[tuple[str, str]]
LARGE_ROW_COUNT = 400_000


def read_split(corpus: Path, split: str) -> Rows:
    data = wenlei.read(next(corpus.glob(f"{split}.*")), label_separator="")
    return [(label, " ".join(text.split())) for label, text in zip(data.labels, data.texts, strict=True)]


def group_by_class(rows: Rows) -> list[Rows]:
    classes = defaultdict(list)
    for row in random.Random(0).sample(rows, len(rows)):
        classes[row[0]].append(row)
    return [classes[label] for label in sorted(classes)]


def write_corpus(directory: Path, train: Rows, test: Rows) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for split, rows in (("train", train), ("test", test)):
        with (directory / f"{split}.tsv").open("w", encoding="utf-8") as file:
            file.writelines(f"{label}\t{text}\n" for label, text in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument(
        "--large", action="store_true", help="also 40,000 and 400,000 articles, and 1,000 classes"
    )
    options = parser.parse_args()
    for name in ("sogou", "titles"):
        classes, test = (
            group_by_class(read_split(options.directory / name, "train")),
            read_split(options.directory / name, "test"),
        )
        for size in (10, 50, 200):
            write_corpus(
                options.output / f"{name}-{size}-each", [row for rows in classes for row in rows[:size]], test
            )
        largest = max(classes, key=len)
        imbalanced = [
            row for rows in classes for row in (rows if rows is largest else rows[: len(largest) // 100])
        ]
        write_corpus(options.output / f"{name}-100-to-1", imbalanced, test)

    # Each combination of labels is a class.
    train, test = (
        [
            ("+".join(sorted(label.split("|"))).join("[]"), text)
            for label, text in read_split(options.directory / "events", split)
        ]
        for split in ("train", "test")
    )
    common = {label for label, count in Counter(label for label, _ in train).items() if count >= 3}
    write_corpus(
        options.output / "events-combinations",
        *([row for row in rows if row[0] in common] for rows in (train, test)),
    )

    if options.large:
        rng, classes = random.Random(0), group_by_class(read_split(options.directory / "thucnews", "train"))
        pairs = (rng.sample(classes[index % len(classes)], 2) for index in range(LARGE_ROW_COUNT))
        spliced = [
            (label, first[: len(first) // 2] + last[len(last) // 2 :]) for (label, first), (_, last) in pairs
        ]
        test = read_split(options.directory / "thucnews", "test")
        write_corpus(options.output / "thucnews-40k", spliced[: LARGE_ROW_COUNT // 10], test)
        write_corpus(options.output / "thucnews-400k", spliced, test)
        ordered = sorted(read_split(options.directory / "sogou", "train"))
        split = [(f"c{1000 * index // len(ordered)}", text) for index, (_, text) in enumerate(ordered)]
        write_corpus(options.output / "sogou-1000-classes", split, split[::10])


if __name__ == "__main__":
    main()
