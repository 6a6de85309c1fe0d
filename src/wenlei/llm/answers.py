"""Matching an LLM's answer to the classes. A class name inside other words, as in 不是体育, is not a match."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from wenlei.corpus.labels import Labels
from wenlei.corpus.spellings import normalize_spelling, normalize_value
from wenlei.corpus.table import format_cell
from wenlei.llm.task import LabellingTask
from wenlei.results.hierarchy import LabelHierarchy

_MAX_ANSWER_CHARACTERS, _MAX_JSON_CANDIDATES = 4_000, 20
_REASONING = re.compile(r"^.*</think>|<think>.*$", re.DOTALL)
_LABEL_KEYS = ("label", "labels", "类别", "分类", "标签", "category", "class", "score", "分数", "评分")
# JSON that is truncated, or has single or full-width quotes.
_MALFORMED_JSON = re.compile(r"""\{\s*["'“]?labels?["'”]?\s*[:：]\s*(\[[^\]]*\]|["'“][^"'”]*["'”])""")
_DECORATION = " \t*_`\"'“”‘’「」『』《》〈〉【】[]<>.。!:"
# The following patterns match text that `normalize_spelling` has converted to half-width characters.
_LIST_MARKER = re.compile(r"^(#+|[-•>] |\d{1,3}[.、)](?!\d))")
_LEAD_IN = re.compile(
    r"^.{0,30}?(类别|分类|类型|标签|答案|结果|评分|分数|属于|归为|归入|归类为|应该是|label|categor|class|answer|score|rating)"
    r"(结果|应该|应当|名称|ies|y|s)?[*_ ]*(是|为|is|are)?"
)
_NEGATION = re.compile(r"不|非|无|没|未|否|\b(not|no|cannot)\b|n't")
_CLASS_SUFFIX = re.compile(r"(类新闻|类别|类|新闻|领域)$")
_LEVEL_SUFFIX = re.compile(r"(分|颗星|星|级|stars?|/ ?\d+分?)$")
_CLAUSE_SEPARATOR = re.compile(r"[。;,()]|\.\s|——| - ")
_NAME_SEPARATOR = re.compile(r"##|->|[、|/>→&和与或]|\b(?:and|or)\b")


def strip_reasoning(answer: str) -> str:
    if "think>" in answer:
        answer = _REASONING.sub("", answer)
    return answer.strip()


def iter_json_values(answer: str) -> Iterator[Any]:
    """Yield the JSON objects and arrays in `answer`, which may wrap them in prose or a code fence."""
    decoder, end = json.JSONDecoder(parse_float=str), 0
    for match in islice(re.finditer(r"[{\[]", answer), _MAX_JSON_CANDIDATES):
        if match.start() >= end:
            with suppress(ValueError, RecursionError):
                value, end = decoder.raw_decode(answer, match.start())
                yield value


class AnswerParser:
    def __init__(self, task: LabellingTask) -> None:
        self._task, self._hierarchy = task, LabelHierarchy(task.names, task.parents)
        self._suffix = _LEVEL_SUFFIX if task.ordinal else _CLASS_SUFFIX
        self._exact = {**task.aliases, **{name: name for name in self._hierarchy.nodes}}
        owners: dict[str, set[str]] = {}
        for spelling, name in self._exact.items():
            owners.setdefault(self._fold_name(spelling), set()).add(name)
        self._folded = {key: names.pop() for key, names in owners.items() if len(names) == 1}

    def parse_answer(self, answer: str) -> Labels | None:
        """Return the classes that `answer` names, () for an explicitly empty list, or None if it names none."""
        values = [answer] if answer in self._exact else _extract_values(answer)
        names = self._hierarchy.drop_ancestors(
            dict.fromkeys(name for value in values for name in self._find_names(value))
        )
        labels = tuple(name for name in names if name in self._task.names)
        return labels if labels or not values else None

    def _find_names(self, text: str) -> list[str]:
        if text in self._exact:
            return [self._exact[text]]
        names: list[str] = []
        for line in text[:_MAX_ANSWER_CHARACTERS].splitlines():
            line = normalize_spelling(" ".join(line.split())).casefold()
            # A class's own name may contain a clause separator.
            names += self._match_clause(line) or [
                name for clause in _CLAUSE_SEPARATOR.split(line) for name in self._match_clause(clause)
            ]
        return names

    def _match_clause(self, clause: str) -> list[str]:
        """Return the classes in `clause`, if it has nothing else but decoration and a lead-in."""
        candidates = [clause, _LIST_MARKER.sub("", clause.strip())]
        if (lead_in := _LEAD_IN.match(clause)) and not _NEGATION.search(lead_in[0]):
            candidates.append(clause[lead_in.end() :])
        for candidate in candidates:
            if name := self._match_name(candidate):
                return [name]
        for candidate in candidates:
            names = [self._match_name(part) for part in _NAME_SEPARATOR.split(candidate)]
            if all(names):
                return list(filter(None, names))
        return []

    def _match_name(self, text: str) -> str | None:
        stripped = text.strip(_DECORATION)
        unsuffixed = self._suffix.sub("", stripped).strip(_DECORATION)
        candidates = text.strip(), text.strip(" *`\"'“”"), stripped, unsuffixed
        return next(filter(None, (self._folded.get(self._fold_name(item)) for item in candidates)), None)

    def _fold_name(self, name: str) -> str:
        return normalize_value(name) if self._task.ordinal else normalize_spelling(name).casefold()


def _extract_values(answer: str) -> list[str]:
    """Return the strings that may name classes: the label values of any JSON, or else the whole answer."""
    documents = list(iter_json_values(answer))
    objects = [item for document in documents for item in _wrap_in_list(document) if isinstance(item, dict)]
    values = [value for item in objects for key, value in item.items() if key.lower() in _LABEL_KEYS]
    if not values and documents and re.fullmatch(r"(```\w*)?\s*\[.*\]\s*(```)?", answer, re.DOTALL):
        values = documents
    if values:
        return [format_cell(item) for value in values for item in _wrap_in_list(value)]
    return _MALFORMED_JSON.findall(answer) or [answer]


def _wrap_in_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
