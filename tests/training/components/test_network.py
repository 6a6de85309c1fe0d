import numpy as np
import pytest
import torch

import wenlei
from wenlei.config.settings import NETWORKS, Settings
from wenlei.model.scorers import network as network_scorer
from wenlei.text.characters import build_character_pairs
from wenlei.text.documents import TextPreprocessor
from wenlei.text.vocabulary import Vocabulary
from wenlei.text.windows import embed, split_into_windows
from wenlei.training.components.neural import component
from wenlei.training.components.neural.component import build_scorer
from wenlei.training.components.neural.devices import use_torch_threads
from wenlei.training.components.neural.embedding import Embedding
from wenlei.training.components.neural.fused_gru import FusedGru
from wenlei.training.components.neural.learner import Learner
from wenlei.training.components.neural.network import Network

SIZES = {"embedding_size": 6, "hidden_size": 5, "attention_size": 4}


@pytest.fixture(autouse=True)
def single_thread():
    with use_torch_threads(1):
        yield


def run_network(network, embeddings, lengths, document_indices):
    lengths, document_indices = torch.as_tensor(lengths), torch.as_tensor(document_indices)
    with torch.no_grad():
        return network(
            torch.as_tensor(embeddings), lengths, document_indices, torch.bincount(document_indices)
        )


def compute_reference_states(network, windows):
    """Each window alone and unpadded, through PyTorch's own bidirectional LSTM."""
    stock = torch.nn.LSTM(6, 5, bidirectional=True)
    forwards, backwards = (cell.state_dict() for cell in network.layers[0])
    stock.load_state_dict(forwards | {f"{name}_reverse": value for name, value in backwards.items()})
    with torch.no_grad():
        outputs = [stock(window) for window in windows]
    states = np.concatenate([output.numpy() for output, _ in outputs])
    return states, np.mean([final.flatten().numpy() for _, (final, _) in outputs], axis=0)


@pytest.mark.parametrize("pooling", ["attention", "query"])
def test_attention_matches_formula(pooling):
    torch.manual_seed(0)
    network = Network(Settings(model=f"bilstm-{pooling}", **SIZES), class_count=3, head_count=1)
    network.context.weight.data *= 20
    embeddings, lengths = torch.randn(7, 2, 6), [7, 4]
    states, summary = compute_reference_states(network, [embeddings[:7, 0], embeddings[:4, 1]])
    weights = {name: value.numpy() for name, value in network.state_dict().items()}
    inner = states @ weights["key.weight"].T + weights["key.bias"]
    if pooling == "query":
        inner = inner + weights["query.weight"] @ summary
    energy = np.tanh(inner) @ weights["context.weight"][0]
    alpha = np.exp(energy) / np.exp(energy).sum()

    result = run_network(network, embeddings, lengths, [0, 0])
    attention = result.attention[..., 0].numpy()
    np.testing.assert_allclose(np.append(attention[:7, 0], attention[:4, 1]), alpha, atol=1e-6)
    np.testing.assert_allclose(result.logits[0], weights["output.weight"] @ (alpha @ states), atol=1e-6)


@pytest.mark.parametrize("window_count", [4, 9, 200])
def test_mean_pooling_weights_windows_equally(window_count):
    network = Network(Settings(model="gru-mean", **SIZES), class_count=3, head_count=1)
    windows = split_into_windows(np.array([0]), np.array([16 * window_count]), 16)
    result = run_network(network, torch.randn(16, window_count, 6), windows.lengths, windows.document_indices)
    np.testing.assert_allclose(result.attention.sum(0)[:, 0], 1 / window_count, rtol=1e-4)


@pytest.mark.parametrize("name", NETWORKS)
def test_network_ignores_padding(name):
    torch.manual_seed(0)
    network = Network(Settings(model=name, layers=2, **SIZES), class_count=3, head_count=1, fused=True)
    embeddings = torch.randn(9, 2, 6)
    padded = run_network(network, embeddings, [3, 9], [0, 1]).logits[:1]
    torch.testing.assert_close(padded, run_network(network, embeddings[:3, :1], [3], [0]).logits)


@pytest.mark.parametrize(
    ("name", "head_count"), [*((name, 1) for name in NETWORKS), ("bilstm-attention", 3), ("gru-query", 3)]
)
def test_exported_network_matches_pytorch_at_any_length(name, head_count, demo_corpus, monkeypatch):
    monkeypatch.setattr(network_scorer, "BATCH_TOKENS", 64)  # so that the long text is read in chunks
    torch.manual_seed(0)
    settings = Settings(model=name, layers=2, window=0 if name.endswith("last") else 16, **SIZES)
    network = Network(settings, class_count=3, head_count=head_count, fused=True)
    documents = TextPreprocessor(build_character_pairs(), []).preprocess(
        ["国足", *demo_corpus.texts[:3], "".join(demo_corpus.texts[:20])]
    )
    vocabulary = Vocabulary(
        sorted(set(documents.to_word_lists()[-1]) - {" "}), "国足", [], drop_unknown=False
    )
    weights = {"network": network.state_dict(), "table": 3 * torch.randn(len(vocabulary), 6)}
    scorer = build_scorer(weights, vocabulary, settings, head_count)

    tokens = vocabulary.encode(documents)[0]
    windows = split_into_windows(tokens.offsets[:-1], tokens.lengths, settings.window)
    embeddings = embed(windows.gather_token_rows(tokens), scorer.embeddings.dequantise())
    trained = run_network(network, embeddings, windows.lengths, windows.document_indices).logits
    np.testing.assert_allclose(scorer.score(documents)[0], trained, atol=1e-5)


def test_fused_gru_matches_stock_outputs_and_gradients():
    torch.manual_seed(0)
    stock, fused = torch.nn.GRU(10, 19), FusedGru(10, 19)
    fused.load_state_dict(stock.state_dict())
    inputs, output_gradient = (4 * torch.randn(30, 5, 10)).requires_grad_(), torch.randn(30, 5, 19)
    results = []
    for cell in (stock, fused):
        states = cell(inputs)[0]
        results.append(
            (states, *torch.autograd.grad((states * output_gradient).sum(), [inputs, *cell.parameters()]))
        )
    torch.testing.assert_close(results[1][0], results[0][0], atol=1e-5, rtol=0)
    torch.testing.assert_close(results[1], results[0], atol=1e-4, rtol=1e-4)


def test_learner_update_matches_torch_adam():
    """Fails if the signature or the meaning of PyTorch's functional `adam` changes."""
    settings, embedding = (
        Settings(model="gru-mean", **SIZES),
        Embedding(np.zeros((1, 6), np.float32), np.ones(1, bool), False),
    )
    learner = Learner(settings, embedding, 3, False, torch.device("cpu"))
    expected = torch.nn.utils.parameters_to_vector(learner.parameters).detach()
    optimiser = torch.optim.Adam([expected], settings.learning_rate)
    for gradient in torch.randn(3, len(expected), generator=torch.Generator().manual_seed(0)):
        expected.grad = gradient
        optimiser.step()
        learner._apply_gradient(gradient, 1.0, 1.0)
    torch.testing.assert_close(torch.nn.utils.parameters_to_vector(learner.parameters), expected)


def test_network_trains_on_cpu_when_device_is_auto(demo_corpus, monkeypatch):
    requested = []
    monkeypatch.setattr(
        component, "choose_device", lambda name: requested.append(name) or torch.device("cpu")
    )
    wenlei.train(demo_corpus, model="gru-mean", epochs=1, refit=False, device="auto", progress=False)
    assert set(requested) == {"cpu"}
