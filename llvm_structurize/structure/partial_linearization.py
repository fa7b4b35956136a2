r"""Build a region tree that preserves uniform branches, whose edges become gotos.

An edge is normally deferred because other lanes may have an earlier destination. At a uniform
branch all active lanes take the same edge, so they can branch directly, within the innermost
divergent construct. This is partial control-flow linearization (Moll and Hack, PLDI 2018).

      a (uniform)           a; if (u) goto d; else goto b
     / \                    b: if (x) { c }                    x is divergent, so the edge
    b   |                   d: ...                             from b to d is deferred
    |\  |         =>
    c-->d

A goto is queued at the earliest destination of its lanes. When the traversal reaches that index, a
`Label` joins the gotos there. At the end of a divergent arm or loop, one label joins all queued
gotos.
"""

from __future__ import annotations

from heapq import heappop, heappush
from typing import NamedTuple, final

from ..analysis.placement import PreorderIndex
from ..analysis.uniformity import Uniformity
from .builder import BuildTask, RegionTreeBuilder
from .context import BuilderContext, IncomingEdge, OpenLoop
from .deferred_edges import DeferredEdgeSet, SelectorEdgeSet, get_only_edge
from .expressions import Expression
from .insertion_point import InsertionPoint, OpenRegion, SequenceNumber
from .state import StructurizerState
from .tree import NEVER, Goto, Label


class _UnresolvedGoto(NamedTuple):
    """A goto whose label does not exist yet, and its edge into that label's join."""

    goto: Goto
    incoming: IncomingEdge


