"""Merge the deferred edge sets on the incoming edges of a join, at the end of a construct.

    edge 1: {a}      edge 2: {a if %c, b if not %c}   =>   {a if phi [true, %c], b if phi [...]}

The cost of a join is its incoming edge count times its argument count. Selector sets are merged
small-to-large.
"""

from __future__ import annotations

from typing import Final, final

from ..analysis.placement import PreorderIndex
from ..analysis.uniformity.coalescing import Slot
from ..ir import Param
from .config import FormFeatures, Ordering
from .context import BuilderContext, IncomingEdge
from .deferred_edges import DeferredEdge, DeferredEdgeSet, FlagEdgeSet, TargetTable
from .expressions import Expression, ExpressionBuilder, LazyExpression, Phi, is_same_expression
from .insertion_point import Cursor, SequenceNumber
from .phi_coalescing import IfChainPhis, JoinPhis, PhiCandidate

_MAX_FLAG_TARGETS: Final = 6
"""The maximum number of targets with separate conditions, including those that need no new phi."""


@final
class JoinBuilder:
    """A builder of joins.

    In each method, definitions up to the sequence number `start` dominate every incoming edge, and
    `context` is that of the code after the join.
    """

    def __init__(
        self,
        cursor: Cursor,
        expressions: ExpressionBuilder,
        targets: TargetTable,
        features: FormFeatures,
        ordering: Ordering,
    ) -> None:
        self._cursor = cursor
        self._expressions = expressions
        self._targets = targets
        self._features = features
        self._ordering = ordering
        self._if_chains = IfChainPhis(expressions, has_lane_masks=not features.has_else)

    def join_edges(
        self,
        incoming_edges: list[IncomingEdge],
        outputs: list[Param],
        start: SequenceNumber,
        context: BuilderContext,
    ) -> DeferredEdgeSet | None:
        """Return the merged deferred edges of `incoming_edges`, or None if that list is empty.

        Each phi of the join is appended to `outputs` when it is materialized.
        """
        if not incoming_edges:
            return None
        if len(incoming_edges) == 1 and not self._features.has_explicit_outputs:
            return incoming_edges[0].deferred
        phis = self._create_join_phis(incoming_edges, outputs, start)
        flag_sets = _get_flag_sets(incoming_edges)
        targets = _collect_flag_targets(flag_sets)
        if not self._should_use_flags(targets, len(targets), context):
            return self._join_selectors(incoming_edges, phis)
        edges = [
            DeferredEdge(
                target,
                self._merge_conditions(flag_sets, target, phis) if len(targets) > 1 else "true",
                [],
            )
            for target in targets
        ]
        return self._join_flags(flag_sets, edges, phis)

    def join_if_then(
        self,
        bypass: IncomingEdge,
        taken: IncomingEdge,
        predicate: Expression,
        outputs: list[Param],
        start: SequenceNumber,
        context: BuilderContext,
    ) -> DeferredEdgeSet:
        """Merge `taken`, the edge from an arm that is executed under `predicate`, with `bypass`.

        Knowing `predicate` avoids most flag phis: a target that only `bypass` has keeps its
        condition.
        """
        incoming_edges = [bypass, taken]
        phis = self._create_join_phis(incoming_edges, outputs, start)
        flag_sets = _get_flag_sets(incoming_edges)
        targets = _collect_flag_targets(flag_sets)
        if not targets or not self._should_use_flags(
            targets, flag_sets[1].count_targets(), context
        ):
            return self._join_selectors(incoming_edges, phis)
        edges = []
        for target in targets:
            bypass_edge, taken_edge = flag_sets[0].find_edge(target), flag_sets[1].find_edge(target)
            condition = (
                self._find_existing_condition(bypass_edge, taken_edge, predicate)
                if len(targets) > 1
                else "true"
            )
            edges.append(
                DeferredEdge(
                    target, condition or self._merge_conditions(flag_sets, target, phis), []
                )
            )
            if bypass_edge and taken_edge:
                self._if_chains.reuse_bypass_args(bypass_edge.args, target, taken_edge.args)
        joined = self._join_flags(flag_sets, edges, phis)
        if flag_sets[1].count_targets() == 1 < len(targets) and (
            edge := joined.find_edge(flag_sets[1].get_first_target())
        ):
            for arg in edge.args:
                if isinstance(arg, Phi) and phis.owns_phi(arg):
                    self._if_chains.add_phi(arg, edge.target, start)
        return joined

    def _should_use_flags(
        self, targets: list[PreorderIndex], new_flag_count: int, context: BuilderContext
    ) -> bool:
        """Return whether to encode `targets` with flags, of which `new_flag_count` need a phi.

        Flags are not used if the enclosing join would convert them to a selector anyway.
        """
        target_count, max_flags = len(targets), self._ordering.max_flags
        if target_count == 1:
            return True
        if target_count == 0 or new_flag_count > max_flags:
            return False
        is_two_way = self._ordering.loop_selector and target_count == new_flag_count == 2
        if is_two_way and any(map(self._targets.is_latch, targets)):
            return False
        exceeds_outer_join = (
            target_count > max_flags and targets[target_count - max_flags - 1] >= context.arm_end
        )
        return not exceeds_outer_join and targets[-2] < context.selector_start

    def _create_join_phis(
        self, incoming_edges: list[IncomingEdge], outputs: list[Param], start: SequenceNumber
    ) -> JoinPhis:
        is_explicit = self._features.has_explicit_outputs
        return JoinPhis(
            self._expressions, incoming_edges, outputs, start, self._cursor.advance(), is_explicit
        )

    def _merge_conditions(
        self, flag_sets: list[FlagEdgeSet], target: PreorderIndex, phis: JoinPhis
    ) -> Expression:
        inputs = tuple(_get_condition(flag_set.find_edge(target)) for flag_set in flag_sets)
        return phis.merge_values("i1", inputs, "flag")

    def _find_existing_condition(
        self, bypass: DeferredEdge | None, taken: DeferredEdge | None, predicate: Expression
    ) -> Expression:
        """Return an existing condition for a target after an if-then, or None if it needs a phi.

        `bypass` and `taken` are the deferred edges to that target on the two incoming edges.
        """
        if bypass is None and taken is not None and is_same_expression(taken.condition, "true"):
            return predicate
        if taken is None and bypass is not None:
            # The lanes that entered the arm had it as their destination, so their other flags are
            # false.
            if not is_same_expression(bypass.condition, "true"):
                return bypass.condition
            if self._features.has_else:
                return self._expressions.build_not(predicate)
        return None

    def _join_flags(
        self, flag_sets: list[FlagEdgeSet], edges: list[DeferredEdge], phis: JoinPhis
    ) -> FlagEdgeSet:
        """Merge the block arguments in `flag_sets` into `edges`, and return those as a set."""
        candidates: list[PhiCandidate] = []
        for edge in edges:
            block = self._targets.get_block(edge.target)
            if block.params:
                edges_to_target = [flag_set.find_edge(edge.target) for flag_set in flag_sets]
                for index, param in enumerate(block.params):
                    inputs = tuple(
                        incoming.args[index] if incoming else None for incoming in edges_to_target
                    )
                    candidates.append(PhiCandidate(edge, block, param, inputs))
        if candidates:
            phis.coalesce_candidates(candidates, self._targets.coalescing_classes)
            for candidate in candidates:
                candidate.edge.args.append(candidate.value)
        if len(edges) == 2:
            self._link_negation(edges[0].condition, edges[1].condition, phis)
            self._link_negation(edges[1].condition, edges[0].condition, phis)
        return FlagEdgeSet(edges)

    def _link_negation(self, condition: Expression, negation: Expression, phis: JoinPhis) -> None:
        """Link `condition` to `negation`, if `condition` is one of `phis`.

        The two need not be complementary before this join, so an older condition must not be
        linked.
        """
        if (
            isinstance(condition, Phi)
            and phis.owns_phi(condition)
            and isinstance(negation, LazyExpression)
        ):
            self._expressions.link_negation(condition, negation)

    def _join_selectors(
        self, incoming_edges: list[IncomingEdge], phis: JoinPhis
    ) -> DeferredEdgeSet:
        """Merge `incoming_edges` into a selector set, with phis for the selector and slots."""
        selector_sets = [
            incoming.deferred.encode_as_selector(self._expressions, self._targets)
            for incoming in incoming_edges
        ]
        selector = phis.merge_values(
            "i32", tuple(selector_set.selector for selector_set in selector_sets), "selector"
        )
        slots: dict[Slot, Expression] = {}
        largest = selector_sets[0]
        for selector_set in selector_sets:
            largest = (
                selector_set if selector_set.count_targets() > largest.count_targets() else largest
            )
            for slot in selector_set.slots:
                if slot not in slots:
                    inputs = tuple(other_set.slots.get(slot) for other_set in selector_sets)
                    slots[slot] = phis.merge_values(slot.type, inputs, "merged")
        for selector_set in selector_sets:
            if selector_set is not largest:
                for target in sorted(selector_set.target_indices):
                    largest.add_target(target)
        largest.selector, largest.slots = selector, slots
        return largest.simplify()


def _get_condition(edge: DeferredEdge | None) -> Expression:
    return edge.condition if edge else "false"


def _get_flag_sets(incoming_edges: list[IncomingEdge]) -> list[FlagEdgeSet]:
    """Return the set on each of `incoming_edges`, or an empty list if any uses a selector."""
    flag_sets = [
        flag_set.deferred
        for flag_set in incoming_edges
        if isinstance(flag_set.deferred, FlagEdgeSet)
    ]
    return flag_sets if len(flag_sets) == len(incoming_edges) else []


def _collect_flag_targets(flag_sets: list[FlagEdgeSet]) -> list[PreorderIndex]:
    """Return the sorted targets of `flag_sets`, or none if they exceed `_MAX_FLAG_TARGETS`."""
    targets = {edge.target for flag_set in flag_sets for edge in flag_set.edges}
    return sorted(targets) if len(targets) <= _MAX_FLAG_TARGETS else []
