"""Building a small ONNX model from seeded values, and running it in ONNX Runtime."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
import onnx
import onnxruntime as ort
from numpy.typing import DTypeLike, NDArray
from onnx import helper, numpy_helper

Array = NDArray[Any]
Tensors = dict[str, Array]
T = TypeVar("T")


class Builder:
    """A model in the making. Values are passed by name, and "" is an input that is left out."""

    def __init__(self, seed: int, opset: int = 17) -> None:
        self.random = np.random.default_rng(seed)
        self.opset = opset
        self.nodes: list[onnx.NodeProto] = []
        self.inputs: Tensors = {}
        self.initializers: Tensors = {}
        self.outputs: list[onnx.ValueInfoProto] = []

    def pick(self, *choices: T) -> T:
        return choices[self.random.integers(len(choices))]

    def flip(self) -> bool:
        return self.pick(False, True)

    def maybe(self, name: str) -> str:
        return self.pick("", name)

    def some(self, **attributes: Any) -> dict[str, Any]:
        """About half of these attributes, so that their defaults are tried too."""
        return {name: value for name, value in attributes.items() if self.flip()}

    def floats(self, *shape: int) -> Array:
        # Few digits keep the stored inputs short.
        return self.random.normal(size=shape).round(3).astype(np.float32)

    def integers(self, low: int, end: int, *shape: int, dtype: DTypeLike = np.int32) -> Array:
        return self.random.integers(low, end, size=shape).astype(dtype)

    def given(self, values: Array) -> str:
        name = f"x{len(self.inputs)}"
        self.inputs[name] = np.asarray(values)
        return name

    def stored(self, values: Array) -> str:
        name = f"w{len(self.initializers)}"
        self.initializers[name] = np.asarray(values)
        return name

    def input(self, *shape: int) -> str:
        return self.given(self.floats(*shape))

    def weight(self, *shape: int) -> str:
        return self.stored(self.floats(*shape) / 2)

    def number(self, value: float) -> str:
        return self.stored(np.array(value, np.float32))

    def indices(self, *values: int) -> str:
        return self.stored(np.array(values, np.int64))

    def node(self, op: str, inputs: Sequence[str], count: int, **attributes: Any) -> list[str]:
        """Adds a node of `count` results. `op` may start with a domain."""
        domain, _, op = op.rpartition(".")
        results = [f"{op}{len(self.nodes)}_{index}" for index in range(count)]
        operands = list(inputs)
        while not operands[-1]:
            operands.pop()
        name = f"{op}{len(self.nodes)}"
        self.nodes.append(
            helper.make_node(op, operands, results, name, domain=domain, **attributes)
        )
        return results

    def op(self, op: str, *inputs: str, **attributes: Any) -> str:
        return self.node(op, inputs, 1, **attributes)[0]

    def output(self, name: str, shape: Sequence[int] | None = None) -> None:
        self.outputs.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))

    def test(self, op: str, inputs: Sequence[str], count: int = 1, **attributes: Any) -> None:
        """Adds a node whose results are all outputs of the model."""
        for index, name in enumerate(self.node(op, inputs, count, **attributes)):
            # ONNX Runtime can't infer the type of these scores.
            if op.endswith("MultiHeadAttention") and index == 3:
                self.output(name)
            else:
                self.outputs.append(helper.make_empty_tensor_value_info(name))

    def model(self) -> onnx.ModelProto:
        read = {name for node in self.nodes for name in node.input}
        self.inputs = {name: values for name, values in self.inputs.items() if name in read}
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in self.inputs.items()
        ]
        initializers = [
            numpy_helper.from_array(values, name)
            for name, values in self.initializers.items()
            if name in read
        ]
        graph = helper.make_graph(self.nodes, "model", inputs, self.outputs, initializers)
        domains = sorted({node.domain for node in self.nodes} - {""})
        opsets = [helper.make_opsetid("", self.opset)]
        opsets += [helper.make_opsetid(domain, 1) for domain in domains]
        return helper.make_model(graph, ir_version=8, opset_imports=opsets)


def run(model: onnx.ModelProto, inputs: Tensors) -> Tensors:
    """What ONNX Runtime gives for the nodes just as they are."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    # On several threads, a quantized LSTM takes a range for each thread's share of the batch.
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = ort.InferenceSession(model.SerializeToString(), options)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, inputs), strict=True))
