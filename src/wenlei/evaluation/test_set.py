"""The test data of a comparison: its labels, the texts that each saved model reads, and other systems' predictions."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wenlei.corpus.class_lists import map_ids_to_names
from wenlei.corpus.corpus import Corpus
from wenlei.corpus.labels import Labels
from wenlei.corpus.options import Purpose, ReadOptions, TrainingSchema
from wenlei.corpus.scale import parse_values, require_values
from wenlei.corpus.spellings import count_labels, merge_spellings, rename_labels
from wenlei.evaluation.ordinal import build_value_predictions
from wenlei.io.inputs import Data, FilePath, load_corpus, load_held_out
from wenlei.io.reading import read_corpus
from wenlei.io.schema.label_records import read_class_names
from wenlei.io.streaming import stream_batches
from wenlei.model.classifier import Classifier
from wenlei.results.evaluation import build_label_mask
from wenlei.results.predictions import Predictions, Status
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _


@dataclass(frozen=True)
class TestSet:
    corpus: Corpus
    path: FilePath | None
    options: ReadOptions

    @classmethod
    def load(
        cls, data: Data, options: ReadOptions, training: Corpus | None, candidates: Iterable[object]
    ) -> Self:
        """Spell the labels as in `training` or, without it, as in the first saved model."""
        if training is None:
            schema = next(
                (
                    TrainingSchema.from_model(candidate)
                    for candidate in candidates
                    if isinstance(candidate, Classifier)
                ),
                None,
            )
        else:
            schema = TrainingSchema(
                tuple(training.classes), (), training.label_column, training.label_separator
            )
        options = replace(options, per_class=None, training_schema=schema)
        if not isinstance(data, str | os.PathLike):
            corpus = load_corpus(data, options) if training is None else load_held_out(data, training)
            return cls(corpus, None, options)
        return cls(
            read_corpus(data, options, purpose=Purpose.SCORE), None if str(data) == "-" else data, options
        )

    def read_texts(self, model: Classifier) -> list[str]:
        """Read the columns that `model` was trained on, which may differ between candidates."""
        if self.path is None or self.options.text_columns or model.text_columns == self.corpus.text_columns:
            return self.corpus.texts
        schema = replace(self.options.training_schema or TrainingSchema(), text_columns=model.text_columns)
        texts: dict[tuple[str, int], str] = {}
        for batch in stream_batches(
            self.path, replace(self.options, training_schema=schema), purpose=Purpose.SCORE
        ):
            texts.update(zip(zip(batch.sources, batch.row_numbers, strict=True), batch.texts, strict=True))
        return [texts[location] for location in self._locations]

    def read_predictions(self, column: str, is_ordinal: bool = False) -> Predictions:
        """Read another system's predictions. An empty cell counts as an error."""
        known = self.corpus.classes
        label_lists = self._read_labels(column)
        if is_ordinal and any(label_lists):
            # An empty cell is an abstention, so only the others must be numbers.
            answered = (row for row, labels in enumerate(label_lists) if labels)
            require_values(replace(self.corpus, label_lists=label_lists).take(answered))
            return build_value_predictions(parse_values(label_lists))
        label_lists = rename_labels(label_lists, merge_spellings([count_labels(label_lists)], known))
        if set(known).isdisjoint(set().union(*label_lists)):
            raise InputError(
                _("The column {column} holds none of the test data's labels. Check its name.", column=column)
            )
        classes = sorted(set(known).union(*label_lists))
        mask = build_label_mask(label_lists, classes)
        multi_label = self.corpus.multi_label or max(map(len, label_lists)) > 1
        statuses = np.where(mask.any(axis=1), Status.OK, Status.NO_LABEL).astype(np.uint8)
        return Predictions(
            classes, mask.astype(float), statuses, mask if multi_label else mask.argmax(axis=1)
        )

    def _read_labels(self, column: str) -> list[Labels]:
        if self.path is None:
            raise InputError(
                _("To score the column {column}, give {option} a file.", column=column, option=Option("test"))
            )
        # Streamed, since `read_corpus` would replace the predictions with a reviewer's corrections.
        options = replace(self.options, label_column=column, label_separator=self.corpus.label_separator)
        labels: dict[tuple[str, int], Labels] = {}
        for batch in stream_batches(self.path, options, purpose=Purpose.SCORE):
            origin, label_lists = batch.origin, batch.label_lists
            if not origin.has_corrections and self._is_label_column(origin.label_column, column):
                raise InputError(
                    _(
                        "The column {column} is read as the true labels too. Name those with {option}.",
                        column=column,
                        option=Option("label_column"),
                    )
                )
            if origin.class_file:
                unknown = set().union(*label_lists).difference(self.corpus.classes)
                label_lists = rename_labels(
                    label_lists, map_ids_to_names(unknown, read_class_names(origin.class_file))
                )
            labels.update(zip(zip(batch.sources, batch.row_numbers, strict=True), label_lists, strict=True))
        return [labels[location] for location in self._locations]

    def _is_label_column(self, name: str | None, column: str) -> bool:
        return column in self.options.label_columns or (name is not None and name == self.corpus.label_column)

    @property
    def _locations(self) -> list[tuple[str, int]]:
        return list(zip(self.corpus.sources, self.corpus.row_numbers, strict=True))
