"""`train --llm`: labelling part of the unlabelled pool in rounds, before the ordinary training."""

import math
from collections import Counter
from dataclasses import replace

from threadpoolctl import threadpool_limits

from wenlei.annotation.active_learning import CandidatePool
from wenlei.annotation.documents import (
    MAX_CHECK_DOCUMENTS,
    collect_human_labels,
    create_annotator,
    order_texts,
)
from wenlei.config.settings import Settings
from wenlei.corpus.corpus import Corpus
from wenlei.corpus.label_table import LabelTable
from wenlei.corpus.labels import Labels
from wenlei.corpus.table import make_text_key
from wenlei.io.inputs import TrainingInputs
from wenlei.llm.annotator import Annotator
from wenlei.llm.endpoint import Endpoint
from wenlei.llm.masking import MAX_TEXT_CHARACTERS
from wenlei.llm.task import LabellingTask
from wenlei.model.classifier import Classifier
from wenlei.results.annotations import Annotation, describe_annotations
from wenlei.training.checks import check_trainable
from wenlei.training.dataset import Resources
from wenlei.training.incremental import IncrementalTrainer
from wenlei.training.label_schema import resolve_label_schema
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _, join_sentences

COVER_SHARE, MAX_COVER_DOCUMENTS = 0.2, 500
UNCERTAINTY_ROUNDS, MAX_ROUND_DOCUMENTS = 8, 1_000
CHECK_SHARE = 0.1  # Of the budget, for measuring the LLM on people's labels.
MAX_QUICK_FIT_LABELS = 5_000  # Of the labels that the data had. It bounds a round's time.


def label_training_pool(
    inputs: TrainingInputs,
    endpoint: Endpoint,
    max_documents: int | None,
    settings: Settings,
    resources: Resources,
) -> TrainingInputs:
    """Return `inputs` with some of its unlabelled texts moved to its corpus, under an LLM's labels."""
    labelled = replace(
        inputs.corpus, multi_label=inputs.corpus.multi_label or bool(inputs.corpus.label_separator)
    )
    corpus, classes = resolve_label_schema(labelled, inputs.label_table)
    check_trainable(corpus, classes)
    table = inputs.label_table or corpus.class_table or LabelTable([], "")
    table = replace(
        table, names=classes.nodes, ids=classes.ids, aliases=classes.aliases, parents=classes.parents
    )
    labelled_keys = set(map(make_text_key, corpus.texts + (inputs.valid.texts if inputs.valid else [])))
    pool = [
        text for text in inputs.unlabelled_texts if text.strip() and make_text_key(text) not in labelled_keys
    ]
    if not pool:
        raise InputError(
            _(
                "{llm} needs texts without labels. Give them with {option}.",
                llm=Option("llm"),
                option=Option("unlabelled"),
            )
        )
    task = LabellingTask.from_label_table(table, classes.multi_label, settings.ordinal, classes.names)
    human_labels = collect_human_labels(corpus, table)
    annotator = create_annotator(endpoint, task, human_labels, max_documents, resources.progress)
    if inputs.valid:
        human_labels |= collect_human_labels(inputs.valid, table)

    rounds = _LabellingRounds(annotator)
    rounds.check_accuracy(list(human_labels))
    with threadpool_limits(1, "blas"):  # This makes the choice independent of the thread count.
        rounds.label_pool(pool, corpus, table, settings.seed, resources)
    rounds.require_labels()
    resources.progress.log(rounds.summary_message)
    answers = rounds.get_labels()
    new_texts = sorted(answers.keys() - human_labels.keys())
    new_labels = [answers[text] for text in new_texts]
    new_rows = replace(
        Corpus.from_lists(new_texts),
        label_lists=new_labels,
        llm_labels=dict(enumerate(new_labels)),
        llm_rows=frozenset(range(len(new_texts))),
    )
    return replace(
        inputs,
        corpus=_attach_answers(corpus, answers).concatenate(new_rows),
        valid=inputs.valid and _attach_answers(inputs.valid, answers),
        unlabelled_texts=[text for text in pool if text not in answers],
        label_table=table,
    )


