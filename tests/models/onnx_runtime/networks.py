"""Small networks in ONNX's standard ops, and ONNX Runtime's tools that rewrite them."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from building import Builder
from onnxruntime import quantization
from onnxruntime.transformers import optimizer
from onnxruntime.transformers.fusion_options import FusionOptions

BATCH = 2
TOKENS = 4
HEADS = 2
WIDTH = 8

Tool = Callable[[onnx.ModelProto], onnx.ModelProto]


def dense(b: Builder, x: str, inputs: int, outputs: int) -> str:
    return b.op("Add", b.op("MatMul", x, b.weight(inputs, outputs)), b.weight(outputs))


def classifier(b: Builder) -> None:
    def conv(x: str) -> str:
        return b.op("Conv", x, b.weight(2, 2, 3, 3), b.weight(2), pads=[1] * 4)

    x = b.op("Clip", conv(b.input(1, 2, 4, 4)), b.number(0), b.number(6))
    x = b.op("Relu", b.op("Add", conv(x), x))
    x = b.op("LeakyRelu", conv(x), alpha=0.1)
    x = b.op("Mul", x, b.op("Sigmoid", x))
    x = b.op("Flatten", b.op("HardSigmoid", conv(x)))
    x = b.op("Selu", b.op("Gemm", x, b.weight(6, 32), b.weight(6), transB=1))
    b.output(b.op("Gemm", x, b.weight(6, 3), b.weight(3)), [1, 3])


def encoder(b: Builder) -> None:
    """One layer of BERT, in the ops that PyTorch exports for it."""

    def normalized(x: str) -> str:
        return b.op("LayerNormalization", x, b.weight(WIDTH), b.weight(WIDTH), epsilon=1e-12)

    def heads(x: str, perm: list[int]) -> str:
        shape = b.indices(0, 0, HEADS, WIDTH // HEADS)
        return b.op("Transpose", b.op("Reshape", dense(b, x, WIDTH, WIDTH), shape), perm=perm)

    word_ids = b.given(b.integers(0, 10, BATCH, TOKENS, dtype=np.int64))
    segment_ids = b.given(b.integers(0, 2, BATCH, TOKENS, dtype=np.int64))
    mask = b.given(np.array([[1, 1, 1, 1], [1, 1, 0, 0]], np.int64))
    length = b.op("Gather", b.op("Shape", word_ids), b.stored(np.array(1, np.int64)))
    ends = b.op("Unsqueeze", length, b.indices(0))
    every_position = b.stored(np.arange(6, dtype=np.int64)[None])
    position_ids = b.op("Slice", every_position, b.indices(0), ends, b.indices(1), b.indices(1))
    x = b.op("Gather", b.weight(10, WIDTH), word_ids)
    x = b.op("Add", x, b.op("Gather", b.weight(2, WIDTH), segment_ids))
    x = normalized(b.op("Add", x, b.op("Gather", b.weight(6, WIDTH), position_ids)))

    mask = b.op("Unsqueeze", b.op("Unsqueeze", mask, b.indices(1)), b.indices(2))
    mask = b.op("Sub", b.number(1), b.op("Cast", mask, to=onnx.TensorProto.FLOAT))
    mask = b.op("Mul", mask, b.number(-10000))
    scores = b.op("MatMul", heads(x, [0, 2, 1, 3]), heads(x, [0, 2, 3, 1]))
    scores = b.op("Add", b.op("Div", scores, b.number((WIDTH // HEADS) ** 0.5)), mask)
    y = b.op("MatMul", b.op("Softmax", scores, axis=3), heads(x, [0, 2, 1, 3]))
    y = b.op("Reshape", b.op("Transpose", y, perm=[0, 2, 1, 3]), b.indices(0, 0, WIDTH))
    x = normalized(b.op("Add", dense(b, y, WIDTH, WIDTH), x))

    y = dense(b, x, WIDTH, 12)
    odd = b.op("Erf", b.op("Div", y, b.number(2**0.5)))
    y = b.op("Mul", b.op("Mul", y, b.op("Add", odd, b.number(1))), b.number(0.5))
    b.output(normalized(b.op("Add", dense(b, y, 12, WIDTH), x)), [BATCH, TOKENS, WIDTH])


def gated(b: Builder) -> None:
    """Two of Llama's gated layers, whose residual is read both before and after its norm."""
    x = b.input(BATCH, TOKENS, WIDTH)
    for _ in range(2):
        square = b.op("ReduceMean", b.op("Pow", x, b.number(2)), axes=[-1])
        root = b.op("Sqrt", b.op("Add", square, b.number(1e-6)))
        y = b.op("Mul", b.weight(WIDTH), b.op("Div", x, root))
        gate = b.op("MatMul", y, b.weight(WIDTH, 6))
        gate = b.op("Mul", gate, b.op("Sigmoid", gate))
        y = b.op("Mul", gate, b.op("MatMul", y, b.weight(WIDTH, 6)))
        x = b.op("Add", x, b.op("MatMul", y, b.weight(6, WIDTH)))
    b.output(x, [BATCH, TOKENS, WIDTH])


