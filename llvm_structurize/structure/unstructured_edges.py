"""Find the edges that need a flag in a form with structured exits, and avoid those flags.

    if (a) {                index   block   fallthrough
      if (b) goto t;        0       a
      x;                    1       b       c
    }                       2       x       c
    c: ...                  3       c       t
    t: ...                  4       t

A block's *fallthrough* is the block that is reached by leaving its enclosing ifs. That of b is c,
but b branches to t. Such an edge is *unstructured*: it does not enter an arm, is not a `break` or a
`continue`, and does not target the fallthrough.

Invariant: the builder predicates a block on a flag only if an unstructured edge bypasses it, or if
it is one of several exits of a loop. Here c needs a flag, unless c or t is cloned, or t becomes the
merge block of a switch around b, which turns the edge into a `break`.
"""

from __future__ import annotations

from typing import Final, NamedTuple, final

from ..analysis.cfg import VirtualEdge
from ..analysis.placement import NO_PREORDER_INDEX, PreorderIndex
from ..analysis.side_effects import can_duplicate, count_instructions_up_to
from ..ir import Block, Edge, Function, Jump, Switch
from ..transforms.tail_duplication import CloneBudget
from .block_order import BlockOrder

_FLAG_COST: Final = 4
"""The approximate cost of a flag in instructions: two phis, a branch and a block."""

_MAX_CLONED_LATCH_SIZE: Final = 12
"""The maximum instruction count of a latch block that is cloned."""


@final
class UnstructuredEdge:
    def __init__(
        self, predecessor: PreorderIndex, edge: Edge, target: PreorderIndex, bypassed: PreorderIndex
    ) -> None:
        self.predecessor = predecessor
        self.edge = edge
        self.target = target
        self.bypassed = bypassed
        """The block that control would reach instead of `target` without a flag."""


@final
class _ExitTargets:
    """The targets of a block's structured exits. Each is the end of the block order if absent."""

    def __init__(self, switch_end: PreorderIndex, continue_target: PreorderIndex) -> None:
        self.switch_end = switch_end
        """The target of a `break` from the innermost switch."""
        self.continue_target = continue_target
        """The target of a `continue`. An edge to a later index is a `break` from the loop."""


class _EdgeClassifier:
    def __init__(self, block_order: BlockOrder) -> None:
        self.block_order = block_order
        end = block_order.subtree_end[0]
        self.function_end = end
        self.fallthrough = [end] * end
        """The fallthrough of each subtree."""
        self.exit_targets = [_ExitTargets(end, end)] * end

    def visit_block(self, preorder_index: PreorderIndex, block: Block) -> list[UnstructuredEdge]:
        """Return the unstructured edges of `block`, and record the exit targets of its children.

        Blocks must be visited in preorder.
        """
        block_order = self.block_order
        exit_targets, limit, fallthrough = (
            self.exit_targets[preorder_index],
            block_order.subtree_end[preorder_index],
            self.fallthrough[preorder_index],
        )
        if preorder_index in block_order.latch:
            self.assign_fallthrough(
                PreorderIndex(block_order.latch[preorder_index] + 1),
                limit,
                fallthrough,
                exit_targets,
            )
            limit = fallthrough = block_order.get_continue_target(preorder_index)
            exit_targets = self.exit_targets[limit] = _ExitTargets(self.function_end, limit)
        join = self.assign_fallthrough(
            PreorderIndex(preorder_index + 1), limit, fallthrough, exit_targets
        )
        arms_end = min(join, limit)
        if preorder_index in block_order.cases:
            cases = block_order.cases[preorder_index]
            arms_end = (
                block_order.subtree_end[cases[-1]] if cases else PreorderIndex(preorder_index + 1)
            )
            join = arms_end if arms_end < limit else fallthrough
            for case in cases:
                self.fallthrough[case] = block_order.subtree_end[case]
                self.exit_targets[case] = _ExitTargets(join, exit_targets.continue_target)
        unstructured = []
        for edge in block.terminator.edges:
            target = block_order.get_destination(preorder_index, edge.target)
            is_break = target >= exit_targets.switch_end and target >= limit
            expected = exit_targets.switch_end if is_break else join
            if target >= arms_end and expected < target < exit_targets.continue_target:
                unstructured.append(UnstructuredEdge(preorder_index, edge, target, expected))
        return unstructured

    def assign_fallthrough(
        self,
        first: PreorderIndex,
        limit: PreorderIndex,
        fallthrough: PreorderIndex,
        exit_targets: _ExitTargets,
    ) -> PreorderIndex:
        """Set `fallthrough` and `exit_targets` for the siblings from `first` up to `limit`.

        Return the join of those siblings that are arms.
        """
        block_order = self.block_order
        arms = []
        child = first
        while child < limit and (
            child == first or block_order.is_entered_only_before(child, first)
        ):
            arms.append(child)
            child = block_order.subtree_end[child]
        join = child if child < limit else fallthrough
        for arm in arms:
            self.fallthrough[arm], self.exit_targets[arm] = join, exit_targets
        while child < limit:
            next_sibling = block_order.subtree_end[child]
            self.fallthrough[child], self.exit_targets[child] = (
                next_sibling if next_sibling < limit else fallthrough,
                exit_targets,
            )
            child = next_sibling
        return join


def find_unstructured_edges(block_order: BlockOrder) -> list[UnstructuredEdge]:
    classifier = _EdgeClassifier(block_order)
    unstructured = []
    for preorder_index, block in enumerate(block_order.blocks):
        if block is not None:
            unstructured += classifier.visit_block(PreorderIndex(preorder_index), block)
    return unstructured


