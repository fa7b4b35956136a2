r"""Raises a tree of compares on one value to a switch.

         x < 2
        /     \                      switch max(x, 0): 0 -> d
    x == 1    x < 3        =>                          1 -> a
     /  \      /  \                                    2 -> b
    a    d    b    c                                else -> c

LLVM's code generator lowers each switch before it structurizes. In Flow form every test of such a
tree is an if with an else, which takes twice the lane-mask instructions of an if in the if chain
that a switch becomes. Linear in the tests, times the depth of the tree.
"""

from __future__ import annotations

from typing import Final, NamedTuple

from ...analysis.cfg import ControlFlowGraph
from ...analysis.def_use import UseIndex
from ...analysis.register_pressure import count_vector_words
from ...ir import Block, Branch, Edge, Function, Opaque, Switch
from ...ir.types import Type, TypeTable
from ..debug_records import invalidate_debug_uses
from ..utils import remove_dead_blocks
from .intervals import (
    Interval,
    complement_intervals,
    compute_true_intervals,
    get_right_constant,
    intersect_intervals,
)

_MAX_CASES: Final = 1024
_MAX_VECTOR_WORDS: Final = 2


class _RangeTest(NamedTuple):
    type: Type
    value: str
    true_intervals: list[Interval]
    instruction_count: int
    """The number of its instructions: the compare, and an `add` or `sub` if it has an offset."""


class _Leaf(NamedTuple):
    interval: Interval
    edge: Edge


def raise_switch(function: Function) -> bool:
    """Raise each compare tree of `function` to a switch, and return whether it had any."""
    if any(isinstance(block.terminator, Opaque) for block in function.blocks):
        return False
    graph, uses = ControlFlowGraph(function), UseIndex(function)
    tests = {
        block: test
        for block in graph.blocks
        if (test := _match_range_test(block, function.module.types))
    }
    inner_blocks = {
        block
        for block, test in tests.items()
        if len(graph.predecessors[graph.rpo_index[block]]) == 1
        and _has_only_test(block, test, uses)
    }
    above_vector_phis = _find_dominators_of_vector_phis(graph, function.module.types)
    absorbed: set[Block] = set()
    skipped: set[Block] = set()
    for root in tests:
        if root not in absorbed and root not in skipped:
            leaves, members = _collect_leaves(root, tests, inner_blocks)
            if not above_vector_phis.isdisjoint([root, *members]):
                skipped.update(members)
            elif members and _try_emit_switch(function, root, tests[root], leaves):
                absorbed.update(members)
    if absorbed:
        invalidate_debug_uses(function, [name for block in absorbed for name in block.definitions])
        remove_dead_blocks(function, ControlFlowGraph(function))
    return bool(absorbed)


def _find_dominators_of_vector_phis(graph: ControlFlowGraph, types: TypeTable) -> set[Block]:
    """Return the immediate dominator of each join that has a phi of a wide vector.

    The arms of a tree update such a vector in place, but an if chain copies it for each case.
    """
    return {
        graph.blocks[graph.dominator[index]]
        for block, index in graph.rpo_index.items()
        if not graph.has_unique_forward_predecessor(index)
        and any(count_vector_words(each.type, types) > _MAX_VECTOR_WORDS for each in block.params)
    }


def _match_range_test(block: Block, types: TypeTable) -> _RangeTest | None:
    """Return the test of `block`, if it branches on a compare of `value + offset` and a
    constant."""
    branch = block.terminator
    if not isinstance(branch, Branch) or block.definitions[-1:] != [branch.value]:
        return None
    if branch.metadata.keys() - {"dbg"}:
        return None
    compare = block.find_definition(branch.value)
    if compare is None or compare.opcode != "icmp":
        return None
    constant = get_right_constant(compare, types)
    if constant is None or block.has_code(compare.end):
        return None
    type_, value = types.parse(compare.operands[0].type), compare.operands[0].value
    offset, instruction_count = 0, 1
    previous = block.find_definition(value) if block.definitions[-2:-1] == [value] else None
    if previous and previous.opcode in ("add", "sub"):
        addend = get_right_constant(previous, types)
        if addend is not None and not block.has_code(previous.end, compare.offset):
            value = previous.operands[0].value
            offset, instruction_count = (
                addend if previous.opcode == "add" else -addend,
                2,
            )
    intervals = compute_true_intervals(compare.predicate, constant, offset, type_.bits)
    return _RangeTest(type_, value, intervals, instruction_count)


def _has_only_test(block: Block, test: _RangeTest, uses: UseIndex) -> bool:
    """Return whether `block` has only the code of `test`, with no other uses, so it can be
    erased."""
    instruction_count = sum(not instruction.is_debug for instruction in block.instructions)
    have_one_use = all(uses.count_uses(name) == 1 for name in block.definitions)
    return instruction_count == test.instruction_count and have_one_use and not block.params


def _collect_leaves(
    root: Block, tests: dict[Block, _RangeTest], inner_blocks: set[Block]
) -> tuple[list[_Leaf], list[Block]]:
    """Return the leaves of the tree at `root` in ascending order, and the tree's other blocks."""
    root_test = tests[root]
    sign_bit = 1 << root_test.type.bits - 1
    leaves, members = [], []
    worklist = [(root, [Interval(-sign_bit, sign_bit - 1)])]
    while worklist:
        block, intervals = worklist.pop()
        true_intervals = tests[block].true_intervals
        sides = (
            intersect_intervals(intervals, true_intervals),
            intersect_intervals(intervals, complement_intervals(true_intervals, sign_bit)),
        )
        for edge, side in zip(block.terminator.edges, sides, strict=True):
            target = edge.target
            if (
                target in inner_blocks
                and (tests[target].type, tests[target].value) == root_test[:2]
            ):
                members.append(target)
                worklist.append((target, side))
            else:
                leaves += [_Leaf(interval, edge) for interval in side]
    return sorted(leaves, key=lambda leaf: leaf.interval), members


def _try_emit_switch(
    function: Function, root: Block, test: _RangeTest, leaves: list[_Leaf]
) -> bool:
    """Terminate `root` with a switch over `leaves`, unless it would have 0 or too many cases.

    The highest values take the default. If the lowest have another target, they are clamped to one
    case.
    """
    lowest, default = leaves[0], leaves[-1].edge
    case_leaves = [leaf for leaf in leaves if not leaf.edge.is_equivalent(default)]
    is_clamped = bool(case_leaves) and case_leaves[0] is lowest
    if is_clamped:
        case_leaves[0] = _Leaf(Interval(lowest.interval.high, lowest.interval.high), lowest.edge)
    if not 0 < sum([high - low + 1 for (low, high), _ in case_leaves]) <= _MAX_CASES:
        return False
    type_, value, floor = test.type.text, test.value, lowest.interval.high
    if is_clamped:
        below, key = (
            function.create_unique_name("below", value),
            function.create_unique_name("key", value),
        )
        root.append(f"{below} = icmp slt {type_} {value}, {floor}")
        root.append(f"{key} = select i1 {below}, {type_} {floor}, {type_} {value}")
        value = key
    switch = Switch(type_, value, [], [Edge(default.target, default.args[:])])
    for (low, high), edge in case_leaves:
        for case in range(low, high + 1):
            switch.cases.append(str(case))
            switch.edges.append(Edge(edge.target, edge.args[:]))
    switch.metadata = root.terminator.metadata
    root.terminator = switch
    return True
