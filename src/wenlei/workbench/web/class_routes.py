"""The routes that change the classes. Each request has the `version` of the classes that its page showed."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import BaseModel, Field

from wenlei.clustering.pipeline import MAX_CLUSTERS
from wenlei.utils.i18n import plural
from wenlei.workbench.storage import class_edits
from wenlei.workbench.workbench import Workbench

ClassName = Annotated[str, Field(max_length=200)]
WordList = Annotated[str, Field(max_length=20_000)]


class VersionedRequest(BaseModel):
    version: int


class AddClassesRequest(VersionedRequest):
    names: list[ClassName]


class ClusterChoiceModel(BaseModel):
    name: ClassName
    keywords: Annotated[list[ClassName], Field(max_length=100)]
    into: int | None


class AcceptClustersRequest(VersionedRequest):
    clusters: Annotated[list[ClusterChoiceModel], Field(max_length=MAX_CLUSTERS)]


class EditClassRequest(VersionedRequest):
    name: ClassName | None = None
    parent: ClassName | None = None
    keywords: WordList | None = None
    always: WordList | None = None
    aliases: WordList | None = None
    description: Annotated[str, Field(max_length=2_000)] | None = None


class MergeRequest(VersionedRequest):
    into: int


class ModeRequest(VersionedRequest):
    several: bool


def create_class_router(workbench: Workbench) -> APIRouter:
    router, project = APIRouter(prefix="/api/classes"), workbench.project

    def apply_edit(request: VersionedRequest, build_edit: Any, **arguments: Any) -> dict[str, Any]:
        return {"change": project.edit_classes(request.version, partial(build_edit, **arguments))}

    @router.post("")
    def add_classes(request: AddClassesRequest) -> dict[str, Any]:
        return apply_edit(request, class_edits.add_classes, names=request.names)

    @router.post("/clusters")
    def accept_clusters(request: AcceptClustersRequest) -> dict[str, Any]:
        choices = [class_edits.ClusterChoice(**cluster.model_dump()) for cluster in request.clusters]
        return apply_edit(request, class_edits.accept_clusters, choices=choices)

    @router.post("/mode")
    def set_mode(request: ModeRequest) -> dict[str, Any]:
        count = 0 if request.several else project.state.answer_counts[()]
        message = plural(
            "{count:,} “none applies” answer is set aside. It returns if you allow several labels again.",
            "{count:,} “none applies” answers are set aside. They return if you allow several labels again.",
            count,
        )
        result = apply_edit(request, class_edits.set_mode, multi_label=request.several)
        return result | {"message": str(message) if count else None}

    @router.post("/{class_id}")
    def edit_class(class_id: int, request: EditClassRequest) -> dict[str, Any]:
        fields = request.model_dump(exclude={"version"}, exclude_none=True)
        return apply_edit(request, class_edits.edit_class, class_id=class_id, **fields)

    @router.post("/{class_id}/merge")
    def merge_class(class_id: int, request: MergeRequest) -> dict[str, Any]:
        return apply_edit(request, class_edits.merge_class, class_id=class_id, into=request.into)

    @router.post("/{class_id}/remove")
    def remove_class(class_id: int, request: VersionedRequest) -> dict[str, Any]:
        return apply_edit(request, class_edits.remove_class, class_id=class_id)

    return router
