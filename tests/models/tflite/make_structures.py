"""Writes the models that try control flow, variables, converters' habits, and refusals."""

from dataclasses import replace
from typing import Any

import numpy as np
from builder import FOLDER, LEFT_OUT, Model, Spec, Stored, draw, f32, flags, i32, int8
from numpy.typing import NDArray


def handle(m: Model, name: str) -> int:
    resource = Spec((), "RESOURCE")
    return m.op("VAR_HANDLE", [], [resource], "VarHandle", container="", sharedName=name)[0]


def variables() -> Model:
    """Each variable is a queue of the last inputs, with a start of another kind."""
    starts: dict[str, tuple[Spec, NDArray[Any]]] = {
        "zeros": (f32(1, 4), np.zeros((1, 4), np.float32)),
        "floats": (f32(1, 4), np.array([[0.1, 2, -3, 1e9]], np.float32)),
        "zero_points": (int8(1, 4), np.full((1, 4), -3, np.int8)),
        "bytes": (int8(1, 4), np.array([[1, -128, 127, 0]], np.int8)),
    }
    m = Model()
    first = m.begin_subgraph()
    for name, (spec, start) in starts.items():
        m.op("ASSIGN_VARIABLE", [handle(m, name), m.stored(start, spec)], [])
    m.op("ASSIGN_VARIABLE", [handle(m, "never_assigned"), Stored(f32(1, 1))], [])
    m.end_subgraph()
    m.op("CALL_ONCE", [], [], "CallOnce", initSubgraphIndex=first)
    for name, (spec, _) in starts.items():
        variable = handle(m, name)
        (old,) = m.op("READ_VARIABLE", [variable], [spec])
        parts = (old, replace(spec, shape=(1, 1)))
        (queue,) = m.op(
            "CONCATENATION", parts, [replace(spec, shape=(1, 5))], "Concatenation", axis=1
        )
        (new,) = m.op("SLICE", [queue, [0, 1], [1, 4]], [spec])
        m.op("ASSIGN_VARIABLE", [variable, new], [])
        m.graph.outputs.append(queue)
    (factor,) = m.op("READ_VARIABLE", [handle(m, "never_assigned")], [f32(1, 1)])
    m.case("MUL", [f32(1, 1), factor], f32(1, 1), "Mul")
    return m


def control() -> Model:
    """An `IF` on an input, one of whose branches keeps a total, and a `WHILE` of four turns."""
    m = Model()
    x = f32(3)
    first = m.begin_subgraph()
    m.op("ASSIGN_VARIABLE", [handle(m, "total"), Stored(x)], [])
    m.end_subgraph()
    m.op("CALL_ONCE", [], [], "CallOnce", initSubgraphIndex=first)

    then = m.begin_subgraph()
    total = handle(m, "total")
    (added,) = m.op("ADD", [m.input(x), *m.op("READ_VARIABLE", [total], [x])], [x], "Add")
    m.op("ASSIGN_VARIABLE", [total, added], [])
    m.end_subgraph(added)
    otherwise = m.begin_subgraph()
    m.end_subgraph(*m.op("NEG", [m.input(x)], [x]))
    m.case("IF", [flags(1), x], x, "If", thenSubgraphIndex=then, elseSubgraphIndex=otherwise)

    test = m.begin_subgraph()
    count = m.input(i32(1))
    m.input(x)
    m.end_subgraph(*m.op("LESS", [count, [4]], [flags(1)]))
    body = m.begin_subgraph()
    (count,) = m.op("ADD", [m.input(i32(1)), [1]], [i32(1)], "Add")
    m.end_subgraph(count, *m.op("MUL", [m.input(x), Stored(x)], [x], "Mul"))
    m.case("WHILE", [[0], x], [i32(1), x], "While", condSubgraphIndex=test, bodySubgraphIndex=body)
    return m


