"""The trained model's public interface."""

import hashlib
import math
import os
from collections.abc import Iterable, Mapping, Set
from copy import copy, deepcopy
from dataclasses import asdict, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, overload

import numpy as np

from wenlei.config.settings import Settings
from wenlei.corpus.corpus import Corpus, coerce_texts
from wenlei.corpus.options import Purpose, ReadOptions, TrainingSchema
from wenlei.corpus.scale import Scale
from wenlei.files.atomic import open_atomic
from wenlei.io.readers.frames import Frame, is_frame
from wenlei.io.schema.mappings import join_text_columns
from wenlei.io.schema.time_selection import check_time_column_source
from wenlei.model.artifact import ModelArtifact
from wenlei.model.attribution import (
    ExplanationRequest,
    explain_predictions,
    require_explainable,
)
from wenlei.model.class_options import ClassValues, resolve_class_values, resolve_keep_classes
from wenlei.model.decision_rules import apply_decision_rules
from wenlei.model.drift import ReservoirSample, detect_drift, detect_period_drift, require_drift_reference
from wenlei.model.keyword_rules import RuleMatches
from wenlei.model.novelty import find_new_words, find_recurring_lines
from wenlei.model.persistence import archive
from wenlei.model.scoring import evaluate_on_corpus
from wenlei.results.drift import Drift
from wenlei.results.evaluation import Evaluation
from wenlei.results.explanations import Explanation, Highlight
from wenlei.results.filtering import select_kept_rows
from wenlei.results.predictions import Predictions, Status
from wenlei.results.training import TrainingSummary
from wenlei.results.value_range import resolve_value_range
from wenlei.text.documents import CHUNK_CHARACTERS, Documents
from wenlei.utils.arrays import compute_offsets, split_evenly
from wenlei.utils.errors import InputError, describe_os_error
from wenlei.utils.i18n import Option, _
from wenlei.utils.limits import MAX_DOCUMENT_CHARACTERS, MAX_MODEL_BYTES
from wenlei.utils.progress import Progress
from wenlei.utils.threads import resolve_thread_count, thread_map
from wenlei.utils.validation import validate_number

Document = str | Mapping[str, Any]


