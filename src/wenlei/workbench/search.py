"""The List screen's search and filters."""

from functools import cache, lru_cache
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from wenlei.text.characters import build_character_pairs
from wenlei.workbench.learning.snapshot import ModelSnapshot
from wenlei.workbench.learning.suspects import find_suspects
from wenlei.workbench.storage.state import DocumentPool, State


class SearchQuery(BaseModel):
    words: str = Field("", max_length=200)  # A text must contain each.
    show: Literal["all", "waiting", "labelled", "skipped", "suspect", "several", "llm"] = "all"
    given: int | None = None
    suggested: int | None = None
    file: int | None = None
    order: Literal["file", "surest", "doubtful"] = "file"
    page: int = Field(1, ge=1)


def fold_text(text: str) -> str:
    """Fold case, width and traditional characters as the model does. The length does not change."""
    return text.translate(_get_fold_table())


def search_documents(state: State, snapshot: ModelSnapshot | None, query: SearchQuery) -> list[int]:
    pool, answers, matches = state.pool, state.answers, _filter_by_status(state, snapshot, query.show)
    if query.file is not None:
        members = set(pool.files[query.file].documents.tolist() if query.file in pool.files else ())
        matches = [document for document in matches if document in members]
    if query.given is not None:
        matches = [document for document in matches if query.given in answers.get(document, ())]
    if query.suggested is not None:
        suggestions = snapshot.suggestions if snapshot else []
        accepted = {
            ids for ids in set(suggestions) if ids and query.suggested in state.taxonomy.resolve_ids(ids)
        }
        matches = [
            document
            for document in matches
            if document < len(suggestions) and suggestions[document] in accepted
        ]
    for word in fold_text(query.words).split() if query.words else ():
        texts = _fold_pool(pool)
        matches = [document for document in matches if word in texts[document]]
    if query.order != "file" and snapshot:
        confidences = np.pad(snapshot.confidences, (0, max(len(pool.texts) - len(snapshot.confidences), 0)))[
            matches
        ]
        order = np.argsort(-confidences if query.order == "surest" else confidences, kind="stable")
        matches = np.array(matches, np.int64)[order].tolist()
    return matches


def _filter_by_status(state: State, snapshot: ModelSnapshot | None, status: str) -> list[int]:
    if status == "suspect":
        return find_suspects(state, snapshot)
    if status == "llm":
        return state.llm_documents
    if status == "waiting":
        return np.flatnonzero(state.pending).tolist()
    if status == "labelled":
        return sorted(state.answers)
    if status == "several":
        return sorted(document for document, classes in state.answers.items() if len(classes) > 1)
    if status == "skipped":
        decided = np.flatnonzero(state.pool.present & ~state.pending).tolist()
        return [document for document in decided if document not in state.answers]
    return state.pool.ids.tolist()


@cache
def _get_fold_table() -> dict[int, int]:
    return dict(build_character_pairs().tolist())


@lru_cache(1)
def _fold_pool(pool: DocumentPool) -> list[str]:
    return list(map(fold_text, pool.texts))
