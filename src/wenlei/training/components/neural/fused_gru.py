"""A faster GRU for training on the CPU, where PyTorch runs a dozen small operations for each step.

Here a step is one matrix product and one compiled loop, and the weights' gradients are one large product
for the whole sequence. The parameters are `torch.nn.GRU`'s, so export loads them into the stock module.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from wenlei.utils.kernels import kernel

_ONE, _HALF = np.float32(1), np.float32(0.5)


class FusedGru(nn.GRU):
    """One layer and one direction, from a zero state."""

    weight_ih_l0: Tensor
    bias_ih_l0: Tensor

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        if inputs.device.type != "cpu":
            return super().forward(inputs)
        projected = nn.functional.linear(inputs, self.weight_ih_l0, self.bias_ih_l0)
        # Under autocast the large products run in bfloat16, and the small, repeated ones still in float32.
        with torch.autocast("cpu", enabled=False):
            states = _Recurrence.apply(projected, self.weight_hh_l0, self.bias_hh_l0)
        return states, states[-1:]


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, projected: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        steps, batch, size = len(projected), projected.shape[1], weight.shape[1]
        states = torch.empty(steps + 1, batch, size)
        states[0] = 0
        gates, recurrent = torch.empty(steps, batch, 4, size), torch.empty(batch, 3 * size)
        arrays = [
            tensor.detach().numpy()
            for tensor in (projected.float().contiguous(), recurrent, bias, gates, states)
        ]
        transposed = weight.T.contiguous()
        for step, previous in enumerate(states[:-1]):
            torch.mm(previous, transposed, out=recurrent)
            _step_forward(step, *arrays)
        context.precision = projected.dtype
        context.save_for_backward(weight, gates, states)
        return states[1:]

    @staticmethod
    def backward(context: Any, output_grad: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        weight, gates, states = context.saved_tensors
        steps, batch, size = output_grad.shape
        projected_grad, recurrent_grad = torch.empty(2, steps, batch, 3 * size)
        state_grad = torch.zeros(batch, size)
        tensors = (output_grad.contiguous(), gates, states, state_grad, projected_grad, recurrent_grad)
        arrays = [tensor.detach().numpy() for tensor in tensors]
        for step, gradient in reversed(list(enumerate(recurrent_grad))):
            _step_backward(step, *arrays)
            state_grad.addmm_(gradient, weight)
        flat = recurrent_grad.flatten(0, 1)
        weight_grad = flat.to(context.precision).T @ states[:-1].flatten(0, 1).to(context.precision)
        return projected_grad, weight_grad, flat.sum(0)


@kernel
def _compute_tanh(value: np.float32) -> np.float32:
    """Error below 1e-6, with no library call, so loops vectorise: a Padé approximant of tanh(x/2), doubled."""
    half = _HALF * min(max(value, np.float32(-9)), np.float32(9))
    square = half * half
    numerator = half * (
        np.float32(135135) + square * (np.float32(17325) + square * (np.float32(378) + square))
    )
    denominator = np.float32(135135) + square * (
        np.float32(62370) + square * (np.float32(3150) + np.float32(28) * square)
    )
    return np.float32(2) * numerator * denominator / (numerator * numerator + denominator * denominator)


@kernel
def _step_forward(
    step: int,
    projected: np.ndarray,
    recurrent: np.ndarray,
    bias: np.ndarray,
    gates: np.ndarray,
    states: np.ndarray,
) -> None:
    size = states.shape[2]
    for row in range(states.shape[1]):
        # Reset gate, update gate, the candidate's recurrent input, and the candidate state.
        saved = gates[step, row].reshape(-1)
        inputs, hidden = projected[step, row], recurrent[row]
        for index in range(2 * size):
            saved[index] = _HALF + _HALF * _compute_tanh(
                _HALF * (inputs[index] + hidden[index] + bias[index])
            )
        reset, update = gates[step, row, 0], gates[step, row, 1]
        hidden_new, candidate = gates[step, row, 2], gates[step, row, 3]
        inputs, hidden, biases = inputs[2 * size :], hidden[2 * size :], bias[2 * size :]
        for index in range(size):
            hidden_new[index] = hidden[index] + biases[index]
        for index in range(size):
            candidate[index] = _compute_tanh(inputs[index] + reset[index] * hidden_new[index])
        previous, current = states[step, row], states[step + 1, row]
        for index in range(size):
            current[index] = candidate[index] + update[index] * (previous[index] - candidate[index])


@kernel
def _step_backward(
    step: int,
    output_grad: np.ndarray,
    gates: np.ndarray,
    states: np.ndarray,
    state_grad: np.ndarray,
    projected_grad: np.ndarray,
    recurrent_grad: np.ndarray,
) -> None:
    size = states.shape[2]
    for row in range(states.shape[1]):
        reset, update = gates[step, row, 0], gates[step, row, 1]
        hidden_new, candidate = gates[step, row, 2], gates[step, row, 3]
        carry, upstream, previous = state_grad[row], output_grad[step, row], states[step, row]
        input_grad, hidden_grad = projected_grad[step, row], recurrent_grad[step, row]
        update_grad, candidate_grad, hidden_new_grad = (
            input_grad[size : 2 * size],
            input_grad[2 * size :],
            hidden_grad[2 * size :],
        )
        for index in range(size):
            total = carry[index] + upstream[index]
            candidate_grad[index] = (
                total * (_ONE - update[index]) * (_ONE - candidate[index] * candidate[index])
            )
            carry[index] = total * update[index]
        for index in range(size):
            update_grad[index] = carry[index] * (previous[index] - candidate[index]) * (_ONE - update[index])
        for index in range(size):
            hidden_new_grad[index] = candidate_grad[index] * reset[index]
        for index in range(size):
            input_grad[index] = hidden_new_grad[index] * hidden_new[index] * (_ONE - reset[index])
        for index in range(2 * size):
            hidden_grad[index] = input_grad[index]
