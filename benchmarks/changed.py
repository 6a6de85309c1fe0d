"""Test texts perturbed as another feed would send them, for `run.py --changed`."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from peers import Labeller

Rows = tuple[list[str], list[str]]  # texts and labels
Line = tuple[str, str]  # a prefix and a suffix

CUT_LENGTH, MIDDLE_LENGTH = 30, 200
# Lines are ranked on a sample, and the worst are scored again on the whole test file.
LINE_SAMPLE_SIZE, RESCORED_LINES = 1_000, 2
# Model-written, in the manner of lines that Chinese news sites add.
WRITTEN_LINES: list[Line] = [
    ("新浪体育讯 ", ""),
    ("新华网北京5月4日电 ", ""),
    ("某某娱乐讯（记者 某某）", ""),
    ("【环球军事报道】", ""),
    ("", " 我要评论"),
    ("", " （责任编辑：某某） 分享到：微博 QQ空间 微信"),
    ("", " 本文版权归某某财经所有，未经授权不得转载。"),
    ("", " 更多精彩游戏资讯，请关注游戏频道官方微信公众号"),
    ("", " 股市有风险，投资需谨慎。"),
    ("", " 买房看楼盘，就上某某房产"),
]
# A model of the first corpus is scored on the second's test file, on the classes that they share after renaming.
CROSS_CORPUS_PAIRS = {("thucnews", "sogou"): {"IT": "科技"}, ("thucnews", "titles"): {}}


def find_recurring_lines(texts: list[str], labels: list[str]) -> list[Line]:
    """Return each class's most frequent phrase near the start of a text, and near its end."""
    counts: dict[tuple[str, bool], Counter[str]] = defaultdict(Counter)
    for text, label in zip(texts, labels, strict=True):
        text = text.replace("&nbsp;", " ").replace("&nbsp", " ")
        ends = re.split(r"[\s。，]+", text[:60])[:-1], re.split(r"[\s。，]+", text[-60:])[1:]
        for is_suffix, phrases in zip((False, True), ends, strict=True):
            counts[label, is_suffix].update(
                dict.fromkeys((phrase for phrase in phrases if len(phrase) >= 3), 1)
            )
    top = {(is_suffix, *counter.most_common(1)[0]) for (_, is_suffix), counter in counts.items() if counter}
    return sorted(
        {
            ("", f" {phrase}") if is_suffix else (f"{phrase} ", "")
            for is_suffix, phrase, count in top
            if count >= 20
        }
    )


def compute_accuracy(predict: Labeller, texts: list[str], labels: list[str]) -> float:
    return 100 * sum(map(str.__eq__, labels, predict(texts))) / len(labels)


def score_changed_texts(
    predict: Labeller, test: Rows, lines: list[Line], other_corpora: dict[str, Rows]
) -> dict[str, float]:
    texts, labels = test

    def score_line(line: Line, rows: Sequence[int]) -> float:
        return compute_accuracy(
            predict, [line[0] + texts[row] + line[1] for row in rows], [labels[row] for row in rows]
        )

    sample = random.Random(0).sample(range(len(texts)), min(LINE_SAMPLE_SIZE, len(texts)))
    worst_lines = sorted(lines, key=lambda line: score_line(line, sample))[:RESCORED_LINES]
    trimmed = [text[CUT_LENGTH:-CUT_LENGTH] if len(text) > 3 * CUT_LENGTH else text for text in texts]
    middles = [text[max(len(text) - MIDDLE_LENGTH, 0) // 2 :][:MIDDLE_LENGTH] for text in texts]
    return {
        "worst_line": min(score_line(line, range(len(texts))) for line in worst_lines),
        "ends_cut": compute_accuracy(predict, trimmed, labels),
        "middle": compute_accuracy(predict, middles, labels),
        **{f"on_{name}": compute_accuracy(predict, *rows) for name, rows in other_corpora.items()},
    }


def select_shared_classes(rows: Rows, renaming: dict[str, str], classes: set[str]) -> Rows:
    pairs = [
        (text, name)
        for text, label in zip(*rows, strict=True)
        if (name := renaming.get(label, label)) in classes
    ]
    return [text for text, _ in pairs], [label for _, label in pairs]
