"""The models, and the user's files with their answers."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from wenlei.batch.file_tasks import get_output_suffix
from wenlei.batch.prediction import build_prediction_columns
from wenlei.corpus.column_names import (
    ANSWER,
    ANSWERED_BY,
    PREDICTED_CONFIDENCE,
    PREDICTED_LABEL,
    PREDICTED_REASON,
)
from wenlei.io.formats import strip_compression_suffix
from wenlei.io.writers.review import format_label_cell
from wenlei.model.classifier import Classifier
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _
from wenlei.web.options import ServerOptions
from wenlei.workbench.exchange.importing import (
    EXPORT_SUFFIX,
    create_scratch_directory,
    is_intact,
    run_file_task,
)
from wenlei.workbench.exchange.training_files import format_command, get_label_separator, get_text_columns
from wenlei.workbench.exchange.upload_tasks import AnswerTask, ImportSettings
from wenlei.workbench.learning.accuracy import Automation, CheckStatistics
from wenlei.workbench.learning.snapshot import ModelSnapshot
from wenlei.workbench.storage.database import compute_document_key
from wenlei.workbench.storage.labels import MANUAL_SOURCES
from wenlei.workbench.storage.project import Project
from wenlei.workbench.storage.state import ImportedFile, State

ALL_ROWS, ONLY_LABELS = 0.0, 1.0  # The two values of `accuracy` that are not promises.


class Download(NamedTuple):
    name: str
    content: bytes
    warnings: tuple[str, ...] = ()


class AnswerPolicy(NamedTuple):
    """Which unlabelled rows of a file the model answers."""

    uses_model: bool
    min_confidence: float = 0.0
    automation: Automation | None = None


def serialize_quick_model(snapshot: ModelSnapshot) -> bytes:
    """Add the columns and the separator, which `wenlei predict` needs to read and write as the workbench does."""
    text_columns, separator = get_text_columns(snapshot.state), get_label_separator(snapshot.state)
    return Classifier(
        replace(snapshot.model.artifact, text_columns=text_columns, label_separator=separator)
    ).to_bytes()


def choose_answer_policy(
    state: State, snapshot: ModelSnapshot | None, file: ImportedFile, accuracy: float
) -> AnswerPolicy:
    if accuracy in (ALL_ROWS, ONLY_LABELS):
        return AnswerPolicy(accuracy == ALL_ROWS)
    automation = CheckStatistics(state).find_automation(file, accuracy)
    waiting = file.documents[state.pending[file.documents]]
    if not (automation and snapshot and len(waiting) and waiting.max() < len(snapshot.confidences)):
        return AnswerPolicy(False)
    return AnswerPolicy(True, automation.compute_min_confidence(snapshot.confidences[waiting]), automation)


def get_output_name(file: ImportedFile) -> str:
    name = strip_compression_suffix(file.name)
    is_directory = file.versions[0].settings.get("whole_files") or file.versions[0].settings.get("is_archive")
    return f"{name.stem}{EXPORT_SUFFIX}{'.csv' if is_directory else get_output_suffix(name)}"


def format_predict_command(state: State, file: ImportedFile, model_name: str, policy: AnswerPolicy) -> str:
    """Return the command that gives the `predicted_` columns of `export_answered_file`."""
    version = file.versions[0]
    settings, columns = ImportSettings(**version.settings), version.columns["text"]
    options = [
        ("--text-column", name)
        for name in settings.text_columns or columns
        if columns != get_text_columns(state)
    ]
    options += [("--sheet", name) for name in settings.sheets]
    options += [(f"--{key}", value) for key in ("encoding", "delimiter") if (value := getattr(settings, key))]
    options += [("--min-confidence", f"{policy.min_confidence:g}")] if policy.min_confidence else []
    # `wenlei predict` takes a file as one document only inside a directory.
    source = "DIRECTORY" if settings.whole_files and not settings.is_archive else file.name
    return format_command("predict", [model_name, source], [*options, ("-o", get_output_name(file))])


def export_answered_file(
    project: Project,
    file: ImportedFile,
    model: Classifier | None,
    policy: AnswerPolicy,
    options: ServerOptions,
) -> Download:
    state, version, name = project.state, file.export_version, get_output_name(file)
    if not is_intact(project, version):
        raise InputError(
            _(
                "The stored copy of {name} is missing or damaged. Drop that file here again to restore it.",
                name=version.name,
            )
        )
    predictor = _AnswerPredictor(state, project.get_document_ids(), model, policy)
    with create_scratch_directory(project.directory) as scratch:
        settings, classes = ImportSettings(**version.settings), list(state.taxonomy.ids)
        task = AnswerTask(scratch, version.name, options.max_upload_mb, settings, name, classes)
        warnings = run_file_task(task, project.get_stored_path(version.digest), options, predictor)
        return Download(name, task.output_path.read_bytes(), tuple(warnings))


@dataclass(frozen=True)
class _AnswerPredictor:
    state: State
    document_ids: dict[bytes, int]
    model: Classifier | None
    policy: AnswerPolicy

    def predict(self, texts: list[str]) -> dict[str, list[Any]]:
        """Return the label in force as each text's answer, or else the model's if the policy allows."""
        state, min_confidence = self.state, self.policy.min_confidence
        blank: list[Any] = [None] * len(texts)
        columns = dict.fromkeys((PREDICTED_LABEL, PREDICTED_CONFIDENCE, PREDICTED_REASON), blank)
        if self.model:
            predictions = self.model.predict(texts, min_confidence=min_confidence)
            columns = build_prediction_columns(predictions, self.model.label_separator, bool(min_confidence))
        answers = list(columns[PREDICTED_LABEL] if self.policy.uses_model else blank)
        authors = [answer and "model" for answer in answers]
        separator = get_label_separator(state)
        for row, text in enumerate(texts):
            label = state.get_label(self.document_ids.get(compute_document_key(text), -1))
            if label.classes is not None and (label.source != "llm" or self.policy.uses_model):
                answers[row] = format_label_cell(state.taxonomy.get_names(label.classes), separator)
                authors[row] = (
                    "person" if label.source in MANUAL_SOURCES else "llm" if label.source == "llm" else "bulk"
                )
        return {ANSWER: answers, ANSWERED_BY: authors} | columns
