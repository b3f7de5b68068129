"""Prints the times of docs/reference/benchmarks.md, for tuck, its C and ONNX Runtime.

Weights and inputs are seeded. A time counts only if the outputs agree with ONNX Runtime's.
"""

import argparse
import ctypes
import json
import math
import mmap
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from urllib.parse import unquote

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnxruntime import quantization

ROOT = Path(__file__).resolve().parents[2]
MODELS = ROOT / "tests/models"
RUNS = 5
COMPILES = 3
# The largest error in an output, over its largest value.
TOLERANCE = 2e-3
# The same in int8, over the output's norm. Two right runtimes round a deep network differently.
INT8_TOLERANCE = 0.1

Tensors = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Ratio:
    """A column of the table: one of a model's times over another."""

    title: str
    of: Callable[["Model"], float]


RATIOS = {
    "run": Ratio("Running, against ONNX Runtime", lambda model: model.default_ms / model.peer_ms),
    "compile": Ratio(
        "Compiling, against its start", lambda model: model.compile_ms() / model.peer_start_ms()
    ),
    "smallest": Ratio(
        "`smallest`, against `default`",
        lambda model: model.run_ms("smallest", 1) / model.default_ms,
    ),
    "threads": Ratio(
        "Speed-up on two threads", lambda model: model.default_ms / model.run_ms("default", 2)
    ),
    "c": Ratio("C, against the executor", lambda model: model.c_ms() / model.default_ms),
    "int8": Ratio("int8, against ONNX Runtime's", lambda model: model.int8_ratio()),
    "offload": Ratio(
        "`offload` in 16 MiB, against `default`",
        lambda model: model.run_ms("offload", 1, "--budget=16MiB") / model.default_ms,
    ),
}
# Some models don't fit in `offload`'s budget, and some are not shipped in int8.
USUAL_RATIOS = [name for name in RATIOS if name not in {"offload", "int8"}]


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1e3


def call(*command: str | Path) -> str:
    """The standard output of a command, which must succeed."""
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"`{' '.join(map(str, command))}` failed:\n{done.stderr}")
    return done.stdout


def draw_weight(
    shape: list[int], reader: tuple[str, int], rng: np.random.Generator
) -> NDArray[np.float32]:
    """Values that keep activations near 1, since infinities and subnormals would distort the times.

    `reader` is the type of an op that reads the weight, and the operand's position.
    """
    op, position = reader
    is_scale = op == "Mul" or reader in {
        ("BatchNormalization", 1),
        ("BatchNormalization", 4),
        ("LayerNormalization", 1),
    }
    if is_scale:
        return rng.uniform(0.8, 1.2, shape).astype(np.float32)
    is_matrix = position == 1 and op in {"Conv", "ConvTranspose", "Gemm", "MatMul"}
    terms = math.prod(shape[1:]) if op == "Conv" else math.prod(shape) // min(shape[:2])
    return rng.standard_normal(shape, np.float32) * np.float32(terms**-0.5 if is_matrix else 0.1)


def write_weights(graph: onnx.GraphProto, folder: Path, rng: np.random.Generator) -> None:
    """Writes the files that the initializers point into."""
    readers = {
        name: (node.op_type, position)
        for node in graph.node
        for position, name in enumerate(node.input)
    }
    for tensor in graph.initializer:
        if place := {entry.key: entry.value for entry in tensor.external_data}:
            path = folder / place["location"]
            path.touch()
            with path.open("r+b") as file:
                file.seek(int(place.get("offset", 0)))
                file.write(
                    draw_weight(list(tensor.dims), readers.get(tensor.name, ("", 0)), rng).tobytes()
                )


