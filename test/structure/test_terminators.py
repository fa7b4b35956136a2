"""Test the translation of each kind of terminator to deferred edges."""

import pytest

from harness.drivers.core import BuilderFixture, build_function, build_state
from llvm_structurize.structure.config import FormFeatures


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        ("s -> a; a", "a"),
        ("s -> a b; a; b", "a if %test; b if !%test"),
        ("s -> a a; a", "a"),
        ("e -> s; s -> s x; x", "^ if %test; x if !%test"),
        ("s => d a; a; d", "d if (%key ne 1); a if (%key eq 1)"),
        ("s -> d a a; a; d", "d if ((%key - 1) ugt 1); a if ((%key - 1) ule 1)"),
        ("s -> d a b; a; b; d", "d if ((%key - 1) ugt 1); a if (%key eq 1); b if (%key eq 2)"),
        (
            "s -> d a d a; a; d",
            "d if ((%key ne 1) & (%key ne 3)); a if ((%key eq 1) | (%key eq 3))",
        ),
    ],
)
def test_terminator_becomes_deferred_edges(graph, expected):
    fixture = BuilderFixture(build_state(build_function(graph), FormFeatures(has_else=False)))
    assert sorted(fixture.format_edges(fixture.defer_successors("s")).split("; ")) == sorted(
        expected.split("; ")
    )


def test_duplicate_edges_merge_their_arguments_with_a_select():
    function = build_function("s -> a a; a", a="%x = phi i32 [ 1, %s ], [ 1, %s ]")
    function.blocks[0].terminator.edges[1].args = ["2"]
    fixture = BuilderFixture(build_state(function))
    assert fixture.format_edges(fixture.defer_successors("s")) == "a((%test ? 1 : 2))"


def test_hub_with_three_targets_becomes_a_selector_set():
    fixture = BuilderFixture(build_state(build_function("e -> a b c; a -> b x; b -> c; c -> a; x")))
    assert fixture.format_edges(fixture.defer_successors("irr.hub")) == "c a b by %selector"
