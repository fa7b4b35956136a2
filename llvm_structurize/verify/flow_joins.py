"""The AMDGPU back end's requirements on a join, where the lanes of an if or a loop reconverge.

The back end restores the lane mask there, unless it matches the block as an else. An else is a join
that branches on one of its phis, which is true from the block's dominator and false otherwise.
"""

from __future__ import annotations

from ..ir import Block, Branch, Edge
from .violation import Violation

_TRUE = ("true", "1", "-1")


class JoinIsHeaderViolation(Violation):
    """A join that is a loop header, where a first-iteration flag would match as an else."""

    def __init__(self, join: Block) -> None:
        super().__init__(join, "is both a join and a loop header")


def verify_loop_exit(exit_edge: Edge) -> None:
    """Reject a target of `exit_edge` that the back end would match as an else, and abort on."""
    block = exit_edge.target
    if isinstance(block.terminator, Branch):
        for param, value in zip(block.params, exit_edge.args, strict=True):
            if param.name == block.terminator.value and value in _TRUE:
                reason = "a phi whose incoming value is true"
                raise Violation(block, f"is a loop exit that branches on {param.name}, {reason}")
