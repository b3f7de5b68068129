"""Writes the models that try each operator on floats, and each that only moves elements."""

import numpy as np
from builder import LEFT_OUT, Model, Spec, Stored, f32, flags, i32, int8, int16

RELU, RELU6, TANH = 1, 3, 4
SAME, VALID = 0, 1


def weights(*shape: int) -> Stored:
    return Stored(f32(*shape))


def elementwise() -> Model:
    m = Model()
    x = f32(2, 7)
    for name in [
        "CEIL",
        "COS",
        "ELU",
        "EXP",
        "FLOOR",
        "HARD_SWISH",
        "LOGISTIC",
        "NEG",
        "RELU",
        "RELU6",
        "ROUND",
        "SIN",
        "TANH",
    ]:
        m.case(name, [x], x)
    m.case("SQUARE", [x], x)
    m.case("LEAKY_RELU", [x], x, "LeakyRelu", alpha=1.25)
    positive = m.op("ABS", [x], [x])
    for name in ["LOG", "SQRT", "RSQRT"]:
        m.case(name, positive, x)

    pair, both = [f32(2, 1, 3), f32(2, 1)], f32(2, 2, 3)
    for activation, name in enumerate(["ADD", "SUB", "MUL", "DIV"]):
        m.case(name, pair, both, name.title(), fusedActivationFunction=activation)
        m.case(name, [i32(2, 3), [3, -4, 5]], i32(2, 3), name.title())
    for name in ["FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE"]:
        m.case(name, pair, both)
    for name in ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]:
        m.case(name, [i32(8, 3), i32(3)], flags(8, 3))
    m.case("LOGICAL_AND", [flags(4, 3), flags(3)], flags(4, 3))
    m.case("LOGICAL_OR", [flags(4, 3), flags(3)], flags(4, 3))
    m.case("LOGICAL_NOT", [flags(4, 3)], flags(4, 3))
    m.case("SELECT_V2", [flags(4, 3), int8(4, 1), int8(3)], int8(4, 3))
    m.case("MAXIMUM", [int8(4, 1), int8(3)], int8(4, 3))
    m.case("MINIMUM", [int16(4, 1), int16(3)], int16(4, 3))
    m.case("PRELU", [x, weights(7)], x)
    m.case("ADD_N", [x, x, x], x)
    m.case("CAST", [x], i32(2, 7))
    m.case("CAST", [flags(4, 3)], f32(4, 3))
    m.case("CAST", [Spec((5,), "INT16")], Spec((5,), "INT8"))
    return m


def reductions() -> Model:
    m = Model()
    x = f32(2, 3, 4)
    for name in ["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"]:
        m.case(name, [x, [1, -2, 0]], f32(4), "Reducer")
        m.case(name, [x, np.int32(2)], f32(2, 3, 1), "Reducer", keepDims=True)
    m.case("SUM", [x, []], x, "Reducer")
    m.case("REDUCE_MAX", [int8(3, 5), [1]], int8(3), "Reducer")
    m.case("REDUCE_ALL", [flags(8, 2), [1]], flags(8), "Reducer")
    for name, table in [("ARG_MAX", "ArgMax"), ("ARG_MIN", "ArgMin")]:
        m.case(name, [x, np.int32(-2)], i32(2, 4), table, outputType=2)
        m.case(name, [int8(3, 5), [1]], i32(3), table, outputType=2)
    m.case("CUMSUM", [x, np.int32(-1)], x, "Cumsum", exclusive=True, reverse=True)
    m.case("SOFTMAX", [x], x, "Softmax", beta=0.75)
    m.case("LOG_SOFTMAX", [x], x)
    m.case("L2_NORMALIZATION", [x], x, "L2Norm")
    return m


