"""The public Python interface. Training libraries are imported only by the functions that need them."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wenlei.config.loading import load_settings, warn_of_ignored
from wenlei.config.presets import PRESETS, WORD2VEC_DEFAULTS
from wenlei.config.settings import Settings
from wenlei.corpus.corpus import Corpus
from wenlei.corpus.label_table import LabelTable
from wenlei.corpus.options import ReadOptions, TrainingSchema, split_names
from wenlei.io.inputs import (
    Data,
    FilePath,
    TrainingInputs,
    load_corpus,
    load_texts,
    load_training_inputs,
    read,
)
from wenlei.io.schema.label_records import load_label_table
from wenlei.llm.endpoint import require_endpoint, resolve_endpoint
from wenlei.model.class_options import ClassValues
from wenlei.model.classifier import Classifier
from wenlei.results.annotations import Annotations
from wenlei.results.clusters import Clustering
from wenlei.results.comparison import Comparison, WorseModel
from wenlei.results.suspects import Suspect
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _
from wenlei.utils.progress import Cancelled, Progress, ProgressEvent
from wenlei.utils.threads import resolve_thread_count
from wenlei.utils.validation import validate_number
from wenlei.vectors.word_vectors import WordVectors

if TYPE_CHECKING:
    from wenlei.training.dataset import Resources

__all__ = [
    "Cancelled",
    "Classifier",
    "Corpus",
    "InputError",
    "WorseModel",
    "annotate",
    "cluster",
    "compare",
    "find_suspects",
    "load",
    "read",
    "train",
    "train_vectors",
]

_TRAINING_LIBRARIES = {"torch", "sklearn", "scipy", "onnx", "opencc", "filelock", "tensorboard", "gensim"}


def load(path: FilePath, threads: int | None = None) -> Classifier:
    """Open a model file. This runs no code from the file, and never imports PyTorch.

    Args:
        path: A file written by `wenlei train` or `Classifier.save`.
        threads: The number of threads to predict with. None uses every core.

    Returns:
        The classifier.

    Raises:
        InputError: The file is missing, damaged, or has a newer format.
    """
    return Classifier.load(path, threads)


def train(
    data: Data | Iterable[Any] | None = None,
    labels: Iterable[Any] | None = None,
    *,
    label_separator: str | None = None,
    prefix: str | None = None,
    time_column: str | int | None = None,
    reading: ReadOptions | None = None,
    valid: Data | None = None,
    preset: str | None = None,
    config: FilePath | None = None,
    vectors: FilePath | None = None,
    encoder: FilePath | None = None,
    teacher: FilePath | None = None,
    label_table: LabelTable | FilePath | Iterable[Any] | None = None,
    unlabelled: Corpus | FilePath | Iterable[FilePath] | None = None,
    llm: str | None = None,
    llm_url: str | None = None,
    max_documents: int | None = None,
    target_precision: ClassValues | None = None,
    target_recall: ClassValues | None = None,
    tune: float | None = None,
    max_size: float | None = None,
    run_dir: FilePath | None = None,
    resume: bool = False,
    threads: int | None = None,
    device: str = "auto",
    progress: bool = True,
    on_progress: Callable[[ProgressEvent], None] | None = None,
    **settings: Any,
) -> Classifier:
    """Train a classifier.

    Args:
        data: A corpus, a data frame, one or more paths, or texts. It may be None if `label_table` is given.
        labels: Each text's label or list of labels, if `data` is texts.
        label_separator: The string that joins a document's labels, such as "|".
        prefix: The task whose corrections to read from a review table, as in `PREFIX_corrected_label`.
        time_column: The column of dates or row numbers. The latest rows then validate, unless `valid` is given.
        reading: How to read `data`, if it is paths.
        valid: Validation data, which is read with the same columns as `data` and never fitted. By default,
            rows of `data` are held out.
        preset: The name of a published configuration.
        config: A TOML file of settings, as `wenlei info` prints them.
        vectors: A word2vec file, or a spaCy model's directory or hub name.
        encoder: A Hugging Face encoder to store in the model as its second stage.
        teacher: A Hugging Face encoder to distil from.
        label_table: The classes, with any ids, aliases, parents, keywords and rules: a path, or a list of rows.
        unlabelled: A corpus, one or more paths, or texts, for self-training.
        llm: An LLM that labels some of the unlabelled texts first, chosen in rounds. See `annotate`.
        llm_url: Its endpoint.
        max_documents: The most documents to ask it about.
        target_precision: By class, a precision. The threshold with the best recall that reaches it is stored.
        target_recall: By class, a recall. The threshold with the best precision that reaches it is stored.
        tune: Search hyperparameters, and finish within this many seconds.
        max_size: Prune the model until its file has at most this many megabytes.
        run_dir: A directory for checkpoints, curves and cached encoder features.
        resume: Continue the run in `run_dir`.
        threads: The number of threads. None uses every core.
        device: "auto", "cpu", "cuda" or "cuda:N".
        progress: Whether to print progress and warnings to standard error.
        on_progress: Called as each stage starts and advances. It may raise `Cancelled`.
        **settings: Any setting of docs/settings.md. These override `config`, which overrides `preset`.
            With `ordinal=True`, the labels are numbers on a scale, and each prediction has a `value`.

    Returns:
        The classifier, with its validation scores in `summary`.

    Raises:
        InputError: The data or an option is invalid.
        Cancelled: `on_progress` raised it.
    """
    start_time, reporter = time.monotonic(), Progress(progress, callback=on_progress)
    request, endpoint = load_settings(preset, config, settings), resolve_endpoint(llm, llm_url, max_documents)
    tune, max_size = (
        None if limit is None else validate_number(Option(name), limit, float, 0.001)
        for name, limit in (("tune", tune), ("max_size", max_size))
    )
    options = _override_read_options(reading, label_separator, prefix)
    options = options if time_column is None else replace(options, time_column=str(time_column))
    options = replace(options, ordinal=True) if request.values.ordinal else options
    source = data if labels is None or data is None else (data, labels)
    inputs = load_training_inputs(
        source, options, reporter.log, valid=valid, unlabelled=unlabelled, label_table=label_table
    )
    warn_of_ignored(
        request.find_ignored(bool(vectors), bool(encoder or teacher)), request.values.model, reporter
    )
    with require_training_libraries():
        from wenlei.training.trainer import Trainer

        resources = _create_resources(threads, device, reporter, vectors, encoder, teacher)
        if endpoint:
            from wenlei.annotation.rounds import label_training_pool
            from wenlei.training.incremental import PRIOR_DOCUMENTS

            if "prior_documents" not in request.explicit:
                request = request.with_source({"prior_documents": PRIOR_DOCUMENTS})
            inputs = label_training_pool(inputs, endpoint, max_documents, request.values, resources)
        with Trainer.open(inputs, request.resolve(), resources, run_dir, resume) as trainer:
            trainer.set_threshold_targets(target_precision, target_recall)
            return Classifier(trainer.train(tune, max_size, start_time), threads)


def compare(
    data: Data | None = None,
    models: str | Sequence[FilePath] | None = None,
    *,
    valid: Data | None = None,
    test: Data | None = None,
    folds: int | None = None,
    seeds: int = 1,
    fail_if_worse: bool = False,
    reading: ReadOptions | None = None,
    preset: str | None = None,
    config: FilePath | None = None,
    vectors: FilePath | None = None,
    encoder: FilePath | None = None,
    run_dir: FilePath | None = None,
    resume: bool = False,
    threads: int | None = None,
    device: str = "auto",
    progress: bool = True,
    **settings: Any,
) -> Comparison:
    """Score several models on the same documents, training those that are not saved.

    The arguments that are not listed here are as for `train`.

    Args:
        data: The training data. Saved models need none.
        models: Model names, optionally with settings ("lstm-last:layers=2"); paths of saved models; or
            "column:NAME" for predictions in a column of `test`.
        test: The data to score on. By default, a quarter of `data` is held out.
        folds: Cross-validate with this many folds instead.
        seeds: Repeat the training with this many seeds.
        fail_if_worse: Raise if the first model is significantly worse than another, overall or on any class.

    Returns:
        Each model's metrics by name, with p-values against the best model.

    Raises:
        InputError: The data or an option is invalid.
        WorseModel: `fail_if_worse` found a regression. Its `comparison` has the results.
    """
    request, reporter = load_settings(preset, config, settings), Progress(progress)
    if request.values.ordinal:
        reading = replace(
            reading or (data.read_options if isinstance(data, Corpus) else ReadOptions()), ordinal=True
        )
    models = split_names(models) if isinstance(models, str) else models
    try:
        names = [os.fspath(name) for name in models or (PRESETS[preset].compared_models if preset else ())]
    except TypeError:
        raise InputError(
            _(
                "{option} takes names and paths. Save a trained model, and give its path.",
                option=Option("models"),
            )
        ) from None
    with require_training_libraries():
        from wenlei.evaluation.candidates import ComparisonPlan
        from wenlei.evaluation.comparison import ComparisonRunner
        from wenlei.evaluation.test_set import TestSet
        from wenlei.training.trainer import Trainer

        plan = ComparisonPlan(names, request, seeds, folds, fail_if_worse)
        candidates = plan.load_candidates(data is not None, test is not None, threads)
        plan.warn_of_ignored_settings(candidates, bool(vectors), bool(encoder), reporter)
        inputs = (
            None
            if data is None
            else load_training_inputs(data, reading or ReadOptions(), reporter.log, valid=valid)
        )
        options = reading or (inputs.corpus.read_options if inputs else ReadOptions())
        test_set = (
            None
            if test is None
            else TestSet.load(test, options, inputs.corpus if inputs else None, candidates.values())
        )
        runner = ComparisonRunner(plan, candidates, test_set, reporter)
        runner.score_saved_candidates()
        if inputs:
            inputs = TrainingInputs(inputs.corpus, inputs.valid, test_set.corpus if test_set else None)
            resources = _create_resources(threads, device, reporter, vectors, encoder)
            with Trainer.open(inputs, request.resolve(), resources, run_dir, resume) as trainer:
                runner.train_and_score(trainer, inputs.corpus)
    comparison = runner.build_comparison()
    if comparison.regression_check and comparison.regression_check.regressions:
        raise WorseModel(comparison)
    return comparison


def cluster(
    data: Corpus | FilePath | Iterable[Any],
    clusters: int | None = None,
    *,
    vectors: FilePath | None = None,
    model: Classifier | FilePath | None = None,
    llm: str | None = None,
    llm_url: str | None = None,
    seed: int = 0,
    reading: ReadOptions | None = None,
    threads: int | None = None,
    progress: bool = True,
    on_progress: Callable[[ProgressEvent], None] | None = None,
) -> Clustering:
    """Propose classes for unlabelled texts. The result is the same for the same `seed`.

    The arguments that are not listed here are as for `train`.

    Args:
        data: A corpus, one or more paths, or texts. Any labels are ignored.
        clusters: The number of clusters. None chooses it from the data.
        vectors: Word vectors, which improve the clusters of short texts. They are not used for long ones.
        model: A classifier or its path. Only significant groups of texts that it does not cover are returned,
            as at most `clusters` clusters. There may be none.
        llm: An LLM that names and describes the clusters, with one request for each. See `annotate`.
        llm_url: Its endpoint.
        seed: The random seed.

    Returns:
        The clusters, each with a name, keywords and typical texts, and each document's cluster.

    Raises:
        InputError: The data or an option is invalid, or there are too few distinct texts.
        Cancelled: `on_progress` raised it.
    """
    from wenlei.clustering.pipeline import MAX_CLUSTERS, cluster_texts
    from wenlei.llm.cluster_names import name_clusters
    from wenlei.model.new_topics import find_new_topics
    from wenlei.vectors.sources import locate_vectors

    endpoint, reporter = resolve_endpoint(llm, llm_url), Progress(progress, callback=on_progress)
    count = None if clusters is None else validate_number(Option("clusters"), clusters, int, 1, MAX_CLUSTERS)
    seed, thread_count = validate_number(Option("seed"), seed, int), resolve_thread_count(threads)
    vector_path = None if vectors is None else locate_vectors(vectors)
    classifier = model if model is None or isinstance(model, Classifier) else load(model, threads)
    schema = TrainingSchema.from_model(classifier) if classifier else None
    texts = load_texts(data, reading or ReadOptions(), schema).texts
    if classifier:
        clustering = find_new_topics(classifier, texts, count, vector_path, seed, thread_count, reporter)
    else:
        clustering = cluster_texts(texts, count, vector_path, seed, thread_count, reporter)
    return name_clusters(clustering, endpoint, reporter) if endpoint and clustering.clusters else clustering


def annotate(
    data: Corpus | FilePath | Iterable[Any],
    label_table: LabelTable | FilePath | Iterable[Any] | None = None,
    *,
    llm: str,
    llm_url: str | None = None,
    max_documents: int | None = None,
    labels: LabelTable | FilePath | Iterable[Any] | None = None,
    label_separator: str | None = None,
    ordinal: bool = False,
    prefix: str | None = None,
    reading: ReadOptions | None = None,
    output: FilePath | None = None,
    overwrite: bool = False,
    progress: bool = True,
    on_progress: Callable[[ProgressEvent], None] | None = None,
) -> Annotations:
    """Label documents with an LLM. Answers are cached on disk as they arrive.

    The arguments that are not listed here are as for `train`.

    Args:
        data: A corpus, one or more paths, or texts. Labels in it supply the prompt's examples.
        label_table: The classes, with any descriptions and keywords: a path, or a list of rows.
        llm: The name of a model at an OpenAI-compatible endpoint. The API key is read from OPENAI_API_KEY.
        llm_url: The endpoint. None reads OPENAI_BASE_URL.
        max_documents: The most documents to ask about, cached ones included. None means 500.
        labels: Another name for `label_table`, as on the command line.
        label_separator: Ask for several labels, and join them with this string in `output`.
        ordinal: Whether the classes are numbers on a scale.
        output: A table to write: `data` with the columns `llm_label`, `llm_reason` and `corrected_label`.
        overwrite: Whether `output` may replace a table that someone has edited.

    Returns:
        One annotation for each document, in order.

    Raises:
        InputError: The data or an option is invalid, or the endpoint cannot be used.
        Cancelled: `on_progress` raised it.
    """
    from wenlei.annotation.tables import annotate_data

    endpoint = require_endpoint(llm, llm_url, max_documents)
    table = load_label_table(label_table if labels is None else labels)
    if table is None or (labels is not None and label_table is not None):
        raise InputError(_("Give the classes once, with {option}.", option=Option("label_table")))
    return annotate_data(
        data,
        table,
        _override_read_options(reading, label_separator, prefix),
        endpoint,
        max_documents=max_documents,
        ordinal=ordinal,
        output=None if output is None else Path(output),
        overwrite=overwrite,
        progress=Progress(progress, callback=on_progress),
    )


def train_vectors(
    data: Corpus | FilePath | Iterable[FilePath],
    *,
    reading: ReadOptions | None = None,
    config: FilePath | None = None,
    threads: int | None = None,
    progress: bool = True,
    **settings: Any,
) -> WordVectors:
    """Train word2vec vectors. The result is repeatable only with `threads=1`.

    The arguments that are not listed here are as for `train`.

    Args:
        data: A corpus, a list of texts, or paths, which are streamed.

    Returns:
        The vectors, which `save` writes in word2vec format.

    Raises:
        InputError: The data or a setting is invalid.
    """
    values = load_settings(None, config, settings, WORD2VEC_DEFAULTS).values
    with require_training_libraries():
        from wenlei.vectors.word2vec import train_vectors_from_data

        return train_vectors_from_data(
            data, reading or ReadOptions(), values, resolve_thread_count(threads), Progress(progress)
        )


def find_suspects(data: Data, count: int, *, threads: int | None = None, seed: int = 0) -> list[Suspect]:
    """Find probable label errors by cross-validation.

    Args:
        data: A labelled corpus, one or more paths, or a pair of texts and labels.
        count: The maximum number of documents to return.
        threads: The number of threads. None uses every core.
        seed: The seed of the folds.

    Returns:
        The documents whose labels have the least support, least supported first.

    Raises:
        InputError: `count` is negative, or there are too few documents to cross-validate.
    """
    count = validate_number(Option("count"), count, int)
    with require_training_libraries():
        from wenlei.evaluation.label_errors import SEARCH_SETTINGS, rank_label_errors
        from wenlei.training.trainer import Trainer

        inputs, settings = (
            TrainingInputs(load_corpus(data, ReadOptions())),
            Settings().with_overrides(SEARCH_SETTINGS | {"seed": seed}),
        )
        with Trainer.open(inputs, settings, _create_resources(threads, "cpu", Progress(False))) as trainer:
            return rank_label_errors(trainer, count)


@contextmanager
def require_training_libraries() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in _TRAINING_LIBRARIES:
            raise
        raise InputError(
            _(
                "This needs {library}, which an install for serving leaves out. In wenlei's folder, run: pip install .",
                library=error.name,
            )
        ) from None


def _override_read_options(
    reading: ReadOptions | None, label_separator: str | None, prefix: str | None
) -> ReadOptions:
    options = reading or ReadOptions()
    options = options if label_separator is None else replace(options, label_separator=label_separator)
    return options if prefix is None else replace(options, prefix=prefix)


def _create_resources(
    threads: int | None,
    device: str,
    progress: Progress,
    vectors: FilePath | None = None,
    encoder: FilePath | None = None,
    teacher: FilePath | None = None,
) -> "Resources":
    from wenlei.training.dataset import Resources
    from wenlei.vectors.sources import locate_vectors

    encoder, teacher = (None if name is None else os.fspath(name) for name in (encoder, teacher))
    vector_path = None if vectors is None else locate_vectors(vectors)
    return Resources(resolve_thread_count(threads), device, progress, vector_path, encoder, teacher)
