"""Translate terminators to deferred edge sets, and bind block parameters to their arguments."""

from __future__ import annotations

from typing import final

from ..analysis.placement import PreorderIndex
from ..analysis.uniformity.coalescing import Slot
from ..ir import Block, Branch, Edge, Function, Param, Switch, Value
from ..transforms.switches import compute_case_ranges
from .block_order import BlockOrder
from .deferred_edges import (
    DeferredEdge,
    DeferredEdgeSet,
    FlagEdgeSet,
    SelectorEdgeSet,
    TargetTable,
    create_single_edge_set,
)
from .expressions import Expression, ExpressionBuilder, LazyExpression, Operation
from .insertion_point import Cursor, InsertionPoint
from .materialize import Materializer
from .tree import Origin


@final
class TerminatorTranslator:
    """A translator of terminators, with the expression that each block parameter is bound to."""

    def __init__(
        self,
        function: Function,
        block_order: BlockOrder,
        cursor: Cursor,
        expressions: ExpressionBuilder,
        materializer: Materializer,
        targets: TargetTable,
    ) -> None:
        self.aliases: dict[str, str] = {}
        """The replacement value of each synthetic phi that was eliminated."""
        self._function = function
        self._block_order = block_order
        self._cursor = cursor
        self._expressions = expressions
        self._materializer = materializer
        self._targets = targets
        self._bindings: dict[Value, Expression] = {}
        """The expression that each parameter is bound to."""

    def bind_params(
        self, params: list[Param], args: list[Expression], insertion_point: InsertionPoint
    ) -> list[tuple[Param, Value]]:
        """Bind `params` to `args`, which are materialized at `insertion_point`.

        Return a copy for each phi of the input whose name the materialized value could not reuse.
        """
        copies = []
        for param, arg in zip(params, args):
            name = self._materializer.materialize(arg, insertion_point, param)
            if name and isinstance(arg, Operation):
                self._cursor.define_value_if_new(name)
                self._bindings[param.name] = name
            else:
                self._bindings[param.name] = arg
            if name != param.name and param.is_synthetic:
                self.aliases[param.name] = name or self._function.module.undef_value
            elif name != param.name:
                copies.append((param, name))
        return copies

    def materialize_operand(self, value: Value, insertion_point: InsertionPoint) -> str:
        """Materialize `value`, a terminator's operand, and return its name or an undef value."""
        name = self._materializer.materialize(self._bindings.get(value, value), insertion_point)
        return name or self._function.module.undef_value

    def materialize_return_value(self, value: Value, insertion_point: InsertionPoint) -> Value:
        """Materialize `value`, the operand of a `ret`. Return None if it is undefined."""
        return self._materializer.materialize(self._bindings.get(value, value), insertion_point)

    def defer_unconditionally(self, preorder_index: PreorderIndex, edge: Edge) -> FlagEdgeSet:
        """Return the set in which every lane takes `edge` from the block at `preorder_index`."""
        return create_single_edge_set(
            self._block_order.get_destination(preorder_index, edge.target),
            self._translate_args(edge),
        )

    def translate_terminator(
        self, preorder_index: PreorderIndex, block: Block, insertion_point: InsertionPoint
    ) -> DeferredEdgeSet:
        """Return the deferred edges for the terminator of `block`, which must have successors."""
        terminator = block.terminator
        edges = terminator.edges
        if len(edges) == 1 or all(edge.is_equivalent(edges[0]) for edge in reversed(edges)):
            return self.defer_unconditionally(preorder_index, edges[0])
        expression = self._bindings.get(terminator.value, terminator.value)
        value = self.materialize_operand(terminator.value, insertion_point)
        if isinstance(terminator, Branch):
            # A compare that reaches the branch through a phi is also used by that phi.
            is_direct = value == terminator.value
            condition = self._materializer.create_branch_condition(
                value, self._expressions.get_sequence_number(expression), may_invert=is_direct
            )
            if terminator.metadata:
                weights = self._function.module.metadata.get_branch_weights(terminator.metadata, 2)
                _set_source_terminator(condition, Origin(terminator, weights))
            if_false = self._defer_edge(preorder_index, condition.negation, edges[1])
            return self._merge_duplicate_edges(
                [if_false, self._defer_edge(preorder_index, condition, edges[0])]
            )
        assert isinstance(terminator, Switch)
        if block in self._block_order.hubs:
            return self._translate_hub(preorder_index, terminator, value)
        return self._translate_switch(preorder_index, terminator, expression)

    def _translate_args(self, edge: Edge) -> list[Expression]:
        bindings, block_order = self._bindings, self._block_order
        args: list[Expression] = [bindings.get(arg, arg) for arg in edge.args]
        hub = edge.target.terminator
        if isinstance(hub, Switch) and edge.target in block_order.hubs:
            # Renumber the hub's selector to preorder indices, as in every other selector.
            args[0] = str(block_order.preorder_index[hub.edges[int(edge.args[0] or "")].target])
        return args

    def _defer_edge(
        self, preorder_index: PreorderIndex, condition: Expression, edge: Edge
    ) -> DeferredEdge:
        target = self._block_order.get_destination(preorder_index, edge.target)
        return DeferredEdge(target, condition, self._translate_args(edge))

    def _merge_duplicate_edges(self, edges: list[DeferredEdge]) -> FlagEdgeSet:
        """Return `edges` as a set, merging duplicate edges into one whose arguments are selects.

        Among duplicates, the condition of the last edge is tested first.
        """
        if len(edges) > 2:
            edges.sort(key=_get_target)
        elif edges[0].target > edges[1].target:
            edges.reverse()
        expressions = self._expressions
        merged: list[DeferredEdge] = []
        for edge in edges:
            if merged and merged[-1].target == edge.target:
                duplicate, params = merged.pop(), self._targets.get_block(edge.target).params
                edge.args = [
                    expressions.build_select(
                        edge.condition, param.type, arg, duplicate_arg, "merged"
                    )
                    for param, arg, duplicate_arg in zip(params, edge.args, duplicate.args)
                ]
                edge.condition = expressions.build_or(edge.condition, duplicate.condition)
            merged.append(edge)
        return FlagEdgeSet(merged)

    def _translate_hub(
        self, preorder_index: PreorderIndex, hub: Switch, selector: str
    ) -> DeferredEdgeSet:
        """Return the edges of `hub` as a selector set, whose slots are the hub's parameters.

        Any other argument gets a new slot. So does a uniform parameter that is passed to a
        divergent one, whose slot other edges also write.
        """
        selector_set = SelectorEdgeSet(selector, self._targets)
        params = self._block_order.get_block(preorder_index).params
        classes = self._targets.coalescing_classes
        slot_by_value: dict[tuple[Value, str], Slot] = {
            (param.name, slot.coalescing_class): slot
            for param, slot in zip(params, self._targets.get_slots(preorder_index), strict=True)
        }
        for edge in hub.edges:
            target = self._block_order.get_destination(preorder_index, edge.target)
            slots = []
            for param, arg in zip(edge.target.params, edge.args, strict=True):
                coalescing_class = classes.get_class(edge.target, param)
                slots.append(
                    slot_by_value.setdefault(
                        (arg, coalescing_class),
                        Slot(param.type, coalescing_class, -len(slot_by_value)),
                    )
                )
            self._targets.set_slots(target, slots)
            selector_set.slots.update(zip(slots, self._translate_args(edge), strict=True))
            selector_set.add_target(target)
        return selector_set

    def _translate_switch(
        self, preorder_index: PreorderIndex, switch: Switch, value: Expression
    ) -> FlagEdgeSet:
        """Return the edges of `switch` as range tests on `value`, for a form without switches."""
        ranges, default_weight = compute_case_ranges(
            self._function, self._block_order.get_block(preorder_index), switch
        )
        if not ranges:
            return self.defer_unconditionally(preorder_index, switch.edges[0])
        offsets = {0: value}
        tests = [
            self._build_range_test(switch.type, offsets, case_range.low, case_range.high)
            for case_range in ranges
        ]
        low, high = ranges[0].low, ranges[-1].high
        case_count = sum([case_range.high - case_range.low + 1 for case_range in ranges])
        matches_case: Expression
        # `ranges` omits the cases that branch to the default, so it may not be contiguous.
        if switch.has_dense_cases and case_count == len(switch.cases):
            matches_case = self._expressions.build_compare("sle", switch.type, value, high)
        elif len(ranges) > 1 and case_count == high - low + 1:
            matches_case = self._build_range_test(switch.type, offsets, low, high)
        else:
            matches_case = self._expressions.build_disjunction([*tests])
        if switch.metadata:
            total_weight = default_weight + sum([case_range.weight for case_range in ranges])
            for test, case_range in zip(tests, ranges, strict=True):
                weights = (
                    [case_range.weight, total_weight - case_range.weight] if total_weight else None
                )
                _set_source_terminator(test, Origin(switch, weights))
        edges = [
            self._defer_edge(preorder_index, test, case_range.edge)
            for test, case_range in zip(tests, ranges)
        ]
        edges.append(
            self._defer_edge(
                preorder_index, self._expressions.build_not(matches_case), switch.edges[0]
            )
        )
        edges.reverse()
        return self._merge_duplicate_edges(edges)

    def _build_range_test(
        self, type_: str, offsets: dict[int, Expression], low: int, high: int
    ) -> LazyExpression:
        """Return a test for whether the switch operand is between `low` and `high`, inclusive.

        `offsets` maps each constant to the operand minus that constant, so that tests share
        subtractions.
        """
        if low == high:
            return self._expressions.build_compare("eq", type_, offsets[0], low)
        if low not in offsets:
            offsets[low] = self._expressions.build_offset(type_, offsets[0], low)
        return self._expressions.build_compare("ule", type_, offsets[low], high - low)


def _get_target(edge: DeferredEdge) -> PreorderIndex:
    return edge.target


def _set_source_terminator(test: LazyExpression, origin: Origin) -> None:
    """Attach `origin` to `test`, and to its negation with the weights swapped."""
    assert test.negation
    test.origin = origin
    test.negation.origin = Origin(origin.terminator, origin.weights and origin.weights[::-1])
