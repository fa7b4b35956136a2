"""Reverse postorder and dominators for the verifiers, which share no analysis with the passes.

Retreating edges are ignored, so a block's dominator is the common ancestor of its predecessors.
That is exact if each such edge targets a dominator, as the verifiers require. O(m log n), also on a
loop with thousands of exits.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ..ir import Block

Successors = Mapping[Block, list[Block]]


def compute_reverse_postorder(roots: Iterable[Block], successors: Successors) -> dict[Block, int]:
    """Return the RPO index of each block that `roots` reach through `successors`."""
    postorder = []
    visited = set()
    stack: list[tuple[Block | None, Iterable[Block]]] = [(None, iter(roots))]
    while stack:
        block, targets = stack[-1]
        for target in targets:
            if target not in visited:
                visited.add(target)
                stack.append((target, iter(successors[target])))
                break
        else:
            stack.pop()
            if block:
                postorder.append(block)
    return {block: index for index, block in enumerate(reversed(postorder))}


def compute_dominators(rpo_index: dict[Block, int], successors: Successors) -> dict[Block, Block]:
    """Return the immediate dominator of each block in `rpo_index` but the first, the root."""
    blocks = list(rpo_index)
    tree = _Tree()
    parents: dict[int, int] = {}
    for node, block in enumerate(blocks):
        if node:
            tree.add_leaf(parents[node])
        for target in map(rpo_index.__getitem__, successors[block]):
            if target > node:
                parents[target] = tree.find_common_ancestor(parents.get(target, node), node)
    return {blocks[node]: blocks[parent] for node, parent in parents.items()}


class _Tree:
    """A tree with skew-binary jump pointers, for ancestor queries in O(log n)."""

    def __init__(self) -> None:
        self.parent, self.jump, self.depth = [0], [0], [0]

    def add_leaf(self, parent: int) -> None:
        jump, depth = self.jump, self.depth
        parent_jump = jump[parent]
        has_equal_jumps = (
            depth[parent] - depth[parent_jump] == depth[parent_jump] - depth[jump[parent_jump]]
        )
        self.parent.append(parent)
        jump.append(jump[parent_jump] if has_equal_jumps else parent)
        depth.append(depth[parent] + 1)

    def find_common_ancestor(self, left: int, right: int) -> int:
        parent, jump, depth = self.parent, self.jump, self.depth
        if depth[left] < depth[right]:
            left, right = right, left
        while depth[left] > depth[right]:
            left = jump[left] if depth[jump[left]] >= depth[right] else parent[left]
        while left != right:
            ancestors = parent if jump[left] == jump[right] else jump
            left, right = ancestors[left], ancestors[right]
        return left
