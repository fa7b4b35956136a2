"""`lower-switch` builds a balanced tree over ranges of cases."""

import math

import networkx as nx
import pytest

from harness.oracles import jit
from harness.oracles.measures import parse_first_function
from llvm_structurize import structurize


def build_switch(targets, default="ret i32 -1"):
    """Return a function with a switch. `targets` maps each case value to the returned value."""
    cases = " ".join(f"i32 {value}, label %to{target}" for value, target in targets.items())
    arms = "".join(f"to{n}:\n  ret i32 {n}\n" for n in sorted(set(targets.values())))
    preamble = f"define i32 @f(i32 %a) {{\nentry:\n  switch i32 %a, label %other [ {cases} ]\n"
    return f"{preamble}{arms}other:\n  {default}\n}}\n"


def build_lowered_switch(targets, **options):
    return structurize(build_switch(targets, **options), "lower-switch", verify_each=True)


@pytest.mark.parametrize("count", [2, 7, 64, 1000])
def test_the_tree_is_balanced(count):
    graph = parse_first_function(
        build_lowered_switch({3 * n: n for n in range(count)})
    ).to_networkx()
    assert nx.dag_longest_path_length(graph) == math.ceil(math.log2(count)) + 1


def test_range_of_cases_needs_one_compare():
    assert build_lowered_switch(dict.fromkeys(range(10, 500), 0)).count("icmp") == 1


def test_comparisons_count_ranges_and_not_cases():
    """Eight adjacent ranges need seven pivots, and a bound at each end."""
    assert build_lowered_switch({value: value // 100 for value in range(800)}).count("icmp") == 9


def test_an_unreachable_default_is_not_tested_for():
    assert (
        build_lowered_switch({3 * n: n for n in range(8)}, default="unreachable").count("icmp") == 7
    )


def test_boundary_values_keep_their_targets():
    low, high = -(2**31), 2**31 - 1
    targets = {low: 0, low + 1: 0, -2: 1, -1: 1, 0: 1, 1: 2, 5: 3, 6: 3, 8: 3, high - 1: 4, high: 4}
    values = [*range(low, low + 4), *range(-4, 11), *range(high - 3, high + 1)]
    outcomes = jit.run(build_lowered_switch(targets), [(value,) for value in values])
    assert [result for result, _ in outcomes] == [targets.get(value, -1) for value in values]
