r"""Merges an inner loop that has a divergent exit into its parent loop.

    outer:  a                         hub:  if (flag) a
            do b while (c)      =>          b
            d                               if (c) continue with flag = false
            back edge                       d
                                            continue with flag = true

In the nest, a wave waits for its slowest lane in every outer iteration. In the merged loop, a lane
that exits the inner loop starts its next outer iteration at once, but the wave issues `a` and `d`
in nearly every iteration. So it pays only if `b` is expensive beside them.

Each lane executes the same instructions in the same order as before. Lanes that execute one
together differ, so neither loop may have a convergent operation. LLVM's jump threading undoes the
transform. Each round merges disjoint pairs of loops, in time linear in the function and its new
phi arguments, and there are at most as many rounds as loops in one nest.
"""

from __future__ import annotations

from typing import Final, final

from ..analysis.cfg import ControlFlowGraph, VirtualEdge
from ..analysis.constraints import get_phi_rules
from ..analysis.def_use import UseIndex
from ..analysis.instruction_cost import estimate_block_cost, get_speculation_cost
from ..analysis.loops import LoopForest
from ..analysis.placement import PlacementTree, compute_children, compute_placement_parents
from ..analysis.rpo_index import NO_RPO_INDEX, RPOIndex
from ..analysis.side_effects import may_be_convergent
from ..analysis.uniformity import Uniformity
from ..analysis.uniformity.coalescing import CoalescingClasses, SlotAllocator
from ..ir import Block, Edge, Function, Jump, Module, Value
from ..ir.errors import UnsupportedError
from ..ir.module import Backup
from ..ir.operations import Operation
from .loop_hints import attach_hints, detach_hints
from .ssa import remove_trivial_synthetic_phis, repair_ssa
from .utils import (
    add_hub,
    clear_synthetic_marks,
    move_before_targets,
    remove_dead_blocks,
    require_movable_edges,
)

_HUB_COST: Final = 12
"""The instructions that a merged iteration spends on its flag and on two more ifs."""
_HUB_WEIGHTS: Final = ('!"branch_weights"', "i32 31", "i32 1")
"""Some lane starts an outer iteration nearly every time, so the back end need not test for none."""
_BRANCH_COST: Final = 3
_ASSUMED_TRIP_COUNT: Final = 8
"""The weight of a loop beside the block that contains it."""
_MAX_OVERHEAD: Final = 0.6
"""The highest ratio of the rest of a merged iteration to the inner loop's body. The slowest of 32
or 64 lanes typically takes 2 to 4 times the mean trip count, and merging removes half of that."""
_INDEX_INTRINSICS: Final = ("@llvm.amdgcn.workitem.id.", "@llvm.amdgcn.workgroup.id.")
_HANDLE_INTRINSIC: Final = "@llvm.spv.resource.handlefrom"


def merge_loops(function: Function, *, always: bool = False) -> bool:
    """Merge the inner loops of `function` that have a divergent exit into their parents.

    Unless `always`, only where the cost model expects a gain. A function with an irreducible cycle,
    or with a value that would need a forbidden phi, is left as it is.
    """
    is_changed = False
    while pairs := _select_pairs(function, always):
        function.is_unmodified &= not is_changed
        backup = Backup(function)
        try:
            _merge_pairs(function, pairs)
        except UnsupportedError:
            backup.restore()
            break
        backup.discard()
        is_changed = True
    return is_changed


def _select_pairs(function: Function, always: bool) -> dict[Block, Block]:
    """Map the header of each loop that should absorb a child loop to that child's header."""
    graph = ControlFlowGraph(function)
    loops = graph.loops
    if loops is None or all(loops.parent_loop[header] == NO_RPO_INDEX for header in loops.headers):
        return {}
    nest = _LoopNest(function, graph, loops)
    pairs: dict[Block, Block] = {}
    for outer in sorted(loops.headers, reverse=True):
        children = [
            child
            for child in nest.children[outer]
            if graph.blocks[child] not in pairs
            and nest.uniformity.has_divergent_exit(graph.blocks[child])
        ]
        if children:
            inner = max(children, key=nest.costs.__getitem__)
            if (always or nest.is_profitable(outer, inner)) and nest.can_merge(outer):
                pairs[graph.blocks[outer]] = graph.blocks[inner]
    return pairs


