"""Execute two functions on one thread, to find an input on which one does not refine the other.

It uses the wave interpreter, so it tracks undef and poison and shares no code with the package.
"""

import re
from typing import NamedTuple

from harness.oracles.wave.errors import ExecutionError, StepLimitError
from harness.oracles.wave.machine import Wave
from harness.oracles.wave.program import load_program

_MAX_STEPS = 200
_SLOWDOWN = 50
"""A function is taken not to terminate if it needs this many times the other one's steps."""
_VOLATILE_ACCESS = re.compile(r"(?m)^(?=  (?:%\S+ = load|store) volatile )")


class Execution(NamedTuple):
    result: object
    """The returned value, "step limit", or the `ExecutionError` for undefined behavior."""
    trace: list
    step_count: int


def load_observable(text):
    """Return the interpreter's program for `text`, in which each volatile access leaves a trace.

    Raises `ExecutionError` if `text` is not valid IR.
    """
    return load_program(_VOLATILE_ACCESS.sub("  call void @emit(i32 -12345)\n", text))


def execute(program, arguments, max_steps):
    """Run `program` on `arguments` for at most `max_steps` blocks."""
    wave = Wave(program, [arguments], max_steps)
    successors = [program.entry]
    try:
        while successors:
            block = program.blocks[successors[0]]
            wave.execute(block, block.body, wave.lanes)
            successors = list(wave.execute_terminator(block, wave.lanes))
        result = wave.lanes[0].result
    except StepLimitError:
        result = "step limit"
    except ExecutionError as fault:
        result = fault
    return Execution(result, wave.lanes[0].trace, wave.steps)


class Reference:
    """The executions of the function in `text`, on those of `inputs` where it is defined."""

    def __init__(self, text, inputs):
        self._program = load_observable(text)
        executions = {each: execute(self._program, each, _MAX_STEPS) for each in inputs}
        self._executions = {
            arguments: execution
            for arguments, execution in executions.items()
            if not isinstance(execution.result, ExecutionError)
        }

    def find_difference(self, program):
        """Return a description of an input on which `program` does not refine it, or None."""
        for arguments, expected in self._executions.items():
            has_terminated = expected.result != "step limit"
            actual = execute(program, arguments, _MAX_STEPS * (_SLOWDOWN if has_terminated else 1))
            if _agree(expected, actual):
                continue
            if not has_terminated:
                expected = execute(self._program, arguments, _SLOWDOWN * actual.step_count)
                if isinstance(expected.result, ExecutionError) or _agree(expected, actual):
                    continue
            return f"on {arguments}: expected {expected.result}, but got {actual.result}"
        return None


def _agree(expected, actual):
    if expected.result == "step limit" == actual.result:
        return all(old == new for old, new in zip(expected.trace, actual.trace, strict=False))
    return (expected.result, expected.trace) == (actual.result, actual.trace)