def hoist_switch_merges(block_order: BlockOrder) -> list[VirtualEdge]:
    """Return virtual edges that turn targets of unstructured edges into switch merge blocks.

    If only one case reaches the end of a switch, the best merge block may be deep inside that case.
    """
    if not block_order.merging_at_case:
        return []
    enclosing = [NO_PREORDER_INDEX] * len(block_order.blocks)
    for preorder_index in range(1, len(block_order.blocks)):
        parent = block_order.parent[preorder_index]
        if parent in block_order.merging_at_case and preorder_index < block_order.latch.get(
            parent, preorder_index + 1
        ):
            enclosing[preorder_index] = parent
        elif preorder_index > block_order.latch.get(parent, NO_PREORDER_INDEX):
            enclosing[preorder_index] = enclosing[parent]
    virtual_edges: dict[PreorderIndex, VirtualEdge] = {}
    for target in sorted(
        {unstructured_edge.target for unstructured_edge in find_unstructured_edges(block_order)}
    ):
        switch, path = enclosing[target], []
        while switch in virtual_edges:
            path.append(switch)
            switch = NO_PREORDER_INDEX if switch in block_order.latch else enclosing[switch]
        for inner in path:
            enclosing[inner] = switch
        if switch != NO_PREORDER_INDEX and not _is_latch_block(block_order, target):
            end = block_order.subtree_end[target]
            last = block_order.latch.get(switch, block_order.subtree_end[switch])
            if end >= last or block_order.blocks[end] is None or _is_latch_block(block_order, end):
                virtual_edges[switch] = VirtualEdge(
                    block_order.get_block(switch), block_order.get_block(target)
                )
    return list(virtual_edges.values())


def _is_latch_block(block_order: BlockOrder, preorder_index: PreorderIndex) -> bool:
    """Return whether `preorder_index` is the increment of a `for` or the test of a `do` loop."""
    block = block_order.get_block(preorder_index)
    headers = [
        block_order.preorder_index[t]
        for t in block.successors
        if block_order.preorder_index[t] < preorder_index
    ]
    return bool(headers) and all(
        block_order.get_destination(preorder_index, target) >= block_order.latch[max(headers)]
        for target in block.successors
    )


class _CloneCandidate(NamedTuple):
    """Edges that could each get a clone of their common target, and the benefit in instructions."""

    edges: list[tuple[Block, Edge]]
    benefit: int


def select_edges_to_clone(
    function: Function, block_order: BlockOrder, budget: CloneBudget
) -> list[tuple[Block, Edge]]:
    """Return the edges that get a private clone of their target, cheapest first within `budget`."""
    candidates = _find_clone_candidates(function, block_order)
    by_cost = []
    for preorder_index, (edges, benefit) in candidates.items():
        block = block_order.get_block(preorder_index)
        if edges and block not in block_order.hubs and not isinstance(block.terminator, Switch):
            size = count_instructions_up_to(block, benefit // len(edges))
            if size is not None and can_duplicate(block):
                by_cost.append(((size + 1) * len(edges), preorder_index))
    selected: list[tuple[Block, Edge]] = []
    cloned: set[Block] = set()
    modified: set[Block] = set()
    for cost, preorder_index in sorted(by_cost):
        block, edges = block_order.get_block(preorder_index), candidates[preorder_index].edges
        predecessors = [predecessor for predecessor, _ in edges]
        # A clone must not share a successor's private clone with its original.
        if block not in modified and cloned.isdisjoint(predecessors) and budget.try_spend(cost):
            selected += edges
            cloned.add(block)
            modified.update(predecessors)
    return selected


def _find_clone_candidates(
    function: Function, block_order: BlockOrder
) -> dict[PreorderIndex, _CloneCandidate]:
    """Return the latches that unstructured edges target, and the small blocks that they bypass.

    One incoming edge of each block keeps the original.
    """
    latch_edges: dict[PreorderIndex, list[tuple[Block, Edge]]] = {}
    bypassed: dict[PreorderIndex, set[PreorderIndex]] = {}
    for unstructured_edge in find_unstructured_edges(block_order):
        if unstructured_edge.target not in block_order.latch and _is_latch_block(
            block_order, unstructured_edge.target
        ):
            latch_edges.setdefault(unstructured_edge.target, []).append(
                (block_order.get_block(unstructured_edge.predecessor), unstructured_edge.edge)
            )
        else:
            bypassed.setdefault(unstructured_edge.bypassed, set()).add(unstructured_edge.target)
    incoming = function.incoming() if bypassed or latch_edges else {}
    candidates = {}
    for preorder_index, edges in latch_edges.items():
        covers_all_edges = len(edges) == len(incoming[block_order.get_block(preorder_index)])
        candidates[preorder_index] = _CloneCandidate(
            edges[:-1] if covers_all_edges else edges, _MAX_CLONED_LATCH_SIZE * len(edges)
        )
    for preorder_index, targets in bypassed.items():
        block = block_order.get_block(preorder_index)
        is_leaf = (
            block_order.subtree_end[preorder_index] == preorder_index + 1
            and preorder_index not in candidates
        )
        if is_leaf and isinstance(block.terminator, Jump):
            target = block.successors[0]
            if (
                targets == {block_order.preorder_index[target]}
                and block_order.preorder_index[target] not in bypassed
            ):
                benefit = _FLAG_COST + len(target.params) + len(block.params)
                candidates[preorder_index] = _CloneCandidate(incoming[block][:-1], benefit)
    return candidates
