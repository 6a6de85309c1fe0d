"""Retraining on the same texts as their labels arrive, for active learning."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wenlei.config.settings import Settings
from wenlei.corpus.corpus import Corpus
from wenlei.corpus.label_table import LabelTable
from wenlei.model.artifact import ModelArtifact
from wenlei.results.predictions import Predictions
from wenlei.training.checks import check_trainable, find_readable
from wenlei.training.dataset import Resources, build_dataset
from wenlei.training.label_schema import check_rules, resolve_label_schema
from wenlei.training.preparation import RowRoles, build_class_descriptions
from wenlei.training.trainer import Trainer

MAX_POOL_DOCUMENTS, MAX_POOL_CHARACTERS = 5_000, 300_000  # keeps a fit to about a second
PRIOR_DOCUMENTS = 20  # per class, since labels chosen by uncertainty misrepresent the class shares


class IncrementalFit(NamedTuple):
    model: ModelArtifact
    validation_rows: np.ndarray
    validation_predictions: Predictions  # out-of-fold


class IncrementalTrainer:
    """Preprocesses the texts, and computes their word vector features, only once."""

    def __init__(
        self,
        texts: list[str],
        table: LabelTable,
        used_parents: Collection[str],
        multi_label: bool,
        resources: Resources,
    ) -> None:
        """A parent class can be a label only if it is in `used_parents`."""
        self._settings, self._resources = Settings(model="ngrams", prior_documents=PRIOR_DOCUMENTS), resources
        parents = Corpus.from_lists(list(used_parents), label_separator="")
        parents = replace(parents, label_lists=[(name,) for name in used_parents], multi_label=multi_label)
        parents, classes = resolve_label_schema(parents, table)
        check_trainable(parents, classes)
        corpus = Corpus.from_lists(texts).concatenate(
            build_class_descriptions(parents, classes, table, self._settings, resources)
        )
        rows, description_rows = np.split(np.arange(len(corpus)), [len(texts)])
        self._dataset = build_dataset(corpus, classes, self._settings, resources, rows, description_rows)
        check_rules(self._dataset)
        shuffled = np.random.default_rng(self._settings.seed).permutation(rows)[: 4 * MAX_POOL_DOCUMENTS]
        self._pool = shuffled[find_readable(self._dataset, shuffled)]

    def fit(self, labels: Mapping[int, Sequence[str]]) -> IncrementalFit:
        """`labels` maps a row to its class names."""
        dataset, rows = self._dataset, np.array(sorted(labels), np.int64)
        label_lists, targets = list(dataset.corpus.label_lists), dataset.targets.copy()
        for row, names in labels.items():
            label_lists[row] = tuple(names)
        targets[rows] = dataset.classes.encode_targets([labels[row] for row in rows.tolist()])
        dataset = replace(dataset, corpus=replace(dataset.corpus, label_lists=label_lists), targets=targets)
        pool = self._pool[~np.isin(self._pool, rows)][:MAX_POOL_DOCUMENTS]
        pool = pool[dataset.documents.characters.lengths[pool].cumsum() <= MAX_POOL_CHARACTERS]
        model, validation = Trainer(
            dataset, RowRoles(rows, pool), self._settings, self._resources
        ).train_quickly()
        return IncrementalFit(
            model, validation.training.validation_rows, validation.predict(use_keyword_rules=False)
        )
