"""Prints a language model's tokens a second and resident memory, on tuck and on ONNX Runtime.

The model is a decoder with a cache as optimum exports it, such as `onnx/model.onnx` of
HuggingFaceTB/SmolLM2-135M-Instruct. Each engine reads a prompt, and then takes forced tokens one at
a time, in a process of its own. A figure counts only if its logits agree with ONNX Runtime's.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import time
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from python_examples import PeerSession

PROMPT = 16
TOKENS = 48
CONTEXT = 256
# The tokens are drawn from the first of the vocabulary, and as many logits are compared.
SAMPLED = 1024
# The largest error in those, as a part of their norm.
TOLERANCE = 1e-3
PEER = "onnxruntime"
OPTIONS: dict[str, Any] = {
    "dims": {"batch_size": 1, "sequence_length": (1, PROMPT), "past_sequence_length": (0, CONTEXT)},
    "state": {"past_key_values.*": "present.*"},
}


def measure(model: str, engine: str) -> dict[str, Any]:
    """The figures of this process, on one thread. Times are the processor's, reading included."""
    load: Any = PeerSession
    if engine != PEER:
        load = partial(import_module("tuck").InferenceSession, threads=1, pipeline=engine)
    started = time.process_time()
    session = load(model, **OPTIONS)
    loading = time.process_time() - started

    tokens = np.random.default_rng(0).integers(0, SAMPLED, (1, PROMPT + TOKENS))
    logits = []
    times = []
    start = 0
    for end in range(PROMPT, PROMPT + TOKENS + 1):
        feed = {
            "input_ids": tokens[:, start:end],
            "attention_mask": np.ones((1, end), np.int64),
            "position_ids": np.arange(start, end)[None],
        }
        started = time.process_time()
        (scores,) = session.run(["logits"], feed)
        times.append(time.process_time() - started)
        logits.append(scores[0, -1, :SAMPLED].tolist())
        start = end

    status = Path("/proc/self/status").read_text()
    mebibytes = {key: int(size) / 1024 for key, size in re.findall(r"(Vm\w+):\s*(\d+)", status)}
    figures = {
        "Loading (s)": loading,
        "Prompt (ms)": times[0] * 1e3,
        "Tokens a second": 1 / statistics.median(times[1:]),
        "Resident while decoding (MiB)": mebibytes["VmRSS"],
        "Peak resident (MiB)": mebibytes["VmHWM"],
    }
    return {"logits": logits, "figures": figures}


def measure_apart(model: str, engine: str) -> Any:
    command = [sys.executable, __file__, model, "--measure", engine]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_figures(title: str, figures: dict[str, float]) -> None:
    print_row(title, *(f"{figure:.1f}" for figure in figures.values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("--pipelines", nargs="+", default=["default", "offload"])
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        print(json.dumps(measure(arguments.model, arguments.measure)))
        return

    peer = measure_apart(arguments.model, PEER)
    expected = np.array(peer["logits"])
    print_row("Engine", *peer["figures"])
    print("|---|" + "--:|" * len(peer["figures"]))
    print_figures("ONNX Runtime", peer["figures"])
    for pipeline in arguments.pipelines:
        ours = measure_apart(arguments.model, pipeline)
        errors = np.linalg.norm(ours["logits"] - expected, axis=1)
        worst = (errors / np.linalg.norm(expected, axis=1)).max()
        if not worst <= TOLERANCE:
            sys.exit(f"under `{pipeline}`, the logits are off by {worst:.2g} of their norm")
        print_figures(f"tuck, `{pipeline}`", ours["figures"])


if __name__ == "__main__":
    main()
