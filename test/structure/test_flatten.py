"""Test that flattening keeps the output linear when values are live across a deep nest."""

import pytest

from harness.drivers.core import build_function, build_state
from harness.oracles import jit
from harness.oracles.invariants import FORMS, structurize_and_verify
from harness.oracles.measures import parse_first_function, walk_regions
from llvm_structurize.regions import region_tree
from llvm_structurize.structure.flatten import FlattenOptions, flatten_nests


def build_exit_chain(exit_count, cycle):
    """Return @f with `exit_count` blocks that each define a value and may exit.

    Only the last block passes all the values on. `cycle` is "loop", "irreducible" or "none".
    """
    steps = range(exit_count)
    lines = ["declare void @emit(i32)", "define i32 @f(i32 %a, i32 %b) {", "entry:"]
    lines += ["%side = icmp eq i32 %b, 2"]
    is_irreducible = cycle == "irreducible"
    lines += ["br i1 %side, label %other, label %head" if is_irreducible else "br label %head"]
    incoming = "[ {0}, %entry ]" + (", [ {1}, %last ]" if cycle == "loop" else "")
    if is_irreducible:
        lines += ["other:", *(f"%o{n} = phi i32 [ 1, %entry ], [ %v{n}, %last ]" for n in steps)]
        lines += ["br label %head"]
        incoming += ", [ {2}, %other ]"
    lines += [
        "head:",
        *(f"%p{n} = phi i32 {incoming.format(n, f'%v{n}', f'%o{n}')}" for n in steps),
    ]
    lines += ["br label %step0"]
    for n in steps:
        next_block = f"step{n + 1}" if n + 1 < exit_count else "last"
        lines += [
            f"step{n}:",
            f"%v{n} = add i32 %p{n}, {exit_count}",
            f"call void @emit(i32 %v{n})",
        ]
        lines += [
            f"%c{n} = icmp uge i32 %v{n}, %a",
            f"br i1 %c{n}, label %out, label %{next_block}",
        ]
    last_successor = {"loop": "head", "irreducible": "other", "none": "join"}[cycle]
    lines += [
        "last:",
        f"br label %{last_successor}",
        "out:",
        "call void @emit(i32 -1)",
        "br label %join",
    ]
    lines += ["join:"]
    if cycle == "none":
        lines += [f"%r{n} = phi i32 [ 0, %out ], [ %v{n}, %last ]" for n in steps]
        lines += [f"call void @emit(i32 %r{n})" for n in steps]
    return "\n".join([*lines, "ret i32 0", "}", ""])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("cycle", ["loop", "irreducible", "none"])
def test_ten_times_the_input_gives_at_most_fifteen_times_the_output(cycle, form):
    # Both sizes exceed the limit on the breaks of a SPIR-V loop.
    small, large = (build_exit_chain(exit_count, cycle) for exit_count in (40, 400))
    after = structurize_and_verify(large, form)
    assert len(after) <= 15 * len(structurize_and_verify(small, form))
    jit.assert_same_behavior(large, after, [(a, b) for a in (0, 333, 599, 750) for b in (1, 2)])


@pytest.mark.parametrize(("exit_count", "depth"), [(32, 32), (33, 8), (300, 9), (2300, 10)])
def test_only_nests_deeper_than_the_threshold_are_flattened(exit_count, depth):
    root = region_tree(parse_first_function(build_exit_chain(exit_count, "none")))
    assert max(level for _, level in walk_regions(root)) == depth


def test_every_segment_has_exactly_segment_depth_levels():
    """Block `bN` is at nesting depth N, so the segments are b1-b3, b4-b6, b7-b9 and b10."""
    graph = "; ".join(f"b{depth} -> b{depth + 1} x" for depth in range(10)) + "; b10 -> x; x"
    edges = flatten_nests(
        build_state(build_function(graph)).block_order,
        FlattenOptions(depth_threshold=4, segment_depth=3),
        has_structured_exits=False,
    )
    actual = [(edge.predecessor.name, edge.target.name) for edge in edges]
    assert actual == [("b0", "b4"), ("b0", "b7"), ("b0", "b10")]
