"""Rules for calls: `llvm.spv.*` intrinsics, SPIR-V built-ins, traps and optimizer hints."""

from __future__ import annotations

from functools import partial, reduce

from ....ir.ir_builder import IRValue
from ....ir.operations import Operation
from ....ir.types import I1, I32, I64, VOID, Type, get_integer_type
from ..convergence import ENTRY_MARKER, TOKEN_MARKERS, USE_MARKER
from ..markers import Marker
from .addressing import get_element_stride
from .bit_operations import truncate_bits
from .composites import lower_copy
from .context import Context, Rule
from .errors import LoweringError
from .integers import apply_scalar_rule, cast_integer, narrow_to_type
from .libm import lower_libm_call
from .memory import dispatch_access, resolve_location
from .resources import BufferStorage, ImageStorage
from .storage import Storage
from .values import (
    Lowered,
    Offset,
    as_value,
    convert_from_native,
    convert_to_native,
    create_zero,
    flatten_value,
    get_container_type,
    get_elements,
    is_handle,
    unflatten_value,
)

_PURE_PREFIXES = ("thread.id", "group.id", "flattened.thread.id")
"""The `llvm.spv` intrinsics that are worth sharing between equal calls."""
_I8 = get_integer_type(8)
_CONSTRAINED_PREFIX = "llvm.experimental.constrained."
_CONSTRAINED = "fadd fsub fmul fdiv frem fma fmuladd sqrt fptosi fptoui sitofp uitofp fptrunc fpext"
_DIRECTED_ROUNDING_MODES = ("round.upward", "round.downward", "round.towardzero", "tonearestaway")
_BUILTIN_PREFIXES = ("__spirv_", "__hlsl_")


def _forward_call(context: Context, operation: Operation, handle: IRValue | None = None) -> Lowered:
    """Leave the call to LLVM, with operands of their original types. A void result is empty."""
    builder, callee, type_ = context.builder, operation.instruction.callee, operation.type
    failure = LoweringError("LLVM's SPIR-V back end cannot compile this call")
    failure.function, failure.operation = context.decoded.function, operation
    context.shared.forwarded_calls.setdefault(callee, failure)
    if callee in context.shared.omitted_callees:
        if type_ is VOID:
            return []
        return convert_from_native(builder.emit_ordered(type_, f"freeze {type_} poison"))
    arguments = [handle] if handle else []
    for operand in operation.operands[len(arguments) :]:
        arguments.append(convert_to_native(builder, context.get_operand(operand), operand.type))
    flags = "".join([f"{flag} " for flag in operation.flags if not flag.endswith("tail")])
    text = f"call {flags}{type_} {callee}({', '.join(map(str, arguments))})"
    is_pure = operation.name.removeprefix("llvm.spv.").startswith(_PURE_PREFIXES)
    result = (builder.emit if is_pure else builder.emit_effect)(type_, text, *arguments)
    return [] if type_ is VOID else convert_from_native(result)


