"""`merge-loops` preserves each lane's behavior, and merges only where that is valid and pays."""

import pytest

from harness.drivers import spirv
from harness.drivers.consumers import lavapipe
from harness.drivers.tools import scaled
from harness.generators import shaders, shapes
from harness.oracles import jit
from llvm_structurize import Module, structurize
from llvm_structurize.analysis.cfg import ControlFlowGraph
from llvm_structurize.cli.llc import run_command
from llvm_structurize.targets import compile_amdgpu, compile_spirv


def build_nest(*, work=40, outer_code="", exit_code="", seed="%a"):
    """Return a nest of 5 outer iterations, whose inner loop has `work` instructions and a trip
    count that depends on `seed`."""
    steps = "\n".join(
        f"%v{n + 1} = {('mul', 'xor')[n % 2]} i32 %v{n}, {2 * n + 12345}" for n in range(work)
    )
    return f"""\
define i32 @f(i32 %a, i32 inreg %b) {{
entry:
  br label %outer
outer:
  %i = phi i32 [ 0, %entry ], [ %i.next, %latch ]
  %sum = phi i32 [ 0, %entry ], [ %v{work}, %latch ]
  %mixed = add i32 %i, {seed}
  %count = and i32 %mixed, 7
  {outer_code}
  br label %inner
inner:
  %j = phi i32 [ 0, %outer ], [ %j.next, %inner ]
  %v0 = phi i32 [ %sum, %outer ], [ %v{work}, %inner ]
  {steps}
  %j.next = add i32 %j, 1
  %is_inner_done = icmp uge i32 %j, %count
  br i1 %is_inner_done, label %latch, label %inner
latch:
  %i.next = add i32 %i, 1
  %is_outer_done = icmp eq i32 %i.next, 5
  br i1 %is_outer_done, label %exit, label %outer
exit:
  {exit_code}
  ret i32 %v{work}
}}
"""


def count_loops(text):
    return len(set(ControlFlowGraph(Module(text).function("f")).headers))


def count_loops_after(passes, **options):
    declarations = "declare void @barrier(i32) convergent\ndeclare void @emit(i32)\n"
    return count_loops(structurize(declarations + build_nest(**options), passes))


def test_expensive_inner_loop_is_merged():
    before = build_nest()
    after = structurize(before, "merge-loops")
    assert count_loops(after) == 1
    jit.assert_same_behavior(before, after)


def test_cheap_inner_loop_is_merged_only_on_request():
    assert count_loops_after("merge-loops", work=4) == 2
    assert count_loops_after("merge-loops<always>", work=4) == 1


def test_inner_loop_with_a_uniform_exit_is_kept():
    assert count_loops_after("merge-loops<always>", seed="%b") == 2


@pytest.mark.parametrize(
    ("options", "expected_count"),
    [
        ({"outer_code": "call void @barrier(i32 0)"}, 2),
        ({"outer_code": "call void @emit(i32 0)"}, 1),
        ({"exit_code": "call void @barrier(i32 0)"}, 1),
        # The uniform %i.next would become divergent.
        ({"exit_code": "call void @barrier(i32 %i.next)"}, 2),
        ({"exit_code": "call void @emit(i32 %i.next)"}, 1),
    ],
)
def test_convergent_operations_are_not_affected(options, expected_count):
    assert count_loops_after("merge-loops<always>", **options) == expected_count


def test_function_that_would_need_a_forbidden_phi_is_unchanged():
    before = "declare void @llvm.lifetime.end.p0(ptr)\n" + build_nest(
        outer_code="%slot = alloca i32", exit_code="call void @llvm.lifetime.end.p0(ptr %slot)"
    )
    assert structurize(before, "merge-loops") == before


def test_hints_of_merged_loops_are_dropped():
    before = build_nest().replace("label %inner\nlatch", "label %inner, !llvm.loop !0\nlatch")
    assert "!llvm.loop" not in structurize(before + "!0 = distinct !{!0}\n", "merge-loops")


def test_generated_functions_keep_their_behavior():
    merged_count, count = 0, scaled(12, 2000)
    for seed in range(count):
        shape = ("c-like", "nested-loops", "structured")[seed % 3]
        before = shapes.generate_sample(seed, shape=shape, blocks=20, types=("vector", "i1"))
        after = structurize(before, "merge-loops<always>")
        jit.assert_same_behavior(before, after)
        merged_count += count_loops(after) < count_loops(before)
    assert merged_count >= count // 3


def test_merged_loop_computes_the_same_on_vulkan():
    shader = shaders.wrap_function(build_nest().replace("inreg ", ""))
    for is_merged, expected_count in ((False, 2), (True, 1)):
        assembly = compile_spirv(shader, filetype="asm", merge_loops=is_merged)
        assert assembly.count(b"OpLoopMerge") == expected_count
    module = compile_spirv(shader, merge_loops=True)
    spirv.validate(module)
    buffers = lavapipe.run_all([(module, shaders.build_input_buffer())])
    assert buffers == [shaders.compute_expected_buffer(shader)]


@pytest.mark.parametrize("flag", ["-mcpu=gfx90a", "-mtriple=spirv-unknown-vulkan1.3-compute"])
def test_command_line_flag(flag, tmp_path):
    nest = build_nest().replace("inreg ", "")
    if "gfx" in flag:
        text, expected = nest, compile_amdgpu(nest, "gfx90a", filetype="asm", merge_loops=True)
        assert b"%merged.loop" in expected
    else:
        text = shaders.wrap_function(nest)
        expected = compile_spirv(text, filetype="asm", merge_loops=True)
    (tmp_path / "nest.ll").write_text(text)
    assert run_command([str(tmp_path / "nest.ll"), flag, "-merge-loops"]) == 0
    assert (tmp_path / "nest.s").read_bytes() == expected
