r"""Inserts an empty block before a join that shares many constants with its selection header.

head              head
|  \              |  \          LLVM's back end loads a constant once for a block and its direct
| arm     =>      | arm         successor. That is smaller code, but each such constant occupies a
|  /              |  /          register throughout the arm.
join              Flow -> join
"""

from __future__ import annotations

from typing import Final

from ...analysis.cfg import ControlFlowGraph
from ...analysis.register_pressure import shares_literals
from ...ir import Block, Branch, Edge, Function, Jump, Opaque
from ..utils import move_before_targets

SHARED_CONSTANTS: Final = 24
"""The default threshold. Fewer seldom reduce occupancy, and a second load always costs bytes."""


def separate_joins(function: Function, *, constants: int = SHARED_CONSTANTS) -> bool:
    """Separate each join that shares at least `constants` literals, and return whether any did.

    With 0, every join that has code is separated. Flow form is preserved.
    """
    candidates: dict[Block, None] = {}
    for block in function.blocks:
        if isinstance(block.terminator, Opaque):
            return False
        if isinstance(block.terminator, Branch):
            for target in block.successors:
                if shares_literals(block, target, constants) and target.has_code():
                    candidates[target] = None
    if not candidates:
        return False
    graph, incoming = ControlFlowGraph(function), function.incoming()
    headers = {graph.blocks[header] for header in graph.headers}
    separators = []
    for join in [
        block for block in candidates if len(incoming[block]) > 1 and block not in headers
    ]:
        separator = function.add_block("Flow", [param.type for param in join.params])
        separator.terminator = Jump(Edge(join, [param.name for param in separator.params]))
        for _, edge in incoming[join]:
            edge.target = separator
        separators.append(separator)
    move_before_targets(function, separators)
    return bool(separators)