def tagger(b: Builder) -> None:
    weights = [b.weight(2, 16, 3), b.weight(2, 16, 4), b.weight(2, 32)]
    x = b.op("LSTM", b.input(5, 2, 3), *weights, hidden_size=4, direction="bidirectional")
    b.output(dense(b, x, 4, 3), [5, 2, 2, 3])


def optimize(model: onnx.ModelProto) -> onnx.ModelProto:
    """The highest level of optimization whose result suits every processor."""
    with tempfile.TemporaryDirectory() as folder:
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath = f"{folder}/model.onnx"
        ort.InferenceSession(model.SerializeToString(), options)
        return onnx.load(options.optimized_model_filepath)


def fuse(model: onnx.ModelProto, is_multi_head: bool = False) -> onnx.ModelProto:
    options = FusionOptions("bert")
    options.use_multi_head_attention = is_multi_head
    options.enable_gelu_approximation = is_multi_head
    fused = optimizer.optimize_by_fusion(model, "bert", HEADS, WIDTH, options)
    fused.topological_sort()
    result: onnx.ModelProto = fused.model
    # The optimizer leaves this out, and the quantizer needs it.
    if all(opset.domain != "com.microsoft" for opset in result.opset_import):
        result.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    return result


def fuse_multi_head(model: onnx.ModelProto) -> onnx.ModelProto:
    return fuse(model, is_multi_head=True)


def quantize(model: onnx.ModelProto) -> onnx.ModelProto:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        # With seven bits, ONNX Runtime's sums of pairs saturate on no processor.
        quantization.quantize_dynamic(
            model,
            path,
            per_channel=True,
            reduce_range=True,
            extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        )
        return onnx.load(path)


@dataclass
class Network:
    name: str
    build: Callable[[Builder], None]
    tools: list[Tool]
    # The operators that the tools must have written, for the model to test what it is meant to.
    operators: str
    tolerance: float = 1e-4


NETWORKS = [
    Network("classifier_optimized", classifier, [optimize], "FusedConv FusedGemm QuickGelu"),
    Network("encoder_optimized", encoder, [optimize], "FusedMatMul Gelu"),
    Network(
        "encoder_fused",
        encoder,
        [fuse],
        "EmbedLayerNormalization Attention SkipLayerNormalization BiasGelu",
    ),
    Network("encoder_multi_head", encoder, [fuse_multi_head], "MultiHeadAttention FastGelu"),
    Network(
        "encoder_quantized",
        encoder,
        [quantize, optimize],
        "DynamicQuantizeMatMul MatMulIntegerToFloat",
        tolerance=0.02,
    ),
    Network(
        "encoder_fused_quantized",
        encoder,
        [fuse, quantize, optimize],
        "QEmbedLayerNormalization QAttention DynamicQuantizeMatMul",
        tolerance=0.02,
    ),
    Network(
        "gated_fused",
        gated,
        [optimize, fuse],
        "SimplifiedLayerNormalization SkipSimplifiedLayerNormalization QuickGelu",
    ),
    Network("tagger_quantized", tagger, [quantize], "DynamicQuantizeLSTM", tolerance=0.02),
]
