"""The routes that show documents, save labels, and undo changes."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from wenlei.corpus.table import format_list
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _
from wenlei.workbench.learning.accuracy import CheckStatistics
from wenlei.workbench.learning.active_learning import Selection
from wenlei.workbench.learning.suspects import find_suspects
from wenlei.workbench.search import SearchQuery, search_documents
from wenlei.workbench.storage.project import BulkAction
from wenlei.workbench.storage.taxonomy import ClassIds
from wenlei.workbench.web.screens import build_document_card
from wenlei.workbench.workbench import Workbench

TabId = Annotated[str, Field(max_length=64)]
Id = Annotated[int, Field(ge=0, lt=2**53)]


class NextQuery(BaseModel):
    tab: TabId = ""
    only_checks: bool = False
    file: Id | None = Field(None, description="Select only among this file's documents.")
    review: Id | None = Field(None, description="Return the suspect label at this position instead.")
    document: int | None = Field(None, description="Return this document instead.")


class LabelRequest(BaseModel):
    documents: dict[Id, Id] = Field(
        min_length=1, max_length=1, description="The document, with its `version`."
    )
    action: Literal["label", "skip"] = "label"
    classes: list[Id] = []
    tab: TabId = ""


class BulkRequest(BaseModel):
    documents: dict[Id, Id] = Field(min_length=1, description="Each document, with its `version`.")
    action: BulkAction = "label"
    classes: list[Id] | dict[Id, list[Id]] = Field([], description="For all the documents, or for each.")
    overwrite: bool = Field(False, description="Also replace labels that were given by hand or in a file.")


class UndoRequest(BaseModel):
    change: Id


def create_label_router(workbench: Workbench) -> APIRouter:
    router, project, learner = APIRouter(prefix="/api"), workbench.project, workbench.learner

    @router.get("/state")
    def get_state() -> dict[str, Any]:
        is_busy, state, snapshot, training = (
            learner.is_busy,
            project.state,
            learner.snapshot,
            workbench.training,
        )
        estimate = CheckStatistics(state).estimate_accuracy()
        return {
            "documents": len(state.pool.ids),
            "labelled": len(state.answers),
            "classes": [{"id": class_id, "name": name} for name, class_id in state.taxonomy.ids.items()],
            "classes_version": state.taxonomy.version,
            "several": state.taxonomy.multi_label,
            "learning": is_busy,
            "learned": len(snapshot.state.answers) if snapshot else None,
            "problem": learner.error_message and str(learner.error_message),
            "estimate": estimate and estimate._asdict(),
            "training": training.is_running,
            "training_problem": training.error_message and str(training.error_message),
            "llm_running": bool(workbench.llm_labeller and workbench.llm_labeller.task.is_running),
            "fetching": workbench.vector_download.is_running,
        }

    @router.get("/next")
    def get_next_document(query: Annotated[NextQuery, Query()]) -> dict[str, Any]:
        state, document = project.state, query.document
        if document is not None:
            if not state.has_document(document):
                raise InputError(_("That document's file has been taken out."))
            is_check = workbench.is_random_check(query.tab, document)
            return build_document_card(workbench, Selection(document, "check" if is_check else "chosen"))
        if query.review is None:
            return build_document_card(
                workbench, workbench.lease_next_document(query.tab, query.only_checks, query.file)
            )
        suspects = find_suspects(state, learner.snapshot)[query.review :]
        return build_document_card(
            workbench, Selection(suspects[0], "suspect") if suspects else None, len(suspects)
        )

    @router.post("/labels")
    def save_label(request: LabelRequest) -> dict[str, int]:
        [(document, version)] = request.documents.items()
        if request.action == "skip":
            return {"change": project.save_label(document, version, None)}
        snapshot, check = learner.snapshot, None
        is_audit = workbench.is_audit(request.tab, document)
        if snapshot and not is_audit and workbench.is_random_check(request.tab, document):
            check = snapshot.create_check(document, project.state)
        return {
            "change": project.save_label(document, version, _to_class_ids(request.classes), check, is_audit)
        }

    @router.post("/bulk")
    def save_bulk(request: BulkRequest) -> dict[str, Any]:
        if isinstance(request.classes, list):
            classes = dict.fromkeys(request.documents, _to_class_ids(request.classes))
        elif request.classes.keys() >= request.documents.keys():
            classes = {document: _to_class_ids(request.classes[document]) for document in request.documents}
        else:
            raise InputError(_("Give each document its classes."))
        classes = {} if request.action == "clear" else classes
        return project.save_bulk(request.documents, request.action, classes, request.overwrite)._asdict()

    @router.get("/documents")
    def find_documents(query: Annotated[SearchQuery, Query()]) -> dict[str, Any]:
        """Return every match, with its `version`."""
        state = project.state
        matches = search_documents(state, learner.snapshot, query)
        return {"documents": {document: state.get_label(document).change for document in matches}}

    @router.post("/undo")
    def undo_change(request: UndoRequest) -> dict[str, Any]:
        document, retained = project.undo(request.change)
        message = _("Undone")
        if retained:
            message = _(
                "Undone. These classes stay, since labels or files use them: {names}.",
                names=format_list(retained),
            )
        return {"document": document, "message": str(message)}

    @router.post("/redo")
    def redo_change(request: UndoRequest) -> dict[str, Any]:
        project.undo(request.change, redo=True)
        return {"message": str(_("Restored"))}

    return router


def _to_class_ids(classes: list[int]) -> ClassIds:
    return tuple(sorted(set(classes)))