class _LabellingRounds:
    def __init__(self, annotator: Annotator) -> None:
        self._annotator, self._client = annotator, annotator.client
        self.annotations: dict[str, Annotation] = {}

    def get_labels(self) -> dict[str, Labels]:
        return {text: item.labels for text, item in self.annotations.items() if item.labels}

    @property
    def summary_message(self) -> str:
        return describe_annotations(
            Counter(item.reason for item in self.annotations.values()), self._client.usage
        )

    def require_labels(self) -> None:
        if not self.get_labels():
            raise InputError(
                join_sentences(self.summary_message, _("There is nothing to learn from its answers."))
            )

    def check_accuracy(self, labelled_texts: list[str]) -> None:
        examples = dict(self._annotator.task.examples)
        count = min(int(CHECK_SHARE * self._client.max_documents), MAX_CHECK_DOCUMENTS)
        self._label_texts(
            order_texts(self._annotator, [text for text in labelled_texts if text not in examples])[:count]
        )

    def label_pool(
        self, pool: list[str], corpus: Corpus, table: LabelTable, seed: int, resources: Resources
    ) -> None:
        client, pool = self._client, list(dict.fromkeys(pool))
        budget = client.remaining_count
        # Cached answers come first, so that a repeated or interrupted run never depends on choosing the same texts.
        self._label_texts([pool[index] for index in client.find_cached_texts(pool)])
        if len(pool) <= budget:
            self._label_texts(pool)
        elif client.remaining_count:
            with resources.progress.track_stage(_("Preparing"), len(pool)) as advance:
                candidates = CandidatePool(pool, resources.vectors, seed, resources.threads)
                advance(len(pool))
            cover_count = min(
                max(round(COVER_SHARE * budget), 2 * len(table.names)), MAX_COVER_DOCUMENTS, budget
            )
            if (count := cover_count - (budget - client.remaining_count)) > 0:
                self._label_texts(candidates.select_cover(count, self.annotations))
            if self.annotations:
                self.require_labels()  # Before the rest of the budget is spent.
            round_size = min(math.ceil((budget - cover_count) / UNCERTAINTY_ROUNDS), MAX_ROUND_DOCUMENTS)
            self._label_uncertain_texts(candidates, round_size, corpus, table, resources)
            # Near-duplicates, and texts beyond the sample, take any budget that is left.
            self._label_texts(pool)

    def _label_uncertain_texts(
        self,
        candidates: CandidatePool,
        round_size: int,
        corpus: Corpus,
        table: LabelTable,
        resources: Resources,
    ) -> None:
        if not self._client.remaining_count or not candidates.texts:
            return
        step = 1 + len(corpus) // MAX_QUICK_FIT_LABELS
        initial_labels = dict(zip(corpus.texts[::step], corpus.label_lists[::step], strict=True))
        rows = {
            text: row
            for row, text in enumerate(
                dict.fromkeys([*initial_labels, *self.get_labels(), *candidates.texts])
            )
        }
        task = self._annotator.task
        trainer = IncrementalTrainer(
            [text[:MAX_TEXT_CHARACTERS] for text in rows],
            table,
            [name for name in task.names if name in table.parents.values()],
            task.multi_label,
            resources.without_progress(),
        )
        while count := min(round_size, self._client.remaining_count):
            labels = {rows[text]: names for text, names in (self.get_labels() | initial_labels).items()}
            model = Classifier(trainer.fit(labels).model, resources.threads)
            if not (texts := candidates.select_uncertain(count, self.annotations, model)):
                return
            self._label_texts(texts)

    def _label_texts(self, texts: list[str]) -> None:
        texts = [text for text in texts if text not in self.annotations][: self._client.remaining_count]
        self.annotations.update(zip(texts, self._annotator.label_texts(texts), strict=True))
        self._client.raise_if_failed()


def _attach_answers(corpus: Corpus, answers: dict[str, Labels]) -> Corpus:
    """Record the LLM's answers for documents that people labelled, to score it."""
    checked = {row: answers[text] for row, text in enumerate(corpus.texts) if text in answers}
    return replace(corpus, llm_labels=corpus.llm_labels | checked)
