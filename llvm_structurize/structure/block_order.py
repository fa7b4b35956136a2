"""Compute the block order: the preorder of the placement tree, with a form's choices applied.

`SiblingOrder` orders each block's children, and `SwitchCases` selects each switch's cases. This
module selects each loop's continue target, and the loops whose `continue` or `break` is deferred.
"""

from __future__ import annotations

from collections.abc import Callable

from ..analysis.cfg import ControlFlowGraph, VirtualEdge
from ..analysis.convergence_tokens import (
    TokenRegion,
    extend_loops,
    find_anchor_regions,
    find_tokens,
)
from ..analysis.def_use import UseIndex
from ..analysis.early_exits import extend_loops_over_early_exits
from ..analysis.loops import LoopForest
from ..analysis.placement import PlacementTree, PreorderIndex, compute_placement_parents
from ..analysis.register_pressure import RegisterPressure
from ..analysis.rpo_index import NO_RPO_INDEX, RPOIndex
from ..analysis.side_effects import may_be_convergent
from ..ir import Block, Function, Module, Switch
from .config import FormFeatures, Limits, Ordering
from .sibling_order import SiblingOrder
from .switch_cases import SwitchCases


class BlockOrder(PlacementTree):
    """A placement tree in preorder, with its loops' continue targets and its switches' cases."""

    def __init__(
        self,
        siblings: SiblingOrder,
        cases: SwitchCases,
        hubs: set[Block],
        without_continue: set[RPOIndex],
        single_break: set[RPOIndex],
    ) -> None:
        super().__init__(siblings.graph, siblings.loops, siblings.children)
        to_preorder = self.preorder_of_rpo
        self.hubs = hubs
        """The headers that were inserted for irreducible cycles."""
        self.continue_targets = {
            to_preorder[header]: to_preorder[continue_target]
            for header, continue_target in siblings.continue_targets.items()
        }
        """The block that `continue` branches to, by header, for the loops that have one."""
        self.loops_without_continue = {to_preorder[header] for header in without_continue}
        """The headers of the loops whose edges to the next iteration are deferred."""
        self.single_break_loops = {to_preorder[header] for header in single_break}
        """The subset of those loops whose exit edges are also deferred, to one `break` at the end
        of the body."""
        self.cases = {
            to_preorder[switch]: [to_preorder[c] for c in targets]
            for switch, targets in cases.cases_by_switch.items()
        }
        """The cases of each switch that is not lowered to branches."""
        self.merging_at_case = {to_preorder[switch] for switch in cases.merging_at_case}
        """The switches without a join, in which a former case serves as the merge block."""

    def get_continue_target(self, header: PreorderIndex) -> PreorderIndex:
        """Return the continue target of `header`'s loop, or its virtual latch if it has none."""
        return self.continue_targets.get(header, self.latch[header])

    def is_entered_only_before(self, preorder_index: PreorderIndex, bound: int) -> bool:
        """Return whether `preorder_index` is a block whose predecessors all precede `bound`."""
        return self.blocks[preorder_index] is not None and all(
            s < bound for s in self.get_forward_predecessors(preorder_index)
        )


def compute_block_order(
    function: Function,
    graph: ControlFlowGraph,
    uses: UseIndex,
    features: FormFeatures,
    ordering: Ordering,
    limits: Limits,
    hubs: set[Block],
    virtual_edges: list[VirtualEdge],
) -> BlockOrder:
    """Return the block order of `function`, whose `graph` must be reducible.

    An edge in `virtual_edges` is ignored if it would move a block out of its loop.
    """
    loops = graph.loops
    assert loops
    tokens = find_tokens(function, graph, uses)
    if tokens:
        loops = extend_loops(graph, loops, tokens)
    if ordering.returns_in_loops:
        loops = extend_loops_over_early_exits(graph, loops)
    node = graph.rpo_index
    virtual_edges = [
        s for s in virtual_edges if loops.parent_loop[node[s.target]] <= node[s.predecessor]
    ]
    dominator = graph.compute_dominators(virtual_edges) if virtual_edges else graph.dominator
    parents = compute_placement_parents(graph, loops, dominator)
    continue_targets = (
        _find_continue_targets(graph, loops, features.is_continue_target, function.module)
        if features.is_continue_target
        else {}
    )
    for header, continue_target in continue_targets.items():
        parents[continue_target] = header
    regions = find_anchor_regions(graph, loops, tokens)
    ranks = _make_token_regions_contiguous(regions, loops, parents) if regions else {}
    ranks.update(dict.fromkeys(continue_targets.values(), len(regions) + 1))

    siblings = SiblingOrder(
        graph, loops, parents, continue_targets, ordering, RegisterPressure(function, uses)
    )
    cases = SwitchCases(siblings, features, function.module, ranks)
    for parent in reversed(graph.rpo_indices):
        if len(siblings.children[parent]) > 1:
            siblings.order_children(parent)
        block = graph.blocks[parent]
        is_switch = features.has_else and type(block.terminator) is Switch and block not in hubs
        if is_switch and len(set(graph.successors[parent])) > 1:
            cases.select_cases(parent)
    siblings.move_to_end(ranks)
    max_chain_length = limits.max_if_chain_length if features.has_structured_exits else None
    without_continue = {
        header
        for header in loops.headers
        if not features.has_early_continue
        or (
            max_chain_length
            and len(graph.predecessors[continue_targets.get(header, header)]) > max_chain_length
        )
    }
    if features.has_structured_exits and features.reconverges_only_at_merges:
        without_continue |= _find_loops_before_convergent_call(graph, loops, function.module)
    single_break = (
        _find_loops_with_many_exits(graph, loops, max_chain_length) if max_chain_length else set()
    )
    return BlockOrder(siblings, cases, hubs, without_continue | single_break, single_break)


