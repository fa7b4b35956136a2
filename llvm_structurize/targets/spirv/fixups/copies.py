"""Adds the copies that a consumer needs, and removes LLVM's redundant ones."""

from __future__ import annotations

from .encoding import Id, Instruction
from .module import SpirvModule

_AFTER_SCOPE = 3
"""Where a subgroup operation's own operands begin. An atomic's pointer is before it."""


def remove_handle_copies(module: SpirvModule) -> None:
    """Use a buffer's variable directly, where LLVM goes through a copy of its address."""
    variables = {each.result for each in module.declarations if each.name == "OpVariable"}
    for index, each in enumerate(module.code):
        if each.name.endswith("AccessChain"):
            base = module.definitions[each.get_id(2)]
            if base.name == "OpCopyObject" and base.operands[2] in variables:
                module.code[index] = each.replace_operand(2, base.operands[2])
                module.definitions[each.get_id(1)] = module.code[index]


def copy_distant_operands(module: SpirvModule) -> None:
    """Give subgroup operations, atomics and switches a copy of each operand in their own block.

    naga aborts on a subgroup operation whose operand was defined inside an earlier construct, and
    rejects such an atomic. Tint gives the cases of a switch the wrong type if the selector is a
    phi, or from such a construct.
    """
    computed = {each.result for each in module.code}
    in_block: set[Id | None] = set()
    code: list[Instruction] = []
    for each in module.code:
        is_switch, is_subgroup = each.name == "OpSwitch", each.name.startswith("OpGroupNonUniform")
        indices = [0] if is_switch else range(_AFTER_SCOPE, len(each.operands) * is_subgroup)
        if each.name.startswith("OpAtomic"):
            indices = range(_AFTER_SCOPE, len(each.operands))
        for index in indices:
            operand = each.operands[index]
            if isinstance(operand, Id) and operand in computed and operand not in in_block:
                type_ = module.definitions[operand].get_id(0)
                # Tint sees through `OpCopyObject`. A merge instruction must stay last.
                name, count = ("OpBitwiseOr", 2) if is_switch else ("OpCopyObject", 1)
                copy = module.define(name, type_, *[operand] * count)
                code.insert(len(code) - is_switch, copy)
                each = each.replace_operand(index, copy.get_id(1))
        code.append(each)
        if each.name == "OpLabel":
            in_block = set()
        elif each.name != "OpPhi":
            in_block.add(each.result)
    module.code = code
