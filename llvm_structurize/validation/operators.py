"""What an instruction computes, apart from its operands, and whether it has side effects."""

from __future__ import annotations

from typing import Final, final

from ..ir import Instruction, Module
from ..ir.types import VOID, Type

# The kinds of operator that the validator interprets. It only compares the others.
UNINTERPRETED: Final = 0
NOT: Final = 1
AND: Final = 2
OR: Final = 3
XOR: Final = 4
SELECT: Final = 5
COMPARE: Final = 6
ADD: Final = 7
SUBTRACT: Final = 8
EXTRACT_VALUE: Final = 9
INSERT_VALUE: Final = 10
MEMBER: Final = 11
"""One member of an aggregate."""
AGGREGATE: Final = 12
"""The aggregate whose members are the operands."""
FAST_MATH: Final = 13
"""Its first operand, after phis with fast-math flags. Each other operand is an i1 that says
whether one of those phis had the corresponding flag of `VALUE_FLAGS`."""
FROZEN: Final = 14
"""The result of one `freeze` of its first operand. The second is a symbol for the chosen value."""

VALUE_FLAGS: Final = ("nnan", "ninf", "nsz")
"""The fast-math flags that can change the value of a phi."""

_INVERSE_PAIRS: Final = {
    "icmp": "ne:eq uge:ult ule:ugt sge:slt sle:sgt",
    "fcmp": "true:false une:oeq ule:ogt ult:oge uge:olt ugt:ole ueq:one uno:ord",
}
_CANONICAL_INVERSES: Final = {
    (opcode, pair.split(":")[0]): pair.split(":")[1]
    for opcode, pairs in _INVERSE_PAIRS.items()
    for pair in pairs.split()
}
_LOGIC_KINDS: Final = {"and": AND, "or": OR, "xor": XOR}
_PURE_OPCODES: Final = frozenset(
    "add sub mul shl lshr ashr and or xor icmp fneg fadd fsub fmul fdiv frem fcmp select trunc "  # noqa: SIM905
    "zext sext fptrunc fpext fptoui fptosi uitofp sitofp ptrtoint ptrtoaddr inttoptr bitcast "
    "addrspacecast getelementptr extractelement insertelement shufflevector extractvalue "
    "insertvalue".split()
)
_PURE_INTRINSICS: Final = tuple(
    f"@llvm.{name}."
    for name in "abs smin smax umin umax ctpop ctlz cttz bswap bitreverse fshl fshr fabs copysign "  # noqa: SIM905
    "fma fmuladd sqrt floor ceil trunc minnum maxnum".split()
)
"""LLVM makes these `speculatable` and `memory(none)`, whatever their declarations say."""
_RESOURCE_HANDLE_CALLEES: Final = (
    "@llvm.spv.resource.getpointer",
    "@llvm.spv.resource.handle",
    "@llvm.dx.resource.getpointer",
    "@llvm.dx.resource.handle",
    "@llvm.dx.resource.casthandle",
    "@dx.op.createHandle",
    "@dx.op.annotateHandle",
)
"""No phi may hold their results, so a structurizer recomputes them. They are assumed pure."""


@final
class Operator:
    """An interned operation: equal operators give equal results for equal operands."""

    __slots__ = ("bits", "flags", "indices", "kind", "predicate", "type")

    def __init__(self, kind: int) -> None:
        self.kind = kind
        self.bits = 0
        """The width of the operands of COMPARE, ADD and SUBTRACT."""
        self.predicate = ""
        self.flags: frozenset[str] = frozenset()
        """Those flags of COMPARE, ADD and SUBTRACT that can make the result poison."""
        self.type: Type = VOID
        """The aggregate's type, for the kinds that work on one."""
        self.indices: list[int] = []


def get_inverse_predicate(instruction: Instruction) -> str | None:
    """Return the canonical predicate whose negation `instruction` computes, if it is a scalar
    compare with a predicate that is not canonical."""
    if instruction.opcode not in _INVERSE_PAIRS or instruction.operands[0].type[0] in "<%":
        return None
    return _CANONICAL_INVERSES.get((instruction.opcode, instruction.flags[-1]))


def create_operator(instruction: Instruction, module: Module) -> Operator:
    """Return a new operator for `instruction` of `module`, with a canonical predicate."""
    opcode = instruction.opcode
    if opcode not in _PURE_OPCODES:
        return Operator(UNINTERPRETED)
    operands, flags = instruction.operands, instruction.flags
    operand_type = module.types.parse(operands[0].type)
    bits = operand_type.bits if operands[0].type[0] == "i" else 0
    operator = Operator(UNINTERPRETED)
    if bits == 1 and not flags and (opcode in _LOGIC_KINDS or opcode == "select"):
        operator.kind = _LOGIC_KINDS.get(opcode, SELECT)
    elif bits and opcode == "icmp":
        operator.kind, operator.bits, operator.flags = COMPARE, bits, frozenset(flags[:-1])
        operator.predicate = get_inverse_predicate(instruction) or flags[-1]
    elif bits and opcode in ("add", "sub"):
        operator.kind = ADD if opcode == "add" else SUBTRACT
        operator.bits, operator.flags = bits, frozenset(flags)
    elif opcode in ("extractvalue", "insertvalue"):
        operator.kind = EXTRACT_VALUE if opcode == "extractvalue" else INSERT_VALUE
        operator.type = operand_type
        operator.indices = [int(operand.value) for operand in operands if not operand.type]
    return operator


def is_pure(instruction: Instruction, module: Module) -> bool:
    """Return whether `instruction` of `module` depends only on its operands, has no side effect,
    and has no undefined behavior apart from that of attributes such as `noundef`."""
    opcode = instruction.opcode
    if opcode in ("udiv", "urem", "sdiv", "srem"):
        return _is_safe_divisor(instruction)
    if opcode != "call":
        return opcode in _PURE_OPCODES
    callee, attributes = instruction.callee, module.attributes
    if "musttail" in instruction.flags or attributes.has_attribute(instruction.text, "noreturn"):
        return False
    if callee.startswith(_RESOURCE_HANDLE_CALLEES):
        return True
    has_bundle = len(instruction.operands) > len(instruction.arguments) + 1
    if has_bundle or not callee.startswith("@llvm."):
        return False
    if callee[1:] in attributes.convergent_functions:  # Its result may depend on other threads.
        return False
    return callee.startswith(_PURE_INTRINSICS) or (
        callee[1:] in attributes.find_functions_with("speculatable")
        and callee[1:] in attributes.find_functions_with("memory(none)")
    )


def _is_safe_divisor(division: Instruction) -> bool:
    """Return whether the divisor of `division` is a scalar constant other than 0 and -1."""
    type_text, divisor = division.operands[1]
    if not (type_text[0] == "i" and divisor.removeprefix("-").isdigit()):
        return False
    return (int(divisor) + 1) % (1 << int(type_text[1:])) > 1
