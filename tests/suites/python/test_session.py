"""The Python package, beside ONNX Runtime."""

import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import tuck
from onnx import numpy_helper

WIDTH = 64
DRAW = np.random.default_rng(0)


def floats(*shape):
    return DRAW.standard_normal(shape, np.float32)


def save(path, graph, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 18]> {graph}')
    model.graph.initializer.extend(numpy_helper.from_array(w, name) for name, w in weights.items())
    onnx.save(model, path)
    return path


@pytest.fixture
def layer(tmp_path):
    graph = f"""layer (float[batch, {WIDTH}] x) => (float[batch, 4] y, int64[batch] best) {{
        h = MatMul(x, w)
        y = Tanh(h)
        best = ArgMax<axis = 1, keepdims = 0>(y)
    }}"""
    return save(tmp_path / "layer.onnx", graph, w=floats(WIDTH, 4) / 8)


def assert_agree(ours, theirs):
    assert len(ours) == len(theirs)
    for got, want in zip(ours, theirs, strict=True):
        assert got.dtype == want.dtype
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)


def test_it_stands_in_for_onnx_runtime(layer):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    ours, theirs = (
        module.InferenceSession(layer, options, providers=["CPUExecutionProvider"])
        for module in (tuck, onnxruntime)
    )
    for ports in ("get_inputs", "get_outputs"):
        described = [
            [(port.name, port.type, port.shape) for port in getattr(session, ports)()]
            for session in (ours, theirs)
        ]
        assert described[0] == described[1]
    for batch in (3, 1, 3, 0, 7):
        feed = {"x": floats(batch, WIDTH)}
        for names in (None, ["best"], ["best", "y"]):
            assert_agree(ours.run(names, feed), theirs.run(names, feed))
    assert ours.get_inputs()[0].shape == ["batch", WIDTH]


@pytest.mark.parametrize("module", [tuck, onnxruntime])
def test_it_is_set_up_as_onnx_runtime_is(layer, module):
    module.set_default_logger_severity(3)
    options = module.SessionOptions()
    options.graph_optimization_level = module.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.execution_mode = module.ExecutionMode.ORT_SEQUENTIAL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = module.InferenceSession(layer, sess_options=options)
    (y,) = session.run(["y"], {"x": floats(2, WIDTH)}, module.RunOptions())
    assert (y.shape, module.get_device()) == ((2, 4), "CPU")


@pytest.mark.parametrize("feed", [None, [[0.0] * WIDTH], {0: [[0.0] * WIDTH]}])
def test_inputs_go_by_name(layer, feed):
    with pytest.raises(tuck.Error, match="input_feed"):
        tuck.InferenceSession(layer).run(None, feed)


def test_a_numpy_scalar_fills_a_fixed_input(layer):
    fixed = tuck.InferenceSession(layer, dims={"batch": 2}, fix={"x": np.float32(1)})
    feed = {"x": np.ones((2, WIDTH), np.float32)}
    assert_agree(fixed.run(None, {}), tuck.InferenceSession(layer).run(None, feed))


def test_a_model_may_be_bytes(layer):
    feed = {"x": floats(2, WIDTH)}
    from_bytes = tuck.InferenceSession(layer.read_bytes())
    assert_agree(from_bytes.run(None, feed), tuck.InferenceSession(str(layer)).run(None, feed))


def test_arrays_may_have_any_strides_and_byte_order(layer):
    session = tuck.InferenceSession(layer, dims={"batch": 3})
    x = floats(3, WIDTH)
    expected = session.run(None, {"x": x})
    spread = np.repeat(x, 2, axis=1)
    reversed_twice = x[::-1].copy()[::-1]
    for same in (np.asfortranarray(x), spread[:, ::2], reversed_twice, x.astype(">f4"), x.tolist()):
        assert_agree(session.run(None, {"x": same}), expected)


