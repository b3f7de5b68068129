"""Writes the models that try each operator's integer arithmetic, in int8 and in int16."""

from dataclasses import dataclass, replace

import numpy as np
from builder import LEFT_OUT, RANDOM, Model, Operand, Spec, Stored, f32, flags

RELU, RELU6, TANH = 1, 3, 4
SAME, VALID = 0, 1


@dataclass(frozen=True)
class Activations:
    """Makes tensors of one element type. Those of int16 span the same numbers in finer steps."""

    dtype: str

    def __call__(self, shape: tuple[int, ...], scale: float, zero_point: int) -> Spec:
        if self.dtype == "INT8":
            return Spec(shape, "INT8", scale, zero_point)
        return Spec(shape, "INT16", scale / 256)

    def bias(self, m: Model, count: int, scale: float, dtype: str = "") -> int:
        """A bias for sums whose steps are `scale` in int8."""
        is_wide = self.dtype == "INT16"
        dtype = dtype or ("INT64" if is_wide else "INT32")
        fineness = 256 if is_wide else 1
        elements = RANDOM.integers(-3000 * fineness, 3000 * fineness, count).astype(dtype.lower())
        return m.stored(elements, Spec((count,), dtype, scale / fineness))


INT8, INT16 = Activations("INT8"), Activations("INT16")


def weights(*shape: int, channels: int = 1) -> Stored:
    return Stored(Spec(shape, "INT8", tuple(0.003 + 0.0007 * it for it in range(channels))))


def layers(q: Activations) -> Model:
    m = Model()
    image = q((1, 7, 6, 4), 0.047, -17)
    for padding, size in [(SAME, (1, 4, 2)), (VALID, (1, 3, 2))]:
        window = {"padding": padding, "strideH": 2, "strideW": 3}
        window["fusedActivationFunction"] = RELU6 * padding
        operands: list[Operand] = [image, weights(3, 3, 2, 4, channels=3), q.bias(m, 3, 1e-4)]
        m.case("CONV_2D", operands, q((*size, 3), 0.061, 5), "Conv2D", **window)
        operands = [image, weights(4, 3, 2, 2), LEFT_OUT]
        m.case("CONV_2D", operands, q((*size, 4), 0.043, -9), "Conv2D", **window)
        operands = [image, weights(1, 3, 2, 8), q.bias(m, 8, 1e-4)]
        result = q((*size, 8), 0.029, 11)
        m.case(
            "DEPTHWISE_CONV_2D", operands, result, "DepthwiseConv2D", depthMultiplier=2, **window
        )
        operands = [[1, 7, 6, 2], weights(2, 3, 2, 2, channels=2), q((*size, 2), 0.05, 3)]
        m.case("TRANSPOSE_CONV", operands, q((1, 7, 6, 2), 0.02, -4), "TransposeConv", **window)
        pooled = replace(image, shape=(*size, 4))
        for name in ["AVERAGE_POOL_2D", "MAX_POOL_2D"]:
            m.case(name, [image], pooled, "Pool2D", filterHeight=3, filterWidth=2, **window)
    whole = {"padding": VALID, "strideH": 1, "strideW": 1, "filterHeight": 7, "filterWidth": 6}
    m.case("AVERAGE_POOL_2D", [image], replace(image, shape=(1, 1, 1, 4)), "Pool2D", **whole)
    m.case("MEAN", [image, [1, 2]], q((1, 4), 0.013, 7), "Reducer")
    m.case("SUM", [image, [-1]], q((1, 7, 6, 1), 0.11, -2), "Reducer", keepDims=True)

    # The type of the bias decides how sums of int16 are rounded.
    for bias in [q.bias(m, 5, 0.047 * 0.003), q.bias(m, 5, 0.047 * 0.003, "INT32"), LEFT_OUT]:
        m.case(
            "FULLY_CONNECTED", [image, weights(5, 12), bias], q((14, 5), 0.053, 2), "FullyConnected"
        )
    operands = [image, weights(5, 12, channels=5), LEFT_OUT]
    result = q((14, 5), 0.053, -60)
    m.case("FULLY_CONNECTED", operands, result, "FullyConnected", fusedActivationFunction=RELU)
    operands = [image, q((1, 1, 2, 6), 0.021, 30)]
    m.case("BATCH_MATMUL", operands, q((1, 7, 4, 2), 0.3, 1), "BatchMatMul", adjX=True, adjY=True)
    return m


def elementwise(q: Activations) -> Model:
    m = Model()
    shape = (6, 16)
    x, y = q(shape, 0.061, -23), q(shape[1:], 0.017, 41)
    for activation, name in enumerate(["ADD", "SUB", "MUL"]):
        result = q(shape, 0.043, 9)
        m.case(name, [x, y], result, name.title(), fusedActivationFunction=activation)
    m.case("SQUARED_DIFFERENCE", [x, y], q(shape, 0.37, -128))
    for name in ["RELU", "ABS"]:
        m.case(name, [x], q(shape, 0.037, -100))
    m.case("RELU6", [x], x)
    m.case("LEAKY_RELU", [x], q(shape, 0.041, -70), "LeakyRelu", alpha=0.3)
    m.case("PRELU", [x, weights(16)], q(shape, 0.051, -31))
    m.case("RSQRT", m.op("ABS", [x], [q(shape, 0.04, -128)]), q(shape, 0.011, -128))
    m.case("QUANTIZE", [f32(*shape)], q(shape, 0.125, 3))
    m.case("QUANTIZE", [x], INT8(shape, 0.083, 12))
    m.case("QUANTIZE", [x], INT16(shape, 0.083, 0))
    m.case("DEQUANTIZE", [y], f32(16))
    m.case("LOGISTIC", [x], q(shape, 1 / 256 if q is INT8 else 1 / 128, -128))
    m.case("TANH", [x], q(shape, 1 / 128, 0))
    m.case("SOFTMAX", [x], q(shape, 1 / 256 if q is INT8 else 1 / 128, -128), "Softmax", beta=0.8)
    return m


