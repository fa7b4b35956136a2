"""Verifies the regions form: nested selections and tail-tested loops with explicit outputs."""

from __future__ import annotations

from ..ir import Block, Branch, Function, Opaque, Value
from ..ir.names import find_references, strip_debug_uses
from .violation import Violation, verify_all_visited


class _Construct:
    """A selection construct with its unvisited `arms`, or a loop if `arms` is None."""

    def __init__(self, header: Block, arms: list[Block] | None) -> None:
        self.header = header
        self.arms = arms
        self.arm_count = len(arms or ())
        self.merge: Block | None = None
        self.defined: list[str] = []


def verify_regions(function: Function) -> None:
    """Raise `Violation` unless `function` is in the regions form."""
    _RegionVerifier(function).run()


def _find_back_edges(entry: Block) -> set[tuple[Block, Block]]:
    back_edges, visited, path = set(), {entry}, {entry: iter(entry.successors)}
    while path:
        block = next(reversed(path))
        target = next(path[block], None)
        if target is None:
            path.popitem()
        elif target in path:
            back_edges.add((block, target))
        elif target not in visited:
            visited.add(target)
            path[target] = iter(target.successors)
    return back_edges


class _RegionVerifier:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.back_edges = _find_back_edges(function.blocks[0])
        self.headers = {header for _, header in self.back_edges}
        self.forward_predecessors: dict[Block, set[Block]] = {
            block: set() for block in function.blocks
        }
        for block in function.blocks:
            for target in block.successors:
                if (block, target) not in self.back_edges:
                    self.forward_predecessors[target].add(block)
        self.construct_stack: list[_Construct] = []
        self.visited: set[Block] = set()
        self.out_of_scope: set[Value] = set()

    def run(self) -> None:
        block: Block | None = self.function.blocks[0]
        while block:
            if block in self.headers:
                self.construct_stack.append(_Construct(block, None))
            self.visited.add(block)
            self.verify_uses(block)
            block = self.visit_terminator(block)
        verify_all_visited(self.function, self.visited)

    def verify_uses(self, block: Block) -> None:
        if self.construct_stack:
            self.construct_stack[-1].defined += (
                *(param.name for param in block.params),
                *block.definitions,
            )
        used: list[Value] = (
            [*find_references(strip_debug_uses(block.body))] if self.out_of_scope else []
        )
        if not self.out_of_scope.isdisjoint(self.function.module.type_names):
            used = [operand.value for i in block.instructions for operand in i.operands]
        used += (block.terminator.value, *(a for e in block.terminator.edges for a in e.args))
        for value in used:
            if value in self.out_of_scope:
                raise Violation(block, f"uses {value} from inside a region, not as its output")

    def end_scope(self, construct: _Construct) -> None:
        self.out_of_scope.update(construct.defined)
        construct.defined = []

    def visit_terminator(self, block: Block) -> Block | None:
        terminator, targets = block.terminator, list(dict.fromkeys(block.successors))
        if isinstance(terminator, Opaque):
            raise Violation(block, f"ends in '{terminator.opcode}'")
        if not targets:
            if self.construct_stack:
                raise Violation(
                    block, f"exits the function inside %{self.construct_stack[-1].header.name}"
                )
            return None
        if any((block, target) in self.back_edges for target in targets):
            return self.follow_edge(block, self.close_loop(block))
        if terminator.value is None:
            return self.follow_edge(block, targets[0])
        if len(targets) == 1:
            raise Violation(block, "is a selection header with only one distinct successor")
        self.construct_stack.append(_Construct(block, targets[:0:-1]))
        return self.follow_edge(block, targets[0])

    def close_loop(self, latch: Block) -> Block:
        loop = self.construct_stack.pop() if self.construct_stack else None
        edges = latch.terminator.edges
        back_edges = [
            edge for edge in edges if loop and loop.arms is None and edge.target is loop.header
        ]
        if not loop or len(back_edges) != 1 or not isinstance(latch.terminator, Branch):
            raise Violation(
                latch, "has a back edge, but is not the tail test of the innermost loop"
            )
        for param, value in zip(loop.header.params, back_edges[0].args, strict=True):
            if value == param.name:
                raise Violation(loop.header, f"has the loop-invariant phi {value}")
        self.end_scope(loop)
        exit_block = edges[edges[0] is back_edges[0]].target
        if self.forward_predecessors[exit_block] != {latch}:
            raise Violation(latch, f"exits its loop to %{exit_block.name}, which is not dedicated")
        return exit_block

    def follow_edge(self, predecessor: Block, target: Block) -> Block:
        """Return the next block to visit: `target`, or the next arm if `target` is a merge
        block."""
        while len(self.forward_predecessors[target]) > 1:
            selection = self.construct_stack[-1] if self.construct_stack else None
            if not selection or selection.arms is None or selection.merge not in (None, target):
                raise Violation(
                    predecessor, f"branches to %{target.name}, not its selection's merge"
                )
            selection.merge = target
            self.end_scope(selection)
            if not selection.arms:
                if (
                    len(self.forward_predecessors[target]) != selection.arm_count + 1
                    or target in self.headers
                ):
                    raise Violation(selection.header, f"shares its merge %{target.name}")
                self.construct_stack.pop()
                break
            predecessor, target = selection.header, selection.arms.pop()
        return target
