"""Verifies Flow form in one traversal with a stack of joins, as the AMDGPU back end does."""

from __future__ import annotations

from ..ir import Block, Branch, Function, Jump, Return, Unreachable
from .flow_joins import JoinIsHeaderViolation, verify_loop_exit
from .flow_marks import verify_uniform_branches
from .flow_uniform import verify_flow_with_uniform_branches
from .tokens import verify_token_uses
from .violation import Violation, verify_all_visited


def verify_flow(function: Function, *, skip_uniform_regions: bool = False) -> None:
    """Raise `Violation` unless `function` is in Flow form.

    With `skip_uniform_regions`, a branch that is marked as uniform is exempt.
    """
    if skip_uniform_regions:
        verify_flow_with_uniform_branches(function)
    else:
        _verify_all_branches(function)
    verify_uniform_branches(function)


def _verify_all_branches(function: Function) -> None:
    visit_order: dict[Block, int] = {}
    latches: dict[Block, Block] = {}  # The innermost loop's latch, for the blocks that dominate it.
    joins: dict[Block, dict[Block, None]] = {}  # Each open if's join, and the sequence it resumes.
    sequence: dict[Block, None] = {}  # The blocks of this arm that are not inside a finished loop.
    reconvergence_blocks: set[Block] = (
        set()
    )  # The joins of the finished ifs, and the exits of the loops.
    block = function.blocks[0]
    while True:
        visit_order[block] = len(visit_order)
        sequence[block] = None
        terminator = block.terminator
        if isinstance(terminator, (Return, Unreachable)):
            break
        if not isinstance(terminator, (Branch, Jump)):
            raise Violation(block, f"ends in '{terminator.opcode}'; only br is allowed")
        true_target = terminator.edges[0].target
        if isinstance(terminator, Branch):
            false_target = terminator.edges[1].target
            if false_target in visit_order:
                latches.update(
                    dict.fromkeys(_pop_loop_blocks(block, false_target, sequence), block)
                )
                if false_target in reconvergence_blocks:
                    raise JoinIsHeaderViolation(false_target)
                verify_loop_exit(terminator.edges[0])
                reconvergence_blocks.add(true_target)
            elif false_target in joins or false_target is true_target:
                raise Violation(
                    block, f"has no dedicated join: %{false_target.name} is already in use"
                )
            else:
                joins[false_target], sequence = sequence, {}
        if true_target in visit_order:
            raise Violation(
                block, f"has a back edge to %{true_target.name} that is not a latch's false edge"
            )
        if true_target in joins:
            innermost, sequence = joins.popitem()
            if true_target is not innermost:
                raise Violation(
                    block, f"branches to %{true_target.name} before its join %{innermost.name}"
                )
            if isinstance(terminator, Branch):
                raise Violation(block, f"branches to %{true_target.name}, an outer if's join")
            reconvergence_blocks.add(true_target)
        block = true_target
    if joins:
        raise Violation(block, f"exits the function before its join %{joins.popitem()[0].name}")
    verify_all_visited(function, visit_order)
    verify_token_uses(
        function,
        lambda defining_block, user: (
            visit_order[user] > visit_order[latches.get(defining_block, user)]
        ),
    )


def _pop_loop_blocks(latch: Block, header: Block, sequence: dict[Block, None]) -> list[Block]:
    """Remove the blocks from `header` to `latch` from `sequence`, and return them."""
    if header not in sequence:
        raise Violation(latch, f"has a back edge to %{header.name}, but is not its unique latch")
    loop_blocks = []
    while header in sequence:
        loop_blocks.append(sequence.popitem()[0])
    return loop_blocks
