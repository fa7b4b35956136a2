"""Hoists a numeric conversion that the arms of three or more consecutive ifs repeat.

                                                        %f = uitofp i32 %i to float
    if (%a) { %f = uitofp i32 %i to float ... }         if (%a) { ... %f ... }
    if (%b) { %g = uitofp i32 %i to float ... }   =>    if (%b) { ... %f ... }
    if (%c) { %h = uitofp i32 %i to float ... }         if (%c) { ... %f ... }

The back end hoists such an instruction if two arms together are at least as frequent as their
dominator. Without branch weights that is a tie, which the rounding of block frequencies decides, so
any change to the CFG can lose the gain. No edge moves. Linear in the size of the function.
"""

from __future__ import annotations

from typing import Final, NamedTuple

from ...ir import Block, Branch, Function, Instruction, Jump
from ..utils import can_edit_blocks

_MIN_ARMS: Final = 3
"""If a wave takes each arm in half of its executions, a third arm makes hoisting a gain."""
_MAX_HOISTED: Final = 2
"""The limit for one sequence of ifs. Each result occupies a register throughout the sequence."""
_OPCODES: Final = ("uitofp", "sitofp", "fptoui", "fptosi")
"""These are speculatable, and no neighboring instruction folds them, as it does a multiply."""


class _If(NamedTuple):
    header: Block
    arm: Block
    join: Block


def hoist_common_code(function: Function) -> bool:
    """Hoist the conversions that consecutive ifs of `function` repeat. Return whether any do."""
    if not can_edit_blocks(function):
        return False
    ifs = _find_ifs(function)
    joins = {each.join for each in ifs.values()}
    replacements: dict[str, str] = {}
    for header in ifs:
        if header not in joins:
            sequence = [ifs[header]]
            while sequence[-1].join in ifs:
                sequence.append(ifs[sequence[-1].join])
            if len(sequence) >= _MIN_ARMS:
                _hoist_from_sequence(sequence, replacements)
    if replacements:
        function.replace_uses(replacements)
    return bool(replacements)


def _find_ifs(function: Function) -> dict[Block, _If]:
    """Return by header each if that has one block as its arm, no else and no branch weights."""
    incoming, ifs = function.incoming(), {}
    for header in function.blocks:
        if isinstance(header.terminator, Branch) and "prof" not in header.terminator.metadata:
            first, second = header.successors
            for arm, join in ((first, second), (second, first)):
                is_arm = type(arm.terminator) is Jump and arm.successors[0] is join
                if is_arm and len(incoming[arm]) == 1 and len(incoming[join]) == 2:
                    ifs[header] = _If(header, arm, join)
    return ifs


def _hoist_from_sequence(sequence: list[_If], replacements: dict[str, str]) -> None:
    """Hoist the common instructions of the arms in `sequence`, and erase their other copies.

    The result of each erased copy is added to `replacements`.
    """
    copies: dict[tuple[str, ...], dict[_If, str]] = {}
    for each in sequence:
        for instruction in each.arm.find_instructions(*_OPCODES):
            if instruction.result:
                copies.setdefault(_compute_key(instruction), {})[each] = instruction.result
    for names in [names for names in copies.values() if len(names) >= _MIN_ARMS][:_MAX_HOISTED]:
        # The later arms use the same operands, so the first arm defines none of them.
        first, hoisted_name = next(iter(names.items()))
        for each, name in names.items():
            definition = each.arm.find_definition(name)
            assert definition
            each.arm.erase(definition)
            if each is first:
                first.header.append(definition.text)
            else:
                replacements[name] = hoisted_name


def _compute_key(instruction: Instruction) -> tuple[str, ...]:
    """Return a value that is equal for instructions with the same result for the same operands."""
    operands = [f"{operand.type} {operand.value}" for operand in instruction.operands]
    return (instruction.opcode, *instruction.flags, *instruction.types, *operands)
