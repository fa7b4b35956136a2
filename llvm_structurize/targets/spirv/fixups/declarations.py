"""Fix-ups of capabilities and decorations."""

from __future__ import annotations

from .encoding import Id, Operand
from .grammar import BASIC_IMAGE_FORMATS, DECORATIONS, STORAGE_CLASSES
from .module import SpirvModule

_CAPABILITIES_FOR_16_BITS = {
    STORAGE_CLASSES["StorageBuffer"]: "StorageBuffer16BitAccess",
    STORAGE_CLASSES["Input"]: "StorageInputOutput16",
    STORAGE_CLASSES["Output"]: "StorageInputOutput16",
    STORAGE_CLASSES["PushConstant"]: "StoragePushConstant16",
}


def remove_parameter_attributes(module: SpirvModule) -> None:
    """LLVM decorates a library's parameters with attributes that only OpenCL has."""
    decoration = (DECORATIONS["FuncParamAttr"],)
    module.preamble = [
        each
        for each in module.preamble
        if (each.name, each.operands[1:2]) != ("OpDecorate", decoration)
    ]


def mark_read_only_buffers(module: SpirvModule) -> None:
    """LLVM marks the block's member `NonWritable`, and naga looks at the variable."""
    read_only = {
        each.operands[0]
        for each in module.preamble
        if each.name == "OpMemberDecorate" and each.operands[2] == DECORATIONS["NonWritable"]
    }
    for each in module.declarations:
        is_buffer = (
            each.name == "OpVariable" and each.operands[2] == STORAGE_CLASSES["StorageBuffer"]
        )
        if is_buffer and module.definitions[each.get_id(0)].operands[2] in read_only:
            module.decorate(each.get_id(1), "NonWritable")


def require_16_bit_storage(module: SpirvModule) -> None:
    """Add the capability that a 16-bit type needs in each storage class, which LLVM omits."""
    narrow: set[Operand] = set()
    for name, operands in module.declarations:
        if name in ("OpTypeInt", "OpTypeFloat"):
            narrow.update([operands[0]] if operands[1] == 16 else [])
        elif name.startswith("OpType") and any(
            isinstance(o, Id) and o in narrow for o in operands[1:]
        ):
            narrow.add(operands[0])
        elif (
            name == "OpVariable"
            and operands[0] in narrow
            and operands[2] in _CAPABILITIES_FOR_16_BITS
        ):
            module.require_capability(_CAPABILITIES_FOR_16_BITS[int(operands[2])])


def require_image_formats(module: SpirvModule) -> None:
    """Add the capability for the extended image formats, which LLVM omits."""
    for name, operands in module.declarations:
        if name == "OpTypeImage" and operands[7] not in BASIC_IMAGE_FORMATS.values():
            module.require_capability("StorageImageExtendedFormats")
