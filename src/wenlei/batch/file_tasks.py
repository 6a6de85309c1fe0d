"""Label a directory with one idempotent, restartable task per file.

For each output, a receipt under STATE_DIRECTORY stores the fingerprint of its inputs and its hash.
"""

import hashlib
import json
import secrets
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path, PurePath
from typing import Any

from wenlei.batch.prediction import BatchPredictor, stream_model_input
from wenlei.corpus.options import ReadOptions
from wenlei.files.atomic import open_atomic
from wenlei.io.formats import strip_compression_suffix
from wenlei.io.readers.listing import list_files
from wenlei.io.readers.workbook import WORKBOOK_SUFFIXES
from wenlei.io.writers.formats import FORMATS, OutputFormat
from wenlei.model.classifier import Classifier
from wenlei.results.value_range import ValueRange
from wenlei.utils.errors import InputError, describe_os_error
from wenlei.utils.i18n import Option, _

STATE_DIRECTORY = ".wenlei"


@dataclass(frozen=True)
class TaskOptions:
    reading: ReadOptions = field(default_factory=ReadOptions)
    top_k: int | None = None
    min_confidence: float = 0.0
    keep: tuple[str, ...] = ()
    min_probability: float | None = None
    value_range: ValueRange | None = None


@dataclass(frozen=True)
class TaskResult:
    source: Path
    skipped: bool = False
    document_count: int = 0
    abstention_count: int = 0
    kept_count: int = 0
    warnings: tuple[str, ...] = ()
    error: str | None = None


@dataclass(frozen=True)
class FileTask:
    source: Path
    output: Path
    receipt: Path
    options: TaskOptions
    overwrite: bool

    def run(self, model: Classifier, staging: Path) -> TaskResult:
        try:
            return self._label(model, staging)
        except InputError as error:
            return TaskResult(self.source, error=error.message)
        except OSError as error:
            return TaskResult(self.source, error=describe_os_error(error))

    def _label(self, model: Classifier, staging: Path) -> TaskResult:
        options = self.options
        # Existing receipts use the key "remembered", and lack the options that were added later.
        choices = repr(asdict(options)).replace("'training_schema':", "'remembered':")
        for default in (
            "'prefix': None",
            "'time_column': None",
            "'ordinal': False",
            "'min_probability': None",
            "'value_range': None",
        ):
            choices = choices.replace(f", {default}", "")
        fingerprint = {"input": _hash_file(self.source), "model": model.id, "choices": choices}
        is_current = self._read_receipt().get("made_from") == fingerprint
        if is_current and self.output.exists() and not self.overwrite:
            return TaskResult(self.source, skipped=True)
        self._check_output()
        staged = staging / f"{secrets.token_hex(8)}{self.output.suffix}"
        predictor = BatchPredictor(
            model, options.top_k, options.min_confidence, options.keep, options.min_probability
        )
        predictor.value_range = options.value_range
        with open_atomic(staged) as file:
            batches = stream_model_input(model, self.source, options.reading)
            predictor.write(batches, self.source, file, self.output.name)
        receipt = json.dumps({"made_from": fingerprint, "output": _hash_file(staged)}).encode()
        for path in (self.output, self.receipt):
            path.parent.mkdir(parents=True, exist_ok=True)
        self._check_output()  # The output may have been edited meanwhile.
        # This order never pairs an output with another output's receipt.
        self.output.unlink(missing_ok=True)
        with open_atomic(self.receipt) as file:
            file.write(receipt)
        staged.replace(self.output)
        counts = predictor.document_count, predictor.abstention_count, predictor.kept_count
        return TaskResult(self.source, False, *counts, tuple(predictor.warnings))

    def _check_output(self) -> None:
        if self.overwrite or not self.output.exists():
            return
        if self._read_receipt().get("output") != _hash_file(self.output):
            raise InputError(
                _(
                    "{output} was modified outside wenlei, and may hold corrections. Move it, or pass {overwrite}.",
                    output=self.output,
                    overwrite=Option("overwrite"),
                )
            )

    def _read_receipt(self) -> dict[str, Any]:
        with suppress(OSError, ValueError, TypeError):
            return dict(json.loads(self.receipt.read_bytes()))
        return {}


def plan_tasks(inputs: Path, outputs: Path, options: TaskOptions, overwrite: bool = False) -> list[FileTask]:
    if not inputs.is_dir() or (outputs.exists() and not outputs.is_dir()):
        paths = {"inputs": inputs, "outputs": outputs}
        raise InputError(
            _("With {ray}, {inputs} and {outputs} must be directories.", ray=Option("ray"), **paths)
        )
    inputs, outputs = inputs.resolve(), outputs.resolve()  # Workers have other working directories.
    if outputs.is_relative_to(inputs) or inputs.is_relative_to(outputs):
        raise InputError(
            _("{inputs} and {outputs} overlap. Write elsewhere.", inputs=inputs, outputs=outputs)
        )
    tasks: dict[Path, FileTask] = {}
    for source in map(inputs.joinpath, list_files(inputs).files):
        path = source.relative_to(inputs)
        if not OutputFormat.match_name(source.name):  # Parquet and compressed tables keep their format.
            name = strip_compression_suffix(source.name)
            suffix = get_output_suffix(name)
            path = path.with_name(name.name if suffix == name.suffix.lower() else name.name + suffix)
        if path in tasks:
            sources = {"source": tasks[path].source, "other": source}
            raise InputError(
                _("{source} and {other} would both become {path}. Rename one.", path=path, **sources)
            )
        receipt = outputs / STATE_DIRECTORY / "receipts" / path
        tasks[path] = FileTask(source, outputs / path, receipt, options, overwrite)
    if not tasks:
        raise InputError(_("{inputs} holds no files to label.", inputs=inputs))
    return list(tasks.values())


def get_output_suffix(name: PurePath) -> str:
    suffix = name.suffix.lower()
    if suffix in FORMATS:
        return suffix
    if suffix in WORKBOOK_SUFFIXES:
        return ".xlsx"
    return ".jsonl" if suffix in (".json", ".parquet", ".arrow") else ".csv"


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
