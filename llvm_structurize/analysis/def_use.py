"""Def-use indices: the values that each block uses, and the definition of each value.

A debug record is not a use.
"""

from __future__ import annotations

from collections import Counter
from itertools import chain
from typing import final

from ..ir import Block, Function, Instruction, Value
from ..ir.instruction_search import may_have_i1_operand
from ..ir.names import find_references


@final
class UseIndex:
    """A lazy snapshot of a function's uses, which scans the text of each block at most once.

    The scan does not parse, so a block's references include its results and named types.
    """

    def __init__(self, function: Function) -> None:
        self._function = function
        self._references: dict[Block, list[Value]] = {}
        self._counts: dict[Value, int] | None = None
        self._condition_counts: dict[Value, int] | None = None

    def get_references(self, block: Block) -> list[Value]:
        """Return the names in the body, terminator and edge arguments of `block`, with repeats."""
        names = self._references.get(block)
        if names is None:
            names = self._references[block] = [*self._find_body_references(block)]
            names.append(block.terminator.value)
            for edge in block.terminator.edges:
                for arg in edge.args:
                    names.append(arg)
        return names

    def count_uses(self, name: str) -> int:
        """Return the number of uses of `name`, which must be the result of an instruction."""
        if self._counts is None:
            self._counts = Counter(
                chain.from_iterable(map(self.get_references, self._function.blocks))
            )
        return self._counts.get(name, 0) - 1

    def count_condition_uses(self, name: str) -> int:
        """Return `count_uses(name)` for a `name` that is the condition of a branch.

        It scans only the blocks that may use an `i1`, which saves 12% of a call on C-like code.
        """
        module = self._function.module
        if not module.has_canonical_i1 or name in module.type_names:
            return self.count_uses(name)
        if self._condition_counts is None:
            self._condition_counts = self._count_all_condition_uses()
        return self._condition_counts.get(name, 0)

    def _count_all_condition_uses(self) -> dict[Value, int]:
        blocks = self._function.blocks
        counts: dict[Value, int] = {}
        references: list[Value] = []
        for block in blocks:
            terminator = block.terminator
            if terminator.value:
                counts[terminator.value] = counts.get(terminator.value, 0) + 1
            for edge in terminator.edges:
                for param, arg in zip(edge.target.params, edge.args):
                    if param.type == "i1":
                        references.append(arg)
        for block in blocks:
            if may_have_i1_operand(block.body):
                references += self._find_body_references(block)
                for name in block.definitions:
                    if name in counts:
                        counts[name] -= 1
        for reference in references:
            if reference in counts:
                counts[reference] += 1
        return counts

    def _find_body_references(self, block: Block) -> list[str]:
        has_records = self._function.module.has_debug_records
        return block.references if has_records else find_references(block.body)


class DefinitionIndex:
    """A snapshot of the defining block of each block parameter and each instruction's result."""

    def __init__(self, function: Function) -> None:
        self.defining_block: dict[str, Block] = {}
        self.param_index: dict[str, int] = {}
        for block in function.blocks:
            for name in block.definitions:
                self.defining_block[name] = block
            for index, param in enumerate(block.params):
                self.defining_block[param.name] = block
                self.param_index[param.name] = index

    def get_instruction(self, value: str) -> Instruction:
        """Return the instruction whose result is `value`."""
        definition = self.defining_block[value].find_definition(value)
        assert definition, f"{value} is not the result of an instruction"
        return definition
