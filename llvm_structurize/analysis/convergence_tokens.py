"""The constraints that convergence control tokens put on loops and on the block order.

A token's *region* is the blocks between its definition and its uses.

- A use of a token after its loop extends the loop over the token's region, so lanes that exit in
  different iterations do not reconverge, and the token needs no phi.
- Regions must nest. Once two branches are linearized, a use of an outer token must not come between
  an inner token and its use, so the blocks outside a region are ordered after it.

The time for each token is linear in the size of its region.
"""

from __future__ import annotations

from typing import NamedTuple

from ..ir import Block, Function, Value
from .cfg import ControlFlowGraph, VirtualEdge
from .def_use import UseIndex
from .loops import LoopForest
from .rpo_index import NO_RPO_INDEX, RPOIndex

_INTRINSIC = "llvm.experimental.convergence."


class Token(NamedTuple):
    name: str
    rpo_index: RPOIndex
    kind: str
    """"entry", "loop" or "anchor"."""
    users: list[RPOIndex]


class TokenRegion(NamedTuple):
    start: RPOIndex
    members: set[RPOIndex]


def find_tokens(function: Function, graph: ControlFlowGraph, uses: UseIndex) -> list[Token]:
    """Return the tokens of `function`, each after those that dominate it."""
    if not function.module.search.has_intrinsic(_INTRINSIC) or _INTRINSIC not in function.source:
        return []
    tokens: dict[Value, Token] = {}
    for block, index in graph.rpo_index.items():
        for call in block.find_calls(f"@{_INTRINSIC}"):
            if call.result:
                tokens[call.result] = Token(call.result, index, call.callee.rpartition(".")[2], [])
        for name in uses.get_references(block):
            if name in tokens and tokens[name].rpo_index != index:
                tokens[name].users.append(index)
    return list(tokens.values())


def _compute_region(
    graph: ControlFlowGraph, token: Token, inner_regions: dict[RPOIndex, set[RPOIndex]]
) -> set[RPOIndex]:
    """Return the block of `token`, and the blocks that reach a use without passing through it.

    The region includes each of `inner_regions` whose start it contains.
    """
    region = {token.rpo_index} | inner_regions.get(token.rpo_index, set())
    worklist = token.users[:]
    while worklist:
        if (index := worklist.pop()) not in region:
            region.add(index)
            worklist += graph.predecessors[index]
            worklist += inner_regions.get(index, ())
    return region


def extend_loops(graph: ControlFlowGraph, loops: LoopForest, tokens: list[Token]) -> LoopForest:
    """Return `loops`, with each extended over the regions of the `tokens` that it defines."""
    parent_loop = loops.parent_loop[:]
    extended = LoopForest(loops.headers, parent_loop)
    for token in tokens:
        if (loop := extended.get_innermost_loop(token.rpo_index)) != NO_RPO_INDEX:
            for index in _compute_region(graph, token, {}):
                # A loop inside the region moves with its header.
                if index != loop and parent_loop[index] < loop:
                    parent_loop[index] = loop
    return extended


def find_anchor_regions(
    graph: ControlFlowGraph, loops: LoopForest, tokens: list[Token]
) -> list[TokenRegion]:
    """Return the regions of `tokens` that must be contiguous in the block order, inner first."""
    inner_regions: dict[RPOIndex, set[RPOIndex]] = {}
    regions = []
    for token in reversed(tokens[1:]):
        inner_regions[token.rpo_index] = _compute_region(graph, token, inner_regions)
        if token.kind == "anchor" or token.rpo_index not in loops.headers:
            regions.append(TokenRegion(token.rpo_index, inner_regions[token.rpo_index]))
    return regions


def clamp_virtual_edges(
    graph: ControlFlowGraph, tokens: list[Token], virtual_edges: list[VirtualEdge]
) -> list[VirtualEdge]:
    """Return `virtual_edges`, where each that enters a token's region starts at its definition.

    A virtual edge that bypassed the definition would make the token need a phi.
    """
    innermost: dict[RPOIndex, RPOIndex] = {}
    for token in tokens:
        if token.kind != "entry":
            innermost.update(
                dict.fromkeys(
                    _compute_region(graph, token, {}) - {token.rpo_index}, token.rpo_index
                )
            )
    clamped = []
    for virtual_edge in virtual_edges:
        start = innermost.get(graph.rpo_index[virtual_edge.target], NO_RPO_INDEX)
        is_bypassed = start > graph.rpo_index[virtual_edge.predecessor]
        clamped.append(
            VirtualEdge(graph.blocks[start], virtual_edge.target) if is_bypassed else virtual_edge
        )
    return clamped


class TokenRegionBoundaries:
    """Determines whether a hub would add blocks to the region of one of `tokens`.

    Every predecessor of a hub appears to reach all of its targets. A block that is added to a
    region may use an outer token, and then the regions no longer nest.
    """

    def __init__(self, graph: ControlFlowGraph, tokens: list[Token]) -> None:
        self._inside: dict[Block, set[str]] = {}
        """For each block, the tokens whose regions its successors may belong to."""
        self._closed: dict[Block, set[str]] = {}
        """For each block, the tokens whose regions must contain all of its predecessors."""
        for token in [token for token in tokens if token.kind != "entry"]:
            region = _compute_region(graph, token, {})
            # A loop with a loop token uses no outer token, so all its blocks may enter the region.
            latches = [s for s in graph.predecessors[token.rpo_index] if s >= token.rpo_index]
            loop = _compute_region(
                graph, token._replace(users=latches if token.kind == "loop" else []), {}
            )
            for index in region | loop:
                self._inside.setdefault(graph.blocks[index], set()).add(token.name)
            for index in region - loop:
                self._closed.setdefault(graph.blocks[index], set()).add(token.name)

    def allows_hub(self, predecessors: list[Block], targets: list[Block]) -> bool:
        """Return whether a hub from `predecessors` to `targets` preserves every region."""
        closed = self._get_closed_tokens(targets)
        return all(closed <= self._inside.get(predecessor, set()) for predecessor in predecessors)

    def add_hub(self, hub: Block, predecessors: list[Block], targets: list[Block]) -> None:
        """Record `hub`, which `allows_hub` accepted for `predecessors` and `targets`."""
        self._closed[hub] = self._get_closed_tokens(targets)
        inside = [self._inside.get(predecessor, set()) for predecessor in predecessors]
        self._inside[hub] = inside[0].intersection(*inside)

    def _get_closed_tokens(self, blocks: list[Block]) -> set[str]:
        return {name for block in blocks for name in self._closed.get(block, ())}