class Classifier:
    """A trained model, from `wenlei.train` or `wenlei.load`.

    It is thread-safe and picklable, and a text's probabilities never depend on the other texts in its batch.
    A document is a string, or a mapping from column name to text. A data frame has a document in each row.
    """

    def __init__(self, artifact: ModelArtifact, threads: int | None = None) -> None:
        self.artifact = artifact
        self.threads = resolve_thread_count(threads)
        self._requested_threads = threads  # None means every core of the machine that opens a pickle
        self._source: bytes | None = None  # the file that was loaded, so that saving keeps the id
        self._format_version = archive.FORMAT_VERSION

    @classmethod
    def load(cls, path: str | os.PathLike[str], threads: int | None = None) -> "Classifier":
        """Open a model file. See `wenlei.load`."""
        try:
            with Path(path).open("rb") as file:
                is_plausible = (
                    file.peek(2).startswith(b"PK") and os.fstat(file.fileno()).st_size <= MAX_MODEL_BYTES
                )
                data = file.read() if is_plausible else b""
        except OSError as error:
            raise InputError(
                _(
                    "Cannot open the model {path}: {cause}. Check the name, or make a model with `wenlei train`.",
                    path=path,
                    cause=describe_os_error(error),
                )
            ) from None
        return cls.from_bytes(data, str(path), threads)

    @classmethod
    def from_bytes(cls, data: bytes, name: str = "The model", threads: int | None = None) -> "Classifier":
        """Open the bytes of a model file. `name` identifies them in an InputError."""
        artifact, format_version = archive.unpack(data, name)
        classifier = cls(artifact, threads)
        classifier._source, classifier._format_version = data, format_version
        return classifier

    def to_bytes(self) -> bytes:
        """Return the model file. A loaded model returns the bytes that it was loaded from."""
        return self._source or archive.pack(self.artifact)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file to `path` atomically.

        Raises:
            InputError: `path` cannot be written.
        """
        data = self.to_bytes()
        with open_atomic(path) as file:
            file.write(data)

    def __reduce__(self) -> tuple[Any, ...]:
        return Classifier.from_bytes, (self.to_bytes(), "The model", self._requested_threads)

    @cached_property
    def id(self) -> str:
        """The SHA-256 of the model file."""
        return hashlib.sha256(self.to_bytes()).hexdigest()

    @property
    def labels(self) -> list[str]:
        """The class names, in the order of the columns of `predict_proba`."""
        return list(self.artifact.labels)

    @property
    def parents(self) -> dict[str, str]:
        """Each class's parent, for the classes that have one."""
        return dict(self.artifact.classes.parents)

    @property
    def known_labels(self) -> list[str]:
        """Every label that a data file may use: class names, parents, ids and aliases."""
        return [*self.artifact.classes.nodes, *self.artifact.classes.synonyms]

    @property
    def multi_label(self) -> bool:
        return self.artifact.classes.multi_label

    @property
    def scale(self) -> Scale | None:
        """An ordinal model's scale, or None."""
        return self.artifact.classes.scale

    @property
    def explainable(self) -> bool:
        return self.artifact.ensemble.is_explainable

    @property
    def text_columns(self) -> tuple[str, ...]:
        return tuple(self.artifact.text_columns)

    @property
    def label_column(self) -> str | None:
        return self.artifact.label_column

    @property
    def label_separator(self) -> str | None:
        return self.artifact.label_separator

    @property
    def time_column(self) -> str | None:
        return self.artifact.time_column

    @property
    def settings(self) -> Settings:
        return Settings().with_overrides(self.artifact.settings)

    @property
    def summary(self) -> TrainingSummary:
        return self.artifact.summary

    @property
    def thresholds(self) -> dict[str, float]:
        """The stored threshold of each class that has one."""
        return dict(self.artifact.ensemble.stacker.decision_rule.class_thresholds)

    def with_thresholds(self, threshold: ClassValues | None) -> "Classifier":
        """Return a model that shares this one's weights, with `threshold` added to or replacing its thresholds.

        It has no drift statistics, since they describe the labels that the original thresholds give.

        Raises:
            InputError: A class is unknown, or a value is not from 0 to 1.
        """
        if not (overrides := resolve_class_values("threshold", threshold, self.artifact.classes)):
            return self
        artifact = copy(self.artifact)  # Unlike `replace`, this keeps the cached rule matcher.
        stacker, summary = artifact.ensemble.stacker, artifact.summary
        rule = replace(stacker.decision_rule, class_thresholds=self.thresholds | overrides)
        artifact.ensemble = replace(artifact.ensemble, stacker=replace(stacker, decision_rule=rule))
        points = [point for point in summary.operating_points if point.label not in overrides]
        artifact.summary, artifact.drift_reference = replace(summary, operating_points=points), None
        classifier = Classifier(artifact, self.threads)
        classifier._requested_threads = self._requested_threads
        return classifier

    def info(self) -> dict[str, Any]:
        """Return the description that `wenlei info --json` prints."""
        artifact, classes, summary = self.artifact, self.artifact.classes, self.summary
        description = {
            "id": self.id,
            "format_version": self._format_version,
            "model": artifact.settings["model"],
            "labels": self.labels,
            "multi_label": self.multi_label,
            "scale": classes.scale_kind,
            "ids": classes.ids,
            "aliases": classes.aliases,
            "parents": classes.parents,
            "rules": classes.rules,
            "explainable": self.explainable,
            "text_columns": artifact.text_columns,
            "label_column": self.label_column,
            "label_separator": self.label_separator,
            "time_column": self.time_column,
            "documents": summary.documents,
            "validation": summary.scores,
            "network_share": summary.network_share,
            "strongest_words": summary.strongest_words,
            "boilerplate": summary.boilerplate,
            "weights_ends": artifact.weights_ends,
            "prior_exponent": artifact.ensemble.stacker.decision_rule.prior_exponent,
            "thresholds": self.thresholds,
            "operating_points": list(map(asdict, summary.operating_points)),
            "recipe": artifact.auto_config,
            "settings": artifact.settings,
        }
        return deepcopy(description)

    def predict(
        self,
        texts: Document | Frame | Iterable[Document],
        top_k: int | None = None,
        min_confidence: float = 0.0,
        *,
        threshold: ClassValues | None = None,
        keep: str | Iterable[str] | None = None,
        min_probability: float | None = None,
        min_value: float | None = None,
        max_value: float | None = None,
        llm: str | None = None,
        llm_url: str | None = None,
        max_documents: int | None = None,
    ) -> Predictions:
        """Classify documents.

        Args:
            texts: The documents. A single document counts as a list of one.
            top_k: How many of the most probable classes each prediction's `scores` lists. None lists all.
            min_confidence: A prediction below this probability gets a parent class, or no label.
            threshold: By class, the probability from which it is predicted. It overrides a stored threshold.
            keep: Return only the documents that are given one of these classes. See `Predictions.indices`.
            min_probability: Instead, keep those for which the classes in `keep` together reach this probability.
            min_value: Return only the predictions of an ordinal model whose `value` is at least this.
            max_value: Likewise, at most this.
            llm: An LLM to ask about the documents below `min_confidence`. See `wenlei.annotate`.
            llm_url: Its endpoint.
            max_documents: The most documents to ask about.

        Returns:
            One prediction for each document, or for each that the filters select, in order.

        Raises:
            InputError: A document is not text, an option is out of range, or the endpoint cannot be used.
        """
        documents = self._coerce_texts(texts)
        value_range = resolve_value_range(self.scale, min_value, max_value)
        kept_classes = resolve_keep_classes(keep, min_probability, self.artifact.classes)
        predictions = self.with_thresholds(threshold)._predict(documents, top_k, min_confidence)[0]
        if (llm, llm_url, max_documents) != (None, None, None):
            from wenlei.model.llm_fallback import LlmFallback

            fallback = LlmFallback(
                self.artifact.classes, min_confidence, llm, llm_url, max_documents, Progress(False)
            )
            predictions = fallback.relabel_uncertain_rows(documents, predictions)
            fallback.raise_if_failed()
        if kept_classes:
            predictions = predictions.filter_rows(
                select_kept_rows(predictions, kept_classes, min_probability)
            )
        return predictions.filter_rows(value_range.select_rows(predictions)) if value_range else predictions

    def predict_proba(self, texts: Document | Frame | Iterable[Document]) -> np.ndarray:
        """Return the `[documents, classes]` probabilities of `texts`, with columns in the order of `labels`."""
        return self.predict(texts).probabilities

    @overload
    def explain(  # type: ignore[overload-overlap]
        self,
        texts: Document,
        top_k: int | None = None,
        min_confidence: float = 0.0,
        *,
        highlight: Highlight = "contribution",
    ) -> Explanation: ...
    @overload
    def explain(
        self,
        texts: Frame | Iterable[Document],
        top_k: int | None = None,
        min_confidence: float = 0.0,
        *,
        highlight: Highlight = "contribution",
    ) -> list[Explanation]: ...
    def explain(
        self,
        texts: Any,
        top_k: int | None = None,
        min_confidence: float = 0.0,
        *,
        highlight: Highlight = "contribution",
    ) -> Any:
        """Classify documents, and attribute each prediction to the words of its text.

        Args:
            texts: One document, or several.
            top_k: As for `predict`.
            min_confidence: As for `predict`.
            highlight: Whether a notebook shades each word by its "contribution" or by its "attention".

        Returns:
            One explanation for one document, and a list for several.

        Raises:
            InputError: The model's logits cannot be split by word, it has no attention to highlight, or `predict`
                would raise.
        """
        require_explainable(self.artifact, highlight)
        documents = self._coerce_texts(texts)
        explanations = self._explain(documents, [()] * len(documents), top_k, min_confidence)
        if highlight != "contribution":
            explanations = [explanation.with_highlight(highlight) for explanation in explanations]
        return explanations[0] if isinstance(texts, str | Mapping) else explanations

    def explain_against(self, texts: list[str], labels: Iterable[Iterable[str]]) -> list[Explanation]:
        """Explain `texts`, and include each text's true `labels` in its explanation's `by_label`."""
        return self._explain(texts, map(tuple, labels), None, 0.0)

    def evaluate(
        self,
        texts: Corpus | Frame | Iterable[str],
        labels: Iterable[Any] | None = None,
        *,
        time_column: str | int | None = None,
    ) -> Evaluation:
        """Score the model on labelled documents.

        Args:
            texts: A labelled corpus or data frame, or texts.
            labels: Each text's label or list of labels, unless `texts` has them.
            time_column: The data frame's column by which to score each period. None means the model's.

        Returns:
            Accuracy, F1, calibration and confusions, overall and by class.

        Raises:
            InputError: Labels are missing, or are multi-label for a single-label model.
        """
        check_time_column_source(texts, time_column)
        if isinstance(texts, Corpus):
            corpus = texts
        elif is_frame(texts):
            corpus = self._read_frame(
                texts, Purpose.SCORE if labels is None else Purpose.PREDICT, time_column
            )
            if labels is not None:
                corpus = replace(
                    Corpus.from_lists(corpus.texts, labels, self.label_separator), times=corpus.times
                )
        else:
            corpus = Corpus.from_lists(texts, labels, self.label_separator)
        return evaluate_on_corpus(self.predict(corpus.texts), corpus)

    def drift(
        self,
        texts: Corpus | Frame | Iterable[Document] | ReservoirSample,
        listing: bool = True,
        *,
        time_column: str | int | None = None,
    ) -> Drift:
        """Compare unlabelled documents with the model's validation data.

        Args:
            texts: The documents, of which at most 2,000 are sampled.
            listing: Whether to list new words and recurring lines too.
            time_column: The data frame's column by which to check each period. None means the model's.

        Returns:
            Whether the data has drifted, the causes, and an estimate of the accuracy if one is reliable.

        Raises:
            InputError: There are too few texts to tell, or the model has no validation statistics.
        """
        require_drift_reference(self.artifact)
        check_time_column_source(texts, time_column)
        if is_frame(texts):
            texts = self._read_frame(texts, Purpose.PREDICT, time_column)
        sample = texts if isinstance(texts, ReservoirSample) else ReservoirSample()
        if sample is not texts:
            sample.add(self._coerce_texts(texts), texts.times if isinstance(texts, Corpus) else ())
        documents = self.artifact.preprocessor.preprocess(sample.texts)
        predictions = self.predict(sample.texts)
        drift = detect_drift(self.artifact, sample, documents, predictions, self.threads)
        drift = replace(drift, periods=detect_period_drift(self.artifact, sample, documents, predictions))
        if not listing:
            return drift
        lines = find_recurring_lines(self.artifact, sample.texts)
        return replace(drift, new_words=find_new_words(self.artifact, documents), recurring_lines=lines)

    def _read_frame(self, frame: Frame, purpose: Purpose, time_column: str | int | None = None) -> Corpus:
        from wenlei.io.reading import read_corpus

        options = ReadOptions(
            training_schema=TrainingSchema.from_model(self), time_column=str(time_column or "")
        )
        return read_corpus(frame, options, purpose=purpose)

    def _coerce_texts(self, texts: Any) -> list[str]:
        if isinstance(texts, Corpus):
            return texts.texts
        if isinstance(texts, str | Mapping):
            texts = [texts]
        if type(texts) is list and set(map(type, texts)) <= {str}:
            return texts
        if is_frame(texts):
            return self._read_frame(texts, Purpose.PREDICT).texts
        if isinstance(texts, Iterable) and not isinstance(texts, bytes | Set):
            columns = self.text_columns
            texts = [
                join_text_columns(text, columns) if isinstance(text, Mapping) else text for text in texts
            ]
        return coerce_texts(texts)

    def _predict(
        self, texts: list[str], top_k: int | None, min_confidence: float, keep_logits: bool = False
    ) -> tuple[Predictions, list[tuple[np.ndarray, bool, float]]]:
        """With `keep_logits`, also return each row's logits, whether it was escalated, and its evidence."""
        validate_prediction_options(top_k, min_confidence)
        if min_confidence:
            self.artifact.classes.require_labels("min_confidence")
        model, stacker, matcher = self.artifact, self.artifact.ensemble.stacker, self.artifact.rule_matcher
        lengths = np.fromiter(map(len, texts), np.int64, len(texts))
        too_long = lengths > MAX_DOCUMENT_CHARACTERS
        if too_long.any():
            texts = ["" if is_too_long else text for text, is_too_long in zip(texts, too_long, strict=True)]
        probabilities = np.empty((len(texts), len(model.labels)))
        statuses = np.empty(len(texts), np.uint8)
        matches: RuleMatches = {}

        def predict_chunk(chunk: slice) -> Iterable[tuple[np.ndarray, bool, float]]:
            if matcher:
                matches.update(matcher.match_texts(texts[chunk], chunk.start))
            normalised = model.preprocessor.normalise(texts[chunk])
            failures = np.where(normalised.characters.lengths, Status.UNKNOWN, Status.EMPTY)
            documents = Documents(
                model.preprocessor, model.preprocessor.strip_boilerplate(normalised).characters
            )
            stacked = model.ensemble.score(documents)
            probabilities[chunk] = stacker.compute_probabilities(stacked, documents)
            statuses[chunk] = np.where(stacked.has_evidence, Status.OK, failures)
            return (
                zip(stacked.logits, stacked.escalated, stacked.evidence, strict=True) if keep_logits else ()
            )

        details = list(
            chain.from_iterable(thread_map(predict_chunk, self._split_chunks(lengths), self.threads))
        )
        statuses[too_long] = Status.TOO_LONG
        predictions = apply_decision_rules(
            model.classes, stacker.decision_rule, probabilities, statuses, matches, top_k, min_confidence
        )
        return predictions, details

    def _explain(
        self,
        texts: list[str],
        extra_labels: Iterable[tuple[str, ...]],
        top_k: int | None,
        min_confidence: float,
    ) -> list[Explanation]:
        require_explainable(self.artifact)
        predictions, details = self._predict(texts, top_k, min_confidence, keep_logits=True)
        requests = [
            ExplanationRequest(text, prediction, *detail, labels)
            for text, prediction, detail, labels in zip(
                texts, predictions, details, extra_labels, strict=True
            )
        ]
        chunks = self._split_chunks(np.fromiter(map(len, texts), np.int64, len(texts)))
        explained = thread_map(
            lambda chunk: explain_predictions(self.artifact, requests[chunk]), chunks, self.threads
        )
        return list(chain.from_iterable(explained))

    def _split_chunks(self, lengths: np.ndarray) -> list[slice]:
        """Split texts of these `lengths` into chunks that give every thread the same amount of work."""
        offsets = compute_offsets(lengths + 1)
        size = int(offsets[-1])
        min_size = min(
            component.scorer.min_chunk_characters for component in self.artifact.ensemble.components
        )
        chunk_count = self.threads * math.ceil(size / self.threads / CHUNK_CHARACTERS)
        return split_evenly(offsets, min(chunk_count, math.ceil(size / min_size)))

    def __repr__(self) -> str:
        return f"<Classifier {self.artifact.settings['model']} of {len(self.artifact.labels)} classes>"

    def _repr_html_(self) -> str:
        return self.summary._repr_html_()


def validate_prediction_options(top_k: int | None, min_confidence: float) -> None:
    if top_k is not None:
        validate_number(Option("top_k"), top_k, int, 1)
    if type(min_confidence) is not float or not 0 <= min_confidence <= 1:
        validate_number(Option("min_confidence"), min_confidence, float, 0, 1)
