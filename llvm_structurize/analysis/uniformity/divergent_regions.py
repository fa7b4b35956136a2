r"""Partitions the divergent control flow of a reducible function into single-entry regions.

Lanes diverge at a block under uniform control that has a divergent branch, or at a loop with a
divergent exit that is entered only under uniform control. In the drawing, u and r are under uniform
control, and d1 and d2 are divergent.

        u              There are three regions:
       / \
     d1   d2           d1 and a      a divergent branch, and the controlled blocks that it dominates
     | \ /  |          d2            another
     a  x   |          x             a *shared* region, which is entered from several others
      \ |  /
        r              All three *end* at r, the next block under uniform control.

The time is linear.
"""

from __future__ import annotations

from typing import final

from ...ir import Block, Edge, Function
from ..cfg import ControlFlowGraph
from ..side_effects import may_be_convergent
from .divergence import Uniformity
from .sync_dependence import AcyclicGraph


@final
class DivergentRegion:
    def __init__(self, entry: Block, is_shared: bool, end: int) -> None:
        self.entry = entry
        self.is_shared = is_shared
        self.end = end
        """A node of `AcyclicGraph`."""
        self.blocks = [entry]
        self.exits: list[Edge] = []


def find_divergent_regions(
    function: Function, graph: ControlFlowGraph, uniformity: Uniformity
) -> list[DivergentRegion]:
    """Return the regions that could destroy uniformity, and all that have the same `end`."""
    branches = [block for block in graph.blocks if len(block.terminator.edges) > 1]
    # Most kernels start with `if (id >= n) return`, which controls all other blocks.
    is_early_exit = bool(branches) and not all(s.terminator.edges for s in branches[0].successors)
    if is_early_exit and uniformity.is_divergent_branch(branches[0]):
        return []
    uniform = [block for block in branches if not uniformity.is_divergent_branch(block)]
    # If every uniform branch is under divergent control, the blocks under uniform control form a
    # chain, and each region has a single exit.
    if len(uniform) == len(branches) or all(map(uniformity.is_controlled, uniform)):
        return []
    regions = _partition_regions(graph, uniformity)
    acyclic = uniformity.compute_sync_dependence().graph
    unshared = [region for region in regions if not region.is_shared]
    sensitive = [
        acyclic.node[b] for b in graph.blocks if _is_uniformity_sensitive(b, function, uniformity)
    ]
    starts = [acyclic.node[region.entry] for region in unshared]
    # An early exit may be placed in the loop that it exits, and so before the loop's barrier.
    loop_blocks = [acyclic.blocks[node] for node in sensitive if acyclic.innermost[node] >= 0]
    has_convergent_loop = any(
        block and may_be_convergent(block, function.module) for block in loop_blocks
    )
    unaffected = set() if has_convergent_loop else _find_nodes_after(acyclic, sensitive, starts)
    ends = {region.end for region in unshared if acyclic.node[region.entry] not in unaffected}
    return [region for region in regions if region.end in ends]


def _partition_regions(graph: ControlFlowGraph, uniformity: Uniformity) -> list[DivergentRegion]:
    sync_dependence = uniformity.compute_sync_dependence()
    acyclic, divergent_until = sync_dependence.graph, sync_dependence.compute_divergent_extents()
    # For each node, the first node from it on at which all lanes have reconverged.
    ends = list(range(len(acyclic.blocks)))
    for node in reversed(range(acyclic.end)):
        if divergent_until[node] > node:
            ends[node] = ends[divergent_until[node]]
    regions: list[DivergentRegion] = []
    region_of: dict[Block, DivergentRegion] = {}
    for rpo_index, block in enumerate(graph.blocks):
        node, dominator = acyclic.node[block], graph.blocks[graph.dominator[rpo_index]]
        is_entered_divergently = divergent_until[node] > node
        if is_entered_divergently and dominator in region_of:
            region_of[block] = region_of[dominator]
            region_of[block].blocks.append(block)
        elif is_entered_divergently or sync_dependence.get_reconvergence_point(node) > node:
            end = ends[max(node, sync_dependence.get_reconvergence_point(node))]
            region_of[block] = DivergentRegion(block, is_entered_divergently, end)
            regions.append(region_of[block])
    for region in regions:
        # A loop under uniform control is not part of a region that starts at its header.
        members = set(region.blocks[0 if uniformity.is_controlled(region.entry) else 1 :])
        edges = [edge for block in region.blocks for edge in block.terminator.edges]
        region.exits = [edge for edge in edges if edge.target not in members]
    return regions


def _is_uniformity_sensitive(block: Block, function: Function, uniformity: Uniformity) -> bool:
    """Return whether `block` is under uniform control, and would be degraded if it were not."""
    if uniformity.is_controlled(block):
        return False
    return (
        (len(block.terminator.edges) > 1 and not uniformity.is_divergent_branch(block))
        or not all(uniformity.is_divergent(param.name) for param in block.params)
        or may_be_convergent(block, function.module)
    )


def _find_nodes_after(acyclic: AcyclicGraph, earlier: list[int], candidates: list[int]) -> set[int]:
    """Return one of `candidates` and its descendants, if all of `earlier` reach it.

    Those nodes follow all of `earlier` in every topological order. Otherwise return the empty set.
    """
    last = max(earlier)
    outside_loops = [n for n in candidates if acyclic.parent_loop.get(n, acyclic.innermost[n]) < 0]
    first = min([node for node in outside_loops if node >= last], default=acyclic.end)
    ancestors = {first}
    for node in reversed(range(first)):
        if not ancestors.isdisjoint(acyclic.successors[node]):
            ancestors.add(node)
    descendants = {first} if ancestors.issuperset(earlier) else set()
    for node in range(first, acyclic.end):
        if node in descendants:
            descendants.update(acyclic.successors[node])
    return descendants
