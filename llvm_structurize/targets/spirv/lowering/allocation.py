"""Creates the storage of each object, with its new variable and its initial contents."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod

from ....ir.constants import Aggregate, Constant, Undefined, parse_constant
from ....ir.ir_builder import IRValue
from ....ir.types import I32, VOID, Type, get_pointer_type
from .addressing import get_extent
from .bit_packing import pack_words
from .congruence import Congruence
from .context import Context, is_hlsl_entry_point
from .errors import LoweringError
from .objects import PRIVATE_SPACE, MemoryObject, ObjectKind
from .resources import BufferStorage, Descriptor, ImageStorage, UniformStorage
from .storage import Address, Storage
from .values import Offset
from .variables import InterfaceStorage, VariableStorage

_MAX_INITIALIZER_WORDS = 65532
"""The maximum number of operands of an `OpConstantComposite`."""


def get_storage(context: Context, target: MemoryObject) -> Storage:
    """Return the storage of `target` in the current function."""
    if target not in context.storages:
        context.storages[target] = _create_storage(context, target)
    return context.storages[target]


def _create_storage(context: Context, target: MemoryObject) -> Storage:
    builder = context.builder
    if target.kind is ObjectKind.INTERFACE:
        return InterfaceStorage(builder, target, context.layout)
    if target.binding is None:
        return _create_variable(context, target)
    descriptor = Descriptor(
        builder, target, _define_resource_name(context, target), context.declared_indices
    )
    if target.kind is ObjectKind.UNIFORM:
        return UniformStorage(builder, target, descriptor, context.layout)
    kind = BufferStorage if target.kind is ObjectKind.BUFFER else ImageStorage
    return kind(builder, target, descriptor)


def _get_variable_name(context: Context, target: MemoryObject) -> str:
    """Return an unused global name that keeps the name of `target` for debuggers."""
    name = "".join([c if c.isascii() and c.isalnum() else "_" for c in target.name.lstrip("@")])
    name = f"@_{name}.{target.id}" if name[0].isdigit() else f"@{name}.{target.id}"
    while name in context.shared.objects.variables:
        name += "_"
    return name


def _define_resource_name(context: Context, target: MemoryObject) -> str:
    """Define the string that names `target`. LLVM merges resources that have the same name."""
    shared, variable = context.shared, _get_variable_name(context, target)
    if target not in shared.resource_names:
        name = target.name
        while name in shared.resource_names.values():
            name += f".{target.id}"
        shared.resource_names[target] = name
        data = name.encode() + b"\0"
        escaped = "".join([f"\\{byte:02X}" for byte in data])
        shared.global_definitions[variable] = (
            f'{variable} = private constant [{len(data)} x i8] c"{escaped}"'
        )
    return variable


def _create_variable(context: Context, target: MemoryObject) -> VariableStorage:
    builder, kind = context.builder, target.kind
    is_push_constant = kind is ObjectKind.PUSH_CONSTANT
    size = (
        get_extent(target.type, context.layout) if is_push_constant and target.type else target.size
    )
    storage = VariableStorage(builder, target, size)
    if kind is ObjectKind.LOCAL or (kind is ObjectKind.PRIVATE and not context.shared.is_library):
        storage.contents = builder.create_argument(VOID, "")
    if kind is ObjectKind.LOCAL:
        storage.base = builder.emit_in_prologue(get_pointer_type(0), f"alloca {storage.type_text}")
        return storage
    space = PRIVATE_SPACE if kind is ObjectKind.PRIVATE else target.address_space
    storage.base = builder.create_argument(
        get_pointer_type(space), _get_variable_name(context, target)
    )
    storage.is_in_struct = is_push_constant
    if is_push_constant:
        definition = f"external hidden addrspace({space}) global {{ {storage.type_text} }}"
    else:
        initializer = (
            "undef" if kind is ObjectKind.WORKGROUP else _format_initializer(context, storage)
        )
        definition = f"internal addrspace({space}) global {storage.type_text} {initializer}"
    context.shared.global_definitions[storage.base.name] = f"{storage.base.name} = {definition}"
    return storage


def _format_initializer(context: Context, storage: VariableStorage) -> str:
    """Return the initializer of `storage`, whose cells are words unless it is all zeros."""
    target = storage.target
    if target.type is None or target.initializer is None:
        return "undef"
    if target.is_zero_initialized:
        return "zeroinitializer"
    if storage.cell_count > _MAX_INITIALIZER_WORDS:
        raise LoweringError(
            f"the {target} has an initializer of {storage.cell_count} words, and the limit is "
            f"{_MAX_INITIALIZER_WORDS}: use a buffer"
        )
    data = bytearray(4 * storage.cell_count)
    constant = parse_constant(target.type.text, target.initializer, context.shared.module.types)
    for offset, type_, leaf in _find_constant_leaves(context, constant, target.type, 0):
        words = pack_words(context.builder, context.lower_constant(leaf, type_), type_)
        bits = sum([(word.constant or 0) << 32 * index for index, word in enumerate(words)])
        size = context.layout.get_layout(type_).store_size
        data[offset : offset + size] = bits.to_bytes(size, "little")
    cells = [int.from_bytes(data[n : n + 4], "little", signed=True) for n in range(0, len(data), 4)]
    return f"[{', '.join([f'i32 {cell}' for cell in cells])}]"


def _find_constant_leaves(
    context: Context, constant: Constant, type_: Type, offset: int
) -> Iterator[tuple[int, Type, Constant]]:
    if isinstance(constant, Aggregate) and type_.is_aggregate:
        for index, element in enumerate(constant.elements):
            start = offset + context.layout.get_member_offset(type_, index)
            yield from _find_constant_leaves(context, element, type_.get_member(index), start)
    elif not isinstance(constant, Undefined) and type_.kind != "target":
        yield offset, type_, constant


def initialize_workgroup_memory(context: Context, accessed: set[MemoryObject]) -> None:
    """Emit the stores that give the workgroup variables in `accessed` their initial contents.

    An initializer on the variable would need an optional feature, and could only be zero.
    """
    variables = sorted([each for each in accessed if each.kind is ObjectKind.WORKGROUP], key=hash)
    if variables and context.stage in ("vertex", "pixel"):
        raise LoweringError(f"a {context.stage} shader cannot access the {variables[0]}")
    variables = [each for each in variables if each.initializer]
    if is_hlsl_entry_point(
        context.attributes
    ):  # `groupshared` is undefined, but clang writes zeros.
        variables = [each for each in variables if not each.is_zero_initialized]
    if variables and "hlsl.numthreads" not in context.attributes:
        raise LoweringError(
            f"only an entry point with a workgroup size can initialize the {variables[0]}"
        )
    for variable in variables:
        _emit_initialization_loop(context, variable)
    if variables:
        context.builder.emit_effect(
            VOID, "call void @llvm.spv.group.memory.barrier.with.group.sync()"
        )


def _emit_initialization_loop(context: Context, variable: MemoryObject) -> None:
    builder, storage = context.builder, get_storage(context, variable)
    assert isinstance(storage, VariableStorage)
    cell_size, cell_count = storage.cell_size, storage.cell_count
    zero = builder.get_constant(I32, 0)
    source = None
    if not variable.is_zero_initialized:
        table = context.shared.objects.create_object(ObjectKind.PRIVATE, f"{variable.name}.initial")
        table.type, table.size = variable.type, variable.size
        table.initializer = variable.initializer
        source = get_storage(context, table)
    lane_count = prod(map(int, context.attributes["hlsl.numthreads"].split(",")))

    def store_cell(state: list[IRValue]) -> list[IRValue]:
        address = Address(Offset(0, cell_size, state[0]), Congruence(cell_size), zero)
        cell = source.load_word(address) if source else builder.get_constant(storage.cell_type, 0)
        storage.store_word(address, cell)
        return [state[0] + lane_count]

    lane = builder.emit_intrinsic(I32, "llvm.spv.flattened.thread.id.in.group")
    builder.create_loop([lane], lambda state: state[0].compare("ult", cell_count), store_cell)
