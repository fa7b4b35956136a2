"""Print an outline of the nesting of a function's blocks, in whichever form it has.

entry:
loop
  head:
  if %c
    then:
  Flow:
  break if %done
exit:
"""

from __future__ import annotations

from typing import NamedTuple

from ..analysis.cfg import ControlFlowGraph
from ..ir import Block, Branch, Function, Switch
from ..verify.flow import verify_flow
from ..verify.merges import parse_merges
from ..verify.regions import verify_regions
from ..verify.spirv import verify_spirv
from ..verify.violation import Violation
from .scopenest import MAX_INDENT, format_scopenest


class Nest(NamedTuple):
    """The name of a function's form, and its outline."""

    form: str
    text: str


class _Constructs(NamedTuple):
    selections: dict[Block, Block]
    """The merge block of each selection construct, by header."""
    loops: dict[Block, tuple[Block, Block | None]]
    """The exit block of each loop, and its continue target if it declares one, by header."""


def find_nest(function: Function) -> Nest | None:
    """Return the outline of `function`, or None if it satisfies no form."""
    # Try the annotated forms first, since such a function may also satisfy an unannotated form.
    formatters = {
        "scope-nested": _outline_scopenest,
        "SPIR-V": _outline_spirv,
        "Flow": _outline_flow,
        "regions": _outline_regions,
    }
    for form, format_outline in formatters.items():
        try:
            if text := format_outline(function):
                return Nest(form, text)
        except Violation:
            continue
    return None


def _outline_scopenest(function: Function) -> str:
    if not any("dx.BranchKind" in block.terminator.metadata for block in function.blocks):
        return ""
    return format_scopenest(function).partition("\n")[2]


def _outline_spirv(function: Function) -> str:
    merges = parse_merges(function).values()
    if not merges:
        return ""
    verify_spirv(function)
    selections = {merge.header: merge.merge for merge in merges if not merge.continue_target}
    loops = {
        merge.header: (merge.merge, merge.continue_target)
        for merge in merges
        if merge.continue_target
    }
    return _OutlinePrinter(_Constructs(selections, dict(loops))).format_function(function)


def _outline_flow(function: Function) -> str:
    verify_flow(function)
    return _OutlinePrinter(_infer_constructs(function)).format_function(function)


def _outline_regions(function: Function) -> str:
    verify_regions(function)
    return _OutlinePrinter(_infer_constructs(function)).format_function(function)


def _infer_constructs(function: Function) -> _Constructs:
    """Return the constructs of `function`, which must have no structured exits.

    A join is then the merge block of its immediate dominator, and a loop exits only from its latch.
    """
    graph = ControlFlowGraph(function)
    constructs = _Constructs({}, {})
    for block, rpo_index in graph.rpo_index.items():
        if rpo_index and not graph.has_unique_forward_predecessor(rpo_index):
            constructs.selections[graph.blocks[graph.dominator[rpo_index]]] = block
        targets = graph.successors[rpo_index]
        if targets and min(targets) <= rpo_index:
            constructs.loops[graph.blocks[min(targets)]] = (graph.blocks[max(targets)], None)
    return constructs


class _OutlinePrinter:
    def __init__(self, constructs: _Constructs) -> None:
        self.selections, self.loops = constructs
        self.lines: list[str] = []
        self.worklist: list[tuple[int, Block | str]] = []
        self.exit_keywords: dict[Block, str] = {}
        """The blocks that are already scheduled, each with the keyword for a branch to it."""

    def format_function(self, function: Function) -> str:
        self.worklist.append((0, function.blocks[0]))
        while self.worklist:
            level, item = self.worklist.pop()
            if isinstance(item, Block):
                self.worklist += reversed(self.expand_block(item, level))
            else:
                self.lines.append("  " * min(level, MAX_INDENT) + item)
        return "\n".join(self.lines) + "\n"

    def schedule_block(
        self, block: Block | None, level: int, keyword: str
    ) -> list[tuple[int, Block | str]]:
        """Return a worklist item for `block` at `level` and record its `keyword`, unless it is
        already scheduled."""
        if block is None or block in self.exit_keywords:
            return []
        self.exit_keywords[block] = keyword
        return [(level, block)]

    def expand_block(self, block: Block, level: int) -> list[tuple[int, Block | str]]:
        self.exit_keywords.setdefault(block, "")
        name = block.name + ":"
        if block not in self.loops:
            return [(level, name), *self.expand_terminator(block, level)]
        exit_block, latch = self.loops[block]
        following = self.schedule_block(latch, level + 1, "continue") + self.schedule_block(
            exit_block, level, "break"
        )
        return [
            (level, "loop"),
            (level + 1, name),
            *self.expand_terminator(block, level + 1),
            *following,
        ]

    def expand_terminator(self, block: Block, level: int) -> list[tuple[int, Block | str]]:
        if block in self.selections:
            return self.expand_selection(block, level)
        terminator = block.terminator
        if not terminator.edges:
            return [(level, "return" if terminator.opcode == "ret" else terminator.opcode)]
        suffixes = [f" if {terminator.value}", f" unless {terminator.value}"]
        branch_edges = zip(block.successors, suffixes, strict=False)
        exits = [
            (successor, keyword, suffix)
            for successor, suffix in branch_edges
            if (keyword := self.exit_keywords.get(successor))
        ]
        scheduled = [
            item for target in block.successors for item in self.schedule_block(target, level, "")
        ]
        items: list[tuple[int, Block | str]] = [
            (level, keyword + suffix * isinstance(terminator, Branch))
            for target, keyword, suffix in exits
            # A fallthrough to the next block in the outline needs no keyword.
            if scheduled or self.worklist[-1:] != [(level, target)]
        ]
        return items + scheduled

    def expand_selection(self, block: Block, level: int) -> list[tuple[int, Block | str]]:
        merge, is_switch = self.selections[block], isinstance(block.terminator, Switch)
        following = self.schedule_block(merge, level, "break switch" * is_switch)
        items: list[tuple[int, Block | str]] = []
        if is_switch:
            items.append((level, f"switch {block.terminator.value}"))
        for target, heading in _get_arm_headings(block, merge).items():
            arm = self.schedule_block(target, level + 1, "fall through" * is_switch)
            items += [(level, heading), *(arm or [(level + 1, self.exit_keywords[target])])]
        return items + following


def _get_arm_headings(block: Block, merge: Block) -> dict[Block, str]:
    """Return the heading of each arm of `block`, omitting an if's edge to `merge`."""
    terminator, targets = block.terminator, block.successors
    if isinstance(terminator, Switch):
        cases: dict[Block, list[str]] = {}
        for target, case in zip(targets, ["default", *terminator.cases], strict=True):
            cases.setdefault(target, []).append(case)
        return {target: f"case {', '.join(values)}" for target, values in cases.items()}
    if targets[0] is merge:
        return {targets[1]: f"unless {terminator.value}"}
    arms = {targets[0]: f"if {terminator.value}", targets[1]: "else"}
    return {target: heading for target, heading in arms.items() if target is not merge}
