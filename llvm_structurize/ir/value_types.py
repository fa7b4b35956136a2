"""Finds the types of values from their uses, since a definition's type is often implicit."""

from __future__ import annotations

from collections.abc import Iterator, Set
from typing import Final

from .cfg import Block, Return, Switch
from .instructions import Instruction
from .lexer import LOCAL, canonicalize_value, compile_pattern
from .module import Module
from .names import mask_non_code
from .types import Type, TypeTable

_VECTOR_TYPE: Final = compile_pattern(r"<\s*\d+\s*x\s*\w+\s*>")
_VECTOR_OPERAND: Final = compile_pattern(rf"({_VECTOR_TYPE.pattern})\s*({LOCAL})")


def find_vector_types(text: str, types: TypeTable) -> list[Type]:
    """Return the distinct vector types in the instructions of `text`.

    Comments, debug records and vectors of pointers with an address space are excluded.
    """
    if "<" not in text:
        return []
    return [types.parse(each) for each in dict.fromkeys(_VECTOR_TYPE.findall(mask_non_code(text)))]


def find_vector_operands(text: str, types: TypeTable) -> dict[str, Type]:
    """Map each local that follows one of the `find_vector_types` of `text` to that type."""
    return {
        canonicalize_value(text[match.start(2) : match.end(2)]): types.parse(match[1])
        for match in _VECTOR_OPERAND.finditer(mask_non_code(text))
    }


def iterate_nested_types(root: Type, *, resolve_names: bool = True) -> Iterator[Type]:
    """Yield `root` and the types of its elements at any depth, each once.

    Without `resolve_names`, the elements of named types are skipped.
    """
    visited, worklist = {root}, [root]
    while worklist:
        type_ = worklist.pop()
        yield type_
        if type_.is_composite and (resolve_names or type_.text[0] != "%"):
            for member in type_.members:
                if member not in visited:
                    visited.add(member)
                    worklist.append(member)


class OperandTypeIndex:
    """The operand types of blocks, which must not change. Each instruction is parsed at most
    once."""

    def __init__(self, module: Module, requested: Set[str]) -> None:
        self._module = module
        self._requested = requested
        """The values that may be queried."""
        self._terminator_types: dict[Block, dict[str, str]] = {}
        self._block_types: dict[Block, dict[str, str]] = {}
        self._unparsed: dict[Block, Iterator[Instruction]] = {}

    def get_terminator_types(self, block: Block) -> dict[str, str]:
        """Map the terminator operand and the edge arguments of `block` to their types."""
        if block not in self._terminator_types:
            terminator = block.terminator
            operand_type = terminator.type if isinstance(terminator, (Switch, Return)) else "i1"
            types = self._terminator_types[block] = {terminator.value or "": operand_type}
            for edge in terminator.edges:
                for param, arg in zip(edge.target.params, edge.args, strict=True):
                    types[arg or ""] = param.type
        return self._terminator_types[block]

    def find_type(self, block: Block, name: str) -> str | None:
        """Return the type with which `block` uses `name`, or None if it does not use it."""
        if block not in self._block_types:
            self._block_types[block] = dict(self.get_terminator_types(block))
            self._unparsed[block] = block.iterate_body()
        types = self._block_types[block]
        while name not in types and (instruction := next(self._unparsed[block], None)):
            if not self._requested.isdisjoint(instruction.references):
                types |= instruction.get_operand_types(self._module.has_typed_pointers)
        return types.get(name)
