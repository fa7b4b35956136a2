"""SPIR-V Loop Control masks, limited so that unrolling does not nest ifs too deeply in lavapipe.

A loop whose exit test does not fold to a constant adds one nesting level per unrolled iteration:
any number with `Unroll`, and otherwise up to `MAX_UNROLLED_ITERATIONS`.
"""

from __future__ import annotations

from typing import Final, NamedTuple, final

from ..ir import Block, Function, Module
from ..structure.tree import Code, Loop, Region, Return, collect_regions
from .exit_tests import Definitions, find_exit_condition
from .nested_if_chains import MAX_UNROLLED_ITERATIONS, estimate_loop_depths

MAX_ESTIMATED_DEPTH: Final = 76
"""The default limit on the nesting depth that `nested_if_chains` estimates."""
_UNROLL: Final = 0x1
_DONT_UNROLL: Final = 0x2
_PARTIAL_COUNT: Final = 0x100


def get_loop_control(module: Module, hint: str | None) -> list[int]:
    """Return the Loop Control mask for the `!llvm.loop` node `hint`, followed by its operands."""
    if not hint:
        return [0]
    metadata = module.metadata
    nodes = [node for node in metadata.get_operands(hint)[1:] if node[0] == "!"]
    options = {name: node for node in nodes for name in metadata.get_operands(node)[:1]}
    count = metadata.get_integers(options.get('!"llvm.loop.unroll.count"', "!{}"))
    if '!"llvm.loop.unroll.disable"' in options or count == [1]:
        return [_DONT_UNROLL]
    unroll = '!"llvm.loop.unroll.enable"' in options or '!"llvm.loop.unroll.full"' in options
    return [(_UNROLL if unroll else 0) | (_PARTIAL_COUNT if count else 0), *count]


class LoweredLoop(NamedTuple):
    """A loop of the region tree, after it has been lowered to blocks."""

    node: Loop
    parent: Loop | None
    header: Block
    exit_count: int
    loop_control: list[int]


@final
class UnrollLimiter:
    """The analysis of the loops in `root`. Create it before lowering, which empties the tree."""

    def __init__(self, root: Region) -> None:
        regions = collect_regions(root)
        loops = [node for region in regions for node in region.nodes if isinstance(node, Loop)]
        self._depths = estimate_loop_depths(root) if len(loops) > 1 else {}
        returning = _find_loops_with_return(regions) if loops else set()
        self._exit_conditions = {
            loop: find_exit_condition(loop) for loop in loops if loop not in returning
        }

    def limit_unrolling(self, function: Function, loops: list[LoweredLoop]) -> None:
        """Update each `loop_control` so that the unrolled depth is at most `MAX_ESTIMATED_DEPTH`.

        `loops` are those of `function`, in postorder, so inner loops have priority.
        """
        definitions: Definitions | None = None
        child_levels: dict[Loop | None, int] = {}  # The maximum that a loop's child loops add.
        for node, parent, header, exit_count, control in loops:
            condition = self._exit_conditions.get(node) if exit_count == 1 else None
            levels = child_levels.get(node, 0)
            is_in_nest = parent is not None or node in child_levels
            adds_levels = control != [_DONT_UNROLL]
            if adds_levels and condition and (is_in_nest or control[0] & _UNROLL):
                definitions = definitions or Definitions(function)
                adds_levels = not definitions.is_constant_per_iteration(condition, header)
            if adds_levels:
                control[0] &= ~_UNROLL
                depth = self._depths.get(node, 0) + levels + MAX_UNROLLED_ITERATIONS
                if depth > MAX_ESTIMATED_DEPTH:
                    control[:] = [_DONT_UNROLL]
                else:
                    levels += MAX_UNROLLED_ITERATIONS
            child_levels[parent] = max(child_levels.get(parent, 0), levels)


def _find_loops_with_return(regions: list[Region]) -> set[Loop]:
    """Return the loops that contain a `Return`. `regions` is a whole tree in preorder."""
    returning: set[Region] = set()
    loops: set[Loop] = set()
    for region in reversed(regions):
        if type(region.end) is Return:
            returning.add(region)
        for node in region.nodes:
            if not isinstance(node, Code) and not returning.isdisjoint(node.regions):
                returning.add(region)
                if isinstance(node, Loop):
                    loops.add(node)
    return loops
