"""A straightforward implementation of the `thucnews-bilstm` preset, with stock PyTorch, jieba and gensim."""

from collections import Counter
from importlib.resources import files
from pathlib import Path

import jieba
import torch
from peers import Labeller, read_rows
from torch import nn

VOCABULARY_SIZE, MAX_TOKENS, BATCH_SIZE, EPOCHS = 10_000, 250, 64, 3
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
STOP_WORDS = set((files("wenlei") / "text/stop_words.txt").read_text("utf-8").split())


class AttentionBiLstm(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY_SIZE + 1, 100, padding_idx=0)
        self.lstm = nn.LSTM(100, 128, batch_first=True, bidirectional=True)
        self.attention = nn.Sequential(nn.Linear(256, 100), nn.Tanh(), nn.Linear(100, 1, bias=False))
        self.dropout = nn.Dropout(0.5)
        self.output = nn.Linear(256, classes)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        states, _ = self.lstm(self.dropout(self.embedding(ids)))
        return self.output(self.dropout((self.attention(states).softmax(1) * states).sum(1)))


def tokenise(text: str) -> list[str]:
    return [word for word in jieba.lcut(text) if word.isalnum() and word not in STOP_WORDS]


def encode_documents(documents: list[list[str]], index: dict[str, int]) -> torch.Tensor:
    rows = [[index[word] for word in words if word in index][:MAX_TOKENS] for words in documents]
    return torch.tensor([row + [0] * (MAX_TOKENS - len(row)) for row in rows], device=DEVICE)


class PlainRecipe:
    def __init__(self, threads: int, seed: int) -> None:
        self.threads, self.seed = threads, seed
        torch.set_num_threads(threads)
        torch.manual_seed(seed)

    def train(self, data: Path, model: Path) -> None:
        from gensim.models import Word2Vec

        texts, labels = read_rows(data)
        documents = [tokenise(text) for text in texts]
        vectors = Word2Vec(documents, vector_size=100, window=5, workers=self.threads, seed=self.seed).wv
        common = Counter(word for words in documents for word in words).most_common(VOCABULARY_SIZE)
        index = {word: row for row, (word, _) in enumerate(common, 1)}
        classes = sorted(set(labels))
        network = AttentionBiLstm(len(classes))
        for word, row in index.items():
            if word in vectors:
                network.embedding.weight.data[row] = torch.tensor(vectors[word])
        network.to(DEVICE)
        ids, targets = (
            encode_documents(documents, index),
            torch.tensor(list(map(classes.index, labels)), device=DEVICE),
        )
        optimiser = torch.optim.Adam(network.parameters(), lr=1e-3)
        for _ in range(EPOCHS):
            for batch in torch.randperm(len(ids)).split(BATCH_SIZE):
                optimiser.zero_grad()
                nn.functional.cross_entropy(network(ids[batch]), targets[batch]).backward()
                nn.utils.clip_grad_norm_(network.parameters(), 5)
                optimiser.step()
        torch.save({"weights": network.state_dict(), "index": index, "classes": classes}, model)

    def load(self, model: Path) -> Labeller:
        checkpoint = torch.load(model)
        network = AttentionBiLstm(len(checkpoint["classes"])).to(DEVICE).eval()
        network.load_state_dict(checkpoint["weights"])

        @torch.no_grad()
        def predict(texts: list[str]) -> list[str]:
            batches = encode_documents([tokenise(text) for text in texts], checkpoint["index"]).split(
                BATCH_SIZE
            )
            return [
                checkpoint["classes"][best] for ids in batches for best in network(ids).argmax(1).tolist()
            ]

        return predict
