"""`Module` and `Function`, their edit operations, and `Backup`, which undoes edits."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Final, final

from .cfg import Block, Edge, Jump, Param, Value
from .divergence_sources import Sources
from .function_body import FunctionBody
from .instructions import Instruction
from .lexer import compile_pattern, find_parameter_list, mask_text
from .module_index import Definition
from .module_text import ModuleText
from .parser import parse_body
from .printer import print_body

if TYPE_CHECKING:
    import networkx as nx

_ADDRESS_SPACE: Final = compile_pattern(
    r'\s*(?:(?:local_)?unnamed_addr\s*)?addrspace\s*\(\s*(?:(\d+)|"(_)")'
)


def _has_conflicting_edges(block: Block) -> bool:
    """Return whether two edges of `block` pass different arguments to the same successor."""
    edges = block.terminator.edges
    if len(edges) < 2 or (len(edges) == 2 and edges[0].target is not edges[1].target):
        return False
    arguments: dict[Block, list[Value]] = {}
    return any(arguments.setdefault(edge.target, edge.args) != edge.args for edge in edges)


class Module(ModuleText):
    """A module of valid IR. `str()` returns its text, with all edits applied."""

    def __init__(self, text: str, masked: str | None = None) -> None:
        super().__init__(text, masked)
        self.sources: Sources | None = None
        """The caller's divergence sources. If None, the triple determines them."""
        self._functions: list[Function] | None = None

    @property
    def functions(self) -> list[Function]:
        """The defined functions."""
        if self._functions is None:
            self._functions = [self.parse_function(definition) for definition in self.definitions]
        return self._functions

    def function(self, name: str) -> Function:
        """Return the defined function `name`, given without the `@`."""
        return {function.name: function for function in self.functions}[name]

    def parse_function(self, definition: Definition) -> Function:
        """Parse `definition` into a new `Function`."""
        brace, end = self.function_index.find_body_span(definition)
        exact_definition = Definition(definition.start, end, definition.terminators)
        function = Function(self, exact_definition, self.get_function_name(definition))
        parse_body(function, brace)
        return function

    def __str__(self) -> str:
        functions = self._functions or []
        return self.format_with_edits(
            {f.definition.start: (f.definition.end, str(f)) for f in functions}
        )