@final
class _GotoQueue:
    """A priority queue of unresolved gotos, keyed by the preorder index of their first target."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        """The end of the innermost divergent construct, which no goto may cross."""
        self._gotos_by_index: dict[PreorderIndex, list[_UnresolvedGoto]] = {}
        self._index_heap: list[PreorderIndex] = []

    def get_first_index(self) -> int:
        """Return the lowest index of a queued goto, or `limit` if that is lower."""
        return min(self._index_heap[0], self.limit) if self._index_heap else self.limit

    def push(self, unresolved: _UnresolvedGoto) -> None:
        preorder_index = unresolved.incoming.deferred.get_first_target()
        if preorder_index not in self._gotos_by_index:
            heappush(self._index_heap, preorder_index)
        self._gotos_by_index.setdefault(preorder_index, []).append(unresolved)

    def pop_through(self, max_index: int) -> list[_UnresolvedGoto]:
        """Remove and return the gotos whose index is at most `max_index`."""
        gotos = []
        while self._index_heap and self._index_heap[0] <= max_index:
            gotos += self._gotos_by_index.pop(heappop(self._index_heap))
        return gotos


@final
class PartialLinearizationBuilder(RegionTreeBuilder):
    """A builder for forms without else arms and structured exits, such as Flow form."""

    def __init__(self, state: StructurizerState) -> None:
        super().__init__(state)
        self._uniformity = Uniformity(state.function, state.graph)
        self._placed_at: dict[PreorderIndex, SequenceNumber] = {}

    def place_targets(
        self,
        region: OpenRegion,
        deferred: DeferredEdgeSet | None,
        end: int,
        context: BuilderContext,
    ) -> BuildTask:
        """Fill `region`, which is the function's body or the arm of a divergent if, up to `end`."""
        start, queue = self.cursor.sequence_number, _GotoQueue(end)
        deferred = yield self._place_until(region, deferred, end, context, queue)
        return self._join_gotos(
            region, deferred, queue.pop_through(self.block_order.subtree_end[0]), start, context
        )

    def _place_until(
        self,
        region: OpenRegion,
        deferred: DeferredEdgeSet | None,
        end: int,
        context: BuilderContext,
        queue: _GotoQueue,
    ) -> BuildTask:
        """Place every target of `deferred` and `queue` that precedes `end`."""
        while True:
            label_index = min(queue.get_first_index(), end)
            if deferred is None or deferred.get_first_target() >= label_index:
                if label_index == end:
                    return deferred
                deferred = self._resolve_gotos_at(
                    region, deferred, PreorderIndex(label_index), context, queue
                )
            assert deferred is not None
            preorder_index = deferred.get_first_target()
            if deferred.count_targets() > 1:
                deferred = yield self.place_predicated(
                    region, deferred, min(queue.get_first_index(), end), context
                )
                continue
            args = get_only_edge(deferred).args
            if preorder_index in self.block_order.latch:
                deferred = yield self._build_loop_with_gotos(
                    region, preorder_index, args, context, queue
                )
            else:
                deferred = self._visit_block(region, preorder_index, args, context, queue)

    def _visit_block(
        self,
        region: OpenRegion,
        preorder_index: PreorderIndex,
        args: list[Expression],
        context: BuilderContext,
        queue: _GotoQueue,
    ) -> DeferredEdgeSet | None:
        """Place the block at `preorder_index`, and return those edges that are not gotos."""
        self.place_block(region, preorder_index, args)
        self._placed_at[preorder_index] = self.cursor.sequence_number
        deferred = self.translate_terminator(region, preorder_index, context)
        if (
            deferred is None
            or deferred.count_targets() == 1
            or deferred.get_first_target() >= queue.limit
        ):
            return deferred
        if self._uniformity.is_divergent_branch(self.block_order.get_block(preorder_index)):
            return deferred
        self._build_uniform_branches(region, deferred, queue)
        return None

    def _build_uniform_branches(
        self, region: OpenRegion, deferred: DeferredEdgeSet, queue: _GotoQueue
    ) -> None:
        """Build uniform branches to the targets of `deferred`: a binary search on a selector, or a
        linear search on flags."""
        bound = deferred.get_first_target() + 1
        if isinstance(deferred, SelectorEdgeSet):
            bound = min(sorted(deferred.target_indices)[deferred.count_targets() // 2], queue.limit)
        split = deferred.split_at(bound, self.expressions)
        open_if = self.exits.begin_if(region, split.predicate, is_uniform=True)
        for arm, subset in ((open_if.predicated_arm, split.low), (open_if.other_arm, split.high)):
            assert subset is not None
            if subset.count_targets() > 1 and subset.get_first_target() < queue.limit:
                self._build_uniform_branches(arm, subset, queue)
            else:
                queue.push(self._create_goto(arm, subset, open_if.before_construct))
            self.cursor.close_region(arm, arm.region.end)

    def _create_goto(
        self,
        region: OpenRegion,
        deferred: DeferredEdgeSet,
        insertion_point: InsertionPoint | None = None,
    ) -> _UnresolvedGoto:
        """Terminate the code in `region` with a goto for the lanes of `deferred`, and return it."""
        goto = region.region.end = Goto()
        return _UnresolvedGoto(
            goto,
            IncomingEdge(
                deferred, insertion_point or self.cursor.create_insertion_point(region), goto.values
            ),
        )

    def _resolve_gotos_at(
        self,
        region: OpenRegion,
        deferred: DeferredEdgeSet | None,
        preorder_index: PreorderIndex,
        context: BuilderContext,
        queue: _GotoQueue,
    ) -> DeferredEdgeSet | None:
        """Create the label for the gotos queued at `preorder_index`, and return their edges.

        The active lanes, those of `deferred`, are queued first, and may resume at a later label.
        """
        if deferred is not None:
            queue.push(self._create_goto(region, deferred))
        start = self._placed_at[self.block_order.parent[preorder_index]]
        return self._create_label(region, queue.pop_through(preorder_index), start, context)

    def _join_gotos(
        self,
        region: OpenRegion,
        deferred: DeferredEdgeSet | None,
        gotos: list[_UnresolvedGoto],
        start: SequenceNumber,
        context: BuilderContext,
    ) -> DeferredEdgeSet | None:
        """Join `gotos` with the active lanes of `deferred`, regardless of their destinations."""
        if not gotos:
            return deferred
        if deferred is not None:
            gotos.append(self._create_goto(region, deferred))
        return self._create_label(region, gotos, start, context)

    def _create_label(
        self,
        region: OpenRegion,
        gotos: list[_UnresolvedGoto],
        start: SequenceNumber,
        context: BuilderContext,
    ) -> DeferredEdgeSet | None:
        label = Label(region.region.end)
        region.region.end = NEVER
        self.cursor.append_label(region, label)
        for goto, _ in gotos:
            goto.target = label
        return self.joins.join_edges(
            [incoming for _, incoming in gotos], label.outputs, start, context
        )

    def _build_loop_with_gotos(
        self,
        region: OpenRegion,
        preorder_index: PreorderIndex,
        args: list[Expression],
        context: BuilderContext,
        outer_queue: _GotoQueue,
    ) -> BuildTask:
        """Build the loop at `preorder_index`, as a divergent construct only if an exit diverges."""
        _, loop = self.begin_loop(region, preorder_index, args)
        body, inner_context = loop.body, context.enter_loop(loop)
        is_divergent = self._uniformity.has_divergent_exit(
            self.block_order.get_block(preorder_index)
        )
        queue = _GotoQueue(loop.latch if is_divergent else outer_queue.limit)
        deferred = self._visit_block(body, preorder_index, [], inner_context, queue)
        deferred = yield self._place_until(body, deferred, loop.latch, inner_context, queue)
        gotos = queue.pop_through(self.block_order.subtree_end[0])
        edge_sets = [incoming.deferred for _, incoming in gotos] + (
            [] if deferred is None else [deferred]
        )
        if is_divergent or any(
            edge_set.get_first_target() == loop.latch and edge_set.count_targets() > 1
            for edge_set in edge_sets
        ):
            deferred = self._join_gotos(
                body, deferred, gotos, self._placed_at[preorder_index], inner_context
            )
            assert deferred is not None
            self.build_latch_test(body, deferred, loop)
            return self.join_exit_edges(region, loop, context)
        if deferred is not None:
            gotos.append(self._create_goto(body, deferred))
        self._end_uniform_loop(loop, gotos, outer_queue)
        return None

    def _end_uniform_loop(
        self, loop: OpenLoop, gotos: list[_UnresolvedGoto], outer_queue: _GotoQueue
    ) -> None:
        """Resolve the back edges in `gotos` to `loop`, and move the exit edges to `outer_queue`."""
        for unresolved in gotos:
            if unresolved.incoming.deferred.get_first_target() == loop.latch:
                unresolved.goto.target = loop.node
                unresolved.goto.values += self.exits.materialize_next_state(
                    unresolved.incoming.deferred, loop, unresolved.incoming.insertion_point
                )
            else:
                outer_queue.push(unresolved)
        self.cursor.close_region(loop.body, loop.body.region.end)
