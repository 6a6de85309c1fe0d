"""An open directory, with its learner, its importer and its background tasks."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from wenlei.llm.endpoint import Endpoint
from wenlei.vectors.sources import RECOMMENDED_VECTORS, locate_vectors
from wenlei.web.options import ServerOptions
from wenlei.workbench.background_task import BackgroundTask
from wenlei.workbench.exchange.importing import Importer, parse_stored_file
from wenlei.workbench.learning.active_learning import Selection, select_document
from wenlei.workbench.learning.cluster_proposals import ClusterProposer
from wenlei.workbench.learning.learner import Learner
from wenlei.workbench.learning.llm_labelling import LlmLabeller
from wenlei.workbench.storage.project import Project, open_project

LEASE_SECONDS = 300  # How long a document that one tab shows is withheld from the others.


class Workbench:
    def __init__(
        self, project: Project, options: ServerOptions, vectors_source: str, endpoint: Endpoint | None
    ) -> None:
        self.project, self.options, self.vectors_source = project, options, vectors_source
        self.learner, self.importer = Learner(project), Importer(project, options)
        self.training, self.vector_download = BackgroundTask(), BackgroundTask()
        self.llm_labeller = LlmLabeller(project, endpoint) if endpoint else None
        self.cluster_proposer = ClusterProposer()
        self._leases: dict[str, tuple[Selection, float]] = {}  # By tab, with the time of the last request.

    @property
    def uses_recommended_vectors(self) -> bool:
        return self.vectors_source == RECOMMENDED_VECTORS

    def lease_next_document(
        self, tab: str, only_checks: bool, file_id: int | None = None
    ) -> Selection | None:
        """Return the same document to a tab until it is decided, so that a reload skips none."""
        state, now = self.project.state, time.monotonic()
        leases = {
            name: selection
            for name, (selection, leased_at) in list(self._leases.items())
            if now - leased_at < LEASE_SECONDS
        }
        selection, file = leases.pop(tab, None), state.pool.files.get(file_id or 0)
        if (
            not selection
            or not (state.pending[selection.document] or self.is_audit(tab, selection.document))
            or (only_checks and selection.reason != "check")
            or (file and selection.document not in file.documents)
        ):
            excluded = [lease.document for lease in leases.values()]
            selection = select_document(state, self.learner.snapshot, excluded, only_checks, file)
        if selection:
            self._leases[tab] = (selection, now)
        return selection

    def is_random_check(self, tab: str, document: int) -> bool:
        return tab in self._leases and self._leases[tab][0] == (document, "check")

    def is_audit(self, tab: str, document: int) -> bool:
        """Return whether `tab` shows `document` as a random check of an LLM's label."""
        return self.is_random_check(tab, document) and self.project.state.get_label(document).source == "llm"

    def enable_vectors(self) -> None:
        """Download the vectors if necessary. Their local path is stored, so a restart uses no network."""
        self.project.save_setting("vectors", str(locate_vectors(self.vectors_source).resolve()))


@contextmanager
def open_workbench(
    directory: Path, options: ServerOptions, vectors: str | None = None, endpoint: Endpoint | None = None
) -> Iterator[Workbench]:
    with open_project(directory, partial(parse_stored_file, directory, options)) as project:
        workbench = Workbench(project, options, vectors or RECOMMENDED_VECTORS, endpoint)
        if vectors:
            workbench.enable_vectors()
        with workbench.learner.run_in_background():
            yield workbench
            workbench.training.cancel()
            if workbench.llm_labeller:
                workbench.llm_labeller.task.cancel()
