"""Loading what a caller passes as data: a corpus, files, or texts with labels."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from wenlei.corpus.checks import collect_data_warnings
from wenlei.corpus.corpus import Corpus
from wenlei.corpus.label_table import LabelTable
from wenlei.corpus.options import Purpose, ReadOptions, TrainingSchema
from wenlei.io.readers.frames import Frame, is_frame
from wenlei.io.reading import read_corpus, read_like
from wenlei.io.schema.label_records import load_label_table
from wenlei.io.schema.time_selection import check_time_column_source
from wenlei.io.streaming import Source
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _
from wenlei.utils.validation import validate_choice, validate_number

FilePath = str | os.PathLike[str]
# A corpus, a data frame, one or more files, or a pair of texts and labels.
Data = Corpus | Frame | FilePath | Sequence[FilePath] | tuple[Iterable[Any], Iterable[Any]]

_DATA_FILE_NAME = re.compile(
    r".+\.(csv|tsv|txt|jsonl?|ndjson|xls[xb]?|ods|parquet|gz|xz|bz2|zst|zip)", re.IGNORECASE
)


@dataclass(frozen=True)
class TrainingInputs:
    corpus: Corpus
    valid: Corpus | None = None
    test: Corpus | None = None
    unlabelled_texts: list[str] = field(default_factory=list)
    label_table: LabelTable | None = None
    splits_by_time: bool = False  # Whether to validate on the latest rows of `corpus`.


def read(paths: Source | Iterable[Source], *, purpose: str = "inspect", **options: Any) -> Corpus:
    """Read files, directories or data frames into a corpus, inferring the format, the encoding and the columns.

    Args:
        paths: One path or several. "-" is standard input. In place of a path, a pandas or Polars frame, an
            Arrow table or a Hugging Face dataset may be given.
        purpose: "inspect" reads labels if there are any, "train" and "score" require them, and "predict"
            ignores them.
        **options: The command's reading flags: `text_column`, `label_column`, `label_separator`, `delimiter`,
            `encoding`, `sheet`, `prefix`, `time_column`, `classes`, `per_class`, `seed` and `ordinal`.

    Returns:
        The corpus, with the options that it was read with. Nothing is printed; see its `notes` and `warnings`.

    Raises:
        InputError: A file cannot be read, or its layout is ambiguous.
    """
    validate_choice("purpose", purpose, [member.value for member in Purpose])
    options = {
        {"text_column": "text_columns", "sheet": "sheets"}.get(name, name): value
        for name, value in options.items()
    }
    for name, value in options.items():
        validate_choice(_("option"), name, vars(ReadOptions()))
        if name in ("per_class", "seed") and value is not None:
            options[name] = validate_number(Option(name), value, int, int(name == "per_class"))
    return read_corpus(paths, ReadOptions(**options), purpose=Purpose(purpose))


def load_training_inputs(
    data: Any,
    options: ReadOptions,
    report: Callable[[str], None],
    *,
    valid: Data | None = None,
    unlabelled: Any = None,
    label_table: Any = None,
) -> TrainingInputs:
    """Load the inputs of `wenlei train` and `wenlei.train`. The other files are read with the schema of `data`.

    `report` receives the notes and warnings of every input that is not already a corpus.
    """
    if data is None and label_table is None:
        raise InputError(
            _(
                "Give labelled data to train on, or the classes' names with {option}.",
                option=Option("label_table", flag="--labels"),
            )
        )
    if isinstance(data, Corpus) and options.label_separator not in (None, data.label_separator):
        raise InputError(_("This corpus has been read already. Pass label_separator to wenlei.read."))

    if not needs_reader(data):
        check_time_column_source(data, options.time_column)

    def report_messages(source: Any, corpus: Corpus, extra_warnings: Iterable[str] = ()) -> None:
        if not isinstance(source, Corpus):
            for note in corpus.notes:
                report(note)
            for warning in (*corpus.warnings, *extra_warnings):
                report(_("Warning: {message}", message=warning))

    table, valid_corpus = load_label_table(label_table), None
    corpus = Corpus.from_lists([], None, options.label_separator)
    if data is not None:
        corpus = load_corpus(
            data, replace(options, training_schema=TrainingSchema(table.known_labels)) if table else options
        )
        report_messages(data, corpus, collect_data_warnings(corpus) if needs_reader(data) else ())
    if valid is not None:
        valid_corpus = load_held_out(
            valid, corpus if data is not None else replace(corpus, read_options=options)
        )
        report_messages(valid, valid_corpus)
    texts = corpus.unlabelled_texts
    if unlabelled is not None:
        pool = load_texts(
            unlabelled,
            options if data is None else ReadOptions(encoding=corpus.read_options.encoding),
            TrainingSchema(text_columns=corpus.text_columns),
        )
        report_messages(unlabelled, pool)
        texts = texts + pool.texts
    return TrainingInputs(
        corpus, valid_corpus, None, texts, table, splits_by_time=bool(corpus.times) and valid is None
    )


def load_corpus(data: Any, options: ReadOptions) -> Corpus:
    if isinstance(data, Corpus):
        return data
    if needs_reader(data):
        return read_corpus(data, options)
    if isinstance(data, tuple) and len(data) == 2:
        return Corpus.from_lists(data[0], data[1], options.effective_label_separator)
    raise InputError(
        _("Give a corpus from wenlei.read, the path of a file, or texts together with their labels.")
    )


def load_held_out(data: Any, training: Corpus) -> Corpus:
    """Load validation or test data with the columns and label spellings of `training`."""
    if needs_reader(data):
        return read_like(data, training)
    return load_corpus(data, ReadOptions(label_separator=training.label_separator)).align_labels(
        training.classes
    )


def load_texts(data: Any, options: ReadOptions, schema: TrainingSchema | None = None) -> Corpus:
    """Load one text per input row, including blank and malformed rows. Labels are not read."""
    if isinstance(data, Corpus):
        return data
    data = list(data) if hasattr(data, "__next__") else data  # such as Path.glob
    if not needs_reader(data):
        return Corpus.from_lists(data)
    return read_corpus(
        data, replace(options, training_schema=schema or TrainingSchema()), purpose=Purpose.PREDICT
    )


def needs_reader(data: Any) -> bool:
    """Return whether `data` is a path, a frame, or a list of frames and of names that exist or look like data files."""
    if isinstance(data, list | tuple):
        return bool(data) and all(
            isinstance(item, os.PathLike)
            or is_frame(item)
            or (isinstance(item, str) and (_DATA_FILE_NAME.fullmatch(item) or os.path.exists(item)))  # noqa: PTH110
            for item in data
        )
    return isinstance(data, str | os.PathLike) or is_frame(data)
