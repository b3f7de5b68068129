"""Single nodes with random attributes and optional inputs.

Each function adds one node. `turn` counts its calls, and takes it through every choice of a list.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import small_weights
from building import Builder

CONV_ACTIVATIONS = {
    "Relu": [],
    "Tanh": [],
    "Sigmoid": [],
    "HardSwish": [],
    "LeakyRelu": [0.3],
    "Clip": [-0.4, 0.7],
    "HardSigmoid": [0.3, 0.4],
    "": [],
}
GEMM_ACTIVATIONS = {
    "Relu": [],
    "Tanh": [],
    "Sigmoid": [],
    "Softplus": [],
    "Softsign": [],
    "LeakyRelu": ["alpha"],
    "Elu": ["alpha"],
    "ThresholdedRelu": ["alpha"],
    "Selu": ["alpha", "gamma"],
    "HardSigmoid": ["alpha", "beta"],
    "ScaledTanh": ["alpha", "beta"],
    "ParametricSoftplus": ["alpha", "beta"],
}
TRANSFORMS = ["NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO", "PROBIT"]


def fused_conv(b: Builder, turn: int) -> None:
    activation, parameters = list(CONV_ACTIVATIONS.items())[turn % len(CONV_ACTIVATIONS)]
    axes = b.pick(1, 2)
    group = b.pick(1, 2)
    attributes: dict[str, Any] = {"group": group, **b.some(kernel_shape=[2] * axes)}
    geometries: list[tuple[dict[str, Any], int]] = [
        ({}, 2),
        ({"pads": [1] * axes + [0] * axes}, 3),
        ({"dilations": [2] * axes}, 1),
        ({"auto_pad": "SAME_UPPER", "strides": [2] * axes}, 2),
        ({"auto_pad": "SAME_LOWER"}, 3),
    ]
    geometry, extent = b.pick(*geometries)
    if activation:
        attributes["activation"] = activation
    if parameters:
        attributes["activation_params"] = parameters
    x = b.input(1, 2, *[3] * axes)
    w = b.weight(2, 2 // group, *[2] * axes)
    z = b.maybe(b.input(1, 2, *[extent] * axes))
    b.test("com.microsoft.FusedConv", [x, w, b.maybe(b.weight(2)), z], **attributes, **geometry)


def fused_gemm(b: Builder, turn: int) -> None:
    activation, parameters = list(GEMM_ACTIVATIONS.items())[turn % len(GEMM_ACTIVATIONS)]
    attributes = b.some(alpha=0.7, beta=-1.5, transA=1, transB=1)
    attributes |= {f"activation_{name}": b.random.uniform(0.2, 1.5) for name in parameters}
    x = b.input(3, 2) if "transA" in attributes else b.input(2, 3)
    w = b.weight(4, 3) if "transB" in attributes else b.weight(3, 4)
    c = b.pick("", b.weight(4), b.weight(2, 1), b.weight(2, 4))
    b.test("com.microsoft.FusedGemm", [x, w, c], activation=activation, **attributes)


def fused_matmul(b: Builder, turn: int) -> None:
    def operand(batch: list[int], matrix: list[int], side: str) -> str:
        rows, columns = reversed(matrix) if f"trans{side}" in attributes else matrix
        if f"transBatch{side}" in attributes:
            return b.input(rows, *batch, columns)
        return b.input(*batch, rows, columns)

    attributes = b.some(alpha=0.25, transA=1, transB=1)
    if turn % 8 == 0:
        operands = [b.input(3), operand([2], [3, 2], "B")]
    elif turn % 8 == 4:
        # Beside a vector, ONNX Runtime 1.32 reshapes the matrix where it should transpose it.
        attributes.pop("transA", None)
        operands = [b.input(2, 3), b.input(3)]
    elif turn % 4 == 1:
        operands = [operand([2], [2, 3], "A"), operand([], [3, 4], "B")]
    else:
        attributes |= b.some(transBatchA=1, transBatchB=1)
        batch = b.pick([3], [2, 1])
        operands = [operand(batch, [2, 4], "A"), operand(batch, [4, 1], "B")]
    b.test("com.microsoft.FusedMatMul", operands, **attributes)


def gelus(b: Builder, turn: int) -> None:
    x = b.given(b.floats(2, 3) * 2)
    op, operands, attributes = [
        ("Gelu", [x], {}),
        ("BiasGelu", [x, b.weight(3)], {}),
        ("FastGelu", [x], {}),
        ("FastGelu", [x, b.weight(3)], {}),
        ("QuickGelu", [x], {}),
        ("QuickGelu", [x], {"alpha": 1.0}),
    ][turn % 6]
    b.test(f"com.microsoft.{op}", operands, 1, **attributes)


def normalizations(b: Builder, turn: int) -> None:
    # Small values let a wrong epsilon show.
    size = b.pick(1.0, 0.002)
    x = b.given(b.floats(2, 2, 4) * size)
    skip = b.given(b.floats(*b.pick([2, 2, 4], [1, 2, 4], [2, 4])) * size)
    bias = b.maybe(b.stored(b.floats(4) * size))
    epsilon = b.some(epsilon=0.1)
    if turn % 3 == 0:
        operands = [x, skip, b.weight(4), b.maybe(b.weight(4)), bias]
        b.test("com.microsoft.SkipLayerNormalization", operands, b.pick(1, 4), **epsilon)
    elif turn % 3 == 1:
        operands = [x, skip, b.weight(4), bias]
        b.test("com.microsoft.SkipSimplifiedLayerNormalization", operands, b.pick(1, 4), **epsilon)
    else:
        attributes = epsilon | b.some(axis=1, stash_type=1)
        scale = b.weight(2, 4) if "axis" in attributes else b.weight(4)
        b.test("SimplifiedLayerNormalization", [x, scale], b.pick(1, 2), **attributes)


def embeddings(b: Builder, turn: int) -> None:
    has_segments = turn % 2 == 0
    operands = [
        b.given(b.integers(0, 5, 2, 3)),
        b.given(b.integers(0, 2, 2, 3)) if has_segments else "",
        b.weight(5, 4),
        b.weight(4, 4),
        b.weight(2, 4) if has_segments else "",
        b.weight(4),
        b.weight(4),
        b.maybe(b.given(np.array([[1, 1, 0], [1, 0, 0]], np.int32))),
        b.maybe(b.given(b.integers(0, 4, b.pick(1, 2), 3))),
    ]
    attributes = b.some(epsilon=0.1, mask_index_type=1)
    b.test("com.microsoft.EmbedLayerNormalization", operands, b.pick(2, 3), **attributes)


def attention_mask(b: Builder, form: int, queries: int, keys: int) -> str:
    """A mask for two samples, which leaves each query its first key or the one after."""
    flags = b.integers(0, 2, 2, queries, keys)
    flags[..., 0] = 1
    return [
        "",
        b.given(b.integers(1, keys + 1, 2)),
        b.given(np.array([keys, max(keys - 1, 1), min(1, keys - queries), 0], np.int32)),
        b.given(flags[:, 0]),
        b.given(flags),
    ][form % 5]


def attention_attributes(b: Builder) -> dict[str, Any]:
    filter_value = b.pick(-2.0, float(np.finfo(np.float32).min))
    return b.some(scale=b.pick(0.0, 0.3), unidirectional=1, mask_filter_value=filter_value)


def attention(b: Builder, turn: int) -> None:
    queries = b.pick(1, 3)
    past = b.pick(0, 2)
    attributes = attention_attributes(b)
    is_square = past > 0 or b.flip()
    if not is_square:
        attributes["qkv_hidden_sizes"] = [4, 4, 6]
    width = 12 if is_square else 14
    bias = b.input(b.pick(1, 2), b.pick(1, 2), queries, past + queries)
    operands = [
        b.input(2, queries, 3),
        b.weight(3, width),
        b.weight(width),
        attention_mask(b, turn, queries, past + queries),
        b.input(2, 2, 2, past, 2) if past else "",
        "" if past else b.maybe(bias),
    ]
    b.test("com.microsoft.Attention", operands, 2 if past else 1, num_heads=2, **attributes)


def multi_head_attention(b: Builder, turn: int) -> None:
    queries = b.pick(1, 2)
    attributes = attention_attributes(b)
    is_causal = "unidirectional" in attributes and queries > 1
    new = queries if is_causal else b.pick(2, 3)
    is_split = b.pick(False, False, True)
    past = 0 if is_split else b.pick(0, 2)
    features = 2 if past or is_split else b.pick(2, 3)
    operands = [
        b.input(2, queries, 4),
        b.input(2, 2, new, 2) if is_split else b.input(2, new, 4),
        b.input(2, 2, new, features) if is_split else b.input(2, new, 2 * features),
        b.maybe(b.weight(8 + 2 * features)),
        # ONNX Runtime takes no mask of starts here.
        attention_mask(b, [0, 1, 3, 4][turn % 4], queries, past + new),
        b.maybe(b.input(b.pick(1, 2), b.pick(1, 2), queries, past + new)),
        b.input(2, 2, past, 2) if past else "",
        b.input(2, 2, past, features) if past else "",
    ]
    count = 3 if past else 1
    if features == 2 and not is_causal and b.flip():
        count = 4
    b.test("com.microsoft.MultiHeadAttention", operands, count, num_heads=2, **attributes)


def rotary_embedding(b: Builder, turn: int) -> None:
    attributes = b.some(interleaved=1, scale=1.0, num_heads=2)
    pairs = b.pick(2, 3)
    if pairs == 2:
        attributes |= {"rotary_embedding_dim": 4, "num_heads": 2}
    x = b.input(2, 2, 12) if turn % 2 else b.input(2, 2, 2, 6)
    positions = b.given(b.integers(0, 4, *b.pick([1], [2, 2]), dtype=np.int64))
    operands = [x, positions, b.weight(6, pairs), b.weight(6, pairs)]
    b.test("com.microsoft.RotaryEmbedding", operands, **attributes)


def quantized_weights(b: Builder, shape: list[int], each: list[int], dtype: type) -> list[str]:
    """Integers, and their scales and zero points in the shape `each`."""
    # With seven bits, ONNX Runtime's sums of pairs saturate on no processor.
    low = -64 if dtype is np.int8 else 0
    return [
        b.stored(b.integers(low, low + 128, *shape, dtype=dtype)),
        b.stored(b.random.uniform(0.005, 0.02, each).astype(np.float32)),
        b.stored(b.integers(low + 60, low + 68, *each, dtype=dtype)),
    ]


def integer_products(b: Builder, turn: int) -> None:
    w, scale, zero = quantized_weights(b, [4, 3], b.pick([], [1], [3]), b.pick(np.int8, np.uint8))
    shape = b.pick([2, 4], [2, 1, 4])
    bias = b.maybe(b.weight(3))
    if turn % 2:
        operands = [b.input(*shape), w, scale, b.maybe(zero), bias]
        b.test("com.microsoft.DynamicQuantizeMatMul", operands)
        return
    x = b.given(b.integers(0, 256, *shape, dtype=np.uint8))
    x_zero = b.maybe(b.given(b.integers(100, 150, dtype=np.uint8)))
    operands = [x, w, b.number(0.01), scale, x_zero, b.maybe(zero), bias]
    b.test("com.microsoft.MatMulIntegerToFloat", operands)


def quantized_attention(b: Builder, turn: int) -> None:
    w, scale, zero = quantized_weights(b, [3, 12], b.pick([], [12]), b.pick(np.int8, np.uint8))
    past = b.pick(0, 2)
    operands = [
        b.given(b.integers(0, 256, 2, 2, 3, dtype=np.uint8)),
        w,
        b.weight(12),
        b.number(0.005),
        scale,
        attention_mask(b, turn, 2, past + 2),
        b.maybe(b.given(b.integers(100, 150, dtype=np.uint8))),
        b.maybe(zero),
        b.input(2, 2, 2, past, 2) if past else "",
    ]
    attributes = attention_attributes(b)
    b.test("com.microsoft.QAttention", operands, 2 if past else 1, num_heads=2, **attributes)


def quantized_lstm(b: Builder, turn: int) -> None:
    direction = ["forward", "reverse", "bidirectional"][turn % 3]
    ways = 2 if direction == "bidirectional" else 1
    each = b.pick([ways], [ways, 8])
    dtype = b.pick(np.int8, np.uint8)
    w, w_scale, _ = quantized_weights(b, [ways, 3, 8], each, dtype)
    r, r_scale, _ = quantized_weights(b, [ways, 2, 8], each, dtype)
    # ONNX Runtime takes only one zero point for all the columns, which for i8 is 0.
    zero = b.stored(np.full(each, 0 if dtype is np.int8 else 61, dtype))
    optional = [
        b.weight(ways, 16),
        b.given(np.array([3, 2], np.int32)),
        b.input(ways, 2, 2),
        b.input(ways, 2, 2),
        b.weight(ways, 6),
    ]
    operands = [b.input(3, 2, 3), w, r, *map(b.maybe, optional), w_scale, zero, r_scale, zero]
    activations = ["Sigmoid", "Softsign", "Tanh"] * ways
    attributes = b.some(clip=0.8, input_forget=1, activations=activations)
    attributes |= {"direction": direction, "hidden_size": 2}
    b.test("com.microsoft.DynamicQuantizeLSTM", operands, 3, **attributes)


def withdrawn(b: Builder, turn: int) -> None:
    # These were last in this opset.
    b.opset = 9
    x = b.input(1, 2, 3, 4)
    border = b.integers(0, 2, 4).tolist()
    forms: list[tuple[str, dict[str, Any]]] = [
        ("Affine", {"alpha": 1.5, "beta": -0.5}),
        ("ImageScaler", {"scale": 0.5, "bias": [1.0, -2.0]}),
        ("Crop", {"border": border}),
        ("Crop", {"border": border, "scale": [1, 2]}),
        ("ScaledTanh", {"alpha": 1.5, "beta": 0.5}),
        ("ParametricSoftplus", {"alpha": 1.5, "beta": 0.5}),
    ]
    op, attributes = forms[turn % len(forms)]
    b.test(op, [x], 1, **attributes)


def stft(b: Builder, turn: int) -> None:
    step = b.stored(np.array(b.pick(2, 3), np.int64))
    length = b.pick(4, 5)
    operands = [
        b.input(2, 8),
        step,
        b.maybe(b.weight(length)),
        b.stored(np.array(length, np.int64)),
    ]
    b.test("STFT", operands, onesided=turn % 2)


def features(b: Builder, turn: int) -> None:
    dtype = b.pick(np.float32, np.float64, np.int32, np.int64)
    values = (b.floats(3, 3) * 4).astype(dtype)
    # One sample has no norm, and one has no positive feature.
    values[1] = 0
    values[2] = -abs(values[2]) - 1
    x = b.given(b.pick(values, values, values[0]))
    if turn % 5 < 3:
        b.test("ai.onnx.ml.Normalizer", [x], norm=["MAX", "L1", "L2"][turn % 5])
    elif turn % 5 == 3:
        offset, scale = b.floats(2, b.pick(1, 3)).tolist()
        b.test("ai.onnx.ml.Scaler", [x], offset=offset, scale=scale)
    else:
        indices = b.integers(0, 3, *b.pick([], [2], [2, 2]), dtype=np.int64)
        b.test("ai.onnx.ml.ArrayFeatureExtractor", [x, b.pick(b.given, b.stored)(indices)])


def linear_models(b: Builder, turn: int) -> None:
    is_classifier = turn % 2 == 0
    lone = ["NONE", "LOGISTIC" if is_classifier else "PROBIT"]
    forms = [(b.pick(2, 3), name) for name in TRANSFORMS] + [(1, name) for name in lone]
    rows, transform = forms[turn // 2 % len(forms)]
    coefficients = b.floats(rows, 2)
    intercepts = b.floats(rows)
    if transform == "PROBIT":
        # It takes probabilities, and is ill conditioned near one half.
        coefficients /= 200
        intercepts[:] = b.pick(0.2, 0.8)
    if transform == "SOFTMAX_ZERO":
        coefficients[0] = 0
        intercepts[0] = 0
    attributes = {
        "coefficients": coefficients.ravel().tolist(),
        "intercepts": intercepts.tolist(),
        "post_transform": transform,
    }
    values = b.floats(*b.pick([4, 2], [4, 2], [2]))
    if is_classifier:
        x = b.given(values.astype(b.pick(np.float32, np.float64, np.int64)))
        attributes |= b.some(multi_class=1) | {"classlabels_ints": [7, -2, 4][: max(rows, 2)]}
        b.test("ai.onnx.ml.LinearClassifier", [x], 2, **attributes)
    else:
        b.test("ai.onnx.ml.LinearRegressor", [b.given(values)], 1, targets=rows, **attributes)


@dataclass
class Family:
    add_node: Callable[[Builder, int], None]
    # How many nodes its stored model has.
    count: int
    # The error that is allowed, relative to an element or to 1, whichever is larger.
    tolerance: float = 1e-4


FAMILIES = [
    Family(fused_conv, 8),
    Family(fused_gemm, 12),
    Family(fused_matmul, 12),
    Family(gelus, 6),
    Family(normalizations, 12),
    Family(embeddings, 4),
    Family(attention, 10),
    Family(multi_head_attention, 10),
    Family(rotary_embedding, 6),
    Family(integer_products, 10),
    Family(quantized_attention, 4),
    Family(quantized_lstm, 3, tolerance=0.02),
    Family(withdrawn, 6),
    Family(stft, 2),
    Family(features, 10),
    Family(linear_models, 14),
    Family(small_weights.block_products, 12),
    Family(small_weights.block_gathers, 8),
    Family(small_weights.dequantized_weights, 30),
    Family(small_weights.group_query_attention, 6),
]
