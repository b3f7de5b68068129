"""Bounded dimensions: one plan, run at many sizes, beside ONNX Runtime."""

import sys

import numpy as np
import onnxruntime
import pytest
import tuck
from test_session import assert_agree, floats, resident_bytes, save

WIDTH = 16
CONTEXT = 40
DECODER_OPTIONS = {
    "dims": {"new": (1, 4), "past": (0, CONTEXT), "total": "past + new"},
    "state": {"old": "keys"},
}


@pytest.fixture
def encoder(tmp_path):
    graph = f"""encoder (float[batch, n, {WIDTH}] x, float[batch, 1, n] bias)
        => (float[batch, n, {WIDTH}] y, float[batch, {WIDTH}] mean) {{
        q = MatMul(x, w)
        k = Transpose<perm = [0, 2, 1]>(x)
        scores = MatMul(q, k)
        biased = Add(scores, bias)
        p = Softmax(biased)
        y = MatMul(p, x)
        axes = Constant<value_ints = [1]>()
        mean = ReduceMean<keepdims = 0>(y, axes)
    }}"""
    return save(tmp_path / "encoder.onnx", graph, w=floats(WIDTH, WIDTH) / 16)


@pytest.fixture
def decoder(tmp_path):
    graph = f"""decoder (int64[new] ids, float[total] bias, float[2, past, {WIDTH}] old)
        => (float[2, new, {WIDTH}] y, float[2, total, {WIDTH}] keys) {{
        q = Gather<axis = 1>(table, ids)
        keys = Concat<axis = 1>(old, q)
        k = Transpose<perm = [0, 2, 1]>(keys)
        scores = MatMul(q, k)
        biased = Add(scores, bias)
        p = Softmax(biased)
        y = MatMul(p, keys)
    }}"""
    return save(tmp_path / "decoder.onnx", graph, table=floats(2, 10, WIDTH) / 2)


def sentences(batch, n):
    return {"x": floats(batch, n, WIDTH), "bias": floats(batch, 1, n)}


def tokens(past, new):
    return {"ids": np.arange(past, past + new) % 10, "bias": floats(past + new)}


@pytest.mark.parametrize("pipeline", ["default", "smallest", "offload"])
@pytest.mark.parametrize("threads", [1, 3])
def test_one_plan_serves_every_size(encoder, pipeline, threads):
    dims = {"batch": (1, 3), "n": (1, 200)}
    session = tuck.InferenceSession(encoder, dims=dims, pipeline=pipeline, threads=threads)
    peer = onnxruntime.InferenceSession(encoder)
    arena = session.arena_bytes
    assert session.get_inputs()[0].shape == ["batch", "n", WIDTH]
    for batch, n in [(3, 200), (1, 1), (2, 37), (3, 1), (1, 200), (2, 199), (2, 37)]:
        feed = sentences(batch, n)
        assert_agree(session.run(None, feed), peer.run(None, feed))
        assert session.sizes == {"batch": batch, "n": n}
    assert session.arena_bytes == arena


def test_a_dimension_without_a_range_takes_a_plan_for_each_size(encoder):
    session = tuck.InferenceSession(encoder, dims={"n": (1, 50)})
    peer = onnxruntime.InferenceSession(encoder)
    arenas = []
    for batch, n in [(1, 5), (1, 50), (4, 7), (1, 2)]:
        feed = sentences(batch, n)
        assert_agree(session.run(None, feed), peer.run(None, feed))
        arenas.append(session.arena_bytes)
    assert arenas[0] == arenas[1] == arenas[3] < arenas[2]
    with pytest.raises(tuck.Error, match="from 1 to 50"):
        session.run(None, sentences(1, 51))


@pytest.mark.parametrize("pipeline", ["default", "smallest", "offload"])
def test_a_cache_grows_until_it_is_full(decoder, pipeline):
    session = tuck.InferenceSession(decoder, pipeline=pipeline, **DECODER_OPTIONS)
    peer = onnxruntime.InferenceSession(decoder)
    for _ in range(2):
        cache = floats(2, 0, WIDTH)
        for new in [4, 1, 1, 2, *[4] * 8]:
            feed = tokens(session.sizes["past"], new)
            y, cache = peer.run(None, {**feed, "old": cache})
            assert_agree(session.run(None, feed), [y])
        with pytest.raises(tuck.Error, match="`old` is full"):
            session.run(None, tokens(CONTEXT, 1))
        assert_agree([session.get_state()["old"]], [cache])
        session.reset()
        assert session.get_state()["old"].shape == (2, 0, WIDTH)


