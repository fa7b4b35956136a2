"""Runs the machine code of AMDGPU kernels, one wave at a time, from LLVM's assembly text.

It supports the common integer, float, memory and control instructions of gfx90a (64 lanes) and
gfx1100 (32 lanes), and rejects a kernel that has any other. Every instruction completes
immediately, so a missing wait is not detected. It shares no code with the package.

    kernel = gcn.load(assembly)["k0"]
    run = kernel.run(base, b)     # The i32 arguments that follow the kernel's one pointer.
    run.stores[lane], run.issued
"""

from harness.oracles.gcn.expected import check_kernel, compute_expected_stores
from harness.oracles.gcn.kernel import Kernel, Run, load_kernels
from harness.oracles.gcn.wave import ExecutionError, UnknownInstructionError

__all__ = [
    "ExecutionError",
    "Kernel",
    "Run",
    "UnknownInstructionError",
    "check_kernel",
    "compute_expected_stores",
    "load_kernels",
]
