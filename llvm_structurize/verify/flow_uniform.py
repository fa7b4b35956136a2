r"""Verifies Flow form in which the branches marked `!structurizecfg.uniform` are unstructured.

Any other conditional branch is a selection header or the latch of a loop, as in Flow form. The arm
of such an if and the body of such a loop are *constructs*, which run with a partial lane mask.

    header --> a --> b --> last --> join      a and b are uniform, and may branch to any block of
       \        \___________^        ^        the arm. Only an unconditional branch, as in last,
        \___________________________/         may target join.

So each block is in one innermost construct, and a uniform or unconditional branch stays in it. The
time is O(m log n) for n blocks and m edges.
"""

from __future__ import annotations

from ..ir import Block, Branch, Function, Jump, Return, Unreachable
from .flow_joins import JoinIsHeaderViolation, verify_loop_exit
from .spirv_dominance import compute_dominators, compute_reverse_postorder
from .tokens import verify_token_uses
from .violation import Violation, verify_all_visited


class _Construct:
    """An arm that ends at `join`, a body that ends at `latch`, or with neither, the function."""

    def __init__(self, parent: _Construct | None, join: Block | None, latch: Block | None) -> None:
        self.parent, self.join, self.latch = parent, join, latch


def verify_flow_with_uniform_branches(function: Function) -> None:
    successors = {block: block.successors for block in function.blocks}
    rpo_index = compute_reverse_postorder(function.blocks[:1], successors)
    verify_all_visited(function, rpo_index)
    predecessors: dict[Block, list[Block]] = {block: [] for block in rpo_index}
    for block in rpo_index:
        if not isinstance(block.terminator, (Branch, Jump, Return, Unreachable)):
            raise Violation(block, f"ends in '{block.terminator.opcode}'; only br is allowed")
        if len(set(successors[block])) < len(successors[block]):
            # The back end may treat it as a preheader, and hoist code between compare and branch.
            raise Violation(block, f"has two edges to %{successors[block][0].name}")
        for target in successors[block]:
            predecessors[target].append(block)
    _verify_reducible(rpo_index, successors)
    latches = _find_divergent_latches(rpo_index, predecessors)
    constructs = _assign_constructs(rpo_index, predecessors, latches)
    # The back end merges lane masks by post-dominators, and an infinite loop has none.
    reaching_exit = compute_reverse_postorder(
        [block for block in rpo_index if not successors[block]], predecessors
    )
    for block in reversed(rpo_index):
        if block not in reaching_exit:
            raise Violation(block, "is in a loop that has no exit")
    verify_token_uses(
        function,
        lambda defining_block, user: _is_outside_loop(constructs[defining_block], constructs[user]),
    )


def _is_divergent(block: Block) -> bool:
    terminator = block.terminator
    return isinstance(terminator, Branch) and "structurizecfg.uniform" not in terminator.metadata


def _verify_reducible(rpo_index: dict[Block, int], successors: dict[Block, list[Block]]) -> None:
    """Reject a retreating edge whose target does not dominate its predecessor."""
    parents = compute_dominators(rpo_index, successors)
    children: dict[Block, list[Block]] = {block: [] for block in rpo_index}
    sizes = dict.fromkeys(rpo_index, 1)
    for block in reversed(list(rpo_index)[1:]):
        children[parents[block]].append(block)
        sizes[parents[block]] += sizes[block]
    order = compute_reverse_postorder(list(rpo_index)[:1], children)
    for block in rpo_index:
        for target in successors[block]:
            dominates = 0 <= order[block] - order[target] < sizes[target]
            if rpo_index[target] <= rpo_index[block] and not dominates:
                raise Violation(block, f"branches to %{target.name} in an irreducible cycle")


def _find_divergent_latches(
    rpo_index: dict[Block, int], predecessors: dict[Block, list[Block]]
) -> dict[Block, Block]:
    """Return the divergent latch of each header, which must be its only latch.

    A second back edge would reset the mask of the lanes that have exited the loop.
    """
    latches = {}
    for header, header_predecessors in predecessors.items():
        back_predecessors = [
            predecessor
            for predecessor in header_predecessors
            if rpo_index[predecessor] >= rpo_index[header]
        ]
        for latch in back_predecessors:
            if not _is_divergent(latch):
                continue
            if latch.successors[0] is header:
                message = f"has a back edge to %{header.name} that is not a latch's false edge"
                raise Violation(latch, message)
            if len(back_predecessors) > 1:
                message = f"has a back edge to %{header.name}, but is not its unique latch"
                raise Violation(latch, message)
            latches[header] = latch
    return latches


def _assign_constructs(
    rpo_index: dict[Block, int], predecessors: dict[Block, list[Block]], latches: dict[Block, Block]
) -> dict[Block, _Construct]:
    """Return the innermost construct of each block, and verify each edge against it."""
    top_level = _Construct(None, None, None)
    entry_constructs = {
        next(iter(rpo_index)): top_level
    }  # The construct that the edges into a block must be in.
    headers: dict[Block, Block] = {}  # The selection header of each join.
    constructs = {}

    def visit_edge(predecessor: Block, target: Block, construct: _Construct) -> None:
        if target in headers:
            raise Violation(
                predecessor, f"branches to %{target.name}, the join of %{headers[target].name}"
            )
        if entry_constructs.setdefault(target, construct) is not construct:
            raise Violation(
                predecessor, f"branches to %{target.name}, across a divergent if or loop"
            )

    for block in rpo_index:
        current = entry_constructs[block]
        if block in latches:
            current = _Construct(current, None, latches[block])
        constructs[block], targets = current, block.successors
        if not targets and current is not top_level:
            raise Violation(block, "exits the function inside a divergent if or loop")
        if not _is_divergent(block):
            if len(targets) > 1 and current.join in targets:
                raise Violation(block, "enters a divergent join, and has another successor")
            for target in targets:
                if target is not current.join:
                    visit_edge(block, target, current)
        elif latches.get(targets[1]) is block:
            if current.latch is not block or current.parent is None:
                raise Violation(block, "is a latch inside another divergent if or loop")
            if len(predecessors[targets[0]]) > 1:
                raise Violation(
                    block, f"has no dedicated exit: %{targets[0].name} is already in use"
                )
            verify_loop_exit(block.terminator.edges[0])
            visit_edge(block, targets[0], current.parent)
        else:
            arm, join = targets
            if join in entry_constructs:
                raise Violation(block, f"has no dedicated join: %{join.name} is already in use")
            if any(rpo_index[predecessor] >= rpo_index[join] for predecessor in predecessors[join]):
                raise JoinIsHeaderViolation(join)
            entry_constructs[join], headers[join] = current, block
            visit_edge(block, arm, _Construct(current, join, None))
    return constructs


def _is_outside_loop(definition: _Construct, user: _Construct) -> bool:
    loops = [construct for construct in _get_enclosing_constructs(definition) if construct.latch]
    return bool(loops) and loops[0] not in _get_enclosing_constructs(user)


def _get_enclosing_constructs(innermost: _Construct) -> list[_Construct]:
    constructs = [innermost]
    while (parent := constructs[-1].parent) is not None:
        constructs.append(parent)
    return constructs
