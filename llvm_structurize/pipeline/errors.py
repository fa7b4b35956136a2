"""Classification and formatting of the exceptions that passes raise.

Python runs a signal handler between any two bytecodes, so an exception from a handler of the
calling process, such as `TimeoutError`, can surface anywhere. Library code therefore catches only
the types that it expects, and never `Exception`.
"""

from __future__ import annotations

from typing import TypeVar

E = TypeVar("E", bound=BaseException)

PROGRAMMING_ERRORS = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    NameError,
    NotImplementedError,
    RecursionError,
    StopIteration,
    TypeError,
    ValueError,
)
"""The exceptions that indicate a bug in a pass, or invalid IR that LLVM has not yet rejected."""


def clear_traceback(error: E) -> E:
    """Return `error` without its traceback, so that storing it creates no reference cycle.

    A cycle would keep the caller's frames alive until the garbage collector runs. The collector may
    free an llvmlite context before its module, which crashes the process.
    """
    return error.with_traceback(None)


def format_exception(error: Exception) -> str:
    """Return the type and message of `error`, and the file and line that raised it."""
    import traceback

    frames = [f for f in traceback.extract_tb(error.__traceback__) if "runpy" not in f.filename]
    location = f" ({frames[-1].filename}:{frames[-1].lineno})" if len(frames) > 1 else ""
    return f"{type(error).__name__}: {error}{location}"
