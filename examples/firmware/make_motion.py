"""Writes motion.tflite, which tells which way a camera's picture has moved since the last frame.

It needs numpy, flatbuffers and tflite-micro. The weights are set by hand, and not trained. The
model shrinks each frame, and keeps that as its state. For each motion, it shifts the old picture
that way, and measures how far it is from the new one.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from numpy.typing import NDArray
from tflite_micro.tensorflow.lite.micro.python import schema_py_generated as schema

SIDE = 96
SHRINK = 4
SMALL = SIDE // SHRINK
# Still, left, right, up and down, in rows and columns of the small picture.
MOTIONS = [(0, 0), (0, -1), (0, 1), (-1, 0), (1, 0)]
# How strongly a difference counts against its motion.
GAIN = 16


@dataclass
class Quantization:
    scale: float
    zero_point: int


BRIGHTNESS = Quantization(1 / 255, -128)
UNIT_WEIGHTS = Quantization(1 / 127, 0)
VOTE_WEIGHTS = Quantization(GAIN / 127, 0)
LOGITS = Quantization(GAIN / 255, 127)
PROBABILITIES = Quantization(1 / 256, -128)


class Subgraph:
    """One subgraph of a model, with the few kinds of tensor that this one has."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
        model.subgraphs.append(self.graph)

    def tensor(self, name: str, shape: list[int], quantization: Quantization | None) -> int:
        tensor = schema.TensorT(name=name, shape=shape, type=schema.TensorType.INT8)
        if quantization:
            tensor.quantization = schema.QuantizationParametersT(
                scale=[quantization.scale], zeroPoint=[quantization.zero_point]
            )
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def constant(self, name: str, values: NDArray[Any], quantization: Quantization | None) -> int:
        index = self.tensor(name, list(values.shape), quantization)
        if values.dtype == np.int32:
            self.graph.tensors[index].type = schema.TensorType.INT32
        self.graph.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT(data=np.frombuffer(values.tobytes(), np.uint8)))
        return index

    def variable(self, name: str) -> int:
        handle = self.tensor(name, [], None)
        self.graph.tensors[handle].type = schema.TensorType.RESOURCE
        options = schema.VarHandleOptionsT(container="", sharedName=name)
        self.operator("VAR_HANDLE", [], [handle], options)
        return handle

    def operator(self, name: str, inputs: list[int], outputs: list[int], options: Any) -> None:
        code = getattr(schema.BuiltinOperator, name)
        operator = schema.OperatorT(len(self.model.operatorCodes), inputs, outputs)
        if options:
            options_name = type(options).__name__.removesuffix("T")
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, options_name)
            operator.builtinOptions = options
        # The older field has only seven bits.
        self.model.operatorCodes.append(schema.OperatorCodeT(min(code, 127), builtinCode=code))
        self.graph.operators.append(operator)


def difference_filters() -> NDArray[np.int8]:
    """For each motion, the new picture less the shifted old one, and then the negative of that."""
    filters = np.zeros((len(MOTIONS), 2, 3, 3, 2), np.int8)
    for motion, (down, right) in enumerate(MOTIONS):
        filters[motion, 0, 1 - down, 1 - right, 0] = -127
        filters[motion, 0, 1, 1, 1] = 127
    filters[:, 1] = -filters[:, 0]
    return filters.reshape(-1, 3, 3, 2)


def add_pictures(main: Subgraph) -> int:
    """Adds the input and the state. It gives the old small picture and the new, as two channels."""
    frame = main.tensor("frame", [1, SIDE, SIDE, 1], BRIGHTNESS)
    main.graph.inputs = [frame]
    new = main.tensor("new", [1, SMALL, SMALL, 1], BRIGHTNESS)
    window = schema.Pool2DOptionsT(schema.Padding.VALID, SHRINK, SHRINK, SHRINK, SHRINK)
    main.operator("AVERAGE_POOL_2D", [frame], [new], window)

    previous = main.variable("previous")
    old = main.tensor("old", [1, SMALL, SMALL, 1], BRIGHTNESS)
    main.operator("READ_VARIABLE", [previous], [old], None)
    both = main.tensor("both", [1, SMALL, SMALL, 2], BRIGHTNESS)
    main.operator("CONCATENATION", [old, new], [both], schema.ConcatenationOptionsT(axis=3))
    main.operator("ASSIGN_VARIABLE", [previous, new], [], None)
    return both


def add_classifier(main: Subgraph, both: int) -> None:
    channels = 2 * len(MOTIONS)
    filters = main.constant("filters", difference_filters(), UNIT_WEIGHTS)
    sums = Quantization(BRIGHTNESS.scale * UNIT_WEIGHTS.scale, 0)
    bias = main.constant("bias", np.zeros(channels, np.int32), sums)
    differences = main.tensor("differences", [1, SMALL - 2, SMALL - 2, channels], BRIGHTNESS)
    conv = schema.Conv2DOptionsT(schema.Padding.VALID, 1, 1, schema.ActivationFunctionType.RELU)
    main.operator("CONV_2D", [both, filters, bias], [differences], conv)

    axes = main.constant("axes", np.array([1, 2], np.int32), None)
    means = main.tensor("means", [1, channels], BRIGHTNESS)
    main.operator("MEAN", [differences, axes], [means], schema.ReducerOptionsT())

    against = np.repeat(np.eye(len(MOTIONS), dtype=np.int8), 2, axis=1) * np.int8(-127)
    votes = main.constant("votes", against, VOTE_WEIGHTS)
    logits = main.tensor("logits", [1, len(MOTIONS)], LOGITS)
    main.operator("FULLY_CONNECTED", [means, votes, -1], [logits], schema.FullyConnectedOptionsT())
    scores = main.tensor("scores", [1, len(MOTIONS)], PROBABILITIES)
    main.operator("SOFTMAX", [logits], [scores], schema.SoftmaxOptionsT(beta=1.0))
    main.graph.outputs = [scores]


def write_model() -> None:
    model = schema.ModelT(version=3, operatorCodes=[], subgraphs=[], buffers=[schema.BufferT()])
    main, start = Subgraph(model), Subgraph(model)
    main.operator("CALL_ONCE", [], [], schema.CallOnceOptionsT(initSubgraphIndex=1))
    add_classifier(main, add_pictures(main))

    black = np.full((1, SMALL, SMALL, 1), BRIGHTNESS.zero_point, np.int8)
    first = [start.variable("previous"), start.constant("black", black, BRIGHTNESS)]
    start.operator("ASSIGN_VARIABLE", first, [], None)

    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    Path(__file__).with_name("motion.tflite").write_bytes(builder.Output())


if __name__ == "__main__":
    write_model()
