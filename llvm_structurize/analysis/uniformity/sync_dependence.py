r"""Sync dependence: where the lanes that diverge at a branch reconverge.

`AcyclicGraph` models one iteration of every loop, so lanes that reconverge in it are in the same
iteration. An irreducible cycle first gets a header, as it would from `fix-irreducible`.

    h <--+              h
    | \  |             / \         A back edge leads to its loop's *virtual latch*. An edge out of a
    |  b-+     =>     |   b        loop leads to the loop's *exit*, as the latch does, and continues
    |  |              |  / \       from there. All returns lead to the *end*.
    x  y              | | latch
                       \|  /       Nodes are in topological order, and a loop is the range from
                       exit        its header to its latch. The size is linear.
                       /  \
                      x    y

`SyncDependence` finds the joins of each divergent branch in that graph.

       b          A *join* of b is a node that two disjoint paths from b reach: j and r.
      / \         Its *reconvergence point* is its immediate post-dominator: r. The nodes
     x   y        between are those that it *controls*: x, y and j.
     |  /|
     | / |        If a divergent branch controls its loop's latch, lanes exit that loop in
     j   |        different iterations. The loop has a *divergent exit*, which is then a
      \ /         divergent branch itself.
       r

Joins are found by label propagation, as in LLVM's uniformity analysis (Rosemann, Moll and Hack).
Each successor of the branch starts a label, labels propagate forward, and a node that two labels
reach is a join and starts a new one. A label moves from a node to its dominance frontier in one
step. This is near-linear on real programs. With hundreds of unstructured gotos the step budget is
exhausted, and then every block is treated as a join.

The order of reconvergence in an irreducible cycle is undefined. The whole cycle is divergent unless
each divergent branch in it is a structured if or switch, which dominates its reconvergence point.
"""

from __future__ import annotations

from collections import Counter
from heapq import heapify, heappop, heappush
from typing import NamedTuple

from ...ir import Block, Edge, Function, Jump, Terminator
from ..cfg import ControlFlowGraph
from ..cycles import find_irreducible_cycles
from ..placement import PlacementTree, compute_children, compute_placement_parents


