"""The benchmarks of compile time, on the smallest inputs."""

import subprocess

import pytest

from bench import builds, process
from harness.drivers.tools import require_tool

KERNEL = """
define void @store(ptr addrspace(1) %p) { store i32 1, ptr addrspace(1) %p ret void }
define void @unused() { ret void }
"""


def test_failed_command_is_not_reported_as_a_time():
    assert len(process.measure_fastest_sequences([[["true"], ["true"]], [["true"]]], 1)) == 2
    with pytest.raises(subprocess.CalledProcessError):
        process.measure_fastest_sequences([[["true"], ["false"]]], 1)


@pytest.mark.parametrize(("target", "triple"), [("vulkan", "spir64"), ("gfx90a", "amdgcn--amdhsa")])
@pytest.mark.usefixtures("code_object_tools")
def test_baseline_compiles_only_the_kernel(target, triple):
    require_tool("opt-22"), require_tool("llc-22")
    build = builds.create_kernel_build("store", f'target triple = "{triple}"{KERNEL}', target)
    assert "@unused" not in build.path.read_text()
    process.measure_fastest_sequences([build.baseline], 1)
    magic = b"\x03\x02\x23\x07" if target == "vulkan" else b"\x7fELF"
    assert builds.get_scratch_path("out.o").read_bytes().startswith(magic)
