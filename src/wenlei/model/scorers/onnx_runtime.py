"""ONNX Runtime sessions for the graphs that a model holds."""

import os
from typing import Any

from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _


def check_self_contained(graph: bytes) -> None:
    # An external tensor names its file under this key, and ONNX Runtime would read that file.
    if b"location" in graph:
        raise ValueError(_("its network refers to another file"))


def open_session(graph: bytes) -> Any:
    # The official builds send telemetry unless this is set before they load.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # callers parallelise over chunks
    options.enable_mem_pattern = False  # input shapes never repeat
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"], enable_fallback=False)
    except Exception as error:  # ONNX Runtime's errors share no narrower base class
        raise InputError(
            _("The model's network does not load ({cause}). Train the model again.", cause=str(error))
        ) from None
