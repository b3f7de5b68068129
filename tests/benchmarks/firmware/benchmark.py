"""Prints the firmware figures of docs/reference/benchmarks.md, from a folder of .tflite models.

The folder has NAME.tflite and NAME.npz for each model, and a manifest.json like this one:

    [{"name": "kws", "peer": {"m4": {"instructions": 1, "ram_bytes": 1, "flash_bytes": 1}}}]

NAME.npz holds the arrays `inputs` and `outputs`, with one record for each run. It stops if the
board gives other outputs.
"""

import argparse
import json
from dataclasses import astuple, replace
from itertools import product
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from measure import Build, Figures, Step

ROOT = Path(__file__).resolve().parents[3]
BOARDS = ["m0", "m3", "m4", "m7", "m55"]
PEER_BOARDS = ["m3", "m4", "m55"]
PIPELINES = ["default", "smallest"]


class Ratios(NamedTuple):
    """A model's figures, over the peer's."""

    instructions: float
    ram: float
    flash: float


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_header(*titles: str, labels: int = 1) -> None:
    """The first `labels` columns hold text, and the others numbers."""
    print_row(*titles)
    print("|" + "---|" * labels + "--:|" * (len(titles) - labels))


def print_figures(builds: list[Build], peers: dict[str, Figures]) -> list[Ratios]:
    """Prints a row for each model, and gives the ratios of those that the peer has figures for."""
    titles = ("Instructions", "RAM", "Flash")
    print_header("Model", *(cell for title in titles for cell in (title, "Over the peer")))
    rows = []
    for build in builds:
        ours = astuple(build.figures())
        peer = peers.get(build.model.stem)
        ratios = ["", "", ""]
        if peer is not None:
            rows.append(
                Ratios(*(our / their for our, their in zip(ours, astuple(peer), strict=True)))
            )
            ratios = [f"{ratio:.2f}x" for ratio in rows[-1]]
        pairs = zip((f"{figure:,}" for figure in ours), ratios, strict=True)
        print_row(build.model.stem, *(cell for pair in pairs for cell in pair))
    return rows


def print_means(ratios: dict[tuple[str, str], list[Ratios]]) -> None:
    """A row for each board and pipeline."""
    print("\nGeometric means, over the peer:\n")
    print_header(
        "Target", "Pipeline", "Instructions", "RAM", "Flash", "Instructions at worst", labels=2
    )
    for (board, pipeline), rows in ratios.items():
        means = [geometric_mean(column) for column in zip(*rows, strict=True)]
        worst = max(row.instructions for row in rows)
        print_row(
            f"`cortex_{board}`", f"`{pipeline}`", *(f"{ratio:.2f}x" for ratio in (*means, worst))
        )


def print_profile(build: Build) -> None:
    """One row for all the steps that have the same op and shapes, as the pieces of a layer do."""
    steps = build.profile()
    total = sum(step.measured for step in steps)
    groups: dict[tuple[str, str, str], list[Step]] = {}
    for step in steps:
        groups.setdefault((step.op, str(step.reads), str(step.writes)), []).append(step)

    print(f"\n{build.model.stem}: {total:,} instructions\n")
    print_header("Op", "Reads", "Writes", "Steps", "Instructions", "Share", "Predicted", labels=3)
    for labels, group in groups.items():
        measured = sum(step.measured for step in group)
        predicted = sum(step.predicted for step in group)
        figures = (f"{len(group):,}", f"{measured:,}", f"{measured / total:.1%}", f"{predicted:,}")
        print_row(*labels, *figures)


def print_costs(builds: list[Build]) -> None:
    """What tuck predicts beside what the board counts, without splits and with them."""
    print_header(
        "Target",
        "Model",
        "`default`: predicted",
        "Measured",
        "`smallest` over it: predicted",
        "Measured",
        labels=2,
    )
    for whole in builds:
        split = replace(whole, pipeline="smallest")
        predicted = whole.plan()["cost"]
        measured = whole.figures().instructions
        print_row(
            f"`cortex_{whole.board}`",
            whole.model.stem,
            f"{predicted:,}",
            f"{measured:,}",
            f"{split.plan()['cost'] / predicted:.3f}x",
            f"{split.figures().instructions / measured:.3f}x",
        )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="the models and their manifest")
    parser.add_argument("--boards", nargs="+", choices=BOARDS, default=PEER_BOARDS)
    parser.add_argument("--pipelines", nargs="+", default=PIPELINES, metavar="PIPELINE")
    parser.add_argument(
        "--models", nargs="+", metavar="NAME", help="default: all that have a peer's figures"
    )
    parser.add_argument(
        "--tuck", type=Path, default=ROOT / "target/release/tuck", help="default: the release build"
    )
    shown = parser.add_mutually_exclusive_group()
    shown.add_argument("--profile", action="store_true", help="print the instructions of each step")
    shown.add_argument("--costs", action="store_true", help="print predictions beside counts")
    arguments = parser.parse_args()
    if not arguments.tuck.is_file():
        parser.error(f"{arguments.tuck} is missing; run `cargo build --release`")
    if not (arguments.folder / "manifest.json").is_file():
        parser.error(f"{arguments.folder} has no manifest.json")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    manifest = json.loads((arguments.folder / "manifest.json").read_text())
    peers = {entry["name"]: entry["peer"] for entry in manifest if "peer" in entry}
    models = [arguments.folder / f"{name}.tflite" for name in arguments.models or peers]

    def builds(board: str, pipeline: str) -> list[Build]:
        return [Build(arguments.tuck.resolve(), model, board, pipeline) for model in models]

    if arguments.costs:
        print_costs([build for board in arguments.boards for build in builds(board, "default")])
        return

    ratios = {}
    for board, pipeline in product(arguments.boards, arguments.pipelines):
        print(f"\n`cortex_{board}`, `{pipeline}`:\n")
        on_board = {name: Figures(**peer[board]) for name, peer in peers.items() if board in peer}
        if arguments.profile:
            for build in builds(board, pipeline):
                print_profile(build)
        elif rows := print_figures(builds(board, pipeline), on_board):
            ratios[board, pipeline] = rows
    if ratios:
        print_means(ratios)


if __name__ == "__main__":
    main()
