"""Rules for loads, stores, atomic instructions and fences, by whether other lanes can observe them.

On private memory an atomic instruction is a non-atomic access. On shared memory it is Vulkan's own
instruction where one exists, and otherwise a compare-exchange loop on the containing cell.
"""

from __future__ import annotations

from collections.abc import Callable

from ....ir.data_layout import get_bit_width
from ....ir.folding import get_mask
from ....ir.ir_builder import IRValue
from ....ir.operations import Operation
from ....ir.types import FLOAT, I1, VOID, Type, get_integer_type
from ..markers import (
    ACQUIRE,
    ACQUIRE_RELEASE,
    RELEASE,
    UNIFORM_MEMORY,
    WORKGROUP_MEMORY,
    Marker,
)
from . import floats, integers
from .accesses import FLOAT_ATOMICS, get_accessed_type, get_atomic_operation
from .bit_operations import get_constant_like, join_words, split_words, truncate_bits
from .bit_packing import pack_words, unpack_words
from .context import Context, Rule
from .errors import LoweringError
from .float_emitter import FloatEmitter
from .memory import dispatch_access, locate_access, lower_load, lower_store
from .objects import MemoryObject, ObjectKind
from .storage import Address, Storage
from .values import (
    Lowered,
    as_value,
    create_zero,
    flatten_value,
    get_container_type,
    select_values,
    unflatten_value,
)
from .variables import ArrayStorage

_NATIVE = ("xchg", "add", "sub", "and", "or", "xor", "max", "min", "umax", "umin")
_INTEGER_RULES = {
    **{name: name for name in ("add", "sub", "and", "or", "xor")},
    **{"max": "llvm.smax", "min": "llvm.smin", "umax": "llvm.umax", "umin": "llvm.umin"},
    "usub_sat": "llvm.usub.sat",
}
_FLOAT_RULES = {
    **{"fadd": "fadd", "fsub": "fsub", "fmax": "llvm.maxnum", "fmin": "llvm.minnum"},
    **{"fmaximum": "llvm.maximum", "fminimum": "llvm.minimum"},
}


def _get_semantics(orderings: list[str]) -> int:
    """Return the memory semantics that satisfy all `orderings`. Vulkan's strongest is acq_rel."""
    acquires = any(each in ("acquire", "acq_rel", "seq_cst") for each in orderings)
    releases = any(each in ("release", "acq_rel", "seq_cst") for each in orderings)
    order = ACQUIRE_RELEASE if acquires and releases else ACQUIRE * acquires | RELEASE * releases
    return order and order | UNIFORM_MEMORY | WORKGROUP_MEMORY


def _compute_update(
    context: Context, name: str, type_: Type, old: Lowered, value: Lowered
) -> Lowered:
    """Return what `atomicrmw name` stores."""
    if name == "xchg":
        return value
    if type_.kind == "vector":
        raise LoweringError(f"an atomic operation on the vector type '{type_}' is not supported")
    old, value = as_value(old), as_value(value)
    if name in _FLOAT_RULES:
        return floats.apply_scalar_rule(_FLOAT_RULES[name], FloatEmitter(context, ()), old, value)
    if name in _INTEGER_RULES:
        return integers.apply_scalar_rule(_INTEGER_RULES[name], type_, old, value)
    if name == "nand":
        updated = ~(old & value)
    elif name == "uinc_wrap":
        updated = old.compare("uge", value).select(0, old + 1)
    elif name == "udec_wrap":
        updated = (old.compare("eq", 0) | old.compare("ugt", value)).select(value, old - 1)
    elif name == "usub_cond":
        updated = old.compare("uge", value).select(old - value, old)
    else:
        raise LoweringError(f"the atomic operation '{name}' is not supported")
    return truncate_bits(updated, type_.bits)


