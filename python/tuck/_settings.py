"""A session's options, checked and put as the native module takes them."""

from __future__ import annotations

import json
import operator
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, SupportsIndex, Union

from ._arrays import GivenTensor, from_array
from ._errors import Error

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

LARGEST_COUNT = 2**63 - 1

DimSize = Union[int, tuple[int, int], str]
"""One size, the least and the greatest, or a formula over other dimensions."""


@dataclass(frozen=True)
class Settings:
    model: str
    threads: int
    pipeline: str
    plan: str | None
    target: str | None
    budget: int | None
    dims: dict[str, DimSize]
    fix: dict[str, bool | int | float | GivenTensor]
    outputs: list[str]
    state: dict[str, str]
    set: dict[str, str]
    weights: dict[str, GivenTensor]


def count(what: str, value: SupportsIndex) -> int:
    """A whole number that is not negative."""
    try:
        number = operator.index(value)
    except TypeError:
        raise Error(f"{what} must be a whole number, not {value!r}") from None
    if not 0 <= number <= LARGEST_COUNT:
        raise Error(f"{what} must be from 0 to 2^63 - 1, not {number}")
    return number


def dim_size(name: str, value: DimSize) -> DimSize:
    what = f"the size of `{name}`"
    if isinstance(value, str):
        if ".." in value:
            raise Error(f"{what} must be a pair as in `(1, 128)` to be a range, not {value!r}")
        return value
    if not isinstance(value, (tuple, list)):
        return count(what, value)
    if len(value) != 2:
        raise Error(f"{what} must be a number, or a pair as in `(1, 128)`, not {value!r}")
    return count(what, value[0]), count(what, value[1])


def thread_count(threads: int | None, options: Any) -> int:
    """`options` may be ONNX Runtime's own."""
    if threads is None:
        threads = getattr(options, "intra_op_num_threads", 0)
    return count("`threads`", threads) or _cores()


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def fixed_value(name: str, value: ArrayLike) -> bool | int | float | GivenTensor:
    """A lone number fills the whole input, in that input's element type."""
    import numpy as np

    if isinstance(value, np.generic):
        value = value.item()
    return value if isinstance(value, (bool, int, float)) else from_array(name, value)


def as_yaml(value: object) -> str:
    """A string is YAML already, as it is after `--set`. Anything else is written as JSON."""
    return value if isinstance(value, str) else json.dumps(value)


def tied_names(state: Mapping[str, str]) -> dict[str, str]:
    """Each input that becomes state, with the output that is its next value."""
    names = [*state.keys(), *state.values()] if isinstance(state, Mapping) else [None]
    if not all(isinstance(name, str) for name in names):
        raise Error("`state` must map inputs to outputs by name, as in `{'h': 'h_next'}`")
    return dict(state)