def layers() -> Model:
    m = Model()
    x = f32(2, 3, 4)
    dense = "FULLY_CONNECTED"
    m.case(dense, [x, weights(5, 6), weights(5)], f32(4, 5), "FullyConnected")
    m.case(dense, [x, weights(1, 4), LEFT_OUT], f32(2, 3, 1), "FullyConnected", keepNumDims=True)
    m.case("BATCH_MATMUL", [x, f32(2, 3)], f32(2, 4, 2), "BatchMatMul", adjX=True, adjY=True)

    image = f32(1, 7, 6, 2)
    for padding, size, dilated in [(SAME, (1, 4, 2), (1, 4, 2)), (VALID, (1, 3, 2), (1, 2, 1))]:
        window = {"padding": padding, "strideH": 2, "strideW": 3}
        window["fusedActivationFunction"] = RELU6 * padding
        taps = {"dilationHFactor": 2, "dilationWFactor": 3, **window}
        m.case(
            "CONV_2D", [image, weights(3, 3, 2, 2), weights(3)], f32(*size, 3), "Conv2D", **window
        )
        m.case(
            "CONV_2D", [image, weights(4, 3, 2, 1), LEFT_OUT], f32(*dilated, 4), "Conv2D", **taps
        )
        operands = (image, weights(1, 3, 2, 4), weights(4))
        result = f32(*dilated, 4)
        m.case("DEPTHWISE_CONV_2D", operands, result, "DepthwiseConv2D", depthMultiplier=2, **taps)
        for name in ["AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"]:
            m.case(name, [image], f32(*size, 2), "Pool2D", filterHeight=3, filterWidth=2, **window)
        upwards = ([1, 7, 6, 1], weights(1, 3, 2, 2), f32(*size, 2), weights(1))
        m.case("TRANSPOSE_CONV", upwards, f32(1, 7, 6, 1), "TransposeConv", **window)

    for corners, edges in [(False, False), (True, False), (False, True)]:
        mapping = {"alignCorners": corners, "halfPixelCenters": edges}
        for shape in [[4, 6], [5, 2]]:
            result = f32(1, *shape, 1)
            m.case("RESIZE_BILINEAR", [f32(1, 2, 3, 1), shape], result, "ResizeBilinear", **mapping)
            result = int8(1, *shape, 1)
            table = "ResizeNearestNeighbor"
            m.case("RESIZE_NEAREST_NEIGHBOR", [int8(1, 2, 3, 1), shape], result, table, **mapping)
    return m


