"""Test the effect of a form's features and ordering heuristics on the block order."""

import pytest

from harness.drivers.core import build_function, build_state, format_block_order, get_block_name
from llvm_structurize.analysis.cfg import VirtualEdge
from llvm_structurize.structure.config import ArmOrder, FormFeatures, Ordering

WITH_EXITS = FormFeatures(has_structured_exits=True)
WITH_CONTINUE_TARGETS = FormFeatures(
    has_structured_exits=True, is_continue_target=lambda block, module: block.name != "rejected"
)
EXITING_FIRST = Ordering(ArmOrder.EXITING_FIRST)


def compute_order(graph, features=None, ordering=None, **code):
    return build_state(build_function(graph, **code), features, ordering).block_order


@pytest.mark.parametrize(
    ("graph", "source_order", "exiting_first"),
    [
        ("a -> b c; b -> d; c; d", "a(b(d) c)", "a(c b(d))"),
        ("e -> a j; a -> b c; b -> j; c -> d; d; j", "e(a(b c(d)) j)", "e(a(c(d) b) j)"),
        ("a -> b c; b -> j; c -> j; j", "a(b c j)", "a(b c j)"),
        ("e -> h; h -> x b; b -> h y; x -> z; y; z", "e(h(b ^ x(z) y))", "e(h(b ^ y x(z)))"),
    ],
    ids=["smaller", "one that returns", "a tie", "the exits of a loop"],
)
def test_arm_order(graph, source_order, exiting_first):
    assert format_block_order(compute_order(graph)) == source_order
    assert format_block_order(compute_order(graph, WITH_EXITS, EXITING_FIRST)) == exiting_first


@pytest.mark.parametrize(
    ("tail", "code", "arms"),
    [
        ("x", {}, "b a"),
        ("x", {"x": "call void @emit(i32 0)"}, "a b"),
        ("x", {"x": "%v = phi i32 [ 0, %b ], [ 1, %j ]"}, "a b"),
        ("x -> y; y", {}, "a b"),
    ],
    ids=["only a return", "a call", "a phi", "a successor"],
)
def test_arm_that_precedes_only_a_void_return_is_placed_first(tail, code, arms):
    graph = f"e -> p j; p -> a b; a -> j; b -> x; j -> x; {tail}"
    block_order = compute_order(graph, ordering=Ordering(ArmOrder.MIN_REGISTER_PRESSURE), **code)
    assert f"p({arms})" in format_block_order(block_order)


def test_arm_that_ends_in_continue_is_placed_first():
    graph = "e -> h; h -> a j; a -> on again; on -> j; again -> h; j -> h x; x"
    assert (
        format_block_order(compute_order(graph, WITH_EXITS, EXITING_FIRST))
        == "e(h(a(again on) j ^ x))"
    )


@pytest.mark.parametrize(
    ("loop", "tree", "target"),
    [
        ("h -> b x; b -> c s; c -> s; s -> h", "e(h(b(c) s ^ x))", "s"),
        ("h -> b; b -> s; s -> h x", "e(h(b s ^ x))", "s"),
        ("h -> b x; b -> rejected; rejected -> h", "e(h(b(rejected) ^ x))", "^"),
        ("h -> b x; b -> h s; s -> h", "e(h(b(s) ^ x))", "^"),
        ("h -> h x", "e(h(^ x))", "^"),
        ("h -> i x; i -> s; s -> i h", "e(h(i(s ^) ^ x))", "^"),
    ],
    ids=["for", "do", "rejected", "two back edges", "the header", "in an inner loop"],
)
def test_continue_target(loop, tree, target):
    block_order = compute_order(f"e -> h; {loop}; x", WITH_CONTINUE_TARGETS)
    assert format_block_order(block_order) == tree
    assert get_block_name(block_order, block_order.get_continue_target(1)) == target


def test_an_early_return_stays_in_its_loop_unless_it_calls():
    graph, ordering = "e -> h; h -> x b; b -> r c; c -> h; r; x", Ordering(returns_in_loops=True)
    assert format_block_order(compute_order(graph, WITH_EXITS, ordering)) == "e(h(b(r c) ^ x))"
    with_call = compute_order(graph, WITH_EXITS, ordering, r="call void @emit(i32 0)")
    assert (
        format_block_order(with_call)
        == format_block_order(compute_order(graph, WITH_EXITS))
        == "e(h(b(c) ^ x r))"
    )


def test_an_irreducible_cycle_is_a_loop_under_its_hub():
    block_order = compute_order("e -> a b; a -> b; b -> a x; x")
    assert format_block_order(block_order) == "e(irr.hub(b a ^ x))"
    assert block_order.hubs == {block_order.blocks[1]}


@pytest.mark.parametrize(
    ("graph", "tree"),
    [
        ("a -> b z; b -> c z; c -> d z; d -> z; z", "a(b c(d) z)"),
        ("a -> b; b -> c z; c -> d z; d -> b; z", "a(b(c(d) ^ z))"),
    ],
    ids=["moves a block up", "but not out of its loop"],
)
def test_virtual_edge_reparents_its_target(graph, tree):
    state = build_state(build_function(graph))
    a, _, c, *_ = state.function.blocks
    state.add_virtual_edges([VirtualEdge(a, c)])
    assert format_block_order(state.block_order) == tree


def test_an_else_is_entered_only_from_before_its_then():
    block_order = compute_order("e -> h; h -> a b; a -> j; b -> j; j -> h x; x")
    assert format_block_order(block_order) == "e(h(a b j ^ x))"
    assert [block_order.is_entered_only_before(index, 2) for index in (3, 4, 5)] == [
        True,
        False,
        False,
    ]
    assert not block_order.is_entered_only_before(3, 1)


@pytest.mark.parametrize(
    ("graph", "features", "tree", "cases"),
    [
        ("s -> j a b; a -> j; b -> j; j", FormFeatures(), "s(a b j)", "a b"),
        ("s -> j a b; a -> b; b -> j; j", FormFeatures(), "s(a b j)", "a"),
        ("s -> a b c; a; b -> d; c; d", FormFeatures(), "s(a b(d) c)", "a b c"),
        ("s -> a b c; a; b -> d; c; d", WITH_EXITS, "s(a c b(d))", "a c"),
    ],
    ids=["a join", "a case that another enters", "no join", "the largest case is the merge block"],
)
def test_switch_case_selection(graph, features, tree, cases):
    block_order = compute_order(graph, features, EXITING_FIRST)
    assert format_block_order(block_order) == tree
    assert " ".join(get_block_name(block_order, case) for case in block_order.cases[0]) == cases
