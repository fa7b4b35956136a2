"""Removes the annotations of an earlier form, which become invalid when the CFG changes."""

from __future__ import annotations

from ..analysis.uniformity.lane_masks import UNIFORM_METADATA
from ..ir import Function

BRANCH_KIND = "dx.BranchKind"
_CFG_METADATA_KINDS = (BRANCH_KIND, UNIFORM_METADATA, "amdgpu.uniform", "irr_loop")
MERGE_CALLS = ("llvm.spv.selection.merge", "llvm.spv.loop.merge")
_MERGE_CALLEES = tuple(f"@{name}" for name in MERGE_CALLS)


def strip_annotations(function: Function) -> None:
    """Remove the CFG-specific terminator metadata and the SPIR-V merge calls of `function`."""
    for block in function.blocks:
        metadata = block.terminator.metadata
        if metadata:
            for kind in _CFG_METADATA_KINDS:
                if kind in metadata:
                    del metadata[kind]
        if merge_calls := block.find_calls(*_MERGE_CALLEES):
            block.erase(*merge_calls)
