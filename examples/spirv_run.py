"""Runs a compute shader with wgpu, on its default device, and prints the shader's buffer.

    python examples/spirv_run.py shader.spv 1 2 3 4 5 6 7 27

The shader's entry point is `main`, and its one resource is a storage buffer of 32-bit words at
set 0, binding 0.
"""

import argparse
from array import array
from pathlib import Path

from wgpu.utils.compute import compute_with_buffers

parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
parser.add_argument("module", type=Path, help="a .spv file")
parser.add_argument("words", type=int, nargs="+", help="the buffer before the run")
parser.add_argument("--groups", type=int, default=1, help="how many work groups to run")
arguments = parser.parse_args()

words = array("I", [word % 2**32 for word in arguments.words])
code = arguments.module.read_bytes()
buffers = compute_with_buffers({0: words}, {0: (len(words), "i")}, code, n=arguments.groups)
print(*buffers[0].tolist())
