r"""Merges consecutive ifs on one condition, so that they share one lane mask.

    if (%c) { %a = load ... }                   if (%c) { %a = load ...
    %x = phi [ %a ], [ 0 ]                                %b = load ... }
    if (%c) { %b = load ... }          =>       %x = phi [ %a ], [ 0 ]
    %y = phi [ %b ], [ 0 ]                      %y = phi [ %b ], [ 0 ]

The back end waits for a load at the end of its arm, so merged loads also overlap. A speculatable
instruction between the ifs moves before the first if, or after the second if it depends on a phi.
An arm may be any single-entry single-exit region. Each merge is linear in its arms' blocks.
"""

from __future__ import annotations

from typing import Final, NamedTuple

from ...analysis.cfg import ControlFlowGraph
from ...analysis.instruction_cost import get_block_speculation_cost
from ...ir import Block, Branch, Edge, Function, Instruction, Jump, Value
from ...ir.calls import format_without_noundef
from ...ir.debug_records import find_debug_records
from ..debug_records import invalidate_debug_assignments, invalidate_debug_uses
from ..utils import can_edit_blocks, remove_dead_blocks

_MAX_MOVED_COST: Final = 16
"""The results of the code between the ifs stay in registers throughout one more arm."""
_MAX_ARITHMETIC_COST: Final = 64
"""Two arms of only arithmetic have no wait to share. If they are merged, the back end sinks more of
their operands into them, and its schedule can take more instructions than the second if did."""

_Incoming = dict[Block, list[tuple[Block, Edge]]]


class _Arm(NamedTuple):
    blocks: list[Block]
    """The entry block first."""
    exit_block: Block
    """The block that jumps to the join."""


def merge_ifs(function: Function) -> bool:
    """Merge each pair of consecutive ifs in `function` that have the same condition and no else."""
    if not any(_find_arm_index(block) is not None for block in function.blocks):
        return False
    if not can_edit_blocks(function):
        return False
    graph = ControlFlowGraph(function)
    is_changed = len(graph.blocks) < len(function.blocks)
    remove_dead_blocks(function, graph)
    incoming = function.incoming()
    removed_blocks: set[Block] = set()
    for header in graph.blocks:
        while header not in removed_blocks and (merged := _merge_next(function, header, incoming)):
            removed_blocks.update(merged)
    function.blocks = [block for block in function.blocks if block not in removed_blocks]
    return is_changed or bool(removed_blocks)


def _find_arm_index(header: Block) -> int | None:
    """Return the index of an edge of `header` whose other edge leads to a branch on the same
    condition."""
    branch = header.terminator
    if isinstance(branch, Branch):
        for index in (0, 1):
            join = branch.edges[1 - index].target
            if isinstance(join.terminator, Branch) and join.terminator.value == branch.value:
                return index
    return None


def _find_arm(header: Block, index: int, incoming: _Incoming) -> _Arm | None:
    """Return the arm at edge `index` of `header`, if the other edge leads to its dedicated join."""
    entry, join = header.successors[index], header.successors[1 - index]
    if entry is join or len(incoming[entry]) != 1 or len(incoming[join]) != 2 or entry.params:
        return None
    blocks, visited = [entry], {entry, join}
    for block in blocks:
        for successor in block.successors:
            if successor not in visited:
                visited.add(successor)
                blocks.append(successor)
    visited.remove(join)
    if header in visited:
        return None
    if any(source not in visited for block in blocks[1:] for source, _ in incoming[block]):
        return None
    exits = [source for source, _ in incoming[join] if source in visited]
    return _Arm(blocks, exits[0]) if exits and type(exits[0].terminator) is Jump else None


def _is_arithmetic(function: Function, arm: _Arm) -> bool:
    """Return whether `arm` is short and has no branch, memory access or side effect."""
    return all(
        type(block.terminator) is Jump
        and get_block_speculation_cost(block, function.module, _MAX_ARITHMETIC_COST) is not None
        for block in arm.blocks
    )


def _merge_next(function: Function, header: Block, incoming: _Incoming) -> list[Block]:
    """Merge the if of `header` with the one at its join. Return the blocks that this removes."""
    index = _find_arm_index(header)
    if index is None:
        return []
    bypass_edge = header.terminator.edges[1 - index]
    middle = bypass_edge.target
    if get_block_speculation_cost(middle, function.module, _MAX_MOVED_COST) is None:
        return []
    second_bypass_edge = middle.terminator.edges[1 - index]
    join = second_bypass_edge.target
    first, second = _find_arm(header, index, incoming), _find_arm(middle, index, incoming)
    if not first or not second or join is header:
        return []
    if _is_arithmetic(function, first) and _is_arithmetic(function, second):
        return []
    phi_names = [param.name for param in middle.params]
    hoisted, sunk = _partition_by_dependence(middle, phi_names)
    sunk_names = {instruction.result for instruction in sunk}
    if sunk_names and not sunk_names.isdisjoint(_list_references(second, second_bypass_edge)):
        return []

    invalidate_debug_uses(function, [name for name in sunk_names if name])
    for instruction in hoisted:
        header.append(format_without_noundef(instruction))
    invalidate_debug_assignments(function, middle)
    for record in find_debug_records(middle):
        header.append(record.text)
        first.exit_block.append(record.text)
    join.prepend([instruction.text for instruction in sunk])
    undef_value = function.module.undef_value
    first_exit_edge = first.exit_block.terminator.edges[0]
    taken_values = {name: arg or undef_value for name, arg in zip(phi_names, first_exit_edge.args)}
    function.replace_uses(taken_values, second.blocks)
    bypassed_values = dict(zip(phi_names, bypass_edge.args))
    args = [arg and bypassed_values.get(arg, arg) for arg in second_bypass_edge.args]
    join.params += middle.params
    bypass_edge.target, bypass_edge.args = join, args + bypass_edge.args
    second_exit_edge = second.exit_block.terminator.edges[0]
    second_exit_edge.args = second_exit_edge.args + first_exit_edge.args

    entry = second.blocks[0]
    incoming[join] = [(header, bypass_edge), (second.exit_block, second_exit_edge)]
    if not entry.count_keywords("load"):
        # Only loads gain from being scheduled in one block. Other code can become worse.
        first_exit_edge.target, first_exit_edge.args = entry, []
        incoming[entry] = [(first.exit_block, first_exit_edge)]
        return [middle]
    first.exit_block.append_body(entry)
    first.exit_block.terminator = entry.terminator
    for successor in set(entry.successors):
        incoming[successor] = [
            (first.exit_block if source is entry else source, edge)
            for source, edge in incoming[successor]
        ]
    return [middle, entry]


def _partition_by_dependence(
    block: Block, names: list[str]
) -> tuple[list[Instruction], list[Instruction]]:
    """Return the instructions of `block` that do not depend on `names`, and those that do."""
    dependent_names: set[Value] = set(names)
    independent, dependent = [], []
    for instruction in block.instructions:
        if instruction.is_debug:
            continue
        if dependent_names.isdisjoint(instruction.references):
            independent.append(instruction)
        else:
            dependent.append(instruction)
            dependent_names.add(instruction.result)
    return independent, dependent


def _list_references(arm: _Arm, bypass_edge: Edge) -> list[Value]:
    """Return the names that `arm` and `bypass_edge` reference."""
    names = bypass_edge.args[:]
    for block in arm.blocks:
        names += block.references
        names.append(block.terminator.value)
        for edge in block.terminator.edges:
            names += edge.args
    return names
