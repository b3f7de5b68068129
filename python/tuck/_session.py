"""A model that stays loaded."""

from __future__ import annotations

import json
import os
import shutil
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _native
from ._arrays import from_array, to_array
from ._errors import Error
from ._map import MemoryMap
from ._onnxruntime import get_available_providers
from ._ports import NodeArg, describe
from ._settings import (
    DimSize,
    Settings,
    as_yaml,
    count,
    dim_size,
    fixed_value,
    thread_count,
    tied_names,
)

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


def _remove_folder(folder: str, owner: int) -> None:
    # A forked process ends with a copy of the session, whose files its parent still needs.
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)


class InferenceSession:
    """A model with its weights and its arena. It stands in for ONNX Runtime's class of this name.

    Any thread may call it. Runs take turns, and don't hold the GIL.
    """

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes | bytearray,
        sess_options: object = None,
        providers: object = None,
        provider_options: object = None,
        *,
        pipeline: str | os.PathLike[str] = "default",
        plan: str | os.PathLike[str] | None = None,
        target: str | os.PathLike[str] | None = None,
        threads: int | None = None,
        budget: int | None = None,
        dims: Mapping[str, DimSize] | None = None,
        fix: Mapping[str, ArrayLike] | None = None,
        outputs: Sequence[str] = (),
        state: Mapping[str, str] | None = None,
        set: Mapping[str, object] | None = None,
        weights: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        """Compiles and loads a model. The providers are ignored.

        Args:
            path_or_bytes: An `.onnx`, `.tflite` or `.tuck` file, or the bytes of either of the first two.
            sess_options: Its `intra_op_num_threads` is the default for `threads`.
            pipeline: A built-in pipeline's name, or a YAML file.
            plan: A file that `save_plan` wrote for this model, to take in place of planning.
            target: A built-in target's name, or a YAML file.
            threads: How many threads share each step. The default is one for each core.
            budget: The most bytes that the arena may take.
            dims: The size of each named dimension, or its least and greatest sizes, which one plan
                then serves. Others take theirs from each run's inputs.
            fix: Inputs that become constants.
            outputs: The values to return, in place of the model's own outputs.
            state: Inputs that last from run to run, each with the output that is its next value.
                A `*` in both names ties many.
            set: Parameters of the pipeline, and options such as `pack.align`.
            weights: Values that replace the model's weights, as `updated_weights` gives them.
        """
        settings = Settings(
            model=self._path_of(path_or_bytes),
            threads=thread_count(threads, sess_options),
            pipeline=os.fspath(pipeline),
            plan=None if plan is None else os.path.abspath(plan),
            target=None if target is None else os.fspath(target),
            budget=None if budget is None else count("`budget`", budget),
            dims={name: dim_size(name, it) for name, it in (dims or {}).items()},
            fix={name: fixed_value(name, value) for name, value in (fix or {}).items()},
            outputs=[outputs] if isinstance(outputs, str) else list(outputs),
            state=tied_names(state or {}),
            set={name: as_yaml(value) for name, value in (set or {}).items()},
            weights={name: from_array(name, value) for name, value in (weights or {}).items()},
        )
        self._runner = _native.Runner(settings)
        self._input_dtypes = {port["name"]: port["dtype"] for port in self._runner.inputs()}

    def _path_of(self, model: str | os.PathLike[str] | bytes | bytearray) -> str:
        if not isinstance(model, (bytes, bytearray)):
            # Later plans read the file again, and the process may have changed its folder by then.
            return os.path.abspath(model)
        # Weights are mapped from a file, so that they take no memory of the process's own.
        folder = tempfile.mkdtemp(prefix="tuck-")
        weakref.finalize(self, _remove_folder, folder, os.getpid())
        is_tflite = model[4:8] == b"TFL3"
        path = Path(folder, "model.tflite" if is_tflite else "model.onnx")
        path.write_bytes(model)
        return str(path)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, ArrayLike],
        run_options: object = None,
    ) -> list[NDArray[Any]]:
        """Runs the model, and gives the outputs of these names, or with `None` all of them.

        Under a training pipeline, a run is one training step.
        """
        if isinstance(output_names, str):
            raise Error(f"`output_names` must be a list, as in `[{output_names!r}]`")
        if not isinstance(input_feed, Mapping) or not all(isinstance(it, str) for it in input_feed):
            raise Error("`input_feed` must map names to arrays, as in `{'x': array}`")
        inputs = {
            name: from_array(name, value, self._input_dtypes.get(name))
            for name, value in input_feed.items()
        }
        names = list(output_names) if output_names else None
        return [to_array(tensor) for tensor in self._runner.run(names, inputs)]

    def get_inputs(self) -> list[NodeArg]:
        """The inputs that each run must be given."""
        return [describe(port) for port in self._runner.inputs() if not port["is_optional"]]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have initializers, and so may be left out."""
        return [describe(port) for port in self._runner.inputs() if port["is_optional"]]

    def get_outputs(self) -> list[NodeArg]:
        return [describe(port) for port in self._runner.outputs()]

    def get_providers(self) -> list[str]:
        return get_available_providers()

    def reset(self) -> None:
        """Starts the state afresh: as zeros, or empty along an axis that grows."""
        self._runner.reset()

    def get_state(self) -> dict[str, NDArray[Any]]:
        """A copy of each state, under the name of its input."""
        return {name: to_array(it) for name, it in self._runner.state().items()}

    def set_state(self, values: Mapping[str, ArrayLike]) -> None:
        """Gives these states new values, and leaves the others alone. On an error, none changes."""
        dtypes = {port["name"]: port["dtype"] for port in self._runner.states()}
        self._runner.set_state(
            {name: from_array(name, it, dtypes.get(name)) for name, it in values.items()}
        )

    def updated_weights(self) -> dict[str, NDArray[Any]]:
        """A copy of each weight that training has changed, and of the optimiser's state."""
        return {name: to_array(it) for name, it in self._runner.updated_weights().items()}

    @property
    def sizes(self) -> dict[str, int]:
        """The size of each bounded dimension: a cache's length now, or else as in the last run."""
        return self._runner.sizes()

    @property
    def arena_bytes(self) -> int:
        """The size of the arena, in the plan that the last run used."""
        return self._runner.arena_bytes()

    def plan(self) -> dict[str, Any]:
        """That plan, as `--emit json` gives it. This compiles the model again."""
        plan: dict[str, Any] = json.loads(self._runner.json())
        return plan

    def memory_map(self) -> MemoryMap:
        """That plan's memory map. This compiles the model again."""
        return MemoryMap(self._runner.html())

    def save_plan(self, path: str | os.PathLike[str]) -> None:
        """Writes that plan to a `.tuck` file, which a later session takes as its `plan`."""
        if Path(path).suffix.lower() != ".tuck":
            raise Error(f"the name of a saved plan must end in `.tuck`, unlike `{os.fspath(path)}`")
        Path(path).write_bytes(self._runner.saved().encode())

    def __repr__(self) -> str:
        plan = (
            f"an arena of {self.arena_bytes:,} bytes" if self._runner.has_plan() else "no plan yet"
        )
        return f"<tuck.InferenceSession with {plan}>"
