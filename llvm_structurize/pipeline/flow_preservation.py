"""The AMDGPU passes that run on Flow form, each followed by the repair that keeps that form."""

from __future__ import annotations

from contextlib import suppress

from ..analysis.uniformity.lane_masks import find_scc_hazards
from ..ir import Function
from ..transforms.amdgpu.clamps import fold_clamps
from ..transforms.amdgpu.constant_phis import fold_constant_phis
from ..transforms.amdgpu.if_conversion import MAX_COST, convert_ifs
from ..transforms.isolate_branches import isolate_uniform_branches
from ..verify.flow import verify_flow
from ..verify.flow_marks import SccHazard
from ..verify.violation import Violation


def _restore_flow_form(function: Function) -> bool:
    """Remove the SCC hazards of `function`, if only they keep it from Flow form. Return True."""
    if find_scc_hazards(function):
        with suppress(Violation):  # A function in another form must not gain a block.
            try:
                verify_flow(function, skip_uniform_regions=True)
            except SccHazard:
                isolate_uniform_branches(function)
    return True


def fold_constant_phis_preserving_form(function: Function) -> bool:
    """Run `fold_constant_phis` on `function`, which may make a branch uniform."""
    return fold_constant_phis(function) and _restore_flow_form(function)


def convert_ifs_preserving_form(function: Function, *, max_cost: int = MAX_COST) -> bool:
    """Run `convert_ifs` on `function`, which may add code to the block of a uniform branch."""
    return convert_ifs(function, max_cost) and _restore_flow_form(function)


def fold_clamps_preserving_form(function: Function) -> bool:
    """Run `fold_clamps` on `function`, which may add code to the block of a uniform branch."""
    return fold_clamps(function) and _restore_flow_form(function)
