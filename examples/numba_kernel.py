"""Runs a Python function on the GPU, or writes it as a code object for an AMD GPU.

python examples/numba_kernel.py
python examples/numba_kernel.py gfx90a collatz.hsaco
"""

import sys
from pathlib import Path

import numpy as np

from llvm_structurize.numba import gpu_kernel


@gpu_kernel
def collatz(index, numbers, limit):
    """Replace this thread's number with the steps that it takes to reach 1, or with -1."""
    n = numbers[index]
    if n < 1:
        raise ValueError("expected a positive number")
    for steps in range(limit + 1):
        if n == 1:
            numbers[index] = steps
            return
        n = 3 * n + 1 if n & 1 else n >> 1
    numbers[index] = -1


if __name__ == "__main__":
    match sys.argv[1:]:
        case []:
            numbers = np.array([1, 6, 7, 27], np.int32)
            collatz.launch(len(numbers), numbers, 100)
            print(*numbers)
        case [processor, path]:
            Path(path).write_bytes(collatz.build("int32[::1], int64", target=processor).binary)
        case _:
            sys.exit("usage: numba_kernel.py [PROCESSOR OUTPUT.hsaco]")
