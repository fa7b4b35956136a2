r"""Gives every loop one exit block.

    +-> a --> x          +-> a --\        /-> x
    |   |          =>    |   |    hub ---
    +-- b --> y          +-- b --/        \-> y

An edge that exits several loops passes the hub of each, so its cost is linear in their number.
"""

from __future__ import annotations

from ..analysis.cfg import ControlFlowGraph
from ..analysis.constraints import get_phi_rules
from ..analysis.convergence_tokens import extend_loops, find_tokens
from ..analysis.def_use import UseIndex
from ..analysis.placement import PlacementTree, compute_children, compute_placement_parents
from ..analysis.rpo_index import NO_RPO_INDEX, RPOIndex
from ..analysis.uniformity.coalescing import CoalescingClasses, SlotAllocator
from ..ir import Block, Edge, Function
from .irreducible import fix_irreducible
from .loop_hints import attach_hints, detach_hints
from .ssa import remove_trivial_synthetic_phis, repair_ssa
from .token_uses import split_at_outer_tokens
from .utils import (
    add_hub,
    isolate_terminating_calls,
    move_before_targets,
    remove_dead_blocks,
    require_movable_edges,
)


def unify_loop_exits(function: Function) -> bool:
    """Give every loop of `function` one exit block, and return whether `function` changed."""
    changed = fix_irreducible(function)
    changed |= split_at_outer_tokens(function, ControlFlowGraph(function), UseIndex(function))
    placement = _compute_placement(function)
    if not _process_loop_exits(placement, function, add_hubs=False):
        return changed
    require_movable_edges(function)
    remove_dead_blocks(function, placement.graph)
    if isolate_terminating_calls(function):
        placement = _compute_placement(function)
    hints = detach_hints(placement.graph)
    repair_ssa(function, placement, UseIndex(function), get_phi_rules(function))
    _process_loop_exits(placement, function, add_hubs=True)
    remove_trivial_synthetic_phis(function)
    if hints:
        attach_hints(ControlFlowGraph(function), hints)
    return True


def _compute_placement(function: Function) -> PlacementTree:
    graph = ControlFlowGraph(function)
    assert graph.loops
    loops = extend_loops(graph, graph.loops, find_tokens(function, graph, UseIndex(function)))
    parents = compute_placement_parents(graph, loops, graph.dominator)
    return PlacementTree(graph, loops, compute_children(loops, parents))


def _process_loop_exits(placement: PlacementTree, function: Function, *, add_hubs: bool) -> bool:
    """Return whether any loop has several exit blocks. With `add_hubs`, unify them, innermost
    first."""
    graph, loops = placement.graph, placement.loops
    # The exit edges of each loop, by target.
    exit_edges: dict[RPOIndex, dict[Block, list[Edge]]] = {}
    for block, rpo_index in graph.rpo_index.items():
        for edge, successor in zip(
            block.terminator.edges, graph.successors[rpo_index], strict=True
        ):
            if loops.find_outermost_exited_loop(rpo_index, successor) != NO_RPO_INDEX:
                exits = exit_edges.setdefault(loops.get_innermost_loop(rpo_index), {})
                exits.setdefault(edge.target, []).append(edge)
    hubs, slots = [], SlotAllocator(function, CoalescingClasses(function, graph))
    for loop in sorted(loops.headers, reverse=True):
        exits = exit_edges.pop(loop, {})
        if len(exits) > 1:
            if not add_hubs:
                return True
            hubs.append(hub := add_hub(function, "loop.exit", exits, slots))
            exits = {edge.target: [edge] for edge in hub.terminator.edges}
        parent_loop = loops.parent_loop[loop]
        if parent_loop == NO_RPO_INDEX:
            continue
        for target, edges in exits.items():
            start = placement.preorder_of_rpo[parent_loop]
            if not start <= placement.preorder_index[target] < placement.latch[start]:
                exit_edges.setdefault(parent_loop, {}).setdefault(target, []).extend(edges)
    move_before_targets(function, hubs)
    return bool(hubs)
