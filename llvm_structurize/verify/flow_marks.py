"""Verifies the rules of Flow form that depend on which values are uniform.

These use the package's uniformity analysis, which the tests compare with LLVM's.
"""

from __future__ import annotations

from typing import Final

from ..analysis.uniformity import Uniformity
from ..analysis.uniformity.lane_masks import UNIFORM_METADATA, find_scc_hazards
from ..ir import Block, Function
from .violation import Violation

_UNIFORM_MARKS: Final = (UNIFORM_METADATA, "amdgpu.uniform")
"""The back end emits no lane mask for a branch that has either."""


class SccHazard(Violation):
    """A hazard to the scalar condition code. It is raised only if all other rules are satisfied."""

    def __init__(self, block: Block) -> None:
        condition = block.terminator.value
        super().__init__(
            block,
            f"passes a divergent i1 to a phi, and computes the uniform condition {condition} "
            "among other instructions",
        )


def verify_uniform_branches(function: Function) -> None:
    """Reject a uniform mark on a branch that may diverge, and a hazard for a uniform branch."""
    marked = [
        (block, kind)
        for block in function.blocks
        if block.terminator.metadata
        for kind in _UNIFORM_MARKS
        if kind in block.terminator.metadata
    ]
    if marked:
        uniformity = Uniformity(function)
        for block, kind in marked:
            if uniformity.is_divergent_branch(block):
                raise Violation(block, f"has !{kind} on a branch that may be divergent")
    for block in find_scc_hazards(function):
        raise SccHazard(block)
