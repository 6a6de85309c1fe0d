"""Selects the next document: uncertainty sampling, a search for rare classes, and random checks."""

from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from wenlei.workbench.learning.snapshot import ModelSnapshot
from wenlei.workbench.storage.state import ImportedFile, State

Reason = Literal["check", "class", "doubt", "start", "chosen", "suspect"]

CHECK_INTERVAL = 4
MAX_AUDITS = 100  # Random checks of an LLM's labels. More would narrow the interval little.
MIN_LABELS_PER_CLASS = 3
RARE_CLASS_TURNS = 8  # Per class. After these a missing class may not exist, so it is sought less often.
UNCERTAIN_FRACTION = 0.02  # Sampling among the smallest margins keeps consecutive documents diverse.


class Selection(NamedTuple):
    document: int
    reason: Reason


@lru_cache(1)
def get_check_pool_mask(document_count: int) -> np.ndarray:
    """Reserve a fixed random subset for checks, so that uncertainty sampling cannot remove its hard documents."""
    return np.random.default_rng(0).random(document_count) < 1 / CHECK_INTERVAL


def select_document(
    state: State,
    snapshot: ModelSnapshot | None,
    excluded: list[int],
    only_checks: bool,
    file: ImportedFile | None = None,
) -> Selection | None:
    """Select deterministically among the waiting documents of `file`, avoiding `excluded` if possible."""
    pending = state.pending.copy()
    if file:
        pending &= np.isin(np.arange(len(pending)), file.documents)
    turn = len(state.labels) + len(state.audit_outcomes)
    if not file and (not pending.any() or turn % (2 if only_checks else CHECK_INTERVAL) == 1):
        auditable = sorted(set(state.llm_documents).difference(excluded))
        if auditable and len(state.audit_outcomes) < MAX_AUDITS:
            return Selection(auditable[np.random.default_rng(turn).integers(len(auditable))], "check")
    if not pending.any():
        return None
    if pending.sum() > pending[list(set(excluded))].sum():
        pending[excluded] = False
    random, reserved = np.random.default_rng(turn), get_check_pool_mask(len(pending))
    check_candidates, candidates = np.flatnonzero(pending & reserved), pending & ~reserved
    is_check_turn = only_checks or not candidates.any() or turn % CHECK_INTERVAL == CHECK_INTERVAL - 1
    if len(check_candidates) and snapshot and is_check_turn:
        return Selection(int(random.choice(check_candidates)), "check")
    candidates = candidates if candidates.any() else pending
    if snapshot:
        if (document := _select_rare_class_document(state, snapshot, candidates, turn)) is not None:
            return Selection(document, "class")
        # Documents with no known word, or newer than the model, are unranked and are sampled uniformly below.
        order = snapshot.margin_order
        ranked = order[candidates[order] & np.isfinite(snapshot.margins[order])]
        if len(ranked) and random.random() < len(ranked) / candidates.sum():
            return Selection(int(random.choice(ranked[: 1 + int(len(ranked) * UNCERTAIN_FRACTION)])), "doubt")
        if len(ranked) < candidates.sum():
            candidates[ranked] = False
    return Selection(int(random.choice(np.flatnonzero(candidates))), "start")


def _select_rare_class_document(
    state: State, snapshot: ModelSnapshot, candidates: np.ndarray, turn: int
) -> int | None:
    classes = state.taxonomy.classes
    if turn > RARE_CLASS_TURNS * len(classes) and turn % (2 * CHECK_INTERVAL):
        return None
    rare_ids = [
        class_id
        for class_id in snapshot.class_candidates
        if class_id in classes and state.class_counts[class_id] < MIN_LABELS_PER_CLASS
    ]
    if not rare_ids:
        return None
    class_id = rare_ids[np.random.default_rng(turn).integers(len(rare_ids))]
    return next((document for document in snapshot.class_candidates[class_id] if candidates[document]), None)
