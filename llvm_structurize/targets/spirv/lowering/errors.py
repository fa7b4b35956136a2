"""The exception for input that has no lowering rule."""

from __future__ import annotations

from typing import NamedTuple

from ....ir import Function
from ....ir.operations import Operation


class LoweringError(Exception):
    """`reason` says what is unsupported. The drivers add the function and the operation."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason
        self.function: Function | None = None
        self.operation: Operation | None = None


class _ErrorAttribution(NamedTuple):
    """It surrounds each instruction, and a generator-based context manager costs three times as
    much."""

    function: Function
    operation: Operation | None

    def __enter__(self) -> None:
        pass

    def __exit__(self, error_type: object, error: object, traceback: object) -> None:
        if isinstance(error, LoweringError):
            error.function, error.operation = self.function, self.operation or error.operation


def attribute_errors(function: Function, operation: Operation | None = None) -> _ErrorAttribution:
    """Record `function` and `operation` in a `LoweringError` that passes through."""
    return _ErrorAttribution(function, operation)
