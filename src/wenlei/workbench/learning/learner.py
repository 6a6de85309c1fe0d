"""The thread that retrains. Labelling reads its latest snapshot, and never waits for the next."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from threadpoolctl import threadpool_limits

from wenlei.training.dataset import Resources
from wenlei.training.incremental import IncrementalTrainer
from wenlei.utils.progress import Cancelled, Progress, ProgressEvent
from wenlei.vectors.sources import locate_vectors
from wenlei.workbench.background_task import describe_error
from wenlei.workbench.learning.snapshot import ModelSnapshot
from wenlei.workbench.storage.project import Project
from wenlei.workbench.storage.state import State

DEBOUNCE_SECONDS, MAX_DEBOUNCE_SECONDS = 0.15, 0.6


class Learner:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._changed, self._finished, self._is_stopping = threading.Event(), threading.Condition(), False
        self._trainer: IncrementalTrainer | None = None
        self._trainer_key: object = None
        self._processed_state: State | None = None
        self.snapshot: ModelSnapshot | None = None
        self.error_message: str | None = None
        project.on_change = self._changed.set

    @property
    def is_busy(self) -> bool:
        return self._processed_state is not self._project.state

    def wait_until_idle(self, timeout: float) -> bool:
        with self._finished:
            return self._finished.wait_for(lambda: not self.is_busy, timeout)

    @contextmanager
    def run_in_background(self) -> Iterator[None]:
        thread = threading.Thread(target=self._run, name="learner", daemon=True)
        self._changed.set()
        thread.start()
        try:
            # The matrices are small, and BLAS's threads spin for minutes on a busy machine.
            with threadpool_limits(1, "blas"):
                yield
        finally:
            self._is_stopping = True
            self._changed.set()
            thread.join()

    def train(self, state: State) -> ModelSnapshot | None:
        """Return None if `state` has too little to learn from."""
        pool, taxonomy, vectors = state.pool, state.taxonomy, get_vectors_path(state)
        has_descriptions = vectors or any(item.keywords or item.always for item in taxonomy.classes.values())
        if (
            len(taxonomy.classes) < 2
            or not len(pool.ids)
            or not (has_descriptions or len(state.class_counts) > 1)
        ):
            return None
        used_parents = taxonomy.get_names(taxonomy.parents & state.class_counts.keys())
        key = (pool, taxonomy.version, vectors, used_parents)
        if not self._trainer or self._trainer_key != key:
            self._trainer = None  # Frees its memory first.
            texts = [pool.texts[document] for document in pool.ids.tolist()]
            progress = Progress(False, callback=self._raise_if_stopping)
            resources = Resources(1, "cpu", progress, vectors and locate_vectors(vectors))
            self._trainer = IncrementalTrainer(
                texts, taxonomy.table, used_parents, taxonomy.multi_label, resources
            )
            self._trainer_key = key
        rows = pool.ids.searchsorted(list(state.answers)).tolist()
        names = {classes: taxonomy.get_names(classes) for classes in state.answer_counts}
        labels = {row: names[classes] for row, classes in zip(rows, state.answers.values(), strict=True)}
        return ModelSnapshot.from_fit(state, self._trainer.fit(labels))

    def _run(self) -> None:
        while self._changed.wait() and not self._is_stopping:
            deadline = time.monotonic() + MAX_DEBOUNCE_SECONDS
            self._changed.clear()
            while (
                time.monotonic() < deadline and self._changed.wait(DEBOUNCE_SECONDS) and not self._is_stopping
            ):
                self._changed.clear()
            state = self._project.state
            try:
                if not self._is_stopping:
                    self.snapshot, self.error_message = self.train(state), None
            except Exception as error:
                self.error_message = describe_error(error)
            with self._finished:
                self._processed_state = state
                self._finished.notify_all()

    def _raise_if_stopping(self, event: ProgressEvent) -> None:
        if self._is_stopping:
            raise Cancelled


def get_vectors_path(state: State) -> Path | None:
    return Path(path) if (path := state.settings.get("vectors")) else None