def only_bytes() -> Model:
    m = Model()
    shape = (6, 16)
    x, y = INT8(shape, 0.061, -23), INT8(shape[1:], 0.047, 41)
    for name in ["ELU", "HARD_SWISH"]:
        m.case(name, [x], INT8(shape, 0.037, -100))
    for name in ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]:
        m.case(name, [x, y], flags(*shape))
    divisor = m.stored(np.arange(-119, 120, 15, dtype=np.int8), INT8((16,), 0.02, 0))
    m.case("DIV", [INT8(shape, 0.05, -128), divisor], INT8(shape, 0.11, 3), "Div")
    m.case("SOFTMAX", [x], Spec(shape, "INT16", 2**-16, -32768), "Softmax", beta=1.0)
    m.case("LOG_SOFTMAX", [x], INT8(shape, 1 / 16, 127))
    m.case("L2_NORMALIZATION", [x], INT8(shape, 1 / 128, 0), "L2Norm")
    m.case("ADD_N", [x, x, x], INT8(shape, 0.19, 4))
    m.case("CUMSUM", [x, np.int32(1)], INT8(shape, 0.4, -50), "Cumsum", exclusive=True)
    image = INT8((1, 3, 4, 2), 0.05, 7)
    for corners, edges in [(False, False), (True, False), (False, True)]:
        mapping = {"alignCorners": corners, "halfPixelCenters": edges}
        result = replace(image, shape=(1, 7, 3, 2))
        m.case("RESIZE_BILINEAR", [image, [7, 3]], result, "ResizeBilinear", **mapping)
    return m


def recurrent() -> Model:
    m = Model()
    for q, cell_scale in [(INT8, 2**-11), (INT16, 2**-14)]:
        hidden = q((2, 4), 0.007, -19)
        states = [replace(hidden, is_variable=True), Spec((2, 4), "INT16", cell_scale, 0, True)]
        biases = [q.bias(m, 4, 0.021 * 0.003) for _ in range(4)]
        gates: list[Operand] = [
            *[weights(4, 5)] * 4,
            *[weights(4, 4)] * 4,
            *[LEFT_OUT] * 3,
            *biases,
        ]
        m.case(
            "UNIDIRECTIONAL_SEQUENCE_LSTM",
            [q((2, 3, 5), 0.021, 8), *gates, LEFT_OUT, LEFT_OUT, *states, *[LEFT_OUT] * 4],
            replace(hidden, shape=(2, 3, 4)),
            "UnidirectionalSequenceLSTM",
            fusedActivationFunction=TANH,
            cellClip=0.6,
        )

        memory = replace(q((2, 18), 0.019, 13), is_variable=True)
        time_weights = q((6, 3), 0.004, 0)
        sum_scale = 0.019 * 0.004 / (1 if q is INT8 else 65536)
        operands: list[Operand] = [INT8((2, 5), 0.021, 8), weights(6, 5), Stored(time_weights)]
        bias = INT8.bias(m, 3, sum_scale)
        m.case("SVDF", [*operands, bias, memory], INT8((2, 3), 0.017, -5), "SVDF", rank=2)
    return m


def network(q: Activations) -> Model:
    """A block of MobileNetV2, whose middle is large enough to be worth splitting."""
    m = Model()
    x = m.input(q((1, 16, 12, 2), 0.031, 4))
    wide = q((1, 16, 12, 24), 0.052, -128)
    window = {"strideH": 1, "strideW": 1, "fusedActivationFunction": RELU}
    operands: list[Operand] = [x, weights(24, 3, 3, 2, channels=24), q.bias(m, 24, 1e-4)]
    (y,) = m.op("CONV_2D", operands, [q((1, 16, 12, 24), 0.096, -128)], "Conv2D", **window)
    operands = [y, weights(1, 3, 3, 24), q.bias(m, 24, 1e-4)]
    (y,) = m.op(
        "DEPTHWISE_CONV_2D", operands, [wide], "DepthwiseConv2D", depthMultiplier=1, **window
    )
    operands = [y, weights(2, 1, 1, 24), q.bias(m, 2, 1e-4)]
    (y,) = m.op("CONV_2D", operands, [q((1, 16, 12, 2), 0.03, -7)], "Conv2D", strideH=1, strideW=1)
    m.case("ADD", [x, y], q((1, 16, 12, 2), 0.05, 2), "Add")
    return m


for q in [INT8, INT16]:
    for make in [layers, elementwise, network]:
        make(q).record(f"{q.dtype.lower()}_{make.__name__}")
only_bytes().record("int8_functions")
recurrent().record("integer_recurrent", runs=4)
