"""The interface that `build_kernel` gives a kernel, and its errors."""

import subprocess
from functools import partial

import llvmlite.binding as llvm
import numpy as np
import pytest

from harness.drivers.tools import CASES, require_tool
from harness.oracles.gcn.code_object import CodeObject
from llvm_structurize import StructurizeError
from llvm_structurize.runtime import TrapError, launch_kernel
from llvm_structurize.targets import build_kernel

TARGETS = pytest.mark.parametrize("target", ["vulkan", "gfx90a"])
MIXED = """
define void @mixed(i8 %flag, ptr %source, double %scale, ptr %unused, <2 x i32> %pair, ptr %sum) {
  %value = load double, ptr %source
  %product = fmul double %value, %scale
  store double %product, ptr %sum
  ret void
}
"""
APPLY = """
declare i32 @get_global_id(i32)
declare i32 @transform(i32)
define void @apply(ptr %values) {
  %index = call i32 @get_global_id(i32 0)
  %address = getelementptr i32, ptr %values, i32 %index
  %old = load i32, ptr %address
  %new = call i32 @transform(i32 %old)
  store i32 %new, ptr %address
  ret void
}
"""
C_HEADER = """
extern "C" {
unsigned long get_global_id(unsigned), get_local_id(unsigned);
void barrier(unsigned), abort();
}
#define KERNEL extern "C" void
"""


def compile_cpp(source, *flags):
    command = [require_tool("clang-22"), "-xc++", "-", *flags, "-w", "-S", "-emit-llvm", "-o", "-"]
    return subprocess.check_output(command, input=C_HEADER + source, text=True)


def test_vulkan_interface():
    kernel = build_kernel(MIXED, "mixed", workgroup_size=(8, 2))
    assert (kernel.entry_point, kernel.workgroup_size) == ("mixed", (8, 2, 1))
    assert [(each.name, each.binding, each.offset) for each in kernel.arguments] == [
        *[("flag", None, 0), ("source", 0, None), ("scale", None, 8)],
        *[("unused", 1, None), ("pair", None, 16), ("sum", 2, None)],
    ]
    assert [each.name for each in kernel.arguments if each.is_written] == ["sum"]
    assert (kernel.uniform_binding, kernel.grid_offset, kernel.trap_binding) == (3, 24, None)
    assert kernel.features == {"shaderFloat64", "shaderInt64"}


def test_amdgpu_offsets_are_those_of_the_metadata():
    kernel = build_kernel(MIXED, "mixed", target="gfx90a", filetype="asm")
    lines = [line.split() for line in kernel.binary.decode().splitlines()]
    offsets = [int(words[-1]) for words in lines if ".offset:" in words]
    assert [each.offset for each in kernel.arguments] == offsets == [0, 8, 16, 24, 32, 40]


def test_generic_alloca_needs_no_scratch_memory():
    text = (CASES / "kernels" / "frontend-alloca.ll").read_text()
    assembly = build_kernel(text, "copy", target="gfx1100", filetype="asm").binary
    assert b".amdhsa_private_segment_fixed_size 0\n" in assembly and b"global_store" in assembly


def test_recursion_compiles_only_for_amdgpu():
    source = """
    static int paths(int n) { return n < 2 ? 1 : paths(n - 1) + paths(n - 2); }
    KERNEL count(int *p) { p[get_global_id(0)] = paths(*p); }
    """
    text = compile_cpp(source)
    assert b"s_swappc" in build_kernel(text, "count", target="gfx90a", filetype="asm").binary
    with pytest.raises(StructurizeError, match=r"paths\w* cannot be inlined: it is recursive"):
        build_kernel(text, "count")


@pytest.mark.usefixtures("gpu_device")
def test_bitcode_libraries_and_crlf_input():
    library = "define i32 @transform(i32 %x) { %y = mul i32 %x, 3 ret i32 %y }"
    bitcode = llvm.parse_assembly(library).as_bitcode()
    kernel = build_kernel("\ufeff" + APPLY.replace("\n", "\r\n"), "apply", libraries=[bitcode])
    assert kernel.binary == build_kernel(APPLY, "apply", libraries=[library]).binary
    launch_kernel(kernel, 3, values := np.array([1, 2, 3, 4], np.int32))
    assert values.tolist() == [3, 6, 9, 4]


@pytest.mark.usefixtures("code_object_tools")
def test_library_for_another_target_is_retargeted():
    """Address space 2 is constant memory in SPIR, and the global data share on AMDGPU."""
    library = """
    target triple = "spir64"
    @table = addrspace(2) constant [2 x i32] [i32 5, i32 9]
    define i32 @transform(i32 %index) {
      %address = getelementptr i32, ptr addrspace(2) @table, i32 %index
      %value = load i32, ptr addrspace(2) %address
      ret i32 %value
    }
    """
    kernel = build_kernel(APPLY, "apply", target="gfx90a", libraries=[library])
    CodeObject(kernel).launch((3,), values := np.array([1, 0, 1], np.int32))
    assert values.tolist() == [9, 5, 9]


