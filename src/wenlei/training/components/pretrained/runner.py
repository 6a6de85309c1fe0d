"""Feature extraction and fine-tuning of an encoder in PyTorch."""

import math
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor, nn

from wenlei.config.settings import Settings
from wenlei.training.components.neural.devices import has_bfloat16, use_seed, use_torch_threads
from wenlei.training.components.neural.loop import create_shuffled_batches
from wenlei.training.components.pretrained.loading import Encoder
from wenlei.training.dataset import Examples
from wenlei.utils.arrays import compute_offsets, split_by_size
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _
from wenlei.utils.progress import Progress

BATCH_DOCUMENTS = 32
PASS_TOKENS = 2048  # in one forward pass, which bounds memory
MIN_STEPS, MAX_EPOCHS = 150, 20  # a small corpus gets more epochs
WARMUP_FRACTION = 0.1
HEAD_RATE_MULTIPLIER = 10


class EncoderRunner:
    def __init__(self, encoder: Encoder, device: torch.device, threads: int) -> None:
        self.encoder, self.device, self.threads = encoder.to(device), device, threads
        self.head: dict[str, np.ndarray] = {}

    def compute_features(self, token_ids: list[list[int]], advance: Callable[[int], None]) -> np.ndarray:
        order = np.argsort(list(map(len, token_ids)), kind="stable")
        chunks = []
        # One autocast around all passes, so that the weights are converted once.
        with use_torch_threads(self.threads), torch.no_grad(), self._autocast():
            for _slice, features in self._iter_passes([token_ids[row] for row in order]):
                chunks.append(features.cpu().numpy())
                advance(len(features))
        return np.concatenate(chunks)[np.argsort(order)]

    def fine_tune(
        self, token_ids: list[list[int]], examples: Examples, settings: Settings, progress: Progress
    ) -> None:
        """Train the encoder and set `head`. The embeddings are frozen, which is faster and as accurate."""
        rng, lengths = np.random.default_rng(settings.seed), np.array(list(map(len, token_ids)))
        epochs = max(
            settings.teacher_epochs, min(math.ceil(MIN_STEPS * BATCH_DOCUMENTS / len(token_ids)), MAX_EPOCHS)
        )
        batches = [
            batch
            for _ in range(epochs)
            for batch in create_shuffled_batches(lengths, BATCH_DOCUMENTS, rng, by_length=True)
        ]
        targets = torch.from_numpy(examples.targets).float().to(self.device)
        self.encoder.model.get_input_embeddings().requires_grad_(False)
        with (
            use_torch_threads(self.threads),
            use_seed(settings.seed, self.device),
            torch.enable_grad(),
            progress.track_stage(_("Fine-tuning the encoder"), sum(map(len, batches))) as advance,
        ):
            feature_count = self.compute_features(token_ids[:1], lambda amount: None).shape[1]
            head = nn.Linear(feature_count, targets.shape[1]).to(self.device)
            head.weight.data.zero_()
            head.bias.data.copy_(targets.mean(0).logit(1e-4))
            encoder_parameters = [
                parameter for parameter in self.encoder.parameters() if parameter.requires_grad
            ]
            optimiser = torch.optim.AdamW(
                [{"params": encoder_parameters}, {"params": list(head.parameters())}],
                weight_decay=0.01,
                fused=True,
            )
            self.encoder.train()
            for step, batch in enumerate(batches):
                for pass_slice, features in self._iter_passes([token_ids[row] for row in batch]):
                    logits, expected = head(features), targets[batch[pass_slice]]
                    if examples.dataset.classes.multi_label:
                        loss = nn.functional.binary_cross_entropy_with_logits(
                            logits, expected, reduction="sum"
                        )
                    else:
                        loss = nn.functional.cross_entropy(logits, expected, reduction="sum")
                    (loss / len(batch)).backward()
                if not nn.utils.clip_grad_norm_(encoder_parameters, 1.0, foreach=True).isfinite():
                    raise InputError(
                        _("The encoder's loss became NaN or infinite. Lower teacher_learning_rate.")
                    )
                elapsed = (step + 0.5) / len(batches)
                rate = settings.teacher_learning_rate * min(
                    elapsed / WARMUP_FRACTION, (1 - elapsed) / (1 - WARMUP_FRACTION)
                )
                optimiser.param_groups[0]["lr"], optimiser.param_groups[1]["lr"] = (
                    rate,
                    HEAD_RATE_MULTIPLIER * rate,
                )
                optimiser.step()
                optimiser.zero_grad()
                advance(len(batch))
            self.encoder.eval()
        self.head = {
            "weights": head.weight.detach().cpu().numpy().T,
            "bias": head.bias.detach().cpu().numpy(),
        }

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=has_bfloat16(self.device))

    def _iter_passes(self, token_ids: list[list[int]]) -> Iterator[tuple[slice, Tensor]]:
        budget = PASS_TOKENS * (8 if self.device.type == "cuda" else 1)
        for pass_slice in split_by_size(compute_offsets(map(len, token_ids)), budget):
            lengths = torch.tensor(list(map(len, token_ids[pass_slice])))
            ids = nn.utils.rnn.pad_sequence(
                [torch.tensor(ids) for ids in token_ids[pass_slice]], batch_first=True
            )
            attention_mask = (torch.arange(ids.shape[1]) < lengths[:, None]).long()
            with self._autocast():
                features = self.encoder(ids.to(self.device), attention_mask.to(self.device))[0]
            yield pass_slice, features
