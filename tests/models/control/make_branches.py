"""Writes the small models beside this file. It needs the package `onnx`."""

from pathlib import Path

import onnx
import onnx.parser

HEADER = '<ir_version: 10, opset_import: ["" : 21]>'

MODELS = {
    "optional_inputs": """
        g (float[2] x, float[2] w, int64[2] shape, bool flag) => (float[rows, columns] y)
            <float[2] w = {3, 4}, int64[2] shape = {1, 2}, bool flag = {1}>
        {
            scaled = Mul(x, w)
            h = Reshape(scaled, shape)
            y = If(flag) <
                then_branch = yes () => (a) { a = Identity(h) },
                else_branch = no () => (b) { b = Neg(h) }
            >
        }
    """,
    "guarded_root": """
        g (float[2] x, int64[2] i) => (float[2] y) <float[2] w = {4, 9}>
        {
            zero = Constant<value = float {0}>()
            h = Mul(x, w)
            total = ReduceSum(h)
            is_positive = Greater(total, zero)
            y = If(is_positive) <
                then_branch = yes () => (a) { root = Sqrt(h) a = Gather(root, i) },
                else_branch = no () => (b) { b = Neg(h) }
            >
        }
    """,
}

for name, text in MODELS.items():
    onnx.save(onnx.parser.parse_model(HEADER + text), Path(__file__).with_name(f"{name}.onnx"))