@pytest.mark.usefixtures("gpu_device")
def test_cpp_with_destructors_debug_info_and_a_trap():
    source = """
    struct Guard { int *p; ~Guard() { *p += 100; } };
    static int check(int x) { if (x < 0) abort(); return x; }
    KERNEL guarded(int *p) { Guard guard{p + get_global_id(0)}; *guard.p = 2 * check(*guard.p); }
    """
    text = compile_cpp(source, "-g", "-fstack-protector-all")
    assert "landingpad" in text
    assert b"s_trap" in build_kernel(text, "guarded", target="gfx90a", filetype="asm").binary
    kernel, values = build_kernel(text, "guarded"), np.array([1, -2, 3], np.int32)
    with pytest.raises(TrapError, match="a thread of the kernel 'guarded' trapped"):
        launch_kernel(kernel, 3, values)
    assert values.tolist() == [102, -2, 106]
    launch_kernel(kernel, 1, values)
    assert values.tolist() == [304, -2, 106]


@pytest.mark.usefixtures("gpu_device")
@TARGETS
@pytest.mark.usefixtures("code_object_tools")
def test_workgroup_variable_has_its_initializer_in_each_group(target):
    source = """
    __attribute__((address_space(3))) int table[70] = {5, 6, 7};
    KERNEL k(int *out) {
      table[get_local_id(0) + 1] += 10;
      barrier(1);
      out[get_global_id(0)] = table[get_local_id(0)] + table[69];
    }
    """
    kernel = build_kernel(compile_cpp(source), "k", target=target, workgroup_size=4)
    launch = partial(launch_kernel, kernel) if target == "vulkan" else CodeObject(kernel).launch
    launch((8,), out := np.zeros(8, np.int32))
    assert out.tolist() == [5, 16, 17, 10] * 2


@pytest.mark.usefixtures("gpu_device")
def test_kernel_that_is_an_alias_with_a_quoted_name():
    text = """
    @"a b" = alias void (ptr), ptr @original
    define internal void @original(ptr %p) { store i32 7, ptr %p ret void }
    """
    launch_kernel(build_kernel(text, "a b"), 1, value := np.zeros(1, np.int32))
    assert value[0] == 7


@TARGETS
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (APPLY.replace("@apply", "@k"), "undefined symbol 'transform': define it in the module"),
        (
            "@g = external global i32 define void @k() { store i32 1, ptr @g ret void }",
            "undefined symbol 'g'",
        ),
        ("define void @other() { ret void }", "defines no function 'k': it defines 'other'"),
        ("define i32 @k() { ret i32 0 }", "'k' returns 'i32'"),
        ("define void @k(i128 %wide) { ret void }", "%wide of 'k' has the type 'i128'"),
        ("define void @k(ptr addrspace(3) %tile) { ret void }", "%tile of 'k' points to workgroup"),
        ('target datalayout = "e-p:32:32" define void @k() { ret void }', "64-bit pointers"),
        ("define void @k() {\n  ret i32 0\n}", "^2:7: error: value doesn't match"),
        (
            "declare i32 @get_global_id() define void @k() { call i32 @get_global_id() ret void }",
            "@get_global_id is declared with the wrong signature",
        ),
    ],
)
def test_bad_input_is_rejected(text, message, target):
    with pytest.raises(StructurizeError, match=message):
        build_kernel(text, "k", target=target)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "cuda"}, "unknown target 'cuda'"),
        ({"target": "gfx9999"}, "unknown processor 'gfx9999'"),
        ({"workgroup_size": 0}, "workgroup_size is 0: expected 1 to 1024"),
        ({"workgroup_size": (64, 32)}, r"workgroup_size is \(64, 32\)"),
        ({"libraries": [MIXED]}, "cannot link the modules: .*'mixed': symbol multiply defined"),
    ],
)
def test_bad_option_is_rejected(options, message):
    with pytest.raises(StructurizeError, match=message):
        build_kernel(MIXED, "mixed", **options)


def test_required_workgroup_size():
    text = "define void @k() !reqd_work_group_size !{i32 4, i32 2, i32 1} { ret void }"
    assert build_kernel(text, "k").workgroup_size == (4, 2, 1)
    with pytest.raises(StructurizeError, match=r"is 8, and the function requires \(4, 2, 1\)"):
        build_kernel(text, "k", workgroup_size=8)


def test_writable_global_is_rejected_on_vulkan():
    text = """
    @total = global i32 0
    define void @k(ptr %p) {
      %old = atomicrmw add ptr @total, i32 1 monotonic
      store i32 %old, ptr %p
      ret void
    }
    """
    with pytest.raises(StructurizeError, match="the global variable @total is writable"):
        build_kernel(text, "k")


def test_variable_whose_layout_would_change_is_rejected():
    text = """
    target datalayout = "e-i64:64-i128:128"
    @table = constant { i32, i128 } { i32 1, i128 2 }
    define void @k(ptr %p) { store ptr @table, ptr %p ret void }
    """
    with pytest.raises(StructurizeError, match=r"i32, i128 \}' has another layout on a GPU"):
        build_kernel(text, "k")
