"""Instruction-level edits of a whole function, which keep all other bytes of its text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, final

from .cfg import INDENT, Block
from .instructions import Instruction
from .module import Function


def rename_in_bodies(
    function: Function, blocks: Iterable[Block], mapping: Mapping[str, str]
) -> None:
    """Apply `mapping` to the local names in the bodies of `blocks`, not their terminators."""
    for block in blocks:
        block.body = function.rename_locals(block.body, mapping)


class Site(NamedTuple):
    """An instruction, and the block that contains it."""

    block: Block
    instruction: Instruction


@final
class FunctionEditor:
    """A batch of edits of `function`. They take effect in `commit`, and sites are valid until then.

    Each edit takes constant time, and `commit` is linear in the size of the edited blocks.
    """

    def __init__(self, function: Function) -> None:
        self._function = function
        self._replacements: dict[Block, dict[Instruction, str]] = {}

    def find_instructions(self, opcode: str = "") -> Iterator[Site]:
        """Yield the instructions with `opcode`, or all of them, except phis and terminators."""
        for block in self._function.blocks:
            for instruction in block.find_instructions(opcode) if opcode else block.instructions:
                yield Site(block, instruction)

    def find_calls(self, prefix: str) -> Iterator[Site]:
        """Yield the calls whose callee, with its `@`, starts with `prefix`."""
        for block in self._function.blocks:
            for call in block.find_calls(prefix):
                yield Site(block, call)

    def replace(self, site: Site, *texts: str) -> None:
        """Replace the instruction at `site` by the instructions `texts`."""
        self._replacements.setdefault(site.block, {})[site.instruction] = INDENT.join(texts)

    def erase(self, site: Site) -> None:
        """Remove the instruction at `site`. Its result must have no use."""
        self.replace(site)

    def commit(self) -> None:
        """Apply all edits to the function's blocks."""
        for block, replacements in self._replacements.items():
            block.replace(replacements)
        self._replacements = {}
