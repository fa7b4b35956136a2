"""Splits a block between a use of an inner convergence token and a use of an outer one.

after.loop:
  call @f() [ token %iteration ]     runs once for each iteration in which lanes exit
  call @g() [ token %outer ]         runs once, so it cannot stay in the extended loop
"""

from __future__ import annotations

from ..analysis.cfg import ControlFlowGraph
from ..analysis.convergence_tokens import find_tokens
from ..analysis.def_use import UseIndex
from ..ir import Block, Function
from .utils import split_block_at_offsets


def split_at_outer_tokens(function: Function, graph: ControlFlowGraph, uses: UseIndex) -> bool:
    """Split the blocks of `function` before such uses, and return whether any was split."""
    tokens = find_tokens(function, graph, uses)
    if len(tokens) < 2:
        return False
    rank = {token.name: index for index, token in enumerate(tokens)}
    new_blocks: dict[Block, list[Block]] = {}
    for rpo_index in sorted({user for token in tokens[1:] for user in token.users}):
        block, offsets, innermost = graph.blocks[rpo_index], [], 0
        for call in block.find_calls():
            used_ranks = [rank[name] for name in call.references if name in rank]
            for index in (index for index in used_ranks if tokens[index].rpo_index != rpo_index):
                offsets += [call.offset] if index < innermost else []
                innermost = index
        if offsets:
            new_blocks[block] = split_block_at_offsets(function, block, offsets)
    if new_blocks:
        function.blocks = [b for old in function.blocks for b in (old, *new_blocks.get(old, ()))]
    return bool(new_blocks)
