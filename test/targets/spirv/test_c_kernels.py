"""C functions that take the buffer as a pointer compute what they do on the CPU."""

import random
import re
import subprocess

import pytest

from harness.drivers.tools import CASES, require_tool
from harness.generators.ir_shader import wrap_body
from llvm_structurize import StructurizeError
from llvm_structurize.targets import compile_spirv

DIRECTORY = CASES / "kernels"
LANE_COUNT = 8


def create_shader(path, level):
    command = [
        require_tool("clang-22"),
        "--target=x86_64",
        "-DDEVICE",
        f"-O{level}",
        "-fno-math-errno",
    ]
    ir = subprocess.check_output([*command, "-S", "-emit-llvm", path, "-o", "-"], text=True)
    ir = re.sub(r'(?m)^(target|source_filename) .*| "(target-\w+|tune-cpu)"="[^"]*"', "", ir)
    return wrap_body("call void @kernel(GLOBAL %words, i32 %lane)", ir, LANE_COUNT)


@pytest.mark.parametrize("level", [0, 2])
def test_each_kernel_agrees_with_the_cpu(check_shaders, level):
    paths = [path for path in sorted(DIRECTORY.glob("*.c")) if path.stem != "recursion"]
    rng = random.Random(level)
    words = [rng.getrandbits(31) for _ in range(16 * LANE_COUNT)]
    check_shaders({path.stem: create_shader(path, level) for path in paths}, words)


@pytest.mark.parametrize("level", [0, 2])
def test_recursion_is_an_error_that_names_the_function(level):
    with pytest.raises(StructurizeError, match="@count_paths cannot be inlined: it is recursive"):
        compile_spirv(create_shader(DIRECTORY / "recursion.c", level))
