"""`if-convert` speculates only cheap arms that cannot fault, and preserves behavior and form."""

from itertools import pairwise

import pytest

from harness.drivers.host import run_opt
from harness.drivers.tools import CASES, scaled
from harness.generators import shapes
from harness.oracles import jit
from llvm_structurize import Module, structurize, validate_translation


def build_if(arm, *, attribute="", weights="", phi="[ %y, %arm ], [ %b, %entry ]"):
    return f"""\
declare void @emit(i32)
declare i32 @llvm.ctpop.i32(i32)
@word = global i32 7
define i32 @f(i32 {attribute} %a, i32 %b) {{
entry:
  %c = icmp ult i32 %a, 5
  br i1 %c, label %arm, label %join{weights and ", !prof !0"}
arm:
  {arm}
  br label %join
join:
  %r = phi i32 {phi}
  ret i32 %r
}}
!0 = !{{!"branch_weights", {weights or "i32 1, i32 1"}}}
"""


def build_additions(count):
    names = ["%b", *(f"%sum{index}" for index in range(count - 1)), "%y"]
    return "\n".join(f"{new} = add i32 {old}, %a" for old, new in pairwise(names))


def count_blocks(text):
    return len(Module(text).function("f").blocks)


@pytest.mark.parametrize(
    ("arm", "is_converted"),
    [
        ("%y = add nsw i32 %b, 1", True),
        ("%y = udiv i32 %b, 3", True),
        ("%y = call i32 @llvm.ctpop.i32(i32 %b)", True),
        (build_additions(8), True),
        (build_additions(9), False),
        ("%d = or i32 %a, 1 %y = udiv i32 %b, %d", False),
        ("%y = sdiv i32 %a, -1", False),
        ("%y = load i32, ptr @word", False),
        ("%y = add i32 %b, 1 store i32 %y, ptr @word", False),
        ("%y = add i32 %b, 1 call void @emit(i32 %y)", False),
        ("%y = extractelement <8 x i32> zeroinitializer, i32 %a", False),
    ],
)
def test_only_a_cheap_speculatable_arm_is_converted(arm, is_converted):
    before = build_if(arm)
    after = structurize(before, "if-convert,verify<flow>")
    assert count_blocks(after) == (1 if is_converted else 3)
    jit.assert_same_behavior(before, after)


def test_division_by_zero_is_not_speculated():
    assert count_blocks(structurize(build_if("%y = urem i32 %b, 0"), "if-convert")) == 3


def test_uniform_branch_is_kept():
    text = build_if(build_additions(1), attribute="inreg")
    assert structurize(text, "if-convert") == text


def test_max_cost_and_branch_weights_limit_the_arm():
    arm = build_additions(4)
    assert count_blocks(structurize(build_if(arm), "if-convert<max-cost=3>")) == 3
    assert count_blocks(structurize(build_if(arm, weights="i32 1, i32 2000"), "if-convert")) == 3
    assert count_blocks(structurize(build_if(arm, weights="i32 2000, i32 1"), "if-convert")) == 1


def test_speculated_call_loses_noundef():
    arm = "%s = shl i32 %b, %a %y = call noundef i32 @llvm.ctpop.i32(i32 noundef %s)"
    after = structurize(build_if(arm), "if-convert")
    assert count_blocks(after) == 1
    assert "noundef" not in after


@pytest.mark.parametrize(("other", "expected"), [("poison", "ret i32 %y"), ("undef", "freeze")])
def test_undefined_incoming_value_needs_no_select(other, expected):
    before = build_if(build_additions(1), phi=f"[ %y, %arm ], [ {other}, %entry ]")
    after = structurize(before, "if-convert")
    assert "select i1" not in after
    assert expected in after


def test_cheap_arm_of_an_if_else_is_hoisted():
    before = build_if(
        "%y = add i32 %b, 1 br label %join other: call void @emit(i32 %b)",
        phi="[ %y, %arm ], [ 0, %other ]",
    ).replace("label %arm, label %join", "label %arm, label %other")
    after = structurize(before, "if-convert")
    assert Module(after).function("f").blocks[0].definitions == ["%c", "%y"]
    jit.assert_same_behavior(before, after)


def test_arm_that_updates_a_wide_vector_is_not_hoisted():
    before = """\
declare void @use(<4 x i32>)
define void @f(i1 %c, <4 x i32> %v) {
entry:
  br i1 %c, label %arm, label %other
arm:
  %w = insertelement <4 x i32> %v, i32 1, i32 0
  br label %join
other:
  call void @use(<4 x i32> %v)
  br label %join
join:
  %r = phi <4 x i32> [ %w, %arm ], [ %v, %other ]
  ret void
}
"""
    assert count_blocks(structurize(before, "if-convert")) == 4
    assert count_blocks(structurize(before.replace("4 x", "2 x"), "if-convert")) == 3