def test_outputs_are_the_callers_to_keep_and_change(layer):
    session = tuck.InferenceSession(layer)
    (first,) = session.run(["y"], {"x": floats(2, WIDTH)})
    kept = first.copy()
    session.run(["y"], {"x": floats(2, WIDTH)})
    np.testing.assert_array_equal(first, kept)
    first += 1


@pytest.mark.parametrize(
    ("names", "feed", "words"),
    [
        (None, {}, "`x` was not given"),
        (None, {"z": floats(1, WIDTH)}, "`z`"),
        (None, {"x": floats(1, WIDTH).astype(np.float64)}, "`x`"),
        (None, {"x": floats(1, 5)}, "`x`"),
        (None, {"x": np.array(["text"])}, "`x` holds <U4"),
        (None, {"x": [[1], [2, 3]]}, "`x` can't be made an array"),
        (None, {"x": None}, "`x` holds object"),
        (["bset"], {"x": floats(1, WIDTH)}, "`best`"),
        ("y", {"x": floats(1, WIDTH)}, "must be a list"),
    ],
)
@pytest.mark.parametrize("dims", [{}, {"batch": 1}])
def test_a_bad_run_names_its_value_and_spoils_nothing(layer, dims, names, feed, words):
    session = tuck.InferenceSession(layer, dims=dims)
    good = {"x": floats(1, WIDTH)}
    expected = session.run(None, good)
    with pytest.raises(tuck.Error, match=words):
        session.run(names, feed)
    assert_agree(session.run(None, good), expected)


def test_an_error_holds_its_diagnostics(tmp_path):
    graph = "warp (float[n] x) => (float[n] y) { y = acme.Warp(x) }"
    with pytest.raises(tuck.Error) as raised:
        tuck.InferenceSession(save(tmp_path / "warp.onnx", graph))
    first = pickle.loads(pickle.dumps(raised.value)).diagnostics[0]
    assert (first.code, first.values) == ("unsupported-op", ["y"])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"dims": {"batch": -1}}, "`batch`"),
        ({"dims": {"bacth": 1}}, "`batch`"),
        ({"threads": 1.5}, "whole number"),
        ({"pipeline": "smalest"}, "smallest"),
        ({"dims": {"batch": 64}, "budget": 16}, "budget"),
    ],
)
def test_a_bad_option_is_named(layer, options, words):
    with pytest.raises(tuck.Error, match=words):
        tuck.InferenceSession(layer, **options)


@pytest.mark.parametrize("contents", [b"", b"not a model"])
def test_bytes_that_are_no_model_are_refused(contents):
    with pytest.raises(tuck.Error):
        tuck.InferenceSession(contents)


def test_inputs_may_be_fixed_or_decide_a_shape(tmp_path):
    graph = "fold (float[6] x, int64[2] shape) => (float[a, b] y) { y = Reshape(x, shape) }"
    path = save(tmp_path / "fold.onnx", graph)
    x = floats(6)
    session = tuck.InferenceSession(path)
    for shape in ([2, 3], [3, 2], [2, 3]):
        assert_agree(session.run(None, {"x": x, "shape": shape}), [x.reshape(shape)])
    with pytest.raises(tuck.Error, match="`shape`"):
        session.run(None, {"x": x, "shape": [2.5, 3]})
    fixed = tuck.InferenceSession(path, fix={"shape": np.array([1, 6])})
    assert [port.name for port in fixed.get_inputs()] == ["x"]
    assert fixed.get_outputs()[0].shape == [1, 6]


def test_threads_share_a_session(layer):
    session = tuck.InferenceSession(layer, threads=2)
    peer = onnxruntime.InferenceSession(layer)
    feeds = [{"x": floats(1 + turn % 5, WIDTH)} for turn in range(200)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda feed: session.run(None, feed), feeds))
    for feed, result in zip(feeds, results, strict=True):
        assert_agree(result, peer.run(None, feed))


