r"""Unifies the exits of a function in one block.

     entry            entry
     /   \     =>     /   \
  a:ret  b:ret       a     b
                      \   /
                     exit:ret
"""

from __future__ import annotations

from ..analysis.cfg import ControlFlowGraph
from ..analysis.constraints import PlacementConstraint, find_constrained_calls
from ..analysis.rpo_index import NO_RPO_INDEX
from ..ir import Block, Branch, Edge, Function, Jump, Return, Unreachable, Value
from .debug_records import invalidate_debug_assignments
from .utils import build_constraint_error, split_block

_MASKED_UNREACHABLE = "llvm.amdgcn.unreachable"


def merge_returns(function: Function) -> bool:
    """Unify the returns of `function` in one block, and return whether it had several."""
    return_blocks = [block for block in function.blocks if isinstance(block.terminator, Return)]
    if len(return_blocks) < 2:
        return False
    unify_exits(function, return_blocks)
    return True


def unify_all_exits(function: Function, graph: ControlFlowGraph) -> bool:
    """Connect the returns, `unreachable` blocks and infinite loops of `function` to one exit.

    `graph` must be reducible. Return whether `function` changed.
    """
    exit_blocks = [block for block in function.blocks if not block.terminator.edges]
    infinite_back_edges = _find_infinite_back_edges(graph) if graph.headers else []
    # A block that uses a loop's token stays in that loop, and so cannot be the exit.
    if (
        len(exit_blocks) == 1
        and not infinite_back_edges
        and not (graph.headers and exit_blocks[0].count_keywords("token"))
    ):
        return False
    exit_block = unify_exits(function, exit_blocks)
    for predecessor, edge in infinite_back_edges:
        latch = (
            predecessor
            if isinstance(predecessor.terminator, Jump)
            else function.split_edge(edge, "Flow")
        )
        untaken_edge = Edge(exit_block, [None] * len(exit_block.params))
        metadata = latch.terminator.metadata
        latch.terminator = Branch("false", untaken_edge, latch.terminator.edges[0])
        latch.terminator.metadata = metadata
    return True


def replace_unreachable_with_return(function: Function) -> None:
    """End each block of `function` that has `unreachable` in a `ret` instead.

    The result is zero where the type has one, since DXIL allows no undefined operand in a `ret`.
    """
    for block in function.blocks:
        if isinstance(block.terminator, Unreachable):
            _mark_chain_call(function, block)
            return_type, metadata = function.return_type, block.terminator.metadata
            has_zero = return_type != "void" and not return_type.startswith(("%", "target"))
            block.terminator = Return(return_type, "zeroinitializer" if has_zero else None)
            block.terminator.metadata = metadata


def _mark_chain_call(function: Function, block: Block) -> None:
    """Append `llvm.amdgcn.unreachable` if a call in `block` requires the `unreachable` after it."""
    constrained_calls = find_constrained_calls(block)
    if (
        constrained_calls
        and constrained_calls[-1].constraint is PlacementConstraint.UNREACHABLE
        and _MASKED_UNREACHABLE not in block.callees
    ):
        function.module.declare(_MASKED_UNREACHABLE, f"declare void @{_MASKED_UNREACHABLE}()")
        block.append(f"call void @{_MASKED_UNREACHABLE}()")


def _find_infinite_back_edges(graph: ControlFlowGraph) -> list[tuple[Block, Edge]]:
    """Return one back edge of each loop that has no exit. Such a loop is always outermost."""
    loops = graph.loops
    assert loops
    infinite_loops = {
        header for header in loops.headers if loops.parent_loop[header] == NO_RPO_INDEX
    }
    for rpo_index in graph.rpo_indices:
        if loops.parent_loop[rpo_index] == NO_RPO_INDEX:
            for predecessor in graph.predecessors[rpo_index]:
                if predecessor < rpo_index:
                    infinite_loops.discard(loops.find_outermost_exited_loop(predecessor, rpo_index))
    back_edges = []
    for header in sorted(infinite_loops):
        predecessor = graph.predecessors[header][-1]
        block = graph.blocks[predecessor]
        back_edges.append(
            (block, block.terminator.edges[graph.successors[predecessor].index(header)])
        )
    return back_edges


def unify_exits(function: Function, exit_blocks: list[Block]) -> Block:
    """Make `exit_blocks`, which have no successors, jump to one block, and return that block."""
    returns = [block.terminator for block in exit_blocks if isinstance(block.terminator, Return)]
    exit_blocks = [_split_exit_terminator(function, block) for block in exit_blocks]
    types = [returns[0].type] if returns and returns[0].type != "void" else []
    exit_block = next((b for b in exit_blocks if returns and _is_trivial_return(b, types)), None)
    if exit_block is None or exit_block is function.blocks[0]:
        exit_block = function.add_block("UnifiedReturnBlock", types)
        result = exit_block.params[0].name if types else None
        exit_block.terminator = Return(returns[0].type, result) if returns else Unreachable()
    else:
        invalidate_debug_assignments(function, exit_block)
        exit_block.terminator.metadata.clear()
    for block in exit_blocks:
        if block is not exit_block:
            args: list[Value] = [block.terminator.value] if types else []
            metadata = block.terminator.metadata
            block.terminator = Jump(Edge(exit_block, args))
            block.terminator.metadata = metadata
    return exit_block


def _is_trivial_return(block: Block, types: list[str]) -> bool:
    """Return whether `block` only returns its one parameter, so it can be the unified exit.

    The parameter must have no fast-math flag, which would not hold for the other returned values.
    """
    terminator = block.terminator
    if not isinstance(terminator, Return) or terminator.metadata.keys() - {"dbg"}:
        return False
    params = [(param.name, param.flags) for param in block.params]
    return params == [(terminator.value, "") for _ in types] and not block.has_code()


def _split_exit_terminator(function: Function, block: Block) -> Block:
    """Split `block` after a constrained call. Return the block with the terminator."""
    constrained_calls = find_constrained_calls(block)
    if not constrained_calls:
        return block
    last_call = constrained_calls[-1]
    if last_call.constraint is PlacementConstraint.RETURN:
        raise build_constraint_error(
            function,
            block,
            last_call,
            "must directly precede its 'ret', so the returns cannot be unified",
        )
    if last_call.constraint is PlacementConstraint.SUSPENSION:
        return block
    _mark_chain_call(function, block)
    rest = split_block(function, block)
    function.blocks.append(rest)
    return rest
