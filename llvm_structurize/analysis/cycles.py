r"""Irreducible cycles, found among the children of each dominator (Sreedhar, Gao and Lee).

Lift each edge's predecessor to its ancestor among the siblings of its target. A single-entry cycle
collapses into that entry's subtree, so the remaining cycles among siblings are irreducible.

       d          a and b are siblings under d, and the lifted edges a -> b -> a are a cycle.
      / \
     a<->b        O(m log n)
"""

from __future__ import annotations

from .ancestors import AncestorIndex
from .cfg import ControlFlowGraph
from .rpo_index import NO_RPO_INDEX, RPOIndex


def find_irreducible_cycles(graph: ControlFlowGraph) -> list[dict[RPOIndex, list[RPOIndex]]]:
    """Return for each cycle of `graph` its members and their iteration-starting predecessors.

    An edge starts an iteration if it comes from outside the cycle, or from a later member's
    subtree.
    """
    dominator = graph.dominator
    ancestors = AncestorIndex(dominator)
    lifted = [
        [
            RPOIndex(ancestors.find_highest_after(predecessor, dominator[index]))
            if predecessor != dominator[index]
            else NO_RPO_INDEX
            for predecessor in predecessors
        ]
        for index, predecessors in enumerate(graph.predecessors)
    ]
    # The second pass of Kosaraju's algorithm. The reverse postorder replaces the first.
    component = [-1] * len(lifted)
    cycles = []
    for root in graph.rpo_indices:
        if component[root] < 0:
            component[root] = root
            members = [root]
            for member in members:
                for sibling in lifted[member]:
                    if sibling >= 0 and component[sibling] < 0:
                        component[sibling] = root
                        members.append(sibling)
            if len(members) > 1:
                cycles.append(sorted(members))
    return [
        {
            member: [
                predecessor
                for predecessor, sibling in zip(
                    graph.predecessors[member], lifted[member], strict=True
                )
                if sibling < 0 or sibling > member or component[sibling] != component[member]
            ]
            for member in members
        }
        for members in cycles
    ]
