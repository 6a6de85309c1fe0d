"""The full model: `wenlei train` on the exported files, stored in the directory."""

import hashlib
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Literal

import orjson

from wenlei import api
from wenlei.corpus.options import ReadOptions
from wenlei.model.classifier import Classifier
from wenlei.training.incremental import PRIOR_DOCUMENTS
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _
from wenlei.utils.progress import ProgressEvent
from wenlei.workbench.exchange import training_files
from wenlei.workbench.exchange.importing import create_scratch_directory
from wenlei.workbench.learning.learner import get_vectors_path
from wenlei.workbench.storage.database import MODEL_FILE_NAME
from wenlei.workbench.storage.project import Project
from wenlei.workbench.storage.state import State

ModelStatus = Literal["missing", "damaged", "outdated", "current"]


def get_model_status(project: Project) -> ModelStatus:
    path, state = project.directory / MODEL_FILE_NAME, project.state
    if not path.is_file():
        return "missing"
    if not _is_loadable(path, path.stat().st_mtime_ns, path.stat().st_size):
        return "damaged"
    return "current" if state.settings.get("trained_on") == _compute_fingerprint(state) else "outdated"


def read_full_model(project: Project) -> bytes:
    if (status := get_model_status(project)) == "missing":
        raise InputError(_("There is no model yet."))
    if status == "damaged":
        raise InputError(_("The full model's file is damaged. Train it again."))
    return (project.directory / MODEL_FILE_NAME).read_bytes()


def train_full_model(project: Project, on_progress: Callable[[ProgressEvent], None]) -> None:
    state = project.state
    if len(state.class_counts) < 2 and not (get_vectors_path(state) and len(state.taxonomy.classes) > 1):
        raise InputError(_("Label documents of at least two classes first."))
    if (
        state.taxonomy.multi_label and not state.multi_label_count
    ):  # `wenlei train` infers the mode from the data.
        raise InputError(
            _("No document has several labels yet. Label one so, or switch to one label a document.")
        )
    with create_scratch_directory(project.directory) as scratch:
        paths = {name: scratch / name for name in training_files.list_training_files(state)}
        for name, path in paths.items():
            path.write_bytes(training_files.build_training_file(state, name))
        model = api.train(
            paths.get(training_files.LABELS_FILE),
            reading=ReadOptions(
                text_columns=tuple(training_files.get_text_columns(state)),
                label_separator=training_files.get_label_separator(state),
            ),
            label_table=paths[training_files.CLASSES_FILE],
            unlabelled=paths.get(training_files.UNLABELLED_FILE),
            vectors=get_vectors_path(state),
            prior_documents=PRIOR_DOCUMENTS,
            progress=False,
            on_progress=on_progress,
        )
    on_progress(ProgressEvent(_("Saving"), 0, None))
    model.save(project.directory / MODEL_FILE_NAME)
    project.save_setting("trained_on", _compute_fingerprint(state))


@lru_cache(1)
def _is_loadable(path: Path, _modified_ns: int, _size: int) -> bool:
    try:
        Classifier.load(path)
    except InputError:
        return False
    return True


def _compute_fingerprint(state: State) -> str:
    inputs = [state.taxonomy.version, sorted(state.answers.items()), str(get_vectors_path(state))]
    return hashlib.sha256(orjson.dumps(inputs) + state.pool.ids.tobytes()).hexdigest()
