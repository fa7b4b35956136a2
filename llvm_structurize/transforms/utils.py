"""Utilities that the transforms share: legality checks, block splitting and hubs.

A hub is one block that a set of edges passes through, and that dispatches to their targets.

    a    b            a    b          A lane takes only one of the edges, so the targets share
    |    |     =>     +hub-+          the hub's parameters by type, and a selector identifies the
    x    y            |    |          target: an i1 for two targets, and otherwise an index.
                    x(v)  y(v)        Linear in the edge count times the largest phi count.
"""

from __future__ import annotations

from ..analysis.cfg import ControlFlowGraph
from ..analysis.constraints import (
    ConstrainedCall,
    PlacementConstraint,
    find_constrained_blocks,
    find_constrained_calls,
)
from ..analysis.uniformity.coalescing import SlotAllocator
from ..ir import Block, Branch, Edge, Function, Jump, Opaque, Param, StructurizeError, Switch, Value
from ..ir.errors import UnsupportedError


def can_edit_blocks(function: Function) -> bool:
    """Return whether every block of `function` may be merged, removed or given more code.

    That excludes an opaque terminator, and a block whose address is taken.
    """
    return function.name not in function.module.block_addresses and not any(
        isinstance(block.terminator, Opaque) for block in function.blocks
    )


def require_movable_edges(function: Function) -> None:
    """Raise `UnsupportedError` if `function` has an edge that cannot be redirected."""
    for block in function.blocks:
        if isinstance(block.terminator, Opaque):
            message = (
                f"'{block.terminator.opcode}' is not supported: "
                "only br, switch, ret and unreachable can be structured"
            )
            raise function.error(message, block, UnsupportedError)
    for block in find_constrained_blocks(function, PlacementConstraint.SUSPENSION):
        reason = "suspends a coroutine, which must be split first: run opt's 'coro-split'"
        raise build_constraint_error(function, block, find_constrained_calls(block)[0], reason)


def build_constraint_error(
    function: Function, block: Block, constrained: ConstrainedCall, reason: str
) -> StructurizeError:
    """Return an `UnsupportedError` with `reason`, located at the call `constrained` in `block`."""
    distance = block.get_distance_to_terminator(constrained.call)
    return function.error(f"{constrained.description} {reason}", block, UnsupportedError, distance)


def isolate_terminating_calls(function: Function) -> bool:
    """Split the blocks of `function` after each call that must end its block.

    Code that a pass adds then goes into the new block, which has one predecessor. A call that
    directly precedes an exit is not split from it. Return whether `function` changed.
    """
    blocks = find_constrained_blocks(function, PlacementConstraint.END_OF_BLOCK)
    if not blocks:
        return False
    incoming = function.incoming()
    new_blocks: dict[Block, list[Block]] = {}
    for block in blocks:
        terminating_calls = [
            constrained.call
            for constrained in find_constrained_calls(block)
            if constrained.constraint is PlacementConstraint.END_OF_BLOCK
        ]
        offsets = [call.end for call in terminating_calls]
        has_dedicated_successor = isinstance(block.terminator, Jump) and (
            len(incoming[block.successors[0]]) == 1 and not block.successors[0].params
        )
        if not block.has_code(offsets[-1]) and (has_dedicated_successor or not block.successors):
            offsets.pop()
        new_blocks[block] = split_block_at_offsets(function, block, offsets)
    function.blocks = [new for old in function.blocks for new in (old, *new_blocks.get(old, ()))]
    return any(new_blocks.values())


def clear_synthetic_marks(function: Function) -> None:
    """Mark all phis of `function` as source phis: those of an earlier pass may have any uses."""
    for block in function.blocks:
        for param in block.params:
            param.is_synthetic = False


def remove_dead_blocks(function: Function, graph: ControlFlowGraph) -> None:
    """Remove the blocks of `function` that are not in `graph`."""
    if len(graph.blocks) == len(function.blocks):
        return
    # In a live block, only a debug record can reference a dead block's value.
    dead_blocks = [block for block in function.blocks if block not in graph.rpo_index]
    names = [name for b in dead_blocks for name in (*b.definitions, *(p.name for p in b.params))]
    function.blocks = [block for block in function.blocks if block in graph.rpo_index]
    if names and ("dbg" in function.source or "metadata" in function.source):
        function.replace_uses(dict.fromkeys(names, function.module.undef_value))


def split_block(function: Function, block: Block, offset: int | None = None) -> Block:
    """Call `block.split` with a unique name. The caller adds the new block to `function`."""
    return block.split(function.fresh("rest", block.name), offset)


def split_block_at_offsets(function: Function, block: Block, offsets: list[int]) -> list[Block]:
    """Split `block` at each of the ascending `offsets`, and return the new blocks in order."""
    return [split_block(function, block, offset) for offset in reversed(offsets)][::-1]


def add_hub(
    function: Function, name_prefix: str, edges: dict[Block, list[Edge]], allocator: SlotAllocator
) -> Block:
    """Redirect `edges`, which are grouped by at least two targets, through a new hub, and return
    it."""
    slots = {target: allocator.get_slots(target) for target in edges}
    param_indices = {
        slot: i for i, slot in enumerate(dict.fromkeys(s for v in slots.values() for s in v))
    }
    hub = function.add_block(name_prefix, [slot.type for slot in param_indices])
    outgoing = [
        Edge(target, [hub.params[param_indices[slot]].name for slot in slots[target]])
        for target in edges
    ]
    if len(outgoing) == 2:
        selector = Param(function.create_unique_name("flag"), "i1", added=True)
        hub.terminator = Branch(selector.name, *outgoing)
        selector_values = ["true", "false"]
    else:
        selector = Param(function.create_unique_name("selector"), "i32", added=True)
        selector_values = [str(index) for index in range(len(outgoing))]
        hub.terminator = Switch("i32", selector.name, selector_values[1:], outgoing)
    hub.params.insert(0, selector)
    for selector_value, (target, incoming) in zip(selector_values, edges.items(), strict=True):
        for edge in incoming:
            args: list[Value] = [None] * len(param_indices)
            for slot, arg in zip(slots[target], edge.args, strict=True):
                args[param_indices[slot]] = arg
            edge.target, edge.args = hub, [selector_value, *args]
    return hub


def move_before_targets(function: Function, hubs: list[Block]) -> None:
    """Move each of `hubs` in the block order to directly before its first target."""
    hubs_by_target: dict[Block, list[Block]] = {}
    for hub in hubs:
        hubs_by_target.setdefault(hub.successors[0], []).append(hub)
    moved = set(hubs)
    reversed_order = []
    for block in reversed(function.blocks):
        worklist = [] if block in moved else [block]
        while worklist:
            reversed_order.append(worklist.pop())
            worklist += hubs_by_target.get(reversed_order[-1], ())
    function.blocks = reversed_order[::-1]
