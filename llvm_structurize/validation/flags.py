"""Find the flags and selectors with which the output remembers where it will continue.

They only choose which states are kept apart, so an inexact result cannot make a proof unsound.
"""

from __future__ import annotations

from typing import Final

from .program import Program, Variable
from .state import State

_LOGIC_OPCODES: Final = frozenset(["and", "or", "xor", "select"])
_RANGE_TEST_OPCODES: Final = frozenset(["icmp", "sub"])


def mark_tested_variables(program: Program) -> None:
    """Set `Variable.is_tested` in `program`, in one backward pass from its branches and selects."""
    for node in reversed(program.nodes):
        if node.key is not None:
            node.key.is_tested = True
        for transition in node.transitions:
            for phi, argument in zip(transition.target.phis, transition.arguments):
                if phi.variable.is_tested:
                    argument.is_tested = True
        for statement in reversed(node.statements):
            result, operands = statement.result, statement.operands
            opcode = statement.pattern.template.opcode
            if opcode == "select" and operands:
                operands[0].is_tested = True  # It may have replaced a branch on a selector.
            is_range_test = opcode in _RANGE_TEST_OPCODES and len(operands) == 1
            if result and result.is_tested and (opcode in _LOGIC_OPCODES or is_range_test):
                for operand in operands:
                    operand.is_tested = True


def get_flag_values(state: State) -> frozenset[object] | None:
    """Return the constants in the output that are its own, or None if there are none.

    Among phis, they are the tested integers that the input does not hold, and each i1 if the input
    has fewer. The others are guards, such as the compares of a lowered switch.
    """
    flags: list[object] = []
    selectors: list[object] = []
    for variable, term in state.output.bindings.items():
        if term.is_constant and term.bits and variable.index < 0:
            if term.bits == 1:
                flags.append((variable, term))
            elif variable.is_tested and term not in state.input.bindings.values():
                selectors.append((variable, term))
        elif term.is_constant and term.bits == 1 and _is_own_guard(variable):
            selectors.append((variable, term))
    if flags:
        input_flag_count = 0
        for variable, term in state.input.bindings.items():
            if term.is_constant and term.bits == 1 and variable.index < 0:
                input_flag_count += 1
        if input_flag_count < len(flags):
            selectors += flags
    return frozenset(selectors) if selectors else None


def _is_own_guard(variable: Variable) -> bool:
    """Return whether `variable` may decide a branch, and has matched nothing in the input."""
    return variable.is_tested and variable.partner is None


def get_known_integers(state: State) -> frozenset[object]:
    """Return all that is known of the values of the output's integers."""
    known: list[object] = []
    for variable, term in state.output.bindings.items():
        values = term.values
        if values is not None and (term.is_constant or term.bits > 1):
            known.append((variable, *values))
    return frozenset(known)
