"""Order each block's children in the placement tree: its arms, its joins, then its loop's exits.

Any topological order gives a correct region tree. This one gives a shallow tree with few flags.
"""

from __future__ import annotations

from collections.abc import Container
from typing import Final

from ..analysis.cfg import ControlFlowGraph
from ..analysis.loops import LoopForest
from ..analysis.placement import compute_children
from ..analysis.register_pressure import RegisterPressure
from ..analysis.rpo_index import NO_RPO_INDEX, RPOIndex
from ..ir import Block
from .config import ArmOrder, Ordering

_MIN_LARGE_ARM_BLOCKS: Final = 6
"""The minimum size of an arm that justifies negating a condition to place it first."""

_MAX_ESTIMATED_ARM_BLOCKS: Final = 8
"""The maximum size of an arm whose register pressure is estimated. Estimating every arm of a deep
nest would take quadratic time."""

_MIN_REGISTER_GAIN: Final = 12
"""The minimum difference in registers that exceeds the error of the estimate."""


class SiblingOrder:
    """The placement tree, while the order of each node's children is being chosen."""

    def __init__(
        self,
        graph: ControlFlowGraph,
        loops: LoopForest,
        parents: list[RPOIndex],
        continue_targets: dict[RPOIndex, RPOIndex],
        ordering: Ordering,
        registers: RegisterPressure,
    ) -> None:
        self.graph = graph
        self.loops = loops
        self.parents = parents
        self.continue_targets = continue_targets
        """The continue target of each loop that has one, by header."""
        self.arm_order = ordering.arm_order
        self._else_first = ordering.else_first
        self._registers = registers
        self.children = compute_children(loops, parents)
        self.subtree_sizes = [1] * len(parents)
        """The block count of each subtree."""
        for node in range(len(parents) - 1, 0, -1):
            self.subtree_sizes[parents[node]] += self.subtree_sizes[node]
        self._falls_through: list[bool] = []

    def has_fallthrough(self, root: RPOIndex) -> bool:
        """Return whether the subtree of `root` falls through: it has an outgoing edge that is not a
        structured exit."""
        if not self._falls_through:
            continue_targets = set(self.continue_targets.values())
            self._falls_through = _compute_fallthrough(
                self.graph, self.loops, self.parents, continue_targets
            )
        return self._falls_through[root]

    def is_after_loop(self, node: RPOIndex, child: RPOIndex) -> bool:
        """Return whether `node` is a loop header and `child` is outside its loop."""
        return self.loops.is_header[node] and self.loops.parent_loop[child] != node

    def order_children(self, node: RPOIndex) -> None:
        """Sort the children of `node` into arms, joins and loop exits, in that order."""
        graph = self.graph
        arms: list[RPOIndex] = []
        joins: list[RPOIndex] = []
        exits: list[RPOIndex] = []
        for child in self.children[node]:
            if self.is_after_loop(node, child):
                exits.append(child)
            elif graph.predecessors[child][0] == node and graph.has_unique_forward_predecessor(
                child
            ):
                arms.append(child)
            else:
                joins.append(child)
        if self.arm_order is ArmOrder.EXITING_FIRST:
            self._sort_exiting_first(arms)
        elif self.arm_order is ArmOrder.MIN_REGISTER_PRESSURE and len(arms) > 1:
            self._sort_by_register_pressure(arms)
        if len(exits) > 1:
            dedicated_exits = [child for child in exits if self._is_dedicated_exit(child, node)]
            shared_exits = [child for child in exits if not self._is_dedicated_exit(child, node)]
            if self.arm_order is ArmOrder.EXITING_FIRST:
                self._sort_exiting_first(dedicated_exits)
            exits = dedicated_exits + shared_exits
        self.children[node] = arms + joins + exits

    def move_to_end(self, ranks: dict[RPOIndex, int]) -> None:
        """Move the nodes in `ranks` behind their siblings in the same loop, by ascending rank."""
        for parent in {self.parents[child] for child in ranks}:
            keys = {
                child: (self.is_after_loop(parent, child), ranks.get(child, 0))
                for child in self.children[parent]
            }
            self.children[parent].sort(key=keys.__getitem__)

    def _sort_by_register_pressure(self, arms: list[RPOIndex]) -> None:
        """Sort `arms` in place to minimize register pressure.

        The live-outs of the first arm and the live-ins of the second are live across both.
        """
        if self._else_first:
            arms.reverse()
        else:
            _stable_partition(
                arms, [self.subtree_sizes[arm] >= _MIN_LARGE_ARM_BLOCKS for arm in arms]
            )
        # The back end omits the mask restores after a nest if only the function's return follows.
        _stable_partition(arms, [self._precedes_void_return(arm) for arm in arms])
        if any(self.subtree_sizes[arm] > _MAX_ESTIMATED_ARM_BLOCKS for arm in arms):
            return
        subtrees = [self._collect_subtree(arm) for arm in arms]
        if self._registers.may_differ(subtrees, _MIN_REGISTER_GAIN):
            growth = {
                arm: self._registers.estimate_growth(blocks) for arm, blocks in zip(arms, subtrees)
            }
            if max(growth.values()) - min(growth.values()) >= _MIN_REGISTER_GAIN:
                arms.sort(key=growth.__getitem__)

    def _precedes_void_return(self, arm: RPOIndex) -> bool:
        """Return whether `arm` is a single block whose successor contains only `ret void`."""
        edges = self.graph.blocks[arm].terminator.edges
        if len(edges) != 1 or self.subtree_sizes[arm] > 1:
            return False
        successor = edges[0].target
        return not successor.terminator.edges and not successor.params and not successor.has_code()

    def _collect_subtree(self, root: RPOIndex) -> list[Block]:
        members = [root]
        for member in members:
            members += self.children[member]
        return [self.graph.blocks[member] for member in members]

    def _sort_exiting_first(self, arms: list[RPOIndex]) -> None:
        """Sort `arms` in place: those that do not fall through first, then by size."""
        if len(arms) > 1:
            ranked = sorted(
                [(self.has_fallthrough(arm), self.subtree_sizes[arm], arm) for arm in arms]
            )
            for index, (_, _, arm) in enumerate(ranked):
                arms[index] = arm

    def _is_dedicated_exit(self, node: RPOIndex, header: RPOIndex) -> bool:
        """Return whether every forward edge to `node` is an exit edge of `header`'s loop."""
        return all(
            self.loops.find_outermost_exited_loop(predecessor, node) == header
            for predecessor in self.graph.predecessors[node]
            if predecessor < node
        )


