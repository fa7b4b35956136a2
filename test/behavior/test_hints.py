"""Test that `!prof` metadata stays attached to its branch, and is swapped when the branch is
inverted."""

import itertools
import re

import pytest

from harness.drivers.tools import CASES, scaled
from harness.generators import shapes
from harness.oracles.invariants import FORMS, annotate_failures, structurize_and_verify
from llvm_structurize import parse_module


def parse_function(text):
    (function,) = parse_module(text).functions
    return function


def get_weights(function, node):
    definition = node and re.search(rf"(?m)^{node} = (.*)", function.module.text)[1]
    return definition and [int(weight) for weight in re.findall(r"i32 (\d+)", definition)]


def iterate_branch_weights(function, original):
    """Yield (compare, (true weight, false weight)) for each branch or select in `function` whose
    condition is a compare of `original`."""
    predicates, old = (
        dict(re.findall(r"(%\S+) = icmp (\w+)", f.source)) for f in (function, original)
    )
    negations = dict(re.findall(r"(%\S+) = xor i1 (%\S+), true", function.source))
    selects = re.findall(r"= select i1 (%\S+), .*, !prof (!\d+)", function.source)
    terminators = (block.terminator for block in function.blocks if block.terminator.opcode == "br")
    for value, node in [
        *selects,
        *((terminator.value, terminator.metadata.get("prof")) for terminator in terminators),
    ]:
        if (compare := negations.get(value, value)) in old:
            branch_weights = get_weights(function, node)
            is_negated = (value in negations) != (predicates[compare] != old[compare])
            yield (
                compare,
                branch_weights and tuple(branch_weights[::-1] if is_negated else branch_weights),
            )


def get_case_weights(function):
    switches = (b.terminator for b in function.blocks if b.terminator.opcode == "switch")
    return {
        (switch.value, case): weight
        for switch in switches
        if (weights_list := get_weights(function, switch.metadata.get("prof")))
        for case, weight in zip(switch.cases, weights_list[1:], strict=True)
    }


def assert_weights_are_preserved(before, after):
    """Compare the weights in `after` with those in `before`, and return the number of weighted
    branches that remain. A form may fold a branch into a phi."""
    old, new = parse_function(before), parse_function(after)
    expected, actual = dict(iterate_branch_weights(old, old)), set(iterate_branch_weights(new, old))
    for compare, branch_weights in actual:
        assert branch_weights in (None, expected.get(compare)), f"{compare} has the wrong weights"
        assert (compare, expected.get(compare)) in actual, f"{compare} has lost its weights"
    old_cases, new_cases = get_case_weights(old), get_case_weights(new)
    assert all(old_cases[case] == new_cases[case] for case in old_cases.keys() & new_cases.keys())
    return sum(branch_weights is not None for _, branch_weights in actual)


@pytest.mark.parametrize("form", FORMS)
def test_case_file(form):
    before = (CASES / "branch-and-loop-hints.ll").read_text()
    assert assert_weights_are_preserved(before, structurize_and_verify(before, form)) == 2


@pytest.mark.parametrize("form", FORMS)
def test_generated_functions_preserve_weights(form):
    preserved_count = 0
    for shape, seed in itertools.product(shapes.SHAPES, range(scaled(4, 40))):
        before = shapes.generate(shape, 25, seed, hints=True)
        with annotate_failures(f"{shape}, seed {seed}"):
            preserved_count += assert_weights_are_preserved(
                before, structurize_and_verify(before, form)
            )
    assert preserved_count


@pytest.mark.parametrize("form", ["scopenest", "spirv", "regions"])
def test_a_switch_keeps_the_weight_of_each_case(form):
    before = """
define i32 @f(i32 %a) {
entry:
  switch i32 %a, label %other [ i32 7, label %odd  i32 4, label %even  i32 1, label %odd ], !prof !0
even:
  ret i32 0
odd:
  ret i32 1
other:
  ret i32 2
}
!0 = !{!"branch_weights", i32 5, i32 70, i32 40, i32 10}
"""
    branch_weights = get_case_weights(parse_function(structurize_and_verify(before, form)))
    assert branch_weights == {("%a", "7"): 70, ("%a", "4"): 40, ("%a", "1"): 10}


def test_a_branch_that_becomes_a_select_keeps_its_weights():
    before = """
define i32 @f(i1 %c) {
entry:
  br i1 %c, label %join, label %rare, !prof !0
rare:
  br label %join
join:
  %r = phi i32 [ 1, %entry ], [ 2, %rare ]
  ret i32 %r
}
!0 = !{!"branch_weights", i32 99, i32 1}
"""
    assert "%r = select i1 %c, i32 1, i32 2, !prof !0\n" in structurize_and_verify(before, "flow")
