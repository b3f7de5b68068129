"""Writes stripes.onnx, which tells the direction of the stripes in a 64x64 picture. It needs numpy and onnx."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

# Each filter finds a line through its centre: horizontal, vertical, rising and falling.
LINES = [np.outer([0, 1, 0], [1, 1, 1]), np.outer([1, 1, 1], [0, 1, 0]), np.eye(3)[::-1], np.eye(3)]


def main() -> None:
    filters = np.array(
        [sign * (3 * line - 1) / 6 for line in LINES for sign in (1, -1)], np.float32
    )
    votes = np.repeat(np.eye(len(LINES), dtype=np.float32), 2, axis=0) * 2
    graph = helper.make_graph(
        [
            helper.make_node("Conv", ["picture", "filters"], ["lines"], pads=[1, 1, 1, 1]),
            helper.make_node("Relu", ["lines"], ["found"]),
            helper.make_node("MaxPool", ["found"], ["nearby"], kernel_shape=[2, 2], strides=[2, 2]),
            helper.make_node("GlobalAveragePool", ["nearby"], ["means"]),
            helper.make_node("Flatten", ["means"], ["features"]),
            helper.make_node("MatMul", ["features", "votes"], ["logits"]),
            helper.make_node("Softmax", ["logits"], ["scores"]),
        ],
        "stripes",
        [helper.make_tensor_value_info("picture", TensorProto.FLOAT, [1, 1, 64, 64])],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, [1, len(LINES)])],
        [
            numpy_helper.from_array(filters[:, None], "filters"),
            numpy_helper.from_array(votes, "votes"),
        ],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, Path(__file__).with_name("stripes.onnx"))


if __name__ == "__main__":
    main()
