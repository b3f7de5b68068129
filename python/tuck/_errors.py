"""The exception that tuck raises."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Diagnostic:
    """One cause of an error."""

    code: str
    """A stable name for its kind, such as `unsupported-op`."""
    message: str
    values: list[str]
    """The names of the model's values that it points at."""
    help: str | None
    """The fix."""


class Error(Exception):
    """tuck refused something. It prints as the command's diagnostics do."""

    def __init__(self, text: str, diagnostics: Iterable[Mapping[str, Any]] = ()) -> None:
        super().__init__(text)
        self.diagnostics = [Diagnostic(**fields) for fields in diagnostics]
