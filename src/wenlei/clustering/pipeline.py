"""From texts to clusters."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from wenlei.clustering import new_topics
from wenlei.clustering.features import compute_shortness
from wenlei.clustering.linalg import encode_one_hot, normalise_rows
from wenlei.clustering.partition import ClusterClassifier, partition_graph, refine_partition
from wenlei.clustering.sample import DocumentPool, Sample
from wenlei.clustering.summaries import Membership, summarise_clusters
from wenlei.results.clusters import Clustering
from wenlei.text.characters import build_character_pairs
from wenlei.text.documents import TextPreprocessor
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _
from wenlei.utils.progress import Progress
from wenlei.vectors.dictionary import VectorDictionary, load_vector_dictionary

MIN_DOCUMENTS, MAX_CLUSTERS = 4, 500
MAX_TEXT_CHARACTERS = 2_000  # the rest of a text is ignored
MAX_SAMPLE_DOCUMENTS = 20_000  # the neighbour search is quadratic
VECTOR_WORDS = 200_000


def cluster_texts(
    texts: list[str], count: int | None, vectors: Path | None, seed: int, threads: int, progress: Progress
) -> Clustering:
    """Partition `texts` into `count` clusters, or into an automatically chosen number if `count` is None."""
    require_documents(sum(map(bool, texts)), None)
    # Single-threaded BLAS makes the result independent of `threads`.
    with threadpool_limits(1, "blas"), progress.track_stage(_("Clustering"), len(texts)) as advance:
        pool = DocumentPool.from_texts(
            texts, MAX_TEXT_CHARACTERS, TextPreprocessor(build_character_pairs(), []), threads
        )
        require_documents(len(pool.distinct_rows), count)
        random = np.random.default_rng(seed)
        sample = Sample.draw(pool, MAX_SAMPLE_DOCUMENTS, load_dictionary(vectors, pool, progress), random)
        clusters = summarise_clusters(sample, assign_clusters(sample, count, random, advance))
        advance(len(texts) - len(sample.other_rows))
    return Clustering(clusters, len(texts))


def cluster_new_topics(
    texts: list[str],
    model: new_topics.ModelProbe,
    preprocessor: TextPreprocessor,
    count: int | None = None,
    vectors: Path | None = None,
    seed: int = 0,
    threads: int = 1,
    progress: Progress = Progress(False),  # noqa: B008 (frozen)
) -> Clustering:
    """Return the significant groups of `texts` that `model` does not cover, as at most `count` clusters."""
    clusters = []
    with threadpool_limits(1, "blas"), progress.track_stage(_("Clustering"), len(texts)) as advance:
        pool = DocumentPool.from_texts(texts, new_topics.MAX_TEXT_CHARACTERS, preprocessor, threads)
        if len(pool.distinct_rows) >= new_topics.MIN_GROUP_SIZE:
            random, dictionary = np.random.default_rng(seed), load_dictionary(vectors, pool, progress)
            sample = Sample.draw(pool, new_topics.MAX_SAMPLE_DOCUMENTS, dictionary, random)
            membership = new_topics.NewTopicDetector(sample, model).assign_topics(count, random, advance)
            clusters = summarise_clusters(sample, membership)
            advance(len(texts) - len(sample.other_rows) * bool(clusters))
    return Clustering(clusters, len(texts), new_topics_only=True)


def assign_clusters(
    sample: Sample, count: int | None, random: np.random.Generator, advance: Callable[[int], None]
) -> Membership:
    """Cluster `sample`, and extend the clusters to its `other_rows`."""
    require_documents(len(sample), count)
    graph, features, shortness = sample.graph, sample.features, sample.extractor.shortness
    assignments = refine_partition(features, graph, partition_graph(graph, count, random), shortness)
    membership = Membership.create_empty(sample.pool)
    membership.assignments[sample.rows] = assignments
    # A typical document is near its cluster's centroid, and has its neighbours in that cluster.
    targets, own_cluster = (
        encode_one_hot(assignments, assignments.max() + 1),
        (np.arange(len(sample)), assignments),
    )
    cosines = features.tfidf @ normalise_rows((features.tfidf.transposed @ targets).T).T
    membership.typicalities[sample.rows] = (cosines * (graph @ targets))[own_cluster] / np.maximum(
        graph.row_sums, 1
    )
    if len(sample.other_rows):
        classifier = ClusterClassifier.fit(features, assignments, shortness)
        for rows, other_features in sample.iter_other_features(advance):
            membership.assignments[rows] = classifier.compute_logits(other_features).argmax(axis=1)
    return membership


def load_dictionary(path: Path | None, pool: DocumentPool, progress: Progress) -> VectorDictionary | None:
    """Load the word vectors at `path`, unless the texts are too long to gain from them."""
    if path is None:
        return None
    documents = pool.documents.take(pool.distinct_rows[:: 1 + len(pool.distinct_rows) // 5_000])
    if not compute_shortness(documents):
        progress.log(
            _(
                "{option} is not used, because it makes clusters of long texts worse.",
                option=Option("vectors"),
            )
        )
        return None
    dictionary = load_vector_dictionary(
        path,
        VECTOR_WORDS,
        documents.preprocessor,
        lambda warning: progress.log(_("Warning: {message}", message=warning)),
    )
    if dictionary is None or not dictionary.compute_means(documents, pool.threads).any():
        raise InputError(
            _(
                "{source} has a vector for no word of these texts. Use other {option}.",
                source=path,
                option=Option("vectors"),
            )
        )
    return dictionary


def require_documents(document_count: int, cluster_count: int | None) -> None:
    if document_count < MIN_DOCUMENTS:
        raise InputError(
            _(
                "Clustering needs at least {minimum} distinct texts with words in common, and the data has "
                "{count}. Check its text column.",
                minimum=MIN_DOCUMENTS,
                count=document_count,
            )
        )
    if cluster_count and document_count < cluster_count:
        raise InputError(
            _(
                "{option} exceeds the {count:,} distinct texts that can be clustered. Choose a smaller number.",
                option=Option("clusters", cluster_count),
                count=document_count,
            )
        )
