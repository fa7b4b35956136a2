"""Test which edges need a flag in a form with structured exits, and which blocks are cloned to
avoid it."""

import pytest

from harness.drivers.core import build_function, build_state, get_block_name
from llvm_structurize.structure.config import ArmOrder, FormFeatures, Limits, Ordering
from llvm_structurize.structure.unstructured_edges import (
    find_unstructured_edges,
    hoist_switch_merges,
    select_edges_to_clone,
)

GOTO = "a -> b c; b -> t x; x -> c; c -> t; t"
CONTINUE = "e -> h; h -> a x; a -> b c; b -> s d; d -> c; c -> k; k -> s; s -> h; x"
TWO_CONTINUES = "e -> h; h -> a x; a -> b c; b -> d s; d -> j; c -> k s; k -> j; j -> h; s -> h; x"
CALL = "call void @emit(i32 0)"


def build_state_with_exits(graph, budget=0, **code):
    return build_state(
        build_function(graph, **code),
        FormFeatures(has_structured_exits=True),
        limits=Limits(budget),
    )


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        (GOTO, ["b to t bypasses c"]),
        ("a -> b d; b -> c d; c -> e; d -> e; e", ["c to e bypasses d"]),
        (CONTINUE, ["b to s bypasses c"]),
        ("a -> b c; b -> j; c -> j; j", []),
        ("a -> b j; b -> c j; c -> j; j", []),
        ("e -> h; h -> a j; a -> h b; b -> x j; j -> h; x", []),
        ("s -> a b j; a -> p q; p -> j q; q -> j; b -> j; j", []),
        ("e -> s m; s -> a b j; a -> t; b -> j; j -> m; m -> t; t", ["a to t bypasses j"]),
    ],
    ids=["goto", "and", "to a latch", "else", "nest", "loop exits", "break", "out of a switch"],
)
def test_unstructured_edges(graph, expected):
    block_order = build_state_with_exits(graph).block_order
    actual = [
        "{} to {} bypasses {}".format(
            *(
                get_block_name(block_order, index)
                for index in (edge.predecessor, edge.target, edge.bypassed)
            )
        )
        for edge in find_unstructured_edges(block_order)
    ]
    assert actual == expected


@pytest.mark.parametrize(
    ("graph", "budget", "code", "expected"),
    [
        (GOTO, 100, {}, ["c for a"]),
        (GOTO, 1, {}, []),
        (GOTO, 100, {"c": CALL}, []),
        (GOTO, 100, {"c": "; ".join(["store i32 0, ptr @cell"] * 4)}, ["c for a"]),
        (GOTO, 100, {"c": "; ".join(["store i32 0, ptr @cell"] * 5)}, []),
        (CONTINUE, 100, {}, ["s for b"]),
        (CONTINUE, 100, {"s": CALL}, []),
        (TWO_CONTINUES, 100, {"j": CALL}, ["s for b"]),
    ],
    ids=[
        "bypassed",
        "no budget",
        "a call",
        "cost equal to a flag",
        "cost above a flag",
        "latch",
        "latch with a call",
        "only the last edge keeps the original latch",
    ],
)
def test_edges_selected_for_cloning(graph, budget, code, expected):
    state = build_state_with_exits(graph, budget, **code)
    selected = select_edges_to_clone(state.function, state.block_order, state.clone_budget)
    assert [
        f"{edge.target.name} for {predecessor.name}" for predecessor, edge in selected
    ] == expected


JOINS = "first -> p q; p -> second m; q -> m; m -> second; second"
TWO_JOINS = f"{JOINS} -> p2 q2; p2 -> third m2; q2 -> m2; m2 -> third; third"


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        (f"s -> first v w; v; w; {JOINS}", ["s at second"]),
        (f"o -> s x y; x; y; s -> first v w; v; w; {TWO_JOINS}", ["s at second", "o at third"]),
        (f"e -> s; s -> body v w; v -> s; w -> s; body -> first s; {JOINS}", []),
    ],
    ids=["innermost switch", "outer switch", "not after its loop"],
)
def test_join_that_needs_a_flag_becomes_a_switch_merge_block(graph, expected):
    state = build_state(
        build_function(graph),
        FormFeatures(has_structured_exits=True),
        Ordering(ArmOrder.EXITING_FIRST),
    )
    actual = hoist_switch_merges(state.block_order)
    assert [f"{switch.name} at {join.name}" for switch, join in actual] == expected
