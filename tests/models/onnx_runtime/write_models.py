"""Writes the models of this folder, each with its inputs and what ONNX Runtime gives for them.

With `--sweep TUCK` it writes nothing, and compares that binary with ONNX Runtime on fresh nodes.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from building import Array, Builder, Tensors, run
from networks import NETWORKS
from nodes import FAMILIES, Family

HERE = Path(__file__).resolve().parent


def entry(values: Array) -> dict[str, Any]:
    # NumPy prints the fewest digits that give the same element back.
    elements = [json.loads(str(element)) for element in values.ravel()]
    return {"descr": values.dtype.str, "shape": values.shape, "elements": elements}


def write(name: str, model: onnx.ModelProto, inputs: Tensors, tolerance: float) -> None:
    values = {
        "tolerance": tolerance,
        "inputs": {name: entry(x) for name, x in inputs.items()},
        "outputs": {name: entry(y) for name, y in run(model, inputs).items()},
    }
    onnx.save(model, HERE / f"{name}.onnx")
    (HERE / f"{name}.json").write_text(json.dumps(values, separators=(",", ":")) + "\n")


def draw(family: Family, seed: int, count: int) -> Builder:
    builder = Builder(seed)
    for turn in range(count):
        family.add_node(builder, turn)
    return builder


def write_all() -> None:
    for family in FAMILIES:
        builder = draw(family, 0, family.count)
        model = builder.model()
        write(f"nodes_{family.add_node.__name__}", model, builder.inputs, family.tolerance)
    for network in NETWORKS:
        builder = Builder(0)
        network.build(builder)
        model = builder.model()
        for tool in network.tools:
            model = tool(model)
        written = {node.op_type for node in model.graph.node}
        if missing := set(network.operators.split()) - written:
            sys.exit(f"{network.name} has no {sorted(missing)}, but only {sorted(written)}")
        # The transformer optimizer narrows the inputs to i32.
        for port in model.graph.input:
            dtype = onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
            builder.inputs[port.name] = builder.inputs[port.name].astype(dtype)
        write(network.name, model, builder.inputs, network.tolerance)


def disagreements(tuck: Path, builder: Builder, tolerance: float) -> list[str]:
    """The outputs on which tuck differs from ONNX Runtime."""
    model = builder.model()
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, f"{folder}/model.onnx")
        Path(folder, "in").mkdir()
        for name, values in builder.inputs.items():
            np.save(f"{folder}/in/{name}.npy", values)
        arguments = ["run", "model.onnx", "--inputs", "in", "--outputs", "out"]
        if subprocess.run(
            [tuck.resolve(), *arguments], cwd=folder, stdout=subprocess.DEVNULL, check=False
        ).returncode:
            return ["the whole model"]
        wrong = []
        for name, expected in run(model, builder.inputs).items():
            actual = np.load(f"{folder}/out/{name}.npy")
            is_alike = actual.dtype == expected.dtype and actual.shape == expected.shape
            bound = tolerance * np.maximum(1, abs(expected))
            if not is_alike or not np.all(abs(actual - expected) <= bound):
                wrong.append(name)
        return wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sweep", type=Path, metavar="TUCK")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=60, help="the nodes of each family")
    options = parser.parse_args()
    if options.sweep is None:
        write_all()
        return
    has_failed = False
    for family in FAMILIES:
        builder = draw(family, options.seed, options.count)
        wrong = disagreements(options.sweep, builder, family.tolerance)
        print(f"{family.add_node.__name__}: {', '.join(wrong) or 'agrees'}")
        has_failed |= bool(wrong)
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
