"""ONNX export of an encoder, verified against PyTorch, with int8 or float16 weights."""

import io
import logging
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from wenlei.model.scorers.onnx_runtime import open_session
from wenlei.training.components.neural.devices import torch_state_lock
from wenlei.training.components.pretrained.loading import Encoder, summarise_error
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _

AXES = {"ids": {1: "tokens"}, "states": {1: "tokens"}}
MIN_FLOAT16_ELEMENTS = 4096
TOLERANCE = 0.05  # relative to the features' standard deviation


def export_encoder(encoder: Encoder, name: str, quantised: bool) -> bytes:
    """A `quantised` graph is three times as fast, but only a fine-tuned head tolerates its rounding error."""
    device = next(encoder.parameters()).device
    trace_input, check_input = (
        torch.tensor([encoder.subwords.encode(text).ids]) for text in ("今天的新闻", "昨天有很多新闻")
    )
    try:
        graph = io.BytesIO()
        with torch_state_lock, torch.no_grad(), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the tracing exporter is deprecated
            expected = encoder.cpu()(check_input)[0].numpy()
            torch.onnx.export(
                encoder,
                (trace_input,),
                graph,  # type: ignore[arg-type]
                dynamo=False,
                opset_version=18,
                input_names=["ids"],
                output_names=["features", "states"],
                dynamic_axes=AXES,
            )
        actual = open_session(graph.getvalue()).run(["features"], {"ids": check_input.numpy()})[0]
        # Tracing can silently make the sequence length a constant.
        if not np.abs(actual - expected).max() <= TOLERANCE * expected.std():
            raise ValueError(_("the ONNX graph's output differs from PyTorch's"))
        return (_quantise_to_int8 if quantised else _convert_to_float16)(graph.getvalue())
    except Exception as error:  # the exception type depends on the architecture
        raise InputError(
            _(
                "{name} cannot be kept in a model ({cause}). Use it with {option}, or choose a BERT-like encoder.",
                name=name,
                cause=summarise_error(error),
                option=Option("teacher"),
            )
        ) from None
    finally:
        encoder.to(device)


def _quantise_to_int8(graph: bytes) -> bytes:
    from onnxruntime.quantization import quantize_dynamic

    logging.disable(logging.WARNING)  # it logs irrelevant preprocessing advice to the root logger
    try:
        with tempfile.TemporaryDirectory() as directory:
            # `reduce_range` uses 7 bits, because 8 overflow on processors without VNNI.
            quantize_dynamic(
                onnx.load_from_string(graph),
                Path(directory) / "graph.onnx",
                ["MatMul", "Gather"],
                per_channel=True,
                reduce_range=True,
            )
            return (Path(directory) / "graph.onnx").read_bytes()
    finally:
        logging.disable(logging.NOTSET)


def _convert_to_float16(graph: bytes) -> bytes:
    """Store large weights as float16. ONNX Runtime casts them back once, when it loads the graph."""
    model, casts = onnx.load_from_string(graph), []
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and np.prod(tensor.dims) >= MIN_FLOAT16_ELEMENTS:
            name = tensor.name
            tensor.CopyFrom(
                numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), f"{name}.half")
            )
            casts.append(helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
    nodes = [*casts, *model.graph.node]
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    return model.SerializeToString()
