"""State that lasts from run to run."""

import numpy as np
import onnx
import pytest
import tuck
from test_session import save

GRAPH = """
<ir_version: 10, opset_import: ["": 18]>
totals (float[batch, length] x, float[batch, 1] total) => (float[batch, 1] y, float[batch, 1] next) {
    axes = Constant<value_ints = [1]>()
    sum = ReduceSum(x, axes)
    next = Add(total, sum)
    y = Neg(next)
}
"""


@pytest.fixture
def session(tmp_path):
    onnx.save(onnx.parser.parse_model(GRAPH), tmp_path / "totals.onnx")
    return tuck.InferenceSession(tmp_path / "totals.onnx", state={"total": "next"})


def add_ones(session, batch, length):
    (y,) = session.run(None, {"x": np.ones((batch, length), np.float32)})
    return -y[0, 0]


def test_state_is_no_input_and_no_output(session):
    assert [port.name for port in session.get_inputs()] == ["x"]
    assert [port.name for port in session.get_outputs()] == ["y"]


def test_state_carries_over_to_a_new_plan_and_back_to_a_cached_one(session):
    assert [add_ones(session, 1, length) for length in (2, 3, 2, 3)] == [2, 5, 7, 10]
    session.reset()
    assert add_ones(session, 1, 2) == 2


def test_state_can_be_set_before_there_is_a_plan_and_read_after(session):
    session.set_state({"total": np.full((1, 1), 40, np.float32)})
    assert add_ones(session, 1, 2) == 42
    np.testing.assert_array_equal(session.get_state()["total"], [[42]])
    with pytest.raises(tuck.Error, match="no state called `totals`"):
        session.set_state({"totals": np.zeros((1, 1), np.float32)})


def test_a_list_takes_the_type_of_the_state(session):
    add_ones(session, 1, 2)
    session.set_state({"total": [[40]]})
    assert add_ones(session, 1, 2) == 42


def test_inputs_that_the_state_does_not_suit_are_refused_until_a_reset(session):
    add_ones(session, 1, 2)
    with pytest.raises(tuck.Error, match="the state `total` is f32"):
        add_ones(session, 3, 2)
    assert add_ones(session, 1, 2) == 4
    session.reset()
    assert add_ones(session, 3, 2) == 2


@pytest.mark.parametrize("outputs", [[], ["y"]])
def test_an_input_that_is_tied_to_itself_keeps_what_it_is_set_to(tmp_path, outputs):
    graph = "scale (float[2] x, float[2] gain) => (float[2] y) { y = Mul(x, gain) }"
    model = save(tmp_path / "scale.onnx", graph)
    session = tuck.InferenceSession(model, state={"gain": "gain"}, outputs=outputs)
    session.set_state({"gain": np.array([2, 3], np.float32)})
    for x in (1, 5):
        (y,) = session.run(None, {"x": np.full(2, x, np.float32)})
        assert y.tolist() == [2 * x, 3 * x]


def test_a_run_that_would_leave_the_state_too_short_is_refused(tmp_path):
    model = tmp_path / "latest.tuck"
    model.write_text(
        "dim n: 1..8\n"
        "dim past: 4..8\n"
        "graph main(x: f32[n], latest: state f32[past]) {\n"
        "  y = reduce_sum(latest, axes=[0])\n"
        "  next = relu(x)\n"
        "  return y, next into latest\n"
        "}\n"
    )
    session = tuck.InferenceSession(model)
    session.run(None, {"x": np.ones(5, np.float32)})
    with pytest.raises(tuck.Error, match="would shorten axis 0 of the state `latest`"):
        session.run(None, {"x": np.ones(2, np.float32)})
    (y,) = session.run(None, {"x": np.ones(4, np.float32)})
    assert y.tolist() == [5]
