"""A lock-step wave interpreter, which checks structured code by executing it as a GPU would.

`run_reference` runs any function under LLVM's convergence rules. `run` executes a structured one
with a mask stack. Both record which lanes execute each call to `@wave` together (it returns the sum
of their arguments), and both raise `ExecutionError` if undef or poison decides a branch or becomes
observable. It shares no code with the package under test.
"""

from harness.oracles.wave.compare import (
    assert_same_results,
    assert_same_waves,
    compute_overhead,
    generate_divergent_inputs,
    generate_uniform_inputs,
)
from harness.oracles.wave.convergence import run_reference
from harness.oracles.wave.errors import (
    ExecutionError,
    FormError,
    StepLimitError,
    UnsupportedIRError,
)
from harness.oracles.wave.hardware import FORMS, run
from harness.oracles.wave.machine import Outcome

__all__ = [
    "FORMS",
    "ExecutionError",
    "FormError",
    "Outcome",
    "StepLimitError",
    "UnsupportedIRError",
    "assert_same_results",
    "assert_same_waves",
    "compute_overhead",
    "generate_divergent_inputs",
    "generate_uniform_inputs",
    "run",
    "run_reference",
]