@pytest.mark.parametrize(
    ("latch_target", "is_converted"), [("label %loop", False), ("label %end", True)]
)
def test_first_arm_of_an_if_else_that_updates_a_loop_variable(latch_target, is_converted):
    text = f"""\
declare void @use(i128)
define void @f(i1 %c, i1 %is_done) {{
entry:
  br label %loop
loop:
  %x = phi i128 [ 0, %entry ]{", [ %next, %latch ]" * (not is_converted)}
  br i1 %c, label %then, label %Flow
then:
  %y = xor i128 %x, 1
  br label %Flow
Flow:
  %is_else = phi i1 [ true, %loop ], [ false, %then ]
  %y.flow = phi i128 [ poison, %loop ], [ %y, %then ]
  br i1 %is_else, label %else, label %latch
else:
  call void @use(i128 %x)
  br label %latch
latch:
  %next = phi i128 [ %y.flow, %Flow ], [ %x, %else ]
  br i1 %is_done, label %end, {latch_target}
end:
  ret void
}}
"""
    assert ("then:" not in structurize(text, "if-convert")) is is_converted


def test_exit_of_a_loop_stays_outside_it():
    before = """\
define i32 @f(i32 %a, i32 %b) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %is_found = icmp eq i32 %i, %a
  br i1 %is_found, label %found, label %latch
latch:
  %next = add i32 %i, 1
  %is_done = icmp eq i32 %next, 9
  br i1 %is_done, label %end, label %loop
found:
  %y = mul i32 %i, %b
  br label %end
end:
  %r = phi i32 [ %y, %found ], [ 0, %latch ]
  ret i32 %r
}
"""
    assert structurize(before, "if-convert") == before


def test_debug_record_of_a_speculated_arm_becomes_undefined():
    before = (CASES / "regressions" / "debug-value-in-empty-arm.ll").read_text()
    after = structurize(before, "if-convert")
    assert "#dbg_value(i32 100" in before
    assert "#dbg_value(i32 100" not in after
    assert count_blocks(after) == count_blocks(
        structurize(run_opt(before, "-strip-debug"), "if-convert")
    )


@pytest.mark.parametrize("prefix", ["", "structurizecfg,", "structurizecfg<loop-selector>,"])
def test_generated_functions_keep_their_behavior(prefix):
    changed_count, count = 0, scaled(12, 1000)
    for seed in range(count):
        features = {"effects": ("none", "mixed")[seed % 2], "types": ("vector", "i1", "poison")}
        source = shapes.generate_sample(seed, blocks=16, **features)
        before = structurize(source, prefix.rstrip(","))
        after = structurize(before, "if-convert" + (prefix and ",verify<flow>"))
        jit.assert_same_behavior(source, after)
        changed_count += after != before
    assert changed_count >= count // 4


UPDATE_BESIDE_NESTED_IF = """declare void @emit(i32)
define i32 @f(i32 %a, i32 %b) {
entry:
  %c = icmp eq i32 %a, 1
  br i1 %c, label %update, label %nested
update:
  %next = add i32 %b, 1
  br label %join
nested:
  %d = icmp slt i32 %a, %b
  br i1 %d, label %effect, label %join
effect:
  call void @emit(i32 %a)
  br label %join
join:
  %more = phi i1 [ false, %update ], [ false, %effect ], [ true, %nested ]
  %count = phi i32 [ %next, %update ], [ %b, %effect ], [ %b, %nested ]
  %r = select i1 %more, i32 %count, i32 -7
  call void @emit(i32 %count)
  ret i32 %r
}
"""


def test_update_in_place_is_selected_on_the_first_condition():
    before = UPDATE_BESIDE_NESTED_IF
    assert structurize(before, "if-convert") == before
    flow = structurize(before, "structurizecfg<else-first>")
    assert "phi i1 [ undef, %entry ]" in flow
    after = structurize(flow, "if-convert,verify<flow>")
    assert "select i1 %c, i32 %b, i32 %next" in after
    jit.assert_same_behavior(before, after)
    assert all(result.is_proved for result in validate_translation(before, after))


@pytest.mark.parametrize("depth", [2, 3])
def test_nested_arms_with_single_input_phis(depth):
    lines = ["define i32 @f(i32 %a, i32 %b) {", "arm0:", "%copy0 = add i32 %b, 1"]
    for n in range(depth):
        lines += [f"%c{n} = icmp sgt i32 %a, {n}", f"br i1 %c{n}, label %arm{n + 1}, label %join"]
        lines += [f"arm{n + 1}:", f"%copy{n + 1} = phi i32 [ %copy{n}, %arm{n} ]"]
    incoming = "".join(f"[ {n}, %arm{n} ], " for n in range(depth))
    lines += [f"%last = xor i32 %copy{depth}, 5", "br label %join", "join:"]
    lines += [f"%result = phi i32 {incoming}[ %last, %arm{depth} ]", "ret i32 %result", "}\n"]
    before = "\n".join(lines)
    after = structurize(before, "if-convert", validate=True)
    assert "br i1" not in after
    jit.assert_same_behavior(before, after)
