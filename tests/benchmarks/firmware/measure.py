"""Compiles a model for a Cortex-M target, and runs its C on an emulated board."""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

RUN_ON_BOARD = Path(__file__).resolve().parent / "board/run.sh"
FLOAT_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Figures:
    """What a run takes. RAM is the arena and the deepest stack, and flash is the whole image."""

    instructions: int
    ram_bytes: int
    flash_bytes: int


@dataclass(frozen=True)
class Step:
    """One step of a run, with the instructions that tuck expected and those that it took."""

    op: str
    reads: list[int]
    writes: list[int]
    predicted: int
    measured: int


@dataclass(frozen=True)
class Build:
    """A model, and how it is compiled. `NAME.npz` beside it holds its `inputs` and `outputs`."""

    tuck: Path
    model: Path
    board: str
    pipeline: str

    def figures(self) -> Figures:
        """The figures of the first input. The outputs of all the inputs must be the known ones."""
        printed = dict(self._run_on_board(records=None))
        return Figures(
            instructions=int(printed["instructions"]),
            ram_bytes=int(printed["arena_bytes"]) + int(printed["stack_bytes"]),
            flash_bytes=int(printed["flash_bytes"]),
        )

    def plan(self) -> Any:
        return json.loads(self._compile("--emit", "json"))

    def profile(self) -> list[Step]:
        printed = self._run_on_board("--step-hook", records=1)
        counts = [int(value) for name, value in printed if name == "step"]
        return [
            Step(
                op="+".join(step["ops"]),
                reads=step["reads"][0]["shape"] if step["reads"] else [],
                writes=step["writes"]["shape"],
                predicted=step["cost"],
                measured=count,
            )
            for step, count in zip(self.plan()["steps"], counts, strict=True)
        ]

    def _compile(self, *options: str | Path) -> str:
        target = ("--target", f"cortex_{self.board}", "--pipeline", self.pipeline)
        return output_of(self.tuck, "compile", self.model, *target, *options)

    def _run_on_board(self, *options: str, records: int | None) -> list[tuple[str, str]]:
        """Each `name=value` that the board prints, for the first `records` inputs or for all."""
        known = np.load(self.model.with_suffix(".npz"))
        wanted = known["outputs"][:records].ravel()
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            known["inputs"][:records].tofile(folder / "in.bin")
            self._compile("--emit", "c", "--const-weights", "-o", folder / "c", *options)
            files = (folder / "in.bin", folder / "out.bin")
            printed = output_of("sh", RUN_ON_BOARD, folder / "c", self.board, *files)
            got = np.fromfile(folder / "out.bin", wanted.dtype)

        tolerance = FLOAT_TOLERANCE if wanted.dtype.kind == "f" else 0
        if got.size != wanted.size or not np.allclose(got, wanted, rtol=0, atol=tolerance):
            raise SystemExit(f"{self.model.name} gives other outputs on {self.board}")
        parts = (line.partition("=") for line in printed.split())
        return [(name, value) for name, _, value in parts]


def output_of(*command: str | Path) -> str:
    # The peer's figures are for the full C library, so tuck's are too.
    environment = {**os.environ, "LIBC": "nosys"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        words = " ".join(map(str, command))
        raise SystemExit(f"`{words}` failed:\n{result.stdout}{result.stderr}")
    return result.stdout
