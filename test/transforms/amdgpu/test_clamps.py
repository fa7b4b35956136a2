"""`fold-clamps` removes a clamp that is only compared, and preserves behavior."""

import itertools

import pytest

from harness.oracles import jit
from llvm_structurize import structurize, validate_translation

PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
INPUTS = [(value, 0) for value in (-128, -127, *range(-9, 12), 126, 127)]


def build_function(body, floor=2, name="f"):
    """Return a function in which `body` computes %test from %key, an `i8` clamped to `floor`."""
    return f"""define i32 @{name}(i32 %a, i32 %b) {{
entry:
  %x = trunc i32 %a to i8
  %below = icmp slt i8 %x, {floor}
  %key = select i1 %below, i8 {floor}, i8 %x
  br label %next
next:
  {body}
  %result = zext i1 %test to i32
  ret i32 %result
}}
"""


def test_every_compare_is_preserved():
    cases = itertools.product(PREDICATES, (-3, 2), (-4, 0, 2, 3), ("", "add", "sub"))
    before = ""
    for index, (predicate, floor, bound, opcode) in enumerate(cases):
        offset = f"%offset = {opcode} i8 %key, 4\n  " if opcode else ""
        compare = f"%test = icmp {predicate} i8 {'%offset' if opcode else '%key'}, {bound}"
        before += build_function(offset + compare, floor, f"f{index}")
    after = structurize(before, "fold-clamps")
    assert after.count("select") < 0.6 * before.count("select")  # The rest wrap or are constant.
    jit.assert_same_behavior(before, after, INPUTS)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("%test = icmp eq i8 %key, 2", "%test = icmp sle i8 %x, 2"),
        ("%test = icmp eq i8 %key, 3", "%test = icmp eq i8 %x, 3"),
        ("%test = icmp ugt i8 %key, 4", "%test = icmp sge i8 %x, 5"),
        ("%o = sub i8 %key, 2\n  %test = icmp ule i8 %o, 3", "%test = icmp sle i8 %x, 5"),
        ("%o = sub nsw i8 %key, 4\n  %test = icmp ult i8 %o, 3", "%o = sub i8 %x, 4"),
    ],
)
def test_compare_uses_unclamped_value(body, expected):
    after = structurize(build_function(body), "fold-clamps")
    assert expected in after
    assert "%key" not in after and "%below" not in after


@pytest.mark.parametrize(
    "body",
    [
        "%c = icmp eq i8 %key, 3\n  %test = icmp eq i8 %key, %x",
        "%c = icmp eq i8 %key, 3\n  %test = and i1 %c, %below",
        "%o = add i8 %key, 1\n  %c = icmp eq i8 %o, 5\n  %test = trunc i8 %o to i1",
        "%o = add i8 %key, 1\n  %p = add i8 %o, 1\n  %test = icmp eq i8 %p, 5",
    ],
)
def test_clamp_with_another_use_stays(body):
    before = build_function(body)
    assert structurize(before, "fold-clamps") == before


def test_lowered_switch_has_no_clamp_and_is_proved():
    before = """declare void @emit(i32)
define i32 @f(i32 %a, i32 %b) {
entry:
  %low = icmp slt i32 %a, 1
  br i1 %low, label %first, label %node
node:
  %one = icmp eq i32 %a, 1
  br i1 %one, label %second, label %join
first:
  call void @emit(i32 1)
  br label %join
second:
  call void @emit(i32 2)
  br label %join
join:
  ret i32 %b
}
"""
    assert "select" in structurize(before, "raise-switch,structurizecfg")
    after = structurize(before, "raise-switch,structurizecfg,fold-clamps,verify<flow>")
    assert "select" not in after
    jit.assert_same_behavior(before, after, INPUTS)
    assert all(result.is_proved for result in validate_translation(before, after))
