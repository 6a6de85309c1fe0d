"""Clusters of the imported documents, which an empty Classes screen offers as classes."""

import threading
from functools import partial
from pathlib import Path
from typing import NamedTuple

from wenlei.clustering.pipeline import cluster_texts
from wenlei.results.clusters import Cluster
from wenlei.utils.progress import Progress
from wenlei.vectors.sources import locate_vectors
from wenlei.workbench.background_task import BackgroundTask, describe_error
from wenlei.workbench.learning.learner import get_vectors_path
from wenlei.workbench.storage.state import DocumentPool, State

MIN_DOCUMENTS = 50


class _Inputs(NamedTuple):
    pool: DocumentPool
    vectors: Path | None
    cluster_count: int | None


class Proposal(NamedTuple):
    clusters: list[Cluster]
    error_message: str | None = None
    is_pending: bool = False


class ClusterProposer:
    """Clusters on a background thread, and keeps the latest result in memory."""

    def __init__(self) -> None:
        self.task, self._lock = BackgroundTask(), threading.Lock()
        self._latest: tuple[_Inputs, Proposal] | None = None

    def request_proposal(self, state: State, cluster_count: int | None) -> Proposal | None:
        """Return the clusters for `state`, starting to compute them if necessary, or None if none are offered."""
        if state.taxonomy.classes or len(state.pool.ids) < MIN_DOCUMENTS:
            return None
        inputs = _Inputs(state.pool, get_vectors_path(state), cluster_count)
        with self._lock:
            if (latest := self._latest) and latest[0] == inputs:
                return latest[1]
            if not self.task.is_running:
                self.task.start(partial(self._compute_proposal, inputs))
        return Proposal([], is_pending=True)

    def _compute_proposal(self, inputs: _Inputs) -> None:
        texts = [inputs.pool.texts[document] for document in inputs.pool.ids]
        try:
            vectors = inputs.vectors and locate_vectors(inputs.vectors)
            proposal = Proposal(
                cluster_texts(texts, inputs.cluster_count, vectors, 0, 1, Progress(False)).clusters
            )
        except Exception as error:  # Stored with its inputs, so that polling does not start the task again.
            proposal = Proposal([], describe_error(error))
        self._latest = inputs, proposal
