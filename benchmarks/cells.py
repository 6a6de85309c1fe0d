"""Time a training step at the presets' size: the fused GRU against torch.nn.GRU, and each network by length.

python benchmarks/cells.py
"""

import timeit
from collections.abc import Callable

import numpy as np
import torch

from wenlei.config.loading import load_settings
from wenlei.text.ragged import Ragged
from wenlei.text.windows import split_into_windows
from wenlei.training.components.neural.embedding import Embedding
from wenlei.training.components.neural.fused_gru import FusedGru
from wenlei.training.components.neural.learner import Learner, Shard, open_shard_pool
from wenlei.utils.threads import count_usable_cores

BATCH_SIZE, TOKEN_COUNT, VOCABULARY_SIZE, CLASS_COUNT = 64, 250, 10_000, 10
NETWORKS = ("lstm-last", "lstm-attention", "gru-attention", "bilstm-attention", "lstm-last:layers=2")
LENGTHS = (50, 250, 1000, 2000)


def measure_milliseconds(step: Callable[[], object], runs: int = 5) -> float:
    return 1000 * float(np.median(timeit.repeat(step, number=1, repeat=runs + 1)[1:]))


def compare_grus() -> None:
    stock, fused = torch.nn.GRU(100, 128), FusedGru(100, 128)
    fused.load_state_dict(stock.state_dict())
    inputs = torch.randn(TOKEN_COUNT, BATCH_SIZE, 100, requires_grad=True)
    times = [
        measure_milliseconds(lambda cell=cell: cell(inputs)[0].square().sum().backward(), 15)
        for cell in (stock, fused)
    ]
    max_difference = (stock(inputs)[0] - fused(inputs)[0]).abs().max()
    print(
        f"GRU alone, float32: stock {times[0]:.0f} ms, fused {times[1]:.0f} ms; "
        f"max difference {max_difference:.1e}"
    )


def measure_step(name: str, length: int, stock_gru: bool = False) -> float:
    settings, rng = (
        load_settings("thucnews-bilstm", None, {"model": name}).resolve(),
        np.random.default_rng(0),
    )
    table = rng.standard_normal((VOCABULARY_SIZE, settings.embedding_size), np.float32)
    embedding = Embedding(table, np.arange(VOCABULARY_SIZE) == 0, dense=True)
    learner = Learner(settings, embedding, CLASS_COUNT, False, torch.device("cpu"))
    if stock_gru:
        learner.network.layers[0][0].__class__ = torch.nn.GRU
        learner.use_bfloat16 = False  # it slows the stock GRU
    tokens = Ragged(
        rng.integers(VOCABULARY_SIZE, size=(BATCH_SIZE * length, 1), dtype=np.int32),
        np.arange(BATCH_SIZE + 1) * length,
    )
    targets = np.eye(CLASS_COUNT, dtype=np.float32)[np.arange(BATCH_SIZE) % CLASS_COUNT]
    groups = np.array_split(np.arange(BATCH_SIZE), learner.count_shards(BATCH_SIZE * length, BATCH_SIZE))
    shards = [
        Shard(split_into_windows(tokens.offsets[rows], tokens.lengths[rows], 0), targets[rows])
        for rows in groups
    ]
    with open_shard_pool(count_usable_cores()) as map_shards:
        return measure_milliseconds(
            lambda: learner.train_step(tokens, shards, 1.0, map_shards), 9 if length <= TOKEN_COUNT else 2
        )


if __name__ == "__main__":
    compare_grus()
    stock, fused = (
        measure_step("gru-attention", TOKEN_COUNT, stock_gru=True),
        measure_step("gru-attention", TOKEN_COUNT),
    )
    print(f"A whole step of gru-attention: stock {stock:.0f} ms, fused {fused:.0f} ms\n")
    print(
        "| ms per step |",
        " | ".join(f"{length} tokens" for length in LENGTHS),
        "|\n|" + "---|" * (len(LENGTHS) + 1),
    )
    for network in NETWORKS:
        print(
            f"| `{network}` |", " | ".join(f"{measure_step(network, length):.0f}" for length in LENGTHS), "|"
        )