def test_a_cache_may_be_set_to_any_length(decoder):
    session = tuck.InferenceSession(decoder, **DECODER_OPTIONS)
    cache = floats(2, 7, WIDTH)
    session.set_state({"old": cache})
    with pytest.raises(tuck.Error, match="state `old` is 41 long"):
        session.set_state({"old": floats(2, CONTEXT + 1, WIDTH)})
    feed = tokens(7, 3)
    expected = onnxruntime.InferenceSession(decoder).run(None, {**feed, "old": cache})
    assert_agree([*session.run(None, feed), session.get_state()["old"]], expected)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (tokens(3, 5), "input `ids` is 5 long, but `new` is from 1 to 4"),
        (tokens(3, 0), "input `ids` is 0 long"),
        ({"bias": floats(9)}, "input `bias` is 9 long.*the state `old` makes `past` 3"),
        ({"bias": None}, "`bias` was not given"),
        ({"bias": np.zeros(5)}, "`bias` is f32.*but was given f64"),
        ({"ids": np.zeros((1, 2), np.int64)}, "`ids` is i64"),
        ({"ids": np.array([0, 10])}, "10"),
    ],
)
def test_a_bad_run_names_its_value_and_leaves_the_cache(decoder, changes, words):
    session = tuck.InferenceSession(decoder, **DECODER_OPTIONS)
    session.run(None, tokens(0, 3))
    before = session.get_state()["old"]
    feed = {name: it for name, it in {**tokens(3, 2), **changes}.items() if it is not None}
    with pytest.raises(tuck.Error, match=words):
        session.run(None, feed)
    np.testing.assert_array_equal(session.get_state()["old"], before)
    session.run(None, tokens(3, 2))


def test_a_saved_plan_keeps_its_bounds_and_its_state(decoder, tmp_path):
    first = tuck.InferenceSession(decoder, pipeline="smallest", **DECODER_OPTIONS)
    first.save_plan(tmp_path / "plan.tuck")
    second = tuck.InferenceSession(decoder, plan=tmp_path / "plan.tuck")
    for feed in [tokens(0, 4), tokens(4, 1), tokens(5, 2)]:
        assert_agree(second.run(None, feed), first.run(None, feed))
    with pytest.raises(tuck.Error, match=r"the plan .* is for"):
        tuck.InferenceSession(decoder, plan=tmp_path / "plan.tuck", dims={"past": (0, 9)})


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_memory_stays_flat_over_many_sizes(encoder):
    session = tuck.InferenceSession(encoder, dims={"batch": (1, 40), "n": (1, 60)}, threads=1)
    session.run(None, sentences(40, 60))
    before = resident_bytes()
    for batch in range(1, 41):
        for n in range(1, 61):
            session.run(None, sentences(batch, n))
    assert resident_bytes() - before < 4 * 2**20


@pytest.mark.parametrize("pipeline", ["smallest", "offload"])
@pytest.mark.parametrize(
    "steps",
    [
        'h = Conv<auto_pad = "SAME_UPPER", strides = [2, 2]>(x, w)',
        "tail = Slice(x, start, end, axis)  h = Conv<pads = [1, 1, 1, 1]>(tail, w)",
    ],
    ids=["a length rounded up to a stride", "a slice from the end"],
)
def test_a_split_model_is_right_at_every_size(tmp_path, pipeline, steps):
    graph = f"""image (float[1, 4, n, m] x) => (float[1, 2, rows, columns] y) {{
        start = Constant<value_ints = [-4]>()
        end = Constant<value_ints = [999]>()
        axis = Constant<value_ints = [2]>()
        {steps}
        mean = GlobalAveragePool(h)
        centred = Sub(h, mean)
        y = Conv(centred, v)
    }}"""
    model = save(tmp_path / "image.onnx", graph, w=floats(8, 4, 3, 3) / 8, v=floats(2, 8, 1, 1))
    ours = tuck.InferenceSession(model, pipeline=pipeline, dims={"n": (3, 20), "m": (3, 17)})
    theirs = onnxruntime.InferenceSession(model)
    for n in range(3, 21):
        feed = {"x": floats(1, 4, n, max(3, 20 - n))}
        assert_agree(ours.run(None, feed), theirs.run(None, feed))
