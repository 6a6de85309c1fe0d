"""Derives a document's label from every label that was recorded for it."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from wenlei.workbench.storage.taxonomy import ClassIds

Source = Literal[
    "person",  # given on screen to one document
    "review",  # likewise, to a document that had a label already
    "audit",  # likewise, in a random check of an LLM's label, which was hidden
    "correction",  # typed under `corrected_label`
    "override",  # a bulk action that was asked to replace the other labels
    "file",
    "bulk",
    "addition",  # a bulk action that adds its classes to the document's label
    "llm",
    "skip",
]
SCREEN_SOURCES = ("person", "review", "audit")
MANUAL_SOURCES = (*SCREEN_SOURCES, "correction", "file")  # A bulk action replaces these only on request.


class Label(NamedTuple):
    source: Source
    classes: ClassIds | None = None  # None means no label, and () that no class applies.
    change: int = 0
    file_id: int | None = None  # For a label from a file: the change that first imported that file.
    audited_classes: ClassIds | None = None  # The LLM's label, if a random check has scored it.


NO_LABEL = Label("bulk")


def resolve_label(
    records: Iterable[Label], resolve_ids: Callable[[ClassIds], ClassIds], multi_label: bool
) -> Label:
    """Return the label in force, given the `records` that are in force, oldest first.

    The latest decision by a person ranks first, then the earliest file, then the latest bulk action, then
    the latest LLM. A decision that has no valid class hides only the records before it.
    """
    decision: Label | None = None
    file_label: Label | None = None
    bulk_label: Label | None = None
    llm_label: Label | None = None
    audited_classes: ClassIds | None = None
    placeholder = NO_LABEL  # Returned if no record gives a label.
    additions: list[Label] = []
    corrections: dict[int | None, ClassIds | None] = {}
    for record in records:
        classes = record.classes and resolve_ids(record.classes)
        is_valid = bool(classes) or (multi_label and record.classes == ())
        label = record._replace(classes=classes) if is_valid else None
        if record.source == "correction":
            # An export keeps its old corrections, which must not override what was decided since.
            if record.file_id in corrections and corrections[record.file_id] == classes:
                continue
            corrections[record.file_id] = classes
        if record.source == "file":
            if label and (not file_label or file_label.file_id == label.file_id):
                file_label = label
            continue
        if record.source == "llm":
            llm_label = label or llm_label
            continue
        if record.source == "audit" and llm_label:
            audited_classes = llm_label.classes
        placeholder = record._replace(classes=None)
        if record.source != "addition":  # Even a skip or a cleared label sets the LLM's aside.
            llm_label = None
        if record.source == "addition":
            additions += [label] if label else []
        elif record.source == "bulk":
            bulk_label, additions = label, []
        elif record.source != "skip":
            decision, file_label, bulk_label, additions = label, None, None, []
    if decision and audited_classes:
        decision = decision._replace(audited_classes=audited_classes)
    winner = decision or file_label or bulk_label or llm_label
    if not additions:
        return winner or placeholder
    winner = winner or additions[0]
    classes = tuple(sorted({class_id for label in (winner, *additions) for class_id in label.classes or ()}))
    return winner._replace(classes=classes, change=max(winner.change, additions[-1].change))
