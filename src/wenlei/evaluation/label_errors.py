"""Ranking documents by how little the out-of-fold predictions support their labels."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from wenlei.model.scorers.base import Scorer
from wenlei.results.explanations import WordSpans
from wenlei.results.suspects import Suspect
from wenlei.text.terms import compute_word_keys
from wenlei.training.trainer import Trainer
from wenlei.utils.arrays import compute_offsets
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _

# Strong regularisation keeps the SVM from fitting the wrong labels.
SEARCH_SETTINGS: dict[str, Any] = {
    "model": "ngrams",
    "svm_c": 0.4,
    "keep_boilerplate": True,
    "balance_classes": False,
    "validation_folds": 10,
}


def rank_label_errors(trainer: Trainer, count: int) -> list[Suspect]:
    dataset, classes = trainer.dataset, trainer.dataset.classes
    if (validation := trainer.cross_validate_ngrams()) is None:
        raise InputError(_("There are too few documents to check their labels against each other. Add more."))
    training, (result,), stacker = validation.training, validation.results, validation.stacker
    clean_indices = training.validation_set.clean_indices
    evidence = result.output.evidence[clean_indices]
    if not classes.multi_label:
        # Raw margins are softer than calibrated logits, so a label with no support ranks above one with a strong rival.
        combination, scale = stacker.combination, stacker.combination.weights[-1].sum()
        validation.replace_stacker(
            combination=replace(
                combination, weights=combination.weights / scale, biases=combination.biases / scale
            )
        )
    predictions, rows, folds = (
        validation.predict(use_keyword_rules=False),
        training.validation_rows,
        training.validation_set.folds[clean_indices],
    )
    has_label, probabilities = training.validation_targets > 0.5, predictions.probabilities
    # The probability of each label and, for multi-label data, of each omission.
    support = np.where(has_label, probabilities, 1 - probabilities if classes.multi_label else 1)
    min_support = np.where(evidence > 0, support.min(axis=1), 1)

    suspects = []
    for index in np.argsort(min_support, kind="stable")[: min(count, np.count_nonzero(evidence))].tolist():
        scorer, document = (
            cast(Scorer, result.fits[folds[index]].scorer),
            dataset.documents.take(rows[index : index + 1]),
        )
        column = int(support[index].argmin())
        if classes.multi_label:
            columns, signs, suggested = (
                [column],
                [-1 if has_label[index, column] else 1],
                predictions[index].labels,
            )
        else:
            alternative = int(np.where(has_label[index], -1, probabilities[index]).argmax())
            columns, signs, suggested = [alternative, column], [1, -1], [classes.names[alternative]]
        margins = scorer.explain(document, np.array([columns])).contributions @ signs
        offsets, keys = (
            compute_offsets(document.word_lengths.values),
            compute_word_keys(document.characters, document.word_lengths).values,
        )
        spans = WordSpans(document.characters.to_strings()[0], offsets[:-1], offsets[1:], keys)
        keywords = list(map(spans.get_word, spans.select_keywords(margins)))
        suspects.append(Suspect(int(rows[index]), float(min_support[index]), suggested, keywords))
    return suspects
