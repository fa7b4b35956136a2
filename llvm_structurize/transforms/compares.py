"""Negates a branch condition with no extra instruction, by inverting its compare's predicate."""

from __future__ import annotations

from typing import Final, final

from ..analysis.def_use import UseIndex
from ..ir import Block, Branch, Function, Instruction
from .debug_records import invalidate_debug_uses

_INVERSE_PAIRS = {
    "icmp": "eq ne ugt ule uge ult sgt sle sge slt",
    "fcmp": "false true oeq une ogt ule oge ult olt uge ole ugt one ueq ord uno",
}
_INVERSE_PREDICATES: Final = {
    (opcode, predicate): text.split()[index ^ 1]
    for opcode, text in _INVERSE_PAIRS.items()
    for index, predicate in enumerate(text.split())
}


@final
class CompareInverter:
    """A batch of predicate inversions. The function changes only in `apply`."""

    def __init__(self, function: Function, uses: UseIndex) -> None:
        self._function = function
        self._uses = uses
        self._defining_blocks: dict[str, Block] | None = None
        self._branch_counts: dict[str, int] = {}
        self._replacements: dict[Block, dict[Instruction, str]] = {}
        self._inverted: list[str] = []

    def invert(self, condition: str) -> bool:
        """Schedule the inversion of `condition` if it is a compare that only branches use.

        Return whether it was scheduled. A second request for the same `condition` returns False.
        """
        if self._defining_blocks is None:
            self._defining_blocks = self._find_conditions()
        defining_block = self._defining_blocks.get(condition)
        if (
            defining_block is None
            or self._uses.count_condition_uses(condition) != self._branch_counts[condition]
        ):
            return False
        compare = defining_block.find_definition(condition)
        if compare is None or compare.opcode not in _INVERSE_PAIRS:
            return False
        del self._defining_blocks[condition]
        inverse = _INVERSE_PREDICATES[compare.opcode, compare.predicate]
        self._replacements.setdefault(defining_block, {})[compare] = compare.format_with_predicate(
            inverse
        )
        self._inverted.append(condition)
        return True

    def _find_conditions(self) -> dict[str, Block]:
        """Count the branches on each condition, and map each condition to its defining block."""
        blocks, branch_counts = self._function.blocks, self._branch_counts
        for block in blocks:
            if isinstance(block.terminator, Branch):
                branch_counts[block.terminator.value] = (
                    branch_counts.get(block.terminator.value, 0) + 1
                )
        return {
            name: block for block in blocks for name in block.definitions if name in branch_counts
        }

    def apply(self) -> None:
        for block, replacements in self._replacements.items():
            block.replace(replacements)
        if self._inverted:
            invalidate_debug_uses(self._function, self._inverted)
