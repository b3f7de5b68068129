"""NumPy's arrays, to and from the bytes that the native module takes.

NumPy is imported only when an array is first needed, so that the command starts without it.
"""

from __future__ import annotations

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from ._errors import Error

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    from ._native import ReturnedTensor


class TypeNames(NamedTuple):
    numpy: str
    onnx: str


# The other names of each of tuck's element types.
TYPES = {
    "f16": TypeNames("float16", "float16"),
    "bf16": TypeNames("bfloat16", "bfloat16"),
    "f32": TypeNames("float32", "float"),
    "f64": TypeNames("float64", "double"),
    "bool": TypeNames("bool", "bool"),
    **{f"i{bits}": TypeNames(f"int{bits}", f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"u{bits}": TypeNames(f"uint{bits}", f"uint{bits}") for bits in (8, 16, 32, 64)},
}
FROM_NUMPY = {names.numpy: dtype for dtype, names in TYPES.items()}


@dataclass(frozen=True)
class GivenTensor:
    """Row-major, little-endian elements."""

    dtype: str
    shape: tuple[int, ...]
    data: memoryview


def from_array(name: str, value: ArrayLike, declared: str | None = None) -> GivenTensor:
    """An array keeps its own element type. Python's lists and numbers take the `declared` one."""
    import numpy as np

    try:
        array = np.asarray(value)
        if declared is not None and not hasattr(value, "dtype"):
            array = _converted(array, _numpy_name(declared))
    except (TypeError, ValueError, OverflowError) as error:
        raise Error(f"`{name}` can't be made an array: {error}") from error

    dtype = FROM_NUMPY.get(array.dtype.name)
    if dtype is None:
        raise Error(f"`{name}` holds {array.dtype}, but tuck takes only numbers and truth values")
    dense = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
    return GivenTensor(dtype, array.shape, dense.reshape(-1).view(np.uint8).data)


def _numpy_name(dtype: str) -> str:
    """NumPy knows bfloat16 only once `ml_dtypes` has been imported."""
    if dtype == "bf16":
        try:
            import_module("ml_dtypes")
        except ImportError as error:
            raise Error("NumPy has no bf16 of its own: run `pip install ml_dtypes`") from error
    return TYPES[dtype].numpy


def _converted(array: NDArray[Any], dtype: str) -> NDArray[Any]:
    """Rounds to a float type, but never changes a number to make it an integer."""
    import numpy as np

    if array.dtype.name not in FROM_NUMPY:
        return array
    with np.errstate(invalid="ignore"):
        converted = array.astype(dtype)
    if "float" not in dtype and not np.array_equal(converted, array):
        raise ValueError(f"its numbers are not all of the type {dtype}")
    return converted


def to_array(tensor: ReturnedTensor) -> NDArray[Any]:
    import numpy as np

    dtype = np.dtype(_numpy_name(tensor["dtype"])).newbyteorder("<")
    return np.frombuffer(tensor["data"], dtype).reshape(tensor["shape"])
