"""Gives signed operations signed types.

LLVM declares every integer type unsigned, and lets the opcode say how to read the bits. That is
valid, but naga goes by the type, and computes the unsigned operation. Casts cost nothing:

    %q = OpSDiv %uint %a %b      =>      %sa = OpBitcast %int %a
                                         %sb = OpBitcast %int %b
                                         %sq = OpSDiv %int %sa %sb
                                         %q = OpBitcast %uint %sq

For an atomic minimum or maximum the type is the variable's, so all its accesses get such casts.
"""

from __future__ import annotations

from .encoding import Id, Instruction, create_instruction
from .grammar import SIGNED_EXTENDED_INSTRUCTIONS
from .module import SpirvModule

_SIGNED_OPERATIONS = (
    "OpSDiv",
    "OpSRem",
    "OpShiftRightArithmetic",
    "OpSConvert",
    "OpConvertSToF",
    "OpConvertFToS",
)


def cast_signed_operations(module: SpirvModule) -> None:
    """Put each signed arithmetic instruction between casts."""
    types, code = _SignedTypes(module), []
    for each in module.code:
        first = 2 if each.name in _SIGNED_OPERATIONS else None
        if each.name == "OpExtInst" and each.operands[3] in SIGNED_EXTENDED_INSTRUCTIONS.values():
            first = 4
        code += (
            [each]
            if first is None
            else types.insert_signed_casts(each, range(first, len(each.operands)))
        )
    module.code = code


def retype_signed_atomics(module: SpirvModule) -> None:
    """Make each variable signed that has a signed atomic minimum or maximum."""
    signed = [each for each in module.code if each.name in ("OpAtomicSMin", "OpAtomicSMax")]
    variables = {module.get_variable(each.get_id(2)) for each in signed}
    if not variables:
        return
    types, code = _SignedTypes(module), []
    for variable in sorted(variables):
        definition = module.definitions[variable]
        retyped = definition.replace_operand(0, types.get_signed(definition.get_id(0)))
        module.declarations.remove(definition)
        module.declarations.append(retyped)
    for each in module.code:
        is_access = each.name in ("OpLoad", "OpStore") or each.name.startswith("OpAtomic")
        is_pointer = each.name.endswith(("AccessChain", "OpCopyObject"))
        pointer = each.get_id(2 if each.result else 0) if is_access or is_pointer else None
        if pointer is None or module.get_variable(pointer) not in variables:
            code.append(each)
        elif is_pointer:
            code.append(each.replace_operand(0, types.get_signed(each.get_id(0))))
        else:
            values = {
                "OpLoad": [],
                "OpAtomicLoad": [],
                "OpStore": [1],
                "OpAtomicCompareExchange": [6, 7],
            }
            positions = values.get(each.name, [len(each.operands) - 1])
            code += types.insert_signed_casts(each, positions)
    module.code = code


class _SignedTypes:
    def __init__(self, module: SpirvModule) -> None:
        self._module = module
        self._signed: dict[Id, Id] = {}

    def get_signed(self, type_: Id) -> Id:
        """Return the type that is like `type_` but has signed integers."""
        if type_ not in self._signed:
            self._signed[type_] = self._declare_signed(type_)
        return self._signed[type_]

    def _declare_signed(self, type_: Id) -> Id:
        module = self._module
        name, (_, *operands) = module.definitions[type_]
        if name == "OpTypeInt":
            return module.declare(name, operands[0], 1)
        position = 1 if name == "OpTypePointer" else 0
        member = operands[position] if operands else None
        if not isinstance(member, Id) or self.get_signed(member) == member:
            return type_
        operands[position] = self.get_signed(member)
        # An aggregate is distinguished from an equal one by its decorations.
        signed = module.declare(
            name, *operands, is_unique=name not in ("OpTypeVector", "OpTypePointer")
        )
        annotations = [each for each in module.find_annotations(type_) if "Name" not in each.name]
        module.preamble += [each.replace_operand(0, signed) for each in annotations]
        return signed

    def insert_signed_casts(
        self, instruction: Instruction, positions: range | list[int]
    ) -> list[Instruction]:
        """Return `instruction` with signed operands at `positions` and a signed result."""
        module, before, after = self._module, [], []
        for position in positions:
            operand = instruction.get_id(position)
            type_ = module.definitions[operand].get_id(0)
            if self.get_signed(type_) != type_:
                before.append(module.define("OpBitcast", self.get_signed(type_), operand))
                instruction = instruction.replace_operand(position, before[-1].get_id(1))
        if instruction.result and self.get_signed(type_ := instruction.get_id(0)) != type_:
            unsigned = instruction.result
            instruction = module.define(
                instruction.name, self.get_signed(type_), *instruction.operands[2:]
            )
            after.append(create_instruction("OpBitcast", type_, unsigned, instruction.get_id(1)))
        return [*before, instruction, *after]
