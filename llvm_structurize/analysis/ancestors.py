"""Ancestor queries in O(log n), by Myers's skew-binary jump pointers."""

from __future__ import annotations

from collections.abc import Sequence


class AncestorIndex:
    """A forest in which `parents[index] < index`. A root's parent is -1."""

    def __init__(self, parents: Sequence[int]) -> None:
        self._parents = list(parents)
        # The extra last entry is index -1, the virtual parent of every root.
        self._jump = jump = [-1] * (len(parents) + 1)
        depth = [0] * (len(parents) + 1)
        for index, parent in enumerate(parents):
            depth[index] = depth[parent] + 1
            parent_jump = jump[parent]
            has_equal_jumps = (
                depth[parent] - depth[parent_jump] == depth[parent_jump] - depth[jump[parent_jump]]
            )
            jump[index] = jump[parent_jump] if has_equal_jumps else parent

    def find_highest_after(self, index: int, bound: int) -> int:
        """Return the highest ancestor of `index`, or `index` itself, that exceeds `bound`."""
        parents, jump = self._parents, self._jump
        while parents[index] > bound:
            index = jump[index] if jump[index] > bound else parents[index]
        return index
