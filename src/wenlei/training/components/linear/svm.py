"""A one-versus-rest linear SVM that takes soft targets.

For a target `t` and a score `f` the loss is `t·max(0, 1 - f)² + (1 - t)·max(0, 1 + f)²`, which on hard
targets is LinearSVC's. Dual coordinate descent has a closed-form step for it, and one pass over a
document's terms serves a whole block of classes.
"""

from typing import NamedTuple

import numpy as np

from wenlei.text.ragged import Ragged
from wenlei.utils.intrinsics import LANES, PREFETCH_DISTANCE, add_scaled, prefetch
from wenlei.utils.kernels import kernel, subroutine
from wenlei.utils.threads import thread_map

BLOCK = LANES  # one cache line of weights for each term
MAX_PASSES = 40
FULL_PASS_INTERVAL = 3  # the other passes visit only the support vectors
TOLERANCE = 0.05  # in score units, where the margin is 1
# The bias is the weight of a constant term, which would slow convergence if it were as large as the rest.
BIAS_TERM = np.float32(0.3)


class SvmWeights(NamedTuple):
    weights: np.ndarray  # [terms, classes]
    bias: np.ndarray


class SvmSolver:
    """Keeps its primal and dual variables between calls of `solve`, which makes a regularisation path cheap."""

    def __init__(
        self, vectors: Ragged, term_count: int, targets: np.ndarray, seed: int, threads: int
    ) -> None:
        self.vectors, self.term_count, self.targets, self.seed, self.threads = (
            vectors,
            term_count,
            targets,
            seed,
            threads,
        )
        self._states: dict[int, tuple[np.ndarray, np.ndarray]] = {}  # by the first class of a block

    def solve(self, costs: np.ndarray, max_passes: int = MAX_PASSES, keep_state: bool = False) -> SvmWeights:
        """`costs` is C for each document. `keep_state` doubles the memory, and warm-starts the next call."""
        vectors, class_count = self.vectors, self.targets.shape[1]
        weights, bias = (
            np.empty((self.term_count, class_count), np.float32),
            np.empty(class_count, np.float32),
        )

        def solve_block(first_class: int) -> None:
            columns, width = slice(first_class, first_class + BLOCK), min(BLOCK, class_count - first_class)
            targets = np.pad(self.targets[:, columns], ((0, 0), (0, BLOCK - width))).astype(np.float32)
            block, duals = self._states.pop(first_class, None) or (
                allocate_aligned_rows(self.term_count + 1, BLOCK),
                np.zeros_like(targets),
            )
            rng, rms_step = np.random.default_rng(self.seed), np.inf
            for pass_index in range(max_passes):
                is_full_pass = pass_index % FULL_PASS_INTERVAL == 0 or rms_step < TOLERANCE
                order = rng.permutation(len(vectors) if is_full_pass else np.flatnonzero(duals.any(axis=1)))
                rms_step = _run_descent_pass(
                    vectors.values, vectors.offsets, order, targets, costs, duals, block, width
                )
                if is_full_pass and rms_step < TOLERANCE:
                    break
            weights[:, columns], bias[columns] = block[:-1, :width], block[-1, :width] * BIAS_TERM
            if keep_state:
                self._states[first_class] = block, duals

        list(thread_map(solve_block, range(0, class_count, BLOCK), self.threads))
        return SvmWeights(weights, bias)


def allocate_aligned_rows(row_count: int, width: int) -> np.ndarray:
    """Return zeros whose rows start on cache lines: a row that spans two lines costs two cache misses."""
    buffer = np.zeros(row_count * width + LANES, np.float32)
    padding = -buffer.ctypes.data // buffer.itemsize % LANES
    return buffer[padding : padding + row_count * width].reshape(row_count, width)


@subroutine
def _solve_dual(score: float, norm: float, target: float, cost: float) -> float:
    """Return a document's optimal dual variable, given its `score` from all other documents."""
    dual = 2 * cost * (2 * target - 1 - score) / (1 + 2 * cost * norm)
    if score + norm * dual > 1:
        cost *= 1 - target
        return -2 * cost * (1 + score) / (1 + 2 * cost * norm)
    if score + norm * dual < -1:
        cost *= target
        return 2 * cost * (1 - score) / (1 + 2 * cost * norm)
    return dual


@kernel
def _run_descent_pass(
    entries: np.ndarray,
    offsets: np.ndarray,
    order: np.ndarray,
    targets: np.ndarray,
    costs: np.ndarray,
    duals: np.ndarray,
    weights: np.ndarray,
    class_count: int,
) -> float:
    """Return the root mean square of the pass's non-zero steps, in score units."""
    scores, steps = np.empty(BLOCK, np.float32), np.empty(BLOCK, np.float32)
    squares, update_count = 0.0, 1
    for document in order:
        norm = float(BIAS_TERM * BIAS_TERM)
        for column in range(BLOCK):
            scores[column], steps[column] = weights[-1, column] * BIAS_TERM, 0
        vector = entries[offsets[document] : offsets[document + 1]]
        for index in range(len(vector)):
            if index + PREFETCH_DISTANCE < len(vector):
                prefetch(weights, vector[index + PREFETCH_DISTANCE].term * BLOCK)
            norm += vector[index].value * vector[index].value
            add_scaled(scores, 0, weights, vector[index].term * BLOCK, vector[index].value)
        changed_count = 0
        for column in range(class_count):
            old = duals[document, column]
            new = _solve_dual(scores[column] - norm * old, norm, targets[document, column], costs[document])
            duals[document, column], steps[column] = new, new - old
            squares += (steps[column] * norm) ** 2
            changed_count += steps[column] != 0
        if not changed_count:
            continue
        update_count += changed_count
        add_scaled(weights, weights.size - BLOCK, steps, 0, BIAS_TERM)
        for index in range(len(vector)):
            add_scaled(weights, vector[index].term * BLOCK, steps, 0, vector[index].value)
    return np.sqrt(squares / update_count)
