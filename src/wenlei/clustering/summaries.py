"""Each cluster's keywords, suggested name and typical documents."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from wenlei.clustering.sample import DocumentPool, Sample
from wenlei.config.loading import load_builtin_stop_words
from wenlei.results.clusters import Cluster

KEYWORD_COUNT, EXAMPLE_COUNT, NAME_KEYWORDS = 10, 5, 2
NAME_SEPARATOR = "·"  # which no reader treats as a separator of labels or levels
MIN_KEYWORD_DOCUMENTS = 2
UNASSIGNED = -1


class Membership(NamedTuple):
    """One value per document of a pool. Only the representatives' values are read."""

    assignments: np.ndarray
    typicalities: np.ndarray

    @classmethod
    def create_empty(cls, pool: DocumentPool) -> "Membership":
        return cls(np.full(len(pool.texts), UNASSIGNED), np.full(len(pool.texts), -np.inf))


def summarise_clusters(sample: Sample, membership: Membership) -> list[Cluster]:
    """Return the non-empty clusters, largest first. Keywords distinguish a cluster from the rest of `sample`."""
    pool, clusters = sample.pool, list[Cluster]()
    if (membership.assignments == UNASSIGNED).all():
        return clusters
    assignments = membership.assignments[pool.representatives]
    is_duplicate = pool.representatives != pool.documents.rows
    ranking = np.lexsort((-membership.typicalities[pool.representatives], is_duplicate))
    keywords, names = _find_keywords(sample, assignments[sample.rows]), set[str]()
    indices, sizes = np.unique(assignments[assignments != UNASSIGNED], return_counts=True)
    for cluster_id, index in enumerate(indices[np.argsort(-sizes, kind="stable")].tolist()):
        rows, words = ranking[assignments[ranking] == index], keywords.get(index, [])
        name = NAME_SEPARATOR.join(words[:NAME_KEYWORDS])
        if not name or name in names:
            name = f"{name or 'cluster'}{NAME_SEPARATOR}{cluster_id}"
        names.add(name)
        examples = [pool.texts[row] for row in rows[:EXAMPLE_COUNT] if not is_duplicate[row]]
        clusters.append(Cluster(cluster_id, name, words, examples, rows.tolist()))
    return clusters


def _find_keywords(sample: Sample, assignments: np.ndarray) -> dict[int, list[str]]:
    """Rank words by `p * log(p / q)`, where p and q are their document frequencies in and outside a cluster."""
    documents = sample.pool.documents
    counts: dict[int, Counter[str]] = {index: Counter() for index in np.unique(assignments).tolist()}
    chunks = documents.map_chunks(lambda chunk: chunk.to_word_lists(), sample.rows, sample.pool.threads)
    for index, words in zip(
        assignments.tolist(), (words for chunk in chunks for words in chunk), strict=True
    ):
        counts[index].update(set(words))
    totals, stop_words = Counter[str](), set(load_builtin_stop_words())
    for counter in counts.values():
        totals.update(counter)

    def rank_words(counter: Counter[str], size: int) -> list[str]:
        words = sorted(
            word
            for word, count in counter.items()
            if count >= min(MIN_KEYWORD_DOCUMENTS, size) and _is_keyword(word) and word not in stop_words
        )
        inside = np.array([counter[word] for word in words])
        outside = np.array([totals[word] for word in words]) - inside
        outside_size = (
            len(sample) - size or size
        )  # a single cluster is compared with documents without its words
        scores = inside * np.log(inside / size * (outside_size + 1) / (outside + 1))
        return [words[row] for row in np.argsort(-scores, kind="stable")[:KEYWORD_COUNT] if scores[row] > 0]

    return {
        index: rank_words(counter, int((assignments == index).sum()))
        for index, counter in counts.items()
        if index != UNASSIGNED
    }


def _is_keyword(word: str) -> bool:
    return len(word) > 1 and word.isalnum() and not word.isdigit()
