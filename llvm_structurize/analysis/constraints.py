"""The placement constraints of LLVM's verifier and back ends, for every pass that moves code.

Some calls must stay at the end of their block, and values of some types must not pass through a
phi.
"""

from __future__ import annotations

from enum import Enum, auto
from typing import Final, NamedTuple, final

from ..ir import Block, Function, Instruction, Return
from ..ir.types import Type, TypeTable
from ..ir.value_types import iterate_nested_types


class PlacementConstraint(Enum):
    """What a call requires of the code after it."""

    RETURN = auto()
    """The function's `ret` follows it."""
    UNREACHABLE = auto()
    """`unreachable` follows it, or `llvm.amdgcn.unreachable`."""
    END_OF_BLOCK = auto()
    """The back end lowers it to a terminator, so no code and no phi's copy may follow it."""
    SUSPENSION = auto()
    """Its branch exits a coroutine whose frame may be freed, so no flag may be live across it."""


_CONSTRAINED_CALLEES: Final = {
    "llvm.experimental.deoptimize": PlacementConstraint.RETURN,
    "llvm.amdgcn.cs.chain": PlacementConstraint.UNREACHABLE,
    "llvm.amdgcn.endpgm": PlacementConstraint.END_OF_BLOCK,
    "llvm.spv.discard": PlacementConstraint.END_OF_BLOCK,
    "llvm.coro.suspend": PlacementConstraint.SUSPENSION,
}
_CONSTRAINED_NAMES: Final = list(_CONSTRAINED_CALLEES)
_CONSTRAINED_PREFIXES: Final = tuple(f"@{name}" for name in _CONSTRAINED_NAMES)
_GUARANTEED_TAIL_CONVENTIONS: Final = frozenset(
    ["tailcc", "swifttailcc", "ghccc", "cc10", "cc11", "cc18", "cc20"]
)
"""The calling conventions whose `tail` calls must not grow the stack."""
_TAIL_KEYWORDS: Final = ("musttail", "cc", *sorted(_GUARANTEED_TAIL_CONVENTIONS))

_IGNORED_CALLEES = ("llvm.dbg.", "llvm.lifetime.", "llvm.assume", "llvm.experimental.noalias.")
"""The callees that LLVM allows between a tail call and its `ret`."""

_ALLOCA_ONLY_CALLEES = ("@llvm.lifetime.", "@llvm.gcroot", "@llvm.stackprotector")

_DXIL_HANDLE: Final = "dx.types.Handle"

_PURE_OPCODES = ("getelementptr", "bitcast", "addrspacecast", "select", "extractvalue")
_PURE_CALLEES = (
    "@llvm.spv.resource.getpointer",
    "@llvm.spv.resource.handle",
    "@llvm.dx.resource.getpointer",
    "@llvm.dx.resource.handle",
    "@llvm.dx.resource.casthandle",
    "@dx.op.createHandle",
    "@dx.op.annotateHandle",
)


class ConstrainedCall(NamedTuple):
    call: Instruction
    constraint: PlacementConstraint
    description: str
    """The noun phrase for a diagnostic, such as "a 'musttail' call"."""


def find_constrained_blocks(function: Function, constraint: PlacementConstraint) -> list[Block]:
    """Return the blocks of `function` that call an intrinsic with `constraint`."""
    search = function.module.search
    names = [name for name in _CONSTRAINED_NAMES if _CONSTRAINED_CALLEES[name] is constraint]
    if not any(search.has_intrinsic(name) and name in function.source for name in names):
        return []
    return [
        b
        for b in function.blocks
        if any(constrained.constraint is constraint for constrained in find_constrained_calls(b))
    ]


def find_constrained_calls(block: Block) -> list[ConstrainedCall]:
    """Return the calls of `block` that have a placement constraint, in order."""
    has_return = isinstance(block.terminator, Return)
    may_be_tail = has_return and block.count_keywords(*_TAIL_KEYWORDS) > 0
    if not (may_be_tail or block.find_calls(*_CONSTRAINED_PREFIXES)):
        return []
    calls = [(call, call.callee_name or "") for call in block.find_calls()]
    calls = [(call, name) for call, name in calls if not name.startswith(_IGNORED_CALLEES)]
    constrained = [
        ConstrainedCall(call, constraint, f"a call to @{name}")
        for call, name in calls
        for prefix, constraint in _CONSTRAINED_CALLEES.items()
        if name.startswith(prefix)
    ]
    if calls and has_return:
        last_call = calls[-1][0]
        if "musttail" in last_call.flags:
            constrained.append(
                ConstrainedCall(last_call, PlacementConstraint.RETURN, "a 'musttail' call")
            )
        elif "tail" in last_call.flags and any(
            "".join(flag.split()) in _GUARANTEED_TAIL_CONVENTIONS for flag in last_call.flags
        ):
            constrained.append(
                ConstrainedCall(last_call, PlacementConstraint.RETURN, "a guaranteed tail call")
            )
    return constrained


@final
class PhiRules:
    """The target's restrictions on the types of synthetic phis."""

    def __init__(self, types: TypeTable, is_vulkan: bool = False, is_dxil: bool = False) -> None:
        self._types = types
        self.is_vulkan = is_vulkan
        """Whether pointers are logical, so that no pointer, image or sampler may have a phi."""
        self.is_dxil = is_dxil
        """Whether a resource access must trace back to one handle, so pointer phis are avoided."""

    def find_restriction(self, type_: str) -> str | None:
        """Return "LLVM" or "Vulkan" if that forbids a new phi of `type_`, and otherwise None."""
        parsed = self._types.parse(type_)
        if type_ == "token" or (parsed.name.startswith("dx.") and parsed.name != "dx.Padding"):
            return "LLVM"
        return "Vulkan" if self.is_vulkan and _has_pointer_or_handle(parsed) else None

    def prefers_rematerialization(self, type_: str) -> bool:
        """Return whether a value of `type_` should be rematerialized instead of getting a phi."""
        is_resource = self.is_dxil and _has_pointer_or_handle(self._types.parse(type_))
        return bool(is_resource or self.find_restriction(type_))


def _has_pointer_or_handle(type_: Type) -> bool:
    """Return whether `type_` is or contains one. The fields of a named struct are not examined."""
    return any(
        each.kind in ("pointer", "target") or each.text[1:].strip('"').startswith(_DXIL_HANDLE)
        for each in iterate_nested_types(type_, resolve_names=False)
    )


def get_phi_rules(function: Function, *, logical_pointers: bool = False) -> PhiRules:
    """Return the rules for `function`. Vulkan's apply only with `logical_pointers`."""
    triple = function.module.normalized_triple
    return PhiRules(function.module.types, logical_pointers and triple.is_vulkan, triple.is_dxil)


def can_rematerialize(definition: Instruction) -> bool:
    """Return whether `definition` produces the same value wherever it executes."""
    if definition.opcode == "call":
        return definition.callee.startswith(_PURE_CALLEES)
    return definition.opcode in _PURE_OPCODES


def requires_direct_alloca(user: Block, definition: Instruction) -> bool:
    """Return whether `definition` is an alloca whose use in `user` cannot be replaced by a phi."""
    if definition.opcode != "alloca":
        return False
    return "swifterror" in definition.flags or any(
        definition.result in [operand.value for operand in call.operands]
        for call in user.find_calls(*_ALLOCA_ONLY_CALLEES)
    )