class AcyclicGraph:
    """The acyclic model of `function`. A loop is identified by its header's node.

    A loop's exit is the node after its virtual latch.
    """

    def __init__(self, function: Function, graph: ControlFlowGraph) -> None:
        originals: dict[Block, Block] = {}
        hubs: list[Block] = []
        if graph.loops is None:
            graph, originals, hubs = _create_reducible_copy(function)
        loops = graph.loops
        assert loops
        parents = compute_placement_parents(graph, loops, graph.dominator)
        self.blocks: list[Block | None] = []
        """The block of each node. A latch, an exit and the end have none."""
        self.latch: dict[int, int] = {}
        self.innermost: list[int] = []
        """The innermost loop that contains each node, or -1. An exit is outside its loop."""
        self.parent_loop: dict[int, int] = {}
        """The parent loop of each loop, or -1."""
        self._number_nodes(PlacementTree(graph, loops, compute_children(loops, parents)), graph)
        self.end = len(self.blocks) - 1
        self.node = {block: node for node, block in enumerate(self.blocks) if block}
        self.successors: list[list[int]] = [[] for _ in self.blocks]
        """An exit lists a successor once for each edge that leaves the loop for it."""
        self._add_edges(graph)
        if hubs:
            self.blocks = [block and originals.get(block, block) for block in self.blocks]
            self.node = {block: node for node, block in enumerate(self.blocks) if block}
        self.hubs = set(hubs)
        """The new headers of the irreducible cycles."""
        self.cycle: dict[Block, Block] = {}
        """For a block in an irreducible cycle, the new header of the outermost one."""
        for header in sorted([self.node[hub] for hub in hubs]):
            if (hub := self.blocks[header]) and hub not in self.cycle:
                members = self.blocks[header : self.latch[header]]
                self.cycle.update({member: hub for member in members if member})

    def _number_nodes(self, placement: PlacementTree, graph: ControlFlowGraph) -> None:
        headers = {graph.blocks[header] for header in graph.headers}
        loop = -1
        for block in placement.blocks:
            if block is None:
                self.latch[loop] = len(self.blocks)
                self.blocks.append(None)
                self.innermost.append(loop)
                loop = self.parent_loop[loop]
            elif block in headers:
                self.parent_loop[len(self.blocks)], loop = loop, len(self.blocks)
            self.blocks.append(block)
            self.innermost.append(loop)
        self.blocks.append(None)
        self.innermost.append(-1)

    def _add_edges(self, graph: ControlFlowGraph) -> None:
        loops, successors, latch = graph.loops, self.successors, self.latch
        assert loops
        nodes = [self.node[block] for block in graph.blocks]
        # For each loop, the outermost loop that one of its edges exits.
        outermost = {loop: loop for loop in latch}
        for predecessor, node in zip(graph.rpo_indices, nodes, strict=True):
            for target in graph.successors[predecessor]:
                successor = nodes[target] if target > predecessor else latch[nodes[target]]
                if (exited_loop := loops.find_outermost_exited_loop(predecessor, target)) >= 0:
                    successors[latch[nodes[exited_loop]] + 1].append(successor)
                    inner = self.innermost[node]
                    outermost[inner] = min(outermost[inner], nodes[exited_loop])
                    successor = latch[inner] + 1
                successors[node].append(successor)
        for loop, latch_node in latch.items():  # Inner loops come first.
            successors[latch_node].append(latch_node + 1)
            if outermost[loop] < loop:
                outer = self.parent_loop[loop]
                outermost[outer] = min(outermost[outer], outermost[loop])
                successors[latch_node + 1].append(latch[outer] + 1)
        for node in range(self.end):
            successors[node] = successors[node] or [self.end]

    def skip_edge_block(self, node: int) -> int:
        """Return the successor of `node` if it only splits an edge to a hub, and else `node`."""
        block = self.blocks[node]
        is_on_edge = block is not None and not block.name and block not in self.hubs
        return self.successors[node][0] if is_on_edge else node

    def find_exited_loops(self, predecessor: Block, target: Block) -> list[int]:
        """Return the loops that contain `predecessor` but not `target`."""
        exited_loops = []
        if predecessor in self.node and target in self.node:
            loop, node = self.innermost[self.node[predecessor]], self.node[target]
            while loop >= 0 and not loop <= node <= self.latch[loop]:
                exited_loops.append(loop)
                loop = self.parent_loop[loop]
        return exited_loops


def _create_reducible_copy(
    function: Function,
) -> tuple[ControlFlowGraph, dict[Block, Block], list[Block]]:
    """Return a CFG of `function` with a hub for each irreducible cycle.

    Also return the original of each copied block, and the hubs.
    """
    clone = function.copy()
    graph, hubs = ControlFlowGraph(clone), []
    incoming = clone.incoming()
    for cycle in find_irreducible_cycles(graph):
        hub = Block("")
        hub.terminator = Terminator(None, [Edge(graph.blocks[m]) for m in cycle if cycle[m]])
        hubs.append(hub)
        for member, starts in cycle.items():
            predecessors = {graph.blocks[start] for start in starts}
            for predecessor, edge in incoming[graph.blocks[member]]:
                if predecessor in predecessors:
                    # Splitting each edge keeps a branch's two edges into the cycle distinct.
                    edge.target = Block("")
                    edge.target.terminator = Jump(Edge(hub))
    return ControlFlowGraph(clone), dict(zip(clone.blocks, function.blocks, strict=True)), hubs


_BASE_STEPS = 100_000
_STEPS_PER_NODE = 30


class DivergenceEffects(NamedTuple):
    """What a divergent branch makes divergent. The effects of earlier branches may be omitted."""

    joins: list[Block]
    loops: list[int]
    """The loops that now have a divergent exit."""
    cycles: list[Block]
    """The irreducible cycles, by their hub in `AcyclicGraph.cycle`."""


