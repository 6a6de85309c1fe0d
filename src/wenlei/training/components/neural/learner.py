"""The network, its embeddings and their optimisers: one training step, and the checkpoint state.

On the CPU a batch is split into shards, each run by one thread. That is faster than PyTorch's
intra-op threads, does not stall when another process takes a core, and gives the same model
for any thread count.
"""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from wenlei.config.settings import Settings
from wenlei.text.ragged import Ragged
from wenlei.text.windows import Windows, embed
from wenlei.training.components.neural.devices import has_bfloat16, use_seed, use_torch_threads
from wenlei.training.components.neural.embedding import Embedding
from wenlei.training.components.neural.network import DropoutRng, Network
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _

SHARD_TOKENS, MAX_SHARD_TOKENS, SHARD_SEQUENCES = 4096, 32_768, 16

_ADAM_OPTIONS: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0.0}
_ADAM_OPTIONS |= {"fused": True, "amsgrad": False, "maximize": False}

MapFunction = Callable[..., Iterator[Any]]


class Shard(NamedTuple):
    windows: Windows
    targets: np.ndarray


@contextmanager
def open_shard_pool(threads: int) -> Iterator[MapFunction]:
    """Yield a `map` that runs shards in a thread pool."""
    with (
        use_torch_threads(1),
        ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool,
    ):
        yield lambda function, shards, *arguments: (pool.map if min(threads, len(shards)) > 1 else map)(
            function, shards, *arguments
        )