@final
class _LoopNest:
    """The loops of `function`, each identified by its header's RPO index."""

    def __init__(self, function: Function, graph: ControlFlowGraph, loops: LoopForest) -> None:
        self.function = function
        self.graph = graph
        self.uniformity = Uniformity(function, graph)
        self.children: dict[RPOIndex, list[RPOIndex]] = {header: [] for header in loops.headers}
        self.own_blocks: dict[RPOIndex, list[Block]] = {header: [] for header in loops.headers}
        """The blocks of each loop that are in none of its children."""
        self.costs = dict.fromkeys(loops.headers, 0)
        """The cost of one iteration of each loop."""
        self.convergent_loops: set[RPOIndex] = set()
        for block, index in reversed(graph.rpo_index.items()):
            loop = loops.get_innermost_loop(index)
            if loop == NO_RPO_INDEX:
                continue
            self.own_blocks[loop].append(block)
            self.costs[loop] += estimate_block_cost(block, function.module)
            self.costs[loop] += _BRANCH_COST * (len(set(block.successors)) - 1)
            if _depends_on_other_lanes(block, function.module):
                self.convergent_loops.add(loop)
            # A header precedes the rest of its loop, so the loop's summary is complete here.
            if loop == index and (parent := loops.parent_loop[loop]) != NO_RPO_INDEX:
                self.children[parent].append(loop)
                self.costs[parent] += _ASSUMED_TRIP_COUNT * self.costs[loop]
                if loop in self.convergent_loops:
                    self.convergent_loops.add(parent)

    def is_profitable(self, outer: RPOIndex, inner: RPOIndex) -> bool:
        rest_cost = self.costs[outer] - _ASSUMED_TRIP_COUNT * self.costs[inner]
        return rest_cost + _HUB_COST <= _MAX_OVERHEAD * self.costs[inner]

    def can_merge(self, outer: RPOIndex) -> bool:
        """Return whether no convergent operation is affected if the lanes in `outer` diverge."""
        if outer in self.convergent_loops:
            return False
        if self.uniformity.has_divergent_exit(self.graph.blocks[outer]):
            return True
        # The exit becomes divergent, and so does any uniform value that depends on it.
        blocks = self.list_blocks(outer)
        later_blocks = _list_reachable_blocks(blocks)
        module = self.function.module
        if not any(_depends_on_other_lanes(block, module) for block in later_blocks):
            return True
        members = set(blocks)
        exits = [e for b in blocks for e in b.terminator.edges if e.target not in members]
        if len(exits) != 1:
            return False
        uses = UseIndex(self.function)
        live_out: set[Value] = set(exits[0].args)
        for block in later_blocks:
            live_out.update(uses.get_references(block))
        names = [name for b in blocks for name in (*b.definitions, *(p.name for p in b.params))]
        return all(self.uniformity.is_divergent(name) for name in names if name in live_out)

    def list_blocks(self, loop: RPOIndex) -> list[Block]:
        """Return the blocks of `loop`, including those of the loops inside it."""
        descendants = [loop]
        for descendant in descendants:
            descendants += self.children[descendant]
        return [block for descendant in descendants for block in self.own_blocks[descendant]]


def _list_reachable_blocks(blocks: list[Block]) -> list[Block]:
    """Return the other blocks that are reachable from `blocks`."""
    worklist, visited = blocks[:], set(blocks)
    for block in worklist:
        for successor in block.successors:
            if successor not in visited:
                visited.add(successor)
                worklist.append(successor)
    return worklist[len(blocks) :]


def _depends_on_other_lanes(block: Block, module: Module) -> bool:
    """Return whether `block` may have a convergent call, or a descriptor index, which Vulkan
    requires to be uniform."""
    other_calls = Block(block.name)
    for call in block.find_calls():
        if call.callee.startswith(_HANDLE_INTRINSIC):
            if any(argument.value[0] == "%" for argument in call.arguments):
                return True
        elif call.is_debug or call.callee.startswith(_INDEX_INTRINSICS):
            continue
        elif get_speculation_cost(Operation(call, module)) is None:
            other_calls.append(call.text)
    return may_be_convergent(other_calls, module)


def _merge_pairs(function: Function, pairs: dict[Block, Block]) -> None:
    """Send the back edges of each outer and inner header in `pairs` through one hub."""
    require_movable_edges(function)
    graph = ControlFlowGraph(function)
    remove_dead_blocks(function, graph)
    clear_synthetic_marks(function)
    hints = detach_hints(graph)
    _add_live_in_phis(function, pairs)
    graph, incoming = ControlFlowGraph(function), function.incoming()
    slots = SlotAllocator(function, CoalescingClasses(function, graph))
    hubs = []
    for outer, inner in pairs.items():
        edges = {
            outer: [edge for _, edge in incoming[outer]],
            inner: [e for b, e in incoming[inner] if graph.rpo_index[b] >= graph.rpo_index[inner]],
        }
        hubs.append(add_hub(function, "merged.loop", edges, slots))
        hubs[-1].terminator.metadata["prof"] = function.module.metadata.node(*_HUB_WEIGHTS)
        hints.pop(outer, None)
        hints.pop(inner, None)
    move_before_targets(function, hubs)
    remove_trivial_synthetic_phis(function)
    attach_hints(ControlFlowGraph(function), hints)


def _add_live_in_phis(function: Function, pairs: dict[Block, Block]) -> None:
    """Repair SSA for an edge to each inner header in `pairs` from just before its outer header.

    A temporary header stands for the hub. A preheader takes any phi that the repair adds there.
    """
    graph, incoming = ControlFlowGraph(function), function.incoming()
    temporary_headers, preheaders = {}, []
    for outer in pairs:
        header = temporary_headers[outer] = _add_block_before(function, outer)
        preheaders.append(_add_block_before(function, header))
        for source, edge in incoming[outer]:
            edge.target = (
                header if graph.rpo_index[source] >= graph.rpo_index[outer] else preheaders[-1]
            )
    graph = ControlFlowGraph(function)
    loops = graph.loops
    assert loops
    virtual_edges = [VirtualEdge(temporary_headers[outer], inner) for outer, inner in pairs.items()]
    parents = compute_placement_parents(graph, loops, graph.compute_dominators(virtual_edges))
    placement = PlacementTree(graph, loops, compute_children(loops, parents))
    rules = get_phi_rules(function, logical_pointers=True)
    repair_ssa(function, placement, UseIndex(function), rules, all_values=True)
    incoming = function.incoming()
    for outer, header in temporary_headers.items():
        for _, edge in incoming[header]:
            edge.target = outer
    removed_blocks = set(temporary_headers.values())
    function.blocks = [block for block in function.blocks if block not in removed_blocks]
    move_before_targets(function, preheaders)


def _add_block_before(function: Function, target: Block) -> Block:
    """Append an empty block to `function` that passes its phis to `target`."""
    block = function.add_block("merged.entry", [param.type for param in target.params])
    block.terminator = Jump(Edge(target, [param.name for param in block.params]))
    return block
