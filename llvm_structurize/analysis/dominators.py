"""Immediate dominators by Lengauer and Tarjan's algorithm, with path compression.

O(m log n). The iterative algorithms are quadratic on a loop with many exits.
"""

from __future__ import annotations

from typing import final

from .rpo_index import NO_RPO_INDEX, RPOIndex


def compute_immediate_dominators(
    preorder: list[RPOIndex], parents: list[RPOIndex], predecessors: list[list[RPOIndex]]
) -> list[RPOIndex]:
    """Return the immediate dominator of each node of the graph given by `predecessors`.

    `preorder` and `parents` describe a depth-first search from node 0, which has no dominator.
    """
    node_count = len(preorder)
    forest = _LinkEvalForest(preorder)
    semi = forest.semi
    dominator = [NO_RPO_INDEX] * node_count
    # The bucket of each semidominator, as a linked list.
    bucket_head, bucket_next = [NO_RPO_INDEX] * node_count, [NO_RPO_INDEX] * node_count
    for preorder_index in range(node_count - 1, 0, -1):
        node = preorder[preorder_index]
        parent = parents[node]
        min_semi = preorder_index
        for predecessor in predecessors[node]:
            min_semi = min(min_semi, semi[forest.evaluate_path(predecessor)])
        semi[node] = min_semi
        forest.ancestor[node] = parent
        if (semidominator := preorder[min_semi]) == parent:
            dominator[node] = parent
        else:
            bucket_next[node] = bucket_head[semidominator]
            bucket_head[semidominator] = node
        while (bucket_node := bucket_head[parent]) != NO_RPO_INDEX:
            bucket_head[parent] = bucket_next[bucket_node]
            min_node = forest.evaluate_path(bucket_node)
            dominator[bucket_node] = min_node if semi[min_node] < semi[bucket_node] else parent
    for preorder_index in range(1, node_count):
        node = preorder[preorder_index]
        if dominator[node] != preorder[semi[node]]:
            dominator[node] = dominator[dominator[node]]
    return dominator


@final
class _LinkEvalForest:
    """The processed part of the depth-first search tree."""

    def __init__(self, preorder: list[RPOIndex]) -> None:
        self.ancestor = [NO_RPO_INDEX] * len(preorder)
        self.semi = [0] * len(preorder)
        """The preorder index of each node's semidominator, and initially of the node itself."""
        self._label = preorder.copy()
        for preorder_index, node in enumerate(preorder):
            self.semi[node] = preorder_index
            self._label[node] = node

    def evaluate_path(self, node: RPOIndex) -> RPOIndex:
        """Return the node with the minimum semidominator from `node` up to, but not at, its
        root."""
        ancestor, semi, label = self.ancestor, self.semi, self._label
        if ancestor[node] < 0 or ancestor[ancestor[node]] < 0:
            return label[node]
        path = [node]
        while ancestor[ancestor[ancestor[path[-1]]]] >= 0:
            path.append(ancestor[path[-1]])
        for child in reversed(path):
            parent = ancestor[child]
            if semi[label[parent]] < semi[label[child]]:
                label[child] = label[parent]
            ancestor[child] = ancestor[parent]
        return label[node]
