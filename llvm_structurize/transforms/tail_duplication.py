"""Tail duplication: gives each early return its own clone of a shared return tail.

g1 -> g2 -> b            g1 -> g2 -> b
 |     |    |     =>      |     |    |        Each early exit then needs no flag and no
 +--> ret <-+            ret   ret  ret       nesting. Linear in the number of early exits.
"""

from __future__ import annotations

from collections.abc import Set
from operator import mul

from ..analysis.cfg import ControlFlowGraph
from ..analysis.rpo_index import NO_RPO_INDEX
from ..analysis.side_effects import (
    can_duplicate,
    count_instructions_up_to,
    estimate_instruction_count,
)
from ..ir import Block, Edge, Function, Jump, Switch
from .utils import isolate_terminating_calls, remove_dead_blocks, require_movable_edges


class CloneBudget:
    """The number of instructions that cloning may still add: initially `percent` of `function`."""

    def __init__(self, function: Function, percent: int) -> None:
        self.function = function
        self.percent = percent
        self.remaining: int | None = None

    def try_spend(self, cost: int) -> bool:
        """Subtract `cost` instructions if that many remain, and return whether they did."""
        if self.remaining is None:
            self.remaining = mul(estimate_instruction_count(self.function), self.percent) // 100
        if cost > self.remaining:
            return False
        self.remaining -= cost
        return True


def clone_for_edge(function: Function, predecessor: Block, edge: Edge, length: int = 1) -> Block:
    """Clone for `edge` a chain of `length` blocks from its target, and return the clone's block.

    The clone is appended to `predecessor` if that has no other edge. The values of the cloned
    blocks must have no use outside them.
    """
    destination = predecessor
    if not isinstance(predecessor.terminator, Jump):
        destination = Block(function.fresh("copy", edge.target.name))
        function.blocks.append(destination)
        destination.terminator = Jump(Edge(edge.target, edge.args))
        edge.target, edge.args = destination, []
    mapping: dict[str, str] = {}
    for _ in range(length):
        (outgoing,) = destination.terminator.edges
        block = outgoing.target
        for param, arg in zip(block.params, outgoing.args, strict=True):
            mapping[param.name] = arg or function.module.undef_value
        mapping.update(
            (name, function.create_unique_name("copy", name)) for name in block.definitions
        )
        edges = [Edge(edge.target, edge.args) for edge in block.terminator.edges]
        terminator = block.terminator.copy_with_edges(edges)
        clone = block.copy(block.name)
        clone.terminator = terminator
        function.replace_uses(mapping, [clone])
        destination.append_body(clone)
        destination.terminator = terminator
    return destination


_MAX_UNBUDGETED_SIZE = 4
"""The maximum instruction count of a tail that is duplicated regardless of the budget."""

_MAX_BUDGETED_SIZE = 12
"""The maximum instruction count of a tail whose clones count against the budget."""

_MAX_TAIL_BLOCKS = 4


def duplicate_return_tails(function: Function) -> bool:
    """Give each early return of `function` its own return tail, and return whether it changed."""
    require_movable_edges(function)
    changed = isolate_terminating_calls(function)
    if not duplicate_tails(function, ControlFlowGraph(function), None):
        return changed
    remove_dead_blocks(function, ControlFlowGraph(function))
    return True


def duplicate_tails(
    function: Function,
    graph: ControlFlowGraph,
    budget: CloneBudget | None,
    joins: Set[Block] = frozenset(),
) -> bool:
    """Duplicate the return tails that contain none of `joins`, and return whether any was.

    A `budget` allows longer tails too. One of 0% allows only a bare `ret` or `unreachable`.
    """
    max_size = (
        _MAX_UNBUDGETED_SIZE if budget is None else _MAX_BUDGETED_SIZE if budget.percent else 0
    )
    incoming = function.incoming()
    changed = False
    # Visit successors first: a block with an appended clone may itself become a tail.
    for block in reversed(graph.blocks):
        if len(incoming[block]) < 2 or not (tail := _find_return_tail(block, max_size)):
            continue
        if not joins.isdisjoint(tail):
            continue
        edges_by_predecessor: dict[tuple[object, ...], tuple[Block, list[Edge]]] = {}
        for predecessor, edge in incoming[block]:
            if predecessor in graph.rpo_index:
                edges_by_predecessor.setdefault((predecessor, *edge.args), (predecessor, []))[
                    1
                ].append(edge)
        edge_groups = sorted(
            edges_by_predecessor.values(), key=lambda group: graph.rpo_index[group[0]]
        )
        if len(edge_groups) < 2 or _is_simple_join(
            graph, [predecessor for predecessor, _ in edge_groups]
        ):
            continue
        size = sum(tail.values())
        is_unbudgeted = size <= _MAX_UNBUDGETED_SIZE and not any(
            b.count_keywords("store") for b in tail
        )
        cost = size * (len(edge_groups) - 1)
        if is_unbudgeted or (
            budget and not _is_switch_merge(graph, block) and budget.try_spend(cost)
        ):
            for predecessor, (edge, *duplicates) in edge_groups[:-1]:
                destination = clone_for_edge(function, predecessor, edge, len(tail))
                for duplicate in duplicates:
                    duplicate.target, duplicate.args = destination, []
            changed = True
    return changed


def _find_return_tail(block: Block, max_size: int) -> dict[Block, int] | None:
    """Map the blocks from `block` to the exit to their sizes, or return None if not duplicable."""
    chain = [block]
    while isinstance(chain[-1].terminator, Jump) and len(chain) < _MAX_TAIL_BLOCKS:
        chain += chain[-1].successors
    if chain[-1].terminator.edges:
        return None
    sizes: dict[Block, int] = {}
    for tail_block in chain:
        size = count_instructions_up_to(tail_block, max_size - sum(sizes.values()))
        if size is None or not can_duplicate(tail_block):
            return None
        sizes[tail_block] = size
    return sizes


def _is_switch_merge(graph: ControlFlowGraph, block: Block) -> bool:
    """Return whether a `break` reaches `block`, which makes an early exit as cheap as a return."""
    return isinstance(graph.blocks[graph.dominator[graph.rpo_index[block]]].terminator, Switch)


def _is_simple_join(graph: ControlFlowGraph, predecessors: list[Block]) -> bool:
    """Return whether `predecessors` are the single-block arms of one selection construct."""
    headers = {
        header
        for predecessor in predecessors
        for header in graph.predecessors[graph.rpo_index[predecessor]] or [NO_RPO_INDEX]
    }
    return len(headers) == 1 and all(
        isinstance(predecessor.terminator, Jump) for predecessor in predecessors
    )
