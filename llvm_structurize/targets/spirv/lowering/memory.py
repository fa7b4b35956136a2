"""Rules for `load`, `store`, `memcpy`, `memmove` and `memset`."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ....ir.ir_builder import IRValue
from ....ir.operations import Operation, TypedOperand
from ....ir.types import I32, Type
from .accesses import get_address, get_promised_alignment, refine_congruence
from .allocation import get_storage
from .bit_operations import get_constant_like
from .congruence import UNKNOWN
from .context import Context, Rule
from .errors import LoweringError
from .objects import MemoryObject, ObjectKind
from .points_to import MEMORY_COPIES, MEMORY_FILLS
from .storage import Address, Storage
from .values import (
    Lowered,
    create_zero,
    flatten_value,
    get_elements,
    get_member_types,
    unflatten_value,
)

_MAX_UNROLLED_BYTES = 128


class Location(NamedTuple):
    """An address in whichever of `targets` has the id `object_id`."""

    targets: dict[int, MemoryObject]
    object_id: IRValue
    address: Address


def resolve_location(
    context: Context, operand: TypedOperand, alignment: int, *, is_write: bool
) -> Location:
    """Return where an access through the pointer `operand` may go without undefined behavior."""
    facts, pointer = context.get_facts(operand), context.get_pointer(operand)
    kinds = {target.kind for target in facts.targets}
    targets = [t for t in facts.targets if t.kind not in (ObjectKind.NULL, ObjectKind.INTEGER)]
    if not targets and ObjectKind.INTEGER in kinds:
        raise LoweringError(
            "the pointer comes from an integer or from a buffer, and addresses no variable or "
            "resource of the shader"
        )
    allowed = sorted([each for each in targets if each.is_writable or not is_write], key=hash)
    if not allowed and any(target.kind is not ObjectKind.PRIVATE for target in targets):
        raise LoweringError(f"the {min(targets, key=hash)} is read-only")
    congruence = refine_congruence(facts, alignment, context.layout)
    address = Address(pointer.offset, congruence, pointer.descriptor_index)
    return Location({target.id: target for target in allowed}, pointer.object_id, address)


def dispatch_access(
    context: Context, location: Location, emit_access: Callable[[Storage], list[IRValue]]
) -> list[IRValue] | None:
    """Run `emit_access` on the storage of the addressed object. Return None if there is none."""
    if not location.targets:
        return None
    return context.builder.create_dispatch(
        location.object_id,
        list(location.targets),
        lambda object_id: emit_access(get_storage(context, location.targets[object_id])),
    )


def locate_access(context: Context, operation: Operation) -> Location:
    """Return the location of a load, a store or an atomic instruction."""
    alignment, is_write = get_promised_alignment(operation), operation.name != "load"
    location = resolve_location(context, get_address(operation), alignment, is_write=is_write)
    address = location.address._replace(is_volatile="volatile" in operation.flags)
    return location._replace(address=address)


def lower_load(context: Context, operation: Operation) -> Lowered:
    location, type_ = locate_access(context, operation), operation.type

    def load(storage: Storage, address: Address, type_: Type) -> Lowered:
        if not type_.is_aggregate:
            is_padding = type_.name == "spirv.Padding"
            return (
                create_zero(context.builder, type_) if is_padding else storage.load(address, type_)
            )
        return [
            load(storage, address.advance(context.layout.get_member_offset(type_, index)), member)
            for index, member in enumerate(get_member_types(type_))
        ]

    values = dispatch_access(
        context, location, lambda storage: flatten_value(load(storage, location.address, type_))
    )
    return (
        create_zero(context.builder, type_)
        if values is None
        else unflatten_value(type_, iter(values))
    )


def lower_store(context: Context, operation: Operation) -> None:
    location, stored = locate_access(context, operation), operation.operands[0]

    def store(storage: Storage, address: Address, type_: Type, value: Lowered) -> list[IRValue]:
        if type_.is_aggregate:
            for index, element in enumerate(get_elements(value)):
                member_address = address.advance(context.layout.get_member_offset(type_, index))
                store(storage, member_address, type_.get_member(index), element)
        elif type_.name != "spirv.Padding":
            storage.store(address, type_, value)
        return []

    value = context.get_operand(stored)
    dispatch_access(
        context, location, lambda each: store(each, location.address, stored.type, value)
    )


def _lower_memory_intrinsic(context: Context, operation: Operation) -> None:
    """Lower a copy or a fill: unrolled if short, or else as a loop of words and one of bytes."""
    builder, is_fill = context.builder, operation.name in MEMORY_FILLS
    destination_operand, source_operand, length_operand = operation.operands[:3]
    length = context.get_value(length_operand).resize(I32)
    if length.constant == 0:
        return
    destination = resolve_location(context, destination_operand, 1, is_write=True)
    source = None if is_fill else resolve_location(context, source_operand, 1, is_write=False)

    def transfer(size: int, advance: Callable[[Address], Address]) -> None:
        if source is None:
            words = [context.get_value(source_operand) * 0x01010101] * ((size + 3) // 4)
        elif loaded := dispatch_access(
            context, source, lambda storage: storage.load_bytes(advance(source.address), size)
        ):
            words = loaded
        else:
            return

        def store(storage: Storage) -> list[IRValue]:
            storage.store_bytes(advance(destination.address), words, size)
            return []

        dispatch_access(context, destination, store)

    if length.constant is not None and length.constant <= _MAX_UNROLLED_BYTES:
        transfer(length.constant, lambda address: address)
        return
    is_backward = builder.get_constant(I32, 0).compare("ne", 0)
    if source and operation.name == "llvm.memmove" and source.targets.keys() & destination.targets:
        is_backward = destination.address.offset.divide(1).compare(
            "ugt", source.address.offset.divide(1)
        )

    def emit_loop(count: IRValue, size: int, start: IRValue) -> None:
        def emit_iteration(state: list[IRValue]) -> list[IRValue]:
            index = is_backward.select(count - 1 - state[0], state[0])
            transfer(
                size, lambda address: address.advance_scaled(start, 1).advance_scaled(index, size)
            )
            return [state[0] + 1]

        builder.create_loop(
            [get_constant_like(count, 0)],
            lambda state: state[0].compare("ult", count),
            emit_iteration,
        )

    if (context.get_facts(length_operand).congruence or UNKNOWN).alignment >= 4:
        emit_loop(length >> 2, 4, get_constant_like(length, 0))
    else:
        # The remaining bytes are at the end of the range that is transferred last.
        remainder = length & 3
        emit_loop(length >> 2, 4, is_backward.select(remainder, 0))
        emit_loop(remainder, 1, is_backward.select(0, length - remainder))


RULES: dict[str, Rule] = dict.fromkeys([*MEMORY_COPIES, *MEMORY_FILLS], _lower_memory_intrinsic)
