"""Classify each line of a function as added, edited or kept by the passes.

The comparison uses the in-memory IR, where unnamed values still have the input's numbers, so
renumbering does not count as an edit.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Literal

from ..forms.annotations import MERGE_CALLS
from ..ir import Block, Function

LineStatus = Literal["added", "edited", "kept"]


def classify_lines(before: Function, after: Function) -> dict[Block, list[LineStatus]]:
    """Return, for each block of `after`, the status of each phi, each instruction and the
    terminator, relative to `before`."""
    old_lines = [(identity, content) for _, identity, content in _iterate_lines(before)]
    identities, lines = {identity for identity, _ in old_lines}, set(old_lines)
    statuses: dict[Block, list[LineStatus]] = {block: [] for block in after.blocks}
    for block, identity, content in _iterate_lines(after):
        if block.is_added or identity not in identities:
            statuses[block].append("added")
        else:
            statuses[block].append("kept" if (identity, content) in lines else "edited")
    return statuses


def _iterate_lines(function: Function) -> Iterator[tuple[Block, Hashable, Hashable]]:
    """Yield (block, identity, content) per line of `function`. Edits change only the content."""
    for block, incoming_edges in function.incoming().items():
        for index, param in enumerate(block.params):
            yield (
                block,
                param.name,
                frozenset(
                    (predecessor.name, edge.args[index]) for predecessor, edge in incoming_edges
                ),
            )
        for instruction in block.instructions:
            is_merge = any(name in instruction.text for name in MERGE_CALLS)
            identity = instruction.result or (block.name, instruction.opcode, is_merge)
            yield block, identity, instruction.text
        terminator = block.terminator
        targets = tuple(target.name for target in block.successors)
        yield (
            block,
            (block.name,),
            (terminator.opcode, terminator.value, targets, *terminator.metadata.items()),
        )
