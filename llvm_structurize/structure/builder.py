r"""Build the region tree of a reducible function, deferring edges that are not structured exits.

Blocks are placed in block order. An edge whose target is not the next block is *deferred*: it is
represented by a condition and its block arguments, which are propagated through the join of each
intervening construct. A block is predicated on its condition, unless it is the only remaining
target.

      a                a                   a; if (x) { b; if (y) { c } }
     / \               |                   if (flag) { d }
    b   |              +-- b -- c          e
    |\  |      =>      +-- d
    c  d               +-- e               where flag = phi [true from a, not y from b]
     \ /
      e

Nesting follows the placement tree, so every definition precedes its uses. Each block is placed
once, and is executed by all lanes that reach it in one iteration. The cost is O(m log n) for m
edges and n blocks, plus the size of the phis.
"""

from __future__ import annotations

from typing import Final

from .. import ir
from ..analysis.placement import PreorderIndex
from ..transforms.compares import CompareInverter
from .context import BreakTarget, BuilderContext, IncomingEdge, OpenLoop
from .deferred_edges import (
    DeferredEdgeSet,
    FlagEdgeSet,
    SelectorEdgeSet,
    TargetTable,
    create_single_edge_set,
    get_only_edge,
)
from .expressions import Expression, ExpressionBuilder
from .insertion_point import Cursor, OpenRegion
from .joins import JoinBuilder
from .materialize import Materializer
from .state import StructurizerState
from .structured_exits import ExitBuilder
from .terminators import TerminatorTranslator
from .trampoline import Task, run_trampoline
from .tree import (
    Break,
    Case,
    Code,
    End,
    Loop,
    Origin,
    Region,
    Repeat,
    Return,
    Switch,
    Unreachable,
    Yield,
)

_RANGE_FAN_OUT: Final = 8
"""The number of predicated blocks of a large irreducible cycle that share one range test."""

_MIN_SWITCH_TARGETS: Final = 3
"""The minimum number of targets for which a switch on the selector replaces an if chain."""

BuildTask = Task[DeferredEdgeSet | None]
"""A task that returns the edges that are still deferred, or None if no lane falls through."""