class SyncDependence:
    """The control dependences of the branches that are passed to `add_divergent_branch`."""

    def __init__(self, graph: AcyclicGraph) -> None:
        self.graph = graph
        self.reconvergence_point: dict[int, int] = {}
        """The reconvergence point of each divergent branch and each divergent exit."""
        self.dominator = [-1] * len(graph.blocks)
        self.is_over_budget = False
        self._remaining_steps = _BASE_STEPS + _STEPS_PER_NODE * len(graph.blocks)
        self._header = {latch: header for header, latch in graph.latch.items()}
        self._frontier: list[list[int]] = [[] for _ in graph.blocks]
        self._point_of_pair: dict[tuple[int, int], int] = {}
        self._compute_frontiers()

    def _compute_frontiers(self) -> None:
        """Compute dominance frontiers, by walking from each node's predecessors to its
        dominator."""
        predecessors: list[list[int]] = [[] for _ in self.dominator]
        for predecessor, targets in enumerate(self.graph.successors):
            for target in targets:
                predecessors[target].append(-predecessor)  # Negated, to make a max-heap.
        for node, heap in enumerate(predecessors[1:], 1):
            heapify(heap)
            latest = heappop(heap)
            while heap and self._remaining_steps > 0:
                if heap[0] != latest:
                    self._frontier[-latest].append(node)
                    heappush(heap, -self.dominator[-latest])
                    self._remaining_steps -= 1
                latest = heappop(heap)
            self.dominator[node] = -latest

    def add_divergent_branch(self, block: Block) -> DivergenceEffects:
        """Record that the branch of `block` is divergent, and return the effects."""
        graph, effects = self.graph, DivergenceEffects([], [], [])
        if block not in graph.node or self.is_over_budget:
            return effects
        node = branch = graph.node[block]
        joins = self._propagate_labels(node)
        while (loop := graph.innermost[node]) >= 0 and self.reconvergence_point[node] > graph.latch[
            loop
        ]:
            node = graph.latch[loop] + 1
            if node in self.reconvergence_point:
                break
            effects.loops.append(loop)
            # With an irreducible cycle, LLVM may treat any exit as a join.
            edge_counts = Counter(graph.successors[node])
            joins += [target for target in edge_counts if edge_counts[target] > 1]
            joins += [graph.skip_edge_block(target) for target in edge_counts if graph.hubs]
            joins += self._propagate_labels(node)
        if self._remaining_steps <= 0:
            self.is_over_budget = True
            return DivergenceEffects(
                list(graph.node), list(graph.latch), list(graph.cycle.values())
            )
        for join in joins:
            if join_block := graph.blocks[self._header.get(join, join)]:
                effects.joins.append(join_block)
                if join_block in graph.hubs:
                    effects.cycles.append(graph.cycle[join_block])
        if block in graph.cycle:
            point = self.reconvergence_point[branch]
            if node != branch or not graph.blocks[point] or self.dominator[point] != branch:
                effects.cycles.append(graph.cycle[block])
        return effects

    def _propagate_labels(self, branch: int) -> list[int]:
        """Record the reconvergence point of `branch`, and return its joins."""
        label = {successor: successor for successor in self.graph.successors[branch]}
        queue = sorted(label)
        joins, pairs = [], []
        while len(queue) > 1 and self._remaining_steps > 0:
            if len(queue) == 2:
                # Two labels propagate from here as they did for any earlier branch.
                pairs.append((queue[0], queue[1]))
                if pairs[-1] in self._point_of_pair:
                    queue = [self._point_of_pair[pairs[-1]]]
                    break
            node = heappop(queue)
            self._remaining_steps -= len(self._frontier[node])
            for target in self._frontier[node]:
                if target not in label:
                    label[target] = label[node]
                    heappush(queue, target)
                elif label[target] != label[node]:
                    label[target] = target
                    joins.append(target)
        self._point_of_pair.update(dict.fromkeys(pairs, queue[0]))
        self.reconvergence_point[branch] = queue[0]
        return joins

    def get_reconvergence_point(self, node: int) -> int:
        """Return where lanes reconverge that diverge at `node` or in the loop that it heads, or
        0."""
        if self.is_over_budget:
            return self.graph.end
        if (
            node in self.graph.latch
            and (loop_exit := self.graph.latch[node] + 1) in self.reconvergence_point
        ):
            return self.reconvergence_point[loop_exit]
        return self.reconvergence_point.get(node, 0)

    def compute_divergent_extents(self) -> list[int]:
        """Return for each node the last reconvergence point of lanes that diverged before it."""
        extents = [0] * len(self.graph.blocks)
        for node, successors in enumerate(self.graph.successors):
            extent = max(extents[node], self.get_reconvergence_point(node))
            if extent > node:
                for successor in successors:
                    extents[successor] = max(extents[successor], extent)
        return extents
