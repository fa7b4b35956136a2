"""Represent sets of deferred edges: the blocks that lanes have yet to reach, and their arguments.

    FlagEdgeSet      3 if %c with [%x], 7 if not %c            a condition and arguments per target
    SelectorEdgeSet  selector %s, slots {i32: %v}, {3, 5, 7}   one integer identifies the target

Each lane has exactly one target as its destination. One flag per target would need a quadratic
number of phis, so a large set is encoded as a selector and shared slots. The selector's value is
the preorder index of the destination. Conditions and selectors are never undef in an active lane.
Operations may modify their operands, which must not be used again.
"""

from __future__ import annotations

from heapq import heappop, heappush
from typing import final

from ..analysis.placement import NO_PREORDER_INDEX, PreorderIndex
from ..analysis.uniformity.coalescing import CoalescingClasses, Slot, SlotAllocator
from ..ir import Block, Function
from .block_order import BlockOrder
from .expressions import Expression, ExpressionBuilder


@final
class TargetTable:
    """The block at each preorder index, and the slots of its parameters."""

    def __init__(self, function: Function, block_order: BlockOrder) -> None:
        self.coalescing_classes = CoalescingClasses(function, block_order.graph)
        self._function = function
        self._block_order = block_order
        self._slot_allocator: SlotAllocator | None = None
        self._slots: dict[PreorderIndex, list[Slot]] = {}

    def get_block(self, target: PreorderIndex) -> Block:
        """Return the block at `target`, or the loop's header if `target` is a virtual latch."""
        block_order = self._block_order
        return block_order.blocks[target] or block_order.get_block(block_order.parent[target])

    def is_latch(self, target: PreorderIndex) -> bool:
        return self._block_order.blocks[target] is None

    def get_slots(self, target: PreorderIndex) -> list[Slot]:
        """Return the slot of each parameter of `target`, allocating them on first use."""
        block = self.get_block(target)
        if not block.params:
            return []
        if target not in self._slots:
            if self._slot_allocator is None:
                self._slot_allocator = SlotAllocator(self._function, self.coalescing_classes)
            self._slots[target] = self._slot_allocator.get_slots(block)
        return self._slots[target]

    def set_slots(self, target: PreorderIndex, slots: list[Slot]) -> None:
        self._slots[target] = slots


@final
class DeferredEdge:
    """A target, the condition under which it is a lane's destination, and its block arguments."""

    __slots__ = ("args", "condition", "target")

    def __init__(
        self, target: PreorderIndex, condition: Expression, args: list[Expression]
    ) -> None:
        self.target = target
        self.condition = condition
        self.args = args


@final
class EdgePartition:
    """The deferred edges whose targets are below a bound, and the others. An empty set is None."""

    __slots__ = ("high", "low", "predicate")

    def __init__(
        self,
        low: DeferredEdgeSet | None,
        high: DeferredEdgeSet | None,
        predicate: Expression = "true",
    ) -> None:
        self.low = low
        self.high = high
        self.predicate = predicate
        """Whether a lane's destination is in the tested set, if both sets exist."""


class DeferredEdgeSet:
    """A nonempty set of deferred edges with distinct targets."""

    __slots__ = ()

    def count_targets(self) -> int:
        """Return the number of targets."""
        raise NotImplementedError

    def get_first_target(self) -> PreorderIndex:
        """Return the lowest preorder index of a target."""
        raise NotImplementedError

    def get_last_target(self) -> PreorderIndex:
        """Return the highest preorder index of a target."""
        raise NotImplementedError

    def split_at(
        self, bound: int, expressions: ExpressionBuilder, *, test_high: bool = False
    ) -> EdgePartition:
        """Partition the edges into those with a target below `bound` and the others.

        The predicate tests for the high set if `test_high` is true, and otherwise for the low set.
        """
        raise NotImplementedError

    def encode_as_selector(
        self, expressions: ExpressionBuilder, targets: TargetTable
    ) -> SelectorEdgeSet:
        """Return an equivalent set that is encoded as a selector and slots."""
        raise NotImplementedError


