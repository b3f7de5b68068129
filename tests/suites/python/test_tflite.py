"""TensorFlow Lite models, from a path and from bytes."""

import json
from pathlib import Path

import numpy as np
import pytest
import tuck

MODELS = Path(__file__).parents[2] / "models" / "tflite"


@pytest.mark.parametrize("load", [Path, Path.read_bytes])
@pytest.mark.parametrize("model", ["classifier", "recurrent"])
def test_a_session_gives_the_recorded_results(model, load):
    session = tuck.InferenceSession(load(MODELS / f"{model}.tflite"))
    for run in json.loads((MODELS / f"{model}.json").read_text()):
        inputs = [np.float32(it["elements"]).reshape(it["shape"]) for it in run["inputs"]]
        names = [port.name for port in session.get_inputs()]
        outputs = session.run(None, dict(zip(names, inputs, strict=True)))
        for got, wanted in zip(outputs, run["outputs"], strict=True):
            np.testing.assert_allclose(got.ravel(), wanted["elements"], atol=2e-5)
