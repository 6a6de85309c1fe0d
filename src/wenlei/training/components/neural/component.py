"""The network component: trains in PyTorch, and returns a scorer that runs without it."""

from dataclasses import replace

import numpy as np
import torch

from wenlei.config.settings import Settings
from wenlei.model.scorers.network import NetworkScorer
from wenlei.model.scorers.quantisation import QuantisedMatrix
from wenlei.text.ragged import Ragged
from wenlei.text.vocabulary import Vocabulary
from wenlei.training.components.initial_embeddings import build_initial_embeddings, build_vocabulary
from wenlei.training.components.neural.devices import choose_device, torch_state_lock
from wenlei.training.components.neural.embedding import Embedding
from wenlei.training.components.neural.learner import Learner, open_shard_pool
from wenlei.training.components.neural.loop import TrainingLoop
from wenlei.training.components.neural.network import Network
from wenlei.training.components.neural.onnx_export import export_network
from wenlei.training.components.neural.plan import TrainingPlan
from wenlei.training.components.spec import FitContext, FitResult

LAST_POOLING_TOKENS = 250  # the default `max_tokens` of `last` pooling
MAX_VALIDATION_DOCUMENTS = 2_000  # enough for a curve, and cheap to score often


def fit_network(context: FitContext) -> FitResult:
    examples, config, resources = context.examples, context.config, context.resources
    # One occurrence is too few to train a word's embedding.
    settings = replace(config.settings, min_count=config.settings.min_count or 2)
    if settings.has_cascade and not config.keeps_network:
        # The word-vector component already uses the vectors; here they would only slow training.
        resources = replace(resources, vectors=None)
    examples.dataset.segment(resources.progress)
    dataset, rows, multi_label = examples.dataset, examples.rows, examples.dataset.classes.multi_label
    assert settings.architecture
    if settings.architecture.pooling == "last":
        settings = replace(settings, window=0, max_tokens=settings.max_tokens or LAST_POOLING_TOKENS)
    vocabulary = build_vocabulary(dataset, rows, settings)
    table, initialised_rows = build_initial_embeddings(dataset, rows, vocabulary, settings, resources)
    settings = replace(settings, embedding_size=table.shape[1])
    frozen = np.arange(len(table)) == 0
    frozen[initialised_rows] = settings.freeze_vectors
    embedding = Embedding(table, frozen, settings.dense_adam)
    # The embeddings and dropout masks are on the CPU, so each step on a GPU would copy and synchronise.
    device = choose_device("cpu" if resources.device == "auto" else resources.device)
    learner = Learner(settings, embedding, len(dataset.classes), multi_label, device)
    if multi_label:  # start from the label priors, which would otherwise take an epoch to learn
        learner.network.bias.data.copy_(torch.from_numpy(examples.targets.mean(axis=0)).logit(1e-4))

    validation_rows = np.random.default_rng(settings.seed).permutation(context.validation_rows)[
        :MAX_VALIDATION_DOCUMENTS
    ]
    all_examples = examples.concatenate(dataset.get_examples(validation_rows))
    chunks = dataset.documents.map_chunks(
        lambda chunk: vocabulary.encode(chunk, settings.max_tokens)[0], all_examples.rows, dataset.threads
    )
    tokens = Ragged.concatenate(chunks, dataset.documents.word_lengths.lengths[all_examples.rows].sum())
    plan = TrainingPlan(config.epochs, config.batch_size, config.adversarial)
    with open_shard_pool(resources.threads) as map_shards:
        loop = TrainingLoop(learner, tokens, all_examples.targets, len(rows), map_shards, plan)
        history = loop.run(resources, context.name, max(round(plan.epochs * context.schedule_fraction), 1))
        scorer = build_scorer(history.best_weights, vocabulary, settings, learner.head_count)
    return FitResult(scorer, history.curve, history.best_epoch, history.best_epoch / plan.epochs)


def build_scorer(weights: dict, vocabulary: Vocabulary, settings: Settings, head_count: int) -> NetworkScorer:
    assert settings.architecture
    bias = weights["network"]["bias"].numpy()
    with torch_state_lock, torch.random.fork_rng([]):
        network = Network(settings, len(bias), head_count)
        network.load_state_dict(weights["network"])
        graph = export_network(network, settings.embedding_size)
    table = QuantisedMatrix.from_floats(weights["table"].numpy())
    return NetworkScorer(
        vocabulary, table, graph, bias, settings.architecture.pooling, settings.window, settings.max_tokens
    )