class RegionTreeBuilder:
    """A single-use builder of a region tree. It does not modify the function's blocks."""

    def __init__(self, state: StructurizerState) -> None:
        function = state.function
        self.state = state
        self.block_order = state.block_order
        self.features = state.features
        self.cursor = Cursor()
        self.expressions = ExpressionBuilder(function, self.cursor, state.phi_rules)
        self.materializer = Materializer(
            function, self.expressions, CompareInverter(function, state.uses)
        )
        targets = TargetTable(function, self.block_order)
        self.joins = JoinBuilder(
            self.cursor, self.expressions, targets, self.features, state.ordering
        )
        self.terminators = TerminatorTranslator(
            function, self.block_order, self.cursor, self.expressions, self.materializer, targets
        )
        self.exits = ExitBuilder(
            self.cursor, self.expressions, self.materializer, self.joins, self.features
        )

    def build_tree(self) -> Region:
        """Return the root region of the tree."""
        root, end = OpenRegion(), self.block_order.subtree_end[0]
        run_trampoline(
            self.place_targets(
                root, create_single_edge_set(PreorderIndex(0), []), end, BuilderContext(end, end)
            )
        )
        self.expressions.unlink_negations()
        return root.region

    def place_targets(
        self,
        region: OpenRegion,
        deferred: DeferredEdgeSet | None,
        end: int,
        context: BuilderContext,
    ) -> BuildTask:
        """Append to `region` the targets of `deferred` that precede `end`, and all blocks before
        `end` that they reach."""
        block_order = self.block_order
        while deferred is not None and (preorder_index := deferred.get_first_target()) < end:
            if deferred.count_targets() > 1:
                deferred = yield self.place_predicated(region, deferred, end, context)
                continue
            args = get_only_edge(deferred).args
            if preorder_index in block_order.latch:
                deferred = yield self.build_loop(region, preorder_index, args, context)
                continue
            self.place_block(region, preorder_index, args)
            if preorder_index in block_order.cases:
                deferred = yield self.build_switch(region, preorder_index, context)
            else:
                deferred = self.translate_terminator(region, preorder_index, context)
        if deferred is None:
            self.cursor.close_region(region, region.region.end)
        return deferred

    def place_block(
        self, region: OpenRegion, preorder_index: PreorderIndex, args: list[Expression]
    ) -> None:
        """Append the block at `preorder_index` to `region`, with its parameters bound to `args`.

        `args` is empty for a loop header, whose parameters the loop binds.
        """
        block = self.block_order.get_block(preorder_index)
        code = Code(block)
        if args:
            code.copies = self.terminators.bind_params(
                block.params, args, self.cursor.create_insertion_point(region)
            )
        region.region.nodes.append(code)
        self.cursor.define_values(block.definitions)

    def translate_terminator(
        self, region: OpenRegion, preorder_index: PreorderIndex, context: BuilderContext
    ) -> DeferredEdgeSet | None:
        """Translate the terminator of the block at `preorder_index`, which was just placed.

        Return its deferred edges, or None if `region` is now terminated.
        """
        block = self.block_order.get_block(preorder_index)
        terminator = block.terminator
        if terminator.edges:
            deferred = self.terminators.translate_terminator(
                preorder_index, block, self.cursor.create_insertion_point(region)
            )
            return self.exits.emit_structured_exits(region, deferred, context)
        end: End = Unreachable()
        if isinstance(terminator, ir.Return):
            end = Return()
            if terminator.type != "void":
                end.values.append(
                    self.terminators.materialize_return_value(
                        terminator.value, self.cursor.create_insertion_point(region)
                    )
                )
        self.cursor.close_region(region, end)
        return None

    def join_exit_edges(
        self, region: OpenRegion, construct: BreakTarget, context: BuilderContext
    ) -> DeferredEdgeSet | None:
        """Join the exit edges of `construct`, and return the edges that remain deferred."""
        outputs = construct.node.outputs
        deferred = self.joins.join_edges(construct.exit_edges, outputs, construct.start, context)
        return (
            None
            if deferred is None
            else self.exits.emit_structured_exits(region, deferred, context)
        )

    # If constructs.

    def place_predicated(
        self, region: OpenRegion, deferred: DeferredEdgeSet, end: int, context: BuilderContext
    ) -> BuildTask:
        """Predicate the first target of `deferred`, with the second as the else arm if possible."""
        block_order, exits = self.block_order, self.exits
        first = deferred.get_first_target()
        if self.features.has_else and isinstance(deferred, SelectorEdgeSet):
            targets = self.find_independent_targets(deferred, end)
            if len(targets) >= _MIN_SWITCH_TARGETS:
                return (yield from self.build_selector_switch(region, deferred, targets, context))
        arm_end = self.find_predicated_end(deferred, end)
        split = deferred.split_at(arm_end, self.expressions)
        entered, remaining, predicate = split.low, split.high, split.predicate
        if remaining is None:
            return (yield from self.place_targets(region, entered, arm_end, context))
        open_if = exits.begin_if(region, predicate)
        inner_context = context.enter_arm(
            arm_end, bypass_has_selector=isinstance(remaining, SelectorEdgeSet)
        )
        fallthrough = yield from self.place_targets(
            open_if.predicated_arm, entered, arm_end, inner_context
        )
        outputs = open_if.node.outputs
        if fallthrough is None:
            incoming = exits.create_exit_edge(
                open_if.other_arm, Yield(), remaining, open_if.before_construct
            )
            return self.joins.join_edges([incoming], outputs, open_if.start, context)
        taken = exits.create_exit_edge(open_if.predicated_arm, Yield(), fallthrough)
        is_next = remaining.count_targets() == 1 and remaining.get_first_target() == arm_end < end
        if (
            self.features.has_else
            and is_next
            and block_order.is_entered_only_before(arm_end, first)
        ):
            fallthrough = yield from self.place_targets(
                open_if.other_arm, remaining, block_order.subtree_end[arm_end], context
            )
            incoming_edges = [taken]
            if fallthrough is not None:
                incoming_edges.append(
                    exits.create_exit_edge(open_if.other_arm, Yield(), fallthrough)
                )
            return self.joins.join_edges(incoming_edges, outputs, open_if.start, context)
        bypass = exits.create_exit_edge(
            open_if.other_arm, Yield(), remaining, open_if.before_construct
        )
        return self.joins.join_if_then(bypass, taken, predicate, outputs, open_if.start, context)

    def find_predicated_end(self, deferred: DeferredEdgeSet, end: int) -> PreorderIndex:
        """Return the end of the range of blocks that the next if encloses.

        That is the subtree of the first target of `deferred`, or several subtrees in a large
        irreducible cycle. One iteration of such a cycle executes few of its blocks, so a tree of
        range tests on the selector bypasses the others.
        """
        block_order, first = self.block_order, deferred.get_first_target()
        hub, arm_end = block_order.parent[first], block_order.subtree_end[first]
        if isinstance(deferred, SelectorEdgeSet) and block_order.blocks[hub] in block_order.hubs:
            half_range = (min(end, block_order.latch[hub]) - first) // 2
            range_size = 1
            while range_size * _RANGE_FAN_OUT <= half_range:
                range_size *= _RANGE_FAN_OUT
            while (
                arm_end < first + range_size
                and block_order.subtree_end[arm_end] <= first + range_size
            ):
                arm_end = block_order.subtree_end[arm_end]
        return arm_end

    # Switches.

    def find_independent_targets(self, deferred: SelectorEdgeSet, end: int) -> list[PreorderIndex]:
        """Return the first targets of `deferred` before `end` that cannot reach one another."""
        block_order, first = self.block_order, deferred.get_first_target()
        targets = [first]
        while (
            (next_target := block_order.subtree_end[targets[-1]]) < end
            and next_target in deferred.target_indices
            and block_order.is_entered_only_before(next_target, first)
            and len(targets) != self.state.limits.max_if_chain_length
        ):
            targets.append(next_target)
        return targets

    def build_selector_switch(
        self,
        region: OpenRegion,
        selector_set: SelectorEdgeSet,
        targets: list[PreorderIndex],
        context: BuilderContext,
    ) -> BuildTask:
        """Build a switch on the selector of `selector_set`, with a case for each of `targets`."""
        before_construct = self.cursor.create_insertion_point(region)
        node = Switch(
            "i32",
            self.materializer.materialize(selector_set.selector, before_construct) or "",
            None,
        )
        switch = BreakTarget(node, self.cursor.begin_construct(region, node))
        remaining: DeferredEdgeSet | None = selector_set
        for target in targets:
            assert remaining is not None
            if remaining.count_targets() == 1 and not switch.exit_edges:
                break  # No case reaches the end of the switch, so the last target follows it.
            split = remaining.split_at(target + 1, self.expressions)
            entered, remaining = split.low, split.high
            arm = OpenRegion()
            node.cases.append(Case([] if remaining is None else [str(target)], arm.region))
            yield from self.build_case(arm, entered, target, switch, context)
        if remaining is not None:
            arm = OpenRegion()
            node.cases.append(Case([], arm.region))
            switch.exit_edges.append(
                self.exits.create_exit_edge(
                    arm, self.create_case_terminator(node), remaining, before_construct
                )
            )
        return self.join_exit_edges(region, switch, context)

    def build_switch(
        self, region: OpenRegion, preorder_index: PreorderIndex, context: BuilderContext
    ) -> BuildTask:
        """Build the construct for the `switch` that terminates the block at `preorder_index`."""
        terminator = self.block_order.get_block(preorder_index).terminator
        assert isinstance(terminator, ir.Switch)
        entry_edges: dict[PreorderIndex, FlagEdgeSet] = {}
        cases: dict[PreorderIndex, Case] = {}
        arms: dict[PreorderIndex, OpenRegion] = {}
        for index, edge in enumerate(terminator.edges):
            target = self.block_order.get_destination(preorder_index, edge.target)
            if target not in arms:
                entry_edges[target], arms[target] = (
                    self.terminators.defer_unconditionally(preorder_index, edge),
                    OpenRegion(),
                )
                cases[target] = Case([], arms[target].region)
            if edge.target is not terminator.edges[0].target:
                cases[target].values.append(terminator.cases[index - 1])
        before_construct = self.cursor.create_insertion_point(region)
        value = self.terminators.materialize_operand(terminator.value, before_construct)
        node = Switch(terminator.type, value, Origin(terminator, None))
        switch = BreakTarget(node, self.cursor.begin_construct(region, node))
        enclosed = dict.fromkeys(self.block_order.cases[preorder_index])
        # If the switch encloses no case, one edge must still reach its merge block.
        merge_target = min(arms) if self.features.requires_switch_merge and not enclosed else None
        for target in [target for target in arms if target not in enclosed]:
            arm, deferred = arms[target], entry_edges[target]
            if self.features.has_structured_exits and target != merge_target:
                self.exits.emit_structured_exits(arm, deferred, context.enter_case(switch, 0))
            else:
                switch.exit_edges.append(
                    self.exits.create_exit_edge(
                        arm, self.create_case_terminator(node), deferred, before_construct
                    )
                )
        for target in enclosed:
            yield from self.build_case(arms[target], entry_edges[target], target, switch, context)
        node.cases += cases.values()
        return self.join_exit_edges(region, switch, context)

    def build_case(
        self,
        arm: OpenRegion,
        entered: DeferredEdgeSet | None,
        preorder_index: PreorderIndex,
        switch: BreakTarget,
        context: BuilderContext,
    ) -> Task[None]:
        """Fill `arm` of `switch` with the subtree at `preorder_index`."""
        end = self.block_order.subtree_end[preorder_index]
        fallthrough = yield from self.place_targets(
            arm, entered, end, context.enter_case(switch, end)
        )
        if fallthrough is not None:
            switch.exit_edges.append(self.exits.create_exit_edge(arm, Yield(), fallthrough))

    def create_case_terminator(self, node: Switch) -> End:
        return Break(node) if self.features.has_structured_exits else Yield()

    # Loops.

    def build_loop(
        self,
        region: OpenRegion,
        preorder_index: PreorderIndex,
        args: list[Expression],
        context: BuilderContext,
    ) -> BuildTask:
        """Build the loop whose header is at `preorder_index`, with `args` as its initial state."""
        block_order = self.block_order
        node, loop = self.begin_loop(region, preorder_index, args)
        body, inner_context = loop.body, context.enter_loop(loop)
        self.place_block(body, preorder_index, [])
        if preorder_index in block_order.cases:
            deferred = yield from self.build_switch(body, preorder_index, inner_context)
        else:
            deferred = self.translate_terminator(body, preorder_index, inner_context)
        deferred = yield from self.place_targets(
            body, deferred, loop.continue_target, inner_context
        )
        if deferred is not None and loop.has_single_break:
            deferred = self.exits.emit_single_break(deferred, loop, inner_context)
        if deferred is not None and not loop.has_continue:
            self.exits.emit_final_continue(deferred, loop)
            deferred = None
        if preorder_index in block_order.continue_targets:
            body = OpenRegion()
            node.continue_target = body.region
            deferred = self.place_continue_target(body, loop, inner_context)
        if deferred is not None:
            self.build_latch_test(body, deferred, loop)
        return self.join_exit_edges(region, loop, context)

    def begin_loop(
        self, region: OpenRegion, preorder_index: PreorderIndex, args: list[Expression]
    ) -> tuple[Loop, OpenLoop]:
        """Append an empty loop for the header at `preorder_index` to `region`.

        A synthetic phi that is loop-invariant is bound before the loop, and is not loop-carried.
        """
        block_order = self.block_order
        header, back_edges = (
            block_order.get_block(preorder_index),
            block_order.get_back_edges(preorder_index),
        )
        body, before_construct = OpenRegion(), self.cursor.create_insertion_point(region)
        node = Loop(body.region)
        node.hint = self.state.loop_hints.get(header)
        carried_indices = []
        for index, param in enumerate(header.params):
            if param.is_synthetic and all(edge.args[index] == param.name for edge in back_edges):
                self.terminators.bind_params([param], [args[index]], before_construct)
            else:
                carried_indices.append(index)
                node.state.append(param)
                node.initial.append(self.materializer.materialize(args[index], before_construct))
        start = self.cursor.begin_construct(region, node)
        self.cursor.define_values([param.name for param in node.state])
        target, latch = (
            block_order.get_continue_target(preorder_index),
            block_order.latch[preorder_index],
        )
        has_continue = preorder_index not in block_order.loops_without_continue
        has_single_break = preorder_index in block_order.single_break_loops
        return node, OpenLoop(
            node, start, body, target, latch, carried_indices, has_continue, has_single_break
        )

    def place_continue_target(
        self, region: OpenRegion, loop: OpenLoop, context: BuilderContext
    ) -> DeferredEdgeSet:
        """Join the continue edges of `loop`, place its continue target in `region`, and return that
        block's outgoing edges."""
        preorder_index = loop.continue_target
        params = region.region.params
        deferred = self.joins.join_edges(loop.continue_edges, params, loop.start, context)
        self.place_block(region, preorder_index, get_only_edge(deferred).args)
        return self.terminators.translate_terminator(
            preorder_index,
            self.block_order.get_block(preorder_index),
            self.cursor.create_insertion_point(region),
        )

    def build_latch_test(
        self, region: OpenRegion, deferred: DeferredEdgeSet, loop: OpenLoop
    ) -> None:
        """Terminate `region` with the branch between `loop`'s back edge and its exit edges."""
        insertion_point, end = self.cursor.create_insertion_point(region), Repeat()
        split = deferred.split_at(loop.latch + 1, self.expressions, test_high=True)
        end.values = self.exits.materialize_next_state(split.low, loop, insertion_point)
        self.cursor.close_region(region, end)
        if split.high is not None:
            exit_condition = self.materializer.materialize_condition(
                split.predicate, insertion_point, may_negate=self.features.has_else
            )
            end.condition, end.when, end.origin = (
                exit_condition.name,
                exit_condition.is_negated,
                exit_condition.origin,
            )
            loop.exit_edges.append(IncomingEdge(split.high, insertion_point, end.outputs))
