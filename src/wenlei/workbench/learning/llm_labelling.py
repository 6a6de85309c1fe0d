"""Having an LLM label waiting documents."""

from collections import Counter

import numpy as np

from wenlei.annotation.documents import create_annotator
from wenlei.llm.cache import compute_hash
from wenlei.llm.endpoint import Endpoint
from wenlei.llm.task import LabellingTask
from wenlei.results.annotations import describe_annotations
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _
from wenlei.utils.progress import Cancelled, Progress
from wenlei.workbench.background_task import BackgroundTask
from wenlei.workbench.storage.labels import MANUAL_SOURCES
from wenlei.workbench.storage.project import Project
from wenlei.workbench.storage.state import State


class LlmLabeller:
    def __init__(self, project: Project, endpoint: Endpoint) -> None:
        self._project, self.endpoint = project, endpoint
        self.task = BackgroundTask()
        self.summary_message: str | None = None  # Of the last run.

    def start(self, count: int) -> None:
        state = self._project.state
        if len(state.taxonomy.classes) - len(state.taxonomy.parents) < 2:
            raise InputError(_("Name the classes first"))
        if not state.pending.any():
            raise InputError(_("No document is waiting"))
        self.task.start(lambda: self._label_documents(state, count))

    def _label_documents(self, state: State, count: int) -> None:
        """Save the answers as one change, even after a cancellation or an endpoint's error."""
        self.summary_message = None
        taxonomy, texts = state.taxonomy, state.pool.texts
        # A uniform sample leaves the waiting documents representative. Its order is fixed, so a repeat is cached.
        documents = sorted(
            np.flatnonzero(state.pending).tolist(), key=lambda document: compute_hash(texts[document])
        )[:count]
        human_labels = {
            texts[document]: tuple(taxonomy.get_names(classes))
            for document, classes in state.answers.items()
            if state.get_label(document).source in MANUAL_SOURCES
        }
        used_parents = taxonomy.get_names(taxonomy.parents & state.class_counts.keys())
        task = LabellingTask.from_label_table(taxonomy.table, taxonomy.multi_label, used_parents=used_parents)
        progress = Progress(False, callback=self.task.report_progress)
        annotator = create_annotator(self.endpoint, task, human_labels, count, progress)
        selected = [texts[document] for document in documents]
        try:
            annotations = annotator.label_texts(selected)
        except Cancelled:  # The client has stopped, so this only returns the answers so far.
            annotations = annotator.label_texts(selected)
        classes = {
            document: tuple(sorted(taxonomy.ids[name] for name in annotation.labels))
            for document, annotation in zip(documents, annotations, strict=True)
            if annotation.labels
        }
        self._project.save_llm_labels(self.endpoint.model, classes)
        self.summary_message = describe_annotations(
            Counter(item.reason for item in annotations), annotator.client.usage
        )
        annotator.client.raise_if_failed()
