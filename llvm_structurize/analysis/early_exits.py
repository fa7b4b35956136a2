"""Early exits: subgraphs that, once entered, can only return or reach `unreachable`."""

from __future__ import annotations

from .cfg import ControlFlowGraph
from .loops import LoopForest
from .rpo_index import RPOIndex
from .side_effects import is_lane_local


def extend_loops_over_early_exits(graph: ControlFlowGraph, loops: LoopForest) -> LoopForest:
    """Return `loops`, each extended over its early exits, so that they need no selector.

    An early exit moves into its loop only if it is lane-local. The loop's main exit, which is the
    one that dominates the most blocks, always stays outside.
    """
    if not loops.headers:
        return loops
    dominator, parent_loop = graph.dominator, loops.parent_loop[:]
    block_count = len(dominator)
    subtree_size = [1] * block_count
    # The minimum immediate dominator of the blocks that each block reaches. An early exit reaches
    # only blocks that it dominates.
    min_dominator = [block_count] * block_count
    exits: dict[RPOIndex, list[RPOIndex]] = {}
    for index in reversed(graph.rpo_indices[1:]):
        for target in graph.successors[index]:
            target_dominator = min(
                dominator[target], min_dominator[target] if target > index else -1
            )
            min_dominator[index] = min(min_dominator[index], target_dominator)
        subtree_size[dominator[index]] += subtree_size[index]
        if (loop := loops.get_innermost_loop(dominator[index])) > parent_loop[index]:
            exits.setdefault(loop, []).append(index)

    def get_exit_priority(index: RPOIndex) -> tuple[int, bool]:
        predecessor = dominator[index]
        is_loop_test = (
            predecessor in loops.headers or min(graph.successors[predecessor]) <= predecessor
        )
        return subtree_size[index] if min_dominator[index] >= index else block_count, is_loop_test

    for loop, loop_exits in exits.items():
        main_exit = max(loop_exits, key=get_exit_priority)
        for index in loop_exits:
            if (
                index != main_exit
                and min_dominator[index] >= index
                and graph.has_unique_forward_predecessor(index)
            ):
                arm = _find_reachable(graph, index)
                if all(is_lane_local(graph.blocks[member]) for member in arm):
                    for member in arm:
                        parent_loop[member] = loop
    return LoopForest(loops.headers, parent_loop)


def _find_reachable(graph: ControlFlowGraph, start: RPOIndex) -> set[RPOIndex]:
    reachable, worklist = {start}, [start]
    while worklist:
        for target in graph.successors[worklist.pop()]:
            if target not in reachable:
                reachable.add(target)
                worklist.append(target)
    return reachable
