r"""The scope-nested form, for DXC's scope iterator: every construct is marked by `dx.BranchKind`.

   header (IfBegin)           preheader (LoopBegin) -> header ... -> dx.LoopContinue -> dx.LoopLatch
      /   \                                               \
    then  else                                             dx.LoopExitHelper -> dx.LoopExit
      \   /
    dx.EndIfScope (IfEnd)        A block has one kind, so each end and exit gets a new block.
"""

from __future__ import annotations

from ..ir import Block, Edge, Function, Jump, Module
from ..structure.config import DEFAULT_CLONE_BUDGET, ArmOrder, FormFeatures, Limits, Ordering
from ..structure.tree import (
    Break,
    Code,
    Continue,
    If,
    Loop,
    Region,
    Repeat,
    Switch,
    Yield,
    collect_regions,
)
from ..transforms.returns import replace_unreachable_with_return
from .annotations import BRANCH_KIND
from .form import Form, PassCallback, apply_form
from .lowering import LoopBlocks, Lowering
from .normalize import FINAL_PASSES, INITIAL_PASSES, get_structured_exit_passes

IF_BEGIN, IF_END, IF_NO_END = 1, 2, 3
SWITCH_BEGIN, SWITCH_END, SWITCH_NO_END, SWITCH_BREAK = 4, 5, 6, 7
LOOP_BEGIN, LOOP_EXIT, LOOP_NO_END, LOOP_BREAK, LOOP_CONTINUE, LOOP_BACK_EDGE = 8, 9, 10, 11, 12, 13


def lower_to_scopes(
    function: Function,
    callback: PassCallback | None = None,
    *,
    terminal_exits: bool = True,
    clone_budget: int = DEFAULT_CLONE_BUDGET,
) -> bool:
    """Structure for DXC, with dx.BranchKind on every construct."""
    form = Form(
        FormFeatures(
            has_structured_exits=True,
            is_continue_target=_is_empty_latch,
            requires_switch_merge=terminal_exits,
        ),
        [*INITIAL_PASSES, *get_structured_exit_passes(terminal_exits), *FINAL_PASSES],
        Ordering(ArmOrder.EXITING_FIRST, returns_in_loops=terminal_exits),
        Limits(clone_budget),
        _lower_tree if terminal_exits else _lower_with_dxc_nesting,
    )
    return apply_form(function, form, callback)


def _lower_tree(function: Function, root: Region) -> None:
    _ScopeLowering(function).run(root)


def _lower_with_dxc_nesting(function: Function, root: Region) -> None:
    _nest_after_early_exits(root)
    _lower_tree(function, root)


def _is_empty_latch(block: Block, module: Module) -> bool:
    return type(block.terminator) is Jump and not block.params and not block.has_code()


def _nest_after_early_exits(root: Region) -> None:
    """Make the code after each early exit in `root` its else arm, as DXC does.

    The exception is code that continues to the end of a switch.
    """
    for region in collect_regions(root):
        if type(region.end) is Yield:
            continue
        nodes = region.nodes
        breaks_switch = type(region.end) is Break and type(region.end.target) is Switch
        block_count = 0
        for index in reversed(range(len(nodes))):
            node = nodes[index]
            block_count += type(node) is not Code or node.block is not None
            if breaks_switch and block_count > 2:
                break
            if type(node) is If and not node.outputs:
                yielding_arms = [arm for arm in node.regions if type(arm.end) is Yield]
                if len(yielding_arms) == 1 and yielding_arms[0].has_no_code:
                    yielding_arms[0].nodes, yielding_arms[0].end = nodes[index + 1 :], region.end
                    region.end = Region().end
                    del nodes[index + 1 :]


class _ScopeLowering(Lowering):
    def __init__(self, function: Function) -> None:
        super().__init__(function, "dx.Block")
        self.kinds: dict[Block, int] = {}

    def run(self, root: Region) -> None:
        super().run(root)
        replace_unreachable_with_return(self.function)
        metadata = self.function.module.metadata
        nodes = {kind: metadata.node(f"i32 {kind}") for kind in sorted(set(self.kinds.values()))}
        for block, kind in self.kinds.items():
            block.terminator.metadata[BRANCH_KIND] = nodes[kind]

    def create_block(self, prefix: str) -> Block:
        return Block(self.function.fresh(prefix, separator="."))

    def emit_marker(self, prefix: str, kind: int) -> None:
        self.kinds[self.enter_block(self.create_block(prefix))] = kind

    def get_selection_header(self) -> Block:
        return (
            self.enter_block(self.create_block(self.join_prefix))
            if self.current_block in self.kinds
            else self.get_current_block()
        )

    def end_selection(self, header: Block, node: If | Switch, exit_edges: list[Edge]) -> None:
        self.start_at_edges(exit_edges, node.outputs)
        if type(node) is If:
            self.kinds[header] = IF_BEGIN if exit_edges else IF_NO_END
            end_marker = "dx.EndIfScope", IF_END
        else:
            self.kinds[header] = SWITCH_BEGIN if exit_edges else SWITCH_NO_END
            end_marker = "dx.EndSwitchScope", SWITCH_END
        if exit_edges:
            self.emit_marker(*end_marker)

    def begin_case(self, body: Region) -> None:
        """Start the case `body`. Its edges may all target the first block or marker that it
        emits."""
        if not body.has_no_code:
            super().begin_case(body)

    def enter_loop(self, node: Loop) -> Edge:
        self.get_selection_header()
        return self.emit_jump(node.initial)

    def begin_latch(self, continue_target: Region | None) -> None:
        if continue_target is None:
            self.enter_block(self.create_block("dx.LoopLatch"))

    def lower_repeat(self, end: Repeat) -> None:
        self.kinds[self.get_current_block()] = LOOP_BACK_EDGE
        super().lower_repeat(end)

    def end_loop(self, preheader: Block, loop: LoopBlocks, exit_edges: list[Edge]) -> None:
        self.kinds[preheader] = LOOP_BEGIN if exit_edges else LOOP_NO_END
        self.start_at_edges(exit_edges, loop.node.outputs)
        if exit_edges:
            self.emit_marker("dx.LoopExit", LOOP_EXIT)

    def lower_break(self, end: Break, region: Region) -> Edge:
        if type(end.target) is Loop:
            self.emit_marker("dx.LoopExitHelper", LOOP_BREAK)
        elif not _ends_with_switch(region, end.target):
            self.emit_marker("dx.SwitchBreak", SWITCH_BREAK)
        return self.emit_jump(end.values)

    def lower_continue(self, end: Continue) -> Edge:
        self.emit_marker("dx.LoopContinue", LOOP_CONTINUE)
        return self.emit_jump(end.values)


def _ends_with_switch(region: Region, outer: Loop | Switch) -> bool:
    """Return whether `region` is a case of `outer` whose last construct is a switch.

    DXC lets such a case reach the end of `outer` with no break.
    """
    last = next((node for node in reversed(region.nodes) if type(node) is not Code), None)
    return type(last) is Switch and any(region is arm for arm in outer.regions)
