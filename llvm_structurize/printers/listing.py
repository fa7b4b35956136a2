"""List a function's blocks as they will be printed, with the annotations for their graphs."""

from __future__ import annotations

from typing import NamedTuple

from ..analysis.uniformity import Uniformity
from ..analysis.uniformity.sources import get_divergence_sources
from ..ir import Block, Branch, Function, Module, Switch
from ..verify.merges import parse_merges
from ..verify.scopenest import get_branch_kind
from ..verify.violation import Violation


class ListedEdge(NamedTuple):
    """An edge of a rendered graph. `target` is the index of a block."""

    target: int
    label: str = ""
    is_merge_annotation: bool = False
    """Whether it points to a SPIR-V merge block or continue target, and is not a CFG edge."""


class ListedBlock(NamedTuple):
    name: str
    lines: list[str]
    """The text of each phi, each instruction and the terminator."""
    is_added: bool
    annotations: list[str]
    edges: list[ListedEdge]


def copy_and_reparse(function: Function) -> tuple[Function, Function]:
    """Return a copy of `function`, and the result of printing and reparsing that copy.

    Both have the same blocks in the same order. Only the first records which blocks a pass added,
    and only the second has the value numbers and phis of the output.
    """
    copy = function.copy()
    copy.split_duplicate_edges(copy.blocks[:])
    return copy, Module(str(copy)).functions[0]


def list_blocks(copy: Function, reparsed: Function) -> list[ListedBlock]:
    """Return the annotated blocks of `copy` and `reparsed`, the results of `copy_and_reparse`."""
    block_indices = {block: index for index, block in enumerate(copy.blocks)}
    listed = [
        ListedBlock(
            reparsed_block.name,
            get_block_lines(reparsed, reparsed_block),
            block.is_added,
            _get_branch_kind_annotations(copy, block),
            _list_edges(block, block_indices),
        )
        for block, reparsed_block in zip(copy.blocks, reparsed.blocks, strict=True)
    ]
    # Without divergence sources nearly every branch would be annotated, which is uninformative.
    if get_divergence_sources(copy.module) is not None:
        uniformity = Uniformity(copy)
        for block in filter(uniformity.is_divergent_branch, copy.blocks):
            listed[block_indices[block]].annotations.append("divergent")
    try:
        merges = parse_merges(copy)
    except Violation as violation:
        listed[block_indices[violation.block]].annotations.append("bad merge call")
        return listed
    for header, merge, latch, _ in merges.values():
        entry = listed[block_indices[header]]
        entry.annotations.append("LoopMerge" if latch else "SelectionMerge")
        entry.edges.append(ListedEdge(block_indices[merge], "merge", True))
        if latch:
            entry.edges.append(ListedEdge(block_indices[latch], "continue", True))
    return listed


def get_block_lines(function: Function, block: Block) -> list[str]:
    """Return the source text of each phi, each instruction and the terminator of `block`, which
    must be unmodified since parsing."""
    assert block.source
    phis = [param.source.text for param in block.params if param.source]
    terminator = function.module_text.text[
        block.source.terminator_offset : block.source.terminator_end
    ]
    return [*phis, *(instruction.text for instruction in block.instructions), terminator]


def _get_branch_kind_annotations(function: Function, block: Block) -> list[str]:
    try:
        kind = get_branch_kind(function, block)
    except Violation:
        return ["bad dx.BranchKind"]
    return [kind.name] if kind else []


def _list_edges(block: Block, block_indices: dict[Block, int]) -> list[ListedEdge]:
    """Return one edge per distinct successor of `block`, since many cases may share a successor."""
    terminator, targets = block.terminator, block.successors
    if isinstance(terminator, Switch):
        labels = ["def", *terminator.cases]
    else:
        labels = ["T", "F"] if isinstance(terminator, Branch) else [""] * len(targets)
    grouped: dict[Block, list[str]] = {}
    for target, label in zip(targets, labels, strict=True):
        grouped.setdefault(target, []).append(label)
    return [
        ListedEdge(block_indices[successor], ",".join(filter(None, target_labels)))
        for successor, target_labels in grouped.items()
    ]
