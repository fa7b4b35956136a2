"""Uniformity analysis: the values and branches that are equal in all active lanes of a wave.

Divergence starts at the target's divergence sources, and propagates along three dependences:

    data        %y = add i32 %x, 1                    if %x is divergent
    sync        %y = phi i32 [ 1, %a ], [ 2, %b ]     if lanes diverge before %a and %b
    temporal    %y = add i32 %i, 1                    if lanes exit the loop of %i
                                                      in different iterations

A query searches backward, from the value to its operands, and stops at the first divergence source.
The function's branches are analyzed only if it finds none. Each value is visited at most once.
"""

from __future__ import annotations

from ...ir import Block, Edge, Function, Instruction, Opaque, Sources, Value
from ..cfg import ControlFlowGraph
from ..def_use import DefinitionIndex
from .sources import (
    InstructionUniformity,
    classify_instruction,
    find_uniform_arguments,
    get_divergence_sources,
)
from .sync_dependence import AcyclicGraph, SyncDependence

_Item = str | Block | int
"""A value, a block's branch, or the exit of a loop of `AcyclicGraph`."""


class Uniformity:
    """The uniformity of `function`, which must not be modified between queries.

    The analysis is conservative: an undecided value is divergent. Passing `graph` saves recomputing
    it.
    """

    def __init__(self, function: Function, graph: ControlFlowGraph | None = None) -> None:
        self._function = function
        self._graph = graph
        self._sources = get_divergence_sources(function.module) or Sources()
        self._definitions = DefinitionIndex(function)
        self._incoming: dict[Block, list[tuple[Block, Edge]]] = {}
        arguments = {name for _, name in function.arguments}
        self._divergent: set[_Item] = set(
            arguments - find_uniform_arguments(function, self._sources)
        )
        self._explored: set[_Item] = set(arguments)
        self._dependents: dict[_Item, list[_Item]] = {}
        self._loop_worklist: list[tuple[_Item, Block, list[str]]] = []
        """Explored items, with their blocks and operands, whose loop dependences are not added."""
        self._branch_worklist: list[Block] = []
        """Divergent branches whose joins are not yet marked."""
        self._joins: set[Block] = set()
        self._has_explored_branches = False
        self._sync_dependence: SyncDependence | None = None
        self._controlled: set[Block] | None = None

    def is_divergent(self, value: Value) -> bool:
        """Return whether `value`, such as "%x", may differ between lanes at its definition."""
        return value is not None and value[0] == "%" and self._query_divergence(value)

    def is_divergent_branch(self, block: Block) -> bool:
        """Return whether the lanes that execute `block` together may take different edges."""
        return len(block.terminator.edges) > 1 and self._query_divergence(block)

    def is_controlled(self, block: Block) -> bool:
        """Return whether `block`, or an iteration of it, is under divergent control."""
        if self._controlled is None:
            self._propagate_divergence()
            self._controlled = set()
            if sync_dependence := self._sync_dependence:
                divergent_until = sync_dependence.compute_divergent_extents()
                self._controlled = {
                    each
                    for each, node in sync_dependence.graph.node.items()
                    if divergent_until[node] > node or node in self._divergent
                }
        return block in self._controlled

    def is_divergent_join(self, block: Block) -> bool:
        """Return whether lanes may enter `block` together through different edges."""
        self._propagate_divergence()
        return block in self._joins

    def has_divergent_exit(self, header: Block) -> bool:
        """Return whether lanes may exit the loop of `header` by different iterations or edges."""
        self._propagate_divergence()
        sync_dependence = self._sync_dependence
        return (
            sync_dependence is not None
            and sync_dependence.graph.node.get(header, -1) in self._divergent
        )

    def compute_sync_dependence(self) -> SyncDependence:
        """Return the reconvergence points of all divergent branches."""
        self._propagate_divergence()
        return self._get_sync_dependence()

    def _get_sync_dependence(self) -> SyncDependence:
        if self._sync_dependence is None:
            graph = self._graph or ControlFlowGraph(self._function)
            self._sync_dependence = SyncDependence(AcyclicGraph(self._function, graph))
        return self._sync_dependence

    def _query_divergence(self, item: _Item) -> bool:
        self._explore_operands(item)
        if item not in self._divergent:
            self._propagate_divergence()
        return item in self._divergent

    def _explore_operands(self, root: _Item) -> None:
        """Search the operands of `root` depth first, skipping those whose user is divergent."""
        divergent, explored = self._divergent, self._explored
        stack = [(root, root)]
        while stack:
            user, item = stack.pop()
            if item in explored or item in divergent or user in divergent:
                continue
            explored.add(item)
            operands = self._find_operands(item)
            if operands is None or not divergent.isdisjoint(operands):
                self._mark_divergent(item)
                continue
            for operand in operands:
                self._dependents.setdefault(operand, []).append(item)
                stack.append((item, operand))

    def _find_operands(self, item: _Item) -> list[str] | None:
        """Return the values whose divergence propagates to `item`, or None if it is a source."""
        definitions, module = self._definitions, self._function.module
        if isinstance(item, Block):
            block, used_values = item, [item.terminator.value]
            if type(block.terminator) is Opaque:
                return None
        elif item not in definitions.defining_block:
            # A named type looks like a value. Anything else is the result of an `invoke`.
            return [] if item in module.type_names else None
        else:
            assert isinstance(item, str)
            block = definitions.defining_block[item]
            if item in definitions.param_index:
                used_values = self._get_phi_inputs(block, definitions.param_index[item])
            else:
                instruction = definitions.get_instruction(item)
                kind = self._classify_instruction(instruction)
                if kind is not InstructionUniformity.PURE:
                    return [] if kind is InstructionUniformity.UNIFORM else None
                used_values = list(instruction.references)
        operands = [value for value in used_values if value and value[0] == "%"]
        self._loop_worklist.append((item, block, operands))
        return operands

    def _classify_instruction(self, instruction: Instruction) -> InstructionUniformity:
        return classify_instruction(instruction, self._function.module, self._sources)

    def _get_phi_inputs(self, block: Block, index: int) -> list[Value]:
        """Return the incoming values of phi `index` of `block`.

        They include the condition of a branch whose duplicate edges pass different values to that
        phi.
        """
        self._incoming = self._incoming or self._function.incoming()
        inputs: list[Value] = []
        previous = None
        for predecessor, edge in self._incoming[block]:
            if predecessor is previous and edge.args[index] != inputs[-1]:
                inputs.append(predecessor.terminator.value)
            inputs.append(edge.args[index])
            previous = predecessor
        return inputs

    def _mark_divergent(self, item: _Item) -> None:
        worklist = [item]
        while worklist:
            if (item := worklist.pop()) not in self._divergent:
                self._divergent.add(item)
                worklist += self._dependents.pop(item, ())
                if isinstance(item, Block):
                    self._branch_worklist.append(item)

    def _propagate_divergence(self) -> None:
        """Propagate sync and temporal divergence to all explored items."""
        if not self._has_explored_branches:
            self._has_explored_branches = True
            for block in self._function.blocks:
                if len(block.terminator.edges) > 1:
                    self._explore_operands(block)
        if not self._branch_worklist and self._sync_dependence is None:
            return
        sync_dependence = self._get_sync_dependence()
        self._add_loop_dependencies(sync_dependence.graph)
        while self._branch_worklist:
            joins, loops, cycles = sync_dependence.add_divergent_branch(self._branch_worklist.pop())
            for loop in loops:
                self._mark_divergent(loop)
            for cycle in cycles:
                self._mark_divergent(cycle)
            for join in joins:
                if join not in self._joins:
                    self._joins.add(join)
                    self._mark_phis(join)

    def _add_loop_dependencies(self, graph: AcyclicGraph) -> None:
        """Make each item depend on its irreducible cycle and on the loops that its operands
        exit."""
        defined_in = self._definitions.defining_block
        if not graph.latch:
            self._loop_worklist.clear()
            return
        for item, block, operands in self._loop_worklist:
            if item in self._divergent:
                continue
            cycle = graph.cycle.get(block)
            dependencies: list[_Item] = [cycle] if cycle else []
            for operand in operands:
                if defined_in.get(operand, block) is not block:
                    dependencies += graph.find_exited_loops(defined_in[operand], block)
            for dependency in dependencies:
                if dependency in self._divergent:
                    self._mark_divergent(item)
                else:
                    self._dependents.setdefault(dependency, []).append(item)
        self._loop_worklist.clear()

    def _mark_phis(self, join: Block) -> None:
        """Mark the phis of the divergent `join` that have several distinct defined values."""
        for index, param in enumerate(join.params):
            if param.name not in self._divergent:
                ignored = {param.name, None, "undef", "poison"}
                incoming_values = set(self._get_phi_inputs(join, index)) - ignored
                if len(incoming_values) > 1:
                    self._mark_divergent(param.name)
