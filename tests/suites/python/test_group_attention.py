"""`GroupQueryAttention` with its cache as state, beside ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
import tuck

GRAPH = """
<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>
layer (
    float[1, new, 128] x, int64[1, total] mask, float[12, 8] cos, float[12, 8] sin,
    float[1, 2, past, 16] past_k, float[1, 2, past, 16] past_v
) => (float[1, new, 64] y, float[1, 2, total, 16] present_k, float[1, 2, total, 16] present_v) {
    one = Constant<value_ints = [1]>()
    length = ReduceSum<keepdims = 0>(mask, one)
    wide_last = Sub(length, one)
    last = Cast<to = 6>(wide_last)
    wide_total = Shape<start = 1>(mask)
    total = Cast<to = 6>(wide_total)
    y, present_k, present_v = com.microsoft.GroupQueryAttention
        <num_heads = 4, kv_num_heads = 2, do_rotary = 1>
        (x, "", "", past_k, past_v, last, total, cos, sin)
}
"""
CACHES = {
    "growing": {"past": (0, 12), "total": "past + new"},
    "fixed": {"past": 12, "total": (1, 12)},
}


@pytest.mark.parametrize("cache", CACHES)
def test_a_prompt_and_later_tokens_agree(tmp_path, cache):
    path = tmp_path / "layer.onnx"
    onnx.save(onnx.parser.parse_model(GRAPH), path)
    dims = {"new": (1, 4), **CACHES[cache]}
    ours = tuck.InferenceSession(path, dims=dims, state={"past_*": "present_*"})
    theirs = onnxruntime.InferenceSession(path)

    random = np.random.default_rng(0)
    angles = random.normal(size=(12, 8)).astype(np.float32)
    keys = values = np.zeros((1, 2, 0, 16), np.float32)
    for new in (4, 1, 1, 3, 1):
        feed = {
            "x": random.normal(size=(1, new, 128)).astype(np.float32),
            "mask": np.ones((1, keys.shape[2] + new), np.int64),
            "cos": np.cos(angles),
            "sin": np.sin(angles),
        }
        expected, keys, values = theirs.run(None, {**feed, "past_k": keys, "past_v": values})
        np.testing.assert_allclose(ours.run(["y"], feed)[0], expected, atol=1e-5)


def test_a_first_prompt_follows_on_from_its_first_position(tmp_path):
    text = GRAPH.replace("mask, float", "mask, int64[1, new] at, float").replace("sin)", "sin, at)")
    path = tmp_path / "layer.onnx"
    onnx.save(onnx.parser.parse_model(text), path)
    dims = {"new": (1, 4), **CACHES["growing"]}
    ours = tuck.InferenceSession(path, dims=dims, state={"past_*": "present_*"})
    theirs = onnxruntime.InferenceSession(path)

    random = np.random.default_rng(0)
    angles = random.normal(size=(12, 8)).astype(np.float32)
    keys = values = np.zeros((1, 2, 0, 16), np.float32)
    for positions in ([7, 2, 4], [5]):
        feed = {
            "x": random.normal(size=(1, len(positions), 128)).astype(np.float32),
            "mask": np.ones((1, keys.shape[2] + len(positions)), np.int64),
            "at": np.array([positions]),
            "cos": np.cos(angles),
            "sin": np.sin(angles),
        }
        expected, keys, values = theirs.run(None, {**feed, "past_k": keys, "past_v": values})
        np.testing.assert_allclose(ours.run(["y"], feed)[0], expected, atol=1e-5)
