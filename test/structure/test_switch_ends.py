"""Test that a join inside a switch's last case can become the merge block of that switch or an
outer one."""

import pytest

from harness.generators.sketch import build_sketch
from harness.oracles.invariants import check_pipelines, check_waves

JOINS = """
    first* -> p q; p -> second m; q* -> m; m* -> second
    second* -> p2 q2; p2 -> third m2; q2* -> m2; m2* -> third
"""
IN_LOOP_WITH_SWITCH_HEADER = f"""
    entry -> before x y; x*; y*; before -> head
    head -> first v w; v -> test; w -> test {JOINS} third* -> test
    test -> out head; out*"""
IN_NESTED_SWITCHES = f"entry -> inner x y; x*; y*; inner -> first v w; v*; w* {JOINS} third*"


@pytest.mark.parametrize("graph", [IN_LOOP_WITH_SWITCH_HEADER, IN_NESTED_SWITCHES])
def test_more_joins_than_switches(graph):
    check_pipelines(build_sketch(graph), ["scopenested", "spirv-structurizer"])
    check_waves(build_sketch(graph), lanes=64)
