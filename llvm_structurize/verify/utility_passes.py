"""Verifies the postcondition of each utility pass."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..ir import Block, Function, Return, Switch
from .tokens import find_token_users
from .violation import Violation

if TYPE_CHECKING:
    from collections.abc import Iterator


def verify_no_switch(function: Function) -> None:
    for block in function.blocks:
        if isinstance(block.terminator, Switch):
            raise Violation(block, "ends in a switch")


def verify_single_return(function: Function) -> None:
    for block in [block for block in function.blocks if isinstance(block.terminator, Return)][1:]:
        raise Violation(block, "is a second return")


def verify_reducible(function: Function) -> None:
    for _ in _find_loops(function):
        pass


def verify_single_loop_exit(function: Function) -> None:
    """Reject a loop of `function` that has several exit blocks.

    A loop includes every use of its convergence tokens, and the paths to those uses.
    """
    incoming, users = function.incoming(), find_token_users(function)
    for header, body in _find_loops(function):
        body = set(body)
        defining_blocks = list(body)
        for defining_block in defining_blocks:
            worklist = users.get(defining_block, [])[:]
            while worklist:
                if (block := worklist.pop()) not in body:
                    body.add(block)
                    defining_blocks.append(block)
                    worklist += [predecessor for predecessor, _ in incoming[block]]
        exits = {target for block in body for target in block.successors} - body
        if len(exits) > 1:
            raise Violation(header, "heads a loop with several exit blocks")


def _find_loops(function: Function) -> Iterator[tuple[Block, set[Block]]]:
    """Yield the header and blocks of each loop, by recursive strongly connected components.

    Raises `Violation` for a component with several entries.
    """
    import networkx as nx

    graph: nx.DiGraph[Block] = nx.DiGraph()
    graph.add_nodes_from(function.blocks)
    graph.add_edges_from((block, t) for block in function.blocks for t in block.successors)
    graph = graph.subgraph(nx.descendants(graph, function.blocks[0]) | {function.blocks[0]}).copy()
    worklist = [set(graph)]
    while worklist:
        for body in nx.strongly_connected_components(graph.subgraph(worklist.pop()).copy()):
            entries = sorted(
                (block for block in body if not body.issuperset(graph.predecessors(block))),
                key=lambda block: block.name,
            )
            if len(entries) > 1:
                raise Violation(entries[1], f"and %{entries[0].name} both enter one cycle")
            if len(body) > 1 or any(graph.has_edge(block, block) for block in body):
                yield entries[0], body
                worklist.append(body - {entries[0]})
