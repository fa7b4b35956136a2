"""Test the nesting depth in lavapipe, which nests a switch's cases and the code after a structured
exit."""

import pytest

from harness.drivers.core import build_function, build_state
from llvm_structurize.forms.nested_if_chains import MAX_UNROLLED_ITERATIONS, estimate_nesting_depth
from llvm_structurize.structure.build import build_region_tree
from llvm_structurize.structure.config import ArmOrder, FormFeatures, Ordering


@pytest.mark.parametrize(
    ("graph", "depth"),
    [
        ("a -> p b; p -> b; b -> q c; q -> c; c", 1),
        ("a -> b z; b -> c z; c -> z; z", 2),
        ("a -> r b; b -> s c; c -> t d; d -> z; r; s; t; z", 3),
        ("s -> a b c; a -> j; b -> j; c -> j; j", 3),
        ("e -> h; h -> h b; b -> h c; c -> h x; x -> p z; p -> z; z", 3 + MAX_UNROLLED_ITERATIONS),
        ("e -> h; h -> x b; b -> x c; c -> x d; d -> h; x", 3 + MAX_UNROLLED_ITERATIONS),
    ],
    ids=["sequence", "nest", "returns", "cases", "continues", "breaks"],
)
def test_depth_after_nesting(graph, depth):
    state = build_state(
        build_function(graph),
        FormFeatures(has_structured_exits=True),
        Ordering(ArmOrder.EXITING_FIRST),
    )
    assert estimate_nesting_depth(build_region_tree(state)) == depth
