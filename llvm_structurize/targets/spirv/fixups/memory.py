"""Fix-ups of memory accesses, atomics and barriers."""

from __future__ import annotations

from ..markers import (
    ACQUIRE,
    ACQUIRE_RELEASE,
    IMAGE_MEMORY,
    UNIFORM_MEMORY,
    WORKGROUP_MEMORY,
    Marker,
    decode_marker,
)
from .encoding import Id, Instruction, Operand, create_instruction
from .grammar import ALIGNED, DECORATIONS, STORAGE_CLASSES
from .module import SpirvModule

_SEQUENTIALLY_CONSISTENT = 0x10
_DEVICE_SCOPE, _WORKGROUP_SCOPE = 1, 2


def remove_alignments(module: SpirvModule) -> None:
    """LLVM puts `Aligned` on every access. Only physical pointers need it, and naga rejects it."""
    for index, (name, operands) in enumerate(module.code):
        position = {"OpLoad": 3, "OpStore": 2}.get(name, len(operands))
        if position < len(operands):
            remaining = int(operands[position]) & ~ALIGNED
            module.code[index] = create_instruction(
                name, *operands[:position], *[remaining] * bool(remaining)
            )


def set_barrier_semantics(module: SpirvModule) -> None:
    """Name the storage classes in each barrier, and drop the ordering that Vulkan lacks."""
    has_images = any(each.name == "OpTypeImage" for each in module.declarations)
    for index, instruction in enumerate(module.code):
        if instruction.name in ("OpControlBarrier", "OpMemoryBarrier"):
            semantics = module.get_constant_value(instruction.get_id(-1))
            if instruction.name == "OpMemoryBarrier":
                semantics |= UNIFORM_MEMORY | WORKGROUP_MEMORY | IMAGE_MEMORY * has_images
            elif semantics == _SEQUENTIALLY_CONSISTENT:
                semantics = ACQUIRE_RELEASE | WORKGROUP_MEMORY
            module.code[index] = instruction.replace_operand(
                -1, module.get_word_constant(semantics)
            )


def replace_placeholders(module: SpirvModule) -> None:
    """Replace each instruction that has a marker by the one that the marker names."""
    markers: dict[Operand | None, Marker] = {}
    preamble = []
    for each in module.preamble:
        is_location = each.name == "OpDecorate" and each.operands[1] == DECORATIONS["Location"]
        # A marker is on a constant if LLVM has folded its instruction, and is then only removed.
        if is_location and module.definitions[each.get_id(0)].name != "OpVariable":
            markers[each.operands[0]] = decode_marker(int(each.operands[2]))
        else:
            preamble.append(each)
    module.preamble = preamble
    code: list[Instruction] = []
    remaining = iter(module.code)
    for each in remaining:
        marker = markers.get(each.result)
        if marker and marker.operation == "strict":
            module.decorate(each.get_id(1), "NoContraction")
        elif marker:
            values: list[Id] = []
            while len(values) < marker.value_count:
                following = next(remaining)
                if following.name == "OpStore":
                    values.append(following.get_id(1))
                else:
                    code.append(following)
            each = _expand_placeholder(module, each, marker, values)
        code.append(each)
    module.code = code


def _expand_placeholder(
    module: SpirvModule, load: Instruction, marker: Marker, values: list[Id]
) -> Instruction:
    name, (type_, result, pointer) = marker.instruction_name, load.ids
    if marker.operation == "length":
        return create_instruction(name, type_, result, module.definitions[pointer].get_id(2), 0)
    if module.definitions[type_].operands[1] == 64:
        module.require_capability("Int64Atomics")
    if marker.operation == "fadd":
        module.require_capability("AtomicFloat32AddEXT", "SPV_EXT_shader_atomic_float_add")
    is_workgroup = module.get_type(pointer).operands[1] == STORAGE_CLASSES["Workgroup"]
    literals = [_WORKGROUP_SCOPE if is_workgroup else _DEVICE_SCOPE, marker.semantics]
    if marker.operation == "cmpxchg":  # These are the semantics if the comparison fails.
        acquires = marker.semantics & (ACQUIRE | ACQUIRE_RELEASE)
        literals.append(acquires and ACQUIRE | UNIFORM_MEMORY | WORKGROUP_MEMORY)
    results = [] if marker.operation == "store" else [type_, result]
    return create_instruction(
        name, *results, pointer, *map(module.get_word_constant, literals), *values
    )