def _stable_partition(arms: list[RPOIndex], selected: list[bool]) -> None:
    """Move the `arms` whose entry in `selected` is true to the front, preserving their order."""
    if any(is_selected for is_selected in selected):
        first = [arm for arm, is_selected in zip(arms, selected) if is_selected]
        arms[:] = first + [arm for arm, is_selected in zip(arms, selected) if not is_selected]


def _compute_fallthrough(
    graph: ControlFlowGraph,
    loops: LoopForest,
    parents: list[RPOIndex],
    continue_targets: Container[RPOIndex],
) -> list[bool]:
    """Return, for each node, whether its subtree falls through. See `has_fallthrough`."""
    falls_through = [False] * len(parents)
    ancestors = parents[:]  # Path compression bypasses the nodes that are already marked.
    for target in graph.rpo_indices:
        for predecessor in graph.predecessors[target]:
            if (
                predecessor != parents[target]
                and predecessor < target
                and target not in continue_targets
            ):
                exited_loop = loops.find_outermost_exited_loop(predecessor, target)
                node = predecessor if exited_loop == NO_RPO_INDEX else exited_loop
                path = []
                while node > parents[target]:
                    falls_through[node] = True
                    path.append(node)
                    node = ancestors[node]
                for marked in path:
                    ancestors[marked] = node
    return falls_through
