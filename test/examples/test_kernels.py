"""The examples that build kernels from Numba and from llvmlite."""

import importlib.util
import subprocess
import sys

import pytest

from harness.drivers.tools import ROOT, report_missing, require_tool

pytestmark = pytest.mark.usefixtures("gpu_device")


def run_example(name, *arguments):
    command = [sys.executable, ROOT / "examples" / name, *arguments]
    return subprocess.check_output(command, text=True)


def test_llvmlite_kernel_finds_its_keys():
    assert run_example("llvmlite_kernel.py") == "2 -1 0 -1 4\n"


@pytest.mark.usefixtures("code_object_tools")
def test_numba_kernel_runs_and_builds_a_code_object(tmp_path):
    if not importlib.util.find_spec("numba"):
        report_missing("numba")
    assert run_example("numba_kernel.py") == "0 8 16 -1\n"
    run_example("numba_kernel.py", "gfx90a", output := tmp_path / "collatz.hsaco")
    listing = subprocess.check_output([require_tool("llvm-objdump-22"), "-dt", output], text=True)
    assert "collatz_kernel.kd" in listing and "s_andn2_b64 exec, exec" in listing
    assert not any(pattern in listing for pattern in ("*UND*", "*COM*", "s_swappc"))
