"""Builds small `.tflite` files with TensorFlow Lite Micro's own schema, and records its results."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from numpy.typing import NDArray
from tflite_micro.python.tflite_micro import runtime
from tflite_micro.tensorflow.lite.micro.python import schema_py_generated as schema

FOLDER = Path(__file__).parent
LEFT_OUT = -1
RANDOM = np.random.default_rng(0)


@dataclass(frozen=True)
class Spec:
    """The type of a tensor. `dtype` is the schema's name for it."""

    shape: tuple[int, ...]
    dtype: str = "FLOAT32"
    scale: float | tuple[float, ...] | None = None
    zero_point: int = 0
    is_variable: bool = False


def f32(*shape: int) -> Spec:
    return Spec(shape)


def i32(*shape: int) -> Spec:
    return Spec(shape, "INT32")


def flags(*shape: int) -> Spec:
    return Spec(shape, "BOOL")


def int8(*shape: int) -> Spec:
    return Spec(shape, "INT8", 0.125, -3)


def int16(*shape: int) -> Spec:
    return Spec(shape, "INT16", 0.125)


def draw(spec: Spec) -> NDArray[Any]:
    """Random elements. The floats are never 0, and are short in decimal."""
    dtype = np.dtype(spec.dtype.lower())
    if dtype.kind == "f":
        return np.asarray((RANDOM.integers(-16, 16, spec.shape) + 0.5) / 8, dtype)
    if dtype.kind == "b":
        return np.asarray(RANDOM.integers(0, 2, spec.shape), dtype)
    reach = 2 ** (8 * dtype.itemsize - 1) if dtype.itemsize <= 2 else 6
    return np.asarray(RANDOM.integers(-reach, reach, spec.shape), dtype)


@dataclass(frozen=True)
class Stored:
    """A tensor of random elements that the file holds."""

    spec: Spec


# A `Spec` is an input of the model, a list or an array is stored, and a number is a tensor's index.
Operand = Spec | Stored | list[Any] | NDArray[Any] | np.generic | int


