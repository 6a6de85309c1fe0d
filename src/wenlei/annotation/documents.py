"""Labelling a sample of documents with an LLM."""

from dataclasses import replace

from wenlei.corpus.corpus import Corpus
from wenlei.corpus.label_table import LabelTable
from wenlei.corpus.labels import Labels
from wenlei.llm.annotator import Annotator
from wenlei.llm.cache import compute_hash
from wenlei.llm.endpoint import Endpoint
from wenlei.llm.prompts import select_examples
from wenlei.llm.task import LabellingTask
from wenlei.model.scoring import canonicalise_labels
from wenlei.results.annotations import Annotation, Annotations, Reason
from wenlei.results.hierarchy import LabelHierarchy
from wenlei.utils.progress import Progress

MAX_CHECK_DOCUMENTS = 100  # Labelled documents that are sent only to measure the LLM's accuracy.


def collect_human_labels(corpus: Corpus, table: LabelTable) -> dict[str, Labels]:
    """Return people's labels by text. There are none if most labels are not classes of `table`."""
    hierarchy = LabelHierarchy(table.names, table.parents) if table.parents else None
    corpus = canonicalise_labels(corpus, table.names, table.ids | table.aliases, hierarchy)
    pairs = enumerate(zip(corpus.texts, corpus.label_lists, strict=True))
    labelled = {text: labels for row, (text, labels) in pairs if labels and row not in corpus.llm_rows}
    known = {text: labels for text, labels in labelled.items() if set(labels).issubset(table.names)}
    return known if 2 * len(known) > len(labelled) else {}


def create_annotator(
    endpoint: Endpoint,
    task: LabellingTask,
    human_labels: dict[str, Labels],
    max_documents: int | None,
    progress: Progress,
) -> Annotator:
    """Return an annotator whose prompt shows some of `human_labels`."""
    names = set(task.names)
    usable = (
        pair
        for pair in human_labels.items()
        if names.issuperset(pair[1]) and (task.multi_label or len(pair[1]) == 1)
    )
    return Annotator(endpoint, replace(task, examples=select_examples(usable)), max_documents, progress)


def order_texts(annotator: Annotator, texts: list[str]) -> list[str]:
    """Return the distinct texts: cached ones first, and then a random order that a higher cap only extends."""
    shuffled = sorted({text for text in texts if text.strip()}, key=compute_hash)
    cached = [shuffled[index] for index in annotator.client.find_cached_texts(shuffled)]
    return list(dict.fromkeys(cached + shuffled))


def annotate_corpus(annotator: Annotator, corpus: Corpus) -> Annotations:
    """Label the unlabelled documents of `corpus`, and then labelled ones while the cap allows."""
    labelled_texts = {text for text, labels in zip(corpus.texts, corpus.label_lists, strict=True) if labels}
    example_texts = {text for text, _labels in annotator.task.examples}
    ordered = order_texts(annotator, corpus.texts)
    unlabelled = [text for text in ordered if text not in labelled_texts]
    labelled = sorted((text for text in ordered if text in labelled_texts), key=example_texts.__contains__)
    if unlabelled:
        labelled = [text for text in labelled if text not in example_texts][:MAX_CHECK_DOCUMENTS]
    selected = (unlabelled + labelled)[: annotator.client.remaining_count]
    by_text = dict(zip(selected, annotator.label_texts(selected), strict=True))

    def get_annotation(text: str, problem: str | None) -> Annotation:
        if problem or not text.strip():
            return Annotation(reason=problem or Reason.EMPTY_TEXT)
        is_skipped = bool(unlabelled) and text in labelled_texts
        return by_text.get(text) or Annotation(reason=Reason.HAS_LABEL if is_skipped else Reason.OVER_LIMIT)

    annotations = list(map(get_annotation, corpus.texts, corpus.problems))
    return Annotations(corpus, annotations, annotator.client.usage, example_texts)