@final
class FlagEdgeSet(DeferredEdgeSet):
    """A set with one condition per edge. A single edge always has this encoding, with the condition
    "true"."""

    __slots__ = ("edges",)

    def __init__(self, edges: list[DeferredEdge]) -> None:
        self.edges = edges
        """The edges, sorted by target."""
        if len(edges) == 1:
            edges[0].condition = "true"

    def count_targets(self) -> int:
        return len(self.edges)

    def get_first_target(self) -> PreorderIndex:
        return self.edges[0].target

    def get_last_target(self) -> PreorderIndex:
        return self.edges[-1].target

    def find_edge(self, target: PreorderIndex) -> DeferredEdge | None:
        for edge in self.edges:
            if edge.target == target:
                return edge
        return None

    def split_at(
        self, bound: int, expressions: ExpressionBuilder, *, test_high: bool = False
    ) -> EdgePartition:
        if self.get_first_target() >= bound:
            return EdgePartition(None, self)
        if self.get_last_target() < bound:
            return EdgePartition(self, None)
        low_count = 1
        while self.edges[low_count].target < bound:
            low_count += 1
        low, high = self.edges[:low_count], self.edges[low_count:]
        tested, other = (high, low) if test_high else (low, high)
        smaller = tested if len(tested) <= len(other) else other
        predicate = expressions.build_disjunction([edge.condition for edge in smaller])
        if smaller is other:
            predicate = expressions.build_not(predicate)
        return EdgePartition(FlagEdgeSet(low), FlagEdgeSet(high), predicate)

    def encode_as_selector(
        self, expressions: ExpressionBuilder, targets: TargetTable
    ) -> SelectorEdgeSet:
        selector_set = SelectorEdgeSet(None, targets)
        for edge in reversed(self.edges):
            target = edge.target
            selector_set.add_target(target)
            selector_set.selector = expressions.build_select(
                edge.condition, "i32", str(target), selector_set.selector, "selector"
            )
            for slot, arg in zip(targets.get_slots(target), edge.args):
                previous = selector_set.slots.get(slot)
                selector_set.slots[slot] = expressions.build_select(
                    edge.condition, slot.type, arg, previous, "merged"
                )
        return selector_set


def get_only_edge(deferred: DeferredEdgeSet | None) -> DeferredEdge:
    """Return the edge in `deferred`, which must have exactly one."""
    assert isinstance(deferred, FlagEdgeSet) and len(deferred.edges) == 1
    return deferred.edges[0]


def create_single_edge_set(target: PreorderIndex, args: list[Expression]) -> FlagEdgeSet:
    return FlagEdgeSet([DeferredEdge(target, "true", args)])


@final
class SelectorEdgeSet(DeferredEdgeSet):
    """A set whose destination is an integer selector, and whose arguments are in slots."""

    __slots__ = (
        "_heap",
        "_last_target",
        "_slot_use_counts",
        "_targets",
        "selector",
        "slots",
        "target_indices",
    )

    def __init__(self, selector: Expression, targets: TargetTable) -> None:
        self.selector = selector
        self.slots: dict[Slot, Expression] = {}
        self.target_indices: set[PreorderIndex] = set()
        self._targets = targets
        self._heap: list[PreorderIndex] = []
        self._last_target = NO_PREORDER_INDEX
        self._slot_use_counts: dict[Slot, int] = {}
        """The number of targets that use each slot. An unused slot needs no further phis."""

    def count_targets(self) -> int:
        return len(self._heap)

    def get_first_target(self) -> PreorderIndex:
        return self._heap[0]

    def get_last_target(self) -> PreorderIndex:
        return self._last_target

    def encode_as_selector(
        self, expressions: ExpressionBuilder, targets: TargetTable
    ) -> SelectorEdgeSet:
        return self

    def add_target(self, target: PreorderIndex) -> None:
        if target not in self.target_indices:
            self.target_indices.add(target)
            heappush(self._heap, target)
            self._last_target = max(self._last_target, target)
            for slot in self._targets.get_slots(target):
                self._slot_use_counts[slot] = self._slot_use_counts.get(slot, 0) + 1

    def split_at(
        self, bound: int, expressions: ExpressionBuilder, *, test_high: bool = False
    ) -> EdgePartition:
        """Partition the edges at `bound`, in time proportional to the size of the low set."""
        if self.get_first_target() >= bound:
            return EdgePartition(None, self)
        if self._last_target < bound:
            return EdgePartition(self, None)
        low = SelectorEdgeSet(self.selector, self._targets)
        while self.get_first_target() < bound:
            target = heappop(self._heap)
            self.target_indices.remove(target)
            low.add_target(target)
            for slot in self._targets.get_slots(target):
                low.slots[slot] = self.slots[slot]
                self._slot_use_counts[slot] -= 1
                if not self._slot_use_counts[slot]:
                    del self.slots[slot], self._slot_use_counts[slot]
        if low.count_targets() == 1:
            predicate = expressions.build_compare(
                "eq", "i32", self.selector, low.get_first_target()
            )
        elif self.count_targets() == 1:
            predicate = expressions.build_compare(
                "ne", "i32", self.selector, self.get_first_target()
            )
        else:
            predicate = expressions.build_compare("ule", "i32", self.selector, bound - 1)
        return EdgePartition(
            low.simplify(),
            self.simplify(),
            expressions.build_not(predicate) if test_high else predicate,
        )

    def simplify(self) -> DeferredEdgeSet:
        """Return this set, or a `FlagEdgeSet` if only one target remains."""
        if self.count_targets() > 1:
            return self
        target = self.get_first_target()
        return create_single_edge_set(
            target, [self.slots[slot] for slot in self._targets.get_slots(target)]
        )
