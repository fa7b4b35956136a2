"""`llvm-mc` assembles an object with inline assembly, using its functions' features."""

import subprocess

import pytest

from harness.drivers.tools import CASES, require_tool
from llvm_structurize.targets import compile_amdgpu

KERNEL = (CASES / "amdgpu" / "inline-asm-xnack.ll").read_text()
SECOND_KERNEL = """
define amdgpu_kernel void @second(ptr addrspace(1) %out) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %is.low = icmp ult i32 %id, 5
  %value = select i1 %is.low, i32 %id, i32 9
  store i32 %value, ptr addrspace(1) %out
  ret void
}
"""


def dump_object(data, directory):
    """Return the ELF flags, the code, the kernel descriptors and the metadata."""
    path = directory / "kernel.o"
    path.write_bytes(data)
    flags = ["--notes", "--hex-dump=.text", "--hex-dump=.rodata"]
    return data[48:52], subprocess.check_output([require_tool("llvm-readelf-22"), *flags, path])


def assert_object_matches_llc(text, cpu, directory):
    command = [require_tool("llc-22"), f"-mcpu={cpu}", "-filetype=obj"]
    expected = subprocess.check_output(command, input=text.encode())
    assert dump_object(compile_amdgpu(text, cpu), directory) == dump_object(expected, directory)


@pytest.mark.parametrize(
    ("cpu", "features", "other_functions"),
    [
        ("gfx90a", "-xnack", ""),
        ("gfx90a", "+xnack,-sramecc", SECOND_KERNEL),
        ("gfx1100", "+wavefrontsize64,+cumode", ""),
        ("gfx1100", "+wavefrontsize64", SECOND_KERNEL),
        ("gfx1100", "+real-true16", ""),
    ],
    ids=["xnack", "target-id", "wave64", "two-wave-sizes", "true16"],
)
def test_object_matches_llc(tmp_path, cpu, features, other_functions):
    text = KERNEL.replace('"gfx90a"', f'"{cpu}"').replace('"-xnack"', f'"{features}"')
    text += other_functions
    assert_object_matches_llc(text, cpu, tmp_path)


def test_instruction_that_only_a_function_attribute_enables_is_assembled(tmp_path):
    text = KERNEL.replace('"gfx90a"', '"gfx900"').replace('"-xnack"', '"+dl-insts"')
    text = text.replace("v_mov_b32 $0, 1", "v_xnor_b32 $0, 1, 2")
    assert_object_matches_llc(text, "gfx900", tmp_path)
