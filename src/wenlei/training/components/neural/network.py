"""The network: a recurrent layer over windows, pooling over a document's tokens, and a linear head.

Tensors are `[steps, windows, ...]`, and `document_indices` maps windows to documents. Padding
follows a window's tokens in both directions and is masked when pooling, so it has no effect.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from wenlei.config.settings import Settings
from wenlei.training.components.neural.fused_gru import FusedGru

MASKED_ENERGY = -1e4

DropoutRng = np.random.Generator | None


class NetworkOutput(NamedTuple):
    logits: Tensor  # [documents, classes], without the bias
    log_mass: Tensor  # [documents, heads]: log of the softmax denominator, to merge chunks of a text
    attention: Tensor  # [steps, windows, heads]
    states: Tensor  # [steps, windows, width]


class Network(nn.Module):
    def __init__(self, settings: Settings, class_count: int, head_count: int, fused: bool = False) -> None:
        super().__init__()
        assert settings.architecture
        cell, bidirectional, self.pooling = settings.architecture
        directions = 1 + bidirectional
        width = settings.hidden_size * directions
        cell_class = nn.LSTM if cell == "lstm" else FusedGru if fused else nn.GRU
        self.layers: Any = nn.ModuleList(
            nn.ModuleList(cell_class(inputs, settings.hidden_size) for _ in range(directions))
            for inputs in [settings.embedding_size] + [width] * (settings.layers - 1)
        )
        if self.pooling in ("attention", "query"):
            self.key = nn.Linear(width, settings.attention_size)
            self.context = nn.Linear(settings.attention_size, head_count, bias=False)
        if self.pooling == "query":
            self.query = nn.Linear(width, settings.attention_size, bias=False)
        self.input_dropout, self.dropout = settings.input_dropout, settings.dropout
        self.output = nn.Linear(width, class_count, bias=False)
        self.bias = nn.Parameter(torch.zeros(class_count))

    def forward(
        self,
        embeddings: Tensor,
        lengths: Tensor,
        document_indices: Tensor,
        window_counts: Tensor,
        rng: DropoutRng = None,
    ) -> NetworkOutput:
        """`window_counts` is per document. Dropout is disabled if `rng` is None."""
        lengths = lengths.clamp(min=1)  # an empty document is read as one padding token
        steps = torch.arange(embeddings.shape[0], device=lengths.device)[:, None]
        mask = steps < lengths
        states, final = self._run_layers(embeddings, lengths, steps, mask, rng)
        if self.pooling == "last":
            logits = self.output(_apply_dropout(final, self.dropout, rng))
            return NetworkOutput(logits, logits[:, :1] * 0, mask[..., None].float(), states)

        if self.pooling == "mean":
            energy = torch.zeros_like(states[..., :1])
        else:
            keys = self.key(states)
            if self.pooling == "query":
                summary = (
                    _reduce_by_document(final.float(), document_indices, window_counts, "sum")
                    / window_counts[:, None]
                )
                keys = keys + self.query(summary).index_select(0, document_indices)
            energy = self.context(torch.tanh(keys))
        energy = energy.float().masked_fill(~mask[..., None], MASKED_ENERGY)
        peak = _reduce_by_document(energy.detach().amax(0), document_indices, window_counts, "amax")
        weights = torch.exp(energy - peak.index_select(0, document_indices))
        mass = _reduce_by_document(weights.sum(0), document_indices, window_counts, "sum")
        attention = weights / mass.index_select(0, document_indices)
        if attention.shape[-1] == 1:
            pooled = _reduce_by_document(
                (attention.to(states.dtype) * states).sum(0).float(), document_indices, window_counts, "sum"
            )
            logits = self.output(_apply_dropout(pooled, self.dropout, rng))
        else:
            by_window = (attention * self.output(_apply_dropout(states, self.dropout, rng))).sum(0)
            logits = _reduce_by_document(by_window, document_indices, window_counts, "sum")
        return NetworkOutput(logits.float(), peak + mass.log(), attention, states)

    def _run_layers(
        self, inputs: Tensor, lengths: Tensor, steps: Tensor, mask: Tensor, rng: DropoutRng
    ) -> tuple[Tensor, Tensor]:
        """Return the state of every token, and the final state of each window."""
        window_count = lengths.shape[0]
        windows = torch.arange(window_count, device=lengths.device)
        # Reversing each window within its own length keeps the fused kernel, which packing would lose.
        reversed_indices = (torch.where(mask, lengths - 1 - steps, steps) * window_count + windows).flatten()
        last_indices = (lengths - 1) * window_count + windows

        def reverse_windows(sequence: Tensor) -> Tensor:
            return sequence.flatten(0, 1).index_select(0, reversed_indices).view_as(sequence)

        for forward_cell, *backward_cells in self.layers:
            inputs = _apply_dropout(inputs, self.input_dropout, rng)
            outputs = [
                forward_cell(inputs)[0],
                *(cell(reverse_windows(inputs))[0] for cell in backward_cells),
            ]
            inputs = (
                torch.cat([outputs[0], reverse_windows(outputs[1])], -1) if backward_cells else outputs[0]
            )
        return inputs, torch.cat(
            [output.flatten(0, 1).index_select(0, last_indices) for output in outputs], -1
        )


def _apply_dropout(values: Tensor, rate: float, rng: DropoutRng) -> Tensor:
    """PyTorch's dropout is slower, and its global generator would make results depend on thread timing."""
    if rng is None or not rate:
        return values
    draws = rng.bit_generator.random_raw(values.numel() // 8 + 1).view(np.uint8)[: values.numel()]
    threshold = round(256 * rate)
    kept = torch.from_numpy((draws >= threshold).view(np.uint8)).to(values.device, values.dtype)
    return values * kept.view_as(values).mul_(256 / (256 - threshold))


def _reduce_by_document(
    values: Tensor, document_indices: Tensor, window_counts: Tensor, reduction: str
) -> Tensor:
    start = torch.zeros_like(window_counts, dtype=values.dtype)[:, None].expand(-1, values.shape[1])
    index = document_indices[:, None].expand_as(values)
    if reduction == "sum":
        return start.scatter_add(0, index, values)
    return (start + MASKED_ENERGY).scatter_reduce(0, index, values, reduction)
