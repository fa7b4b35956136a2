"""Checks each lane's stores in a generated kernel against a run of its function on the CPU."""

import itertools
from typing import NamedTuple

from harness.generators import kernels
from harness.oracles import jit
from harness.oracles.gcn.wave import ExecutionError


class CheckResult(NamedTuple):
    error: str | None
    issued: int | None = None


def compute_expected_stores(functions, base, b, lane_count=64):
    """Map each kernel of `functions`, by name, to the unsigned values that each lane must store."""
    inputs = [(base + lane, b) for lane in range(lane_count)]
    return {
        name: [[value % 2**32 for value in (*trace, result)] for result, trace in outcomes]
        for name, outcomes in jit.run_all(kernels.build_callable_module(functions), inputs).items()
    }


def check_kernel(kernel, expected, base, b):
    """Run `kernel` on (`base`, `b`).

    Return its first mismatch with `expected`, or its instruction count.
    """
    try:
        run = kernel.run(base, b)
    except ExecutionError as error:
        return CheckResult(str(error))
    for lane, stores in enumerate(run.stores):
        if stores != expected[lane]:
            pairs = enumerate(itertools.zip_longest(expected[lane], stores))
            index, (expected_value, actual_value) = next(
                (n, pair) for n, pair in pairs if pair[0] != pair[1]
            )
            return CheckResult(
                f"store {index} of lane {lane} is {actual_value}, expected {expected_value}"
            )
        if run.memory[lane] != stores[-1]:
            return CheckResult(
                f"the word of lane {lane} is {run.memory[lane]}, expected {stores[-1]}"
            )
    return CheckResult(None, run.issued)