def test_a_run_releases_the_gil(tmp_path):
    graph = "square (float[256, 256] x) => (float[256, 256] y) { y = MatMul(x, x) }"
    session = tuck.InferenceSession(save(tmp_path / "square.onnx", graph), threads=1)
    feed = {"x": floats(256, 256)}
    session.run(None, feed)
    may_start = threading.Event()
    has_run = threading.Event()
    other = threading.Thread(target=lambda: (may_start.wait(), has_run.set()))
    other.start()

    # With so long an interval, the other thread runs only if this one gives the GIL up.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e3)
    try:
        may_start.set()
        assert any(session.run(None, feed) and has_run.is_set() for _ in range(1000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_the_plan_and_the_map_are_those_of_the_last_run(layer, tmp_path):
    session = tuck.InferenceSession(layer)
    with pytest.raises(tuck.Error, match="no plan yet"):
        session.plan()
    session.run(None, {"x": floats(5, WIDTH)})
    plan = session.plan()
    assert plan["arena_bytes"] == session.arena_bytes
    assert plan["inputs"][0]["shape"] == [5, WIDTH]

    memory_map = session.memory_map()
    assert "<script" not in memory_map._repr_html_()
    memory_map.save(tmp_path / "map.html")
    assert (tmp_path / "map.html").read_text().startswith("<!doctype html>")


def test_training_goes_on_through_batches_of_other_sizes(tmp_path):
    graph = "fit (float[batch, 3] x) => (float[batch, 2] y) { y = MatMul(x, w) }"
    w = floats(3, 2)
    path = save(tmp_path / "fit.onnx", graph, w=w)
    session = tuck.InferenceSession(path, pipeline="train", set={"learning_rate": 0.1})
    velocity = np.zeros_like(w)
    for batch in (4, 4, 1, 4, 1):
        x, targets = floats(batch, 3), floats(batch, 2)
        (loss,) = session.run(["loss"], {"x": x, "targets": targets})
        error = x @ w - targets
        np.testing.assert_allclose(loss, np.mean(error**2), rtol=1e-4)
        velocity = 0.9 * velocity + x.T @ error * 2 / error.size
        w = w - 0.1 * velocity

    trained = session.updated_weights()
    np.testing.assert_allclose(trained["w"], w, rtol=1e-4, atol=1e-6)
    loaded = tuck.InferenceSession(path, weights={"w": trained["w"]})
    assert_agree(loaded.run(None, {"x": x}), [x @ w])


def resident_bytes():
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE")


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_plans_for_other_shapes_share_the_weights(tmp_path):
    graph = """wide (float[batch, 2048] x) => (float[batch, 2048] y) {
        negated = Neg(derived)
        h = MatMul(x, mapped)
        y = MatMul(h, negated)
    }"""
    weights = {"mapped": floats(2048, 2048), "derived": floats(2048, 2048)}
    session = tuck.InferenceSession(save(tmp_path / "wide.onnx", graph, **weights), threads=1)
    session.run(None, {"x": floats(1, 2048)})
    before = resident_bytes()
    for batch in (2, 3, 4):
        session.run(None, {"x": floats(batch, 2048)})
    assert resident_bytes() - before < weights["mapped"].nbytes


def test_a_model_that_was_replaced_is_not_mixed_with_the_old_one(layer, tmp_path):
    session = tuck.InferenceSession(layer)
    feed = {"x": floats(1, WIDTH)}
    expected = session.run(None, feed)
    other = tmp_path / "other.onnx"
    other.write_bytes(layer.read_bytes())
    other.replace(layer)
    assert_agree(session.run(None, feed), expected)
    with pytest.raises(tuck.Error, match="layer.onnx"):
        session.run(None, {"x": floats(2, WIDTH)})


def test_the_package_holds_the_command(layer):
    command = [sys.executable, "-m", "tuck", "verify", layer]
    done = subprocess.run(
        [*command, "--dim", "batch=2"], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0 and "verified" in done.stdout, done.stderr
    assert subprocess.run(command, capture_output=True, check=False).returncode == 1
