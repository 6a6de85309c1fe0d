"""Pooling of token states into one vector, as a sentence-transformers model specifies it. The default is the mean."""

import json
from pathlib import Path

import torch
from torch import Tensor

from wenlei.training.components.pretrained.model_files import find_pooling_file

# Each mode, and its boolean key in older configurations.
POOLING_MODES = {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}


def read_pooling_modes(directory: Path) -> list[str]:
    """Return the modes whose results are concatenated, or none if the directory specifies no pooling."""
    path = directory / find_pooling_file(directory)
    if not path.exists():
        return []
    config = json.loads(path.read_bytes())
    modes = config.get("pooling_mode") or [mode for mode, key in POOLING_MODES.items() if config.get(key)]
    return [modes] if isinstance(modes, str) else modes or ["mean"]


def pool_states(mode: str, states: Tensor, attention_mask: Tensor | None) -> Tensor:
    """Reduce `[texts, tokens, width]` to `[texts, width]`. Padding must follow the tokens."""
    if mode == "mean" and attention_mask is None:
        return states.mean(1)
    mask = torch.ones_like(states[..., :1]) if attention_mask is None else attention_mask[..., None]
    match mode:
        case "cls":
            return states[:, 0]
        case "max":
            return states.masked_fill(mask == 0, -torch.inf).amax(1)
        case "mean_sqrt_len_tokens":
            return (states * mask).sum(1) / mask.sum(1).sqrt()
        case "mean":
            weights = mask
        case "weightedmean":
            weights = mask * mask.cumsum(1)
        case "lasttoken":
            weights = mask * (mask.cumsum(1) == mask.sum(1, keepdim=True))
        case _:
            raise ValueError(f"pooling_mode={mode!r}")
    return (states * weights).sum(1) / weights.sum(1)
