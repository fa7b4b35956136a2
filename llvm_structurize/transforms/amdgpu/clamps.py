"""Rewrites the compares of `max(x, floor)` with constants as compares of `x`.

    %below = icmp slt i32 %x, 0
    %key = select i1 %below, i32 0, i32 %x
    %first = icmp eq i32 %key, 0               =>      %first = icmp sle i32 %x, 0
    %second = icmp eq i32 %key, 1                      %second = icmp eq i32 %x, 1

`raise-switch` clamps a value because a switch has only one default. Once the switch is lowered to
compares, the clamp only costs an instruction, and a register wherever `x` is also live. A clamp
with any other use stays. No edge moves. Linear in the size of the function.
"""

from __future__ import annotations

from typing import NamedTuple, final

from ...analysis.def_use import UseIndex
from ...ir import Block, Function, Instruction
from ...ir.folding import parse_integer
from ...ir.types import Type
from ..debug_records import invalidate_debug_uses
from .intervals import (
    Interval,
    complement_intervals,
    compute_true_intervals,
    get_right_constant,
    intersect_intervals,
)


class _Clamp(NamedTuple):
    """The instructions that compute `max(value, floor)`, signed, in `block`."""

    block: Block
    compare: Instruction
    select: Instruction
    type: Type
    value: str
    floor: int


class _Use(NamedTuple):
    """A compare, `add` or `sub` in `block`, whose second operand is `constant`."""

    block: Block
    instruction: Instruction
    constant: int


class _Test(NamedTuple):
    """The operands of an `icmp`."""

    predicate: str
    value: str
    bound: int


class _Edit(NamedTuple):
    block: Block
    instruction: Instruction
    text: str
    """The replacement, or "" to erase the instruction."""


@final
class _ConstantUses:
    """A snapshot of the `_Use`s of each value in a function."""

    def __init__(self, function: Function) -> None:
        self.index = UseIndex(function)
        self._uses: dict[str, list[_Use]] = {}
        for block in function.blocks:
            for instruction in block.find_instructions("icmp", "add", "sub"):
                constant = get_right_constant(instruction, function.module.types)
                if constant is not None and instruction.result:
                    use = _Use(block, instruction, constant)
                    self._uses.setdefault(instruction.operands[0].value, []).append(use)

    def get_all(self, definition: Instruction) -> list[_Use]:
        """Return the uses of `definition`, or none if it also has a use of another kind."""
        name = definition.result or ""
        uses = self._uses.get(name, [])
        return uses if len(uses) == self.index.count_uses(name) else []


def fold_clamps(function: Function) -> bool:
    """Remove each clamp in `function` that is only compared. Return whether there were any."""
    clamps = [clamp for block in function.blocks for clamp in _find_clamps(function, block)]
    if not clamps:
        return False
    uses = _ConstantUses(function)
    edits: dict[Block, dict[Instruction, str]] = {}
    removed_names: set[str] = set()
    for clamp in clamps:
        for block, instruction, text in _fold_clamp(clamp, uses):
            replacements = edits.setdefault(block, {})
            if text:
                replacements[instruction] = text
            else:
                removed_names.add(instruction.result or "")
    for block, replacements in edits.items():
        block.replace(replacements)
        block.erase(*[each for each in block.instructions if each.result in removed_names])
    invalidate_debug_uses(function, removed_names)
    return bool(edits)


def _find_clamps(function: Function, block: Block) -> list[_Clamp]:
    """Return the clamps whose compare and select are both in `block`."""
    selects = block.find_instructions("select")
    if not selects:
        return []
    types, clamps = function.module.types, []
    compares = {compare.result: compare for compare in block.find_instructions("icmp")}
    for select in selects:
        condition, if_true, if_false = select.operands
        compare = compares.get(condition.value)
        if compare and compare.predicate == "slt" and compare.operands[0] == if_false:
            floor, type_ = get_right_constant(compare, types), types.parse(if_false.type)
            if floor is not None and floor == parse_integer(if_true.value, type_.bits):
                clamps.append(_Clamp(block, compare, select, type_, if_false.value, floor))
    return clamps


def _fold_clamp(clamp: _Clamp, uses: _ConstantUses) -> list[_Edit]:
    """Return the edits that remove `clamp`, or none if one of its uses cannot be rewritten."""
    direct_uses = uses.get_all(clamp.select)
    if not direct_uses or uses.index.count_uses(clamp.compare.result or "") != 1:
        return []
    edits = [_Edit(clamp.block, clamp.compare, ""), _Edit(clamp.block, clamp.select, "")]
    for use in direct_uses:
        instruction = use.instruction
        compares, offset, offset_name = [use], 0, clamp.value
        if instruction.opcode != "icmp":
            compares, offset_name = uses.get_all(instruction), instruction.result or ""
            offset = use.constant if instruction.opcode == "add" else -use.constant
        tests = [_fold_compare(clamp, compare, offset, offset_name) for compare in compares]
        if not tests or not all(tests):
            return []
        is_offset_used = False
        for (block, compare, _), test in zip(compares, filter(None, tests)):
            text = f"icmp {test.predicate} {clamp.type.text} {test.value}, {test.bound}"
            edits.append(_Edit(block, compare, f"{compare.result} = {text}"))
            is_offset_used |= test.value != clamp.value
        if instruction.opcode != "icmp":
            # The original's `nsw` or `nuw` may not hold below the floor.
            text = f"{offset_name} = {instruction.opcode} {clamp.type.text} {clamp.value}, "
            text += instruction.operands[1].value
            edits.append(_Edit(use.block, instruction, text if is_offset_used else ""))
    return edits


def _fold_compare(clamp: _Clamp, use: _Use, offset: int, offset_name: str) -> _Test | None:
    """Return the test that replaces `use`, a compare of `clamp` plus `offset`, if there is one.

    It tests the unclamped value, or `offset_name`, which will be that value plus `offset`.
    """
    if use.instruction.opcode != "icmp":
        return None
    bits = clamp.type.bits
    sign_bit = 1 << bits - 1
    true_intervals = compute_true_intervals(use.instruction.predicate, use.constant, offset, bits)
    for index, side in enumerate((true_intervals, complement_intervals(true_intervals, sign_bit))):
        intervals = intersect_intervals(side, [Interval(clamp.floor, sign_bit - 1)])
        if len(intervals) != 1:
            continue
        low, high = intervals[0]
        if low == clamp.floor:
            return _Test(("sle", "sgt")[index], clamp.value, high)
        if high == sign_bit - 1:
            return _Test(("sge", "slt")[index], clamp.value, low)
        if low == high:
            return _Test(("eq", "ne")[index], clamp.value, low)
        if (low + offset) % (1 << bits) == 0:
            return _Test(("ule", "ugt")[index], offset_name, high - low)
    return None
