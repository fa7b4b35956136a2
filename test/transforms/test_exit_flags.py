"""With `loop-selector`, a flag that leaves a divergent loop is an `i32`, and behavior is kept."""

import pytest

from harness.drivers.tools import scaled
from harness.generators import divergent_idioms, kernels
from harness.oracles import jit
from llvm_structurize import Module, structurize, validate_translation

PIPELINE = "structurizecfg<loop-selector>,verify<flow>"
LOOP = """declare void @emit(i32)
define i32 @f(i32 %a, i32 %b) {
entry:
  %limit = and i32 %b, 7
  br label %header
header:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %sum = add i32 %i, %a
  %odd = trunc i32 %sum to i1
  %more = icmp ult i32 %i, %limit
  br i1 %more, label %latch, label %missing
latch:
  %next = add i32 %i, 1
  %hit = icmp eq i32 %next, %a
  br i1 %hit, label %found, label %header
missing:
  call void @emit(i32 1)
  br label %exit
found:
  call void @emit(i32 2)
  br label %exit
exit:
  %result = select i1 %odd, i32 %sum, i32 -1
  ret i32 %result
}
"""


def find_live_out_booleans(text):
    """Return the `i1` phis, compares and truncations in the loop of `text` that are used later."""
    (function,) = Module(text).functions
    index = next(i for i, block in enumerate(function.blocks) if block.name == "header")
    loop, worklist = {function.blocks[index]}, [function.blocks[index]]
    incoming = function.incoming()
    for block in worklist:
        for predecessor, _ in incoming[block]:
            if predecessor not in loop and predecessor is not function.blocks[0]:
                loop.add(predecessor)
                worklist.append(predecessor)
    defined = {param.name for block in loop for param in block.params if param.type == "i1"}
    defined |= {i.result for block in loop for i in block.find_instructions("icmp", "trunc")}
    later = [block for block in function.blocks if block not in loop]
    return defined & {name for b in later for name in (*b.references, b.terminator.value)}


def test_flag_is_widened_and_data_is_not():
    assert len(find_live_out_booleans(structurize(LOOP, "structurizecfg"))) > 1
    after = structurize(LOOP, PIPELINE)
    assert find_live_out_booleans(after) == {"%odd"}
    jit.assert_same_behavior(LOOP, after)
    assert all(result.is_proved for result in validate_translation(LOOP, after))


@pytest.mark.parametrize(("operand", "is_widened"), [("%a", True), ("%b", False)])
def test_only_a_divergent_loop_is_converted(operand, is_widened):
    before = kernels.build_module([LOOP.replace("%next, %a", f"%next, {operand}")])
    before = before.replace(
        "%more, label %latch, label %missing", "%more, label %latch, label %found"
    )
    before = before.replace("%hit, label %found", "%hit, label %missing")
    assert ("wide" in structurize(before, PIPELINE)) == is_widened


def test_generated_functions_are_equivalent_and_proved():
    changed_count, seeds = 0, range(scaled(20, 2000))
    for seed in seeds:
        before = divergent_idioms.generate(seed)
        after = structurize(before, PIPELINE)
        changed_count += "wide" in after
        jit.assert_same_behavior(before, after)
        assert all(result.is_proved for result in validate_translation(before, after)), seed
    assert changed_count >= len(seeds) / 10
