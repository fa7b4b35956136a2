r"""Makes the CFG reducible, by giving every cycle one header.

      e               e
     / \              |
    a<->b     =>     hub <-+       The edges that enter the cycle, and the retreating edges in
                     / \   |       it, go through a hub. Forward edges (a -> b) stay direct, so one
                    a-->b--+       iteration visits the cycle in reverse post-order.

The members are siblings in the dominator tree, so no definition loses a use and SSA needs no
repair. Natural loops inside the cycle remain separate loops. Nothing is cloned.
"""

from __future__ import annotations

from ..analysis.cfg import ControlFlowGraph
from ..analysis.cycles import find_irreducible_cycles
from ..analysis.uniformity.coalescing import CoalescingClasses, SlotAllocator
from ..ir import Block, Function
from .loop_hints import attach_hints, detach_hints
from .utils import (
    add_hub,
    isolate_terminating_calls,
    move_before_targets,
    remove_dead_blocks,
    require_movable_edges,
)


def add_cycle_hubs(function: Function, graph: ControlFlowGraph) -> list[Block]:
    """Add a hub to `function` for each irreducible cycle of `graph`, and return the hubs."""
    incoming, slots = (
        function.incoming(),
        SlotAllocator(function, CoalescingClasses(function, graph)),
    )
    hubs = []
    for cycle in find_irreducible_cycles(graph):
        edges = {}
        for member, predecessors in cycle.items():
            if predecessors:
                block, predecessor_blocks = (
                    graph.blocks[member],
                    {graph.blocks[source] for source in predecessors},
                )
                edges[block] = [
                    edge for source, edge in incoming[block] if source in predecessor_blocks
                ]
        hubs.append(add_hub(function, "irr.hub", edges, slots))
    return hubs


def fix_irreducible(function: Function) -> bool:
    """Give every cycle of `function` one header, and return whether it was irreducible."""
    graph = ControlFlowGraph(function)
    if graph.loops is not None:
        return False
    require_movable_edges(function)
    remove_dead_blocks(function, graph)
    isolate_terminating_calls(function)
    hubs = add_cycle_hubs(function, ControlFlowGraph(function))
    move_before_targets(function, hubs)
    graph = ControlFlowGraph(function)
    attach_hints(graph, detach_hints(graph, set(hubs)))
    return True
