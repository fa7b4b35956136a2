"""Runs `llc-22`, the baseline, on AMDGPU kernels."""

import subprocess

from harness.drivers.tools import require_tool

CPUS = ("gfx90a", "gfx1100")
AFTER_STRUCTURIZER = "-start-after=structurizecfg"
SKIP_UNIFORM = "-structurizecfg-skip-uniform-regions"


def compile_to_assembly(module, cpu, *flags):
    """Return the assembly of `module` for `cpu`.

    Raise `subprocess.CalledProcessError` if llc fails.
    """
    command = [require_tool("llc-22"), f"-mcpu={cpu}", *flags]
    return subprocess.run(command, input=module, text=True, capture_output=True, check=True).stdout
