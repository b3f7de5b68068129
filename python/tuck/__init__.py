"""Runs a neural network in as little memory as possible.

`InferenceSession` stands in for ONNX Runtime's:

    session = tuck.InferenceSession("model.onnx")
    (scores,) = session.run(None, {"image": image})
"""

from ._errors import Diagnostic, Error
from ._map import MemoryMap
from ._native import VERSION as __version__
from ._ports import NodeArg
from ._session import InferenceSession, get_available_providers
from ._settings import SessionOptions

__all__ = [
    "Diagnostic",
    "Error",
    "InferenceSession",
    "MemoryMap",
    "NodeArg",
    "SessionOptions",
    "__version__",
    "get_available_providers",
]