def _lower_spirv_intrinsic(context: Context, operation: Operation) -> Lowered:
    if not (operation.operands and is_handle(operation.operands[0].type)):
        return _forward_call(context, operation)
    location = resolve_location(context, operation.operands[0], 1, is_write=False)

    def call(storage: Storage) -> list[IRValue]:
        if isinstance(storage, ImageStorage):
            handle = storage.get_handle(location.address.descriptor_index)
            return flatten_value(_forward_call(context, operation, handle))
        if isinstance(storage, BufferStorage) and operation.name.endswith(".updatecounter"):
            return [_update_counter(context, operation, storage)]
        if isinstance(storage, BufferStorage) and operation.name.endswith(".getdimensions.x"):
            stride = get_element_stride(operation.operands[0].type, context.layout)
            word_count = storage.emit_placeholder(
                Marker("length"), location.address._replace(offset=_get_start(context))
            )
            return [word_count // (stride // 4) if stride % 4 == 0 else word_count * 4 // stride]
        raise LoweringError(f"'{operation.name}' is not supported on the {storage.target}")

    values = dispatch_access(context, location, call)
    if values is None:
        raise LoweringError("the handle is not bound to any resource")
    return [] if operation.type is VOID else unflatten_value(operation.type, iter(values))


def _get_start(context: Context) -> Offset:
    return Offset(0, 0, context.builder.get_constant(I32, 0))


def _update_counter(context: Context, operation: Operation, counter: BufferStorage) -> IRValue:
    """Return the value before an increment, or after a decrement."""
    handle, step = operation.operands
    address = resolve_location(context, handle, 4, is_write=True).address
    delta = cast_integer(context.get_value(step), step.type, I32, is_signed=True)
    old = counter.emit_placeholder(
        Marker("add"), address._replace(offset=_get_start(context)), delta
    )
    return delta.compare("slt", 0).select(old + delta, old)


def _lower_wave_operation(context: Context, operation: Operation) -> Lowered:
    """Do a subgroup operation on integers in their containers, and never as a signed one.

    naga computes a signed minimum or maximum as unsigned, so the sign bit is flipped around it.
    """
    type_, builder = operation.type.scalar, context.builder
    if type_.kind != "integer" or type_ == I1:
        return _forward_call(context, operation)
    prefix, _, kind = operation.name.rpartition(".")
    bias = 1 << type_.bits - 1 if kind in ("min", "max") else 0
    name = f"{prefix}.u{kind}" if bias else operation.name

    def call(value: IRValue, *others: IRValue) -> IRValue:
        arguments = [builder.convert_to_native(value ^ bias), *others]
        text = f"call {value.type} @{name}({', '.join(map(str, arguments))})"
        return truncate_bits(builder.emit_effect(value.type, text, *arguments), type_.bits) ^ bias

    return context.map_elements(operation, call)


def _lower_integer_clamp(context: Context, operation: Operation) -> Lowered:
    sign, type_ = operation.name[len("llvm.spv.")], operation.type.scalar

    def clamp(value: IRValue, low: IRValue, high: IRValue) -> IRValue:
        raised = apply_scalar_rule(f"llvm.{sign}max", type_, value, low)
        return apply_scalar_rule(f"llvm.{sign}min", type_, raised, high)

    return context.map_elements(operation, clamp)


def _lower_integer_dot_product(context: Context, operation: Operation) -> Lowered:
    """Lower `sdot`, `udot` and the `dot4add` pair. `OpSDot` would need an optional feature."""
    operands = [context.get_operand(operand) for operand in operation.operands]
    total = context.builder.get_constant(get_container_type(operation.type), 0)
    if "dot4add" in operation.name:
        total, *words = map(as_value, operands)
        is_signed = operation.name.endswith("i8packed")
        operands = [
            [
                cast_integer(word >> shift & 0xFF, _I8, I32, is_signed=is_signed)
                for shift in (0, 8, 16, 24)
            ]
            for word in words
        ]
    for left, right in zip(*map(get_elements, operands), strict=True):
        total += as_value(left) * as_value(right)
    return truncate_bits(total, operation.type.bits)


def _lower_constrained(context: Context, operation: Operation) -> Lowered | None:
    """Lower a constrained float intrinsic. Vulkan has one rounding mode and no exceptions."""
    if any(mode in operation.instruction.text for mode in _DIRECTED_ROUNDING_MODES):
        raise LoweringError("only rounding to nearest is supported")
    name = operation.name.removeprefix(_CONSTRAINED_PREFIX)
    generic = Operation(operation.instruction, context.shared.module)
    generic.name = name if name in context.shared.rules else f"llvm.{name}"
    return context.apply_rule(generic)


def _lower_boolean_reduction(context: Context, operation: Operation) -> Lowered:
    """Lower `all` and `any` of integers, where naga accepts only vectors of booleans."""
    operand = operation.operands[0]
    if operand.type.scalar.kind != "integer":
        return _forward_call(context, operation)
    value = context.get_operand(operand)
    elements = map(as_value, get_elements(value) if operand.type.kind == "vector" else [value])
    tests = [element if element.type == I1 else element.compare("ne", 0) for element in elements]
    return reduce(IRValue.__and__ if operation.name.endswith("all") else IRValue.__or__, tests)


def _lower_function_call(context: Context, operation: Operation) -> Lowered:
    callee, module = operation.instruction.callee, context.shared.module
    if callee[0] != "@":
        raise LoweringError("inline assembly and indirect calls are not supported")
    if any(module.get_function_name(definition) == callee[1:] for definition in module.definitions):
        raise LoweringError(
            f"{callee} cannot be inlined: it is recursive or variadic, or the call does not match "
            "its signature"
        )
    if result := lower_libm_call(context, operation):
        return result
    if not (context.shared.is_library or any(prefix in callee for prefix in _BUILTIN_PREFIXES)):
        raise LoweringError(f"{callee} is not defined, and Vulkan has no linking")
    return _forward_call(context, operation)


def _lower_trap(context: Context, operation: Operation) -> None:
    """End the lane. SPIR-V has no trap, and naga continues past `OpUnreachable`."""
    if not context.stage:
        raise LoweringError("a trap is supported only in an entry point, where it is a return")
    context.builder.create_return(None)
    context.builder.start_block(
        context.builder.create_block(context.decoded.function.fresh("trapped"))
    )


def _lower_merge(context: Context, operation: Operation) -> None:
    """Keep a merge declaration of input that is structured already."""
    function, arguments = context.decoded.function, []
    for type_, value in operation.operands:
        if value.startswith("blockaddress"):
            block = context.blocks.get(value.rpartition(", %")[2].removesuffix(")"))
            if block is None:
                return  # It is unreachable, so the structurizer declares another.
            value = f"blockaddress(@{function.name}, %{block.name})"
        arguments.append(f"{type_} {value}")
    signature = "void (...)" if operation.name.endswith("loop.merge") else "void"
    context.builder.emit_effect(
        VOID, f"call {signature} {operation.instruction.callee}({', '.join(arguments)})"
    )


def _lower_token(context: Context, operation: Operation) -> Lowered:
    """Keep a convergence token, or its use, only if it changes the structure."""
    builder, callee = context.builder, operation.instruction.callee
    if operation.result in context.kept_tokens:
        entry = context.values.get(ENTRY_MARKER) or builder.emit_in_prologue(
            operation.type, f"call token @{ENTRY_MARKER}()"
        )
        context.values[ENTRY_MARKER] = entry
        return builder.emit_effect(operation.type, f"call token {callee}()", as_value(entry))
    if operation.name == USE_MARKER and operation.operands[0].value in context.kept_tokens:
        token = context.get_value(operation.operands[0])
        builder.emit_effect(VOID, f"call void {callee}({token})", token)
    return []


def _return_constant(bits: int, context: Context, operation: Operation) -> Lowered:
    type_: Type = operation.type
    if type_ is VOID or type_.kind == "pointer":
        return [] if type_ is VOID else create_zero(context.builder, type_)
    return narrow_to_type(context.builder.get_constant(I64, bits), type_)


def _lower_object_size(context: Context, operation: Operation) -> Lowered:
    """The size is unknown: 0 as a minimum, and -1 as a maximum."""
    return _return_constant(0 if operation.operands[1].value == "true" else -1, context, operation)


_IGNORED = (
    "lifetime.start lifetime.end assume experimental.noalias.scope.decl invariant.start "
    "invariant.end donothing sideeffect prefetch stacksave stackrestore var.annotation fake.use "
    "is.constant"
)
"""Intrinsics that have no effect, and whose result may be zero."""
_COPIES = (
    "expect expect.with.probability ssa.copy threadlocal.address launder.invariant.group "
    "strip.invariant.group annotation ptr.annotation"
)

RULES: dict[str, Rule] = {
    "call": _lower_function_call,
    "llvm.spv": _lower_spirv_intrinsic,
    **{
        f"llvm.spv.wave.{name}": _lower_wave_operation
        for name in (
            "readlane",
            *[f"reduce.{kind}" for kind in ("sum", "min", "max", "umin", "umax")],
        )
    },
    **dict.fromkeys(["llvm.spv.sclamp", "llvm.spv.uclamp"], _lower_integer_clamp),
    **{
        f"llvm.spv.{name}": _lower_integer_dot_product
        for name in ("sdot", "udot", "dot4add.i8packed", "dot4add.u8packed")
    },
    **{_CONSTRAINED_PREFIX + name: _lower_constrained for name in _CONSTRAINED.split()},
    **dict.fromkeys(["llvm.spv.all", "llvm.spv.any"], _lower_boolean_reduction),
    **dict.fromkeys(["llvm.spv.loop.merge", "llvm.spv.selection.merge"], _lower_merge),
    **dict.fromkeys([*TOKEN_MARKERS, USE_MARKER], _lower_token),
    **dict.fromkeys(["llvm.trap", "llvm.ubsantrap"], _lower_trap),
    "llvm.objectsize": _lower_object_size,
    **{f"llvm.{name}": partial(_return_constant, 0) for name in _IGNORED.split()},
    **{f"llvm.{name}": lower_copy for name in _COPIES.split()},
}
