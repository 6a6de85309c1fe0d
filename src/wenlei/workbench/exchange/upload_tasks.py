"""Parses and answers users' files, in the same resource-limited worker process as `serve` uses."""

import os
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from wenlei.corpus.checks import check_labels
from wenlei.corpus.column_names import ANSWER, PREDICTED_REASON
from wenlei.corpus.corrections import is_confirmation
from wenlei.corpus.options import Purpose, ReadOptions, TrainingSchema
from wenlei.corpus.table import format_cell, make_text_key
from wenlei.io.batches import Batch
from wenlei.io.reading import read_corpus
from wenlei.io.streaming import Source, Upload, stream_batches
from wenlei.io.writers.labelled import LabelledBatch, write_labelled
from wenlei.utils.errors import InputError
from wenlei.web.preview import UploadPreview
from wenlei.web.upload_worker import UploadTask
from wenlei.workbench.storage.imports import FileContent

LABEL_SEPARATOR = "|"
ARCHIVE_NAME = "archive"


@dataclass(frozen=True)
class ImportSettings:
    """How a file is read. Empty values are inferred. The field names are stored in the database."""

    text_columns: tuple[str, ...] = ()
    label_columns: tuple[str, ...] = ()
    sheets: tuple[str, ...] = ()
    encoding: str = ""
    delimiter: str = ""
    label_separator: str = ""
    ignore_labels: bool = False
    ignore_former_names: bool = False
    whole_files: bool = False  # Each file is one document.
    is_archive: bool = False  # The file is a zip archive that the workbench made of a directory.

    @property
    def options(self) -> ReadOptions:
        if self.whole_files:  # With a model's schema, the reader never splits a directory's files into lines.
            return ReadOptions(encoding=self.encoding or None, training_schema=TrainingSchema())
        return ReadOptions(
            encoding=self.encoding or None,
            delimiter=self.delimiter or None,
            sheets=self.sheets,
            text_columns=self.text_columns,
            label_column=None if self.ignore_labels else self.label_columns or None,
            label_separator=self.label_separator or None,
        )

    @property
    def purpose(self) -> Purpose:
        return Purpose.PREDICT if self.ignore_labels or self.whole_files else Purpose.INSPECT


class ParsedFile(NamedTuple):
    content: FileContent
    preview: UploadPreview
    sheets: dict[str, bool]  # Whether each sheet of a workbook was read.
    notes: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class FileTask(UploadTask):
    settings: ImportSettings

    @property
    def input_path(self) -> Path:
        """Where the caller puts the file. The worker would mistake an archive for a compressed upload."""
        return self.temp_directory / ARCHIVE_NAME if self.settings.is_archive else self.upload_path

    def _open_source(self, upload: Upload) -> Source:
        if not (self.settings.is_archive or self.settings.whole_files):
            upload.file.seek(0)
            return upload
        root = self.temp_directory / "documents"
        directory = root / Path(self.name).stem
        if not directory.exists():
            directory.mkdir(parents=True)
            if self.settings.is_archive:
                with zipfile.ZipFile(self.input_path) as archive:
                    archive.extractall(directory)
            else:
                shutil.copyfile(self.input_path, directory / self.name)
        os.chdir(root)  # Keeps the temporary directory out of messages and of the `file` column.
        return f".{os.sep}{directory.name}"

    def _stream(self, upload: Upload, options: ReadOptions) -> Iterator[Batch]:
        return stream_batches(self._open_source(upload), options, purpose=self.settings.purpose)


@dataclass(frozen=True)
class ParseTask(FileTask):
    known_labels: tuple[str, ...] = ()

    def run(self, upload: Upload, model: Any) -> ParsedFile:
        settings, options, preview = self.settings, self.settings.options, UploadPreview()
        has_corrections = False
        for batch in preview.record_batches(self._stream(upload, options)):
            has_corrections = batch.origin.has_corrections and settings.purpose is not Purpose.PREDICT
            if preview.rows:
                break
        if has_corrections:
            separator = settings.label_separator or LABEL_SEPARATOR
            options = replace(
                options, label_separator=separator, training_schema=TrainingSchema(self.known_labels)
            )
        corpus = read_corpus(self._open_source(upload), options, purpose=settings.purpose, keep_all_rows=True)
        try:
            check_labels(corpus, self.known_labels)
        except InputError as error:  # Only a warning, because the preview shows the labels.
            corpus.warnings.append(error.message)

        labels, corrected_rows = [tuple(names) for names in corpus.label_lists], set()
        if settings.whole_files and not settings.ignore_labels:  # A subdirectory's name is its files' label.
            labels = [Path(source).parts[1:-1][:1] for source in corpus.sources]
        if has_corrections:
            corrections = self._read_corrections(upload, options)
            for row, key in enumerate(map(make_text_key, corpus.texts)):
                if key in corrections:
                    corrected_rows.add(row)
                    labels[row] = corrections[key] or labels[row]
            whole_names = {tuple(name.split(LABEL_SEPARATOR)): (name,) for name in self.known_labels}
            labels = [whole_names.get(names, names) for names in labels]
        label_columns = list(settings.label_columns or filter(None, [corpus.label_column]))
        columns = {"text": list(corpus.text_columns), "label": label_columns if any(labels) else []}
        is_export = any(origin.output_kind for origin in corpus.origins)
        content = FileContent(
            corpus.texts, labels, corrected_rows, corpus.parents, columns, is_export, corpus.llm_rows
        )
        read_sheets = {origin.sheet for origin in corpus.origins} - {None}
        sheets = {name: name in read_sheets for name in self._list_sheets()} if read_sheets else {}
        return ParsedFile(content, preview, sheets, corpus.notes, list(dict.fromkeys(corpus.warnings)))

    def _read_corrections(self, upload: Upload, options: ReadOptions) -> dict[str, tuple[str, ...]]:
        """Return the key of each corrected text, with its `answer` if the correction is a tick.

        The reader takes a tick to confirm `predicted_label`, which may contradict a person's label.
        """
        corrections = {}
        for batch in self._stream(upload, options):
            for index, typed in batch.corrections.items():
                is_tick = ANSWER in batch.columns and all(
                    is_confirmation(name) and name not in self.known_labels for name in typed
                )
                answer = format_cell(batch.cells[index][batch.columns.index(ANSWER)]) if is_tick else ""
                corrections[make_text_key(batch.texts[index])] = tuple(
                    filter(None, answer.split(LABEL_SEPARATOR))
                )
        return corrections

    def _list_sheets(self) -> list[str]:
        from python_calamine import CalamineError, CalamineWorkbook

        with (
            suppress(CalamineError),
            self.input_path.open("rb") as file,
        ):  # It fails on a compressed workbook.
            return CalamineWorkbook.from_filelike(file).sheet_names
        return []


@dataclass(frozen=True)
class AnswerTask(FileTask):
    """Appends to each row the columns that `model.predict` returns for its text."""

    output_name: str
    classes: list[str]

    def run(self, upload: Upload, model: Any) -> list[str]:
        def answer_batch(batch: Batch) -> LabelledBatch:
            columns = model.predict(batch.texts)
            pairs = zip(batch.problems, columns[PREDICTED_REASON], strict=True)
            return LabelledBatch(
                batch, columns | {PREDICTED_REASON: [problem or reason for problem, reason in pairs]}
            )

        parts = map(answer_batch, self._stream(upload, self.settings.options))
        with self.output_path.open("wb") as output:
            return write_labelled(output, self.output_name, self._open_source(upload), parts, self.classes)
