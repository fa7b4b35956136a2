"""What a compute shader needs from a device, and how it uses its buffers."""

from __future__ import annotations

from itertools import takewhile

from .fixups.encoding import Instruction, decode_binary, read_assembly
from .fixups.grammar import CAPABILITIES, STORAGE_CLASSES
from .fixups.module import SpirvModule
from .lowering.objects import MemoryObject

_FEATURES = {
    CAPABILITIES["Float16"]: "shaderFloat16",
    CAPABILITIES["Float64"]: "shaderFloat64",
    CAPABILITIES["Int8"]: "shaderInt8",
    CAPABILITIES["Int16"]: "shaderInt16",
    CAPABILITIES["Int64"]: "shaderInt64",
    CAPABILITIES["Int64Atomics"]: "shaderBufferInt64Atomics",
    CAPABILITIES["StorageBuffer16BitAccess"]: "storageBuffer16BitAccess",
    CAPABILITIES["AtomicFloat32AddEXT"]: "shaderBufferFloat32AtomicAdd",
}
"""The Vulkan device feature that enables each capability."""


def get_element_type(buffer: MemoryObject) -> str | None:
    """Return the scalar type of all accesses to `buffer`, if there is exactly one.

    Bytes, memory intrinsics and packed fields imply no type.
    """
    types = {
        kind.type.scalar.text if kind.alignment > 1 and kind.type.scalar.bits > 8 else None
        for kind in buffer.accesses
    }
    return types.pop() if len(types) == 1 else None


def find_required_features(output: bytes, filetype: str) -> frozenset[str]:
    """Return the optional Vulkan features that the module `output` needs."""
    instructions = read_assembly(output) if filetype == "asm" else decode_binary(output)
    preamble = takewhile(lambda each: each.name != "OpMemoryModel", instructions)
    capabilities = [each.operands[0] for each in preamble if each.name == "OpCapability"]
    return frozenset(feature for number, feature in _FEATURES.items() if number in capabilities)


def uses_compare_exchange_result(module: SpirvModule) -> bool:
    """Return whether `module` reads the result of an `OpAtomicCompareExchange`."""
    code = module.code
    results = {each.result for each in code if each.name == "OpAtomicCompareExchange"}
    return any(id_ in results and id_ != each.result for each in code for id_ in each.ids)


def get_workgroup_memory_size(module: SpirvModule) -> int:
    """Return the bytes of all workgroup variables of `module`, which are arrays of cells."""

    def get_size(type_: Instruction) -> int:
        if type_.name in ("OpTypeInt", "OpTypeFloat"):
            return int(type_.operands[1]) // 8
        is_array = type_.name == "OpTypeArray"
        length = module.get_constant_value(type_.get_id(2)) if is_array else int(type_.operands[2])
        return length * get_size(module.definitions[type_.get_id(1)])

    return sum(
        get_size(module.definitions[module.definitions[each.get_id(0)].get_id(2)])
        for each in module.declarations
        if each.name == "OpVariable" and each.operands[2] == STORAGE_CLASSES["Workgroup"]
    )
