"""The parsed body of a function: the output of the parser and the input of the printer."""

from __future__ import annotations

from collections.abc import Mapping

from mypy_extensions import mypyc_attr

from . import names
from .cfg import Block, Edge
from .errors import StructurizeError
from .instructions import Operand
from .module_index import Definition
from .module_text import ModuleText


@mypyc_attr(serializable=True, weakrefs=True)
class FunctionBody:
    """A defined function's blocks, header and footer. `Function` adds the edit operations."""

    def __init__(self, text: ModuleText, definition: Definition, name: str) -> None:
        self.module_text = text
        self.definition = definition
        self.name = name
        self.source = text.text[definition.start : definition.end]
        """The source text of the definition."""
        self.header = ""
        """The text up to and including the opening brace."""
        self.footer = ""
        self.arguments: list[Operand] = []
        self.blocks: list[Block] = []
        self.numbered_names: list[str] = []
        """The numbered blocks and values, in source order."""
        self.used_names: set[str] = set()
        """All other local names that the function has or has had, with their sigil."""

    def incoming(self) -> dict[Block, list[tuple[Block, Edge]]]:
        """Return the (predecessor, edge) pairs that enter each block."""
        incoming_edges: dict[Block, list[tuple[Block, Edge]]] = {block: [] for block in self.blocks}
        for block in self.blocks:
            for edge in block.terminator.edges:
                incoming_edges[edge.target].append((block, edge))
        return incoming_edges

    def rename_locals(self, text: str, mapping: Mapping[str, str]) -> str:
        """Apply `mapping` to the local names in `text`, which is instructions of this function."""
        return names.rename_locals(text, mapping, self.module_text.type_names, self.name)

    def error(
        self,
        message: str,
        block: Block | None = None,
        error_type: type[StructurizeError] = StructurizeError,
        offset_before: int = 0,
    ) -> StructurizeError:
        """Return an `error_type` located `offset_before` characters before the terminator of
        `block`.

        The location is the function's definition if `block` is None or was added by a pass.
        """
        offset = self.definition.start
        if block and block.source:
            offset = max(block.source.terminator_offset - offset_before, block.source.offset)
        return error_type(f"in function @{self.name}: {message}", self.module_text.text, offset)
