"""Rebuilds a scope nest from `dx.BranchKind` alone, as DXC's iterator does, and verifies it."""

from __future__ import annotations

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from ..ir import Block, Branch, Function, Jump, Opaque, Switch, Unreachable
from .tokens import verify_token_uses
from .violation import Violation, verify_all_visited


class BranchKind(IntEnum):
    """The values of `!dx.BranchKind`."""

    IfBegin = 1
    IfEnd = 2
    IfNoEnd = 3
    SwitchBegin = 4
    SwitchEnd = 5
    SwitchNoEnd = 6
    SwitchBreak = 7
    LoopBegin = 8
    LoopExit = 9
    LoopNoEnd = 10
    LoopBreak = 11
    LoopContinue = 12
    LoopBackEdge = 13


class ScopeEvent(NamedTuple):
    """An event with DXC's name as its `kind`, such as "If_Begin". Each block is in one event."""

    kind: str
    block: Block | None


_K = BranchKind
_BEGINS = {
    _K.IfBegin: "If",
    _K.IfNoEnd: "If",
    _K.SwitchBegin: "Switch",
    _K.SwitchNoEnd: "Switch",
    _K.LoopBegin: "Loop",
    _K.LoopNoEnd: "Loop",
}
_END_OF = {_K.IfBegin: _K.IfEnd, _K.SwitchBegin: _K.SwitchEnd, _K.LoopBegin: _K.LoopExit}
_STRUCTURED_EXITS = {
    _K.SwitchBreak: ("Switch_Break", _K.SwitchEnd),
    _K.LoopBreak: ("Loop_Break", _K.LoopExit),
    _K.LoopContinue: ("Loop_Continue", _K.LoopBackEdge),
}


def get_branch_kind(function: Function, block: Block) -> BranchKind | None:
    """Return the `dx.BranchKind` of the terminator of `block`, or None if it has none."""
    node = block.terminator.metadata.get("dx.BranchKind")
    if node is None:
        return None
    numbers = function.module.metadata.get_integers(node)
    if len(numbers) != 1 or not 1 <= numbers[0] <= len(BranchKind):
        raise Violation(block, f"has a dx.BranchKind that is not one of 1 to 13: {numbers}")
    return BranchKind(numbers[0])


class _Scope:
    def __init__(self, block: Block, kind: BranchKind, parent: _Scope | None) -> None:
        self.block = block
        self.kind = kind
        self.name = _BEGINS[kind]
        arms = block.successors
        self.arms = (list(dict.fromkeys(arms)) if self.name == "Switch" else arms)[::-1]
        self.is_entered = False
        self.ends: dict[BranchKind, Block] = {}
        self.loop: _Scope | None = self if self.name == "Loop" else parent and parent.loop
        inherited = parent.switch if parent and self.name == "If" else None
        self.switch: _Scope | None = self if self.name == "Switch" else inherited
        # A path may exit an if that has no end, directly to the end of a switch.
        self.scope_with_end: _Scope | None = (
            parent and parent.scope_with_end if kind is _K.IfNoEnd else self
        )


