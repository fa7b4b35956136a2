"""Substitutes the value of each constant phi into the logic instructions that use it.

    %t = phi i1 [ true, %entry ], [ %t, %latch ]        %t = phi i1 [ true, %entry ], [ true, ... ]
    %x = or i1 %c, %t                             =>    %x = or i1 %c, true

LLVM 22's AMDGPU back end turns `or x, -1` into `x` if the -1 is known only after instruction
selection, as it does when that comes from another block. Logic on `i1` that such constants decide
is folded too, since it would become one of those. No edge moves, and no terminator's operand
changes, so every form is kept.

This is sparse simple constant propagation (Wegman and Zadeck): unknown, constant or overdefined.
"""

from __future__ import annotations

from itertools import product
from typing import Final, NamedTuple

from ...ir import Block, Function, Instruction
from ...ir.folding import parse_integer
from ...ir.types import I1

_LOGIC_OPCODES: Final = ("and", "or", "xor", "select")
_OVERDEFINED: Final = ""


class _Definition(NamedTuple):
    opcode: str
    operands: list[str]


def fold_constant_phis(function: Function) -> bool:
    """Substitute the constant phis of `function` into logic and phis. Return whether it changed."""
    constants = _propagate_constants(_collect_definitions(function))
    if not constants:
        return False
    incoming, changed = function.incoming(), False
    for block in function.blocks:
        changed |= _replace_logic_operands(function, block, constants)
        # After a loop, the back end would match a branch on `phi [true]` as an else block.
        preserved_name = block.terminator.value if len(incoming[block]) == 1 else None
        for _, edge in incoming[block]:
            args = [
                arg if arg is None or param.name == preserved_name else constants.get(arg, arg)
                for param, arg in zip(block.params, edge.args)
            ]
            changed, edge.args = changed or args != edge.args, args
    return changed


def _is_integer_logic(function: Function, instruction: Instruction) -> bool:
    """Return whether `instruction`, with one of `_LOGIC_OPCODES`, is on scalar integers.

    A `select` counts only on i1.
    """
    type_ = function.module.types.parse(instruction.operands[1].type)
    return type_ == I1 or (type_.kind == "integer" and instruction.opcode != "select")


def _replace_logic_operands(function: Function, block: Block, constants: dict[str, str]) -> bool:
    """Substitute `constants` into the logic of `block`, and return whether it changed."""
    if constants.keys().isdisjoint(block.references):
        return False
    replacements = {
        logic: logic.format_with_operands(constants)
        for logic in block.find_instructions(*_LOGIC_OPCODES)
        if not constants.keys().isdisjoint(logic.references) and _is_integer_logic(function, logic)
    }
    block.replace(replacements)
    return bool(replacements)


def _collect_definitions(function: Function) -> dict[str, _Definition]:
    """Return the integer phis and the i1 logic of `function`. Only i1 phis ignore `undef`."""
    definitions = {}
    for block, incoming_edges in function.incoming().items():
        for index, param in enumerate(block.params):
            if param.type[0] == "i":
                incoming_values = [edge.args[index] or "undef" for _, edge in incoming_edges]
                if param.type == "i1":
                    incoming_values = [
                        value for value in incoming_values if value not in ("undef", "poison")
                    ]
                definitions[param.name] = _Definition("phi", incoming_values)
        for logic in block.find_instructions(*_LOGIC_OPCODES, operand_type="i1"):
            if logic.result:
                values = [operand.value for operand in logic.operands]
                definitions[logic.result] = _Definition(logic.opcode, values)
    return definitions


def _propagate_constants(definitions: dict[str, _Definition]) -> dict[str, str]:
    lattice = _Lattice(definitions)
    for operand in list(lattice.users):
        if operand not in definitions:
            is_constant = parse_integer(operand, 1) is not None
            lattice.meet(operand, operand if is_constant else _OVERDEFINED)
    # A phi that no value reaches is undefined, so logic that uses it must not be folded.
    for name, (opcode, _) in definitions.items():
        if opcode == "phi" and name not in lattice.values:
            lattice.meet(name, _OVERDEFINED)
    return {name: value for name in definitions if (value := lattice.values.get(name))}


class _Lattice:
    def __init__(self, definitions: dict[str, _Definition]) -> None:
        self.definitions = definitions
        self.values: dict[str, str] = {}
        self.users: dict[str, list[str]] = {}
        for name, (_, operands) in definitions.items():
            for operand in operands:
                self.users.setdefault(operand, []).append(name)

    def meet(self, name: str, value: str) -> None:
        """Lower the lattice value of `name` with `value`, and propagate any change to its users."""
        values, worklist = self.values, [(name, value)]
        while worklist:
            name, value = worklist.pop()
            value = value if values.get(name, value) == value else _OVERDEFINED
            if values.get(name) != value:
                values[name] = value
                for user in self.users.get(name, []):
                    opcode, operands = self.definitions[user]
                    if opcode == "phi":
                        worklist.append((user, value))
                    elif all(operand in values for operand in operands):
                        worklist.append((user, _evaluate_logic(opcode, operands, values)))


def _evaluate_logic(opcode: str, operands: list[str], values: dict[str, str]) -> str:
    """Return the result of `opcode` if no overdefined operand affects it, or else
    `_OVERDEFINED`."""
    names = list(dict.fromkeys(operands))
    choices = [[_is_true(values[name])] if values[name] else [False, True] for name in names]
    results = set()
    for bits in product(*choices):
        first, second, *third = [bits[names.index(operand)] for operand in operands]
        if opcode == "select":
            results.add(second if first else third[0])
        else:
            results.add(
                {"and": first & second, "or": first | second, "xor": first ^ second}[opcode]
            )
    return _OVERDEFINED if len(results) > 1 else "true" if results.pop() else "false"


def _is_true(bit: str) -> bool:
    """Return whether the i1 literal `bit`, which may be a number, is true."""
    return parse_integer(bit, 1) == 1
