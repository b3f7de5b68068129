"""The ways to give a dimension a range or a formula."""

import numpy as np
import pytest
import tuck
from test_session import save


@pytest.fixture
def pair(tmp_path):
    graph = "pair (float[n] a, float[m] b) => (float[n] y) { y = Add(a, b) }"
    return save(tmp_path / "pair.onnx", graph)


def add(session, length):
    values = np.arange(length, dtype=np.float32)
    (total,) = session.run(None, {"a": values, "b": values})
    np.testing.assert_array_equal(total, 2 * values)


def test_a_formula_ties_two_names(pair):
    with pytest.raises(tuck.Error, match="--dim n=m"):
        tuck.InferenceSession(pair, dims={"n": (1, 8), "m": (1, 8)})
    session = tuck.InferenceSession(pair, dims={"n": (1, 8), "m": "n"})
    for length in (8, 1, 5):
        add(session, length)


def test_the_advice_ties_the_two_names_that_clash(tmp_path):
    graph = "rows (float[n, m] a, float[k, m] b) => (float[n, m] y) { y = Add(a, b) }"
    with pytest.raises(tuck.Error, match="--dim n=k"):
        tuck.InferenceSession(
            save(tmp_path / "rows.onnx", graph), dims=dict.fromkeys("kmn", (1, 8))
        )


def test_a_pipeline_gives_the_sizes_that_the_caller_does_not(pair, tmp_path):
    pipeline = tmp_path / "short.yaml"
    pipeline.write_text("extends: default\ndim: { n: 1..8, m: n }\n")
    session = tuck.InferenceSession(pair, pipeline=pipeline)
    add(session, 3)
    with pytest.raises(tuck.Error, match="1..8"):
        add(session, 9)
    add(tuck.InferenceSession(pair, pipeline=pipeline, dims={"n": (1, 16)}), 9)

    pipeline.write_text("extends: default\ndim: { n: 8..1 }\n")
    with pytest.raises(tuck.Error, match="least size first"):
        tuck.InferenceSession(pair, pipeline=pipeline)


@pytest.mark.parametrize("size", [(8, 1), (-1, 8), (1, 2, 3), (1.5, 8), (1, 2**63 - 1), "1..8"])
def test_a_bad_size_names_its_dimension(pair, size):
    with pytest.raises(tuck.Error, match=r"\bn\b"):
        tuck.InferenceSession(pair, dims={"n": size, "m": 4})
