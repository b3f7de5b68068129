"""Writes a model of what TensorFlow Lite Micro doesn't run, with NumPy's results for it."""

from typing import Any

import numpy as np
from builder import Model, Spec, draw, f32, flags, i32, write_runs
from numpy.typing import NDArray

m = Model()
specs = [f32(2, 3), f32(3), i32(2, 3), flags(2)]
x, row, n, pick = (m.input(spec) for spec in specs)
inputs = [draw(spec) for spec in specs]
X, ROW, N, PICK = inputs
outputs: list[NDArray[Any]] = []


def case(
    name: str, operands: list[Any], result: Any, table: str | None = None, **options: object
) -> None:
    outputs.append(np.asarray(result))
    m.case(name, operands, Spec(result.shape, result.dtype.name.upper()), table, **options)


case("ATAN2", [x, row], np.arctan2(X, ROW))
case("POW", [x, np.float32(3)], X**3)
case("SIGN", [x], np.sign(X))
case("RELU_0_TO_1", [x], X.clip(0, 1))
case("RELU_N1_TO_1", [x], X.clip(-1, 1))
cubic = (2 / np.pi) ** 0.5 * (X + 0.044715 * X**3)
case("GELU", [x], X / 2 * (1 + np.tanh(cubic)), "Gelu", approximate=True)
case("BITWISE_XOR", [n, [5]], N ^ 5)
case("RIGHT_SHIFT", [n, [1]], N >> 1)
case("FLOOR_DIV", [n, [-4]], N // -4)
case("FLOOR_MOD", [n, [-4]], N % -4)
case("ADD", [n, [1]], np.maximum(N + 1, 0), "Add", fusedActivationFunction=1)
case("REDUCE_PROD", [x, [1]], X.prod(axis=1), "Reducer")
case("REDUCE_ANY", [pick, [0]], PICK.any(), "Reducer")
case("RANK", [x], np.int32(2))
case("TILE", [x, [2, 3]], np.tile(X, (2, 3)))
case("SELECT", [pick, x, np.zeros_like(X)], np.where(PICK[:, None], X, np.float32(0)))
halves = X.astype(np.float16)
case("DEQUANTIZE", [halves], halves.astype(np.float32))
masks = {"newAxisMask": 1, "ellipsisMask": 2, "shrinkAxisMask": 4}
case(
    "STRIDED_SLICE",
    [x, [0, 0, -1], [0, 0, 0], [1, 1, 1]],
    X[None, ..., -1],
    "StridedSlice",
    **masks,
)
case("STRIDED_SLICE", [x, [1, 1], [1, 2], [1, 1]], X[1:2, 1:3], "StridedSlice", offset=True)
nibbles = m.stored(np.array([0x8F, 0x07], np.uint8), Spec((3,), "INT4"))
case("CAST", [nibbles], np.array([-1, -8, 7], np.int32))

m.write("extras")
write_runs("extras", [(inputs, outputs)])
