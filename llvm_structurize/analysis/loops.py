"""The loop forest of a reducible graph, by Tarjan's union-find algorithm. O(m log n).

A loop is identified by its header's RPO index. All back edges to one header form one loop.
"""

from __future__ import annotations

from typing import final

from .ancestors import AncestorIndex
from .rpo_index import NO_RPO_INDEX, RPOIndex


@final
class LoopForest:
    def __init__(self, headers: set[RPOIndex], parent_loop: list[RPOIndex]) -> None:
        self.headers = headers
        self.is_header = [False] * len(parent_loop)
        for header in headers:
            self.is_header[header] = True
        self.parent_loop = parent_loop
        """The innermost loop that contains each block, if any. For a header, its parent loop."""
        self._ancestors: AncestorIndex | None = None

    def get_innermost_loop(self, node: RPOIndex) -> RPOIndex:
        """Return the innermost loop that contains `node`, if any."""
        return node if self.is_header[node] else self.parent_loop[node]

    def find_outermost_exited_loop(self, predecessor: RPOIndex, target: RPOIndex) -> RPOIndex:
        """Return the outermost loop that contains `predecessor` but not `target`, if any.

        `target` is a successor of `predecessor`, or a block that it immediately dominates.
        """
        if not self.headers:
            return NO_RPO_INDEX
        loop = self.get_innermost_loop(predecessor)
        common_loop = target if target <= predecessor else self.parent_loop[target]
        if loop == common_loop:
            return NO_RPO_INDEX
        if self._ancestors is None:
            self._ancestors = AncestorIndex(self.parent_loop)
        return RPOIndex(self._ancestors.find_highest_after(loop, common_loop))


def find_loops(predecessors: list[list[RPOIndex]], headers: list[RPOIndex]) -> LoopForest | None:
    """Return the loop forest, or None if a cycle is irreducible. Nodes are RPO indices."""
    parent_loop = [NO_RPO_INDEX] * len(predecessors)
    if not headers:
        return LoopForest(set(), parent_loop)
    representative = [RPOIndex(index) for index in range(len(predecessors))]
    for header in sorted(set(headers), reverse=True):
        worklist = [predecessor for predecessor in predecessors[header] if predecessor >= header]
        while worklist:
            node = worklist.pop()
            while (parent := representative[node]) != node:
                representative[node] = representative[parent]
                node = parent
            if node < header:
                return None
            if node != header:
                representative[node] = parent_loop[node] = header
                worklist += predecessors[node]
    return LoopForest(set(headers), parent_loop)
