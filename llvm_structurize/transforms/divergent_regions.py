r"""Makes each divergent region single-entry single-exit, so no uniform flag passes through it.

       u                    u            Each region then has one entry and one successor, so
      /|\                  /|\           the flags and selectors among the blocks under uniform
     w d |                w d |          control depend only on uniform branches.
     | |\|       =>       | |/
     | | x                | hub          A shared region gets a hub as its entry. The hub also takes
      \|/                 | | \          the other exits of the regions that branch to it.
       r                  | |  x
                          | | /          With structured exits, each region also gets a dedicated
                          | join         join, so that no break, continue or return is nested in a
                          |/             divergent branch.
                          r

`analysis/uniformity/divergent_regions.py` defines the terms. The regions under one hub are
siblings in the dominator tree, so SSA needs no repair. An edge passes one hub for each dominator
under uniform control that has shared regions. A hub that would change a convergence token's region
is omitted, and its regions are not normalized.
"""

from __future__ import annotations

from typing import NamedTuple

from ..analysis.cfg import ControlFlowGraph
from ..analysis.constraints import find_constrained_calls
from ..analysis.convergence_tokens import TokenRegionBoundaries, find_tokens
from ..analysis.def_use import UseIndex
from ..analysis.uniformity import Uniformity
from ..analysis.uniformity.coalescing import CoalescingClasses, SlotAllocator
from ..analysis.uniformity.divergent_regions import DivergentRegion, find_divergent_regions
from ..ir import Block, Edge, Function, Jump, Param, Value
from .returns import unify_exits
from .utils import add_hub


class NormalizedRegions(NamedTuple):
    is_changed: bool
    has_regions: bool
    joins: set[Block]
    """The exit blocks of the regions. Duplicating one would give its region several exits."""


def normalize_divergent_regions(
    function: Function, graph: ControlFlowGraph, *, dedicated_joins: bool
) -> NormalizedRegions:
    """Normalize the divergent regions of `function`. `graph` is reducible and has no dead block."""
    regions = find_divergent_regions(function, graph, Uniformity(function, graph))
    exit_blocks = [
        block for region in regions for block in region.blocks if not block.terminator.edges
    ]
    has_unified_exits = len(exit_blocks) > 1 and not any(map(find_constrained_calls, exit_blocks))
    if has_unified_exits:
        unify_exits(function, exit_blocks)
        graph = ControlFlowGraph(function)
        regions = find_divergent_regions(function, graph, Uniformity(function, graph))
    block_count = len(function.blocks)
    outer_regions = [region for region in regions if not region.is_shared]
    if len(outer_regions) < len(regions):
        outer_regions += _add_hubs(function, graph, regions)
    joins = _add_joins(function, outer_regions) if dedicated_joins and outer_regions else set()
    return NormalizedRegions(
        has_unified_exits or len(function.blocks) > block_count, bool(regions), joins
    )


def _add_hubs(
    function: Function, graph: ControlFlowGraph, regions: list[DivergentRegion]
) -> list[DivergentRegion]:
    """Merge the shared `regions` that have a common dominator into one, innermost first."""
    siblings: dict[tuple[int, int], list[DivergentRegion]] = {}
    for region in regions:
        if region.is_shared:
            dominator = graph.dominator[graph.rpo_index[region.entry]]
            siblings.setdefault((dominator, region.end), []).append(region)
    slots = SlotAllocator(function, CoalescingClasses(function, graph))
    incoming = {block: [edge for _, edge in pairs] for block, pairs in function.incoming().items()}
    exited_region = {edge: region for region in regions for edge in region.exits}
    internal_edges = {
        e for p in regions for b in p.blocks for e in b.terminator.edges if e not in exited_region
    }
    edge_sources = {edge: block for block in function.blocks for edge in block.terminator.edges}
    borders = TokenRegionBoundaries(graph, find_tokens(function, graph, UseIndex(function)))
    merged = []
    for key in sorted(siblings, reverse=True):
        members = set(siblings[key])
        entries = {region.entry: None for region in siblings[key]}
        entering = [
            edge
            for entry in entries
            for edge in incoming[entry]
            if edge.target is entry
            and edge not in internal_edges
            and exited_region.get(edge) not in members
        ]
        predecessor_regions = dict.fromkeys(
            [exited_region[edge] for edge in entering if edge in exited_region]
        )
        edges_by_target: dict[Block, list[Edge]] = {}
        for edge in dict.fromkeys(
            entering + [edge for region in predecessor_regions for edge in region.exits]
        ):
            edges_by_target.setdefault(edge.target, []).append(edge)
        merged_region = DivergentRegion(entering[0].target, False, key[1])
        outgoing = [edge for region in siblings[key] for edge in region.exits]
        predecessors = [edge_sources[edge] for edges in edges_by_target.values() for edge in edges]
        if len(edges_by_target) > 1 and borders.allows_hub(predecessors, list(edges_by_target)):
            merged_region.entry = add_hub(function, "shared", edges_by_target, slots)
            borders.add_hub(merged_region.entry, predecessors, list(edges_by_target))
            for edge in merged_region.entry.terminator.edges:
                edge_sources[edge] = merged_region.entry
                incoming[edge.target].append(edge)
                outgoing.append(edge)
        merged_region.exits = [edge for edge in outgoing if edge.target not in entries]
        exited_region.update(dict.fromkeys(merged_region.exits, merged_region))
        merged.append(merged_region)
    return merged


def _add_joins(function: Function, regions: list[DivergentRegion]) -> set[Block]:
    """Give each of `regions` a dedicated join unless it has one, and return the joins."""
    incoming = function.incoming()
    joins = set()
    for region in regions:
        if len({edge.target for edge in region.exits}) == 1:
            target = region.exits[0].target
            is_dedicated = len(incoming[target]) == len(region.exits)
            joins.add(target if is_dedicated else _add_join(function, region.exits))
    return joins


def _add_join(function: Function, edges: list[Edge]) -> Block:
    """Insert one block on `edges`, which share a target. It has a phi only where they differ."""
    join, target = function.add_block("join"), edges[0].target
    args: list[Value] = []
    varying_indices = []
    for index, param in enumerate(target.params):
        if len({edge.args[index] for edge in edges}) == 1:
            args.append(edges[0].args[index])
        else:
            varying_indices.append(index)
            join.params.append(
                Param(function.create_unique_name("in", param.name), param.type, added=True)
            )
            args.append(join.params[-1].name)
    join.terminator = Jump(Edge(target, args))
    for edge in edges:
        edge.target, edge.args = join, [edge.args[index] for index in varying_indices]
    return join
