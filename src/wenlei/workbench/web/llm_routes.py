"""The routes that start and cancel an LLM's labelling."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from wenlei.workbench.workbench import Workbench


class LlmRequest(BaseModel):
    count: int = Field(ge=1, strict=True, description="The most documents to send.")


def create_llm_router(workbench: Workbench) -> APIRouter:
    """There are no routes unless the workbench was started with an LLM."""
    router = APIRouter(prefix="/api/llm")
    if not (labeller := workbench.llm_labeller):
        return router

    @router.post("", status_code=204)
    def start_labelling(request: LlmRequest) -> None:
        labeller.start(request.count)

    @router.post("/cancel", status_code=204)
    def cancel_labelling() -> None:
        labeller.task.cancel()

    return router
