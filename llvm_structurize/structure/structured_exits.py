"""Terminate regions with a yield, a `break` or a `continue`.

In a form with structured exits, a deferred edge that can be expressed as one is emitted
immediately, in its own `if`:

    deferred {next if %c, loop exit if not %c}    =>    if (!%c) break;    deferred {next}
"""

from __future__ import annotations

from typing import final

from ..ir import Value
from .config import FormFeatures
from .context import BreakTarget, BuilderContext, IncomingEdge, OpenLoop
from .deferred_edges import DeferredEdgeSet, get_only_edge
from .expressions import Expression, ExpressionBuilder
from .insertion_point import Cursor, InsertionPoint, OpenRegion, SequenceNumber
from .joins import JoinBuilder
from .materialize import Materializer
from .tree import Break, Continue, End, If, Yield


@final
class OpenIf:
    """An `if` under construction. Either of its arms may be the `then` region of `node`."""

    __slots__ = ("before_construct", "node", "other_arm", "predicated_arm", "start")

    def __init__(
        self,
        node: If,
        predicated_arm: OpenRegion,
        other_arm: OpenRegion,
        before_construct: InsertionPoint,
        start: SequenceNumber,
    ) -> None:
        self.node = node
        self.predicated_arm = predicated_arm
        """The arm that is executed if the predicate is true."""
        self.other_arm = other_arm
        self.before_construct = before_construct
        """The insertion point before the `if`, for code that would make `other_arm` nonempty."""
        self.start = start


@final
class ExitBuilder:
    """A builder of ifs, and of the edges that exit regions."""

    def __init__(
        self,
        cursor: Cursor,
        expressions: ExpressionBuilder,
        materializer: Materializer,
        joins: JoinBuilder,
        features: FormFeatures,
    ) -> None:
        self._cursor = cursor
        self._expressions = expressions
        self._materializer = materializer
        self._joins = joins
        self._features = features

    def begin_if(
        self, region: OpenRegion, predicate: Expression, *, is_uniform: bool = False
    ) -> OpenIf:
        """Append an `if` on `predicate` to `region`, swapping its arms to avoid a negation."""
        before_construct = self._cursor.create_insertion_point(region)
        may_negate = self._features.has_else or is_uniform
        condition = self._materializer.materialize_condition(
            predicate, before_construct, may_negate=may_negate
        )
        predicated_arm, other_arm = OpenRegion(), OpenRegion()
        then, otherwise = (
            (other_arm, predicated_arm) if condition.is_negated else (predicated_arm, other_arm)
        )
        node = If(condition.name, then.region, otherwise.region, condition.origin)
        node.is_uniform = is_uniform
        return OpenIf(
            node,
            predicated_arm,
            other_arm,
            before_construct,
            self._cursor.begin_construct(region, node),
        )

    def create_exit_edge(
        self,
        region: OpenRegion,
        end: End,
        deferred: DeferredEdgeSet,
        insertion_point: InsertionPoint | None = None,
    ) -> IncomingEdge:
        """Terminate `region` with `end`, and return its exit edge, which has the set `deferred`.

        The edge's values are computed at the end of `region`, or at `insertion_point` to keep
        `region` empty.
        """
        incoming = IncomingEdge(
            deferred, insertion_point or self._cursor.create_insertion_point(region), end.values
        )
        self._cursor.close_region(region, end)
        return incoming

    def materialize_next_state(
        self, deferred: DeferredEdgeSet | None, loop: OpenLoop, insertion_point: InsertionPoint
    ) -> list[Value]:
        """Return the loop-carried values of `deferred`, which is only the back edge of `loop`."""
        assert deferred and deferred.get_first_target() == loop.latch
        args = get_only_edge(deferred).args
        return [
            self._materializer.materialize(args[index], insertion_point)
            for index in loop.carried_indices
        ]

    def emit_structured_exits(
        self, region: OpenRegion, deferred: DeferredEdgeSet, context: BuilderContext
    ) -> DeferredEdgeSet | None:
        """Emit the structured exits in `deferred` for `context`, and return the other edges."""
        if not self._features.has_structured_exits:
            return deferred
        loop, switch = context.loop, context.switch
        remaining: DeferredEdgeSet | None = deferred
        if loop and not loop.has_single_break:
            target = loop.continue_target
            if not switch or self._features.breaks_through_switch:
                remaining = self._emit_exits_from(target + 1, loop, region, remaining, context)
            elif loop.has_continue:
                remaining = self._emit_exits_from(target + 1, switch, region, remaining, context)
            if loop.has_continue:
                remaining = self._emit_exits_from(target, None, region, remaining, context)
        if switch:
            remaining = self._emit_exits_from(context.case_end, switch, region, remaining, context)
        return remaining

    def emit_single_break(
        self, deferred: DeferredEdgeSet, loop: OpenLoop, context: BuilderContext
    ) -> DeferredEdgeSet | None:
        """Emit one `break` from `loop` for the exit edges in `deferred`, and return the others."""
        return self._emit_exits_from(loop.continue_target + 1, loop, loop.body, deferred, context)

    def emit_final_continue(self, deferred: DeferredEdgeSet, loop: OpenLoop) -> None:
        """Terminate the body of `loop` with its only `continue`."""
        self._emit_exit(loop.body, deferred, None, loop)

    def _emit_exits_from(
        self,
        bound: int,
        break_target: BreakTarget | None,
        region: OpenRegion,
        deferred: DeferredEdgeSet | None,
        context: BuilderContext,
    ) -> DeferredEdgeSet | None:
        """Emit an exit for the targets of `deferred` from `bound` up, and return the others.

        The exit is a `break` from `break_target`, or a `continue` if that is None.
        """
        if deferred is None or deferred.get_last_target() < bound:
            return deferred
        split = deferred.split_at(bound, self._expressions, test_high=True)
        remaining, exiting = split.low, split.high
        assert exiting
        if remaining is None:
            self._emit_exit(region, exiting, break_target, context.loop)
            return None
        open_if = self.begin_if(region, split.predicate)
        self._emit_exit(open_if.predicated_arm, exiting, break_target, context.loop)
        incoming = self.create_exit_edge(
            open_if.other_arm, Yield(), remaining, open_if.before_construct
        )
        return self._joins.join_edges([incoming], open_if.node.outputs, open_if.start, context)

    def _emit_exit(
        self,
        region: OpenRegion,
        deferred: DeferredEdgeSet,
        break_target: BreakTarget | None,
        loop: OpenLoop | None,
    ) -> None:
        if loop and (break_target is None or break_target is loop):
            self._record_first_exit(region, loop)
        if break_target:
            break_target.exit_edges.append(
                self.create_exit_edge(region, Break(break_target.node), deferred)
            )
            return
        assert loop
        if loop.continue_target != loop.latch:
            loop.continue_edges.append(self.create_exit_edge(region, Continue(), deferred))
        else:
            next_state = self.materialize_next_state(
                deferred, loop, self._cursor.create_insertion_point(region)
            )
            self._cursor.close_region(region, Continue(next_state))

    def _record_first_exit(self, region: OpenRegion, loop: OpenLoop) -> None:
        """Advance `loop.start` at the first structured exit of `loop`, since earlier definitions in
        its body dominate all its exits."""
        if not (loop.exit_edges or loop.continue_edges or self._features.has_explicit_outputs):
            loop.start = (
                self._cursor.sequence_number if region is loop.body else loop.body.last_construct_at
            )
