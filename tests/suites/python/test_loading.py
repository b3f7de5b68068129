"""What it takes to load a model: saved plans, and resident memory."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
import tuck
from test_session import assert_agree, floats, layer, save

__all__ = ["layer"]

MIB = 2**20


def test_a_saved_plan_runs_with_its_models_weights(layer, tmp_path):
    first = tuck.InferenceSession(layer, dims={"batch": 3}, outputs=["y"], pipeline="offload")
    first.save_plan(tmp_path / "plan.tuck")
    second = tuck.InferenceSession(layer, plan=tmp_path / "plan.tuck")
    feed = {"x": floats(3, 64)}
    assert second.arena_bytes == first.arena_bytes
    assert_agree(second.run(None, feed), first.run(None, feed))


def test_a_saved_plan_is_refused_with_another_model(layer, tmp_path):
    tuck.InferenceSession(layer, dims={"batch": 3}).save_plan(tmp_path / "plan.tuck")
    other = save(tmp_path / "other.onnx", "other (float[3] x) => (float[3] y) { y = Neg(x) }")
    with pytest.raises(tuck.Error, match="another model"):
        tuck.InferenceSession(other, plan=tmp_path / "plan.tuck")


def test_a_saved_plan_is_refused_with_other_external_weights(layer, tmp_path):
    model, data, plan = (tmp_path / name for name in ("external.onnx", "data", "plan.tuck"))
    onnx.save(
        onnx.load(layer), model, save_as_external_data=True, location="data", size_threshold=0
    )
    tuck.InferenceSession(model, dims={"batch": 3}).save_plan(plan)
    tuck.InferenceSession(model, plan=plan)
    other_weights = floats(64, 4).tobytes()
    data.write_bytes(other_weights)
    with pytest.raises(tuck.Error, match="other external data"):
        tuck.InferenceSession(model, plan=plan)

    # Planning needs no weights, and such a plan is tied to none.
    data.unlink()
    options = ["--dim", "batch=3", "--emit", "program", "-o", plan]
    subprocess.run([sys.executable, "-m", "tuck", "compile", model, *options], check=True)
    data.write_bytes(other_weights)
    feed = {"x": floats(3, 64)}
    expected = tuck.InferenceSession(model).run(None, feed)
    assert_agree(tuck.InferenceSession(model, plan=plan).run(None, feed), expected)


def test_a_plan_is_not_saved_over_its_model(layer):
    with pytest.raises(tuck.Error, match=r"\.tuck"):
        tuck.InferenceSession(layer, dims={"batch": 3}).save_plan(layer)


PEAK_OF_A_RUN = """
import re, sys, numpy, tuck
session = tuck.InferenceSession(sys.argv[1], pipeline="offload", threads=1)
session.run(None, {"h0": numpy.ones((1, 256), numpy.float32)})
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_offload_takes_no_more_memory_with_inline_weights(tmp_path):
    def peak_bytes(model):
        return 1024 * int(subprocess.check_output([sys.executable, "-c", PEAK_OF_A_RUN, model]))

    count = 400
    steps = "\n".join(f"h{it + 1} = MatMul(h{it}, w{it})" for it in range(count))
    graph = f"deep (float[1, 256] h0) => (float[1, 256] h{count}) {{ {steps} }}"
    weights = {f"w{it}": np.eye(256, dtype=np.float32) for it in range(count)}
    inline, external = save(tmp_path / "inline.onnx", graph, **weights), tmp_path / "external.onnx"
    onnx.save(onnx.load(inline), external, save_as_external_data=True, location="data")
    assert peak_bytes(inline) < peak_bytes(external) + 8 * MIB