class Learner:
    def __init__(
        self,
        settings: Settings,
        embedding: Embedding,
        class_count: int,
        multi_label: bool,
        device: torch.device,
    ) -> None:
        assert settings.architecture
        self.settings, self.embedding = settings, embedding
        self.multi_label, self.device = multi_label, device
        self.head_count = (
            class_count if multi_label and settings.architecture.pooling in ("attention", "query") else 1
        )
        with use_seed(settings.seed, torch.device("cpu")):
            self.network = Network(settings, class_count, self.head_count, fused=True).to(device)
        self.parameters = list(self.network.parameters())
        self.moments = torch.zeros(2, sum(parameter.numel() for parameter in self.parameters), device=device)
        self.rng = np.random.default_rng(settings.seed)
        self.step_count = 0
        self.use_bfloat16 = device.type == "cpu" and has_bfloat16(device)

    def count_shards(self, token_count: int, document_count: int) -> int:
        """Return 1 or an even number, so that two cores share the work equally."""
        if self.device.type != "cpu" or token_count < SHARD_TOKENS // 2:
            return 1
        # A shard of only a few long sequences would make the matrix products inefficient.
        sequence_length = self.settings.window or token_count / document_count
        shard_tokens = min(max(SHARD_TOKENS, sequence_length * SHARD_SEQUENCES), MAX_SHARD_TOKENS)
        return min(2 * math.ceil(token_count / (2 * shard_tokens)), document_count)

    def train_step(
        self,
        tokens: Ragged,
        shards: list[Shard],
        learning_rate_scale: float,
        map_shards: MapFunction,
        epsilon: float = 0.0,
    ) -> np.ndarray:
        """Update the weights, and return the batch's summed loss, correct count and document count.

        `epsilon` is the norm, per token, of the adversarial perturbation of the embeddings.
        """
        size = sum(len(shard.targets) for shard in shards)

        @torch.enable_grad()
        def compute_gradients(shard: Shard, seed: int) -> tuple[np.ndarray, np.ndarray, tuple[Tensor, ...]]:
            rng, rows = np.random.default_rng(seed), shard.windows.gather_token_rows(tokens)
            if self.settings.word_dropout:
                rows[rng.random(rows.shape[:2], np.float32) < self.settings.word_dropout] = 0
            inputs = torch.from_numpy(embed(rows, self.embedding.table)).requires_grad_()
            perturbed = (
                inputs + epsilon * self._compute_perturbation(inputs, shard, deepcopy(rng))
                if epsilon
                else inputs
            )
            loss, metrics = self._compute_loss(perturbed, shard, rng)
            return metrics, rows, torch.autograd.grad(loss / size, [inputs, *self.parameters])

        total_metrics, gradients = np.zeros(3), []
        for metrics, rows, (input_gradient, *parameter_gradients) in map_shards(
            compute_gradients, shards, self.rng.integers(2**62, size=len(shards))
        ):
            total_metrics += metrics
            self.embedding.accumulate_gradients(rows, input_gradient.contiguous().numpy())
            gradients.append(torch.cat([gradient.flatten() for gradient in parameter_gradients]))
        gradient = sum(gradients[1:], gradients[0])
        norm = math.sqrt(self.embedding.compute_squared_gradient_norm() + float(gradient @ gradient))
        if not math.isfinite(norm + total_metrics[0]):
            raise InputError(
                _(
                    "The loss became NaN or infinite at step {step}, so no model was made. Lower {option}, or check "
                    "the start vectors for huge values.",
                    step=self.step_count + 1,
                    option=Option("learning_rate"),
                )
            )
        self._apply_gradient(gradient, min(1.0, self.settings.clip / max(norm, 1e-12)), learning_rate_scale)
        return total_metrics

    def _compute_perturbation(self, inputs: Tensor, shard: Shard, rng: DropoutRng) -> Tensor:
        """Return the input gradient, scaled per document to a root-mean-square norm of 1 per token."""
        (gradient,) = torch.autograd.grad(self._compute_loss(inputs, shard, rng)[0], inputs)
        document_indices, lengths = shard.windows.document_indices, shard.windows.lengths
        squares = np.bincount(document_indices, gradient.square().sum((0, 2)).numpy())
        sizes = np.sqrt(np.bincount(document_indices, lengths) / (squares + 1e-30))
        return gradient * torch.from_numpy(sizes[document_indices, None]).float()

    def _apply_gradient(self, gradient: Tensor, scale: float, learning_rate_scale: float) -> None:
        sizes = [parameter.numel() for parameter in self.parameters]
        weights = [parameter.detach().view(-1) for parameter in self.parameters]
        gradients, means, variances = (list(flat.split(sizes)) for flat in (gradient * scale, *self.moments))
        steps = list(torch.full([len(sizes)], float(self.step_count), device=self.device))
        # The functional form, because the class Adam imports PyTorch's compiler, which takes seconds.
        learning_rate = self.settings.learning_rate * learning_rate_scale
        adam(weights, gradients, means, variances, [], steps, lr=learning_rate, **_ADAM_OPTIONS)
        self.step_count += 1
        self.embedding.step(
            self.step_count, self.settings.embedding_learning_rate * learning_rate_scale, scale
        )

    @torch.no_grad()
    def evaluate_shard(self, tokens: Ragged, shard: Shard) -> np.ndarray:
        """Return the metrics of `train_step`, without dropout or an update."""
        inputs = torch.from_numpy(embed(shard.windows.gather_token_rows(tokens), self.embedding.table))
        return self._compute_loss(inputs, shard, None)[1]

    def _compute_loss(self, inputs: Tensor, shard: Shard, rng: DropoutRng) -> tuple[Tensor, np.ndarray]:
        windows = shard.windows
        window_counts = np.bincount(windows.document_indices)
        arrays = (windows.lengths, windows.document_indices, window_counts, shard.targets)
        *layout, targets = (torch.from_numpy(array).to(self.device) for array in arrays)
        with torch.autocast("cpu", torch.bfloat16, enabled=self.use_bfloat16):
            logits = self.network(inputs.to(self.device), *layout, rng).logits + self.network.bias
        if self.multi_label:
            loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, targets, reduction="sum")
            correct = ((logits > 0) == (targets > 0.5)).all(1)
        else:
            loss = torch.nn.functional.cross_entropy(logits, targets, reduction="sum")
            correct = logits.argmax(1) == targets.argmax(1)
        return loss, np.array([loss.item(), correct.sum().item(), len(targets)])

    def copy_weights(self) -> dict[str, Any]:
        network = {name: value.cpu().clone() for name, value in self.network.state_dict().items()}
        return {"network": network, "table": torch.from_numpy(self.embedding.table.copy())}

    def get_state(self) -> dict[str, Any]:
        return self.copy_weights() | {
            "embedding_moments": torch.from_numpy(self.embedding.moments),
            "network_moments": self.moments.cpu(),
            "random": self.rng.bit_generator.state,
            "steps": self.step_count,
        }

    def load_state(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["network"])
        self.moments.copy_(state["network_moments"])
        self.embedding.table[:] = state["table"].numpy()
        self.embedding.moments[:] = state["embedding_moments"].numpy()
        self.rng.bit_generator.state, self.step_count = state["random"], state["steps"]
