"""Test that a construct lists each of its live-in values, with its type."""

import pytest

from harness.drivers.core import build_function
from harness.oracles.measures import find_constructs
from llvm_structurize.regions import region_tree


@pytest.mark.parametrize("jumps", [False, True])
@pytest.mark.parametrize(
    ("graph", "code", "inputs"),
    [
        ("e -> h; h -> h x; x", {}, "i1 %test"),
        ("s -> a b j; a -> j; b -> j; j", {}, "i32 %key"),
        (
            "e -> a j; a -> j; j",
            {"e": "%wide = zext i1 %test to i64", "j": "%r = phi i64 [ %wide, %a ], [ 0, %e ]"},
            "i1 %test, i64 %wide",
        ),
    ],
    ids=["a loop's test", "a switch's value", "an output"],
)
def test_construct_lists_its_live_ins(graph, code, inputs, jumps):
    tree = region_tree(build_function(graph, **code), jumps=jumps, terminal_exits=False)
    outermost, *_ = find_constructs(tree)
    assert ", ".join(f"{type_} {value}" for type_, value in outermost.inputs) == inputs
