"""The example shader and its runner, and the benchmark of SPIR-V."""

import subprocess
import sys

import pytest

from bench import spirv_code
from harness.drivers import spirv
from harness.drivers.consumers import naga
from harness.drivers.tools import ROOT
from llvm_structurize.targets import compile_spirv

SHADER = ROOT / "examples" / "shader.ll"
RUNNER = ROOT / "examples" / "spirv_run.py"


def count_collatz_steps(number):
    for steps in range(101):
        if number == 1:
            return steps
        number = 3 * number + 1 if number % 2 else number // 2
    return -1


def test_the_example_runs(tmp_path):
    naga.require()
    module, words = tmp_path / "shader.spv", [*range(1, 15), 27, 0]
    module.write_bytes(compile_spirv(SHADER.read_text()))
    spirv.validate(module.read_bytes())
    command = [sys.executable, RUNNER, module, "--groups=2", *map(str, words)]
    output = subprocess.check_output(command, text=True, timeout=spirv.TIMEOUT)
    assert list(map(int, output.split())) == list(map(count_collatz_steps, words))


@pytest.fixture(scope="module")
def figures():
    return spirv_code.measure_shaders([1, 2])


def test_added_instructions_are_at_most_half_of_opt_baseline(figures):
    assert figures["opt_correct"] == 2
    assert 0 < figures["added_ratio"] <= spirv_code.ADDED_TARGET


def test_nesting_depth_is_close_to_source(figures):
    assert not figures["nesting_misses"]
