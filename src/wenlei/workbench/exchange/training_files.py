"""The files and the command that train the full model, both in the workbench and outside it."""

import io
import re
import shlex
from collections.abc import Iterable
from typing import Any

from wenlei.corpus.column_names import LLM_LABEL
from wenlei.io.writers.tables import open_table_writer
from wenlei.training.incremental import PRIOR_DOCUMENTS
from wenlei.workbench.exchange.upload_tasks import LABEL_SEPARATOR
from wenlei.workbench.learning.learner import get_vectors_path
from wenlei.workbench.storage.state import State

LABELS_FILE, UNLABELLED_FILE, CLASSES_FILE = "labels.jsonl", "unlabelled.jsonl", "classes.xlsx"
_LABEL_COLUMN, _TEXT_COLUMN = "label", "text"


def get_text_columns(state: State) -> list[str]:
    """Return the columns that the models remember: those of the largest file that names its own."""
    files = sorted(state.pool.files.values(), key=lambda file: -len(file.documents))
    candidates = (file.versions[0].columns["text"] for file in files)
    return next(
        (names for names in candidates if names and len({*names, _LABEL_COLUMN}) > len(names)), [_TEXT_COLUMN]
    )


def get_label_separator(state: State) -> str | None:
    """Return "", which keeps labels whole, if a class's name contains the usual separator."""
    if not state.taxonomy.multi_label:
        return None
    return "" if any(LABEL_SEPARATOR in name for name in state.taxonomy.ids) else LABEL_SEPARATOR


def list_training_files(state: State) -> list[str]:
    has_rows = {
        LABELS_FILE: state.answers,
        CLASSES_FILE: True,
        UNLABELLED_FILE: len(state.pool.ids) > len(state.answers),
    }
    return [name for name, is_needed in has_rows.items() if is_needed]


def build_training_file(state: State, name: str) -> bytes:
    """The texts are JSON Lines, because a spreadsheet's cell would change or cut some of them."""
    taxonomy, columns = state.taxonomy, get_text_columns(state)

    def split_text(document: int) -> list[str]:
        """Invert the reader, which joins several text columns with newlines."""
        cells = state.pool.texts[document].split("\n", len(columns) - 1)
        return cells + [""] * (len(columns) - len(cells))

    if name == CLASSES_FILE:
        rows = taxonomy.to_rows()
        return _write_table(name, [*rows[0]] if rows else [_LABEL_COLUMN], [[*row.values()] for row in rows])
    if name == UNLABELLED_FILE:
        documents = (document for document in state.pool.ids.tolist() if document not in state.answers)
        return _write_table(name, columns, list(map(split_text, documents)))
    none_applies = dict.fromkeys(taxonomy.ids, 0)  # An empty list would be read as not labelled yet.
    cells = {
        classes: (taxonomy.get_names(classes) or none_applies)
        if taxonomy.multi_label
        else taxonomy.get_names(classes)[0]
        for classes in state.answer_counts
    }
    label_columns = [_LABEL_COLUMN, LLM_LABEL] if state.llm_documents else [_LABEL_COLUMN]

    def get_label_cells(document: int) -> list[Any]:
        cell = cells[state.answers[document]]
        return (
            [None, cell] if state.get_label(document).source == "llm" else [cell, None][: len(label_columns)]
        )

    labelled_rows = [
        [*split_text(document), *get_label_cells(document)] for document in sorted(state.answers)
    ]
    return _write_table(name, [*columns, *label_columns], labelled_rows)


def format_train_command(state: State) -> str:
    """Return the command-line equivalent of `train_full_model`."""
    names, separator, vectors = (
        list_training_files(state),
        get_label_separator(state),
        get_vectors_path(state),
    )
    options = [("--labels", CLASSES_FILE), *[("--unlabelled", UNLABELLED_FILE)] * (UNLABELLED_FILE in names)]
    options += [("--text-column", column) for column in get_text_columns(state)]
    options += [] if separator is None else [("--label-separator", separator)]
    options += [("--vectors", str(vectors))] if vectors else []
    options += [("--set", f"prior_documents={PRIOR_DOCUMENTS}"), ("-o", "model.wenlei")]
    return format_command("train", [LABELS_FILE] * (LABELS_FILE in names), options)


def format_command(command: str, paths: Iterable[str], options: Iterable[tuple[str, str]]) -> str:
    arguments = [f"./{path}" if path.startswith("-") else path for path in paths]
    arguments += [word for option in options for word in option]
    # shlex.quote alone would also quote Chinese words, and cmd.exe keeps single quotes.
    quoted = (word if re.fullmatch(r"[\w./=+-]+", word) else shlex.quote(word) for word in arguments)
    return " ".join(["wenlei", command, *quoted])


def _write_table(name: str, columns: list[str], rows: list[list[Any]]) -> bytes:
    file = io.BytesIO()
    with open_table_writer(file, name, []) as writer:
        writer.write(columns, rows)
    return file.getvalue()