def draw_inputs(graph: onnx.GraphProto, entry: dict[str, Any], rng: np.random.Generator) -> Tensors:
    inputs: Tensors = {}
    for value in graph.input:
        tensor = value.type.tensor_type
        shape = [entry["dims"].get(axis.dim_param, axis.dim_value) for axis in tensor.shape.dim]
        limits = entry["int_ranges"].get(value.name)
        drawn = (
            rng.integers(limits[0], limits[1], shape, endpoint=True)
            if limits
            else rng.standard_normal(shape)
        )
        inputs[value.name] = drawn.astype(onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    return inputs


def peer_session(path: Path) -> onnxruntime.InferenceSession:
    """A session on one thread, with all optimisations."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


class Model:
    """A model of the manifest, with its weights and inputs in a folder of its own."""

    def __init__(self, entry: dict[str, Any], tuck: Path, folder: Path) -> None:
        self.name: str = entry["name"]
        self.tuck, self.folder = tuck, folder
        self.path = Path(shutil.copy(MODELS / f"{self.name}.onnx", folder))
        self.dims = [f"--dim={name}={size}" for name, size in entry["dims"].items()]
        graph, rng = onnx.load(self.path, load_external_data=False).graph, np.random.default_rng(0)
        write_weights(graph, folder, rng)
        self.inputs = draw_inputs(graph, entry, rng)
        (folder / "in").mkdir()
        for name, values in self.inputs.items():
            np.save(folder / "in" / f"{name}.npy", values)

        session = peer_session(self.path)
        names = [output.name for output in session.get_outputs()]
        self.expected: Tensors = dict(zip(names, session.run(None, self.inputs), strict=True))
        self.peer_ms: float = self.peer_run_ms(session)

    def peer_run_ms(self, session: onnxruntime.InferenceSession) -> float:
        times = [milliseconds(lambda: session.run(None, self.inputs)) for _ in range(RUNS)]
        return statistics.median(times)

    def peer_start_ms(self) -> float:
        return min(milliseconds(lambda: peer_session(self.path)) for _ in range(COMPILES))

    def check(self, outputs: Tensors, source: str) -> None:
        for name, expected in self.expected.items():
            error = (
                np.abs(outputs[name].reshape(expected.shape) - expected).max()
                / np.abs(expected).max()
            )
            if not error <= TOLERANCE:
                sys.exit(
                    f"{self.name}: `{name}` from {source} is off by {error:.1e} of its largest value"
                )

    def compile(self, *options: str | Path) -> str:
        return call(self.tuck, "compile", self.path, *self.dims, *options)

    def compile_ms(self) -> float:
        return min(milliseconds(lambda: self.compile("--emit=json")) for _ in range(COMPILES))

    def run(self, path: Path, *options: str) -> tuple[float, Tensors]:
        """The median time of a run, and its outputs."""
        inputs, outputs = self.folder / "in", self.folder / "out"
        folders: list[str | Path] = ["--inputs", inputs, "--outputs", outputs]
        report = call(self.tuck, "run", path, *folders, f"--repeat={RUNS}", "--json", *options)
        tensors = {unquote(file.stem): np.load(file) for file in outputs.iterdir()}
        return float(json.loads(report)["median_ms"]), tensors

    def run_ms(self, pipeline: str, threads: int, *more: str) -> float:
        ms, outputs = self.run(self.path, f"--pipeline={pipeline}", f"--threads={threads}", *more)
        self.check(outputs, f"`{pipeline}`")
        return ms

    def int8_ratio(self) -> float:
        """tuck's time over ONNX Runtime's, with u8 activations and i8 weights in QDQ pairs."""
        path, batches = self.folder / "int8.onnx", iter([self.inputs])
        quantization.quantize_static(
            onnx.load(self.path),
            path,
            SimpleNamespace(get_next=lambda: next(batches, None)),
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
        )
        session = peer_session(path)
        ms, outputs = self.run(path, "--threads=1")
        for name, expected in zip(self.expected, session.run(None, self.inputs), strict=True):
            error = np.linalg.norm(outputs[name] - expected) / np.linalg.norm(expected)
            if not error <= INT8_TOLERANCE:
                sys.exit(f"{self.name}: `{name}` in int8 is off by {error:.1e} of its norm")
        return ms / self.peer_run_ms(session)

    @cached_property
    def default_ms(self) -> float:
        return self.run_ms("default", 1)

    def c_ms(self) -> float:
        """The time of `model_run`, built for this processor and called in this process."""
        plan, folder = json.loads(self.compile("--emit=json")), self.folder / "c"
        self.compile("--emit=c", "-o", folder)
        flags = ["-O2", "-march=native", "-shared", "-fPIC"]
        call("cc", *flags, folder / "model.c", "-o", folder / "model.so", "-lm")
        model_run = ctypes.CDLL(str(folder / "model.so")).model_run
        model_run.argtypes = [ctypes.c_void_p, ctypes.c_void_p]
        # Mapped memory is aligned to a page.
        arena = np.frombuffer(mmap.mmap(-1, plan["arena_bytes"]), np.uint8)
        weights = np.memmap(folder / "model.weights", np.uint8, "r")

        def ports(kind: str) -> Iterator[tuple[str, NDArray[np.uint8]]]:
            return ((port["name"], arena[port["offset"] :][: port["bytes"]]) for port in plan[kind])

        def run() -> None:
            if status := model_run(arena.ctypes.data, weights.ctypes.data):
                sys.exit(f"{self.name}: `model_run` returned {status}")

        times = []
        for _ in range(RUNS):
            for name, place in ports("inputs"):
                place[:] = self.inputs[name].reshape(-1).view(np.uint8)
            times.append(milliseconds(run))
        self.check(
            {name: place.view(self.expected[name].dtype) for name, place in ports("outputs")},
            "the C",
        )
        return statistics.median(times)


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    entries = {
        entry["name"]: entry
        for entry in json.loads((MODELS / "manifest.json").read_text())["models"]
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--models", nargs="+", choices=entries, default=entries, metavar="NAME", help="default: all"
    )
    parser.add_argument(
        "--ratios", nargs="+", choices=RATIOS, default=USUAL_RATIOS, help="default: the first five"
    )
    parser.add_argument(
        "--tuck", type=Path, default=ROOT / "target/release/tuck", help="default: the release build"
    )
    arguments = parser.parse_args()
    if not arguments.tuck.is_file():
        parser.error(f"{arguments.tuck} is missing; run `cargo build --release`")
    ratios = [RATIOS[name] for name in arguments.ratios]

    print_row(
        "Model",
        f"ONNX Runtime {onnxruntime.__version__}, ms",
        "tuck, ms",
        *(ratio.title for ratio in ratios),
    )
    print("|---|" + "--:|" * (2 + len(ratios)))
    rows = []
    for name in arguments.models:
        with tempfile.TemporaryDirectory() as folder:
            model = Model(entries[name], arguments.tuck.resolve(), Path(folder))
            times = [f"{ms:.1f}" for ms in (model.peer_ms, model.default_ms)]
            rows.append([ratio.of(model) for ratio in ratios])
        print_row(name, *times, *(f"{value:.2f}x" for value in rows[-1]))
    columns = list(zip(*rows, strict=True))
    print_row(
        "**Geometric mean**",
        "",
        "",
        *(f"**{statistics.geometric_mean(column):.2f}x**" for column in columns),
    )
    print_row("Range", "", "", *(f"{min(column):.2f}x to {max(column):.2f}x" for column in columns))


if __name__ == "__main__":
    main()
