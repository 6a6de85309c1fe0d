"""The trainable embedding table. It is outside the autograd graph, as it is outside the ONNX graph."""

import numpy as np

from wenlei.utils.kernels import kernel

_BETA_1, _BETA_2, _EPSILON = np.float32(0.9), np.float32(0.999), np.float32(1e-8)


class Embedding:
    """A table with Adam state. Unless `dense`, a step updates only the rows that the batch used."""

    def __init__(self, table: np.ndarray, frozen: np.ndarray, dense: bool) -> None:
        self.table, self.frozen, self.dense = table, frozen, dense
        self.moments = np.zeros((len(table), 2, table.shape[1]), np.float32)
        self._gradients = np.zeros_like(table)
        self._used = np.zeros(len(table), bool)

    def accumulate_gradients(self, rows: np.ndarray, gradients: np.ndarray) -> None:
        """`gradients` is with respect to `embed(rows, table)`."""
        flat_rows, flat_gradients = rows.reshape(-1, rows.shape[2]), gradients.reshape(-1, gradients.shape[2])
        _accumulate(flat_rows, flat_gradients, self.frozen, self._gradients, self._used)

    def compute_squared_gradient_norm(self) -> float:
        return _sum_squares(self._gradients, np.flatnonzero(self._used))

    def step(self, step_number: int, learning_rate: float, scale: float) -> None:
        rows = np.flatnonzero(~self.frozen if self.dense else self._used)
        rate = (
            learning_rate * np.sqrt(1 - float(_BETA_2) ** step_number) / (1 - float(_BETA_1) ** step_number)
        )
        _apply_adam(rows, self._gradients, self.moments, self.table, np.float32(rate), np.float32(scale))
        self._used[:] = False


@kernel
def _accumulate(
    rows: np.ndarray, gradients: np.ndarray, frozen: np.ndarray, sums: np.ndarray, used: np.ndarray
) -> None:
    for token in range(len(rows)):
        for column in range(rows.shape[1]):
            row = np.uint64(rows[token, column])
            if not frozen[row]:
                used[row] = True
                for index in range(sums.shape[1]):
                    sums[row, index] += gradients[token, index]


@kernel
def _sum_squares(values: np.ndarray, rows: np.ndarray) -> float:
    total = np.float32(0)
    for row in rows:
        for index in range(values.shape[1]):
            total += values[row, index] * values[row, index]
    return float(total)


@kernel
def _apply_adam(
    rows: np.ndarray,
    gradients: np.ndarray,
    moments: np.ndarray,
    table: np.ndarray,
    rate: np.float32,
    scale: np.float32,
) -> None:
    unit, tiny = np.float32(1), np.float32(1e-30)
    for row in rows:
        gradient, mean, variance, vector = gradients[row], moments[row, 0], moments[row, 1], table[row]
        for index in range(len(vector)):
            value = gradient[index] * scale
            # `tiny` keeps an unused row's mean from decaying into subnormal numbers, which are slow.
            mean[index] = _BETA_1 * mean[index] + (unit - _BETA_1) * value + tiny
            variance[index] = _BETA_2 * variance[index] + (unit - _BETA_2) * value * value
            vector[index] -= rate * mean[index] / (np.sqrt(variance[index]) + _EPSILON)
        gradient[:] = 0
