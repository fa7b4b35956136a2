"""Flatten deep nests of ifs into a sequence of predicated segments.

    if (a) {                      if (a) {
      if (b) {                      if (b) { flag = true }
        if (c) {          =>      }
          if (d) { ... }          if (flag) {
    } } }                           if (c) { if (d) { ... } }
                                  }

Consumers limit the nesting depth. Each level also needs a phi for every value that is live out of
it, which is quadratic in the depth. So every `segment_depth` levels, a block gets a virtual edge
from a distant dominator, and is placed as that dominator's child. At most `fan_out` segments are
consecutive, and such groups nest, so a value passes through O(segment_depth + log n) joins.
"""

from __future__ import annotations

from collections.abc import Container
from typing import NamedTuple

from ..analysis.cfg import VirtualEdge
from ..analysis.placement import PreorderIndex, find_bypassing_predecessors
from ..analysis.rpo_index import NO_RPO_INDEX, RPOIndex
from .block_order import BlockOrder


class FlattenOptions(NamedTuple):
    """The parameters of `flatten_nests`."""

    depth_threshold: int
    """Only nests deeper than this are flattened."""
    segment_depth: int = 8
    """The maximum nesting depth of one segment."""
    fan_out: int = 16
    """The maximum number of consecutive segments in one group."""
    only_in_loops: bool = False


class _Segment(NamedTuple):
    """A nest segment: its first block, its number within its loop, and its enclosing segment."""

    start: int
    number: int
    parent: _Segment | None


def flatten_nests(
    block_order: BlockOrder,
    options: FlattenOptions,
    divergent_blocks: Container[object] = (),
    *,
    has_structured_exits: bool,
) -> list[VirtualEdge]:
    """Return the virtual edges that flatten the nests of `block_order`.

    No edge moves a block out of its loop, or out of `divergent_blocks`.
    """
    block_count = len(block_order.blocks)
    is_predicated = _find_predicated_blocks(block_order, has_structured_exits)
    depths = [0] * block_count
    is_eligible = [not options.only_in_loops] * block_count
    for preorder_index in range(1, block_count):
        parent = block_order.parent[preorder_index]
        is_eligible[preorder_index] = is_eligible[parent] or preorder_index < block_order.latch.get(
            parent, 0
        )
        is_predicated[preorder_index] = (
            is_predicated[preorder_index] and is_eligible[preorder_index]
        )
        depths[preorder_index] = depths[parent] + is_predicated[preorder_index]
    max_depths = depths[:]
    for preorder_index in range(block_count - 1, 0, -1):
        parent = block_order.parent[preorder_index]
        max_depths[parent] = max(max_depths[parent], max_depths[preorder_index])
    if max_depths[0] <= options.depth_threshold:
        return []
    segments = [_Segment(0, 0, None)] * block_count
    virtual_edges = []
    for preorder_index in range(1, block_count):
        parent = block_order.parent[preorder_index]
        is_in_parent_loop = preorder_index < block_order.latch.get(parent, 0)
        enters_divergent_region = (
            block_order.blocks[preorder_index] in divergent_blocks
            and block_order.blocks[parent] not in divergent_blocks
        )
        segment = (
            _Segment(parent, 0, None)
            if is_in_parent_loop or enters_divergent_region
            else segments[parent]
        )
        is_full = (
            depths[preorder_index] - depths[segment.start] + (segment.number > 0)
            > options.segment_depth
        )
        if (
            is_predicated[preorder_index]
            and is_full
            and max_depths[preorder_index] > options.depth_threshold
        ):
            segment = _create_next_segment(segment, preorder_index, options.fan_out)
            assert segment.parent
            virtual_edges.append(
                VirtualEdge(
                    block_order.get_block(segment.parent.start),
                    block_order.get_block(preorder_index),
                )
            )
        segments[preorder_index] = segment
    return virtual_edges


def _create_next_segment(previous: _Segment, preorder_index: int, fan_out: int) -> _Segment:
    """Return the segment that follows `previous` and starts at `preorder_index`.

    With a `fan_out` of 10, the parent of segment 137 is 130, whose parent is 100, whose parent is
    0.
    """
    number, unit = previous.number + 1, fan_out
    while number % unit == 0:
        unit *= fan_out
    parent = previous
    while parent.parent and parent.number > number - number % unit:
        parent = parent.parent
    return _Segment(preorder_index, number, parent)


def _find_deferral_start(
    block_order: BlockOrder, predecessor: RPOIndex, outermost: RPOIndex
) -> PreorderIndex:
    """Return the index at which an edge from `predecessor` that exits `outermost` becomes deferred.

    That is the virtual latch of `outermost`, unless the edge first exits a single-break loop.
    """
    to_preorder, loops = block_order.preorder_of_rpo, block_order.loops
    if not block_order.single_break_loops:
        return block_order.latch[to_preorder[outermost]]
    start, loop = to_preorder[predecessor], loops.get_innermost_loop(predecessor)
    while loop >= outermost and to_preorder[loop] not in block_order.single_break_loops:
        start, loop = block_order.latch[to_preorder[loop]], loops.parent_loop[loop]
    return start


def _find_predicated_blocks(block_order: BlockOrder, has_structured_exits: bool) -> list[bool]:
    """Return, per block, whether an edge that is deferred at or after its parent bypasses it.

    With `has_structured_exits`, a `break` is deferred only from the end of its loop, and a
    `continue` is never deferred.
    """
    graph, to_preorder = block_order.graph, block_order.preorder_of_rpo
    continue_loops = (
        block_order.latch.keys() - block_order.loops_without_continue
        if has_structured_exits
        else set()
    )
    continue_targets = {
        end
        for h in continue_loops
        for end in (block_order.latch[h], block_order.get_continue_target(h))
    }
    farthest = [0] * len(block_order.blocks)
    for node in graph.rpo_indices:
        for target in graph.successors[node]:
            predecessor = to_preorder[node]
            destination = block_order.get_rpo_destination(node, target)
            if (
                has_structured_exits
                and (exited_loop := block_order.loops.find_outermost_exited_loop(node, target))
                != NO_RPO_INDEX
            ):
                predecessor = _find_deferral_start(block_order, node, exited_loop)
            if destination not in continue_targets:
                farthest[predecessor] = max(farthest[predecessor], destination)
    bypassing = find_bypassing_predecessors(farthest)
    return [
        block is not None and predecessor >= parent
        for block, predecessor, parent in zip(
            block_order.blocks, bypassing, block_order.parent, strict=True
        )
    ]
