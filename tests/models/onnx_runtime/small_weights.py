"""Nodes of small language models: weights in blocks, and attention with its own cache.

As in `nodes.py`, each function adds one case, and `turn` counts its calls.
"""

from __future__ import annotations

from typing import Any

import ml_dtypes
import numpy as np
from building import Builder

# The least code of each type, and the end of its range.
CODES: dict[Any, tuple[int, int]] = {
    ml_dtypes.int4: (-8, 8),
    ml_dtypes.uint4: (0, 16),
    np.int8: (-128, 128),
    np.uint8: (0, 256),
}


def codes(b: Builder, dtype: Any, *shape: int) -> str:
    return b.stored(b.integers(*CODES[dtype], *shape, dtype=dtype))


def scales(b: Builder, *shape: int) -> str:
    return b.stored(b.random.uniform(0.002, 0.02, shape).astype(np.float32))


def parts(length: int, size: int) -> int:
    return -(-length // size)


def block_products(b: Builder, turn: int) -> None:
    bits = 8 if turn % 4 == 3 else 4
    block_size = b.pick(16, 32)
    terms = b.pick(7, 32, 45, 80)
    columns = b.pick(1, 5, 6)
    blocks = parts(terms, block_size)
    zero_points = ""
    if turn % 3 == 1:
        zero_points = codes(b, np.uint8, columns * parts(blocks * bits, 8))
    elif turn % 3 == 2 and bits == 4:
        zero_points = b.stored(b.floats(columns, blocks) + 8)
    operands = [
        b.input(*b.pick([1], [2, 1]), terms),
        codes(b, np.uint8, columns, blocks, block_size * bits // 8),
        scales(b, *b.pick([columns, blocks], [columns * blocks])),
        zero_points,
        "",
        b.maybe(b.weight(columns)),
    ]
    attributes = {"K": terms, "N": columns, "bits": bits, "block_size": block_size}
    b.test("com.microsoft.MatMulNBits", operands, 1, **attributes)


def block_gathers(b: Builder, turn: int) -> None:
    dtype, bits = [(ml_dtypes.int4, 4), (ml_dtypes.uint4, 4), (np.uint8, 4), (np.uint8, 8)][
        turn % 4
    ]
    width = b.pick(16, 48)
    blocks = parts(width, 16)
    per_element = 8 // bits if dtype is np.uint8 else 1
    operands = [
        codes(b, dtype, 5, width // per_element),
        b.given(b.integers(-5, 5, *b.pick([2], [1, 1]), dtype=b.pick(np.int32, np.int64))),
        scales(b, 5, blocks),
        b.maybe(codes(b, dtype, 5, parts(blocks, per_element))),
    ]
    b.test("com.microsoft.GatherBlockQuantized", operands, 1, bits=bits, block_size=16)


def dequantized_weights(b: Builder, turn: int) -> None:
    """A weight of the standard's `DequantizeLinear`, which a product or a gather reads."""
    b.opset = 21
    dtype = list(CODES)[turn % 4]
    reader = ["MatMul", "Transpose", "Gemm", "Gather", "tied"][turn % 5]
    terms = b.pick(16, 21, 48)
    columns = b.pick(3, 6)
    term_axis = 0 if reader == "MatMul" else 1
    shape = [terms, columns] if term_axis == 0 else [columns, terms]
    by_blocks = [parts(terms, 16) if axis == term_axis else columns for axis in range(2)]
    layouts: list[tuple[list[int], dict[str, Any]]] = [
        ([], {}),
        ([columns], {"axis": 1 - term_axis}),
        (by_blocks, {"axis": term_axis, "block_size": 16}),
    ]
    each, attributes = layouts[turn % 3]
    operands = [codes(b, dtype, *shape), scales(b, *each), b.maybe(codes(b, dtype, *each))]
    w = b.op("DequantizeLinear", *operands, **attributes)

    x = b.input(2, terms)
    if reader in ("Gather", "tied"):
        x = b.op("Gather", w, b.given(b.integers(0, columns, 2, dtype=np.int64)))
    if reader == "Gather":
        b.output(x)
    elif reader == "Gemm":
        b.test("Gemm", [x, w, b.maybe(b.weight(columns))], transB=1)
    else:
        b.test("MatMul", [x, w if term_axis == 0 else b.op("Transpose", w)])


def group_query_attention(b: Builder, turn: int) -> None:
    cache = ["none", "growing", "fixed"][turn % 3]
    key_heads = b.pick(1, 2)
    heads = 2
    is_rotary = turn % 2 == 1
    features = 16 if is_rotary else 8
    past = 0 if cache == "none" else 2
    steps = b.pick(1, 2)
    total = past + steps
    # ONNX Runtime takes several steps after a past only for one sample.
    batch = b.pick(1, 2) if steps == 1 or past == 0 else 1

    operands = [b.input(batch, steps, count * features) for count in (heads, key_heads, key_heads)]
    if b.flip():
        operands = [b.input(batch, steps, (heads + 2 * key_heads) * features), "", ""]
    room = total + 1 if cache == "fixed" else past
    operands += [b.input(batch, key_heads, room, features) if past else "" for _ in range(2)]
    operands.append(b.given(np.full(batch, total - 1, np.int32)))
    operands.append(b.stored(np.array(total, np.int32)))

    attributes = b.some(scale=0.3, softcap=2.0, local_window_size=2)
    if is_rotary:
        attributes |= {"do_rotary": 1, **b.some(rotary_interleaved=1)}
        operands += [b.weight(8, features // 2), b.weight(8, features // 2)]
    attributes |= {"num_heads": heads, "kv_num_heads": key_heads}
    results = b.node("com.microsoft.GroupQueryAttention", operands, 3, **attributes)
    # Past its total, ONNX Runtime's cache has zeros unless it is updated in place.
    for name in results[: 1 if cache == "fixed" else 3]:
        b.output(name)
