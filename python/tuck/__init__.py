"""Runs a neural network in as little memory as possible.

`InferenceSession` stands in for ONNX Runtime's:

    session = tuck.InferenceSession("model.onnx")
    (scores,) = session.run(None, {"image": image})
"""

from ._errors import Diagnostic, Error
from ._map import MemoryMap
from ._native import VERSION as __version__
from ._onnxruntime import (
    ExecutionMode,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    get_available_providers,
    get_device,
    set_default_logger_severity,
)
from ._ports import NodeArg
from ._session import InferenceSession

__all__ = [
    "Diagnostic",
    "Error",
    "ExecutionMode",
    "GraphOptimizationLevel",
    "InferenceSession",
    "MemoryMap",
    "NodeArg",
    "RunOptions",
    "SessionOptions",
    "__version__",
    "get_available_providers",
    "get_device",
    "set_default_logger_severity",
]
