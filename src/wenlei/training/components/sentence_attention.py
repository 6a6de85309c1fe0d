"""Training the sentence attention component, by AdaGrad with a hand-written gradient. It needs no PyTorch."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from wenlei.model.scorers.quantisation import QuantisedMatrix
from wenlei.model.scorers.sentence_attention import SentenceAttentionScorer, split_sentences
from wenlei.text.documents import Documents
from wenlei.text.ragged import Ragged
from wenlei.text.tfidf import Tfidf
from wenlei.training.components.linear.ngrams import get_ngram_features
from wenlei.training.components.linear.svm import allocate_aligned_rows
from wenlei.training.components.spec import FitContext, FitResult
from wenlei.utils.arrays import compute_offsets
from wenlei.utils.intrinsics import LANES, PREFETCH_DISTANCE, add_scaled, prefetch
from wenlei.utils.kernels import kernel, subroutine

EPOCHS, LEARNING_RATE, INITIAL_ACCUMULATOR = 3, 2.0, 1.0
TERM_DROPOUT, SENTENCE_DROPOUT = 0.3, 0.2
MIN_PERTURBED_SENTENCES = 4  # a shorter document is neither thinned nor given foreign sentences
INSERTIONS_PER_AUGMENTATION = 1.5  # the probability of each foreign sentence, over `config.augmentation`
MIN_GRADIENT = 1e-3  # the backward pass is skipped below this norm of the logits' gradient


def fit_sentence_attention(context: FitContext) -> FitResult:
    examples, config, features = context.examples, context.config, get_ngram_features(context)
    dataset, random = examples.dataset, np.random.default_rng(config.settings.seed)
    terms, offsets = _extract_sentences(features, dataset.documents, examples.rows, dataset.threads)
    class_count = len(dataset.classes)
    weights = allocate_aligned_rows(len(features.keys), (class_count // LANES + 1) * LANES)
    accumulators = np.full(len(features.keys), INITIAL_ACCUMULATOR, np.float32)
    rates = np.linspace(LEARNING_RATE, 0, EPOCHS * len(examples), endpoint=False).reshape(EPOCHS, -1)
    for epoch_rates in rates:
        order = random.permutation(len(examples))
        samples = _sample_sentences(
            offsets, order, min(INSERTIONS_PER_AUGMENTATION * config.augmentation, 1), random
        )
        max_terms = int(np.diff(compute_offsets(terms.lengths[samples.values])[samples.offsets]).max())
        buffers = (
            np.zeros(max_terms + PREFETCH_DISTANCE + 1, np.int32),
            np.empty((samples.lengths.max(), weights.shape[1]), np.float32),
        )
        _train_epoch(
            (terms.values, terms.offsets, samples.values, samples.offsets),
            examples.targets[order],
            dataset.classes.multi_label,
            (features.float_weights, weights, accumulators),
            (epoch_rates * examples.weights[order]).astype(np.float32),
            np.uint64(random.integers(2**63)),
            buffers,
        )
    quantised = QuantisedMatrix.from_floats(weights[:, : class_count + 1])
    return FitResult(SentenceAttentionScorer(features, quantised, np.zeros(class_count, np.float32)))


def _extract_sentences(
    features: Tfidf, documents: Documents, rows: np.ndarray, threads: int
) -> tuple[Ragged, np.ndarray]:
    """Return each sentence's term indices, and the offsets of each row's sentences."""
    counts = []

    def iter_chunks() -> Iterator[Ragged]:
        for sentences in documents.map_chunks(partial(split_sentences, features), rows, threads):
            counts.append(np.diff(sentences.offsets))
            yield Ragged(sentences.entries.values["term"], sentences.entries.offsets)

    terms = Ragged.concatenate(iter_chunks(), documents.characters.lengths[rows].sum() * features.order)
    return terms, compute_offsets(np.concatenate(counts))


def _sample_sentences(
    offsets: np.ndarray, documents: np.ndarray, insertion_rate: float, random: np.random.Generator
) -> Ragged:
    """Return each document's sentence indices, with dropout, and with other documents' first and last ones."""
    own = Ragged(np.arange(offsets[-1]), offsets).take(documents)
    is_perturbed = own.lengths >= MIN_PERTURBED_SENTENCES
    is_kept = (random.random(len(own.values)) >= SENTENCE_DROPOUT) | ~is_perturbed[own.row_indices]
    rows, indices = [own.row_indices[is_kept]], [own.values[is_kept]]
    for donors in (offsets[:-1], offsets[1:] - 1):
        rows.append(np.flatnonzero((random.random(len(own)) < insertion_rate) & is_perturbed))
        indices.append(random.choice(donors[np.diff(offsets) > 0], len(rows[-1])))
    all_rows = np.concatenate(rows)
    return Ragged(
        np.concatenate(indices)[np.argsort(all_rows, kind="stable")],
        compute_offsets(np.bincount(all_rows, minlength=len(own))),
    )


@subroutine
def _sum_terms(
    terms: np.ndarray, start: int, stop: int, term_weights: np.ndarray, weights: np.ndarray, sums: np.ndarray
) -> float:
    """Write the weighted sum of the rows `terms[start:stop]` to `sums`, and return the sentence's norm."""
    width, squares = weights.shape[1], np.float32(1e-12)
    for column in range(width):
        sums[column] = 0
    for index in range(start, stop):
        prefetch(weights, terms[np.uint64(index + PREFETCH_DISTANCE)] * width)
        term = terms[np.uint64(index)]
        value = term_weights[np.uint64(term)]
        squares += value * value
        for lane in range(0, width, LANES):
            add_scaled(sums, lane, weights, term * width + lane, value)
    return math.sqrt(squares)


