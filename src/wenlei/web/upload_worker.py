"""The worker process that parses one upload.

A parser can crash, hang or exhaust memory, so none runs in the server process. The worker calls the
server's model through pickled messages on stdin and stdout.
"""

import os
import pickle
import shutil
import signal
import sys
import tempfile
import traceback
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

from wenlei.batch.prediction import BatchPredictor, stream_model_input
from wenlei.corpus.choices import ChoiceNeeded
from wenlei.corpus.options import ReadOptions
from wenlei.files.compression import open_decompressed
from wenlei.io.batches import Batch
from wenlei.io.streaming import Upload
from wenlei.results.prediction_counts import PredictionCounts
from wenlei.results.value_range import ValueRange
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _, join_sentences
from wenlei.web.options import MAX_UPLOAD_ROWS, MEGABYTE
from wenlei.web.preview import UploadPreview

SPLIT_FILE_HINT = _("Split it, or use `wenlei predict`.")


class UploadTooLargeError(InputError):
    """The upload exceeds a resource limit."""


@dataclass(frozen=True)
class UploadTask(ABC):
    """The work to run on one upload."""

    temp_directory: Path  # Contains `upload_path` and `output_path`.
    name: str
    max_megabytes: int

    @abstractmethod
    def run(self, upload: Upload, model: Any) -> Any: ...

    @property
    def upload_path(self) -> Path:
        return self.temp_directory / "upload"

    @property
    def output_path(self) -> Path:
        return self.temp_directory / "output"


@dataclass(frozen=True)
class PredictFileTask(UploadTask):
    output_name: str
    read_options: ReadOptions
    top_k: int | None
    min_confidence: float
    keep: tuple[str, ...] = ()
    min_probability: float | None = None
    value_range: ValueRange | None = None

    def run(self, upload: Upload, model: Any) -> "PredictFileResult":
        predictor = BatchPredictor(model, self.top_k, self.min_confidence, self.keep, self.min_probability)
        preview = UploadPreview()
        predictor.value_range = self.value_range
        counts = predictor.counts = PredictionCounts()
        with self.output_path.open("wb") as output:
            batches = _limit_rows(stream_model_input(model, upload, self.read_options))
            predictor.write(preview.record_batches(batches), upload, output, self.output_name)
        return PredictFileResult(
            predictor.document_count, predictor.abstention_count, predictor.warnings, preview, counts
        )


class ModelCall(NamedTuple):
    """A request to read a model attribute, or to call it if `arguments` is not None."""

    attribute: str
    arguments: dict[str, Any] | None = None


class PredictFileResult(NamedTuple):
    document_count: int
    abstention_count: int
    warnings: list[str]
    preview: UploadPreview
    counts: PredictionCounts


class WorkerFailure(NamedTuple):
    traceback: str


def send_message(pipe: IO[bytes], message: Any) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


class _ModelProxy:
    def __init__(self, to_server: IO[bytes]) -> None:
        self._to_server = to_server

    def __getattr__(self, attribute: str) -> Any:
        return self._call(ModelCall(attribute))

    def predict(self, texts: list[str], **options: Any) -> Any:
        return self._call(ModelCall("predict", {"texts": texts, **options}))

    def _call(self, call: ModelCall) -> Any:
        send_message(self._to_server, call)
        return pickle.load(sys.stdin.buffer)


def main() -> None:
    for signal_number in (signal.SIGINT, signal.SIGTERM):  # Uploads finish during a graceful shutdown.
        signal.signal(signal_number, signal.SIG_IGN)
    to_server = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Library output must not corrupt the pipe.
    send_message(to_server, os.getpid())  # On Windows, the server's child may be only a launcher.
    task: UploadTask = pickle.load(sys.stdin.buffer)
    tempfile.tempdir = str(task.temp_directory)
    try:
        send_message(to_server, _run_task(task, _ModelProxy(to_server)))
    except OSError:  # The server has exited.
        shutil.rmtree(task.temp_directory, ignore_errors=True)


def _run_task(task: UploadTask, model: Any) -> Any:
    """Return the task's result, an exception to re-raise, or a `WorkerFailure`."""
    try:
        with task.upload_path.open("rb") as file:
            upload = Upload(task.name, file)
            _check_decompressed_size(upload, task.max_megabytes)
            return task.run(upload, model)
    except (UploadTooLargeError, ChoiceNeeded) as error:
        return error
    except InputError as error:
        return InputError(error.message)
    except OSError as error:
        return OSError(error.errno, error.strerror)
    except Exception as error:  # The exception's message is omitted, since it might quote a document.
        return WorkerFailure(
            f"{type(error).__name__} at:\n{''.join(traceback.format_tb(error.__traceback__))}"
        )


def _check_decompressed_size(upload: Upload, megabytes: int) -> None:
    content = open_decompressed(upload.file, upload.name)
    if all(content.read(MEGABYTE) for _chunk in range(megabytes + 1)):
        message = _("{name} unpacks to over {megabytes} MB.", name=upload.name, megabytes=megabytes)
        raise UploadTooLargeError(join_sentences(message, SPLIT_FILE_HINT))
    upload.file.seek(0)


def _limit_rows(batches: Iterable[Batch]) -> Iterator[Batch]:
    row_count = 0
    for batch in batches:
        row_count += len(batch)
        if row_count > MAX_UPLOAD_ROWS:
            message = _("An upload may have {limit:,} rows.", limit=MAX_UPLOAD_ROWS)
            raise UploadTooLargeError(join_sentences(message, SPLIT_FILE_HINT))
        yield batch
