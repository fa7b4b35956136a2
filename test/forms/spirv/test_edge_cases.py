"""Test CFGs at the boundary of one of the SPIR-V form's rules."""

import pytest

from harness.generators.sketch import build_sketch
from harness.oracles import jit
from harness.oracles.invariants import check_pipelines
from llvm_structurize import structurize


@pytest.mark.parametrize("case", ["p -> head", "p -> out head; out"])
def test_self_looping_switch_whose_cases_all_exit_has_a_merge_block(case):
    graph = f"entry -> head; head -> p head q; {case}; q -> head"
    check_pipelines(build_sketch(graph), ["spirv-structurizer", "scopenested"])


@pytest.mark.parametrize(("return_count", "expected_count"), [(32, 32), (33, 1)])
def test_returns_are_unified_only_above_the_limit(return_count, expected_count):
    early_exits = [f"g{n} -> r{n} g{n + 1}; r{n}" for n in range(return_count - 1)]
    before = build_sketch("; ".join([*early_exits, f"g{return_count - 1}"]))
    after = structurize(before, "spirv-structurizer,verify<spirv>")
    assert after.count("ret i32") == expected_count
    jit.assert_same_behavior(before, after)


def test_a_nest_of_ifs_can_be_flattened_to_one_level():
    headers = [f"if{n} -> if{n + 1} end{n}" for n in range(6)]
    merges = [f"end{n} -> end{n - 1}" for n in range(5, 0, -1)]
    before = build_sketch("; ".join([*headers, "if6 -> end5", *merges, "end0"]))
    after = structurize(before, "spirv-structurizer<max-depth=1>,verify<spirv>")
    jit.assert_same_behavior(before, after)
