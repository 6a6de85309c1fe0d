"""The routes that train the full model, and download models and files."""

from functools import partial
from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from wenlei.model.classifier import Classifier
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _
from wenlei.web.uploads import translate_upload_errors
from wenlei.workbench.exchange import exporting, full_model, training_files
from wenlei.workbench.exchange.exporting import Download
from wenlei.workbench.learning.snapshot import ModelSnapshot
from wenlei.workbench.web.file_routes import ToggleRequest
from wenlei.workbench.workbench import Workbench

LEARNER_TIMEOUT_SECONDS = 60
_TRAINING_FILES = {
    "labels": training_files.LABELS_FILE,
    "classes": training_files.CLASSES_FILE,
    "unlabelled": training_files.UNLABELLED_FILE,
}


class ExportQuery(BaseModel):
    """The one choice that applies to the model's download and to the files' answers."""

    model: Literal["quick", "full"] = "quick"
    accuracy: float = Field(exporting.ALL_ROWS, ge=0, le=1, description="0 answers every row, and 1 none.")

    @property
    def is_promise(self) -> bool:
        return self.accuracy not in (exporting.ALL_ROWS, exporting.ONLY_LABELS)

    def get_model_name(self, workbench: Workbench) -> str:
        return f"{workbench.project.directory.name}-{self.model}.wenlei"


def create_export_router(workbench: Workbench) -> APIRouter:
    router, project, learner = APIRouter(prefix="/api"), workbench.project, workbench.learner

    def load_model(query: ExportQuery) -> tuple[bytes | None, ModelSnapshot | None]:
        if query.model == "full":
            return full_model.read_full_model(project), None
        # A snapshot that is about to be replaced would make two consecutive downloads disagree.
        if not learner.wait_until_idle(LEARNER_TIMEOUT_SECONDS):
            raise InputError(_("The model is still learning. Try again in a moment."))
        if learner.error_message:
            raise InputError(learner.error_message)
        snapshot = learner.snapshot
        return (exporting.serialize_quick_model(snapshot) if snapshot else None), snapshot

    @router.post("/training", status_code=204)
    def set_training(request: ToggleRequest) -> None:
        if request.on:
            workbench.training.start(
                partial(full_model.train_full_model, project, workbench.training.report_progress)
            )
        else:
            workbench.training.cancel()

    @router.get("/download/model")
    def download_model(query: Annotated[ExportQuery, Query()]) -> Response:
        if not (content := load_model(query)[0]):
            raise InputError(_("There is no model yet."))
        return _create_attachment(Download(query.get_model_name(workbench), content))

    @router.get("/download/files/{file_id}")
    def download_answers(file_id: int, query: Annotated[ExportQuery, Query()]) -> Response:
        if query.is_promise and query.model == "full":
            raise InputError(
                _("The random checks measure only the quick model. Choose it to ask for an accuracy.")
            )
        is_optional = (
            query.accuracy == exporting.ONLY_LABELS and query.model == "quick" and learner.error_message
        )
        content, snapshot = (None, None) if is_optional else load_model(query)
        state = project.state
        if not (file := state.pool.files.get(file_id)):
            raise InputError(_("That file has been taken out."))
        policy = exporting.choose_answer_policy(state, snapshot, file, query.accuracy)
        model = Classifier.from_bytes(content) if content else None  # Exactly the model that is downloaded.
        with translate_upload_errors():
            return _create_attachment(
                exporting.export_answered_file(project, file, model, policy, workbench.options)
            )

    @router.get("/download/{kind}")
    def download_training_file(kind: Literal["labels", "classes", "unlabelled"]) -> Response:
        name = _TRAINING_FILES[kind]
        return _create_attachment(Download(name, training_files.build_training_file(project.state, name)))

    return router


def _create_attachment(download: Download) -> Response:
    escape = partial(quote, safe="", errors="replace")
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{escape(download.name)}",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-store",
        "Wenlei-Warnings": escape("\n".join(map(str, download.warnings))[:600]),
    }
    return Response(download.content, headers=headers, media_type="application/octet-stream")