class Function(FunctionBody):
    """A defined function. `blocks[0]` is the entry, and `blocks` is in print order."""

    def __init__(self, module: Module, definition: Definition, name: str) -> None:
        super().__init__(module, definition, name)
        self.module = module
        self.is_unmodified = False
        """Set by the driver if no earlier pass has edited the function. See `Backup`."""
        self._name_counters: dict[str, int] = {}
        self._return_type: str | None = None

    def __repr__(self) -> str:
        return f"Function({self.name!r})"

    def __str__(self) -> str:
        """Return the function's text. Any edge that must be split is split in a copy."""
        if not any(_has_conflicting_edges(block) for block in self.blocks):
            return print_body(self)
        copy = self.copy()
        copy.split_duplicate_edges(copy.blocks[:])
        return print_body(copy)

    @property
    def return_type(self) -> str:
        if self._return_type is None:
            as_call = Instruction("call" + self.header.removeprefix("define"))
            self._return_type = as_call.operands[0].type
        return self._return_type

    @property
    def address_space(self) -> int:
        """The address space of the function's code, and so of its block addresses."""
        masked = mask_text(self.header)
        match = _ADDRESS_SPACE.match(masked, find_parameter_list(masked, 0)[1])
        if match and match[1]:
            return int(match[1])
        return self.module.get_address_space(self.header[match.start(2)] if match else "P")

    def fresh(self, stem: str, of: str = "", separator: str = "") -> str:
        """Return a unique local name, without its sigil: `Flow`, then `Flow1`; `x.out` if `of` is
        %x."""
        return self.create_unique_name(stem, of, separator)[1:]

    def create_unique_name(self, prefix: str, of: str = "", separator: str = "") -> str:
        """Return a unique local name that starts with `prefix`, with its sigil. See `fresh`."""
        base = prefix
        if of and (of := of.removeprefix("%"))[0] not in '"0123456789':
            base = f"{of[:64]}.{prefix}"
        count = self._name_counters.get(base, 0)
        while True:
            name = f"%{base}{separator}{count}" if count else "%" + base
            count += 1
            if name not in self.used_names and name not in self.module.type_names:
                break
        self._name_counters[base] = count
        self.used_names.add(name)
        return name

    def add_block(self, stem: str, param_types: Iterable[str] = ()) -> Block:
        """Append a block with a phi for each of `param_types`. The caller sets its terminator."""
        params = [
            Param(self.create_unique_name("merged"), type_, added=True) for type_ in param_types
        ]
        self.blocks.append(Block(self.fresh(stem), params))
        return self.blocks[-1]

    def compute_sizes(self) -> dict[str, int]:
        """Return the counts of "blocks", "phis" and "instructions" (with phis and terminators)."""
        phi_count = sum(len(block.params) for block in self.blocks)
        other_count = sum(len(block.instructions) + 1 for block in self.blocks)
        return {
            "blocks": len(self.blocks),
            "phis": phi_count,
            "instructions": phi_count + other_count,
        }

    def split_edge(self, edge: Edge, stem: str = "edge") -> Block:
        """Insert a new, empty block on `edge`, and return it."""
        edge_block = self.add_block(stem)
        edge_block.terminator = Jump(Edge(edge.target, edge.args))
        edge.target, edge.args = edge_block, []
        return edge_block

    def split_duplicate_edges(self, predecessors: Iterable[Block]) -> bool:
        """Split the duplicate edges of `predecessors` whose arguments differ.

        A phi has only one value for each predecessor. Return whether an edge was split.
        """
        count = len(self.blocks)
        for block in predecessors:
            if _has_conflicting_edges(block):
                first_arguments: dict[Block, list[Value]] = {}
                edge_blocks: dict[tuple[object, ...], Block] = {}
                for edge in block.terminator.edges:
                    if (
                        edge.args
                        and first_arguments.setdefault(edge.target, edge.args) != edge.args
                    ):
                        key = (edge.target, *edge.args)
                        edge_blocks[key] = edge_blocks.get(key) or self.split_edge(edge)
                        edge.target, edge.args = edge_blocks[key], []
        return len(self.blocks) > count

    def copy(self) -> Function:
        """Return an independent copy, which is not part of its module's text."""
        clone = Function(self.module, self.definition, self.name)
        clone.header, clone.footer = self.header, self.footer
        clone.arguments, clone.numbered_names = self.arguments[:], self.numbered_names
        clone.used_names, clone._name_counters = set(self.used_names), dict(self._name_counters)
        copies = {b: Block(b.name, [param.copy() for param in b.params]) for b in self.blocks}
        for block, copy in copies.items():
            copy.body, copy.source = block.body, block.source
            edges = [Edge(copies[edge.target], edge.args[:]) for edge in block.terminator.edges]
            copy.terminator = block.terminator.copy_with_edges(edges)
        clone.blocks = list(copies.values())
        return clone

    def discard(self) -> None:
        """Remove every edge, so that the blocks of loops are freed by reference counting."""
        for block in self.blocks:
            block.terminator.edges.clear()

    def replace_uses(
        self, mapping: Mapping[str, str], blocks: Iterable[Block] | None = None
    ) -> None:
        """Apply `mapping` to the values in `blocks`, by default all blocks."""
        for block in self.blocks if blocks is None else blocks:
            block.body = self.rename_locals(block.body, mapping)
            terminator = block.terminator
            if terminator.value and terminator.value in mapping:
                terminator.value = mapping[terminator.value]
            for edge in terminator.edges:
                edge.args = [arg and mapping.get(arg, arg) for arg in edge.args]

    def to_networkx(self) -> nx.MultiDiGraph[str]:
        """Return the CFG. Nodes are block names, and an edge's key is its successor index.

        A node has the attribute `block`, an edge has `edge`, and the graph has `entry`.
        """
        import networkx as nx

        graph: nx.MultiDiGraph[str] = nx.MultiDiGraph(name=self.name, entry=self.blocks[0].name)
        graph.add_nodes_from((block.name, {"block": block}) for block in self.blocks)
        for block in self.blocks:
            for index, edge in enumerate(block.terminator.edges):
                graph.add_edge(block.name, edge.target.name, key=index, edge=edge)
        return graph


@final
class Backup:
    """A snapshot of `function`, to be created before a pass's first edit.

    An unmodified function is not copied, since `restore` can parse it again.
    """

    def __init__(self, function: Function) -> None:
        self._function = function
        self._copy = None if function.is_unmodified else function.copy()

    def restore(self) -> None:
        """Restore the blocks. Call it at most once. Names created since the backup stay
        reserved."""
        function = self._function
        function.blocks = (self._copy or function.module.parse_function(function.definition)).blocks

    def discard(self) -> None:
        """Free the snapshot, instead of calling `restore`."""
        if self._copy:
            self._copy.discard()
