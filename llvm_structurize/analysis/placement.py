r"""The placement tree: the dominator tree, with the blocks after a loop hoisted out of it.

    graph             dominators         placement        order
    h <--+                h                  h            h  b  (latch)  x  y
    | \  |               / \              /  |  \
    x  b-+              x   b            b   x   y
       |                    |
       y                    y

Every subtree and every loop is a range of *preorder indices*. Every edge leads forward if a back
edge is treated as an edge to its loop's *virtual latch*: an index with no block, at the end of the
loop's range. A block's parent is an ancestor of all its predecessors, so a subtree is entered only
at its root.
"""

from __future__ import annotations

from typing import Final, NewType

from ..ir import Block, Edge
from .cfg import ControlFlowGraph
from .loops import LoopForest
from .rpo_index import NO_RPO_INDEX, RPOIndex

PreorderIndex = NewType("PreorderIndex", int)
"""An index into the preorder of the placement tree: a block, or a virtual latch."""

NO_PREORDER_INDEX: Final = PreorderIndex(-1)


def compute_placement_parents(
    graph: ControlFlowGraph, loops: LoopForest, dominator: list[RPOIndex]
) -> list[RPOIndex]:
    """Return each block's parent: its `dominator`, or the outermost loop exited between them."""
    parents = dominator[:]
    for rpo_index in graph.rpo_indices[1:]:
        if (
            exited_loop := loops.find_outermost_exited_loop(parents[rpo_index], rpo_index)
        ) != NO_RPO_INDEX:
            parents[rpo_index] = exited_loop
    return parents


class PlacementTree:
    """The tree in which `children` lists each block's children in topological order.

    The children inside a header's loop must come first.
    """

    def __init__(
        self, graph: ControlFlowGraph, loops: LoopForest, children: list[list[RPOIndex]]
    ) -> None:
        self.graph = graph
        self.loops = loops
        self.blocks: list[Block | None] = []
        """The block at each preorder index, or None at a virtual latch."""
        self.parent: list[PreorderIndex] = []
        self.latch: dict[PreorderIndex, PreorderIndex] = {}
        """The virtual latch of each loop header."""
        self.preorder_of_rpo = [NO_PREORDER_INDEX] * len(children)
        self._number_in_preorder(children)
        self.preorder_index = {
            block: self.preorder_of_rpo[v] for v, block in enumerate(graph.blocks)
        }
        self.subtree_end = _compute_subtree_ends(self.parent)
        """The preorder index after each subtree."""

    def _number_in_preorder(self, children: list[list[RPOIndex]]) -> None:
        loops = self.loops
        stack = [(RPOIndex(0), NO_PREORDER_INDEX)]  # `NO_RPO_INDEX` marks a virtual latch.
        while stack:
            rpo_index, parent = stack.pop()
            index = PreorderIndex(len(self.blocks))
            self.parent.append(parent)
            if rpo_index == NO_RPO_INDEX:
                self.latch[parent] = index
                self.blocks.append(None)
                continue
            self.preorder_of_rpo[rpo_index] = index
            self.blocks.append(self.graph.blocks[rpo_index])
            ordered_children = children[rpo_index]
            if loops.is_header[rpo_index]:
                member_count = sum(
                    loops.parent_loop[child] == rpo_index for child in ordered_children
                )
                ordered_children = [
                    *ordered_children[:member_count],
                    NO_RPO_INDEX,
                    *ordered_children[member_count:],
                ]
            for child in reversed(ordered_children):
                stack.append((child, index))

    def get_block(self, index: int) -> Block:
        block = self.blocks[index]
        assert block is not None
        return block

    def get_destination(self, predecessor: PreorderIndex, target: Block) -> PreorderIndex:
        """Return the preorder index that an edge from `predecessor` to `target` leads to."""
        return self._redirect_back_edge(predecessor, self.preorder_index[target])

    def get_rpo_destination(self, predecessor: RPOIndex, target: RPOIndex) -> PreorderIndex:
        """Return `get_destination` for an edge that is given by RPO indices."""
        return self._redirect_back_edge(
            self.preorder_of_rpo[predecessor], self.preorder_of_rpo[target]
        )

    def _redirect_back_edge(
        self, predecessor: PreorderIndex, target: PreorderIndex
    ) -> PreorderIndex:
        return target if target > predecessor else self.latch[target]

    def get_forward_predecessors(self, index: PreorderIndex) -> list[PreorderIndex]:
        """Return the predecessor of each forward edge into the block at `index`."""
        rpo_index = self.graph.rpo_index[self.get_block(index)]
        return [
            self.preorder_of_rpo[s] for s in self.graph.predecessors[rpo_index] if s < rpo_index
        ]

    def get_back_edges(self, header: PreorderIndex) -> list[Edge]:
        graph, block = self.graph, self.get_block(header)
        rpo_index = graph.rpo_index[block]
        latches = dict.fromkeys([s for s in graph.predecessors[rpo_index] if s >= rpo_index])
        return [e for n in latches for e in graph.blocks[n].terminator.edges if e.target is block]


def _compute_subtree_ends(parents: list[PreorderIndex]) -> list[PreorderIndex]:
    ends = [PreorderIndex(index + 1) for index in range(len(parents))]
    for index in range(len(parents) - 1, 0, -1):
        if ends[index] > ends[parents[index]]:
            ends[parents[index]] = ends[index]
    return ends


def compute_children(loops: LoopForest, parents: list[RPOIndex]) -> list[list[RPOIndex]]:
    """Return the children for `parents` in reverse postorder, with a loop's members first."""
    children: list[list[RPOIndex]] = [[] for _ in parents]
    for rpo_index in range(1, len(parents)):
        children[parents[rpo_index]].append(RPOIndex(rpo_index))
    for header in loops.headers:
        children[header].sort(key=lambda child: loops.parent_loop[child] != header)
    return children


def find_bypassing_predecessors(max_successors: list[int]) -> list[int]:
    """Return for each index the last earlier one with an edge that bypasses it, or -1.

    `max_successors` gives the largest successor of each preorder index.
    """
    bypassing = []
    stack: list[int] = []
    for index in range(len(max_successors)):
        while stack and max_successors[stack[-1]] <= index:
            stack.pop()
        bypassing.append(stack[-1] if stack else -1)
        stack.append(index)
    return bypassing
