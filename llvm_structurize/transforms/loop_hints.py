"""Keeps each `!llvm.loop` hint with its loop while back edges are redirected.

A hint is attached to a terminator but describes a loop, and some hints affect semantics:
`mustprogress` lets LLVM delete an infinite loop. So a pass detaches all hints first, and attaches
them to the new latches last. No hint affects the control flow that a pass generates.
"""

from __future__ import annotations

from collections.abc import Container
from typing import Final

from ..analysis.cfg import ControlFlowGraph
from ..ir import Block

LOOP_HINT: Final = "llvm.loop"

LoopHints = dict[Block, str]
"""The hint of each loop that has one, keyed by its header."""


def detach_hints(graph: ControlFlowGraph, hubs: Container[Block] = ()) -> LoopHints:
    """Remove and return the hints of the reducible `graph`.

    A loop headed by one of `hubs` was not a natural loop in the input, so it gets none.
    """
    hinted_blocks = [block for block in graph.blocks if LOOP_HINT in block.terminator.metadata]
    if not hinted_blocks:
        return {}
    hints = {
        header: hint
        for header, latches in _find_latches(graph).items()
        if header not in hubs and (hint := _get_common_hint(latches))
    }
    for block in hinted_blocks:
        del block.terminator.metadata[LOOP_HINT]
    return hints


def attach_hints(graph: ControlFlowGraph, hints: LoopHints) -> None:
    """Attach `hints` to the latches, except where a shared latch would apply one to another
    loop."""
    latches = _find_latches(graph)
    for header, hint in hints.items():
        for latch in latches.get(header, ()):
            latch.terminator.metadata[LOOP_HINT] = hint
    for header, loop_latches in latches.items():
        if _get_common_hint(loop_latches) not in (None, hints.get(header)):
            del loop_latches[0].terminator.metadata[LOOP_HINT]


def _find_latches(graph: ControlFlowGraph) -> dict[Block, list[Block]]:
    return {
        graph.blocks[header]: [graph.blocks[n] for n in graph.predecessors[header] if n >= header]
        for header in dict.fromkeys(graph.headers)
    }


def _get_common_hint(latches: list[Block]) -> str | None:
    """Return the hint that all `latches` have, or None. LLVM has the same rule."""
    hints = {latch.terminator.metadata.get(LOOP_HINT) for latch in latches}
    return hints.pop() if len(hints) == 1 else None