def classifier() -> Model:
    """A quantized model with float ports, and with the habits of real converters."""
    m = Model()
    image = m.input(f32(1, 3, 3, 1), name="")
    m.graph.tensors[image].shapeSignature = [-1, 3, 3, 1]
    (x,) = m.op("QUANTIZE", [image], [int8(1, 3, 3, 1)])

    scales = (0.01, 0.02)
    filters = m.operand(Stored(Spec((1, 2, 2, 2), "INT8", scales)), [])
    bias = m.operand(Stored(Spec((2,), "INT32", tuple(0.125 * it for it in scales))), [])
    # The bias has only one axis, but is given that of the filters.
    for index in [filters, bias]:
        m.graph.tensors[index].quantization.quantizedDimension = 3
    window = {"padding": 1, "strideH": 1, "strideW": 1, "depthMultiplier": 2}
    features = int8(1, 2, 2, 2)
    (y,) = m.op("DEPTHWISE_CONV_2D", [x, filters, bias], [features], "DepthwiseConv2D", **window)
    m.graph.tensors[y].name = "net/relu;net/bias;net/conv"
    m.graph.tensors[bias].name = "net/relu;net/bias"

    # Keras flattens by a shape that the model computes.
    (shape,) = m.op("SHAPE", [y], [i32(4)], "Shape", outType=2)
    (batch,) = m.op(
        "STRIDED_SLICE", [shape, [0], [1], [1]], [i32()], "StridedSlice", shrinkAxisMask=1
    )
    (flat_shape,) = m.op("PACK", [batch, np.int32(8)], [i32(2)], "Pack", valuesCount=2)
    (flat,) = m.op("RESHAPE", [y, flat_shape], [int8(1, 8)])
    dense = Stored(Spec((3, 8), "INT8", 0.002))
    (scores,) = m.op("FULLY_CONNECTED", [flat, dense, LEFT_OUT], [int8(1, 3)], "FullyConnected")
    m.case("DEQUANTIZE", [scores], f32(1, 3))
    for index in [flat, scores, *m.graph.outputs]:
        m.graph.tensors[index].name = "scores"
    # Old converters wrote only the narrow field.
    for code in m.file.operatorCodes:
        code.builtinCode = 0
    return m


def write_with_trailing_buffers(m: Model, name: str) -> None:
    """Moves the weights behind the flatbuffer, as a converter does for a large model."""
    moved = [(it, it.data.tobytes()) for it in m.file.buffers if it.data is not None]
    for buffer, data in moved:
        buffer.data, buffer.offset, buffer.size = None, 1, len(data)
    end = len(m.packed())
    for buffer, data in moved:
        buffer.offset = end
        end += len(data)
    (FOLDER / f"{name}.tflite").write_bytes(m.packed() + b"".join(data for _, data in moved))


def unsupported() -> Model:
    m = Model()
    x = f32(2, 4)
    (y,) = m.op("RELU", [x], [x])
    for name in ["Whiten", "ethos-u", "FlexErf", "MATRIX_DIAG", "MATRIX_DIAG"]:
        (y,) = m.op(name, [y], [x])
    m.case("FULLY_CONNECTED", [y, Stored(int8(4, 4))], x, "FullyConnected")
    return m


def open_length() -> Model:
    m = Model()
    signal = m.input(f32(1, 1, 1, 1), "signal")
    m.graph.tensors[signal].shapeSignature = [1, 1, -1, 1]
    window = {"padding": 1, "strideH": 1, "strideW": 2, "filterHeight": 1, "filterWidth": 4}
    m.case("MAX_POOL_2D", [signal], f32(1, 1, 1, 1), "Pool2D", **window)
    return m


def bad_index() -> Model:
    m = Model()
    m.case("ADD", [f32(2), 7], f32(2))
    return m


def short_buffer() -> Model:
    m = Model()
    m.case("ADD", [f32(4), m.stored(draw(f32(3)), f32(4))], f32(4))
    return m


def endless_loop() -> Model:
    m = Model()
    test = m.begin_subgraph()
    m.input(f32(1))
    m.end_subgraph(m.stored(np.array(True)))
    body = m.begin_subgraph()
    m.end_subgraph(m.input(f32(1)))
    m.case("WHILE", [f32(1)], f32(1), "While", condSubgraphIndex=test, bodySubgraphIndex=body)
    return m


def recursion() -> Model:
    """Both branches of its `IF` are the model itself."""
    m = Model()
    condition = m.input(flags(1))
    m.case("IF", [condition, condition], flags(1), "If")
    return m


variables().record("variables", runs=3)
control().record("control", runs=6)
small = classifier()
small.record("classifier", runs=2)
write_with_trailing_buffers(small, "trailing_buffers")
(FOLDER / "refused").mkdir(exist_ok=True)
for make in [unsupported, bad_index, short_buffer, endless_loop, recursion, open_length]:
    make().write(f"refused/{make.__name__}")
