"""A `musttail` call under divergent control never causes unbounded stack growth."""

import re

import pytest

from harness.drivers.tools import CASES
from harness.oracles import gcn, jit
from llvm_structurize import StructurizeError
from llvm_structurize.binding import llvm
from llvm_structurize.targets import compile_amdgpu
from llvm_structurize.targets.amdgpu import tuning
from llvm_structurize.targets.amdgpu.tail_calls import legalize_tail_calls

RECURSION = (CASES / "amdgpu" / "musttail-recursion.ll").read_text()

EUCLID = """
declare void @emit(i32)
define i32 @f(i32 %0, i32 %1) {
  %done = icmp eq i32 %1, 0
  %cell = alloca i32
  store i32 %0, ptr %cell
  call void @emit(i32 %1)
  br i1 %done, label %stop, label %compare
stop:
  %result = phi i32 [ %0, %2 ]
  ret i32 %result
compare:
  %is.less = icmp ult i32 %0, %1
  br i1 %is.less, label %swap, label %reduce
swap:
  %3 = musttail call i32 @f(i32 noundef %1, i32 %0)
  ret i32 %3
reduce:
  %old = load i32, ptr %cell
  %rest = urem i32 %old, %1
  %4 = musttail call i32 @f(i32 %1, i32 %rest)
  ret i32 %4
}
"""


def make_caller(name, callee, prefix="hidden", attributes=""):
    """Return a function whose lanes with a nonzero argument tail-call `callee`."""
    return f"""define {prefix} i32 @{name}(i32 %n, ptr %target) {attributes} {{
  %done = icmp eq i32 %n, 0
  br i1 %done, label %stop, label %more
stop:
  ret i32 7
more:
  %less = sub i32 %n, 1
  %result = musttail call i32 {callee}(i32 %less, ptr %target)
  ret i32 %result
}}
"""


def compile_functions(text, **options):
    assembly = compile_amdgpu(
        text, "gfx90a", filetype="asm", options=["-verify-machineinstrs"], **options
    )
    return tuning.split_functions(assembly.decode())


@pytest.mark.parametrize("level", [0, 2])
def test_self_recursion_emits_no_call(level):
    code = compile_functions(RECURSION, level=level)["count"]
    assert "s_swappc_b64" not in code
    assert code.count("s_setpc_b64") == 1


def test_loop_computes_the_sum_per_lane():
    """The interpreter does not support calls, so the kernel has the loop inlined."""
    text = legalize_tail_calls(RECURSION).replace("hidden i32", "internal i32")
    text = text.replace("%sum) {", "%sum) alwaysinline {").replace(
        "  %r = call i32 @count(i32 %n, i32 0)\n  store i32 %r, ptr addrspace(1) %out",
        """  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %r = call i32 @count(i32 %id, i32 %n)
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %r, ptr addrspace(1) %slot""",
    )
    kernel = gcn.load_kernels(compile_amdgpu(text, "gfx90a", filetype="asm").decode())["k"]
    assert kernel.run(1000).memory == [1000 + lane * (lane + 1) // 2 for lane in range(64)]


def test_loop_preserves_results_and_side_effects():
    loop = legalize_tail_calls(llvm.disassemble(llvm.assemble(EUCLID), "euclid"))
    assert "call i32 @f" not in loop
    assert re.search(r"\{\s+%cell = alloca", loop)
    jit.assert_same_behavior(EUCLID, loop)


DECLARATION = "declare hidden i32 @g(i32, ptr) {}\n"
LEAF = "define {} i32 @g(i32 %n, ptr %target) {{\n  ret i32 %n\n}}\n"
NON_TAIL_CALLER = make_caller("g", "@f").replace("musttail ", "notail ")
INTERNAL_ROOT = """define hidden i32 @root(i32 %n) {
  %result = notail call i32 @f(i32 %n, ptr null)
  ret i32 %result
}
"""

ACYCLIC = {
    "leaf": make_caller("f", "@g") + LEAF.format("hidden"),
    "cycle-through-non-tail-call": make_caller("f", "@g") + NON_TAIL_CALLER,
    "self-recursive-callee": make_caller("f", "@g") + make_caller("g", "@g"),
    "norecurse-caller": make_caller("f", "@g", attributes="norecurse") + DECLARATION.format(""),
    "norecurse-callee": make_caller("f", "@g") + DECLARATION.format("norecurse"),
    "nocallback-callee": make_caller("f", "@g") + DECLARATION.format("nocallback"),
    "internal-caller": make_caller("f", "@g", "internal") + DECLARATION.format("") + INTERNAL_ROOT,
}
CYCLIC = {
    "mutual": make_caller("f", "@g") + make_caller("g", "@f"),
    "external": make_caller("f", "@g") + DECLARATION.format(""),
    "interposable": make_caller("f", "@g") + LEAF.format("weak hidden"),
    "indirect": make_caller("f", "%target"),
    "address-taken": make_caller("f", "@g", "internal")
    + DECLARATION.format("")
    + "@table = addrspace(1) global ptr @f\n",
}


@pytest.mark.parametrize("name", ACYCLIC)
def test_call_on_no_cycle_becomes_a_non_tail_call(name):
    code = compile_functions(ACYCLIC[name])["f"]
    assert code.count("s_swappc_b64") == code.count("s_setpc_b64") == 1


@pytest.mark.parametrize("name", CYCLIC)
def test_call_that_may_recurse_is_an_error_at_the_call(name):
    with pytest.raises(StructurizeError, match=r"@f: only some lanes .* recurse to @f") as raised:
        compile_amdgpu(CYCLIC[name], "gfx90a")
    assert (raised.value.filename, raised.value.line, raised.value.column) == (None, 8, 3)


def test_recursion_with_a_dynamic_alloca_is_an_error():
    scratch = (
        "  %array = alloca i32, i32 %n, addrspace(5)\n"
        "  store volatile i32 1, ptr addrspace(5) %array\n  %less"
    )
    with pytest.raises(StructurizeError, match="a dynamic 'alloca' cannot become a loop"):
        compile_amdgpu(make_caller("f", "@f").replace("  %less", scratch, 1), "gfx90a")
