"""Every way to compile a kernel can merge its loops, for both targets."""

import subprocess

import pytest

from harness.drivers.tools import require_tool
from llvm_structurize.cli.llc import run_command
from llvm_structurize.targets import build_kernel

SOURCE = """
unsigned long get_global_id(unsigned);
void tally(unsigned *states, unsigned count) {
  unsigned state = states[get_global_id(0)];
  for (unsigned history = 0; history < count; history++)
    do {
      #pragma unroll
      for (int term = 0; term < 16; term++) state = (state ^ state >> 15) * 0x45d9f3bu + history;
    } while (state % 8);
  states[get_global_id(0)] = state;
}
"""


@pytest.fixture(scope="module")
def ir():
    command = [require_tool("clang-22"), "-x", "c", "--target=x86_64", "-O1", "-S", "-emit-llvm"]
    return subprocess.check_output([*command, "-", "-o", "-"], input=SOURCE, text=True)


@pytest.mark.parametrize(
    ("target", "marker"), [("vulkan", b"OpLoopMerge"), ("gfx90a", b"Loop Header")]
)
def test_build_kernel_and_the_command(ir, target, marker, tmp_path):
    nested, merged = (
        build_kernel(ir, "tally", target=target, filetype="asm", merge_loops=is_merged).binary
        for is_merged in (False, True)
    )
    assert (nested.count(marker), merged.count(marker)) == (2, 1)
    (tmp_path / "k.ll").write_text(ir)
    flags = ["-kernel=tally", "-merge-loops", *[f"-mcpu={target}"] * (target != "vulkan")]
    assert run_command([str(tmp_path / "k.ll"), *flags]) == 0
    assert (tmp_path / "k.s").read_bytes() == merged
