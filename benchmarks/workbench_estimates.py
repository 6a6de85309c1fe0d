"""Whether the workbench's class verdicts, suspect labels and accuracy promises hold for a scripted labeller.

python benchmarks/workbench_estimates.py [--seeds 0 1 ... 9] [--all-classes]

The labeller labels 2,000 of `titles` from their true labels, with 5 planted mistakes in each 240. Then headlines of
another source, `tnews`, are added, and later the surest suggestions are accepted in bulk.
"""

import argparse
import random
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits
from workbench_driver import DATA

import wenlei
from wenlei.workbench.exchange.exporting import choose_answer_policy
from wenlei.workbench.learning.accuracy import ACCURACY_TOLERANCE, CheckStatistics
from wenlei.workbench.learning.active_learning import select_document
from wenlei.workbench.learning.learner import Learner
from wenlei.workbench.learning.suspects import find_suspects
from wenlei.workbench.storage.class_edits import add_classes
from wenlei.workbench.storage.imports import FileContent
from wenlei.workbench.storage.project import Project, open_project
from wenlei.workbench.web.screens import TARGET_ACCURACIES

CLASSES = ["体育", "娱乐", "财经", "科技", "教育", "股票"]
FILE_ROWS, MISTAKE_RATE, BULK_ROWS = 2_000, 5 / 240, 500
RETRAINING_COUNTS = {10, 20, 30, *range(40, 1000, 40)}


class Labeller:
    def __init__(self, project: Project, classes: list[str], seed: int) -> None:
        self.project, self.classes, self.random = project, classes, random.Random(seed)
        self.learner, self.snapshot, self.truth, self.label_count = Learner(project), None, {}, 0
        project.edit_classes(0, lambda state: add_classes(state, classes))

    def add_file(self, corpus: wenlei.Corpus) -> None:
        rows = [
            (text, name)
            for text, name in zip(corpus.texts, corpus.labels, strict=True)
            if name in self.classes
        ]
        truth = {
            text: (self.classes.index(name),)
            for text, name in self.random.sample(rows, min(FILE_ROWS, len(rows)))
        }
        self.truth |= truth
        self.project.add_file("file", "", {}, FileContent(list(truth), [()] * len(truth)))
        self.retrain()

    def retrain(self) -> None:
        self.snapshot = self.learner.train(self.project.state)

    def get_truth(self, document: int) -> tuple[int, ...]:
        return self.truth[self.project.state.pool.texts[document]]

    def label(self, count: int) -> None:
        mistakes = self.random.sample(range(count), round(count * MISTAKE_RATE))
        for turn in range(count):
            state = self.project.state
            document, reason = select_document(state, self.snapshot, [], False)
            [class_id] = self.get_truth(document)
            if turn in mistakes:
                class_id = (class_id + self.random.randrange(1, len(self.classes))) % len(self.classes)
            check = self.snapshot.create_check(document, state) if reason == "check" else None
            self.project.save_label(document, 0, (class_id,), check)
            self.label_count += 1
            if self.label_count in RETRAINING_COUNTS:
                self.retrain()

    def accept_surest(self) -> None:
        waiting = np.flatnonzero(self.project.state.pending)
        documents = waiting[np.argsort(-self.snapshot.confidences[waiting])[:BULK_ROWS]].tolist()
        suggestions = {document: self.snapshot.suggestions[document] for document in documents}
        self.project.save_bulk(dict.fromkeys(documents, 0), "label", suggestions)
        self.retrain()

    def measure(self) -> Counter:
        """Compare what Progress and Export show with the true labels of the waiting documents."""
        state, snapshot, totals = self.project.state, self.snapshot, Counter()

        def compute_accuracy(documents: list[int]) -> float:
            return float(np.mean([snapshot.suggestions[key] == self.get_truth(key) for key in documents]))

        waiting = np.flatnonzero(state.pending).tolist()
        for row in CheckStatistics(state).compute_class_statistics():
            recall = compute_accuracy([key for key in waiting if self.get_truth(key) == (row.id,)])
            for group in ["classes over 90%"] * (recall > 0.9) + ["classes under 70%"] * (recall < 0.7):
                totals.update({group: 1, f"{group} flagged": int(row.verdict == "confused")})
        wrong = {key for key, classes in state.answers.items() if classes != self.get_truth(key)}
        suspects = find_suspects(state, snapshot)
        totals.update(
            {
                "wrong labels": len(wrong),
                "suspects": len(suspects),
                "suspects wrong": len(wrong & {*suspects}),
            }
        )
        for file in state.pool.files.values():
            for accuracy in TARGET_ACCURACIES:
                policy = choose_answer_policy(state, snapshot, file, accuracy)
                if policy.uses_model:
                    is_answered = state.pending & (snapshot.confidences >= policy.min_confidence)
                    actual = compute_accuracy(file.documents[is_answered[file.documents]].tolist())
                    totals.update(
                        {"promises": 1, "promises held": int(actual >= accuracy - ACCURACY_TOLERANCE)}
                    )
        return totals


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(10))
    parser.add_argument("--all-classes", action="store_true", help="use the ten classes of `titles`, not six")
    options = parser.parse_args()
    titles, tnews = wenlei.read(DATA / "titles/train.tsv.xz"), wenlei.read(DATA / "tnews/test.tsv.xz")
    stages = {
        "240 labels": lambda labeller: (labeller.add_file(titles), labeller.label(240)),
        "400 labels": lambda labeller: labeller.label(160),
        "another source added": lambda labeller: labeller.add_file(tnews),
        "240 more labels": lambda labeller: labeller.label(240),
        "bulk accept": lambda labeller: labeller.accept_surest(),
    }
    totals = {stage: Counter() for stage in stages}
    for seed in options.seeds:
        with (
            tempfile.TemporaryDirectory() as directory,
            open_project(Path(directory)) as project,
            threadpool_limits(1),
        ):
            labeller = Labeller(project, titles.classes if options.all_classes else CLASSES, seed)
            for stage, run_stage in stages.items():
                run_stage(labeller)
                totals[stage].update(labeller.measure())
    for stage, counts in totals.items():
        print(f"{stage}:", ", ".join(f"{name} {count}" for name, count in sorted(counts.items())))


if __name__ == "__main__":
    main()
