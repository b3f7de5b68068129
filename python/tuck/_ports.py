"""Inputs and outputs, as ONNX Runtime describes them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ._arrays import TYPES

if TYPE_CHECKING:
    from ._native import Port


@dataclass(frozen=True)
class NodeArg:
    """An input or an output."""

    name: str
    type: str
    """As in `tensor(float)`."""
    shape: list[int | str | None]
    """An extent that each run chooses is its name, or `None` if it has none."""


def describe(port: Port) -> NodeArg:
    dtype = port["dtype"]
    element = "undefined" if dtype is None else TYPES[dtype].onnx
    return NodeArg(port["name"], f"tensor({element})", port["shape"] or [])
