"""Test that an if chain has no phi after a case that passes its value through unchanged."""

import itertools
import re

import pytest

from harness.oracles import jit
from llvm_structurize import structurize

CHANGED, UNCHANGED, RECOMPUTED, LITERAL = "%new{}", "%b", "%same{}", "7"


def build_switch(values):
    """Return @f with a switch whose case N passes `values[N]` to the join. The last is the
    default."""
    case_count = len(values)
    cases = "".join(f" i32 {n}, label %case{n}" for n in range(case_count - 1))
    arms = "".join(
        f"case{n}:\n  call void @emit(i32 {n})\n  %new{n} = add i32 %b, {n + 1}\n"
        f"  %same{n} = add i32 %b, 0\n  br label %join\n"
        for n in range(case_count)
    )
    inputs = ", ".join(f"[ {value.format(n)}, %case{n} ]" for n, value in enumerate(values))
    return (
        "declare void @emit(i32)\ndefine i32 @f(i32 %a, i32 %b) {\nentry:\n"
        f"  switch i32 %a, label %case{case_count - 1} [{cases} ]\n{arms}"
        f"join:\n  %r = phi i32 {inputs}\n  ret i32 %r\n}}\n"
    )


@pytest.mark.parametrize(
    ("values", "phi_count"),
    [
        ([CHANGED, CHANGED, CHANGED, CHANGED], 4),
        ([CHANGED, UNCHANGED, UNCHANGED, CHANGED], 2),
        ([UNCHANGED, CHANGED, UNCHANGED, UNCHANGED], 1),
        ([LITERAL, CHANGED, LITERAL, CHANGED], 2),
        ([CHANGED, RECOMPUTED, RECOMPUTED, CHANGED], 4),
    ],
)
def test_only_a_case_that_changes_the_value_has_a_phi(values, phi_count):
    assert len(re.findall("phi i32", structurize(build_switch(values)))) == phi_count


@pytest.mark.parametrize("first", [CHANGED, UNCHANGED, LITERAL])
def test_every_combination_of_cases_preserves_behavior(first):
    inputs = [(case, 100) for case in range(5)]
    for rest in itertools.product([CHANGED, UNCHANGED, LITERAL], repeat=3):
        before = build_switch([first, *rest])
        jit.assert_same_behavior(before, structurize(before), inputs)