@subroutine
def _compute_loss_gradient(
    logits: np.ndarray, target: np.ndarray, multi_label: bool, gradient: np.ndarray
) -> float:
    """Write the gradient of the cross-entropy by the logits to `gradient`, and return its squared norm."""
    maximum, total, squares = logits[0], 0.0, 0.0
    for column in range(len(target)):
        maximum = max(maximum, logits[column])
    for column in range(len(target)):
        gradient[column] = (
            1 / (1 + math.exp(-logits[column])) if multi_label else math.exp(logits[column] - maximum)
        )
        total += gradient[column]
    for column in range(len(target)):
        gradient[column] = gradient[column] / (1.0 if multi_label else total) - target[column]
        squares += gradient[column] ** 2
    return squares


@kernel
def _train_epoch(
    data: tuple[np.ndarray, ...],
    targets: np.ndarray,
    multi_label: bool,
    parameters: tuple[np.ndarray, ...],
    rates: np.ndarray,
    random_state: np.uint64,
    buffers: tuple[np.ndarray, ...],
) -> None:
    """Take one step for each sample. `buffers` are sized for the largest sample."""
    (terms, offsets, samples, sample_offsets), (term_weights, weights, accumulators), (kept, sums) = (
        data,
        parameters,
        buffers,
    )
    class_count, width = targets.shape[1], weights.shape[1]
    kept_offsets = np.zeros(len(sums) + 1, np.int64)
    norms, scores = np.zeros(len(sums), np.float32), np.zeros(len(sums), np.float32)
    logits, gradient, step = (
        np.zeros(width, np.float32),
        np.zeros(width, np.float32),
        np.zeros(width, np.float32),
    )
    for sample in range(len(targets)):
        sentences, size = samples[sample_offsets[sample] : sample_offsets[sample + 1]], 0
        for row in range(len(sentences)):  # term dropout, from a 64-bit linear congruential generator
            for index in range(offsets[sentences[row]], offsets[sentences[row] + 1]):
                random_state = random_state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                kept[np.uint64(size)] = terms[np.uint64(index)]
                size += 1 if np.int64(random_state >> np.uint64(32)) >= int(TERM_DROPOUT * 2**32) else 0
            kept_offsets[row + 1] = size

        squares = 1e-12
        for column in range(class_count):
            logits[column] = 0
        for row in range(len(sentences)):
            norms[row] = _sum_terms(
                kept, kept_offsets[row], kept_offsets[row + 1], term_weights, weights, sums[row]
            )
            scores[row] = math.tanh(sums[row, class_count] / norms[row])
            gain = math.exp(scores[row])
            squares += (gain * norms[row]) ** 2
            for column in range(class_count):
                logits[column] += gain * sums[row, column]
        scale = 1 / math.sqrt(squares)
        for column in range(class_count):
            logits[column] *= scale
        gradient_squares = _compute_loss_gradient(logits, targets[sample], multi_label, gradient)
        if gradient_squares < MIN_GRADIENT**2:
            continue

        logit_product = 0.0
        for column in range(class_count):
            logit_product += gradient[column] * logits[column]
        for row in range(len(sentences)):
            coefficient, sum_product = math.exp(scores[row]) * scale, 0.0
            for column in range(class_count):
                sum_product += gradient[column] * sums[row, column]
                step[column] = coefficient * gradient[column]
            # The gradient by log(gain): through the weighted sum, then through the norm that divides it.
            log_gain_gradient = coefficient * sum_product - (coefficient * norms[row]) ** 2 * logit_product
            step[class_count] = log_gain_gradient * (1 - scores[row] ** 2) / norms[row]
            step_squares = np.float32(coefficient * coefficient * gradient_squares)
            for index in range(kept_offsets[row], kept_offsets[row + 1]):
                term = kept[np.uint64(index)]
                value = term_weights[np.uint64(term)]
                accumulator = accumulators[np.uint64(term)] + value * value * step_squares
                accumulators[np.uint64(term)] = accumulator
                factor = -rates[sample] * value / np.float32(math.sqrt(accumulator))
                for lane in range(0, width, LANES):
                    add_scaled(weights, term * width + lane, step, lane, factor)
