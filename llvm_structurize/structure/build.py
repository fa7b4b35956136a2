"""Builds the region tree of a normalized function, within the form's depth limits."""

from __future__ import annotations

from ..analysis.rpo_index import NO_RPO_INDEX
from ..ir.editor import rename_in_bodies
from ..ir.errors import UnsupportedError
from .builder import RegionTreeBuilder
from .config import Limits
from .flatten import FlattenOptions
from .invariants import remove_invariant_state
from .partial_linearization import PartialLinearizationBuilder
from .state import StructurizerState
from .substitution import substitute_values
from .tree import Code, Loop, Region


def build_region_tree(state: StructurizerState) -> Region:
    """Return the region tree for `state`, whose CFG is reducible and whose SSA is repaired.

    The function's instructions are updated to agree with the tree, but its edges are stale until a
    form has lowered the tree.
    """
    function, limits = state.function, state.limits
    if limits.max_depth or limits.max_loop_depth:
        _check_loop_depth(state)
    builder = (
        PartialLinearizationBuilder(state)
        if state.features.preserves_uniform_branches
        else RegionTreeBuilder(state)
    )
    root = builder.build_tree()
    attempt_count = 0
    while limit := _find_exceeded_limit(root, limits):
        schedule = _get_flatten_schedule(limits.max_selection_depth or 0, len(function.blocks))
        if attempt_count == len(schedule):
            message = f"its loops and their tests nest past the limit of {limit}"
            if limit != limits.max_depth:
                message += ", which the option max-depth can raise"
            raise function.error(message, error_type=UnsupportedError)
        state.flatten_nests(schedule[attempt_count])
        attempt_count += 1
        state.repair_ssa()
        builder = RegionTreeBuilder(state)
        root = builder.build_tree()
    _apply_instruction_edits(state, builder, root)
    if state.features.has_explicit_outputs:
        remove_invariant_state(function, root)
    return root


def _apply_instruction_edits(
    state: StructurizerState, builder: RegionTreeBuilder, root: Region
) -> None:
    """Apply the compare inversions and the renames that `builder` recorded for `root`."""
    function, renamed = state.function, builder.materializer.renamed
    builder.materializer.compares.apply()
    if renamed:
        substitute_values(function, root, renamed)
    aliases = renamed | {
        old: renamed.get(new, new) for old, new in builder.terminators.aliases.items()
    }
    if aliases:
        # A lowered switch or a cloned block may use a parameter that was added to make a divergent
        # region single-entry single-exit.
        blocks = (
            function.blocks
            if state.has_closed_regions
            else list(dict.fromkeys(state.repaired_blocks))
        )
        rename_in_bodies(function, blocks, aliases)


def _check_loop_depth(state: StructurizerState) -> None:
    """Raise an error at the header of the deepest loop, if its depth exceeds a limit of `state`."""
    loops, limits = state.block_order.loops, state.limits
    depths, deepest = {NO_RPO_INDEX: 0}, NO_RPO_INDEX
    for header in sorted(loops.headers):
        depths[header] = depths[loops.parent_loop[header]] + 1
        if depths[header] > depths[deepest]:
            deepest = header
    depth = depths[deepest]
    if limits.max_depth and depth > limits.max_depth:
        limit = str(limits.max_depth)
    elif limits.max_loop_depth and depth > limits.max_loop_depth:
        limit = f"{limits.max_loop_depth}, which the option max-depth can raise"
    else:
        return
    message = f"its loops nest {depth} deep, and the limit is {limit}"
    raise state.function.error(message, state.graph.blocks[deepest], UnsupportedError)


def _get_flatten_schedule(limit: int, block_count: int) -> list[FlattenOptions]:
    """Return increasingly aggressive flattening options for the selection depth `limit`.

    The last puts all predicated blocks of a loop in one sequence, which gives the minimum depth.
    """
    return [
        FlattenOptions(limit // 2),
        FlattenOptions(limit // 4, 2),
        FlattenOptions(0, 1, block_count + 1),
    ]


def _find_exceeded_limit(root: Region, limits: Limits) -> int | None:
    """Return a depth limit in `limits` that the tree `root` exceeds, or None."""
    worklist = [(root, 0, 0)] if limits.max_depth or limits.max_selection_depth else []
    while worklist:
        region, depth, selection_depth = worklist.pop()
        if limits.max_selection_depth and selection_depth > limits.max_selection_depth:
            return limits.max_selection_depth
        if limits.max_depth and depth > limits.max_depth:
            return limits.max_depth
        for node in region.nodes:
            if not isinstance(node, Code):
                inner_selection_depth = selection_depth + (not isinstance(node, Loop))
                worklist += [(body, depth + 1, inner_selection_depth) for body in node.regions]
    return None
