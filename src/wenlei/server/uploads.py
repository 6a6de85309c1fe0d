"""Prediction on an uploaded table."""

import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from urllib.parse import quote

from starlette.responses import Response, StreamingResponse

from wenlei.batch.file_tasks import get_output_suffix
from wenlei.corpus.options import ReadOptions
from wenlei.io.formats import strip_compression_suffix
from wenlei.model.class_options import resolve_keep_classes
from wenlei.model.classifier import Classifier
from wenlei.results.value_range import resolve_value_range
from wenlei.server.page import render_upload_summary
from wenlei.server.schemas import UploadForm
from wenlei.web.metrics import Metrics
from wenlei.web.options import MEGABYTE, ServerOptions
from wenlei.web.upload_supervisor import run_upload_task
from wenlei.web.upload_worker import PredictFileTask
from wenlei.web.uploads import translate_upload_errors

MEDIA_TYPES = {
    ".csv": "text/csv",
    ".tsv": "text/tab-separated-values",
    ".jsonl": "application/jsonl",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


def predict_upload(
    model: Classifier, form: UploadForm, options: ServerOptions, metrics: Metrics, for_page: bool
) -> Response:
    input_name = re.split(r"[/\\]", form.file.filename or "")[-1][-100:] or "upload"
    input_path = strip_compression_suffix(input_name)
    suffix = f".{form.format}" if form.format else get_output_suffix(input_path)
    output_name = f"{input_path.stem}-labelled{suffix}"
    read_options = ReadOptions(
        encoding=form.encoding,
        delimiter=form.delimiter,
        sheets=tuple(form.sheet),
        text_columns=tuple(form.text_column),
        prefix=form.prefix,
    )
    model = model.with_thresholds(form.threshold)
    keep = resolve_keep_classes(form.keep, form.min_probability, model.artifact.classes)
    # The output is complete before streaming, so an error in the last row cannot truncate the response.
    with translate_upload_errors(), ExitStack() as cleanup:
        directory = tempfile.TemporaryDirectory(prefix="wenlei-", ignore_cleanup_errors=True)
        cleanup.enter_context(directory)
        task = PredictFileTask(
            Path(directory.name),
            input_name,
            options.max_upload_mb,
            output_name,
            read_options,
            form.top_k,
            form.min_confidence,
            keep,
            form.min_probability,
            resolve_value_range(model.scale, form.min_value, form.max_value),
        )
        with task.upload_path.open("wb") as file:
            shutil.copyfileobj(form.file.file, file)
        result = run_upload_task(model, task, options.max_upload_memory_mb)
        chunks = _stream_file(task.output_path, cleanup.pop_all())
    metrics.record_predictions(result.document_count, result.abstention_count, result.counts)
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{_percent_encode(output_name)}",
        "Content-Length": str(task.output_path.stat().st_size),
        "X-Content-Type-Options": "nosniff",
        "Wenlei-Documents": str(result.document_count),
        "Wenlei-Abstentions": str(result.abstention_count),
        "Wenlei-Warnings": _percent_encode("\n".join(map(str, result.warnings))[:300]),
    }
    if not for_page:
        return StreamingResponse(chunks, headers=headers, media_type=MEDIA_TYPES[suffix])
    predictions = model.predict(result.preview.texts, min_confidence=form.min_confidence)
    summary = render_upload_summary(result, predictions)
    del headers["Content-Length"], headers["Wenlei-Warnings"]
    return _build_multipart_response(summary, chunks, headers)


def _build_multipart_response(summary: bytes, table: Iterator[bytes], headers: dict[str, str]) -> Response:
    """Return multipart form data, since proxies reject a header as long as `summary`."""
    boundary = secrets.token_hex(16)

    def format_header(name: str) -> bytes:
        disposition = f'Content-Disposition: form-data; name="{name}"; filename="{name}"'
        return f"--{boundary}\r\n{disposition}\r\nContent-Type: application/octet-stream\r\n\r\n".encode()

    parts = chain(
        [format_header("summary"), summary, b"\r\n", format_header("table")],
        table,
        [f"\r\n--{boundary}--\r\n".encode()],
    )
    return StreamingResponse(parts, headers=headers, media_type=f"multipart/form-data; boundary={boundary}")


def _percent_encode(text: str) -> str:
    return quote(text, safe="", errors="replace")


def _stream_file(path: Path, cleanup: ExitStack) -> Iterator[bytes]:
    with cleanup, path.open("rb") as file:
        yield from iter(lambda: file.read(MEGABYTE), b"")
