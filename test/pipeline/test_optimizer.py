"""`default<O0>` to `default<O3>` run LLVM's optimizer between our passes."""

import ctypes

import llvmlite.binding as llvm
import pytest

from llvm_structurize import StructurizeError, structurize
from llvm_structurize.targets import compile_amdgpu

MODULE = """
define internal i32 @halve(i32 %n) alwaysinline {
  %half = lshr i32 %n, 1
  ret i32 %half
}
define i32 @count_steps(i32 %start) {
entry:
  %slot = alloca i32
  store i32 %start, ptr %slot
  br label %loop
loop:
  %count = phi i32 [ 0, %entry ], [ %next, %step ]
  %n = load i32, ptr %slot
  %is.odd = trunc i32 %n to i1
  br i1 %is.odd, label %found, label %step
step:
  %half = call i32 @halve(i32 %n)
  store i32 %half, ptr %slot
  %next = add i32 %count, 1
  %is.over = icmp ugt i32 %next, 5
  br i1 %is.over, label %over, label %loop
found:
  ret i32 %count
over:
  ret i32 -1
}
"""


def run_on_cpu(text, inputs):
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine()
    with llvm.create_mcjit_compiler(llvm.parse_assembly(text), machine) as engine:
        signature = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_int32)
        return [*map(signature(engine.get_function_address("count_steps")), inputs)]


@pytest.mark.parametrize("level", range(4))
def test_optimizer_runs_between_function_passes(level):
    output = structurize(MODULE, f"mergereturn,default<O{level}>,structurizecfg,verify<flow>")
    assert "call i32 @halve" not in output and ("alloca" in output) == (level == 0)
    assert "target " not in output
    assert run_on_cpu(output, [1, 8, 96, 0]) == [0, 3, 5, -1]


def test_optimizer_uses_the_target_of_the_module():
    text = 'target triple = "amdgcn-amd-amdhsa"\ndefine amdgpu_kernel void @k() { ret void }'
    assert '"amdgpu-no-dispatch-ptr"' in structurize(text, "default<O2>")


def test_errors_name_the_text_that_they_are_in():
    with pytest.raises(StructurizeError, match=r"^2:\d+: error: "):
        structurize("define void @f() {\n  ret i32 0\n}", "default<O2>")
    with pytest.raises(
        StructurizeError, match=r"^<after default<O0>>:\d+:\d+: .* not in Flow form"
    ):
        structurize(MODULE, "default<O0>,verify<flow>")
    with pytest.raises(StructurizeError, match="unknown pass 'default<O4>'"):
        structurize(MODULE, "default<O4>")
    with pytest.raises(StructurizeError, match="cannot run between the stages of a code generator"):
        compile_amdgpu("define void @f() { ret void }", "gfx90a", passes="default<O2>")
