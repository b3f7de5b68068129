"""A session in a process that was forked from the one that loaded it."""

import subprocess
import sys

import pytest
from test_session import floats, save

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it forks")

PROGRAM = """
import os, signal, sys, numpy, tuck
session = tuck.InferenceSession(open(sys.argv[1], "rb").read(), threads=2, pipeline=sys.argv[2])
feed = {port.name: numpy.ones(port.shape, numpy.float32) for port in session.get_inputs()}
before = session.run(None, feed)
if os.fork() == 0:
    signal.alarm(60)  # A child that hangs must not outlive the test.
    try:
        print("same:", numpy.allclose(session.run(None, feed)[0], before[0], atol=1e-3))
    except tuck.Error as error:
        print(error)
    sys.exit()
assert os.wait()[1] == 0
session.plan()  # This reads the model's file, which the child must have left.
"""


def output_of_child(tmp_path, pipeline):
    graph = "product (float[256, 256] x) => (float[256, 256] y) { y = MatMul(x, w) }"
    model = save(tmp_path / "product.onnx", graph, w=floats(256, 256))
    return subprocess.check_output([sys.executable, "-c", PROGRAM, model, pipeline], text=True)


def test_a_child_runs_without_its_parents_threads(tmp_path):
    assert output_of_child(tmp_path, "default") == "same: True\n"


def test_a_child_never_writes_to_its_parents_remote_memory(tmp_path):
    assert "was forked" in output_of_child(tmp_path, "train_offload")
