"""The placement tree is the dominator tree, with the blocks after a loop hoisted out of it."""

import pytest

from harness.drivers.core import build_function, format_block_order, get_block_name
from llvm_structurize.analysis.cfg import ControlFlowGraph
from llvm_structurize.analysis.placement import (
    PlacementTree,
    compute_children,
    compute_placement_parents,
    find_bypassing_predecessors,
)

TWO_EXITS = "e -> h; h -> x b; b -> h y; x; y"
OUT_OF_TWO_LOOPS = "e -> o; o -> i; i -> j; j -> far k; k -> i near; near -> o; far"


def build_placement_tree(description):
    graph = ControlFlowGraph(build_function(description))
    parents = compute_placement_parents(graph, graph.loops, graph.dominator)
    return PlacementTree(graph, graph.loops, compute_children(graph.loops, parents))


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        ("a -> b; b -> c; c", "a(b(c))"),
        ("a -> b c; b -> d; c -> d; d", "a(b c d)"),
        ("a -> c b; b -> d; c -> d; d", "a(c b d)"),
        ("a -> c b; b -> c; c", "a(b c)"),
        ("e -> h; h -> h x; x", "e(h(^ x))"),
        ("e -> h; h -> b; b -> h", "e(h(b ^))"),
        (TWO_EXITS, "e(h(b ^ x y))"),
        (OUT_OF_TWO_LOOPS, "e(o(i(j(k) ^ near) ^ far))"),
    ],
)
def test_tree_hoists_blocks_out_of_loops(graph, expected):
    assert format_block_order(build_placement_tree(graph)) == expected


def test_subtrees_and_loops_are_ranges():
    placement = build_placement_tree(OUT_OF_TWO_LOOPS)
    ends = [
        f"{get_block_name(placement, index)}:{index}-{end}"
        for index, end in enumerate(placement.subtree_end)
    ]
    assert " ".join(ends) == "e:0-9 o:1-9 i:2-7 j:3-5 k:4-5 ^:5-6 near:6-7 ^:7-8 far:8-9"
    assert placement.latch == {1: 7, 2: 5}


def test_back_edge_targets_its_virtual_latch():
    placement = build_placement_tree(TWO_EXITS)
    destinations = {
        block.name: [placement.get_destination(index, target) for target in block.successors]
        for block, index in placement.preorder_index.items()
    }
    assert destinations == {"e": [1], "h": [4, 2], "b": [3, 5], "x": [], "y": []}


def test_incoming_edges_are_forward_or_back_edges():
    placement = build_placement_tree("e -> p h; p -> h; h -> h b; b -> h h x; x")
    assert format_block_order(placement) == "e(p h(b ^ x))"
    assert placement.get_forward_predecessors(2) == [0, 1]
    _, _, h, b, _, _ = placement.blocks
    assert placement.get_back_edges(2) == [h.terminator.edges[0], *b.terminator.edges[:2]]


def test_edge_bypasses_the_indices_between_its_endpoints():
    # 0 -> 5, 1 -> 3, 2 -> 3, 3 -> 4 and 4 -> 5.
    assert find_bypassing_predecessors([5, 3, 3, 4, 5, 0]) == [-1, 0, 1, 0, 0, -1]
