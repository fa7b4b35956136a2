"""A transform with no effect returns False, so the function is neither printed nor verified
again."""

import pytest

from harness.drivers.core import build_function
from llvm_structurize.pipeline.registry import PASSES, PassKind

TRANSFORMS = [
    name for name, entry in PASSES.items() if entry.kind is PassKind.TRANSFORM and not entry.form
]


@pytest.mark.parametrize("name", TRANSFORMS)
def test_simple_loop_is_unchanged(name):
    function = build_function("e -> h; h -> b x; b -> h; x")
    before = str(function)
    assert PASSES[name].run(function) is False
    assert str(function) == before


def test_compares_with_a_single_target_are_not_raised():
    code = {"p": "%one = icmp eq i32 %key, 1", "q": "%two = icmp eq i32 %key, 2"}
    function = build_function("p -> x q; q -> x y; x; y", **code)
    p, q, x, _ = function.blocks
    p.terminator.value, q.terminator.value = "%one", "%two"
    q.terminator.edges[1].target = x
    assert PASSES["raise-switch"].run(function) is False
