"""The label table's `always` words: matching them in texts, and overriding the probabilities."""

import re
from collections.abc import Iterator

import numpy as np

from wenlei.model.classes import LabelSchema
from wenlei.text.documents import TextPreprocessor
from wenlei.text.segmentation import build_word_pattern

RuleMatches = dict[int, dict[str, str]]  # by row: the matched word of each class
_EPSILON = 1e-300  # keeps a rule's classes comparable when their probabilities underflow


class RuleMatcher:
    """Matches normalised words in normalised, unmasked text."""

    def __init__(self, rules: dict[str, list[str]], preprocessor: TextPreprocessor) -> None:
        self._preprocessor = preprocessor
        self.rules = [
            (name, word, normalised)
            for name, words in rules.items()
            for word, normalised in zip(words, preprocessor.normalise_unmasked(words), strict=True)
        ]
        self._by_prefix: dict[str, list[tuple[str, str, re.Pattern[str]]]] = {}
        for name, word, normalised in self.rules:
            if normalised:
                pattern = re.compile(build_word_pattern(normalised))
                self._by_prefix.setdefault(normalised[:2], []).append((name, word, pattern))
        self._prefixes = re.compile("|".join(map(re.escape, self._by_prefix)) or "(?!)")

    def iter_matches(self, text: str) -> Iterator[tuple[str, str]]:
        """Yield the class and word of each match in the normalised `text`, in order. Matches may overlap."""
        start = -1
        while match := self._prefixes.search(text, start + 1):
            start = match.start()
            for prefix in dict.fromkeys((text[start : start + 2], text[start])):
                yield from (
                    rule[:2] for rule in self._by_prefix.get(prefix, ()) if rule[2].match(text, start)
                )

    def match_texts(self, texts: list[str], first_row: int = 0) -> RuleMatches:
        """Keep the first matched word of each class."""
        matches: RuleMatches = {}
        for row, text in enumerate(self._preprocessor.normalise_unmasked(texts), first_row):
            for name, word in self.iter_matches(text):
                matches.setdefault(row, {}).setdefault(name, word)
        return matches


def apply_keyword_rules(classes: LabelSchema, probabilities: np.ndarray, matches: RuleMatches) -> RuleMatches:
    """Override `probabilities` in place, and return the matches that decided."""
    deciding: RuleMatches = {}
    for row, words in matches.items():
        row_probabilities, names = probabilities[row], list(words)
        if classes.multi_label:
            row_probabilities[
                [columns[0] for name in names if len(columns := classes.rule_columns[name]) == 1]
            ] = 1
        else:
            candidates = classes.hierarchy.drop_ancestors(names) if classes.hierarchy else names
            names = [max(candidates, key=lambda name: row_probabilities[classes.rule_columns[name]].sum())]
            columns = classes.rule_columns[names[0]]
            kept = row_probabilities[columns] + _EPSILON
            row_probabilities[:] = 0
            row_probabilities[columns] = kept / kept.sum()
        deciding[row] = {name: words[name] for name in names}
    return deciding
