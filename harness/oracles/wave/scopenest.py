"""The scope-nested form, read from `dx.BranchKind` alone.

The metadata does not name a scope's end. The first block of the matching kind that is reached from
inside the scope becomes its join, and every later one must be the same block.
"""

from enum import IntEnum

from harness.oracles.wave.scopes import Form, Scope

BranchKind = IntEnum(
    "BranchKind",
    "IfBegin IfEnd IfNoEnd SwitchBegin SwitchEnd SwitchNoEnd SwitchBreak"
    " LoopBegin LoopExit LoopNoEnd LoopBreak LoopContinue LoopBackEdge",
)

_OPENS = {
    BranchKind.IfBegin: "if",
    BranchKind.IfNoEnd: "if",
    BranchKind.SwitchBegin: "switch",
    BranchKind.SwitchNoEnd: "switch",
}
_JUMPS = {
    BranchKind.SwitchBreak: BranchKind.SwitchEnd,
    BranchKind.LoopBreak: BranchKind.LoopExit,
    BranchKind.LoopContinue: BranchKind.LoopBackEdge,
}
_BEGINS = {
    BranchKind.IfEnd: (BranchKind.IfBegin,),
    BranchKind.SwitchEnd: (BranchKind.SwitchBegin,),
    BranchKind.LoopExit: (BranchKind.LoopBegin,),
    BranchKind.LoopBackEdge: (BranchKind.LoopBegin, BranchKind.LoopNoEnd),
}


def _classify_terminator(block):
    if block.opcode == "switch":
        return "switch"
    return "if" if len(block.successors) == 2 else None


class ScopeNest(Form):
    name = "scopenest"

    def analyze_function(self):
        self.preheaders = {}

    def open_scopes(self, block, scope):
        name, kind = block.name, block.branch_kind
        is_valid = kind in (None, *BranchKind) and _OPENS.get(kind) == _classify_terminator(block)
        self.require(is_valid, name, f"has a terminator that does not match its kind, {kind}")
        if preheader := self.preheaders.get(name):
            scope = Scope("continue", Scope("repeat", scope, preheader, name), preheader)
        if kind in (BranchKind.LoopBegin, BranchKind.LoopNoEnd):
            self.require(block.successors, name, "begins a loop that has no header")
            self.preheaders[block.default_target] = name
            return Scope("break", scope, name)
        return Scope(_OPENS[kind], scope, name) if kind in _OPENS else scope

    def find_ended_scope(self, block, target, scope):
        name, kind, target_kind = block.name, block.branch_kind, self.blocks[target].branch_kind
        if kind == BranchKind.LoopBackEdge:
            self.require(target == scope.join, name, "is a latch that does not target its header")
            self.require(not block.body, name, "is a latch that is not empty")
            return scope
        self.require(
            _JUMPS.get(kind, target_kind) == target_kind,
            name,
            "is a jump that does not target its scope's end",
        )
        if target_kind not in _BEGINS:
            return None
        ended = self._find_ended_scope(kind, target_kind, scope)
        header_kind = ended and self.blocks[ended.header].branch_kind
        is_valid = header_kind in _BEGINS[target_kind] and ended.join in (None, target)
        self.require(
            is_valid, name, f"may not branch to the {BranchKind(target_kind).name} {target}"
        )
        ended.join = target
        return ended

    def _find_ended_scope(self, kind, target_kind, scope):
        if kind == BranchKind.SwitchBreak:
            return scope.find_innermost("switch", "break")
        if kind == BranchKind.LoopBreak:
            return scope.find_innermost("break")
        if kind == BranchKind.LoopContinue:
            return scope.find_innermost("continue")
        return scope if target_kind in (BranchKind.IfEnd, BranchKind.SwitchEnd) else None
