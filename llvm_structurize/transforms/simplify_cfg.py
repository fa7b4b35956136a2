"""CFG simplifications that run before structurization.

Edges into a block that has only `unreachable` are removed. Tint treats `unreachable` as a return,
and under a divergent branch it would then reject every later barrier.

    switch x: 0 -> a, 1 -> b, else -> unreachable      =>      switch x: 0 -> a, else -> b

An edge that is never taken is removed if it only keeps the function's exit reachable. LLVM gives an
infinite loop such an edge, from any of its blocks. Predicating it would need flags in every
enclosing construct, whereas `unify_all_exits` adds one to the latch at no cost.

An empty arm is speculated: it runs before its branch, on both paths, and so needs no predicate.

    x -> e -> j              x -> e ------> j       The empty block e has no observable effect. It
    |         ^      =>           |         ^       keeps its name and takes over the branch, whose
    +--> b ---+                   +--> b ---+       edge then goes directly to the join.
"""

from __future__ import annotations

from collections.abc import Container

from ..analysis.cfg import ControlFlowGraph
from ..analysis.def_use import UseIndex
from ..analysis.rpo_index import NO_RPO_INDEX
from ..ir import Block, Branch, Edge, Function, Jump, Switch, Terminator, Unreachable
from .debug_records import invalidate_debug_assignments


def remove_unreachable_edges(graph: ControlFlowGraph) -> bool:
    """Remove the edges of `graph` that reach only `unreachable`, and return whether any were.

    A block with no other edge keeps them. A changed terminator loses its branch weights.
    """
    unreachable_blocks: set[Block] = set()
    changed = False
    for block in reversed(graph.blocks):
        terminator = block.terminator
        kept_indices = [
            index
            for index, edge in enumerate(terminator.edges)
            if edge.target not in unreachable_blocks
        ]
        if not kept_indices and (terminator.edges or isinstance(terminator, Unreachable)):
            if not block.has_code():
                unreachable_blocks.add(block)
        elif len(kept_indices) < len(terminator.edges):
            replacement: Terminator = Jump(terminator.edges[kept_indices[0]])
            if isinstance(terminator, Switch) and len(kept_indices) > 1:
                default = kept_indices.pop(0 if kept_indices[0] == 0 else -1)
                edges = [terminator.edges[index] for index in (default, *kept_indices)]
                replacement = Switch(
                    terminator.type,
                    terminator.value,
                    [terminator.cases[index - 1] for index in kept_indices],
                    edges,
                )
            replacement.metadata = {
                kind: node for kind, node in terminator.metadata.items() if kind != "prof"
            }
            block.terminator, changed = replacement, True
    return changed


def remove_untaken_exits(graph: ControlFlowGraph) -> bool:
    """Fold each constant branch whose untaken edge targets an empty exit, except on a latch."""
    changed = False
    for block, rpo_index in graph.rpo_index.items():
        branch = block.terminator
        if isinstance(branch, Branch) and branch.value in ("true", "false"):
            taken, untaken = branch.edges if branch.value == "true" else branch.edges[::-1]
            is_latch = graph.rpo_index[taken.target] <= rpo_index
            if not is_latch and not untaken.target.successors and not untaken.target.has_code():
                block.terminator, changed = Jump(taken), True
                if "dbg" in branch.metadata:
                    block.terminator.metadata["dbg"] = branch.metadata["dbg"]
    return changed


def speculate_empty_arms(
    function: Function, graph: ControlFlowGraph, uses: UseIndex, preserved: Container[Block]
) -> bool:
    """Speculate the empty arms of `function`, and return whether it changed.

    The blocks in `preserved` keep their terminators. A loop's exit block stays outside the loop.
    """
    loops = graph.loops
    assert loops
    empty_arms = {
        block
        for block, rpo_index in graph.rpo_index.items()
        if type(block.terminator) is Jump
        and not block.params
        and not block.has_code()
        and len(predecessors := graph.predecessors[rpo_index]) == 1
        and loops.find_outermost_exited_loop(predecessors[0], rpo_index) == NO_RPO_INDEX
    }
    headers = {graph.predecessors[graph.rpo_index[arm]][0] for arm in empty_arms}
    changed = False
    for block in [
        graph.blocks[header] for header in sorted(headers) if len(graph.successors[header]) > 1
    ]:
        if block in preserved:
            continue
        branch = block.terminator
        for edge in branch.edges:
            while (arm := edge.target) in empty_arms and _jumps_to_join(graph, arm, empty_arms):
                jump = arm.terminator
                edge.target, edge.args = jump.edges[0].target, jump.edges[0].args
                invalidate_debug_assignments(function, arm)
                jump.metadata.pop("dbg", None)
                jump.edges = [Edge(arm)]
                _sink_condition(block, arm, uses)
                block.terminator, arm.terminator = jump, branch
                block, changed = arm, True
    return changed


def _jumps_to_join(graph: ControlFlowGraph, arm: Block, empty_arms: set[Block]) -> bool:
    """Return whether `arm` reaches a join through `empty_arms`. Other code needs the predicate."""
    while arm.successors[0] in empty_arms:
        arm = arm.successors[0]
    source, target = graph.rpo_index[arm], graph.rpo_index[arm.successors[0]]
    return target <= source or not graph.has_unique_forward_predecessor(target)


def _sink_condition(block: Block, arm: Block, uses: UseIndex) -> None:
    """Move the compare of `block` to `arm` with its branch: a live-out uniform one costs code."""
    condition = block.terminator.value
    if block.definitions[-1:] == [condition] and uses.count_condition_uses(condition) == 1:
        compare = block.find_definition(condition)
        if compare and compare.opcode in ("icmp", "fcmp"):
            block.erase(compare)
            arm.append(compare.text)
