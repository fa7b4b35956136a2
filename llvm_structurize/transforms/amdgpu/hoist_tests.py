"""Hoists the compare of an if above the preceding if, where no other code separates the two.

    %a = icmp eq i32 %key, 1                %a = icmp eq i32 %key, 1
    if (%a) { ... }                =>       %b = icmp eq i32 %key, 2
    %b = icmp eq i32 %key, 2                if (%a) { ... }
    if (%b) { ... }                         if (%b) { ... }

RDNA3 must wait a cycle between restoring its lanes and saving them again, which a compare beside
its branch makes it do. A lane mask that is available needs no wait. A uniform compare stays, as it
would cost more as a mask. No edge moves, so Flow form is kept.
"""

from __future__ import annotations

from ...analysis.cfg import ControlFlowGraph
from ...analysis.uniformity import Uniformity
from ...analysis.uniformity.proven_divergence import ProvenDivergence
from ...ir import Block, Branch, Function, Instruction


def hoist_tests(function: Function) -> bool:
    """Hoist each divergent compare that is alone in a join to its selection header.

    Return whether `function` changed.
    """
    graph = ControlFlowGraph(function)
    # A header that LLVM proves uniform must not export a lane mask: see
    # `analysis/uniformity/lane_masks.py`.
    is_amdgcn = function.module.normalized_triple.is_amdgcn
    uniformity = ProvenDivergence(function) if is_amdgcn else Uniformity(function, graph)
    moves: list[tuple[Block, Instruction, Block]] = []
    for rpo_index in graph.rpo_indices[1:]:
        join, header = graph.blocks[rpo_index], graph.blocks[graph.dominator[rpo_index]]
        is_join = isinstance(header.terminator, Branch) and header.successors[1] is join
        predecessors = graph.predecessors[rpo_index]
        if is_join and len(predecessors) > 1 and predecessors[-1] < rpo_index:
            compare = _find_hoistable_compare(join)
            if compare and all(map(uniformity.is_divergent_branch, (header, join))):
                moves.append((join, compare, header))
    for join, compare, _ in moves:
        join.erase(compare)
    for _, compare, header in moves:
        header.append(compare.text)
    return bool(moves)


def _find_hoistable_compare(block: Block) -> Instruction | None:
    """Return the only instruction of `block`, if it is its branch's compare and uses no phi of
    it."""
    if not isinstance(block.terminator, Branch) or block.definitions != [block.terminator.value]:
        return None
    first, *others = [instruction for instruction in block.instructions if not instruction.is_debug]
    if others or first.opcode != "icmp":
        return None
    phi_names = {param.name for param in block.params}
    return None if any(operand.value in phi_names for operand in first.operands) else first
