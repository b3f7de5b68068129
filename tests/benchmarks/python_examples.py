"""Prints the time and the resident memory of the Python examples, on tuck and on ONNX Runtime.

Each runs on one thread, in a process of its own. A figure counts only if the two agree. It needs
the package `tuck`, what the examples import, and `espeak-ng` and `sox` to make speech.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "examples/python"))

SENTENCES = [
    "It rained.",
    "How do I get to the station?",
    "The quick brown fox jumps over the lazy dog.",
    "Take the second turning on the left, and then walk on until you reach the river.",
    "A small computer can write down what it hears, if the model fits in the memory that it has.",
]
RUNS = 5
# The largest difference in an element of an embedding, whose length is 1.
TOLERANCE = 1e-4


@cache
def onnxruntime_session(path: str) -> Any:
    runtime = import_module("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return runtime.InferenceSession(path, options)


class PeerSession:
    """ONNX Runtime behind tuck's options. Sessions of one file share its weights."""

    def __init__(
        self,
        path: str,
        *,
        dims: Mapping[str, Any] | None = None,
        fix: Mapping[str, Any] | None = None,
        outputs: Sequence[str] = (),
        state: Mapping[str, str] | None = None,
    ) -> None:
        self.session = onnxruntime_session(path)
        self.outputs = list(outputs) or [port.name for port in self.session.get_outputs()]
        # ONNX Runtime wants every input, even one that the branch which is taken doesn't read.
        self.first_feed = {port.name: placeholder(port) for port in self.session.get_inputs()}
        self.first_feed |= {name: np.array([value]) for name, value in (fix or {}).items()}
        self.ties = {}
        for pattern, successor in (state or {}).items():
            if pattern == successor:
                continue
            for name in self.first_feed:
                if found := re.fullmatch(re.escape(pattern).replace(r"\*", "(.*)"), name):
                    self.ties[name] = successor.replace("*", found[1])
        self.reset()

    def reset(self) -> None:
        self.feed = dict(self.first_feed)

    def set_state(self, values: Mapping[str, Any]) -> None:
        self.feed.update(values)

    def run(self, names: Sequence[str] | None, feed: Mapping[str, Any]) -> list[Any]:
        wanted = list(names or self.outputs)
        results = self.session.run([*wanted, *self.ties.values()], {**self.feed, **feed})
        self.feed.update(zip(self.ties, results[len(wanted) :], strict=True))
        return list(results[: len(wanted)])


def placeholder(port: Any) -> Any:
    """Zeros with no past, and one of everything else that is open."""
    shape = [it if isinstance(it, int) else int(not it.startswith("past")) for it in port.shape]
    return np.zeros(shape, np.float32 if port.type == "tensor(float)" else np.int64)


def embedding(session: Any, _wav: str) -> Callable[[], Any]:
    embedder = import_module("embed").Embedder(session)
    return lambda: [embedder.embed(sentence).tolist() for sentence in SENTENCES]


def transcription(session: Any, wav: str) -> Callable[[], Any]:
    example = import_module("transcribe")
    return partial(example.Whisper(session).transcribe, example.read_speech(wav))


EXAMPLES = {"embed": embedding, "transcribe": transcription}


def measure(example: str, engine: str, wav: str) -> dict[str, Any]:
    """The figures of this process. Times are the processor's, so other work disturbs them less."""
    session: Any = PeerSession
    if engine != "onnxruntime":
        session = partial(import_module("tuck").InferenceSession, threads=1, pipeline=engine)
    started = time.process_time()
    work = EXAMPLES[example](session, wav)
    result = work()
    first = time.process_time() - started
    times = []
    for _ in range(RUNS):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    status = Path("/proc/self/status").read_text()
    mebibytes = {key: int(size) / 1024 for key, size in re.findall(r"(Vm\w+):\s*(\d+)", status)}
    figures = {
        "First result, with loading (s)": first,
        "Later runs (ms)": statistics.median(times) * 1e3,
        "Peak resident (MiB)": mebibytes["VmHWM"],
        "Resident at the end (MiB)": mebibytes["VmRSS"],
    }
    return {"result": result, "figures": figures}


def measure_apart(example: str, engine: str, wav: str) -> Any:
    command = [sys.executable, __file__, example, "--measure", engine, wav]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def make_speech(folder: str) -> str:
    spoken = f"{folder}/spoken.wav"
    wav = f"{folder}/speech.wav"
    subprocess.run(["espeak-ng", "-s", "140", "-w", spoken, " ".join(SENTENCES)], check=True)
    subprocess.run(["sox", "-R", "-G", spoken, "-r", "16000", wav], check=True)
    return wav


def compare(example: str, pipeline: str, wav: str) -> None:
    ours = measure_apart(example, pipeline, wav)
    peer = measure_apart(example, "onnxruntime", wav)
    if isinstance(peer["result"], str):
        agree = ours["result"] == peer["result"]
    else:
        agree = np.allclose(ours["result"], peer["result"], rtol=0, atol=TOLERANCE)
    if not agree:
        sys.exit(f"`{example}` gives {ours['result']}, but ONNX Runtime {peer['result']}")
    for title, figure in ours["figures"].items():
        theirs = peer["figures"][title]
        print(f"| {example} | {title} | {figure:.1f} | {theirs:.1f} | {figure / theirs:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("example", nargs="?", choices=list(EXAMPLES))
    parser.add_argument("--pipeline", default="default")
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        print(json.dumps(measure(arguments.example, *arguments.measure)))
        return
    print("| Example | Figure | tuck | ONNX Runtime | Ratio |\n|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        wav = make_speech(folder)
        for example in [arguments.example] if arguments.example else EXAMPLES:
            compare(example, arguments.pipeline, wav)


if __name__ == "__main__":
    main()
