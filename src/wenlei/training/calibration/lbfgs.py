"""L-BFGS. SciPy's would take longer to import than a small model takes to train, and the small install lacks it."""

from collections import deque
from collections.abc import Callable

import numpy as np

HISTORY_SIZE, MAX_ITERATIONS, MAX_BACKTRACKS = 10, 100, 20
TOLERANCE = 1e-5  # the relative decrease of the loss at which to stop


def minimise_loss(
    evaluate: Callable[[np.ndarray], tuple[float, np.ndarray]], point: np.ndarray
) -> np.ndarray:
    """Start from `point`. `evaluate` returns the loss and its gradient."""
    history: deque[tuple[np.ndarray, np.ndarray]] = deque(
        maxlen=HISTORY_SIZE
    )  # steps, and changes of the gradient
    loss, gradient = evaluate(point)
    for _iteration in range(MAX_ITERATIONS):
        direction, coefficients = -gradient, []
        for step, change in reversed(history):
            coefficients.append(step @ direction / (step @ change))
            direction = direction - coefficients[-1] * change
        if history:
            step, change = history[-1]
            direction = direction * (step @ change / (change @ change))
        for (step, change), coefficient in zip(history, reversed(coefficients), strict=True):
            direction = direction + (coefficient - change @ direction / (step @ change)) * step
        step = direction / max(1.0, np.abs(direction).max())
        for _backtrack in range(MAX_BACKTRACKS):
            new_loss, new_gradient = evaluate(point + step)
            if new_loss <= loss + 1e-4 * gradient @ step:  # the Armijo condition
                break
            step = step / 2
        else:
            break
        if step @ (new_gradient - gradient) > 1e-12:
            history.append((step, new_gradient - gradient))
        has_converged = loss - new_loss < TOLERANCE * loss
        point, loss, gradient = point + step, new_loss, new_gradient
        if has_converged:
            break
    return point
