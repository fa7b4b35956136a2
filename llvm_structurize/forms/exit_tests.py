"""Finds the loops whose exit test is a constant in each iteration.

Unrolling such a loop puts its iterations in sequence. Any other exit test remains as an if, with
the later iterations inside it: `i < 100 && p(i)`, and also `i < min(n, 100)`.
"""

from __future__ import annotations

from typing import Final, final

from ..ir import Block, Function, Instruction, Value
from ..structure.tree import Break, Continue, If, Loop, Repeat

_FOLDABLE_OPCODES: Final = frozenset(
    {"add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor"}
    | {"icmp", "select", "trunc", "zext", "sext"}
    | {"fadd", "fsub", "fmul", "fcmp", "sitofp", "uitofp"}
)


def find_exit_condition(loop: Loop) -> str | None:
    """Return the condition of an exit test that is inside no other construct of `loop`."""
    end = (loop.continue_target or loop.body).end
    if isinstance(end, Repeat) and end.condition is not None:
        return end.condition
    for node in reversed(loop.body.nodes):
        if isinstance(node, If):
            for arm in node.regions:
                if isinstance(arm.end, Break):
                    return node.condition
                if type(arm.end) is Continue and isinstance(loop.body.end, Break):
                    return node.condition
    return None


@final
class Definitions:
    """The definitions of a function's values. A block is parsed only on demand."""

    def __init__(self, function: Function) -> None:
        self._blocks: dict[str, Block] = {}
        self._instructions: dict[str | None, Instruction] = {}
        self._incoming_values: dict[str, set[Value]] = {}
        for block in function.blocks:
            self._blocks.update(dict.fromkeys(block.definitions, block))
            for edge in block.terminator.edges:
                for param, value in zip(edge.target.params, edge.args):
                    self._incoming_values.setdefault(param.name, set()).add(value)

    def is_constant_per_iteration(self, condition: str, header: Block) -> bool:
        """Return whether `condition` depends only on constants, through the phis of `header`."""
        header_phis = {param.name for param in header.params}
        worklist, visited = [condition], {condition}
        while worklist:
            value = worklist.pop()
            if value[0] != "%":
                if "@" in value:
                    return False
                continue
            operands = self._find_operands(value, value in header_phis)
            if operands is None:
                return False
            worklist += operands - visited
            visited |= operands
        return True

    def _find_operands(self, name: str, is_header_phi: bool) -> set[str] | None:
        """Return the values that determine `name`, or None if it depends on anything else."""
        if name in self._incoming_values:
            values = {value for value in self._incoming_values[name] if value is not None}
            return values if is_header_phi or len(values) == 1 else None
        if name not in self._blocks:
            return None
        if name not in self._instructions:
            self._instructions.update({i.result: i for i in self._blocks[name].instructions})
        instruction = self._instructions[name]
        if instruction.opcode not in _FOLDABLE_OPCODES:
            return None
        return {operand.value for operand in instruction.operands}
