"""The names that a program for ONNX Runtime uses to set it up.

They are here so that such a program needs only another `import`. Nothing but the number of threads
has an effect.
"""

from __future__ import annotations

import enum


class GraphOptimizationLevel(enum.IntEnum):
    """It has no effect: a session's `pipeline` decides what is optimised."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    """It has no effect: steps always run one after another."""

    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class SessionOptions:
    """Any attribute may be set, but only this one has an effect."""

    intra_op_num_threads: int = 0
    """How many threads share each step, or 0 for one on each core."""

    def add_session_config_entry(self, key: str, value: str) -> None:
        """It has no effect."""


class RunOptions:
    """Any attribute may be set, and none has an effect."""

    def add_run_config_entry(self, key: str, value: str) -> None:
        """It has no effect."""


def get_available_providers() -> list[str]:
    """tuck runs on the CPU."""
    return ["CPUExecutionProvider"]


def get_device() -> str:
    """tuck runs on the CPU."""
    return "CPU"


def set_default_logger_severity(severity: int) -> None:
    """It has no effect, since tuck logs nothing."""
