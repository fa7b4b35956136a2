"""Estimates how many machine instructions a GPU wave issues for an IR instruction.

The model has 32-bit lanes and no vector unit: an operation costs one instruction for each word of
its type, and a change of type or a constant element index costs none. It also decides which
instructions are *speculatable*: free of side effects and of undefined behavior for any operands.
"""

from __future__ import annotations

from typing import Final, NamedTuple
from weakref import WeakKeyDictionary

from ..ir import Block, Instruction, Module
from ..ir.folding import parse_integer
from ..ir.operations import Operation
from ..ir.templates import Template, TemplateReader
from ..ir.types import Type

_32_BIT_ADDRESS_SPACES: Final = (2, 3, 5, 6)
_DIVISIONS: Final = ("udiv", "urem", "sdiv", "srem")
_CONSTANT_DIVISION_COST: Final = 5
_OTHER_COSTS: Final = {"call": 4, "frem": 16, "udiv": 20, "urem": 20, "sdiv": 24, "srem": 24}
"""For instructions that are not speculatable. Any other is a memory access, with its wait."""
_MEMORY_ACCESS_COST: Final = 2
_MAX_FREE_INSTRUCTIONS: Final = 32
"""A block with this many more instructions than a cost limit is assumed to exceed it."""


def _create_cost_table() -> dict[str, int]:
    opcodes = {
        0: "bitcast freeze trunc fneg extractvalue insertvalue shufflevector",
        1: "add sub mul shl lshr ashr and or xor icmp fcmp select fadd fsub fmul zext sext "
        "fptrunc fpext fptoui fptosi uitofp sitofp ptrtoint inttoptr getelementptr",
        10: "fdiv",
    }
    intrinsics = {
        0: "fabs",
        1: "fma fmuladd minnum maxnum minimumnum maximumnum smin smax umin umax copysign floor "
        "ceil trunc rint roundeven nearbyint canonicalize ldexp is.fpclass ctpop bitreverse bswap "
        "fshl fshr uadd.sat usub.sat sadd.sat ssub.sat amdgcn.rcp amdgcn.rsq amdgcn.sqrt "
        "amdgcn.log amdgcn.exp2 amdgcn.sin amdgcn.cos amdgcn.fract amdgcn.fmed3 amdgcn.class "
        "amdgcn.frexp.mant amdgcn.frexp.exp amdgcn.mul.u24 amdgcn.mul.i24 amdgcn.mulhi.u24 "
        "amdgcn.mulhi.i24 amdgcn.ubfe amdgcn.sbfe amdgcn.alignbyte amdgcn.perm amdgcn.fmad.ftz",
        2: "abs ctlz cttz frexp",
        6: "round exp2 log2 minimum maximum",
        16: "sqrt exp log log10",
    }
    table = {name: cost for cost, names in opcodes.items() for name in names.split()}
    for cost, names in intrinsics.items():
        table.update({f"llvm.{name}": cost for name in names.split()})
    return table


_COSTS_PER_WORD: Final = _create_cost_table()
"""The operations that are speculatable for any operands."""


class _CostCache(NamedTuple):
    """The speculation costs of a module's instructions, which do not depend on names of values."""

    reader: TemplateReader
    costs: dict[Template, int | None]


_cost_caches: Final[WeakKeyDictionary[Module, _CostCache]] = WeakKeyDictionary()


def count_words(type_: Type) -> int:
    """Return the number of 32-bit registers that a value of `type_` takes in each lane."""
    if type_.kind == "struct":
        return sum([count_words(member) for member in type_.members])
    if type_.is_composite:
        return type_.length * count_words(type_.members[0])
    if type_.kind == "pointer":
        return 1 if type_.address_space in _32_BIT_ADDRESS_SPACES else 2
    return max((type_.bits + 31) // 32, 1)


def get_speculation_cost(operation: Operation) -> int | None:
    """Return the cost of `operation`, or None unless it is speculatable."""
    name, operands = operation.name, operation.operands
    if name in ("extractelement", "insertelement"):
        return 0 if operands[-1].is_constant else None
    if name in _DIVISIONS:
        bits = operation.type.bits
        divisor = parse_integer(operands[1].value, bits) if 1 < bits <= 32 else None
        return None if divisor in (None, 0, (1 << bits) - 1) else _CONSTANT_DIVISION_COST
    cost = _COSTS_PER_WORD.get(name)
    if not cost:
        return cost
    if name in ("icmp", "fcmp"):
        return max(operation.type.length, 1)
    words = count_words(operation.type)
    if name in ("zext", "sext") and operands[0].type.bits == 32:
        return words - 1
    is_wide = operation.type.scalar.bits > 32 or operands[0].type.scalar.bits > 32
    if is_wide and name in ("mul", "fptoui", "fptosi", "uitofp", "sitofp"):
        return 4 * words
    return cost * words


def get_block_speculation_cost(block: Block, module: Module, max_cost: int) -> int | None:
    """Return the cost of the body of `block`, or None if it is not speculatable or exceeds
    `max_cost`."""
    if len(block.definitions) > max_cost + _MAX_FREE_INSTRUCTIONS:
        return None
    if block.count_keywords("load", "store", "uselistorder"):
        return None
    cache = _cost_caches.get(module)
    if cache is None:
        cache = _cost_caches[module] = _CostCache(TemplateReader(module, ()), {})
    templates, names = cache.reader.read(block.body)
    total = name_index = 0
    for template in templates:
        if not template.is_ignored:
            if template not in cache.costs:
                text = template.format(names[name_index : name_index + template.name_count])
                cache.costs[template] = get_speculation_cost(Operation(Instruction(text), module))
            cost = cache.costs[template]
            if cost is None or total + cost > max_cost:
                return None
            total += cost
        name_index += template.name_count
    return total


def estimate_block_cost(block: Block, module: Module) -> int:
    """Return the cost of the body of `block`, whatever its instructions are."""
    total = 0
    for instruction in block.instructions:
        if not instruction.is_debug:
            cost = get_speculation_cost(Operation(instruction, module))
            total += (
                _OTHER_COSTS.get(instruction.opcode, _MEMORY_ACCESS_COST) if cost is None else cost
            )
    return total
