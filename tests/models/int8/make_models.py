"""Makes the quantized test models with ONNX Runtime's quantizer, and what ONNX Runtime gives for each.

With no argument it writes the small models beside this file, and mobilenet_v2 without its weights.
With `--mobilenet FOLDER` it writes mobilenet_v2 there, with seeded weights.
Each model's folder has `model.onnx`, `inputs/` and `expected/`.
"""

from __future__ import annotations

import argparse
import json
import tempfile
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

HERE = Path(__file__).resolve().parent
CALIBRATION_SAMPLES = 8

Tensors = dict[str, NDArray[Any]]


class Net:
    """A float model under construction, with seeded weights."""

    def __init__(self) -> None:
        self.rng = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.stored: list[onnx.TensorProto] = []

    def store(self, values: NDArray[Any]) -> str:
        self.stored.append(numpy_helper.from_array(values, f"w{len(self.stored)}"))
        return self.stored[-1].name

    def ints(self, *values: int) -> str:
        return self.store(np.array(values, np.int64))

    def weight(self, *shape: int, terms: int) -> str:
        return self.store((self.rng.standard_normal(shape) * (2 / terms) ** 0.5).astype(np.float32))

    def op(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"{op.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def conv(
        self, x: str, ins: int, outs: int, size: int = 1, stride: int = 1, group: int = 1
    ) -> str:
        w = self.weight(outs, ins // group, size, size, terms=ins // group * size * size)
        bias = self.weight(outs, terms=100)
        return self.op("Conv", x, w, bias, strides=[stride] * 2, pads=[size // 2] * 4, group=group)

    def relu6(self, x: str) -> str:
        return self.op(
            "Clip", x, self.store(np.array(0, np.float32)), self.store(np.array(6, np.float32))
        )

    def model(self, shape: Sequence[int], result: str) -> onnx.ModelProto:
        """The model from the input `x` to the output `y`, which is the last op's `result`."""
        assert self.nodes[-1].output[0] == result
        self.nodes[-1].output[0] = "y"
        x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)
        y = helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "net", [x], [y], self.stored)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        return onnx.shape_inference.infer_shapes(model)


def classifier() -> onnx.ModelProto:
    """Inverted residuals, a gate, branches of pools, and a dense layer."""
    net = Net()
    stem = net.op("Relu", net.conv("x", 3, 8, size=3, stride=2))
    wide = net.relu6(net.conv(net.relu6(net.conv(stem, 8, 32)), 32, 32, size=3, group=32))
    block = net.op("Add", net.conv(wide, 32, 8), stem)
    gate = net.op("Sigmoid", net.conv(net.op("GlobalAveragePool", block), 8, 8))
    gated = net.op("Mul", block, gate)
    window = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}
    leaky = net.op("LeakyRelu", net.conv(gated, 8, 6, size=3, stride=2, group=2), alpha=0.1)
    joined = net.op(
        "Concat",
        net.op("MaxPool", gated, **window),
        net.op("AveragePool", gated, **window),
        leaky,
        axis=1,
    )
    both = net.op("Add", net.conv(joined, 22, 24), net.conv(joined, 22, 24, size=3))
    features = net.op("Flatten", net.op("GlobalAveragePool", both))
    logits = net.op(
        "Gemm", features, net.weight(40, 24, terms=24), net.weight(40, terms=100), transB=1
    )
    return net.model([1, 3, 32, 32], logits)


def decoder() -> onnx.ModelProto:
    """Ops that make an image larger."""
    net = Net()
    padded = net.op("Pad", net.conv("x", 4, 6), net.ints(0, 0, 1, 1, 0, 0, 1, 1))
    doubled = net.op(
        "Resize", padded, "", net.store(np.array([1, 1, 2, 2], np.float32)), mode="nearest"
    )
    larger = net.op(
        "ConvTranspose",
        doubled,
        net.weight(6, 3, 2, 2, terms=6),
        net.weight(3, terms=100),
        strides=[2, 2],
    )
    return net.model([1, 4, 4, 4], larger)


def attention() -> onnx.ModelProto:
    """Two heads, whose products have activations on both sides."""
    net = Net()

    def heads(*order: int) -> str:
        projected = net.op("MatMul", "x", net.weight(16, 16, terms=64))
        return net.op("Transpose", net.op("Reshape", projected, net.ints(12, 2, 8)), perm=order)

    scores = net.op("Softmax", net.op("MatMul", heads(1, 0, 2), heads(1, 2, 0)), axis=-1)
    mixed = net.op("Transpose", net.op("MatMul", scores, heads(1, 0, 2)), perm=[1, 0, 2])
    projected = net.op(
        "MatMul", net.op("Reshape", mixed, net.ints(12, 16)), net.weight(16, 16, terms=16)
    )
    return net.model([12, 16], net.op("Add", projected, net.weight(16, terms=100)))


def mobilenet() -> onnx.ModelProto:
    """The benchmark's graph, with weights of the mean and the deviation that each one's doc string gives."""
    model = onnx.load(HERE.parent / "mobilenet_v2.onnx", load_external_data=False)
    for tensor in model.graph.initializer:
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            moments, rng = (
                json.loads(tensor.doc_string),
                np.random.default_rng(zlib.crc32(tensor.name.encode())),
            )
            values = moments["mean"] + moments["std"] * rng.uniform(
                -(3**0.5), 3**0.5, tuple(tensor.dims)
            )
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float32), tensor.name))
    return model


