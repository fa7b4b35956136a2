"""Fix-ups of constants that naga or Tint cannot read."""

from __future__ import annotations

from .encoding import Id, Instruction, Operand
from .module import SpirvModule

_EXPONENT_MASKS = {16: 0x7C00, 32: 0x7F800000, 64: 0x7FF00000}
"""By float width, within the constant's most significant word."""


def define_undefined_elements(module: SpirvModule) -> None:
    """Define the undefined elements of constant vectors in `module`, on which Tint crashes."""
    parts = {
        id_
        for each in module.declarations
        if each.name == "OpConstantComposite"
        for id_ in each.ids
    }
    module.declarations = [
        Instruction("OpConstantNull", each.operands)
        if each.name == "OpUndef" and each.result in parts
        else each
        for each in module.declarations
    ]


def compute_nonfinite_constants(module: SpirvModule) -> None:
    """naga rejects an infinite or NaN literal, so each function computes those that it uses."""
    nonfinite: set[Operand | None] = set()
    for each in module.declarations:
        is_composite = each.name == "OpConstantComposite" and not nonfinite.isdisjoint(each.ids)
        if is_composite or (each.name == "OpConstant" and _is_nonfinite(module, each)):
            nonfinite.add(each.result)
    if not nonfinite:
        return
    code: list[Instruction] = []
    computed: dict[Id, Id] = {}
    prologue: list[Instruction] = []
    prologue_index = 0

    def compute(operand: Operand) -> Operand:
        if not (isinstance(operand, Id) and operand in nonfinite):
            return operand
        if operand not in computed:
            constant = module.definitions[operand]
            if constant.name == "OpConstant":
                prologue.extend(_compute_scalar(module, constant))
            else:
                elements = [compute(element) for element in constant.operands[2:]]
                prologue.append(
                    module.define("OpCompositeConstruct", constant.operands[0], *elements)
                )
            computed[operand] = prologue[-1].get_id(1)
        return computed[operand]

    for each in module.code:
        code.append(Instruction(each.name, tuple(map(compute, each.operands))))
        if each.name == "OpVariable" or (each.name == "OpLabel" and not prologue_index):
            prologue_index = len(code)
        elif each.name == "OpFunctionEnd":
            code[prologue_index:prologue_index] = prologue
            computed, prologue, prologue_index = {}, [], 0
    module.code = code


def _is_nonfinite(module: SpirvModule, constant: Instruction) -> bool:
    name, (_, bits, *_) = module.definitions[constant.get_id(0)]
    mask = _EXPONENT_MASKS[int(bits)] if name == "OpTypeFloat" else 0
    return bool(mask) and int(constant.operands[-1]) & mask == mask


def _compute_scalar(module: SpirvModule, constant: Instruction) -> list[Instruction]:
    """Return instructions whose last has the value of `constant`. Other widths convert a float."""
    type_, top = constant.get_id(0), int(constant.operands[-1])
    bits = module.definitions[type_].operands[1]
    if bits == 16:
        top = top >> 15 << 31 | 0x7F800000 | (top & 0x3FF) << 13
    elif bits == 64:
        is_nan = top & 0xFFFFF or constant.operands[2]
        top = top & 0xFF800000 | bool(is_nan) << 22
    single = module.define(
        "OpBitcast", module.declare("OpTypeFloat", 32), module.get_word_constant(top)
    )
    return (
        [single] if bits == 32 else [single, module.define("OpFConvert", type_, single.get_id(1))]
    )