def shapes() -> Model:
    m = Model()
    x = int8(2, 3, 4)
    m.case("SHAPE", [x], i32(3), "Shape", outType=2)
    m.case("ZEROS_LIKE", [x], x)
    m.case("FILL", [[2, 3], f32()], f32(2, 3))
    m.case("BROADCAST_TO", [int8(3, 1), [2, 3, 4]], x)
    m.case("BROADCAST_ARGS", [[5, 1], [4, 1, 3]], i32(3))
    m.case("RESHAPE", [x, [-1, 8]], int8(3, 8))
    m.case("RESHAPE", [x], int8(6, 4), "Reshape", newShape=[6, 4])
    m.case("RESHAPE", [f32(1), []], f32())
    m.case("SQUEEZE", [f32(1, 3, 1)], f32(3), "Squeeze")
    m.case("SQUEEZE", [f32(1, 3, 1)], f32(1, 3), "Squeeze", squeezeDims=[-1])
    m.case("EXPAND_DIMS", [x, [-1]], int8(2, 3, 4, 1))
    m.case("TRANSPOSE", [x, [2, 0, 1]], int8(4, 2, 3))
    m.case("REVERSE_V2", [x, [1, 2]], x)
    m.case("SLICE", [int16(2, 3, 4), [1, 0, 2], [1, -1, 2]], int16(1, 3, 2))
    m.case("STRIDED_SLICE", [x, [1, -1, 0], [9, 0, -1], [2, -1, 2]], int8(1, 2, 2), "StridedSlice")
    masks = {"beginMask": 1, "endMask": 5, "shrinkAxisMask": 2}
    bounds = ([0, -2, 1], [0, -1, 0], [-1, 1, 1])
    m.case("STRIDED_SLICE", [x, *bounds], int8(2, 3), "StridedSlice", **masks)
    m.case("DYNAMIC_UPDATE_SLICE", [x, int8(1, 2, 4), i32(3)], x)
    m.case("SPLIT", [np.int32(-1), x], [int8(2, 3, 2)] * 2, "Split", numSplits=2)
    parts = [int8(2, 3, 1), int8(2, 3, 2), int8(2, 3, 1)]
    m.case("SPLIT_V", [x, [1, -1, 1], np.int32(2)], parts, "SplitV", numSplits=3)
    m.case("UNPACK", [x], [int8(2, 4)] * 3, "Unpack", num=3, axis=-2)
    m.case("PACK", [int8(3, 1)] * 2, int8(3, 1, 2), "Pack", valuesCount=2, axis=-1)
    m.case("CONCATENATION", [x, int8(2, 3, 1)], int8(2, 3, 5), "Concatenation", axis=-1)
    m.case("GATHER", [x, [[2, 0], [1, 1]]], int8(2, 2, 2, 4), "Gather", axis=1)
    m.case("GATHER", [x, [[3, 0], [1, 2]]], int8(2, 3, 2), "Gather", axis=2, batchDims=-1)
    m.case("GATHER_ND", [x, [[1, 2], [0, 1]]], int8(2, 4))
    m.case("EMBEDDING_LOOKUP", [[2, 0], f32(3, 2)], f32(2, 2))
    m.case("EMBEDDING_LOOKUP", [[2, 0], Stored(Spec((3, 2), "INT8", 0.25))], f32(2, 2))

    border = [[0, 0], [1, 2], [2, 0], [0, 1]]
    m.case("PAD", [int8(1, 3, 3, 2), border], int8(1, 6, 5, 3))
    m.case("PADV2", [f32(1, 3, 3, 2), border, np.float32(1.5)], f32(1, 6, 5, 3))
    for mode in [0, 1]:
        m.case("MIRROR_PAD", [int8(1, 3, 3, 2), border], int8(1, 6, 5, 3), "MirrorPad", mode=mode)
    m.case("SPACE_TO_DEPTH", [int8(1, 2, 4, 2)], int8(1, 1, 2, 8), "SpaceToDepth", blockSize=2)
    m.case("DEPTH_TO_SPACE", [int8(1, 1, 2, 8)], int8(1, 2, 4, 2), "DepthToSpace", blockSize=2)
    edges = [[1, 0], [0, 1]]
    m.case("SPACE_TO_BATCH_ND", [f32(2, 3, 2, 1), [2, 3], edges], f32(12, 2, 1, 1))
    m.case("BATCH_TO_SPACE_ND", [int8(12, 2, 1, 1), [2, 3], edges], int8(2, 3, 2, 1))
    m.case("BATCH_TO_SPACE_ND", [int8(6, 2, 2), [3], [[1, 0]]], int8(2, 5, 2))
    return m


def recurrent() -> Model:
    m = Model()
    memory = Spec((2, 12), is_variable=True)
    operands = (f32(2, 3), weights(4, 3), weights(4, 3), weights(2), memory)
    m.case("SVDF", operands, f32(2, 2), "SVDF", rank=2, fusedActivationFunction=RELU)
    state = Spec((2, 2), is_variable=True)
    gates = [*[weights(2, 3)] * 4, *[weights(2, 2)] * 4]
    biases = [weights(2)] * 4
    peepholes, projection, norms = ([LEFT_OUT] * count for count in [3, 2, 4])
    for is_time_major, steps in [(False, (2, 3)), (True, (3, 2))]:
        m.case(
            "UNIDIRECTIONAL_SEQUENCE_LSTM",
            [f32(*steps, 3), *gates, *peepholes, *biases, *projection, state, state, *norms],
            f32(*steps, 2),
            "UnidirectionalSequenceLSTM",
            fusedActivationFunction=TANH,
            timeMajor=is_time_major,
            cellClip=0.5 * is_time_major,
        )
    return m


for make in [elementwise, reductions, layers, shapes]:
    make().record(make.__name__)
recurrent().record("recurrent", runs=4)
