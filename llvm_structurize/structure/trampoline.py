"""Recurse on an explicit stack, so that nesting depth is not bounded by Python's stack."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any, TypeVar

T = TypeVar("T")

Task = Generator[Any, Any, T]
"""A recursive function as a generator. `result = yield subtask` calls `subtask` without using
Python's stack. `yield from` does use it, so every recursive cycle needs one `yield`."""


def run_trampoline(task: Task[T]) -> T:
    """Run `task` and every subtask that it yields, and return the result of `task`."""
    stack = [task]
    result: Any = None
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as stop:
            stack.pop()
            result = stop.value
    return result  # type: ignore[no-any-return]