def _find_loops_with_many_exits(
    graph: ControlFlowGraph, loops: LoopForest, max_exit_count: int
) -> set[RPOIndex]:
    """Return the headers of loops with over `max_exit_count` exiting blocks and child loops."""
    if not loops.headers or len(graph.blocks) <= max_exit_count:
        return set()
    exit_counts = dict.fromkeys(loops.headers, 0)
    outermost_exited: dict[RPOIndex, RPOIndex] = {}
    for node in reversed(graph.rpo_indices):
        loop = loops.get_innermost_loop(node)
        if loop == NO_RPO_INDEX:
            continue
        exited = [
            loops.find_outermost_exited_loop(node, target) for target in graph.successors[node]
        ]
        exited = [header for header in exited if header != NO_RPO_INDEX]
        if exited:
            exit_counts[loop] += 1
            outermost_exited[loop] = min(outermost_exited.get(loop, loop), min(exited))
        # A header precedes the rest of its loop, so the loop's summary is complete here.
        if loop == node and (outermost := outermost_exited.get(loop, loop)) != loop:
            parent = loops.parent_loop[loop]
            exit_counts[parent] += 1
            outermost_exited[parent] = min(outermost_exited.get(parent, parent), outermost)
    return {header for header, count in exit_counts.items() if count > max_exit_count}


def _find_loops_before_convergent_call(
    graph: ControlFlowGraph, loops: LoopForest, module: Module
) -> set[RPOIndex]:
    """Return the headers of the loops that may contain or precede a convergent call.

    Lanes reconverge after a loop, but Tint treats everything that is reachable from a divergent
    `continue` as divergent, including the loop's results.
    """
    if not loops.headers:
        return set()
    last_convergent = len(graph.blocks) - 1
    while last_convergent >= 0 and not may_be_convergent(graph.blocks[last_convergent], module):
        last_convergent -= 1
    headers: set[RPOIndex] = set()
    for header in sorted(loops.headers):
        if header <= last_convergent or loops.parent_loop[header] in headers:
            headers.add(header)
    return headers


def _find_continue_targets(
    graph: ControlFlowGraph,
    loops: LoopForest,
    is_continue_target: Callable[[Block, Module], bool],
    module: Module,
) -> dict[RPOIndex, RPOIndex]:
    """Return the continue target of each loop that has one, by header.

    A continue target is the source of its loop's only back edge, has no other successor in the
    loop, and satisfies `is_continue_target`.
    """
    continue_targets = {}
    for header in loops.headers:
        latches = [
            predecessor for predecessor in graph.predecessors[header] if predecessor >= header
        ]
        continue_target = latches[0]
        if (
            len(latches) == 1
            and continue_target != header
            and loops.get_innermost_loop(continue_target) == header
        ):
            exits = [target for target in graph.successors[continue_target] if target != header]
            only_exits = all(
                loops.find_outermost_exited_loop(continue_target, target) != NO_RPO_INDEX
                for target in exits
            )
            if only_exits and is_continue_target(graph.blocks[continue_target], module):
                continue_targets[header] = continue_target
    return continue_targets


def _make_token_regions_contiguous(
    regions: list[TokenRegion], loops: LoopForest, parents: list[RPOIndex]
) -> dict[RPOIndex, int]:
    """Reparent the blocks that follow each of `regions` to that region's start, updating `parents`.

    Return the rank of each reparented block, for `SiblingOrder.move_to_end`.
    """
    ranks = {}
    children: list[set[RPOIndex]] = [set() for _ in parents]
    for child in range(1, len(parents)):
        children[parents[child]].add(RPOIndex(child))
    for rank, (start, members) in enumerate(regions, 1):
        worklist = [start]
        for parent in worklist:
            for child in sorted(children[parent]):
                if child in members or loops.parent_loop[child] > start:
                    worklist.append(child)
                else:
                    children[parent].remove(child)
                    children[start].add(child)
                    parents[child], ranks[child] = start, rank
    return ranks
