"""The routes that import and delete files, and download word vectors."""

from typing import Any

from fastapi import APIRouter, Request
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException

from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Message, _, plural
from wenlei.web.options import MAX_FORM_FIELDS
from wenlei.web.uploads import translate_upload_errors
from wenlei.workbench.exchange.import_summary import summarize_import
from wenlei.workbench.exchange.importing import PendingUpload
from wenlei.workbench.exchange.sample import add_sample
from wenlei.workbench.exchange.upload_tasks import ImportSettings
from wenlei.workbench.storage.project import ImportResult
from wenlei.workbench.web.messages import get_control_names
from wenlei.workbench.web.shell import TEMPLATES
from wenlei.workbench.workbench import Workbench

MAX_DIRECTORY_FILES = 20_000


class ToggleRequest(BaseModel):
    on: bool


def create_file_router(workbench: Workbench) -> APIRouter:
    router, project, importer = APIRouter(prefix="/api"), workbench.project, workbench.importer

    def build_preview(ticket: str, settings: ImportSettings | None) -> dict[str, Any]:
        with translate_upload_errors():
            upload: PendingUpload = importer.parse(ticket, settings)
        summary = upload.parsed and summarize_import(
            project, upload.parsed.content, upload.settings.ignore_former_names
        )
        html = TEMPLATES.render("preview.html", upload=upload, summary=summary, controls=get_control_names())
        return {"ticket": ticket, "problem": upload.error and str(upload.error), "html": html}

    @router.post("/files")
    async def upload_files(request: Request) -> dict[str, Any]:
        """Take one `file`, or a directory as several whose names are relative paths."""
        with translate_upload_errors():
            try:
                async with request.form(max_files=MAX_DIRECTORY_FILES, max_fields=MAX_FORM_FIELDS) as form:
                    files = [
                        (item.filename or "", item.file)
                        for item in form.getlist("file")
                        if isinstance(item, UploadFile)
                    ]
                    if not files:
                        raise InputError(_("Send the file as the form's field `file`."))
                    ticket = await run_in_threadpool(importer.receive, files)
            except HTTPException as error:
                if isinstance(error.detail, Message):
                    raise
                raise InputError(
                    _("The upload is malformed, or has over {limit:,} files.", limit=MAX_DIRECTORY_FILES)
                ) from None
            if await run_in_threadpool(importer.restore, ticket):
                return {"ticket": None, "message": str(_("The stored copy of this file was restored."))}
        return await run_in_threadpool(build_preview, ticket, None)

    @router.post("/files/{ticket}/read")
    def parse_upload(ticket: str, settings: ImportSettings) -> dict[str, Any]:
        return build_preview(ticket, settings)

    @router.post("/files/{ticket}/accept")
    def accept_upload(ticket: str) -> dict[str, Any]:
        with translate_upload_errors():
            result = importer.accept(ticket)
        return result._asdict() | {"message": " ".join(map(str, _describe_import(result)))}

    @router.post("/files/{ticket}/discard", status_code=204)
    def discard_upload(ticket: str) -> None:
        importer.discard(ticket)

    @router.post("/files/{file_id}/delete", status_code=204)
    def delete_file(file_id: int) -> None:
        workbench.training.cancel()  # It may be training on the file's texts.
        project.delete_file(file_id)

    @router.post("/sample", status_code=204)
    def import_sample() -> None:
        with translate_upload_errors():
            add_sample(importer)

    @router.post("/vectors", status_code=204)
    def set_vectors(request: ToggleRequest) -> None:
        if request.on:
            workbench.vector_download.start(workbench.enable_vectors)
        else:
            project.save_setting("vectors", "")

    return router


def _describe_import(result: ImportResult) -> list[str]:
    messages: list[str] = [_("{name} was updated.", name=result.updated)] if result.updated else []
    messages.append(
        _(
            "New documents: {documents:,}. Labels taken: {labels:,}.",
            documents=result.documents,
            labels=result.labels,
        )
    )
    if result.corrections:
        messages.append(
            plural(
                "{count:,} correction was applied.", "{count:,} corrections were applied.", result.corrections
            )
        )
    if result.outranked:
        messages.append(
            _("Rows whose text has another label already, which stays: {count:,}.", count=result.outranked)
        )
    return messages
