"""Parses the merge calls of a function in SPIR-V form."""

from __future__ import annotations

from typing import NamedTuple

from ..ir import Block, Function, Instruction
from ..ir.folding import parse_integer
from ..ir.operations import find_addressed_blocks
from .violation import Violation

_SELECTION_MERGE, _LOOP_MERGE = "@llvm.spv.selection.merge", "@llvm.spv.loop.merge"
_SELECTION_MASKS = {1: 2, 2: 1}  # The call's operand is HLSL's hint: 1 branches and 2 flattens.


class Merge(NamedTuple):
    """An OpSelectionMerge, or an OpLoopMerge if there is a `continue_target`."""

    header: Block
    merge: Block
    continue_target: Block | None
    control: list[int]
    """SPIR-V's Selection Control or Loop Control mask, followed by its operands."""


def parse_merges(function: Function) -> dict[Block, Merge]:
    """Map each header in `function` to its merge instruction, or raise `Violation`."""
    blocks_by_name = {block.name: block for block in function.blocks}
    merges = {}
    for block in function.blocks:
        for call in block.find_calls(_SELECTION_MERGE, _LOOP_MERGE):
            if call.offset != block.instructions[-1].offset:
                raise Violation(block, "[one-merge] has a merge call that is not its last")
            is_loop = call.callee.replace('"', "").startswith(_LOOP_MERGE)
            merges[block] = _parse_merge_call(block, call, is_loop, blocks_by_name)
    return merges


def _parse_merge_call(
    header: Block, call: Instruction, is_loop: bool, blocks_by_name: dict[str, Block]
) -> Merge:
    targets = [
        blocks_by_name[name] for name in find_addressed_blocks(call) if name in blocks_by_name
    ]
    if len(targets) != 1 + is_loop:
        raise Violation(header, "[one-merge] has a merge call that does not name its blocks")
    integers = [parse_integer(value, 32) for _, value in call.operands]
    literals = [integer for integer in integers if integer is not None] or [0]
    if is_loop:
        return Merge(header, targets[0], targets[1], literals)
    return Merge(header, targets[0], None, [_SELECTION_MASKS.get(literals[0], 0)])
