"""Track the constructs that enclose the cursor, and the edges that exit them."""

from __future__ import annotations

from typing import final

from ..analysis.placement import PreorderIndex
from ..ir import Value
from .deferred_edges import DeferredEdgeSet
from .insertion_point import InsertionPoint, OpenRegion, SequenceNumber
from .tree import Loop, Switch


@final
class IncomingEdge:
    """An edge that exits a construct and enters its join, with the deferred edges of its lanes."""

    __slots__ = ("arguments", "deferred", "insertion_point")

    def __init__(
        self, deferred: DeferredEdgeSet, insertion_point: InsertionPoint, arguments: list[Value]
    ) -> None:
        self.deferred = deferred
        self.insertion_point = insertion_point
        """The insertion point for the code that computes `arguments`."""
        self.arguments = arguments
        """The list in the tree that receives this edge's value for each output of the join."""


class BreakTarget:
    """A loop or a switch under construction."""

    def __init__(self, node: Loop | Switch, start: SequenceNumber) -> None:
        self.node = node
        self.start = start
        """The sequence number up to which definitions dominate every exit edge."""
        self.exit_edges: list[IncomingEdge] = []
        """The exit edges that have been built so far."""


@final
class OpenLoop(BreakTarget):
    """A loop under construction."""

    def __init__(
        self,
        node: Loop,
        start: SequenceNumber,
        body: OpenRegion,
        continue_target: PreorderIndex,
        latch: PreorderIndex,
        carried_indices: list[int],
        has_continue: bool,
        has_single_break: bool,
    ) -> None:
        super().__init__(node, start)
        self.body = body
        self.continue_target = continue_target
        """The continue target, or else the virtual latch. An edge to a later index is a `break`."""
        self.latch = latch
        self.carried_indices = carried_indices
        """The indices of the header's parameters that are loop-carried."""
        self.has_continue = has_continue
        """Whether `continue` is allowed. If not, lanes reconverge at the end of the body."""
        self.has_single_break = has_single_break
        """Whether exit edges are deferred to the end of the body. It excludes `has_continue`."""
        self.continue_edges: list[IncomingEdge] = []
        """The edges to the continue target, if the loop has one."""


@final
class BuilderContext:
    """An immutable description of the constructs that enclose the cursor."""

    __slots__ = ("arm_end", "case_end", "loop", "selector_start", "switch")

    def __init__(
        self,
        selector_start: PreorderIndex,
        arm_end: PreorderIndex,
        loop: OpenLoop | None = None,
        switch: BreakTarget | None = None,
        case_end: int = 0,
    ) -> None:
        self.selector_start = selector_start
        """The index from which targets will be merged into the selector of an enclosing join."""
        self.arm_end = arm_end
        """The index from which targets lie beyond the join of the innermost if."""
        self.loop = loop
        """The innermost loop."""
        self.switch = switch
        """The innermost switch, if it is inside the innermost loop."""
        self.case_end = case_end
        """The index from which targets lie outside the current case of `switch`."""

    def enter_arm(self, end: PreorderIndex, *, bypass_has_selector: bool) -> BuilderContext:
        selector_start = end if bypass_has_selector else self.selector_start
        return BuilderContext(selector_start, end, self.loop, self.switch, self.case_end)

    def enter_loop(self, loop: OpenLoop) -> BuilderContext:
        return BuilderContext(self.selector_start, self.arm_end, loop)

    def enter_case(self, switch: BreakTarget, end: int) -> BuilderContext:
        return BuilderContext(self.selector_start, self.arm_end, self.loop, switch, end)