class Model:
    def __init__(self) -> None:
        self.file = schema.ModelT()
        self.file.version = 3
        self.file.buffers = [schema.BufferT()]
        self.file.operatorCodes = []
        self.file.subgraphs = []
        self.shared_inputs: dict[Spec, int] = {}
        self.input_specs: list[Spec] = []
        self.begin_subgraph()

    def begin_subgraph(self) -> int:
        """Makes a new subgraph the one that is added to, and gives its index."""
        self.graph = schema.SubGraphT()
        self.graph.tensors = []
        self.graph.inputs = []
        self.graph.outputs = []
        self.graph.operators = []
        self.file.subgraphs.append(self.graph)
        return len(self.file.subgraphs) - 1

    def end_subgraph(self, *outputs: int) -> None:
        self.graph.outputs = list(outputs)
        self.graph = self.file.subgraphs[0]

    def tensor(self, spec: Spec, name: str = "") -> int:
        tensor = schema.TensorT()
        tensor.name = name
        tensor.shape = list(spec.shape)
        tensor.type = getattr(schema.TensorType, spec.dtype)
        tensor.isVariable = spec.is_variable
        if spec.scale is not None:
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale = np.atleast_1d(spec.scale).tolist()
            tensor.quantization.zeroPoint = [spec.zero_point] * len(tensor.quantization.scale)
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def input(self, spec: Spec, name: str | None = None) -> int:
        index = self.tensor(spec, f"x{len(self.graph.inputs)}" if name is None else name)
        self.graph.inputs.append(index)
        if self.graph is self.file.subgraphs[0]:
            self.input_specs.append(spec)
        return index

    def stored(self, elements: NDArray[Any], spec: Spec | None = None) -> int:
        index = self.tensor(spec or Spec(elements.shape, elements.dtype.name.upper()))
        buffer = schema.BufferT()
        buffer.data = np.frombuffer(elements.tobytes(), np.uint8)
        self.graph.tensors[index].buffer = len(self.file.buffers)
        self.file.buffers.append(buffer)
        return index

    def operand(self, operand: Operand, others: Sequence[int]) -> int:
        if isinstance(operand, int):
            return operand
        if isinstance(operand, Stored):
            return self.stored(draw(operand.spec), operand.spec)
        if isinstance(operand, list):
            return self.stored(np.array(operand, np.int32))
        if not isinstance(operand, Spec):
            return self.stored(np.asarray(operand))
        if operand.is_variable:
            return self.tensor(operand)
        # Operators share the model's inputs, which keeps the recorded runs short.
        if operand not in self.shared_inputs or self.shared_inputs[operand] in others:
            self.shared_inputs[operand] = self.input(operand)
        return self.shared_inputs[operand]

    def op(
        self,
        name: str,
        operands: Sequence[Operand],
        results: Sequence[Spec],
        table: str | None = None,
        **options: object,
    ) -> list[int]:
        """Adds an operator. `table` is the kind of its options, without the word `Options`."""
        code = schema.OperatorCodeT()
        code.builtinCode = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        if code.builtinCode == schema.BuiltinOperator.CUSTOM:
            code.customCode = name
        operator = schema.OperatorT()
        operator.opcodeIndex = len(self.file.operatorCodes)
        operator.inputs = []
        for operand in operands:
            operator.inputs.append(self.operand(operand, operator.inputs))
        label = f"{name.lower()}_{len(self.graph.operators)}"
        operator.outputs = [
            self.tensor(spec, f"{label}_{at}" if at else label) for at, spec in enumerate(results)
        ]
        if table:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{table}Options")
            operator.builtinOptions = getattr(schema, f"{table}OptionsT")()
            for field, value in options.items():
                assert hasattr(operator.builtinOptions, field), field
                setattr(operator.builtinOptions, field, value)
        self.file.operatorCodes.append(code)
        self.graph.operators.append(operator)
        return list(operator.outputs)

    def case(
        self,
        name: str,
        operands: Sequence[Operand],
        results: Spec | Sequence[Spec],
        table: str | None = None,
        **options: object,
    ) -> None:
        """Adds an operator whose results are outputs of the model."""
        results = [results] if isinstance(results, Spec) else results
        self.graph.outputs += self.op(name, operands, results, table, **options)

    def packed(self) -> bytes:
        builder = flatbuffers.Builder(1024)
        builder.Finish(self.file.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def write(self, name: str) -> None:
        (FOLDER / f"{name}.tflite").write_bytes(self.packed())

    def record(self, name: str, runs: int = 1) -> None:
        """Writes the model, and what TensorFlow Lite Micro gives in some runs, one after another."""
        self.write(name)
        interpreter = runtime.Interpreter.from_bytes(self.packed(), arena_size=1 << 22)
        recorded = []
        for _ in range(runs):
            inputs = [draw(spec) for spec in self.input_specs]
            for position, elements in enumerate(inputs):
                interpreter.set_input(elements, position)
            interpreter.invoke()
            outputs = [interpreter.get_output(at) for at in range(len(self.graph.outputs))]
            recorded.append((inputs, [np.array(output) for output in outputs]))
        write_runs(name, recorded)


def write_runs(name: str, runs: Sequence[tuple[list[NDArray[Any]], list[NDArray[Any]]]]) -> None:
    """Writes the inputs and the outputs of each run of a model."""
    texts = [f'{{"inputs": {as_json(ins)},\n"outputs": {as_json(outs)}}}' for ins, outs in runs]
    (FOLDER / f"{name}.json").write_text("[" + ",\n".join(texts) + "]\n")


def as_json(tensors: Sequence[NDArray[Any]]) -> str:
    """A list of tensors, one to a line."""
    lines = []
    for tensor in tensors:
        is_float = tensor.dtype.kind == "f"
        elements = [float(f"{it:.7g}") if is_float else int(it) for it in tensor.ravel()]
        lines.append(
            json.dumps({"shape": tensor.shape, "elements": elements}, separators=(",", ":"))
        )
    return "[\n" + ",\n".join(lines) + "]"
