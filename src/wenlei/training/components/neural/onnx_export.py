"""The trained network as an ONNX graph."""

import io
import warnings

import torch
from torch import Tensor, nn

from wenlei.training.components.neural.network import Network

INPUT_AXES = {
    "embeddings": {0: "steps", 1: "windows"},
    "lengths": {0: "windows"},
    "owners": {0: "windows"},
    "counts": {0: "documents"},
    "explained": {0: "explained_classes"},
}
OUTPUT_AXES = {
    "logits": {0: "documents"},
    "log_mass": {0: "documents"},
    "attention": {0: "steps", 1: "windows"},
    "token_scores": {0: "steps", 1: "windows", 2: "explained_classes"},
}


class _ExportedNetwork(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(
        self,
        embeddings: Tensor,
        lengths: Tensor,
        owners: Tensor,
        counts: Tensor,
        explained: Tensor,
    ) -> tuple[Tensor, ...]:
        logits, log_mass, attention, states = self.network(embeddings, lengths, owners, counts)
        # Only for the `explained` classes, so that prediction does not compute explanations.
        token_scores = states @ self.network.output.weight.index_select(0, explained).T
        return logits, log_mass, attention, token_scores


def export_network(network: Network, embedding_size: int) -> bytes:
    """`network` must be made of stock modules, on the CPU."""
    index_inputs = ([3, 1, 2], [0, 1, 2], [1, 1, 1], [0, 1])
    example = (torch.zeros(3, 3, embedding_size), *map(torch.tensor, index_inputs))
    graph = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but its successor fixes the number of steps in the graph.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            _ExportedNetwork(network).eval(),
            example,
            graph,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=18,
            input_names=list(INPUT_AXES),
            output_names=list(OUTPUT_AXES),
            dynamic_axes=INPUT_AXES | OUTPUT_AXES,
        )
    return graph.getvalue()
