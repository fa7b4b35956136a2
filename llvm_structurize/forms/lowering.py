"""Lowers a region tree to blocks. Each form overrides the hooks at the end of `Lowering`.

The insertion point is either the end of the *current* block, or a set of *unresolved* edges that
have no target yet. Where the form allows it, the next input block becomes the target of the
unresolved edges and receives their phis, so a new block is created only where one is needed.
"""

from __future__ import annotations

from operator import itemgetter
from typing import Final

from .. import ir
from ..ir import Block, Branch, Edge, Function, Jump, Param, Terminator, Value
from ..structure.trampoline import Task, run_trampoline
from ..structure.tree import (
    Break,
    Code,
    Continue,
    End,
    Goto,
    If,
    Label,
    Loop,
    Origin,
    Region,
    Repeat,
    Return,
    Switch,
    Yield,
)

UNRESOLVED: Final = Block("")
"""The target of an unresolved edge."""


class LoopBlocks:
    """A loop that is being lowered."""

    def __init__(self, node: Loop) -> None:
        self.node = node
        self.header = UNRESOLVED
        self.continues: list[Edge] = []
        self.latch = UNRESOLVED
        """The block that `continue` leads to."""


class Lowering:
    def __init__(self, function: Function, join_prefix: str = "merge") -> None:
        self.function = function
        self.join_prefix = join_prefix
        """The name prefix of a new block."""
        self.blocks: list[Block] = []
        self.current_block: Block | None = None
        self.unresolved_edges: list[Edge] = []
        self.params: list[Param] = []
        self.ends_construct = False
        """Whether the unresolved edges need a dedicated block before any other target."""
        self.breaks: dict[Loop | Switch, list[Edge]] = {}
        self.loops: list[LoopBlocks] = []

    def run(self, root: Region) -> None:
        """Replace the blocks of the function by those of the tree `root`."""
        run_trampoline(self.lower_region(root))
        self.function.blocks = self.get_block_order()

    def get_block_order(self) -> list[Block]:
        """Return the blocks in structured order, unless that would renumber the input's values."""
        return self.blocks if len(self.function.numbered_names) < 2 else self.get_source_order()

    def get_source_order(self) -> list[Block]:
        """Return the blocks in the order of the input."""
        # Each input block, after the new blocks that precede it.
        runs: list[tuple[int, list[Block]]] = []
        first = 0
        for last, block in enumerate(self.blocks, 1):
            if block.source:
                runs.append((block.source.offset, self.blocks[first:last]))
                first = last
        runs.sort(key=itemgetter(0))
        return [block for _, run in runs for block in run] + self.blocks[first:]

    # The insertion point.

    def start_at_edges(
        self, edges: list[Edge], params: list[Param], *, ends_construct: bool = False
    ) -> None:
        """Move the insertion point to the unresolved `edges`, which pass values to `params`."""
        self.current_block, self.unresolved_edges, self.params = None, edges, params
        self.ends_construct = ends_construct

    def enter_block(self, block: Block) -> Block:
        """Make `block` the current block, with the phis of the unresolved edges."""
        if self.current_block:
            self.start_at_edges([self.emit_jump([])], [])
        block.params = self.params
        for edge in self.unresolved_edges:
            edge.target = block
        self.blocks.append(block)
        self.current_block, self.unresolved_edges, self.params, self.ends_construct = (
            block,
            [],
            [],
            False,
        )
        return block

    def create_block(self, prefix: str) -> Block:
        return Block(self.function.fresh(prefix))

    def get_current_block(self) -> Block:
        """Return the current block, creating one if the insertion point is on unresolved edges."""
        return self.current_block or self.enter_block(self.create_block(self.join_prefix))

    def terminate_block(self, terminator: Terminator, origin: Origin | None = None) -> Block:
        """End the current block with `terminator`, and return the block.

        It keeps its debug location, and a conditional branch takes the metadata of `origin`.
        """
        block = self.get_current_block()
        metadata = block.terminator.metadata
        if origin and origin.terminator.metadata:
            metadata = origin.terminator.metadata
        elif metadata and (len(terminator.edges) > 1 or len(block.terminator.edges) > 1):
            metadata = {"dbg": metadata["dbg"]} if "dbg" in metadata else {}
        if metadata:
            terminator.metadata = {k: node for k, node in metadata.items() if k != "prof"}
            if origin and origin.weights:
                profile = self.function.module.metadata.replace_branch_weights(
                    metadata["prof"], origin.weights
                )
                terminator.metadata["prof"] = profile
        block.terminator = terminator
        self.current_block = None
        return block

    def emit_jump(self, values: list[Value]) -> Edge:
        """End the current block, or a new one, with an unresolved edge that passes `values`."""
        edge = Edge(UNRESOLVED, values)
        self.terminate_block(Jump(edge))
        return edge

    def create_exit_edge(self, values: list[Value]) -> Edge:
        """Return an unresolved edge that passes `values`, reusing the pending one if possible."""
        if self.current_block or self.ends_construct or self.params:
            return self.emit_jump(values)
        (exit_edge,), self.unresolved_edges = self.unresolved_edges, []
        exit_edge.args = values
        return exit_edge

    # The tree.

    def lower_region(self, region: Region) -> Task[Edge | None]:
        """Lower `region` and clear it. Return its exit edge if it ends in a `Yield`."""
        for node in region.nodes:
            if type(node) is Code:
                self.lower_code(node)
            elif type(node) is If:
                yield self.lower_if(node)
            elif type(node) is Loop:
                yield self.lower_loop(node)
            elif type(node) is Label:
                self.lower_label(node)
            else:
                assert type(node) is Switch
                yield self.lower_switch(node)
        end, exit_edge = region.end, None
        if type(end) is Break:
            self.breaks[end.target].append(self.lower_break(end, region))
        else:
            exit_edge = self.lower_terminator(end)
        region.clear()
        return exit_edge

    def lower_terminator(self, end: End) -> Edge | None:
        """Lower the region terminator `end`, which must not be a `Break`."""
        if isinstance(end, Yield):
            return self.create_exit_edge(end.values)
        if type(end) is Continue:
            self.loops[-1].continues.append(self.lower_continue(end))
        elif type(end) is Goto:
            self.lower_goto(end)
        elif type(end) is Repeat:
            self.lower_repeat(end)
        elif type(end) is Return:
            original = self.get_current_block().terminator
            assert isinstance(original, ir.Return)
            self.terminate_block(ir.Return(original.type, end.values[0] if end.values else None))
        elif self.current_block or self.unresolved_edges:
            self.terminate_block(ir.Unreachable())
        return None

    def lower_code(self, node: Code) -> None:
        if block := node.block:
            if self.current_block:
                self.start_at_edges([self.emit_jump([])], [])
            incoming_edges = self.unresolved_edges
            self.enter_block(block)
            if node.copies:
                _add_copies(block, incoming_edges, node.copies)
            if self.loops and self.loops[-1].header is UNRESOLVED:
                self.loops[-1].header = block
        if node.synthetic_instructions:
            self.get_current_block().append("\n  ".join(node.synthetic_instructions))

    def lower_if(self, node: If) -> Task[None]:
        header = self.get_selection_header()
        branch = Branch(node.condition, Edge(UNRESOLVED), Edge(UNRESOLVED))
        self.terminate_block(branch, node.origin)
        exit_edges = []
        for index, edge in enumerate(branch.edges):
            arm = node.otherwise if index else node.then
            if not arm.nodes and type(arm.end) is Yield:
                edge.args = arm.end.values
                exit_edges.append(edge)
                continue
            self.start_at_edges([edge], [])
            if exit_edge := (yield from self.lower_region(arm)):
                exit_edges.append(exit_edge)
        self.end_selection(header, node, exit_edges)

    def lower_switch(self, node: Switch) -> Task[None]:
        header = self.get_selection_header()
        terminator = ir.Switch(node.type, node.value, [], [Edge(UNRESOLVED)])
        edges: list[list[Edge]] = []
        for case in node.cases:
            edges.append([Edge(UNRESOLVED) for _ in case.values] or terminator.edges[:1])
            terminator.cases += case.values
            if case.values:
                terminator.edges += edges[-1]
        self.terminate_block(terminator, self.get_switch_origin(node, terminator))
        exit_edges = self.breaks[node] = []
        direct_arguments: list[list[Value]] = []
        for case, case_edges in zip(node.cases, edges):
            body = case.body
            self.start_at_edges(case_edges, [])
            exits_switch = type(body.end) is Yield or (
                isinstance(body.end, Break) and body.end.target is node
            )
            if body.has_no_code and exits_switch and direct_arguments in ([], [body.end.values]):
                # A phi has one value per predecessor, so only cases with equal values branch
                # directly to the join.
                direct_arguments = [body.end.values]
                for edge in case_edges:
                    edge.args = body.end.values[:]
                exit_edges += case_edges
                body.clear()
                continue
            self.begin_case(body)
            if exit_edge := (yield from self.lower_region(body)):
                exit_edges.append(exit_edge)
        self.end_selection(header, node, self.breaks.pop(node))

    def get_switch_origin(self, node: Switch, terminator: ir.Switch) -> Origin | None:
        original = node.origin and node.origin.terminator
        if not isinstance(original, ir.Switch):
            return None
        weights = self.function.module.metadata.get_branch_weights(
            original.metadata, len(original.edges)
        )
        if weights:
            by_case = dict(zip(original.cases, weights[1:], strict=True))
            case_weights = [by_case[case] for case in terminator.cases]
            weights = [sum(weights) - sum(case_weights), *case_weights]
        return Origin(original, weights)

    def lower_loop(self, node: Loop) -> Task[None]:
        self.start_at_edges([self.enter_loop(node)], node.state)
        preheader = self.blocks[-1]
        self.breaks[node] = []
        self.loops.append(loop := LoopBlocks(node))
        yield from self.lower_region(node.body)
        if loop.continues:
            yield from self.lower_latch(loop)
        self.loops.pop()
        self.end_loop(preheader, loop, self.breaks.pop(node))

    def lower_latch(self, loop: LoopBlocks) -> Task[None]:
        """Merge the `continue` edges of `loop` in its continue target, or in a new block."""
        first, continue_target = len(self.blocks), loop.node.continue_target
        if continue_target:
            self.start_at_edges(loop.continues, continue_target.params)
            self.begin_latch(continue_target)
            yield from self.lower_region(continue_target)
        else:
            end = Repeat()
            params, varying_indices = [], []
            for index, state in enumerate(loop.node.state):
                value, *others = {continue_edge.args[index] for continue_edge in loop.continues}
                if others:
                    params.append(
                        Param(self.function.create_unique_name("next", state.name), state.type)
                    )
                    varying_indices.append(index)
                end.values.append(params[-1].name if others else value)
            for continue_edge in loop.continues:
                continue_edge.args = [continue_edge.args[index] for index in varying_indices]
            self.start_at_edges(loop.continues, params)
            self.begin_latch(None)
            self.lower_repeat(end)
        loop.latch = self.blocks[first]

    def lower_repeat(self, end: Repeat) -> None:
        loop = self.loops[-1]
        back_edge = Edge(loop.header, end.values)
        if end.condition is None:
            latch = self.terminate_block(Jump(back_edge))
        else:
            exit_edge = Edge(UNRESOLVED, end.outputs)
            if_true, if_false = (back_edge, exit_edge) if end.when else (exit_edge, back_edge)
            latch = self.terminate_block(Branch(end.condition, if_true, if_false), end.origin)
            self.breaks[loop.node].append(exit_edge)
        if loop.node.hint:
            latch.terminator.metadata["llvm.loop"] = loop.node.hint

    # Hooks that the forms override.

    def get_selection_header(self) -> Block:
        """Return the block that the branch of a selection construct will terminate."""
        return self.get_current_block()

    def end_selection(self, header: Block, node: If | Switch, exit_edges: list[Edge]) -> None:
        self.start_at_edges(exit_edges, node.outputs, ends_construct=True)

    def begin_case(self, body: Region) -> None:
        first = next(
            (n for n in body.nodes if type(n) is not Code or n.block or n.synthetic_instructions),
            None,
        )
        if type(first) is not Code:
            self.get_current_block()

    def enter_loop(self, node: Loop) -> Edge:
        return self.create_exit_edge(node.initial)

    def begin_latch(self, continue_target: Region | None) -> None:
        if continue_target is None:
            self.enter_block(self.create_block("latch"))

    def end_loop(self, preheader: Block, loop: LoopBlocks, exit_edges: list[Edge]) -> None:
        self.start_at_edges(exit_edges, loop.node.outputs, ends_construct=True)

    def lower_break(self, end: Break, region: Region) -> Edge:
        return self.create_exit_edge(end.values)

    def lower_continue(self, end: Continue) -> Edge:
        return self.create_exit_edge(end.values)

    def lower_label(self, node: Label) -> None:
        raise NotImplementedError("only Flow form has gotos")

    def lower_goto(self, end: Goto) -> None:
        raise NotImplementedError("only Flow form has gotos")


def _add_copies(
    block: Block, incoming_edges: list[Edge], copies: list[tuple[Param, Value]]
) -> None:
    """Add `copies` to `block` as phis. A copy of one of its phis takes that phi's inputs."""
    phi_indices: dict[Value, int] = {param.name: index for index, param in enumerate(block.params)}
    block.params = block.params + [param for param, _ in copies]
    for edge in incoming_edges:
        args = edge.args
        edge.args = args + [args[phi_indices[v]] if v in phi_indices else v for _, v in copies]
