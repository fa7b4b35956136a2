"""Branches that LLVM finds uniform, and `Uniformity` does not, still get the SCC hazard's fix."""

import pytest

from harness.drivers import llc
from harness.oracles import gcn, llvm_uniformity
from llvm_structurize import Uniformity, parse_module, structurize
from llvm_structurize.analysis.uniformity.proven_divergence import ProvenDivergence
from llvm_structurize.targets import compile_amdgpu

KERNEL = """
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %limit) {attachment} {{
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  {definition}
  %bound = add i32 %value, %limit
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %was_odd = phi i1 [ false, %entry ], [ %odd, %loop ]
  %next = add i32 %i, 1
  %done = icmp uge i32 %next, %bound
  %mixed = xor i32 %id, %next
  %odd = trunc i32 %mixed to i1
  store volatile i32 %mixed, ptr addrspace(1) %slot
  br i1 %done, label %exit, label %loop
exit:
  %parity = select i1 %was_odd, i32 101, i32 100
  store volatile i32 %parity, ptr addrspace(1) %slot
  ret void
}}
declare i32 @external()
!0 = !{{i32 64, i32 1, i32 1}}
"""
FIXED_SIZE = "!reqd_work_group_size !0"

EXECUTABLE = {
    "atomic-load": "%value = load atomic i32, ptr addrspace(1) %out monotonic, align 4",
    "wave-index-shift": "%value = lshr i32 %id, 6",
    "wave-index-mask": "%value = and i32 %id, -64",
    "unit-dimension": "%value = call i32 @llvm.amdgcn.workitem.id.y()",
}
UNIFORM_IN_LLVM = EXECUTABLE | {
    "mixed-asm": '%pair = call { i32, i32 } asm "", "=v,=s"()\n'
    "%value = extractvalue { i32, i32 } %pair, 1",
    "private-cast": "%local = alloca i32, addrspace(5)\n"
    "%flat = addrspacecast ptr addrspace(5) %local to ptr\n%value = ptrtoint ptr %flat to i32",
    "scalar-register": '%value = call i32 @llvm.read_register.i32(metadata !{!"m0"})',
}
DIVERGENT_IN_LLVM = {
    "lane-shift": "%value = lshr i32 %id, 2",
    "lane-mask": "%value = and i32 %id, 63",
    "lane-count": "%value = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)",
    "lane-load": "%value = load atomic i32, ptr addrspace(1) %slot monotonic, align 4",
    "flat-load": "%value = load i32, ptr null",
    "atomic-add": "%value = atomicrmw add ptr addrspace(1) %out, i32 1 monotonic",
    "call": "%value = call i32 @external()",
    "vector-asm": '%value = call i32 asm "", "=v"()',
}


def format_kernel(name):
    definition = (UNIFORM_IN_LLVM | DIVERGENT_IN_LLVM)[name]
    return KERNEL.format(definition=definition, attachment=FIXED_SIZE)


@pytest.mark.parametrize("name", UNIFORM_IN_LLVM | DIVERGENT_IN_LLVM)
def test_branch_is_classified_as_in_llvm(name):
    text = format_kernel(name)
    function = parse_module(text).function("k")
    loop, expected = function.blocks[1], name in DIVERGENT_IN_LLVM
    assert Uniformity(function).is_divergent_branch(loop)
    assert ProvenDivergence(function).is_divergent_branch(loop) == expected
    assert (structurize(text, "structurizecfg,verify<flow>") == text) == expected
    assert ("loop" in llvm_uniformity.find_divergence(text)["k"].branches) == expected


@pytest.mark.parametrize("cpu", llc.CPUS)
@pytest.mark.parametrize("name", EXECUTABLE)
def test_machine_code_is_valid_and_correct(name, cpu):
    options = ["-verify-machineinstrs"]
    assembly = compile_amdgpu(format_kernel(name), cpu, filetype="asm", options=options)
    kernel = gcn.load_kernels(assembly.decode())["k"]
    expected = [[lane ^ 1, lane ^ 2, lane ^ 3, 100 + lane % 2] for lane in range(kernel.lanes)]
    assert kernel.run(3, limit=1000).stores == expected


@pytest.mark.parametrize("name", ["atomic-load", "wave-index-shift"])
def test_scalar_compare_passes_the_machine_verifier(name):
    """The arithmetic on %value is long enough for LLVM to keep it in scalar registers."""
    arithmetic = """%product = mul i32 %value, %limit
      %base = xor i32 %product, %limit
      %square = mul i32 %base, %base
      %half = lshr i32 %square, 1
      %bound = add i32 %half, -1"""
    text = format_kernel(name).replace("%bound = add i32 %value, %limit", arithmetic)
    options = ["-verify-machineinstrs"]
    assert b"s_cbranch_scc" in compile_amdgpu(text, "gfx90a", filetype="asm", options=options)
    assert compile_amdgpu(text, "gfx90a", level=0, options=options).startswith(b"\x7fELF")
