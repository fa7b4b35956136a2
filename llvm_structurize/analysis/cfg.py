"""The CFG of the reachable blocks, by RPO index, with its analyses computed on demand."""

from __future__ import annotations

from bisect import bisect_left
from typing import NamedTuple, final

from ..ir import Block, Function
from .dominators import compute_immediate_dominators
from .loops import LoopForest, find_loops
from .rpo_index import RPOIndex


class VirtualEdge(NamedTuple):
    """An imaginary edge from a dominator of `target`, which becomes its immediate dominator."""

    predecessor: Block
    target: Block


@final
class ControlFlowGraph:
    """A snapshot of the CFG of `function`. `blocks` is in reverse postorder (RPO).

    The search visits a block's successors last to first, so an if's arms keep their order. An edge
    to an RPO index that does not exceed its predecessor's is *retreating*; every cycle has one.
    """

    def __init__(self, function: Function) -> None:
        self._search = search = _DepthFirstSearch(function.blocks[0])
        self.blocks = [search.preorder[number] for number in search.reverse_postorder]
        self.rpo_indices = [RPOIndex(index) for index in range(len(self.blocks))]
        self.rpo_index = rpo_index = {
            block: RPOIndex(index) for index, block in enumerate(self.blocks)
        }
        self.successors = [[rpo_index[e.target] for e in b.terminator.edges] for b in self.blocks]
        self.predecessors: list[list[RPOIndex]] = [[] for _ in self.blocks]
        """In ascending order, with one entry for each edge."""
        self.headers: list[RPOIndex] = []
        """The target of each retreating edge."""
        for predecessor in self.rpo_indices:
            for target in self.successors[predecessor]:
                self.predecessors[target].append(predecessor)
                if target <= predecessor:
                    self.headers.append(target)
        self._dominator: list[RPOIndex] | None = None
        self._loops: LoopForest | None = None
        self._has_computed_loops = False

    @property
    def dominator(self) -> list[RPOIndex]:
        """The immediate dominator of each RPO index."""
        if self._dominator is None:
            self._dominator = self.compute_dominators([])
        return self._dominator

    def compute_dominators(self, virtual_edges: list[VirtualEdge]) -> list[RPOIndex]:
        """Return the immediate dominators of the graph with `virtual_edges` added."""
        rpo_index, predecessors = self.rpo_index, self.predecessors
        if virtual_edges:
            predecessors = predecessors.copy()
        for predecessor, target in virtual_edges:
            index = rpo_index[target]
            predecessors[index] = [*predecessors[index], rpo_index[predecessor]]
        preorder = self.rpo_indices.copy()
        for index, number in zip(self.rpo_indices, self._search.reverse_postorder):
            preorder[number] = index
        parents = [preorder[self._search.parents[n]] for n in self._search.reverse_postorder]
        return compute_immediate_dominators(preorder, parents, predecessors)

    @property
    def loops(self) -> LoopForest | None:
        """The loop forest, or None if some cycle is irreducible."""
        if not self._has_computed_loops:
            self._loops, self._has_computed_loops = (
                find_loops(self.predecessors, self.headers),
                True,
            )
        return self._loops

    def has_unique_forward_predecessor(self, index: RPOIndex) -> bool:
        """Return whether all forward edges into `index` come from one block."""
        predecessors = self.predecessors[index]
        if len(predecessors) == 1 or (predecessors and predecessors[-1] < index):
            return predecessors[0] == predecessors[-1]
        forward_count = bisect_left(predecessors, index)
        return forward_count > 0 and predecessors[0] == predecessors[forward_count - 1]


@final
class _DepthFirstSearch:
    """A depth-first search from `entry`. Its numbers are indices into `preorder`."""

    def __init__(self, entry: Block) -> None:
        self.preorder = blocks = [entry]
        self.parents = parents = [0]
        self.reverse_postorder: list[int] = []
        visited = {entry}
        remaining_edges = [len(entry.terminator.edges)]
        current = 0
        while len(self.reverse_postorder) < len(blocks):
            if remaining_edges[current] == 0:
                self.reverse_postorder.append(current)
                current = parents[current]
                continue
            remaining_edges[current] -= 1
            target = blocks[current].terminator.edges[remaining_edges[current]].target
            if target not in visited:
                visited.add(target)
                parents.append(current)
                current = len(blocks)
                blocks.append(target)
                remaining_edges.append(len(target.terminator.edges))
        self.reverse_postorder.reverse()