def sample(model: onnx.ModelProto, seed: int) -> Tensors:
    """Noise, on a level for each channel that pooling doesn't average away."""
    rng, port = np.random.default_rng(seed), model.graph.input[0]
    shape = [dim.dim_value for dim in port.type.tensor_type.shape.dim]
    levels = rng.standard_normal(shape[:2] + [1] * (len(shape) - 2))
    return {port.name: (0.7 * (rng.standard_normal(shape) + levels)).astype(np.float32)}


class Samples(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, samples: Iterable[Tensors]) -> None:
        self.samples = iter(samples)

    def get_next(self) -> Tensors | None:
        return next(self.samples, None)


@dataclass(frozen=True)
class Scheme:
    """A way to quantize. Without a `form`, activations are quantized as the model runs."""

    form: QuantFormat | None
    activations: QuantType
    weights: QuantType
    per_channel: bool

    def apply(self, model: onnx.ModelProto, target: Path) -> None:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "float.onnx")
            onnx.save(model, source)
            if self.form is None:
                quantization.quantize_dynamic(
                    source, target, per_channel=self.per_channel, weight_type=self.weights
                )
                return
            quantization.quantize_static(
                source,
                target,
                Samples(sample(model, seed) for seed in range(CALIBRATION_SAMPLES)),
                quant_format=self.form,
                activation_type=self.activations,
                weight_type=self.weights,
                per_channel=self.per_channel,
            )


PAIRS_I8 = Scheme(QuantFormat.QDQ, QuantType.QInt8, QuantType.QInt8, per_channel=True)
PAIRS_U8 = Scheme(QuantFormat.QDQ, QuantType.QUInt8, QuantType.QUInt8, per_channel=False)
OPS_MIXED = Scheme(QuantFormat.QOperator, QuantType.QUInt8, QuantType.QInt8, per_channel=False)
OPS_U8 = Scheme(QuantFormat.QOperator, QuantType.QUInt8, QuantType.QUInt8, per_channel=True)
DYNAMIC = Scheme(None, QuantType.QUInt8, QuantType.QUInt8, per_channel=False)


def write_case(model: onnx.ModelProto, scheme: Scheme, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    scheme.apply(model, folder / "model.onnx")
    options = ort.SessionOptions()
    options.log_severity_level = 3
    # Without this, products of u8 and i8 saturate at 16 bits on a processor that lacks VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = ort.InferenceSession(
        folder / "model.onnx", options, providers=["CPUExecutionProvider"]
    )
    inputs = sample(model, seed=0)
    outputs = {
        port.name: values
        for port, values in zip(session.get_outputs(), session.run(None, inputs), strict=True)
    }
    for part, tensors in (("inputs", inputs), ("expected", outputs)):
        (folder / part).mkdir(exist_ok=True)
        for name, values in tensors.items():
            np.save(folder / part / f"{name}.npy", values)


def write_without_weights(source: Path, target: Path) -> None:
    """Points the weights at a file that is not written. Zero points stay, since the plan depends on them."""
    model, offset = onnx.load(source), 0
    for tensor in model.graph.initializer:
        values = numpy_helper.to_array(tensor)
        if values.size > 1 and not tensor.name.endswith("zero_point"):
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
            onnx.external_data_helper.set_external_data(
                tensor, f"{target.stem}.weights", offset, values.nbytes
            )
            tensor.ClearField("raw_data")
            offset += values.nbytes
    del model.graph.value_info[:]
    target.write_bytes(model.SerializeToString())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--mobilenet", type=Path, metavar="FOLDER", help="write mobilenet_v2 here instead"
    )
    folder = parser.parse_args().mobilenet
    if folder:
        write_case(mobilenet(), PAIRS_I8, folder / "pairs")
        write_case(mobilenet(), OPS_MIXED, folder / "ops")
        return
    write_case(classifier(), PAIRS_I8, HERE / "classifier_pairs_i8")
    write_case(classifier(), PAIRS_U8, HERE / "classifier_pairs_u8")
    write_case(classifier(), OPS_MIXED, HERE / "classifier_ops_mixed")
    write_case(classifier(), OPS_U8, HERE / "classifier_ops_u8")
    write_case(classifier(), DYNAMIC, HERE / "classifier_dynamic")
    write_case(decoder(), PAIRS_I8, HERE / "decoder_pairs_i8")
    write_case(attention(), PAIRS_I8, HERE / "attention_pairs_i8")
    write_case(attention(), OPS_U8, HERE / "attention_ops_u8")
    write_case(attention(), DYNAMIC, HERE / "attention_dynamic")
    with tempfile.TemporaryDirectory() as scratch:
        PAIRS_I8.apply(mobilenet(), Path(scratch, "whole.onnx"))
        write_without_weights(Path(scratch, "whole.onnx"), HERE / "mobilenet_v2.onnx")


if __name__ == "__main__":
    main()
