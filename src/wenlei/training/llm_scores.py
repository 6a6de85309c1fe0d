"""Reporting validation scores when some labels are an LLM's. Only people's labels measure accuracy."""

from dataclasses import replace

import numpy as np

from wenlei.model.scoring import canonicalise_labels
from wenlei.results.annotations import count_matches
from wenlei.results.evaluation import Evaluation
from wenlei.results.ordinal_evaluation import score_predictions
from wenlei.results.training import AGREEMENT, LlmLabelSummary, TrainingSummary
from wenlei.training.dataset import Dataset
from wenlei.training.validation import CrossValidation


def summarise_llm_labels(validation: CrossValidation) -> LlmLabelSummary | None:
    training = validation.training
    corpus, rows = training.dataset.corpus, training.validation_rows
    if not corpus.llm_labels:
        return None
    is_llm_row = np.isin(rows, list(corpus.llm_rows))

    def evaluate_rows(mask: np.ndarray) -> Evaluation | None:
        if not mask.any():
            return None
        predictions = validation.predict().take(np.flatnonzero(mask).tolist())
        return score_predictions(predictions, [corpus.label_lists[row] for row in rows[mask]])

    on_llm_rows, on_human_rows = evaluate_rows(is_llm_row), evaluate_rows(~is_llm_row)
    return LlmLabelSummary(
        len(corpus.llm_rows.intersection(training.labelled_rows.tolist())),
        on_llm_rows.accuracy if on_llm_rows else None,
        int((~is_llm_row).sum()),
        on_human_rows.get_main_metrics() if on_human_rows else {},
        *_count_correct_answers(training.dataset),
    )


def restrict_scores(summary: TrainingSummary, model_name: str) -> None:
    """Replace scores that include an LLM's labels with those on people's, or else rename them to agreement."""
    if (llm := summary.llm_labels) is None or llm.agreement is None:
        return
    if llm.human_scores:
        summary.scores = {model_name: llm.human_scores}
        return
    summary.scores = {
        name: {AGREEMENT if metric == "accuracy" else metric: value for metric, value in scores.items()}
        for name, scores in summary.scores.items()
    }


def _count_correct_answers(dataset: Dataset) -> tuple[int, int]:
    """Compare the LLM's answers with people's labels, on the documents that have both."""
    corpus, classes = dataset.corpus, dataset.classes
    rows = sorted(corpus.llm_labels.keys() - corpus.llm_rows)
    human = corpus.take(rows)
    answers = replace(human, label_lists=[corpus.llm_labels[row] for row in rows])
    answers = canonicalise_labels(answers, classes.names, classes.synonyms, classes.hierarchy)
    return count_matches(zip(answers.label_lists, human.label_lists, strict=True))
