"""Prints how many of the operator tests in the `onnx` package `tuck run` passes, refuses and gets wrong.

It fails if any is wrong. A crash counts as wrong.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from enum import Enum
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx.backend.test.case.test_case import TestCase
from onnx.backend.test.loader import load_model_tests

ROOT = Path(__file__).resolve().parents[2]
ELEMENT_TYPES = re.compile(r"BOOL|FLOAT16|FLOAT|DOUBLE|U?INT(8|16|32|64)")
DRAWS_NUMBERS = re.compile("bernoulli|random|training_dropout")


class Result(Enum):
    PASSED = "passed"
    REFUSED = "refused"
    WRONG = "wrong"


def is_in_scope(test: TestCase) -> bool:
    """Whether the test is deterministic, and its inputs and outputs are tensors of tuck's element types."""
    assert test.model
    ports = [*test.model.graph.input, *test.model.graph.output]
    types = (onnx.TensorProto.DataType.Name(port.type.tensor_type.elem_type) for port in ports)
    return all(map(ELEMENT_TYPES.fullmatch, types)) and not DRAWS_NUMBERS.search(test.name)


def as_array(data: Any) -> NDArray[Any]:
    return (
        onnx.numpy_helper.to_array(data) if isinstance(data, onnx.TensorProto) else np.asarray(data)
    )


def agrees(actual: NDArray[Any] | None, expected: NDArray[Any]) -> bool:
    """Floats may be off by a share of the largest finite magnitude. All else is exact."""
    if actual is None or (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return False
    if expected.dtype.kind != "f":
        return np.array_equal(actual, expected)
    share = 4e-3 if expected.dtype == np.float16 else 1e-3
    largest = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
    return np.allclose(
        actual.astype(np.float64), expected.astype(np.float64), 0, share * largest, equal_nan=True
    )


def attempt(tuck: Path, test: TestCase) -> Result:
    assert test.model and test.data_sets
    graph, (inputs, outputs) = test.model.graph, test.data_sets[0]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        onnx.save(test.model, folder / "model.onnx")
        (folder / "in").mkdir()
        for port, data in zip(graph.input, inputs, strict=False):
            np.save(folder / "in" / f"{quote(port.name, safe='')}.npy", as_array(data))
        command = [str(tuck), "run", "model.onnx", "--inputs", "in", "--outputs", "out"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if done.returncode:
            return (
                Result.REFUSED
                if done.returncode == 1 and "please report it" not in done.stderr
                else Result.WRONG
            )
        written = {unquote(path.stem): np.load(path) for path in (folder / "out").iterdir()}
    pairs = zip(graph.output, outputs, strict=True)
    return (
        Result.PASSED
        if all(agrees(written.get(port.name), as_array(data)) for port, data in pairs)
        else Result.WRONG
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--tuck", type=Path, default=ROOT / "target/release/tuck", help="default: the release build"
    )
    tuck = parser.parse_args().tuck.resolve()
    if not tuck.is_file():
        parser.error(f"{tuck} is missing; run `cargo build --release`")
    # Loading a test computes its expected values, and some divide by zero on purpose.
    with warnings.catch_warnings(action="ignore"):
        tests = list(filter(is_in_scope, load_model_tests(kind="node")))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda test: attempt(tuck, test), tests))

    for test, result in zip(tests, results, strict=True):
        if result != Result.PASSED:
            print(f"{result.value:8}{test.name}")
    counts = Counter(results)
    print(
        f"onnx {onnx.__version__}, {len(tests)} tests:",
        ", ".join(f"{counts[kind]} {kind.value}" for kind in Result),
    )
    sys.exit(counts[Result.WRONG] > 0)


if __name__ == "__main__":
    main()
