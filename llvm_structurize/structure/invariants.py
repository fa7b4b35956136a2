"""Removes loop-invariant state from a finished region tree."""

from __future__ import annotations

from ..ir import Function
from ..ir.editor import rename_in_bodies
from .substitution import substitute_values
from .tree import Code, Continue, End, Loop, Region, Repeat, collect_regions


def remove_invariant_state(function: Function, root: Region) -> None:
    """Replace each loop parameter in `root` that no iteration changes by its initial value.

    The builder omits most of them, but cannot detect those that pass through a hub's coalesced
    phis.
    """
    regions = collect_regions(root)
    parent_loop: dict[Region, Loop | None] = {root: None}
    back_edges: dict[Loop, list[End]] = {}
    for region in regions:
        if (loop := parent_loop[region]) and isinstance(region.end, (Continue, Repeat)):
            back_edges.setdefault(loop, []).append(region.end)
        for node in region.nodes:
            if not isinstance(node, Code):
                parent_loop.update(
                    dict.fromkeys(node.regions, node if type(node) is Loop else loop)
                )
    invariant_values: dict[str, str] = {}
    for loop, ends in back_edges.items():
        kept_indices = []
        for index, (param, initial) in enumerate(zip(loop.state, loop.initial, strict=True)):
            if all(end.values[index] in (param.name, None) for end in ends):
                invariant_values[param.name] = initial or function.module.undef_value
            else:
                kept_indices.append(index)
        loop.state, loop.initial = (
            [loop.state[i] for i in kept_indices],
            [loop.initial[i] for i in kept_indices],
        )
        for end in ends:
            end.values = [end.values[i] for i in kept_indices]
    for name, value in invariant_values.items():
        while value in invariant_values:
            value = invariant_values[name] = invariant_values[value]
    if invariant_values:
        substitute_values(function, root, invariant_values)
        rename_in_bodies(function, function.blocks, invariant_values)