class _AtomicAccess:
    """One atomic instruction, `operation`, at `address` of one object's `storage`."""

    def __init__(
        self, context: Context, operation: Operation, storage: Storage, address: Address
    ) -> None:
        self._context = context
        self._builder = context.builder
        self._storage = storage
        self._address = address
        self._name = get_atomic_operation(operation)
        self._type = get_accessed_type(operation)
        self._bits = get_bit_width(self._type)
        operands = operation.operands[:1] if self._name == "store" else operation.operands[1:]
        self._operands = [context.get_operand(operand) for operand in operands]
        orderings = operation.orderings
        if orderings == ["seq_cst"] and self._name in ("load", "store"):
            orderings = ["acquire" if self._name == "load" else "release"]
        self._semantics = _get_semantics(orderings)

    def emit(self) -> Lowered:
        """Emit the access, and return the instruction's result. That of a store is empty."""
        target = self._storage.target
        if target.kind is ObjectKind.IMAGE:
            raise LoweringError(f"an atomic operation on the {target} is not supported")
        is_shared = target.is_shared and target.is_writable
        old = self._emit_shared() if is_shared else self._emit_private()
        if self._name == "cmpxchg":
            return [
                old,
                self._convert_to_bits(old).compare("eq", self._convert_to_bits(self._operands[0])),
            ]
        return [] if self._name == "store" else old

    def _compute_new_value(self, old: Lowered) -> Lowered:
        if self._name == "cmpxchg":
            is_equal = self._convert_to_bits(old).compare(
                "eq", self._convert_to_bits(self._operands[0])
            )
            return select_values(is_equal, self._type, self._operands[1], old)
        name = "xchg" if self._name == "store" else self._name
        return _compute_update(self._context, name, self._type, old, self._operands[0])

    def _emit_private(self) -> Lowered:
        old = self._storage.load(self._address, self._type)
        if self._name != "load":
            self._storage.store(self._address, self._type, self._compute_new_value(old))
        return old

    def _emit_shared(self) -> Lowered:
        storage, name = self._storage, self._name
        assert isinstance(storage, ArrayStorage)
        if (
            self._bits > storage.cell_type.bits
            or 8 * self._address.congruence.alignment < self._bits
        ):
            raise LoweringError(
                f"an atomic access of {self._bits} bits is supported only if it is aligned, and "
                f"over 32 bits only if all accesses of the {storage.target} have that type"
            )
        if storage.cell_type == FLOAT:
            assert name in FLOAT_ATOMICS
            value = as_value(self._operands[0])
            if name == "fsub":
                value = floats.apply_scalar_rule("fneg", FloatEmitter(self._context, ()), value)
            return self._emit_cell("fadd", value)
        shift = self._address.get_bit_position().resize(storage.cell_type)
        mask = get_constant_like(shift, get_mask(self._bits)) << shift
        values = [
            self._convert_to_bits(operand).resize(shift.type) << shift for operand in self._operands
        ]
        is_whole = self._bits == storage.cell_type.bits
        if name == "load":
            cell = self._emit_cell("load")
        elif name == "store" and is_whole:
            cell = self._emit_cell("store", *values)
        elif name == "cmpxchg" and is_whole:
            cell = self._emit_cell("cmpxchg", *values[::-1])
        elif name in ("and", "or", "xor") or (name in _NATIVE and is_whole):
            _record_signedness(storage.target, name, self._context)
            value = values[0] | ~mask if name == "and" else values[0]
            cell = self._emit_cell(name, value)
        else:

            def update(cell: IRValue) -> IRValue:
                new = self._convert_to_bits(
                    self._compute_new_value(self._convert_from_bits(cell >> shift))
                )
                return cell & ~mask | new.resize(cell.type) << shift

            cell = self._emit_retry_loop(update)
        return self._convert_from_bits(cell >> shift)

    def _emit_cell(self, name: str, *values: IRValue) -> IRValue:
        assert isinstance(self._storage, ArrayStorage)
        is_probe = name == "load" != self._name  # The first guess of a retry loop orders nothing.
        marker = Marker(name, 0 if is_probe else self._semantics)
        return self._storage.emit_placeholder(marker, self._address, *values)

    def _emit_retry_loop(self, update: Callable[[IRValue], IRValue]) -> IRValue:
        """Replace the cell by `update(cell)` atomically, and return its old value."""

        def emit_attempt(state: list[IRValue]) -> list[IRValue]:
            observed = self._emit_cell("cmpxchg", update(state[0]), state[0])
            return [observed, observed.compare("ne", state[0])]

        initial = [self._emit_cell("load"), self._builder.get_constant(I1, 1)]
        return self._builder.create_loop(initial, lambda state: state[1], emit_attempt)[0]

    def _convert_to_bits(self, value: Lowered) -> IRValue:
        container = get_container_type(get_integer_type(self._bits))
        return join_words(pack_words(self._builder, value, self._type), container)

    def _convert_from_bits(self, bits: IRValue) -> Lowered:
        return unpack_words(self._builder, split_words(bits), self._type)


def _record_signedness(target: MemoryObject, name: str, context: Context) -> None:
    """naga takes the signedness of a minimum or maximum from the variable, which has only one."""
    if name.endswith(("min", "max")):
        is_signed = not name.startswith("u")
        if context.shared.has_signed_atomics.setdefault(target, is_signed) != is_signed:
            raise LoweringError(
                f"the {target} has both signed and unsigned atomic minimum or maximum, which wgpu "
                "computes alike: use separate buffers or variables"
            )


def _lower_access(context: Context, operation: Operation) -> Lowered | None:
    if not get_atomic_operation(operation):
        return (lower_load if operation.name == "load" else lower_store)(context, operation)
    location = locate_access(context, operation)
    values = dispatch_access(
        context,
        location,
        lambda storage: flatten_value(
            _AtomicAccess(context, operation, storage, location.address).emit()
        ),
    )
    if operation.type is VOID:
        return None
    if values is None:
        return create_zero(context.builder, operation.type)
    return unflatten_value(operation.type, iter(values))


def _lower_fence(context: Context, operation: Operation) -> None:
    """The fix-ups add the storage classes."""
    if operation.sync_scope != "singlethread":
        is_local = operation.sync_scope in ("workgroup", "subgroup") and context.stage == "compute"
        ordering = operation.orderings[0].replace("seq_cst", "acq_rel")
        scope = "workgroup" if is_local else "device"
        context.builder.emit_effect(VOID, f'fence syncscope("{scope}") {ordering}')


RULES: dict[str, Rule] = {
    **dict.fromkeys(["load", "store", "atomicrmw", "cmpxchg"], _lower_access),
    "fence": _lower_fence,
}
