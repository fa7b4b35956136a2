"""The SPIR-V codegen pipeline, on hand-written merge calls."""

import pytest

from harness.drivers import spirv
from harness.drivers.spirv import Merge
from harness.drivers.tools import CASES
from harness.generators import shaders
from llvm_structurize import StructurizeError

EXAMPLE = (CASES / "spirv-merge-calls.ll.txt").read_text()


def build_selection(edges):
    """Return a selection whose arms both return: only `edges` can target its merge block."""
    return shaders.wrap_function(f"""
define i32 @f(i32 %a, i32 %b) {{
entry:
  %less = icmp ult i32 %a, %b
  call void @llvm.spv.selection.merge.p0(ptr blockaddress(@main, %merge), i32 0)
  br i1 %less, label %then, label %else
then:
  ret i32 1
else:
  br {edges}
leave:
  ret i32 2
merge:
  unreachable
}}
""")


def test_declared_merges_are_emitted_unchanged():
    spv = spirv.PIPELINE.second_half(spirv.PIPELINE.first_half(EXAMPLE))
    spirv.validate(spv)
    assert spirv.compute_statistics(spv) == spirv.Statistics(
        instructions=30,
        blocks=8,
        phis=3,
        depth=2,
        merges=(Merge("hdr", "exit", "cont"), Merge("body", "mymerge", None, "DontFlatten")),
    )


def test_first_stage_runs_and_preserves_behavior():
    shader = shaders.generate("c-like", 200, 0, corner_cases=True)
    prepared = spirv.PIPELINE.first_half(shader)
    assert "\ndead:" in shader and "\ndead:" not in prepared
    assert shaders.compute_expected_buffer(prepared) == shaders.compute_expected_buffer(shader)


def test_merge_block_needs_a_predecessor():
    assert spirv.is_valid(
        spirv.PIPELINE.second_half(build_selection("i1 false, label %merge, label %leave"))
    )
    with pytest.raises(StructurizeError, match="LLVM failed"):
        spirv.PIPELINE.second_half(build_selection("label %leave"))


def test_missing_merge_is_invalid():
    lines = [line for line in EXAMPLE.splitlines() if "selection.merge" not in line]
    assert not spirv.is_valid(spirv.PIPELINE.second_half("\n".join(lines)))


def test_unroll_count_follows_the_loop_control_mask():
    text = EXAMPLE.replace("%cont), i32 0)", "%cont), i32 256, i32 4)")
    assert (
        spirv.compute_statistics(spirv.PIPELINE.second_half(text)).merges[0].control
        == "PartialCount 4"
    )
