"""Moves a uniform branch to a separate block where the AMDGPU back end would corrupt its condition.

    head:                                     head:
      %again = icmp ult i32 %i, %n              %odd = trunc i32 %lane to i1
      %odd = trunc i32 %lane to i1     =>       br label %head.rest
      br i1 %again, ...                       head.rest:
                                                %again = icmp ult i32 %i, %n
                                                br i1 %again, ...

`analysis/uniformity/lane_masks.py` has the rule. Only a jump is added, so Flow form is kept.
"""

from __future__ import annotations

from ..analysis.uniformity.lane_masks import find_scc_hazards
from ..ir import Block, Function
from .debug_records import invalidate_debug_uses
from .utils import split_block


def isolate_uniform_branches(function: Function, *, is_flow_form: bool = True) -> None:
    """Split each block that `find_scc_hazards` returns before its terminator."""
    hazards = set(find_scc_hazards(function, is_flow_form=is_flow_form))
    if not hazards:
        return
    blocks: list[Block] = []
    moved: list[str] = []
    for block in function.blocks:
        blocks.append(block)
        if block in hazards:
            condition = block.terminator.value
            blocks.append(split_block(function, block))
            if _move_condition(condition, block, blocks[-1]):
                moved.append(condition)
    function.blocks = blocks
    invalidate_debug_uses(function, moved)


def _move_condition(condition: str, source: Block, destination: Block) -> bool:
    """Move a compare that `source` does not read, so that it can still be a scalar compare."""
    if source.references.count(condition) > 1:
        return False
    compare = source.find_definition(condition)
    if compare is None or compare.opcode not in ("icmp", "fcmp", "trunc"):
        return False
    source.erase(compare)
    destination.append(compare.text)
    return True