class _ScopeIterator:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.scopes: list[_Scope] = []
        self.visit_order: dict[Block, int] = {}
        self.loop_of: dict[Block, _Scope | None] = {}
        self.last_block = function.blocks[0]

    def generate_events(self) -> Iterator[ScopeEvent]:
        yield ScopeEvent("TopLevel_Begin", None)
        yield from self.follow_path(self.last_block, None)
        while self.scopes:
            scope = self.scopes[-1]
            if scope.is_entered and scope.name == "Switch":
                yield ScopeEvent("Switch_Break", None)
            if scope.arms:
                yield from self.visit_next_arm(scope)
            else:
                yield from self.close_scope(self.scopes.pop())
        verify_all_visited(self.function, self.visit_order)
        verify_token_uses(self.function, self.is_outside_loop_of)
        yield ScopeEvent("TopLevel_End", None)

    def is_outside_loop_of(self, defining_block: Block, user: Block) -> bool:
        loop = self.loop_of[defining_block]
        return (
            loop is not None
            and self.visit_order[user] > self.visit_order[loop.ends[_K.LoopBackEdge]]
        )

    def visit_block(self, block: Block, kind: BranchKind | None) -> None:
        if block in self.visit_order:
            raise Violation(
                self.last_block, f"leads to %{block.name}, which is already in the nest"
            )
        self.visit_order[block] = len(self.visit_order)
        self.loop_of[block] = self.scopes[-1].loop if self.scopes else None
        self.last_block, terminator = block, block.terminator
        if kind is None:
            if isinstance(terminator, (Branch, Switch, Opaque)):
                raise Violation(block, f"ends in '{terminator.opcode}' and has no dx.BranchKind")
            return
        expected = {"If": Branch, "Switch": Switch}.get(_BEGINS.get(kind, ""), Jump)
        may_return = kind in _END_OF.values() and not terminator.edges
        if not isinstance(terminator, expected) and not may_return:
            raise Violation(block, f"has the wrong terminator for {kind.name}")

    def follow_path(self, block: Block, predecessor: Block | None) -> Iterator[ScopeEvent]:
        """Yield the events from `block` on, until a block begins a scope or the path ends."""
        while True:
            kind = get_branch_kind(self.function, block)
            if kind and (kind in _END_OF.values() or kind is _K.LoopBackEdge):
                self.visit_end(predecessor or block, block, kind)
                return
            self.visit_block(block, kind)
            if kind in _BEGINS:
                self.scopes.append(_Scope(block, kind, self.scopes[-1] if self.scopes else None))
                yield ScopeEvent(f"{_BEGINS[kind]}_Begin", block)
                return
            if kind in _STRUCTURED_EXITS:
                yield self.visit_structured_exit(block, kind)
                return
            yield ScopeEvent("Body", block)
            if not block.successors:
                return
            predecessor, block = block, block.successors[0]

    def visit_end(self, predecessor: Block, end: Block, kind: BranchKind) -> None:
        scope = self.scopes[-1] if self.scopes else None
        if kind is _K.SwitchEnd and scope:
            scope = scope.scope_with_end
        if kind not in (_K.IfEnd, _K.SwitchEnd):
            raise Violation(
                predecessor, f"reaches the {kind.name} %{end.name} with no break or continue"
            )
        self.record_end(scope, predecessor, end, kind)

    def visit_structured_exit(self, block: Block, kind: BranchKind) -> ScopeEvent:
        event, expected = _STRUCTURED_EXITS[kind]
        (target,) = block.successors
        if get_branch_kind(self.function, target) is not expected:
            raise Violation(block, f"is a {kind.name}, but %{target.name} is not a {expected.name}")
        scope = self.scopes[-1] if self.scopes else None
        self.record_end(
            scope and (scope.switch if kind is _K.SwitchBreak else scope.loop),
            block,
            target,
            expected,
        )
        return ScopeEvent(event, block)

    def record_end(
        self, scope: _Scope | None, predecessor: Block, end: Block, kind: BranchKind
    ) -> None:
        is_matching_end = scope and (kind is _K.LoopBackEdge or _END_OF.get(scope.kind) is kind)
        if not scope or not is_matching_end or scope.ends.setdefault(kind, end) is not end:
            raise Violation(
                predecessor, f"leads to %{end.name}, not the innermost scope's {kind.name}"
            )

    def visit_next_arm(self, scope: _Scope) -> Iterator[ScopeEvent]:
        first = scope.arms.pop()
        if scope.name == "Switch":
            yield ScopeEvent("Switch_Case", None)
        elif scope.is_entered and get_branch_kind(self.function, first) is not _K.IfEnd:
            yield ScopeEvent("If_Else", None)
        scope.is_entered, self.last_block = True, scope.block
        yield from self.follow_path(first, scope.block)

    def close_scope(self, scope: _Scope) -> Iterator[ScopeEvent]:
        if scope.name == "Loop":
            yield ScopeEvent("Body", self.visit_latch(scope))
        kind = _END_OF.get(scope.kind)
        if kind and kind not in scope.ends:
            raise Violation(scope.block, f"is a {scope.kind.name}, but nothing reaches its end")
        end = scope.ends[kind] if kind else None
        if end:
            self.visit_block(end, kind)
        yield ScopeEvent(f"{scope.name}_End", end)
        if end and end.successors:
            yield from self.follow_path(end.successors[0], end)

    def visit_latch(self, scope: _Scope) -> Block:
        latch = scope.ends.get(_K.LoopBackEdge)
        if latch is None:
            raise Violation(scope.block, "begins a loop that has no LoopBackEdge")
        self.visit_block(latch, _K.LoopBackEdge)
        if latch.successors != scope.block.successors:
            raise Violation(latch, "is a LoopBackEdge that does not go to its loop's header")
        if not latch.body.isspace() and not all(i.is_debug for i in latch.instructions):
            raise Violation(latch, "is a LoopBackEdge, and so must be empty")
        return latch


def walk_scopes(function: Function) -> Iterator[ScopeEvent]:
    """Yield the scope events of `function`. Raises `Violation` if the nest is malformed."""
    return _ScopeIterator(function).generate_events()


def verify_scopenest(function: Function) -> None:
    """Raise `Violation` unless DXC's iterator passes all its assertions on `function`."""
    for _, block in walk_scopes(function):
        if block and isinstance(block.terminator, Unreachable):
            raise Violation(block, "ends in 'unreachable': a block with no successors must 'ret'")
