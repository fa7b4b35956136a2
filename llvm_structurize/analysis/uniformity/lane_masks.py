"""Finds the uniform branches whose condition the AMDGPU back end can corrupt.

The back end keeps a divergent `i1` as a lane mask, and merges masks with scalar instructions that
overwrite the condition code (SCC). A uniform branch reads SCC from a scalar compare, which stays
where the IR has it. So a block with a live-out lane mask has one of two hazards:

    %again = icmp ult i32 %i, %n        s_cmp_lt_u32    <- A merge for a phi goes before this, and
    %odd = trunc i32 %lane to i1        v_cmp_eq_u32       reads %odd before its definition.
    br i1 %again, ...                   s_cbranch_scc1  <- A merge for a use in another block goes
                                                           before this, and overwrites SCC.

Neither can happen if the condition is all that the block computes, or comes from another block.
"""

from __future__ import annotations

from typing import Final

from ...ir import Block, Branch, Function, Module
from ...ir.types import TypeTable
from ...ir.value_types import OperandTypeIndex, iterate_nested_types
from ..cfg import ControlFlowGraph
from ..def_use import UseIndex
from ..side_effects import count_instructions_up_to
from .divergence import Uniformity
from .proven_divergence import ProvenDivergence

UNIFORM_METADATA: Final = "structurizecfg.uniform"
"""The metadata kind that makes the back end compile a branch without a lane mask."""

_BOOLEAN_KEYWORDS: Final = ("icmp", "fcmp", "cmpxchg", "i1")
"""Each instruction whose result has an `i1` has one of these, unless a named type hides it."""


def find_scc_hazards(function: Function, *, is_flow_form: bool = True) -> list[Block]:
    """Return the blocks of `function` that have a live-out lane mask, and compute the condition of
    a uniform branch beside other instructions.

    A branch counts if it is marked as uniform, or if the target is AMDGPU and LLVM may prove it
    uniform. `is_flow_form` means that only the marked branches are outside Flow form.
    """
    module = function.module
    branches = [block for block in function.blocks if isinstance(block.terminator, Branch)]
    marked = [block for block in branches if UNIFORM_METADATA in block.terminator.metadata]
    if not module.normalized_triple.is_amdgcn:
        branches = marked
    exporting = set(branches)
    if branches and is_flow_form and not marked:
        # Then a merge precedes a uniform branch only in a loop, and only for a phi. But the back
        # end adds a phi for each value that is live out of a loop, on the edge from the latch.
        exporting = _find_latches(function)
        if not exporting:
            return []
    types = module.types
    candidates = [
        block
        for block in branches
        if (
            _find_boolean_phis(block, types)
            or (block in exporting and _may_export_boolean(block, module))
        )
        and block.terminator.value in block.definitions
    ]
    if not candidates:
        return []
    uniformity, proven = Uniformity(function), ProvenDivergence(function)
    candidates = [
        block
        for block in candidates
        if (UNIFORM_METADATA in block.terminator.metadata or not proven.is_divergent_branch(block))
        and count_instructions_up_to(block, 1) is None
    ]
    live_out = _find_live_out_booleans(function, exporting.intersection(candidates), types)
    return [
        block
        for block in candidates
        if any(
            uniformity.is_divergent(name)
            for name in _find_boolean_phis(block, types) + live_out.get(block, [])
        )
    ]


def _find_boolean_phis(block: Block, types: TypeTable) -> list[str]:
    """Return the phis with an `i1` in the successors of `block`."""
    return [
        param.name
        for edge in block.terminator.edges
        for param in edge.target.params
        if _has_boolean(param.type, types)
    ]


def _may_export_boolean(block: Block, module: Module) -> bool:
    """Return False only if no value of `block` but its branch's condition can have an `i1`."""
    if block.count_keywords(*_BOOLEAN_KEYWORDS) > 1 or not module.has_canonical_i1:
        return True
    return bool(module.type_names) and not module.type_names.isdisjoint(block.references)


def _find_latches(function: Function) -> set[Block]:
    graph = ControlFlowGraph(function)
    return {
        graph.blocks[predecessor]
        for header in graph.rpo_indices
        for predecessor in graph.predecessors[header]
        if predecessor >= header
    }


def _find_live_out_booleans(
    function: Function, blocks: set[Block], types: TypeTable
) -> dict[Block, list[str]]:
    """Return, for each of `blocks`, its values with an `i1` that another block reads."""
    if not blocks:
        return {}
    module = function.module
    defining_block = {name: block for block in blocks for name in block.definitions}
    uses, operand_types = UseIndex(function), OperandTypeIndex(module, set(defining_block))
    live_out: dict[Block, list[str]] = {}
    for block in function.blocks:
        for name in uses.get_references(block):
            if name and defining_block.get(name, block) is not block:
                type_ = operand_types.find_type(block, name)
                if type_ is not None:
                    definer = defining_block.pop(name)
                    if _has_boolean(type_, types):
                        live_out.setdefault(definer, []).append(name)
    return live_out


def _has_boolean(type_: str, types: TypeTable) -> bool:
    """Return whether `type_` is `i1`, or has an element of that type."""
    parsed = types.parse(type_)
    if not parsed.is_composite:
        return parsed.bits == 1
    return any(each.bits == 1 for each in iterate_nested_types(parsed))
